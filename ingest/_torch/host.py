"""What a PyTorch trace says of the program: annotations, operators, Python calls, memory and threads."""

import re

import msgspec
import pyarrow.compute as pc

from warphouse.ingest import Output
from warphouse.ingest._text.trace_events import NULL, EventReader
from warphouse.ingest._torch.events import (
    Event,
    arguments,
    details,
    each_arguments,
    names,
    numbers,
    on_host,
    threads,
    timed,
)
from warphouse.schema._arrow import coded

# Old versions list annotations among the operators. These are the ones that PyTorch itself makes.
_OLD_ANNOTATIONS = (
    "ProfilerStep#",
    "enumerate(DataLoader)#",
    "Optimizer.step#",
    "Optimizer.zero_grad#",
    "nccl:",
    "gloo:",
)
_ADDRESS = " at 0x[0-9a-fA-F]+"
_THREAD = re.compile(r"thread -?\d+ \((.+)\)")  # A GPU's streams are named by the same kind of event.
_CPU = 0  # In `c10::DeviceType`.


class _Operator(msgspec.Struct, gc=False):
    dims: msgspec.Raw = msgspec.field(default=NULL, name="Input Dims")
    types: msgspec.Raw = msgspec.field(default=NULL, name="Input type")
    strides: msgspec.Raw = msgspec.field(default=NULL, name="Input Strides")
    values: msgspec.Raw = msgspec.field(default=NULL, name="Concrete Inputs")
    sequence: int = msgspec.field(default=-1, name="Sequence number")
    forward_thread: int = msgspec.field(default=0, name="Fwd thread id")  # 0 in a forward operator.
    collective: msgspec.Raw = msgspec.field(default=NULL, name="Collective name")
    kernel_file: msgspec.Raw = NULL
    kernel_hash: msgspec.Raw = NULL


class _Memory(msgspec.Struct, gc=False):
    device_type: int = msgspec.field(default=_CPU, name="Device Type")
    device: int | None = msgspec.field(default=None, name="Device Id")
    size: int | None = msgspec.field(default=None, name="Bytes")
    address: int | None = msgspec.field(default=None, name="Addr")
    allocated: int | None = msgspec.field(default=None, name="Total Allocated")
    reserved: int | None = msgspec.field(default=None, name="Total Reserved")


class _Named(msgspec.Struct, gc=False):
    name: str = ""


def _inputs(operator: _Operator) -> bytes:
    pieces: list[bytes | msgspec.Raw] = [b'{"dims": ', operator.dims, b', "types": ', operator.types]
    if operator.strides is not NULL:
        pieces += (b', "strides": ', operator.strides)
    if operator.values is not NULL:
        pieces += (b', "values": ', operator.values)
    pieces.append(b"}")
    return b"".join(pieces)


def _add_ranges(kind: str, events: list[Event], reader: EventReader[Event], out: Output) -> None:
    inputs, sequence_numbers, is_backward, described = [], [], [], []
    for event, given in zip(events, each_arguments(_Operator, events, reader, out), strict=True):
        is_numbered = given.sequence >= 0
        inputs.append(None if given.dims is NULL else _inputs(given))
        sequence_numbers.append(given.sequence if is_numbered else None)
        is_backward.append(is_numbered and given.forward_thread > 0)
        described.append(None if given.collective is given.kernel_file is given.kernel_hash is NULL else details(event))
    out.add(
        "ranges",
        kind=kind,
        arguments=inputs,
        sequence_number=numbers(sequence_numbers),
        is_backward=is_backward,
        details=described,
        **on_host(events, reader),
    )


def add_ranges(annotations: list[Event], operators: list[Event], reader: EventReader[Event], out: Output) -> None:
    # PyTorch brackets its own annotations with ##.
    ranges = [e for e in annotations if not e.name.startswith("## ")]
    if old := {name for name in {e.name for e in operators} if name.startswith(_OLD_ANNOTATIONS)}:
        ranges += [e for e in operators if e.name in old]
        operators = [e for e in operators if e.name not in old]
    operators = operators + [e for e in annotations if e.name.startswith("## ")]
    _add_ranges("range", ranges, reader, out)
    _add_ranges("operator", operators, reader, out)


def add_python_calls(events: list[Event], reader: EventReader[Event], out: Output) -> None:
    written = names(events)
    plain = pc.replace_substring_regex(written.dictionary, _ADDRESS, "")
    out.add("python_calls", name=coded(written.indices, plain), **timed(events, reader), **threads(events))


def add_memory(events: list[Event], first_position: int, reader: EventReader[Event], out: Output) -> None:
    decoded = arguments(_Memory, events, reader, out)
    events = [event for event, a in zip(events, decoded, strict=True) if a.device_type != _CPU]
    decoded = [a for a in decoded if a.device_type != _CPU]
    out.add(
        "memory_events",
        device=numbers([a.device for a in decoded]),
        time_ns=reader.times([event.ts for event in events]),
        allocated_bytes=numbers([a.allocated for a in decoded]),
        reserved_bytes=numbers([a.reserved for a in decoded]),
        size_bytes=numbers([a.size for a in decoded]),
        address=numbers([a.address for a in decoded]),
        position=range(first_position, first_position + len(events)),
        **threads(events),
    )


def add_failures(events: list[Event], reader: EventReader[Event], out: Output) -> None:
    decoded = arguments(_Memory, events, reader, out)
    events = [event for event, a in zip(events, decoded, strict=True) if a.device_type != _CPU]
    decoded = [a for a in decoded if a.device_type != _CPU]
    out.memory_failures(
        device=numbers([a.device for a in decoded]),
        time_ns=reader.times([event.ts for event in events]),
        requested_bytes=numbers([a.size for a in decoded]),
        allocated_bytes=numbers([a.allocated for a in decoded]),
        reserved_bytes=numbers([a.reserved for a in decoded]),
    )


def add_overhead(events: list[Event], reader: EventReader[Event], out: Output) -> None:
    """Kineto puts these on a track of their own, whose process is -1."""
    placed = [msgspec.structs.replace(event, pid=None, tid=None) if event.pid == -1 else event for event in events]
    out.add("profiler_overhead", **on_host(placed, reader))


def add_threads(events: list[Event], reader: EventReader[Event], out: Output) -> None:
    """Kineto names a thread once for each kind of event that it has."""
    named = {}
    for event, given in zip(events, arguments(_Named, events, reader, out), strict=True):
        if found := _THREAD.fullmatch(given.name):
            named[event.pid, event.tid] = msgspec.structs.replace(event, name=found[1])
    distinct = list(named.values())
    out.add("threads", name=names(distinct), **threads(distinct))
