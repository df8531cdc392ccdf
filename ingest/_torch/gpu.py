"""What a PyTorch trace says of the GPU: kernels, copies, waits, and the host calls that asked for them."""

import re
from collections.abc import Iterable
from typing import Any

import msgspec
import pyarrow as pa

from warphouse.ingest import Output
from warphouse.ingest._launches.copies import is_pageable
from warphouse.ingest._launches.range_paths import PATH_SEPARATOR
from warphouse.ingest._text.trace_events import NULL, EventReader
from warphouse.ingest._torch.events import (
    Event,
    arguments,
    details,
    each_arguments,
    merged_ranks,
    names,
    numbers,
    on_host,
    timed,
)

_DIRECTION = re.compile(r"[HDAP]to[HDAP]")
_INTEL_DIRECTION = re.compile(r"\b([HDM])2([HDM])\b")  # M is the host's pageable memory.
_FRAME = re.compile(r'File "(.+)", line (\d+), in (\S+)')
_NO_ID = (-1, (1 << 32) - 1)


class _Work(msgspec.Struct, gc=False):
    correlation: int | None = None
    device: int | None = None
    stream: int | str | None = None  # ROCm's host calls give an address.
    grid: list[int] | None = None
    block: list[int] | None = None
    bytes: int | None = None
    registers: int | None = msgspec.field(default=None, name="registers per thread")
    shared: int | None = msgspec.field(default=None, name="shared memory")
    range_path: list[str] | None = None  # Only in traces that warphouse exported.
    collective: msgspec.Raw = msgspec.field(default=NULL, name="Collective name")
    stack: Any = None  # With Inductor's provenance: a Python traceback for each operator that the kernel fuses.


class _Wait(msgspec.Struct, gc=False):
    correlation: int | None = None
    device: int | None = None
    stream: int | None = None
    wait_on_stream: int | None = None
    wait_on_cuda_event_id: int | None = None
    wait_on_cuda_event_record_corr_id: int | None = None


def _on_gpu(events: list[Event], decoded: list[_Work], reader: EventReader[Event]) -> dict[str, Any]:
    devices = [event.pid if a.device is None else a.device for event, a in zip(events, decoded, strict=True)]
    streams = [event.tid if a.stream is None else a.stream for event, a in zip(events, decoded, strict=True)]
    return timed(events, reader) | {
        "process_id": merged_ranks(events),
        "device": numbers(devices),
        "stream": numbers(streams),
    }


def add_kernels(events: list[Event], first_position: int, reader: EventReader[Event], out: Output) -> None:
    decoded = arguments(_Work, events, reader, out)
    shapes: dict[str, Any] = {}
    for prefix, sizes in (("grid", [a.grid for a in decoded]), ("block", [a.block for a in decoded])):
        whole = [size if size and len(size) == 3 else (None, None, None) for size in sizes]
        shapes |= {f"{prefix}_{axis}": [size[index] for size in whole] for index, axis in enumerate("xyz")}
    out.launches(
        lambda index: reader.offset_of(events[index].ts),
        position=list(range(first_position, first_position + len(events))),
        native_id=[a.correlation for a in decoded],
        kernel_name=names(events),
        registers=[a.registers for a in decoded],
        shared_bytes=[a.shared for a in decoded],
        range_path=[(a.range_path and PATH_SEPARATOR.join(a.range_path)) or None for a in decoded],
        **_on_gpu(events, decoded, reader),
        **shapes,
    )
    collectives = [index for index, a in enumerate(decoded) if a.collective is not NULL]
    out.collectives(
        record_id=[out.record_id(first_position + index) for index in collectives],
        details=[details(events[index]) for index in collectives],
    )
    lines = (
        {"record_id": out.record_id(first_position + index), "python_line": line}
        for index, a in enumerate(decoded)
        if isinstance(a.stack, list)
        for line in _innermost_lines(a.stack)
    )
    out.add_rows("model_lines", lines)


def _innermost_lines(tracebacks: list[Any]) -> list[str]:
    """The last frame of each that is outside PyTorch, or else its last."""
    lines = set()
    for frames in filter(None, (_FRAME.findall(str(each)) for each in tracebacks)):
        own = [frame for frame in frames if "/torch/" not in frame[0]] or frames
        lines.add("{}({}): {}".format(*own[-1]))
    return sorted(lines)


def add_calls(events: list[Event], reader: EventReader[Event], out: Output) -> None:
    correlation_ids = [a.correlation for a in each_arguments(_Work, events, reader, out)]
    out.add("host_calls", correlation_id=correlation_ids, **on_host(events, reader))


def _copy_kind(name: str) -> str:
    if found := _DIRECTION.search(name):
        return found[0]
    if found := _INTEL_DIRECTION.search(name):
        return f"{found[1]}to{found[2]}".replace("M", "H")
    return name.split(" ")[0].lower()


def _is_pageable(name: str) -> bool | None:
    if found := _INTEL_DIRECTION.search(name):
        return None if found[0] == "D2D" else "M" in found[0]
    return is_pageable(name) if _DIRECTION.search(name) else None


def add_copies(events: list[Event], reader: EventReader[Event], out: Output) -> None:
    decoded = arguments(_Work, events, reader, out)
    out.add(
        "copies",
        kind=[_copy_kind(event.name) for event in events],
        size_bytes=[a.bytes for a in decoded],
        is_pageable=[_is_pageable(event.name) for event in events],
        correlation_id=[a.correlation for a in decoded],
        **_on_gpu(events, decoded, reader),
    )


def _known(ids: Iterable[int | None]) -> pa.Array:
    return numbers([None if each in _NO_ID else each for each in ids])


def add_synchronizations(events: list[Event], reader: EventReader[Event], out: Output) -> None:
    decoded = arguments(_Wait, events, reader, out)
    out.add(
        "synchronizations",
        kind=[event.name.lower().removesuffix(" sync") for event in events],
        process_id=merged_ranks(events),
        device=numbers([a.device for a in decoded]),
        stream=_known(a.stream for a in decoded),
        correlation_id=numbers([a.correlation for a in decoded]),
        event_stream=_known(a.wait_on_stream for a in decoded),
        event_id=_known(a.wait_on_cuda_event_id for a in decoded),
        event_correlation_id=_known(a.wait_on_cuda_event_record_corr_id for a in decoded),
        **timed(events, reader),
    )
