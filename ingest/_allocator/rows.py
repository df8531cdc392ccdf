"""The rows of one GPU of a snapshot."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from warphouse.ingest import Output
from warphouse.ingest._allocator.history import Block, History, Segment
from warphouse.ingest._allocator.plain import Stack
from warphouse.ingest._allocator.replay import NO_BLOCK, Replay, Totals

_NS_PER_US = 1000


class Annotation(NamedTuple):
    name: str
    start_us: int | None
    end_us: int | None


def _nanoseconds(time_us: int | None) -> int | None:
    return None if time_us is None else time_us * _NS_PER_US


class Writer:
    """Writes one GPU after another. Positions and numbers go on rising, so each is unique in the file."""

    def __init__(self, out: Output, annotations: list[Annotation], settings: dict[str, Any]) -> None:
        self._out, self._annotations, self._settings = out, annotations, settings
        self.stack_numbers: dict[Stack, int] = {}
        self._origin = 1  # The position of the GPU's first event. Its first state comes just before.
        self._first_block = self._first_segment = 0

    def write(self, device: int, history: History, replay: Replay) -> None:
        for number, segment in enumerate(history.segments, self._first_segment):
            segment.number = number
        is_timed = bool(history.events) and all(event.time_us for event in history.events)
        # Threads read the clock before they take their turn, so times can step back a little.
        times = list(accumulate((event.time_us or 0 for event in history.events), max)) if is_timed else []
        is_expandable = any(segment.is_expandable for segment in history.segments)
        settings = self._settings | ({"is_expandable": True} if is_expandable else {})
        self._events(device, history, replay, times)
        self._segments(device, history.segments, times)
        self._blocks(device, history.blocks, times)
        self._failures(device, history, replay, times, settings["is_expandable"])
        self._annotation_rows(device, times)
        self._out.add(
            "memory_snapshots",
            device=[device],
            allocated_bytes=[replay.allocated],
            reserved_bytes=[replay.reserved],
            events=[len(history.events)],
            is_complete=[all(segment.start is not None for segment in history.segments)],
            start_ns=[_nanoseconds(times[0]) if times else None],
            end_ns=[_nanoseconds(times[-1]) if times else None],
            end_position=[self._origin + len(history.events)],
            **{name: [value] for name, value in settings.items()},
        )
        self._origin += len(history.events) + 2
        self._first_block += len(history.blocks)
        self._first_segment += len(history.segments)

    def _stack_number(self, stack: Stack | None) -> int | None:
        return None if stack is None else self.stack_numbers.setdefault(stack, len(self.stack_numbers))

    def _lifetimes(self, parts: Sequence[Block | Segment], times: list[int]) -> dict[str, pa.Array]:
        columns = {}
        for bound in ("start", "end"):
            moments = [getattr(part, bound) for part in parts]
            positions = (None if moment is None else self._origin + moment for moment in moments)
            times_ns = (None if moment is None or not times else _nanoseconds(times[moment]) for moment in moments)
            columns[f"{bound}_position"] = pa.array(positions, pa.int64())
            columns[f"{bound}_ns"] = pa.array(times_ns, pa.int64())
        return columns

    def _open_annotations(self, moments: Sequence[int | None], times: list[int]) -> list[str | None]:
        """The innermost range that is open at each of these events, which are in order."""
        waiting = [annotation for annotation in reversed(self._annotations) if times]
        opened: list[Annotation] = []
        names: list[str | None] = []
        for moment in moments:
            if moment is not None and times:
                now = times[moment]
                while waiting and (waiting[-1].start_us or 0) <= now:
                    opened.append(waiting.pop())
                while opened and (opened[-1].end_us or now) < now:
                    opened.pop()
            names.append(opened[-1].name if opened else None)
        return names

    def _events(self, device: int, history: History, replay: Replay, times: list[int]) -> None:
        table = np.frombuffer(replay.totals, np.int64).reshape(-1, len(Totals._fields))
        columns = {name: np.ascontiguousarray(column) for name, column in zip(Totals._fields, table.T, strict=True)}
        moments, blocks = columns.pop("position"), columns.pop("block")
        addresses = np.array([*(block.address for block in history.blocks), 0], np.int64)
        self._out.add(
            "memory_events",
            device=device,
            time_ns=np.array(times, np.int64).take(moments, mode="clip") * _NS_PER_US if times else None,
            position=moments + self._origin,
            address=pa.array(addresses[blocks], mask=blocks == NO_BLOCK),
            block_id=pa.array(blocks + self._first_block, mask=blocks == NO_BLOCK),
            **columns,
        )

    def _segments(self, device: int, segments: list[Segment], times: list[int]) -> None:
        self._out.add(
            "memory_segments",
            device=device,
            segment_id=[segment.number for segment in segments],
            address=[segment.address for segment in segments],
            size_bytes=[segment.size for segment in segments],
            stream=[segment.stream for segment in segments],
            pool=[segment.pool for segment in segments],
            is_small=[segment.is_small for segment in segments],
            is_expandable=[segment.is_expandable for segment in segments],
            **self._lifetimes(segments, times),
        )

    def _blocks(self, device: int, listed: list[Block], times: list[int]) -> None:
        # A block that only waited for another stream was released before the history, and is in no total.
        numbers = [number for number, block in enumerate(listed) if block.is_held]
        blocks = [listed[number] for number in numbers]
        segments = [block.segment for block in blocks if block.segment]
        # A block from before the recording has an empty list of frames, which says nothing about it.
        stacks = [
            block.stack if block.stack and (block.stack.frames or block.start is not None) else None for block in blocks
        ]
        self._out.memory_blocks(
            device=device,
            block_id=np.array(numbers, np.int64) + self._first_block,
            address=[block.address for block in blocks],
            size_bytes=[block.size for block in blocks],
            requested_bytes=[block.requested for block in blocks],
            segment_id=[segment.number for segment in segments],
            pool=[segment.pool for segment in segments],
            stream=[segment.stream for segment in segments],
            stack_id=[self._stack_number(stack) for stack in stacks],
            annotation=self._open_annotations([block.start for block in blocks], times),
            **self._lifetimes(blocks, times),
        )

    def _failures(self, device: int, history: History, replay: Replay, times: list[int], is_expandable: bool) -> None:
        moments = [failure["position"] for failure in replay.failures]
        annotations = self._open_annotations(moments, times)
        rows = (
            {
                **failure,
                "device": device,
                "position": self._origin + moment,
                "time_ns": _nanoseconds(times[moment]) if times else None,
                "is_expandable": is_expandable,
                "stack_id": self._stack_number(history.events[moment].stack),
                "annotation": annotation,
            }
            for failure, moment, annotation in zip(replay.failures, moments, annotations, strict=True)
        )
        if listed := list(rows):
            self._out.memory_failures(**{name: [row[name] for row in listed] for name in listed[0]})

    def _annotation_rows(self, device: int, times: list[int]) -> None:
        """A range belongs to the process, so each GPU lists those that its history reaches."""
        rows = (
            {
                "device": device,
                "name": name,
                "start_ns": _nanoseconds(start_us),
                "end_ns": _nanoseconds(end_us),
                "start_position": None if start_us is None else self._origin + bisect_left(times, start_us),
                "end_position": None if end_us is None else self._origin + bisect_right(times, end_us),
            }
            for name, start_us, end_us in self._annotations
            if times and (end_us is None or end_us >= times[0])
        )
        self._out.add_rows("memory_annotations", rows)
