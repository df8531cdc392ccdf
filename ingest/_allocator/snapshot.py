"""The pickle that `torch.cuda.memory._dump_snapshot` writes, and the bare list of segments of older releases."""

import json
import mmap
import re
import struct
from collections import defaultdict
from typing import Any

from warphouse.errors import ReadError
from warphouse.ingest import Input, Output, Reader
from warphouse.ingest._allocator import TOOL, VERSION
from warphouse.ingest._allocator.history import History, MismatchError, final_state, walk_back
from warphouse.ingest._allocator.plain import SAVE_AGAIN, Event, Loader, whole
from warphouse.ingest._allocator.replay import Replay, Rounding
from warphouse.ingest._allocator.rows import Annotation, Writer
from warphouse.ingest._allocator.stacks import stack_rows

_PICKLE = re.compile(rb"\x80[\x02-\x05]")
_OWN_KEY = re.compile(rb"(?:\x8c.|X.\0\0\0)(?:device_traces|segment_type)", re.DOTALL)
_SCALARS = (str, int, float, bool)
_LONGEST_SETTING = 10_000
_MOST_SETTINGS = 100
_FEWEST_ITEM_BYTES = 8  # No event or block is written in less, unless the file repeats one by reference.
_MOST_RETRIES = 8


class Snapshot(Reader):
    format = "allocator-snapshot"
    tool = TOOL
    version = VERSION

    def recognises(self, head: bytes) -> bool:
        return bool(_PICKLE.match(head) and _OWN_KEY.search(head))

    def read(self, file: Input, part: Any, out: Output) -> None:
        loader = Loader()
        try:
            _read(_loaded(file, loader), loader, file.size, out)
        except KeyError as error:
            raise ReadError(f"this allocator snapshot lacks the field {error}. {SAVE_AGAIN}") from None
        except (ValueError, TypeError, IndexError, AttributeError, OverflowError) as error:
            raise ReadError(f"this allocator snapshot is damaged ({error}). {SAVE_AGAIN}") from None


def _loaded(file: Input, loader: Loader) -> dict[str, Any]:
    with file.path.open("rb") as stream, mmap.mmap(stream.fileno(), file.size, access=mmap.ACCESS_READ) as data:
        try:
            loaded = loader.load(data)
        except (IndexError, struct.error):
            raise ReadError(f"this allocator snapshot is cut short or damaged. {SAVE_AGAIN}") from None
    return loaded if isinstance(loaded, dict) else {"segments": loaded}


def _read(snapshot: dict[str, Any], loader: Loader, file_bytes: int, out: Output) -> None:
    traces = dict(enumerate(snapshot.get("device_traces") or []))
    segments = defaultdict(list)
    for segment in snapshot["segments"]:
        segments[whole(segment["device"])].append(segment)
    items = sum(map(len, traces.values())) + sum(len(segment["blocks"]) for segment in snapshot["segments"])
    if items * _FEWEST_ITEM_BYTES > file_bytes:
        raise ValueError("it repeats its events or blocks by reference")
    if not all(type(event) is Event for events in traces.values() for event in events):
        raise ValueError("an event lacks its action or size")
    devices = sorted({*segments, *(device for device, events in traces.items() if events)})
    if not devices:
        raise ReadError("this allocator snapshot is empty. Save it in the process that uses the GPU, after it has")
    settings = _plain_settings(snapshot.get("allocator_settings") or {})
    rounding = _rounding(settings)
    columns = {
        "is_expandable": bool(settings.get("expandable_segments")),
        "max_split_bytes": rounding.max_split,
        "configuration": settings.get("PYTORCH_CUDA_ALLOC_CONF"),
        "settings": json.dumps(settings) if settings else None,
    }
    writer = Writer(out, _annotations(snapshot.get("external_annotations") or []), columns)
    for device in devices:
        events = traces.get(device, [])
        history, replay = _replayed(final_state(segments[device], loader), events, rounding)
        if lost := len(events) - len(history.events):
            out.problem(
                f"the first {lost:,} of GPU {device}'s {len(events):,} events do not lead to the state that was saved; "
                "skipped. Record every action, and save the snapshot before the recording stops"
            )
        writer.write(device, history, replay)
    for gpu in snapshot.get("deviceProperties") or []:  # `record` adds these.
        out.devices(device=[whole(gpu["id"])], name=str(gpu["name"]), memory_bytes=whole(gpu["totalGlobalMem"]))
    out.memory_stacks(stack_rows(writer.stack_numbers))


def _replayed(final: History, events: list[Event], rounding: Rounding) -> tuple[History, Replay]:
    """Totals before an event that does not fit would be wrong, so the history then begins after it."""
    for _ in range(_MOST_RETRIES):
        try:
            history = walk_back(final, events)
            return history, Replay(history, rounding)
        except MismatchError as error:
            events = events[error.position + 1 :] if error.position >= 0 else events[len(events) // 2 + 1 :]
    history = walk_back(final, [])
    return history, Replay(history, rounding)


def _plain_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """Single values, and tables of them. Anything deeper could repeat itself without end."""

    def scalars(table: dict[str, Any]) -> dict[str, Any]:
        if len(table) > _MOST_SETTINGS:
            raise ValueError(f"it has over {_MOST_SETTINGS} settings")
        plain = {key: value for key, value in table.items() if isinstance(value, _SCALARS)}
        return {key: value for key, value in plain.items() if len(f"{key}{value}") <= _LONGEST_SETTING}

    return scalars(settings) | {key: scalars(value) for key, value in settings.items() if isinstance(value, dict)}


def _rounding(settings: dict[str, Any]) -> Rounding:
    max_split = settings.get("max_split_size", -1)  # No limit is the largest unsigned number, or that as a signed one.
    divisions = {int(mib): whole(count) for mib, count in settings.get("roundup_power2_divisions", {}).items()}
    return Rounding(max_split if 0 < max_split < (1 << 63) - 1 else None, divisions)


def _annotations(marks: list[dict[str, Any]]) -> list[Annotation]:
    """Each range's start paired with its end, outer ranges first."""
    starts: defaultdict[str, list[int]] = defaultdict(list)
    ranges = []
    for mark in sorted(marks, key=lambda mark: whole(mark["time_us"])):
        name = mark["name"]
        if not isinstance(name, str):
            raise ValueError("an annotation's name is not text")
        if mark["stage"] == "START":
            starts[name].append(mark["time_us"])
        else:
            ranges.append(Annotation(name, starts[name].pop() if starts[name] else None, mark["time_us"]))
    ranges += [Annotation(name, start, None) for name, unclosed in starts.items() for start in unclosed]
    return sorted(ranges, key=lambda found: (found.start_us or 0, -(found.end_us or 1 << 63)))


READERS = [Snapshot()]
