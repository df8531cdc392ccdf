"""Gathers what shows each process's steps, and hands it to the finder."""

from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection

from warphouse._derive.rules.common.lanes import split
from warphouse._derive.rules.timeline.gathering import Batch, Lane
from warphouse._intervals.arrays import MISSING, Integers, distinct_rows, in_order, integers, last_at_or_before
from warphouse._intervals.spill import Spill
from warphouse._model.finding.launched import Launched, Trait
from warphouse._model.finding.marks import MarkNames, ProcessMarks
from warphouse._model.finding.outline import find_outline
from warphouse._model.finding.timing import HostTimes
from warphouse._model.periods import Outline
from warphouse._model.segments import COPY, PARTS

_FOLDER = Path(__file__).parent
_WAITS = """SELECT _process_key(source_id, process_id) AS process, start_ns + duration_ns AS end_ns, duration_ns
    FROM waits WHERE kind <> 'stream wait event' AND duration_ns IS NOT NULL ORDER BY end_ns"""
_WITH_PATTERN = "SELECT source_id FROM _captures WHERE tags['step_pattern'] <> ''"


def _rows(connection: DuckDBPyConnection, name: str) -> pa.Table:
    rows: pa.Table = connection.sql((_FOLDER / f"{name}.sql").read_text(encoding="utf-8")).to_arrow_table()
    return rows.combine_chunks()


def described_contexts(connection: DuckDBPyConnection) -> pa.Table:
    """The rows of traits.sql, with each one's part as an index and its traits as bits."""
    rows = _rows(connection, "traits").sort_by("context_id").combine_chunks()
    traits = np.zeros(rows.num_rows, np.uint16)
    for trait in Trait:
        traits[integers(rows[f"is_{trait.name}".lower()], 0) > 0] |= trait.value
    parts = np.array([PARTS.index(part) for part in rows["part_name"].to_pylist()], np.int64)
    return rows.append_column("traits", pa.array(traits)).append_column("part", pa.array(parts))


class Evidence:
    def __init__(self, connection: DuckDBPyConnection, batch: Batch, names: MarkNames) -> None:
        self._batch, self._names = batch, names
        self._waits = split(connection.sql(_WAITS).to_arrow_table(), "process")
        self._backward_calls = split(_rows(connection, "backward_calls"), "process")
        self._with_pattern = {source_id for (source_id,) in connection.execute(_WITH_PATTERN).fetchall()}

    def outline(self, lanes: list[Lane]) -> Outline:
        """All the GPUs of a process share it."""
        gathered, process = self._batch.gathered, lanes[0].process
        launched = self._launched(lanes)
        last_ns = max([0, *(time for lane in lanes for time in gathered.work.extent(lane.timeline_id))])
        marks = ProcessMarks(partial(gathered.marks.map, process), self._names, gathered.mark_counts[process], last_ns)
        first_ns = min([-MISSING, *gathered.host_events.extent(process), *gathered.marks.extent(process)])
        waits = self._waits.get(process)
        ends, lengths = (integers(waits[name]) if waits else launched.calls[:0] for name in ("end_ns", "duration_ns"))
        host = HostTimes(launched.calls, first_ns, ends, lengths)
        return find_outline(launched, marks, host, has_pattern=lanes[0].source_id in self._with_pattern)

    def _launched(self, lanes: list[Lane]) -> Launched:
        """The kernels and graphs that have a call, in the order of those calls."""
        batch, work = self._batch, self._batch.gathered.work
        call_time = batch.call_time(max(lanes, key=lambda lane: work.size(lane.timeline_id)))
        is_wanted = integers(batch.contexts["part"]) != COPY

        def of_piece(piece: Spill) -> tuple[Integers, np.ndarray]:
            rows = piece.rows()
            calls, contexts = integers(rows[call_time]), batch.context_rows(rows)
            kept = is_wanted[contexts] & (calls != MISSING)
            return calls[kept], contexts[kept].astype(np.int32)

        pieces = sorted(
            (piece for lane in lanes for piece in work.pieces[lane.timeline_id]), key=lambda each: each.firsts[0]
        )
        empty = (np.zeros(0, np.int64), np.zeros(0, np.int32))
        calls, contexts = map(np.concatenate, zip(empty, *batch.workspace.map(of_piece, pieces), strict=True))
        if (calls[1:] < calls[:-1]).any():
            order = np.argsort(calls, kind="stable")
            calls, contexts = calls[order], contexts[order]

        used = np.flatnonzero(np.bincount(contexts))
        tokens = np.zeros(batch.contexts.num_rows, np.int32)
        tokens[used] = distinct_rows(integers(batch.contexts["token"])[used])[0]
        traits = batch.contexts["traits"].to_numpy()[contexts]
        if on_thread := self._backward_calls.get(lanes[0].process):
            backward_calls = in_order(integers(on_thread["start_ns"]))
            traits[backward_calls[last_at_or_before(backward_calls, calls)] == calls] |= Trait.BACKWARD.value
        return Launched(
            calls, tokens[contexts], traits, batch.contexts["width"].to_numpy().astype(np.float16)[contexts]
        )
