"""Proton's Chrome traces: of kernels, one document per stream, or of scopes inside one kernel."""

import re
from operator import attrgetter

import msgspec
import numpy as np
import pyarrow as pa

from warphouse._intervals.arrays import map_distinct, rounded
from warphouse.ingest import Input, Output, Reader, Span
from warphouse.ingest._launches.range_paths import PATH_SEPARATOR
from warphouse.ingest._proton import TOOL, VERSION
from warphouse.ingest._text.json import has_key
from warphouse.ingest._text.trace_events import NULL, EventReader, add_clock, is_trace, nanoseconds, split_events

_LANE = rb'"[^"]* Core\d+ CTA\d+"'
_FIRST_STREAM_LANE = 200_000  # Newer versions show host threads too, in the lanes below this.
_METRIC_KERNEL = "<metric>"  # Proton's own, which copies a metric's value.
_CAPTURE_MARK = "<captured_at>"  # In a graph's kernel, it stands between the scopes of the replay and of the capture.
_FREQUENCY = re.compile(rb'"Frequency \(MHz\)"\s*:\s*([\d.]+)')


class _Arguments(msgspec.Struct, gc=False):
    call_stack: list[str] = []
    device_id: int | str | None = None


class _Launch(msgspec.Struct, gc=False):
    ph: str = ""
    cat: str = ""
    name: str = ""
    tid: int | str | None = None
    ts: msgspec.Raw = NULL
    dur: msgspec.Raw = NULL
    args: _Arguments | None = None


class _Scope(msgspec.Struct, gc=False):
    name: str
    ph: str = "X"
    cat: str = ""
    pid: str | int = ""
    tid: str | int = ""
    ts: float = np.nan
    dur: float = np.nan


def _number_after(word: str, text: object) -> int | None:
    found = re.search(rf"{word} ?(\d{{1,9}})\b", str(text))
    return int(found[1]) if found else None


def _stream(lane: int | str | None) -> int | None:
    if not isinstance(lane, int):
        return _number_after("", lane)
    return lane - _FIRST_STREAM_LANE if lane >= _FIRST_STREAM_LANE else lane


def _range_path(stack: list[str]) -> str | None:
    """The stack runs from ROOT to the kernel itself."""
    scopes = stack[1:-1]
    if _CAPTURE_MARK in scopes:
        scopes.remove(_CAPTURE_MARK)
    return PATH_SEPARATOR.join(scopes) or None


class ProtonKernels(Reader):
    format = "proton-trace"
    tool = TOOL
    version = VERSION

    def recognises(self, head: bytes) -> bool:
        return is_trace(head) and has_key(head, "call_stack", rb"\[") and not has_key(head, "pid", _LANE)

    def split(self, file: Input) -> list[Span]:
        return split_events(file)

    def read(self, file: Input, part: Span, out: Output) -> None:
        if part.end >= file.size:
            add_clock(file, out)
        reader = EventReader(_Launch, file, part, out)
        events = [event for _, events in reader for event in events if event.ph == "X" and event.cat == "kernel"]
        events = [event for event in events if event.name != _METRIC_KERNEL]
        arguments = [event.args or _Arguments() for event in events]
        out.launches(
            lambda index: reader.offset_of(events[index].ts),
            position=np.arange(len(events)) + part.start,
            kernel_name=[event.name for event in events],
            start_ns=nanoseconds([event.ts for event in events]),
            duration_ns=nanoseconds([event.dur for event in events]),
            stream=[_stream(event.tid) for event in events],
            device=[None if a.device_id is None else _number_after("", a.device_id) for a in arguments],
            range_path=[_range_path(a.call_stack) for a in arguments],
        )


class ProtonScopes(Reader):
    format = "proton-scopes"
    tool = TOOL
    version = VERSION

    def recognises(self, head: bytes) -> bool:
        return is_trace(head) and has_key(head, "pid", _LANE)

    def split(self, file: Input) -> list[Span]:
        return split_events(file)

    def read(self, file: Input, part: Span, out: Output) -> None:
        # Its "microseconds" are cycles divided by a nominal clock rate.
        stated = _FREQUENCY.search(file.read(Span(0, 1 << 16)))
        cycles_per_unit = float(stated[1]) if stated else 1000.0
        events = [event for _, events in EventReader(_Scope, file, part, out) for event in events if event.ph == "X"]

        def text(field: str) -> pa.Array:
            values = list(map(attrgetter(field), events))
            try:
                return pa.array(values, pa.string()).dictionary_encode()
            except pa.ArrowTypeError:
                return pa.array(map(str, values), pa.string()).dictionary_encode()

        starts, lengths = (
            np.fromiter(map(attrgetter(f), events), float, len(events)) * cycles_per_unit for f in ("ts", "dur")
        )
        # Proton subtracts the cost of measuring, and its 32-bit clock wraps.
        if impossible := int(((lengths < 0) | (lengths > 1e15)).sum()):
            out.problem(f"{impossible} scopes have impossible lengths; kept with none", offset=part.start)
            lengths[(lengths < 0) | (lengths > 1e15)] = np.nan
        lanes = text("pid")
        out.add(
            "scopes",
            kernel_name=text("cat"),
            name=text("name"),
            sm=map_distinct(lanes, lambda lane: _number_after(" Core", lane), pa.int32()),
            cta=map_distinct(lanes, lambda lane: _number_after(" CTA", lane), pa.int32()),
            warp=map_distinct(text("tid"), lambda lane: _number_after("warp", lane), pa.int32()),
            start_cycles=rounded(starts),
            duration_cycles=rounded(lengths),
        )


READERS = [ProtonKernels(), ProtonScopes()]
