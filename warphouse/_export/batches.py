"""Bins several timelines in each statement, since planning one takes longer than a short timeline's rows do."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from warphouse._export.session import Session

BATCH_ROWS = 30_000  # Bins and launches. A timeline with more is a batch of its own.
_SIZES = """SELECT timeline, count(launch) AS launches
    FROM windows LEFT JOIN run_launches USING (timeline) GROUP BY timeline ORDER BY timeline"""
_LAUNCHES = """SELECT timeline, s.start_ns, s.start_ns + s.duration_ns AS end_ns, f.function_index, s.kernel_name,
        s.counters_record_id
    FROM shown AS s LEFT JOIN shown_functions AS f USING (timeline, function_id) ORDER BY s.launch"""
_INSTRUCTIONS = "FROM run_sass JOIN shown_functions USING (function_id) ORDER BY timeline, function_index, pc"
_CLASSES = "SELECT DISTINCT timeline, bin, l1, l2 FROM covered JOIN classes USING (launch) ORDER BY timeline"


class Binned(NamedTuple):
    """One timeline's rows."""

    edges: pa.Table
    cells: pa.Table  # Of data.sql.
    launches: pa.Table
    functions: pa.Table
    instructions: pa.Table
    tracks: pa.Table
    segments: pa.Table
    classes: pa.Table  # Each class that runs in each bin.


def _batches(session: Session, bins: int) -> Iterator[list[int]]:
    batch: list[int] = []
    rows = 0
    for size in session.rows(_SIZES):
        if batch and rows + bins + size["launches"] > BATCH_ROWS:
            yield batch
            batch, rows = [], 0
        batch.append(size["timeline"])
        rows += bins + size["launches"]
    if batch:
        yield batch


def _of_timeline(rows: pa.Table, timeline: int) -> pa.Table:
    """The rows must be in the order of their timelines."""
    start, end = np.searchsorted(rows["timeline"].to_numpy(), [timeline, timeline + 1])
    return rows.slice(start, end - start)


def binned_timelines(session: Session, sql: Mapping[str, str], bins: int) -> Iterator[Binned]:
    """Each timeline of the table `windows`, in order."""
    session.set(n=bins)
    for batch in _batches(session, bins):
        session.set(first_timeline=batch[0], last_timeline=batch[-1])
        session.run(sql["timeline"])
        session.run(sql["tracks"])
        together = Binned(
            edges=session.table("FROM edges ORDER BY timeline, bin"),
            cells=session.table(f"FROM ({sql['data']}) ORDER BY timeline"),
            launches=session.table(_LAUNCHES),
            functions=session.table("FROM shown_functions ORDER BY timeline, function_index"),
            instructions=session.table(_INSTRUCTIONS),
            tracks=session.table("FROM tracks ORDER BY timeline, bin"),
            segments=session.table("FROM segments ORDER BY timeline, segment"),
            classes=session.table(_CLASSES),
        )
        for timeline in batch:
            yield Binned(*(_of_timeline(rows, timeline) for rows in together))
