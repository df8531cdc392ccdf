"""Gives every nanosecond of a GPU's timeline to one owner: a piece of work, or else a state of the host.

    work       |--gemm--|        |-add-|
                     |--copy--|
    segments   |--gemm--|copy-|..|-add-|      `..` is idle, and is cut again wherever the host's state changes.

Busy and idle segments together tile the stretch that is cut.
"""

from typing import NamedTuple

import numpy as np

from warphouse._intervals.arrays import MISSING, Flags, Integers, distinct_rows
from warphouse._intervals.sweeping import (
    covered_and_shared,
    distinct_times,
    first_running,
    gaps,
    last_passed,
    run_starts,
)
from warphouse._model.host import Host, Stretches, explain
from warphouse._model.phases import Phases

PARTS = ("compute", "communication", "copy")  # Where work overlaps, the first of these owns the time.
COMPUTE, COMMUNICATION, COPY = range(len(PARTS))


class Work(NamedTuple):
    """Kernels, copies and whole graphs, in order of start."""

    starts: Integers
    ends: Integers
    parts: Integers  # Into PARTS.
    streams: Integers
    returned: Integers  # When the call that launched each one returned.


class Busy(NamedTuple):
    starts: Integers
    ends: Integers
    steps: Integers  # -1 outside the steps.
    work: Integers  # The index of the work that owns it.
    has_communication: Flags  # Whether any runs meanwhile, as its owner or hidden behind it.
    has_copy: Flags


class Idle(NamedTuple):
    starts: Integers
    ends: Integers
    steps: Integers
    gap_lengths: Integers  # On the first segment of a gap between two pieces of work, its whole length; else MISSING.
    phases: Integers  # Codes of `Phases`, or -1.
    operators: Integers  # Rows of the host's operators, or -1.
    stack_ids: Integers
    causes: Integers  # Into CAUSES.
    is_backward: Flags


class Streams(NamedTuple):
    """For each stream with kernels or graphs, the time in which it ran one, and the part shared with other streams."""

    streams: Integers
    busy_ns: Integers
    overlap_ns: Integers


class Segments(NamedTuple):
    busy: Busy
    idle: Idle
    streams: Streams


def cut(work: Work, step_edges: Integers, phases: Phases, host: Host, first: int, last: int) -> Segments:
    """The segments from `first` to `last`. `work` holds all that touches that stretch, its two ends included."""
    inner_edges = step_edges[np.searchsorted(step_edges, first) : np.searchsorted(step_edges, last)]
    edges = distinct_times([work.starts, work.ends, inner_edges, np.array([first, last])], first, last)
    running = [_running(work, part, edges[:-1]) for part in range(len(PARTS))]
    owners = np.select([each >= 0 for each in running], running, -1)
    steps = _steps_at(step_edges, edges[:-1])

    has_communication, has_copy = running[COMMUNICATION] >= 0, running[COPY] >= 0
    starts, ends, kept = _joined(edges, owners >= 0, owners, steps, has_communication, has_copy)
    busy = Busy(starts, ends, steps[kept], owners[kept], has_communication[kept], has_copy[kept])

    finer = distinct_times([edges, *host.edges(), *phases.edges(first, last)], first, last)
    is_idle = owners[last_passed(edges, finer[:-1])] < 0
    return Segments(busy, _idle(work, step_edges, phases, host, finer, is_idle), _streams(work, edges))


def _running(work: Work, part: int, times: Integers) -> Integers:
    """Within a part, what began first keeps the time until it ends."""
    own = np.flatnonzero(work.parts == part)
    if not len(own):
        return np.full(len(times), -1)
    return np.append(own, -1)[first_running(work.starts[own], work.ends[own], times)]


def _steps_at(step_edges: Integers, times: Integers) -> Integers:
    steps = last_passed(step_edges, times)
    return np.where(steps < len(step_edges) - 1, steps, -1)


def _joined(edges: Integers, is_wanted: Flags, *columns: Integers | Flags) -> tuple[Integers, Integers, Integers]:
    """Joins neighbouring stretches that agree in every column. Gives the wanted ones' bounds and first stretches."""
    firsts = run_starts(is_wanted, *columns)
    ends = np.append(edges[firsts[1:]], edges[-1])
    kept = is_wanted[firsts]
    return edges[firsts[kept]], ends[kept], firsts[kept]


def _idle(work: Work, step_edges: Integers, phases: Phases, host: Host, edges: Integers, is_idle: Flags) -> Idle:
    starts, ends = edges[:-1][is_idle], edges[1:][is_idle]
    follows_work = np.append(True, ~is_idle[:-1])[is_idle]
    fell_idle = np.maximum.accumulate(np.arange(len(starts)) * follows_work)
    # Work that was launched before recording began was queued all along.
    next_work = last_passed(work.starts, starts) + 1
    is_queued = np.append(work.returned, -MISSING)[next_work] <= starts
    phase_codes = phases.at(starts)
    state = explain(Stretches(starts, ends, fell_idle, is_queued, phases.is_loading[phase_codes]), host)

    gap_starts, gap_ends = gaps(work.starts, work.ends)
    latest_gap = last_passed(gap_starts, starts)
    begins_gap = np.append(gap_starts, MISSING)[latest_gap] == starts
    gap_lengths = np.where(begins_gap, np.append(gap_ends - gap_starts, MISSING)[latest_gap], MISSING)

    steps = _steps_at(step_edges, starts)
    firsts = run_starts(fell_idle, latest_gap, steps, phase_codes, *state)
    lasts = np.append(firsts[1:], len(starts))[: len(firsts)] - 1
    described = (column[firsts] for column in (steps, gap_lengths, phase_codes, *state))
    return Idle(starts[firsts], ends[lasts], *described)  # type: ignore[arg-type]


def _streams(work: Work, edges: Integers) -> Streams:
    own = np.flatnonzero(work.parts != COPY)
    lanes, firsts = distinct_rows(work.streams[own])
    busy_ns, overlap_ns = covered_and_shared(work.starts[own], work.ends[own], lanes.astype(np.int64), edges)
    return Streams(work.streams[own[firsts]], busy_ns, overlap_ns)
