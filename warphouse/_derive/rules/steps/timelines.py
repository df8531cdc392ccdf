"""Cuts each GPU's timeline into steps, and charges each step's time to its owners."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection

from warphouse._derive.rules.common.pieces import Pieces, Tables
from warphouse._derive.rules.steps.charging import Columns, Phases, Window, WorkOwners, charges, costs
from warphouse._derive.rules.steps.finding import find_phases, find_steps
from warphouse._derive.rules.steps.idleness import host_of
from warphouse._derive.rules.steps.marking import MarkNames, ProcessMarks
from warphouse._derive.rules.steps.sweeping import PARTS
from warphouse._parallel import in_threads
from warphouse.ingest._arrays import MISSING, Integers, integers, nullable
from warphouse.schema._arrow import arrow_schema
from warphouse.schema._arrow import build as build_table

WINDOW_ROWS = 1 << 16  # Work is handled this much at a time, so that memory does not follow the timeline's length.
_HOST_WINDOWS = 2  # A window may hold this many times as many host events.
_SAMPLES = 16  # Start times that are kept from each window's worth, to cut the timeline by.
_ID, _TEXT, _FLAG = pa.int64(), pa.string(), pa.bool_()
_RESULTS = {
    "found_steps": pa.schema(
        dict.fromkeys(("timeline_id", "step", "start_ns", "wall_ns", "host_ns"), _ID) | {"name": _TEXT, "origin": _TEXT}
    ),
    "charges": pa.schema(dict.fromkeys(("timeline_id", "step", "owner_id", "time_ns", "launches", "kernel_ns"), _ID)),
    "work_owners": pa.schema({"owner_id": _ID, "context_id": _ID, "phase": _TEXT, "is_carried": _FLAG}),
    "idle_owners": pa.schema(
        dict.fromkeys(("timeline_id", "owner_id", "stack_id"), _ID)
        | dict.fromkeys(("phase", "operator_name", "idle_cause"), _TEXT)
        | {"is_backward": _FLAG}
    ),
    "_launch_places": arrow_schema("_launch_places"),
}
_TIMELINES = """SELECT source_id, process_id, timeline_id, size, has_calls, last_ns
    FROM (SELECT timeline_id, count(*) AS size, count(call_start_ns) > 0 AS has_calls, max(end_ns) AS last_ns
        FROM work GROUP BY timeline_id)
    JOIN lanes USING (timeline_id) ORDER BY run, source_id, process_id, size DESC, device"""
_MARK_COUNTS = "SELECT source_id, process_id, name_id, count(*) FROM marks GROUP BY ALL"
_HOST_COUNTS = "SELECT source_id, process_id, count(*), max(kind) > 0 FROM host_events GROUP BY ALL"
_PART = f"list_position({list(PARTS)}, part) - 1 AS part"

Results = dict[str, pa.Table]


class _Timeline(NamedTuple):
    source_id: int
    process_id: int | None
    id: int
    size: int
    has_calls: bool
    last_ns: int | None

    @property
    def of_process(self) -> str:
        process = "NULL" if self.process_id is None else self.process_id
        return f"source_id = {self.source_id} AND process_id IS NOT DISTINCT FROM {process}"

    @property
    def call_time(self) -> str:
        """Without host calls, the GPU's own times are the nearest that there is."""
        return f"{'call_start_ns' if self.has_calls else 'start_ns'} AS call_ns"


class _HostEvents(NamedTuple):
    size: int = 0
    knows_python: bool = False


class _Placed(NamedTuple):
    """What a piece of a timeline's work shows."""

    results: Results
    step_ends: tuple[Integers, Integers]  # Steps, and when the work that was launched in each had ended.
    samples: Integers


def build(connection: DuckDBPyConnection) -> Iterator[Results]:
    yield {name: schema.empty_table() for name, schema in _RESULTS.items()}
    tables = Tables(connection)
    names = MarkNames(tables.rows("FROM mark_names ORDER BY name_id"))
    mark_counts: defaultdict[tuple[int, int | None], dict[int, int]] = defaultdict(dict)
    for source_id, process_id, name_id, count in connection.execute(_MARK_COUNTS).fetchall():
        mark_counts[source_id, process_id][name_id] = count
    host_events = {row[:2]: _HostEvents(*row[2:]) for row in connection.execute(_HOST_COUNTS).fetchall()}
    timelines = map(_Timeline._make, connection.execute(_TIMELINES).fetchall())
    for key, grouped in groupby(timelines, lambda timeline: (timeline.source_id, timeline.process_id)):
        own = list(grouped)
        listed = f"SELECT thread_id, start_ns, duration_ns, name_id FROM marks WHERE {own[0].of_process}"
        last_ns = max(timeline.last_ns or 0 for timeline in own)
        marks = ProcessMarks(Pieces(tables, listed, WINDOW_ROWS), names, mark_counts[key], last_ns)
        process = _Process(tables, own, marks, host_events.get(key, _HostEvents()))
        for timeline in own:
            yield from process.results(timeline)


def _table(name: str, columns: Columns, **same_in_all: int) -> pa.Table:
    return build_table(_RESULTS[name], columns | same_in_all)


