"""Links launches to their host calls, and through those to the ranges and operators that were open."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from warphouse._intervals.arrays import MISSING, Integers, factorize, flat, integers, map_distinct, nullable
from warphouse._intervals.spill import Spill, read_spills
from warphouse.ingest._launches.names import is_named
from warphouse.ingest._launches.range_paths import (
    NONE,
    PATH_SEPARATOR,
    innermost_on_own_thread,
    process_of,
    range_paths,
)
from warphouse.schema._arrow import coded

_ANNOTATION = re.compile("^## ")  # Such as PyTorch's `## forward ##`.
_CORRELATION_BITS = 36  # A process and a correlation id share one integer, so that numpy can sort and search by both.


def link(launches: pa.Table, spills: dict[str, list[Spill]]) -> dict[str, Any]:
    """The columns of launch records that say where on the host each launch came from."""
    columns: dict[str, Any] = {"range_path": launches["range_path"]}
    calls = _launching_calls(launches, spills["calls"])
    if calls is not None:
        columns |= _call_columns(calls)
        if launches["process_id"].null_count:
            columns["process_id"] = calls["process_id"]
        ranges = _open_during(calls, spills["range"])
        operators = _open_during(calls, spills["operator"])
        if ranges is not None:
            columns["range_path"], columns["range_origin"] = range_paths(ranges, operators, calls)
        if operators is not None:
            columns["operator_name"] = _operator_names(operators, calls)
    columns["range_name"] = map_distinct(columns["range_path"], lambda path: path.rpartition(PATH_SEPARATOR)[2])
    return columns


def _launching_calls(launches: pa.Table, spills: Sequence[Spill]) -> pa.Table | None:
    """The host call of each launch, NULL where it was not traced. They share a correlation id."""
    wanted = integers(launches["native_id"])
    known = wanted[wanted != MISSING]
    calls = read_spills(spills, int(known.min()), int(known.max())) if len(known) else None
    if calls is None:
        return None
    keys = integers(calls["correlation_id"])
    callers = process_of(calls)
    processes = None if launches["process_id"].null_count else process_of(launches)
    if processes is None and callers.min() != callers.max():
        processes = _likely_processes(wanted, integers(launches["device"]), keys, callers)
    if processes is not None:
        # Each process counts its own ids.
        keys = keys + (callers << _CORRELATION_BITS)
        wanted = wanted + (processes << _CORRELATION_BITS)
    # A runtime call and the driver call inside it can share an id. The one that starts first is the user's.
    by_key = np.lexsort((integers(calls["start_ns"]), keys))
    places = np.searchsorted(keys[by_key], wanted)
    nearest = by_key[np.minimum(places, len(keys) - 1)]
    return calls.take(nullable(nearest, keys[nearest] == wanted))


def _likely_processes(ids: Integers, devices: Integers, call_ids: Integers, callers: Integers) -> Integers:
    """The process of each launch that names none, among several, or `NONE`.

    It is the only one that used the launch's id, or else the only one that such launches show on its device.
    """
    order = np.lexsort((callers, call_ids))
    call_ids, callers = call_ids[order], callers[order]
    first, after = np.searchsorted(call_ids, ids, side="left"), np.searchsorted(call_ids, ids, side="right")
    lowest, highest = callers[np.minimum(first, len(callers) - 1)], callers[after - 1]
    processes: Integers = np.where((first < after) & (lowest == highest), lowest, NONE)
    for device in np.unique_values(devices):
        on_device = devices == device
        shown = np.unique_values(processes[on_device & (processes != NONE)])
        if len(shown) == 1:
            processes[on_device] = shown[0]
    return processes


def _call_columns(calls: pa.Table) -> dict[str, Any]:
    starts, durations = integers(calls["start_ns"]), integers(calls["duration_ns"])
    has_end = (starts != MISSING) & (durations != MISSING)
    return {
        "call_name": flat(calls["name"]),
        "call_start_ns": calls["start_ns"],
        "call_end_ns": nullable(starts + durations, has_end),
    }


def _open_during(calls: pa.Table, spills: Sequence[Spill]) -> pa.Table | None:
    """The ranges that are open at some time from the first call to the last."""
    starts = integers(calls["start_ns"])
    known = starts[starts != MISSING]
    return read_spills(spills, int(known.min()), int(known.max())) if len(known) else None


def _operator_names(operators: pa.Table, calls: pa.Table) -> pa.Array:
    """The innermost operator that each call's own thread has open."""
    is_annotation = is_named(operators, _ANNOTATION)
    if is_annotation.any():
        operators = operators.filter(~is_annotation)
    if not len(operators):
        return pa.nulls(len(calls), pa.string())
    name_codes, names = factorize(operators["name"])
    chosen = innermost_on_own_thread(operators, calls)
    return coded(nullable(name_codes[chosen], chosen != NONE), names)
