"""Places one GPU's work in the periods, cuts its timeline into segments, and adds those up for each step."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from warphouse._derive.rules.common.workspace import Shelved
from warphouse._derive.rules.timeline.gathering import Batch, Lane
from warphouse._derive.rules.timeline.owning import Columns, WorkOwners, charges, idle_owners
from warphouse._derive.rules.timeline.packing import segment_rows
from warphouse._intervals.arrays import (
    MISSING,
    Flags,
    Integers,
    distinct_rows,
    integers,
    known,
    last_at_or_before,
    nullable,
)
from warphouse._intervals.nesting import outer_first
from warphouse._intervals.spill import Spill
from warphouse._model.finding.turns import KINDS
from warphouse._model.host import host_of
from warphouse._model.periods import Outline, Periods, Progress
from warphouse._model.phases import Phases
from warphouse._model.segments import Work, cut
from warphouse.schema._arrow import arrow_schema, coded
from warphouse.schema._arrow import build as build_table

WINDOW_ROWS = 1 << 16  # Work is handled this much at a time, so that memory does not follow the timeline's length.
_HOST_WINDOWS = 2  # A window may hold this many times as many host events.
_SAMPLES = 16  # Start times that are kept from each window's worth, to cut the timeline by.
_ID, _TEXT, _FLAG = pa.int64(), pa.string(), pa.bool_()
_AMOUNTS = ("time_ns", "launches", "kernel_ns")
_CHARGES = pa.schema(dict.fromkeys(("step", "owner_id", *_AMOUNTS), _ID))
_STEP_NUMBERS = ("start_ns", "wall_ns", "host_ns", "launches", "kernel_ns", "graph_ns", "span_ns")
RESULTS = {
    "found_steps": pa.schema(
        dict.fromkeys(("timeline_id", "step", *_STEP_NUMBERS), _ID)
        | dict.fromkeys(("name", "origin", "kind"), _TEXT)
        | {"is_whole": _FLAG, "is_left_out": _FLAG}
    ),
    "work_owners": pa.schema({"owner_id": _ID, "context_id": _ID, "phase": _TEXT, "is_carried": _FLAG}),
    "idle_owners": pa.schema(
        dict.fromkeys(("timeline_id", "owner_id", "stack_id"), _ID)
        | dict.fromkeys(("phase", "operator_name", "idle_cause"), _TEXT)
        | {"is_backward": _FLAG}
    ),
    "stream_pieces": pa.schema(dict.fromkeys(("timeline_id", "stream", "launches", "busy_ns", "overlap_ns"), _ID)),
    **{table: arrow_schema(table) for table in ("_periods", "_launch_places", "_segment_rows", "_step_costs")},
}

Results = dict[str, pa.Table]


class _Placed(NamedTuple):
    """A piece of a timeline's work, with the step that launched each."""

    results: Results
    charged: Spill
    steps: Integers
    calls: Integers
    starts: Integers
    durations: Integers
    is_launch: Flags
    is_graph: Flags


class _StepWork:
    """When each step's kernels and graphs ran, and the time of its graphs."""

    def __init__(self, steps: int) -> None:
        self._firsts, self._lasts = np.full(steps, -MISSING), np.full(steps, MISSING)
        self._graph_ns = np.zeros(steps, np.int64)

    def add(self, placed: _Placed) -> None:
        ran = np.flatnonzero((placed.steps >= 0) & (placed.is_launch | placed.is_graph) & (placed.starts != MISSING))
        steps, starts, durations = placed.steps[ran], placed.starts[ran], placed.durations[ran]
        np.minimum.at(self._firsts, steps, starts)
        np.maximum.at(self._lasts, steps, starts + durations)
        np.add.at(self._graph_ns, steps, durations * placed.is_graph[ran])

    def columns(self) -> Columns:
        has_work = self._lasts != MISSING
        span_ns = np.where(has_work, self._lasts, 0) - np.where(has_work, self._firsts, 0)
        return {"graph_ns": self._graph_ns, "span_ns": nullable(span_ns, has_work)}


