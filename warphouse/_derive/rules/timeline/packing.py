"""Packs segments into the rows in which they are stored."""

import numpy as np
import pyarrow as pa

from warphouse._derive.rules.timeline.owning import Columns
from warphouse._intervals.arrays import MISSING, Flags, Integers, known, last_at_or_before, nullable
from warphouse._intervals.sweeping import run_starts
from warphouse._model.segments import Busy, Idle

_ROW_SEGMENTS = 32  # A segment's start is the sum of those before it in its row, so rows stay short.


def segment_rows(busy: Busy, busy_ids: Integers, idle: Idle, idle_ids: Integers) -> Columns:
    """The columns of `_segment_rows`, for segments that tile one stretch of time."""
    starts = np.append(busy.starts, idle.starts)
    order = np.argsort(starts, kind="stable")
    starts, steps = starts[order], np.append(busy.steps, idle.steps)[order]
    step_firsts = run_starts(steps)
    place_in_step = np.arange(len(order)) - np.repeat(step_firsts, np.diff(step_firsts, append=len(order)))
    firsts = np.flatnonzero(place_in_step % _ROW_SEGMENTS == 0)
    gap_rests = np.where(idle.gap_lengths == MISSING, MISSING, idle.gap_lengths - (idle.ends - idle.starts))
    offsets = pa.array(np.append(firsts, len(order)), pa.int32())
    no_gaps, never = np.full(len(busy_ids), MISSING), np.zeros(len(idle_ids), np.bool_)
    of_each = {
        "durations_ns": pa.array(np.append(busy.ends, idle.ends)[order] - starts),
        "owner_ids": pa.array(np.append(busy_ids, idle_ids)[order]),
        "gap_rests_ns": known(np.append(no_gaps, gap_rests)[order]),
    }
    lists = {name: pa.ListArray.from_arrays(offsets, values) for name, values in of_each.items()}
    for name, flags in (("with_communication", busy.has_communication), ("with_copy", busy.has_copy)):
        lists[name] = _flag_lists(np.append(flags, never)[order], firsts)
    return {"step": nullable(steps[firsts], steps[firsts] >= 0), "start_ns": starts[firsts], **lists}


def _flag_lists(flags: Flags, firsts: Integers) -> pa.Array:
    """Each row's list ends with its last true flag. Most are then empty, and Parquet encodes each element slowly."""
    raised = np.flatnonzero(flags)
    rows = last_at_or_before(firsts, raised)
    places = raised - firsts[rows]
    lengths = np.zeros(len(firsts), np.int64)
    np.maximum.at(lengths, rows, places + 1)
    offsets = np.append(0, np.cumsum(lengths))
    kept = np.zeros(offsets[-1], np.bool_)
    kept[offsets[rows] + places] = True
    return pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), pa.array(kept))
