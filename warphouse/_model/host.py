"""What the host was doing while a GPU was idle."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from warphouse._intervals.arrays import MISSING, Flags, Integers, in_order, integers
from warphouse._intervals.spans import Spans
from warphouse._intervals.sweeping import is_covered

CAUSES = ("queued", "data loader", "memory allocation", "synchronisation", "launch overhead", "python", "host code")
_PAUSE_NS = 5_000_000  # So long without an operator or a call is the program's own work, and not a part of launching.
# The columns of host_events.sql that each kind of event has, besides its times.
_COLUMNS = (
    ("is_allocating",),
    ("is_waiting", "name", "name_hash", "is_backward", "stack_id"),
    ("is_loading", "stack_id"),
    (),
)


class Host(NamedTuple):
    """The threads that launch work, in one stretch of time."""

    calls: Spans
    operators: Spans
    frames: Spans
    waits: Spans  # The calls that block until the GPU has done something.
    knows_python: bool  # Whether the source has operators or frames, so that time outside them is Python's.

    def edges(self) -> list[Integers]:
        """A wait is one of the calls, so it adds none."""
        return [times for spans in (self.calls, self.operators, self.frames) for times in (spans.starts, spans.ends)]


def host_of(events: pa.Table, knows_python: bool) -> Host:
    kinds = integers(events["kind"])
    events = events.append_column("duration_ns", pc.subtract(events["end_ns"], events["start_ns"]))
    calls, operators, frames, waits = (
        Spans(events.select(["start_ns", "duration_ns", *columns]).filter(kinds == kind))
        for kind, columns in enumerate(_COLUMNS)
    )
    return Host(calls, operators, frames, waits, knows_python)


class Stretches(NamedTuple):
    """Idle stretches in which the host's state does not change."""

    starts: Integers
    ends: Integers
    gap_starts: Integers  # The index of the stretch with which the GPU fell idle.
    is_queued: Flags  # Whether the call that launched the next work has returned.
    is_loading: Flags  # Whether its phase loads data.


class Explained(NamedTuple):
    operators: Integers  # Rows of the host's, or -1.
    stack_ids: Integers
    causes: Integers  # Into CAUSES.
    is_backward: Flags


def explain(idle: Stretches, host: Host) -> Explained:
    operators = host.operators.innermost(idle.starts)
    frames = host.frames.innermost(idle.starts)
    is_backward = host.operators.flag_at("is_backward", operators)
    # Meanwhile the main thread only waits in `backward()`.
    stack_ids = host.frames.column_at("stack_id", frames) if len(host.frames) else np.full(len(frames), MISSING)
    stack_ids[is_backward] = host.operators.column_at("stack_id", operators[is_backward])
    in_library = (operators >= 0) | host.calls.is_any_open(idle.starts)
    in_waiting_call = host.waits.is_any_open(idle.starts)
    # After a synchronisation the queue is empty, so the GPU also waits for the next launch to be made.
    is_drained = in_waiting_call[idle.gap_starts]
    causes = np.select(
        [
            idle.is_queued,
            idle.is_loading | host.frames.flag_at("is_loading", frames),
            host.calls.is_innermost_flagged("is_allocating", idle.starts),
            in_waiting_call | host.operators.flag_at("is_waiting", operators) | (is_drained & in_library),
            in_library,
            host.knows_python and ~_is_in_pause(idle, host),
        ],
        list(range(len(CAUSES) - 1)),
        len(CAUSES) - 1,
    )
    return Explained(operators, stack_ids, causes, is_backward)


def _is_in_pause(idle: Stretches, host: Host) -> Flags:
    if not len(idle.starts):
        return np.zeros(0, np.bool_)
    bounds = [times for spans in (host.calls, host.operators) for times in (spans.starts, spans.ends)]
    edges = in_order(*bounds, idle.starts[:1], idle.ends[-1:])
    pauses = np.flatnonzero(np.diff(edges) >= _PAUSE_NS)
    return is_covered(edges[pauses], edges[pauses + 1], idle.starts)