class _Process:
    """All its GPUs share its steps and phases. The busiest timeline comes first."""

    def __init__(self, tables: Tables, timelines: list[_Timeline], marks: ProcessMarks, host: _HostEvents) -> None:
        self._tables, self._host, self._names = tables, host, marks.names
        own_work = f"timeline_id IN ({', '.join(str(timeline.id) for timeline in timelines)})"
        launched = f"""SELECT {timelines[0].call_time}, start_ns, context_id FROM work
            WHERE {own_work} AND kind <> 'copy' AND call_ns IS NOT NULL"""
        in_order = f"""SELECT token FROM ({launched})
            JOIN (SELECT context_id, (hash(kernel_name) >> 8)::BIGINT AS token FROM contexts) USING (context_id)
            ORDER BY call_ns, start_ns"""
        calls = np.sort(integers(tables.rows(f"SELECT call_ns FROM ({launched})")["call_ns"]))
        self._steps = find_steps(
            marks, calls, lambda: integers(tables.rows(in_order)["token"]) if len(calls) else calls
        )
        self._phases = Phases(find_phases(marks, self._steps), marks.names)

    def results(self, timeline: _Timeline) -> Iterator[Results]:
        ends, samples = self._steps.ends.copy(), []
        listed = f"""SELECT record_id, context_id, operator_id, start_ns, duration_ns, {timeline.call_time}
            FROM work WHERE timeline_id = {timeline.id}"""
        for placed in Pieces(self._tables, listed, WINDOW_ROWS).map(lambda work: self._place(timeline, work)):
            np.maximum.at(ends, *placed.step_ends)
            samples.append(placed.samples)
            yield placed.results
        if not len(ends):
            return
        # Each step begins where the one before it ended.
        edges = np.maximum.accumulate(np.append(self._steps.starts[0], ends))
        yield {"found_steps": _table("found_steps", self._described(edges), timeline_id=timeline.id)}
        inner = np.sort(np.concatenate(samples))[_SAMPLES::_SAMPLES]
        cuts = np.unique(np.concatenate([edges[[0, -1]], inner[(inner > edges[0]) & (inner < edges[-1])]]))

        def charged(bounds: tuple[int, int]) -> Results:
            busy, idle, owners = costs(self._window(timeline, *bounds), edges, self._phases)
            both = [_table("charges", columns, timeline_id=timeline.id) for columns in (busy, idle)]
            idle_owners = _table("idle_owners", owners, timeline_id=timeline.id)
            return {"charges": pa.concat_tables(both), "idle_owners": idle_owners}

        yield from in_threads(charged, pairwise(cuts.tolist()), self._tables.threads)

    def _place(self, timeline: _Timeline, work: pa.RecordBatch) -> _Placed:
        starts, durations = integers(work["start_ns"]), integers(work["duration_ns"], 0)
        steps, owners = self._steps.of(integers(work["call_ns"])), WorkOwners(work, self._phases)
        is_inside, is_launch = steps >= 0, integers(work["record_id"]) != MISSING
        counted = np.flatnonzero(is_inside & is_launch)
        launched = charges(
            steps[counted], owners.ids[counted], launches=np.ones_like(counted), kernel_ns=durations[counted]
        )
        places = {
            "record_id": work["record_id"],
            "operator_id": work["operator_id"],
            "step": nullable(steps, is_inside),
            "owner_id": owners.ids,
        }
        results = {
            "charges": _table("charges", launched, timeline_id=timeline.id),
            "work_owners": _table("work_owners", owners.described()),
            "_launch_places": _table("_launch_places", places, source_id=timeline.source_id).filter(is_launch),
        }
        step_ends = (steps[is_inside], (starts + durations)[is_inside])
        return _Placed(results, step_ends, starts[:: self._sample_step(timeline)].copy())

    def _sample_step(self, timeline: _Timeline) -> int:
        """Under deep Python stacks, a window has room for less work. It is still cut only where work starts."""
        windows = max(timeline.size, self._host.size / _HOST_WINDOWS) / WINDOW_ROWS
        return max(int(timeline.size / windows / _SAMPLES), 1)

    def _described(self, edges: Integers) -> Columns:
        steps = self._steps
        columns = {"step": np.arange(len(edges) - 1), "origin": steps.origin}
        if steps.first_marks is not None:
            columns |= {
                "name": self._names.names.take(steps.first_marks.name_ids),
                "host_ns": steps.ends - steps.starts,
            }
        return columns | {"start_ns": edges[:-1], "wall_ns": np.diff(edges)}

    def _window(self, timeline: _Timeline, first: int, last: int) -> Window:
        returned = "call_end_ns" if timeline.has_calls else -MISSING
        work = self._tables.rows(
            f"""SELECT context_id, start_ns, end_ns, {timeline.call_time}, {returned} AS returned_ns, part
            FROM work JOIN (SELECT context_id, {_PART} FROM contexts) USING (context_id)
            WHERE timeline_id = {timeline.id} AND start_ns <= {last} AND end_ns > {first}"""
        )
        events = self._tables.rows(
            f"""SELECT * EXCLUDE (source_id, process_id, end_ns), end_ns - start_ns AS duration_ns FROM host_events
            WHERE {timeline.of_process} AND start_ns < {last} AND end_ns > {first}"""
        )
        return Window(timeline.id, first, last, work, host_of(events, self._host.knows_python))
