"""Reads the GPUs' work, the marks and the host's events once, and sorts them by timeline and by process."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from warphouse._derive.rules.common.lanes import split
from warphouse._derive.rules.common.workspace import Shelved, Workspace
from warphouse._intervals.arrays import Integers, distinct_rows, integers
from warphouse._intervals.spill import Spill

_FOLDER = Path(__file__).parent
_TIMES = ("start_ns", "end_ns", "duration_ns", "call_start_ns", "call_end_ns")
_WORK = ("context_id", "record_id", "operator_id", "stream", *_TIMES)
_OPERATORS_AND_FRAMES = (1, 2)  # Kinds of host_events.sql.

_Found = TypeVar("_Found")


@dataclass
class Gathered:
    work: Shelved  # By timeline.
    contexts: pa.Table  # A row of work.sql for each `context_id`, or several.
    first_called: dict[int, int]  # For each timeline with host calls, the start of the first work that has one.
    marks: Shelved  # This and the rest are by process.
    mark_counts: defaultdict[int, Counter[int]]  # Of each name.
    host_events: Shelved
    with_python: set[int]  # The processes that have operators or Python frames.


class Lane(NamedTuple):
    """A process on a GPU."""

    source_id: int
    process: int
    timeline_id: int
    shows_work: bool  # Otherwise its work is another tool's view of the run's, and only its periods are kept.


class Batch(NamedTuple):
    """What all the timelines that are built together draw on."""

    workspace: Workspace
    gathered: Gathered
    contexts: pa.Table  # In the order of their ids.

    def context_rows(self, work: pa.Table) -> Integers:
        return np.searchsorted(integers(self.contexts["context_id"]), integers(work["context_id"]))

    def of_contexts(self, work: pa.Table, column: str) -> Integers:
        return integers(self.contexts[column])[self.context_rows(work)]

    def call_time(self, lane: Lane) -> str:
        """Without host calls, the GPU's own times are the nearest that there is."""
        return "call_start_ns" if lane.timeline_id in self.gathered.first_called else "start_ns"


def gather(workspace: Workspace) -> Gathered:
    schema, pieces = workspace.stream(_FOLDER / "work.sql")
    work = Shelved(workspace, pa.schema(map(schema.field, _WORK)), "start_ns", "end_ns")
    contexts, first_called = [schema.empty_table().drop_columns("timeline_id")], dict[int, int]()
    for timeline_id, (distinct, start_ns) in _shelve(workspace, pieces, "timeline_id", work, _of_work):
        contexts.append(distinct)
        if start_ns is not None:
            first_called[timeline_id] = min(start_ns, first_called.get(timeline_id, start_ns))

    schema, pieces = workspace.stream(_FOLDER / "marks.sql")
    marks = Shelved(workspace, _without_process(schema), "start_ns", "start_ns")
    mark_counts: defaultdict[int, Counter[int]] = defaultdict(Counter)
    for process, counts in _shelve(workspace, pieces, "process", marks, _name_counts):
        mark_counts[process].update(counts)

    schema, pieces = workspace.stream(_FOLDER / "host_events.sql")
    host_events = Shelved(workspace, _without_process(schema), "start_ns", "end_ns")
    has_python = _shelve(workspace, pieces, "process", host_events, _has_python)
    with_python = {process for process, found in has_python if found}
    return Gathered(work, pa.concat_tables(contexts), first_called, marks, mark_counts, host_events, with_python)


def _without_process(schema: pa.Schema) -> pa.Schema:
    return pa.schema(field for field in schema if field.name != "process")


def _shelve(
    workspace: Workspace, pieces: Iterator[pa.Table], key: str, shelved: Shelved, look: Callable[[pa.Table], _Found]
) -> Iterator[tuple[int, _Found]]:
    """Shelves each piece's rows by their key, and gives what `look` finds in them."""

    def by_key(rows: pa.Table) -> list[tuple[int, Spill, _Found]]:
        return [(value, shelved.piece(own), look(own)) for value, own in split(rows, key).items()]

    for parts in workspace.map(by_key, pieces):
        for value, piece, found in parts:
            shelved.pieces[value].append(piece)
            yield value, found


def _of_work(rows: pa.Table) -> tuple[pa.Table, int | None]:
    _, firsts = distinct_rows(integers(rows["context_id"]))
    return rows.take(firsts), pc.min(rows["start_ns"].filter(rows["call_start_ns"].is_valid())).as_py()


def _has_python(events: pa.Table) -> bool:
    return bool(np.isin(integers(events["kind"]), _OPERATORS_AND_FRAMES).any())


def _name_counts(rows: pa.Table) -> dict[int, int]:
    name_ids = integers(rows["name_id"])
    codes, firsts = distinct_rows(name_ids)
    return dict(zip(name_ids[firsts].tolist(), np.bincount(codes).tolist(), strict=True))
