"""Finds the calls that launched a kernel of which the file has no record, whichever tool wrote it.

A profiler drops records when its buffers are full, and the GPU then seems idle while it works.
"""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from warphouse._intervals.arrays import MISSING, Integers, in_order, integers, last_at_or_before
from warphouse._intervals.spill import ENDLESS, Spill, read_spills
from warphouse.ingest._launches.names import is_named
from warphouse.ingest._output import Problem

_LAUNCH = re.compile(r"^(?:cuda|cu|hip)(?:Ext)?(?:Module)?Launch(?:Cooperative)?Kernel(?!MultiDevice)")
_GRAPH_LAUNCH = re.compile(r"^(?:cuda|cu|hip)GraphLaunch")
_BEGIN_CAPTURE = re.compile(r"^(?:cuda|cu|hip)StreamBeginCapture")
_END_CAPTURE = re.compile(r"^(?:cuda|cu|hip)StreamEndCapture")
_CORRELATION_BITS = 36
_TRACES_CALLS_ALONE = ("rocprofv3",)  # Its user may ask for calls without kernels, and it gives each a file.
_NO_KERNELS = "it has calls that launch kernels, but no kernel; the rest was kept. Copy, export or profile it again"


def launch_calls(calls: pa.Table) -> pa.Table:
    return calls.select(["correlation_id", "process_id", "start_ns"]).filter(is_named(calls, _LAUNCH))


def graph_calls(calls: pa.Table) -> pa.Table:
    return calls.select(["correlation_id"]).filter(is_named(calls, _GRAPH_LAUNCH))


def capture_calls(calls: pa.Table) -> pa.Table:
    """The calls that begin and end a graph's capture, between which a launch runs nothing."""
    begins, ends = is_named(calls, _BEGIN_CAPTURE), is_named(calls, _END_CAPTURE)
    return calls.select(["process_id", "start_ns"]).append_column("begins", pa.array(begins)).filter(begins | ends)


def _in_capture(calls: pa.Table, captures: pa.Table) -> NDArray[np.bool_]:
    times, callers = integers(calls["start_ns"]), integers(calls["process_id"], 0)
    processes = integers(captures["process_id"], 0)
    inside = np.zeros(calls.num_rows, np.bool_)
    for process in np.unique_values(processes):
        own = captures.filter(processes == process).sort_by("start_ns")
        begins = own["begins"].to_numpy()
        # If the first call ends a capture, the recording began within it.
        is_capturing = np.append(not begins[0], begins)
        inside |= (callers == process) & is_capturing[np.searchsorted(integers(own["start_ns"]), times)]
    return inside


def _is_recorded(calls: pa.Table, kernel_ids: Sequence[Spill]) -> NDArray[np.bool_]:
    wanted = integers(calls["correlation_id"])
    kernels = read_spills(kernel_ids, int(wanted.min()), int(wanted.max()))
    if kernels is None:
        return np.zeros(calls.num_rows, np.bool_)
    recorded = integers(kernels["native_id"])
    if not kernels["process_id"].null_count:
        # Each process counts its own ids.
        wanted = wanted + (integers(calls["process_id"], 0) << _CORRELATION_BITS)
        recorded = recorded + (integers(kernels["process_id"]) << _CORRELATION_BITS)
    # `np.isin` would hash both, which takes many times as long for ids that are nearly in order.
    recorded = in_order(recorded)
    return np.asarray(recorded[last_at_or_before(recorded, wanted)] == wanted)


def _unrecorded_starts(calls: pa.Table, kernel_ids: Sequence[Spill], captures: pa.Table | None) -> Integers:
    is_lost = ~_is_recorded(calls, kernel_ids)
    if captures is not None:
        is_lost &= ~_in_capture(calls, captures)
    return integers(calls["start_ns"])[is_lost]


def unrecorded_launches(spills: Mapping[str, Sequence[Spill]], tool: str) -> list[Problem]:
    """One problem for all of a source's launch calls that have no kernel, or none."""
    has_no_work = not spills["launches"] and not spills["graphs"]
    if has_no_work and tool in _TRACES_CALLS_ALONE:
        return []
    captures = read_spills(spills["capture_calls"], MISSING + 1, ENDLESS - 1)
    lost, first, last = 0, ENDLESS, MISSING
    for spill in spills["launch_calls"]:
        starts = _unrecorded_starts(spill.rows(), spills["kernel_ids"], captures)
        lost += len(starts)
        stamped = starts[starts != MISSING]
        first, last = stamped.min(initial=first), stamped.max(initial=last)
    # A graph may hold only copies, so its call alone proves no loss beside other kernels.
    if (lost and not spills["launches"]) or (has_no_work and spills["graph_calls"]):
        return [Problem("error", _NO_KERNELS)]
    if not lost:
        return []
    total = sum(spill.size for spill in spills["launch_calls"])
    when = f", made from {first:,} to {last:,} ns," if first <= last else ""
    message = (
        f"{lost:,} of {total:,} launch calls{when} have no kernel record, so totals are too low and the GPU only "
        "seems idle there. Profile fewer steps, and wait for the GPU before the profiler stops"
    )
    return [Problem("warning", message)]
