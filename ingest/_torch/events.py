"""The events of a PyTorch trace, and the columns that all kinds of them share."""

import re
from collections.abc import Iterator
from typing import Any, TypeVar

import msgspec
import pyarrow as pa

from warphouse.ingest import Output
from warphouse.ingest._launches.ranks import rank_in_label
from warphouse.ingest._text.trace_events import NULL, EventReader, nanoseconds

Arguments = TypeVar("Arguments", bound=msgspec.Struct)


class Event(msgspec.Struct, gc=False):
    ph: str = ""
    cat: str | None = ""
    name: str = ""
    pid: int | str | None = None
    tid: int | str | None = None
    ts: msgspec.Raw = NULL
    dur: msgspec.Raw = NULL
    args: msgspec.Raw = NULL


_DETAILS = (
    "Collective name",
    "dtype",
    "In msg nelems",
    "Out msg nelems",
    "In split size",
    "Out split size",
    "Group size",
    "Process Group Name",
    "Process Group Description",
    "Process Group Ranks",
    "Seq",
    "Src Rank",
    "Dst Rank",
    "kernel_file",
    "kernel_hash",
    "kernel_backend",
    "kernel_kwargs",
)
_Details = msgspec.defstruct(
    "_Details",
    [(f"field{index}", msgspec.Raw, msgspec.field(default=NULL, name=name)) for index, name in enumerate(_DETAILS)],
    omit_defaults=True,
    gc=False,
)
_DETAILS_DECODER, _ENCODER = msgspec.json.Decoder(_Details), msgspec.json.Encoder()


def details(event: Event) -> bytes:
    """The arguments of a collective or of an Inductor kernel as JSON, under PyTorch's names."""
    return _ENCODER.encode(_DETAILS_DECODER.decode(event.args))


def each_arguments(
    kind: type[Arguments], events: list[Event], reader: EventReader[Event], out: Output
) -> Iterator[Arguments]:
    """One at a time, so that a caller can use each while it is still in the processor's cache."""
    decode = msgspec.json.Decoder(kind | None, strict=False).decode
    for event in events:
        try:
            yield decode(event.args) or kind()
        except msgspec.DecodeError as error:
            out.problem(
                f"the args of {event.name[:60]} cannot be read ({error}); kept without them",
                offset=reader.offset_of(event.args),
            )
            yield kind()


def arguments(kind: type[Arguments], events: list[Event], reader: EventReader[Event], out: Output) -> list[Arguments]:
    return list(each_arguments(kind, events, reader, out))


def _number(value: int | str | None) -> int | None:
    """Old traces write `"tid": "stream 7"`."""
    if isinstance(value, str):
        if re.fullmatch(r"0x[\da-f]{1,16}", value):
            return int(value, 16)
        return int(found[0]) if (found := re.search(r"\d{1,18}$", value)) else None
    return value


def numbers(values: list[Any]) -> pa.Array:
    try:
        return pa.array(values, pa.int64())
    except (pa.ArrowException, OverflowError):
        return pa.array([None if n is None else n % (1 << 63) for n in map(_number, values)], pa.int64())


def names(events: list[Event]) -> pa.Array:
    return pa.array([event.name for event in events], pa.string()).dictionary_encode()


def timed(events: list[Event], reader: EventReader[Event]) -> dict[str, Any]:
    return {"start_ns": reader.times([e.ts for e in events]), "duration_ns": nanoseconds([e.dur for e in events])}


def merged_ranks(events: list[Event]) -> list[int | None] | None:
    """In a trace merged from several ranks, each event's rank. It stands for the process, which a GPU's events lack."""
    return _labelled_ranks([event.pid for event in events])


def _labelled_ranks(pids: list[int | str | None]) -> list[int | None] | None:
    ranks = {pid: rank_in_label(pid) for pid in set(pids)}
    if all(rank is None for rank in ranks.values()):
        return None
    return [ranks[pid] for pid in pids]


def threads(events: list[Event]) -> dict[str, Any]:
    pids = [event.pid for event in events]
    processes: list[Any] = _labelled_ranks(pids) or pids
    return {"process_id": numbers(processes), "thread_id": numbers([event.tid for event in events])}


def on_host(events: list[Event], reader: EventReader[Event]) -> dict[str, Any]:
    return {"name": names(events), **timed(events, reader), **threads(events)}