class Timeline:
    def __init__(self, batch: Batch, lane: Lane, outline: Outline) -> None:
        self._batch, self._lane, self._outline = batch, lane, outline
        self._phases = Phases(outline.phases)
        self._work, self._host_events = batch.gathered.work, batch.gathered.host_events
        self._charges = Shelved(batch.workspace, _CHARGES, "step", "step")

    def results(self) -> Iterator[Results]:
        timeline_id, workspace, steps = self._lane.timeline_id, self._batch.workspace, self._outline.steps.periods
        progress, step_work = Progress(self._outline), _StepWork(len(steps.starts))
        samples, sample_every = [np.zeros(0, np.int64)], self._sample_spacing()
        charged = self._charges.pieces[timeline_id]
        for placed in self._work.map(timeline_id, self._place):
            progress.add(placed.calls, placed.starts, placed.durations, placed.is_launch)
            step_work.add(placed)
            samples.append(placed.starts[::sample_every].copy())
            charged.append(placed.charged)
            if self._lane.shows_work:
                yield placed.results
        step_edges = progress.step_edges()
        yield {"_periods": self._periods(progress, step_edges)}
        if not self._lane.shows_work:
            return
        yield {"found_steps": self._table("found_steps", self._steps(progress, step_edges) | step_work.columns())}

        window_edges = self._window_edges(np.concatenate(samples), step_edges)
        for pieces, results in workspace.map(lambda ends: self._cut(step_edges, *ends), list(pairwise(window_edges))):
            charged += pieces
            yield results

        # A step may lie in several windows.
        first_steps = np.clip(last_at_or_before(step_edges, np.array(window_edges, np.int64)), 0, len(steps.starts))
        step_ranges = list(pairwise(sorted({0, *first_steps.tolist(), len(steps.starts)})))
        for step_costs in workspace.map(lambda ends: self._summed(*ends), step_ranges):
            yield {"_step_costs": step_costs}

    def _table(self, name: str, columns: Columns) -> pa.Table:
        keys = {"source_id": self._lane.source_id, "timeline_id": self._lane.timeline_id}
        return build_table(RESULTS[name], columns | {key: keys[key] for key in keys if key in RESULTS[name].names})

    def _sample_spacing(self) -> int:
        """Under deep Python stacks, a window has room for less work. It is still cut only where work starts."""
        size = max(self._work.size(self._lane.timeline_id), 1)
        rows = max(size, self._host_events.size(self._lane.process) / _HOST_WINDOWS)
        windows = rows / (WINDOW_ROWS * self._batch.workspace.scale)
        return max(int(size / windows / _SAMPLES), 1)

    def _window_edges(self, sampled_starts: Integers, step_edges: Integers) -> list[int]:
        """The timeline covers all its work and all its steps."""
        extent = [*self._work.extent(self._lane.timeline_id), *step_edges[:1].tolist(), *step_edges[-1:].tolist()]
        if not extent:
            return []
        inner = np.sort(sampled_starts[sampled_starts != MISSING])[_SAMPLES::_SAMPLES]
        return sorted({min(extent), *inner.tolist(), max(extent)})

    def _with_calls(self, work: pa.Table) -> pa.Table:
        return work.append_column("call_ns", work[self._batch.call_time(self._lane)])

    def _place(self, work: pa.Table) -> _Placed:
        work = self._with_calls(work)
        calls, starts, durations = (
            integers(work["call_ns"]),
            integers(work["start_ns"]),
            integers(work["duration_ns"], 0),
        )
        steps, owners = self._outline.steps.periods.at(calls), WorkOwners(work, self._phases)
        is_launch, is_graph = integers(work["record_id"]) != MISSING, self._batch.of_contexts(work, "is_graph") > 0
        launched = charges(
            np.where(is_launch, steps, -1), owners.ids, launches=np.ones_like(steps), kernel_ns=durations
        )
        places = {
            "record_id": work["record_id"],
            "operator_id": work["operator_id"],
            "step": nullable(steps, steps >= 0),
            "owner_id": owners.ids,
        }
        is_timed = (starts != MISSING) & (integers(work["duration_ns"]) != MISSING)
        streams = integers(work["stream"])[is_timed & (is_launch | is_graph)]
        codes, firsts = distinct_rows(streams)
        on_streams = {"stream": known(streams[firsts]), "launches": np.bincount(codes)}
        results = {
            "work_owners": self._table("work_owners", owners.described()),
            "_launch_places": self._table("_launch_places", places).filter(is_launch),
            "stream_pieces": self._table("stream_pieces", on_streams),
        }
        # Work whose call was lost in mid-capture holds up only what comes after it.
        is_backlog = starts <= self._batch.gathered.first_called.get(self._lane.timeline_id, MISSING)
        calls = np.where((calls == MISSING) & ~is_backlog, starts, calls)
        return _Placed(results, self._shelved(launched), steps, calls, starts, durations, is_launch, is_graph)

    def _shelved(self, charged: Columns) -> Spill:
        return self._charges.piece(build_table(_CHARGES, charged))

    def _steps(self, progress: Progress, edges: Integers) -> Columns:
        steps = self._outline.steps.periods
        # Where the ranges of two steps overlap, a launch is the later one's.
        own_ends = np.minimum(steps.ends, np.append(steps.starts[1:], steps.ends[-1:]))
        launches, kernel_ns = progress.launched(steps.starts, own_ends)
        return {
            "step": np.arange(len(steps.starts)),
            "name": steps.names,
            "origin": self._outline.steps.origin,
            "kind": _kind_names(steps),
            "is_whole": self._outline.steps.is_whole,
            "is_left_out": self._outline.steps.is_left_out,
            "start_ns": edges[:-1],
            "wall_ns": np.diff(edges),
            "host_ns": known(self._outline.steps.range_ns),
            "launches": launches,
            "kernel_ns": kernel_ns,
        }

    def _periods(self, progress: Progress, step_edges: Integers) -> pa.Table:
        levels, step_count = self._outline.levels, len(self._outline.steps.periods.starts)
        host_starts, host_ends = self._outline.bounds()
        starts, ends = progress.on_gpu(host_starts), progress.on_gpu(host_ends)
        outer_count = sum(len(level.starts) for level in self._outline.outer)
        of_steps = slice(outer_count, outer_count + step_count)
        starts[of_steps], ends[of_steps] = step_edges[:-1], step_edges[1:]
        launches, kernel_ns = progress.launched(host_starts, host_ends)
        first_id, parents = self._lane.timeline_id, self._outline.parents()
        steps = self._outline.steps.periods.at(host_starts)
        level_codes = np.repeat(np.arange(len(levels)), [len(level.starts) for level in levels])
        columns = {
            "period_id": first_id + np.arange(len(starts)),
            "parent_id": nullable(first_id + parents, parents >= 0),
            "level": coded(level_codes, [level.level for level in levels]),
            "name": pa.concat_arrays([level.names for level in levels]),
            "kind": pa.concat_arrays(list(map(_kind_names, levels))),
            "step": nullable(steps, steps >= 0),
            "start_ns": starts,
            "wall_ns": ends - starts,
            "host_start_ns": host_starts,
            "host_ns": host_ends - host_starts,
            "launches": launches,
            "kernel_ns": kernel_ns,
        }
        return self._table("_periods", columns)

    def _cut(self, step_edges: Integers, first: int, last: int) -> tuple[list[Spill], Results]:
        """One window's segments, and what they add to each step."""
        gathered, timeline_id, process = self._batch.gathered, self._lane.timeline_id, self._lane.process
        rows = self._with_calls(self._work.between(timeline_id, first, last))
        order = outer_first(integers(rows["start_ns"]), integers(rows["end_ns"]), integers(rows["context_id"]))
        has_calls = timeline_id in gathered.first_called
        work = Work(
            starts=integers(rows["start_ns"])[order],
            ends=integers(rows["end_ns"])[order],
            parts=self._batch.of_contexts(rows, "part")[order],
            streams=integers(rows["stream"])[order],
            returned=integers(rows["call_end_ns"])[order] if has_calls else np.full(len(order), -MISSING),
        )
        host = host_of(self._host_events.between(process, first + 1, last - 1), process in gathered.with_python)
        busy, idle, streams = cut(work, step_edges, self._phases, host, first, last)

        busy_ids = WorkOwners(rows, self._phases).ids[order[busy.work]]
        idle_ids, described = idle_owners(idle, timeline_id, host, self._phases)
        results = {
            "_segment_rows": self._table("_segment_rows", segment_rows(busy, busy_ids, idle, idle_ids)),
            "idle_owners": self._table("idle_owners", described),
            "stream_pieces": self._table(
                "stream_pieces",
                {"stream": known(streams.streams), "busy_ns": streams.busy_ns, "overlap_ns": streams.overlap_ns},
            ),
        }
        pieces = [
            self._shelved(charges(own.steps, ids, time_ns=own.ends - own.starts))
            for own, ids in ((busy, busy_ids), (idle, idle_ids))
        ]
        return pieces, results

    def _summed(self, first_step: int, after_step: int) -> pa.Table:
        rows = self._charges.between(self._lane.timeline_id, first_step, after_step - 1)
        amounts = {name: integers(rows[name], 0) for name in _AMOUNTS}
        return self._table("_step_costs", charges(integers(rows["step"]), integers(rows["owner_id"]), **amounts))


def _kind_names(periods: Periods) -> pa.Array:
    return pa.nulls(len(periods.starts), _TEXT) if periods.kinds is None else pa.array(KINDS).take(periods.kinds)
