"""Replays a GPU's history forwards, for each block's real size and the allocator's totals after each event."""

from array import array
from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, NamedTuple

from warphouse.ingest._allocator.history import Block, History, MismatchError, Segment

_MIB = 1 << 20
_SMALLEST_BLOCK_BYTES = 512
_SMALL_REQUEST_BYTES = _MIB  # Also the largest remainder that a large block keeps, and does not split off.
_DIVIDED_RANGES = 16
_ADDRESS = attrgetter("address")
NO_BLOCK = -1


@dataclass(frozen=True)
class Rounding:
    """The settings that decide how large a block a request gets."""

    max_split: int | None
    divisions: dict[int, int]  # Of `roundup_power2_divisions`, by the size in MiB at which each range begins.

    def rounded(self, size: int) -> int:
        power = 1 << max(size.bit_length() - 1, 0)
        divisions = self.divisions.get(min(max(power // _MIB, 1), 1 << (_DIVIDED_RANGES - 1)), 0)
        is_divided = divisions > 1 and size > _SMALLEST_BLOCK_BYTES * divisions
        step = power // divisions if is_divided else _SMALLEST_BLOCK_BYTES
        return -(-size // step) * step

    def block_size(self, requested: int, room: int, segment: Segment) -> int:
        """What a request takes of the free block that it was put in, which has `room` bytes."""
        size = min(self.rounded(requested), room)
        if segment.is_small or segment.is_expandable:
            return size
        is_oversize = self.max_split is not None and size >= self.max_split
        return room if is_oversize or room - size <= _SMALL_REQUEST_BYTES else size


class Gap(NamedTuple):
    """A free block. In an expandable segment it may cross stretches, and `segment` is any of them."""

    address: int
    limit: int
    segment: Segment

    @property
    def size(self) -> int:
        return self.limit - self.address

    @property
    def fragmented(self) -> int:
        """As in the allocator's `inactive_split_bytes`, which leaves out expandable segments: their pages can be unmapped."""
        return 0 if self.segment.is_expandable or self.size == self.segment.size else self.size


class FreeSpace:
    def __init__(self) -> None:
        self.gaps: list[Gap] = []
        self.fragmented = 0
        self._sizes = [0]

    @property
    def largest(self) -> int:
        return self._sizes[-1]

    def _insert(self, index: int, gap: Gap) -> None:
        self.gaps.insert(index, gap)
        insort(self._sizes, gap.size)
        self.fragmented += gap.fragmented

    def _remove(self, index: int) -> Gap:
        gap = self.gaps.pop(index)
        del self._sizes[bisect_left(self._sizes, gap.size)]
        self.fragmented -= gap.fragmented
        return gap

    def room_at(self, address: int) -> int:
        """How much is free from an address on; 0 or less if it is not free."""
        index = bisect_right(self.gaps, address, key=_ADDRESS) - 1
        return self.gaps[index].limit - address if index >= 0 else 0

    def take(self, address: int, size: int) -> None:
        index = bisect_right(self.gaps, address, key=_ADDRESS) - 1
        gap = self._remove(index)
        if address + size < gap.limit:
            self._insert(index, Gap(address + size, gap.limit, gap.segment))
        if gap.address < address:
            self._insert(index, Gap(gap.address, address, gap.segment))

    def give(self, address: int, size: int, segment: Segment) -> None:
        limit = address + size
        index = bisect_left(self.gaps, address, key=_ADDRESS)
        if index < len(self.gaps) and self.gaps[index].address == limit and _joins(self.gaps[index].segment, segment):
            limit = self._remove(index).limit
        if index and self.gaps[index - 1].limit == address and _joins(self.gaps[index - 1].segment, segment):
            index -= 1
            address = self._remove(index).address
        self._insert(index, Gap(address, limit, segment))


def _joins(one: Segment, other: Segment) -> bool:
    return one is other or (one.is_expandable and other.is_expandable)


class Totals(NamedTuple):
    """A row of `memory_events`."""

    position: int
    size_bytes: int
    block: int
    allocated_bytes: int
    reserved_bytes: int
    fragmented_bytes: int
    largest_free_bytes: int


class Replay:
    """It fills in each block's size and segment. `totals` has the fields of one Totals after another."""

    def __init__(self, history: History, rounding: Rounding) -> None:
        self._history, self._rounding = history, rounding
        self._free = FreeSpace()
        self._mapped: list[Segment] = []
        self.allocated = self.reserved = 0
        self.totals = array("q")
        self.failures: list[dict[str, Any]] = []
        self._begin()
        self._follow_events()
        self._note(len(history.events))

    def _begin(self) -> None:
        for segment in self._history.segments:
            if segment.start is None:
                self._reserve(segment)
        # Placing the highest block first shows each of the others where its room ends.
        for block in reversed(self._history.blocks):
            if block.start is None:
                self._allocate(block, -1)
        if self.reserved and self._history.events:
            self._note(-1)

    def _follow_events(self) -> None:
        events = self._history.events
        block_at: list[Block | None] = [None] * len(events)
        for number, listed in enumerate(self._history.blocks):
            listed.number = number
            for moment in (listed.start, listed.end, listed.reusable):
                if moment is not None:
                    block_at[moment] = listed
        segments_at = defaultdict(list)
        for segment in self._history.segments:
            segments_at[segment.start].append(segment)
            segments_at[segment.end].append(segment)
        for position, block in enumerate(block_at):
            if block is not None:
                self._change_block(block, position)
            elif position in segments_at:
                for segment in segments_at[position]:
                    self._reserve(segment) if segment.start == position else self._give_back(segment, position)
                self._note(position)
            elif events[position].action == "oom":
                self._fail(position)

    def _note(self, position: int, size: int = 0, block: int = NO_BLOCK) -> None:
        free = self._free
        self.totals.extend((position, size, block, self.allocated, self.reserved, free.fragmented, free.largest))

    def _reserve(self, segment: Segment) -> None:
        insort(self._mapped, segment, key=_ADDRESS)
        self._free.give(segment.address, segment.size, segment)
        self.reserved += segment.size

    def _give_back(self, segment: Segment, position: int) -> None:
        if self._free.room_at(segment.address) < segment.size:
            raise MismatchError(position)
        del self._mapped[bisect_left(self._mapped, segment.address, key=_ADDRESS)]
        self._free.take(segment.address, segment.size)
        self.reserved -= segment.size

    def _allocate(self, block: Block, position: int) -> int:
        room = self._free.room_at(block.address)
        if room <= 0 or room < (block.size or block.requested or 0):
            raise MismatchError(position)
        block.segment = self._mapped[bisect_right(self._mapped, block.address, key=_ADDRESS) - 1]
        if block.size is None:
            block.size = self._rounding.block_size(block.requested or 0, room, block.segment)
        self._free.take(block.address, block.size)
        self.allocated += block.size if block.is_held else 0
        return block.size

    def _change_block(self, block: Block, position: int) -> None:
        if position == block.start:
            self._note(position, self._allocate(block, position), block.number)
            return
        assert block.size is not None and block.segment is not None
        # Nearly always, a block's memory is free in the very next event, and one row then tells of both.
        is_prompt = block.end is not None and block.reusable == block.end + 1
        if position == (block.end if is_prompt else block.reusable):
            self._free.give(block.address, block.size, block.segment)
        if position == block.end:
            self.allocated -= block.size
            self._note(position, -block.size, block.number)
        elif not is_prompt:
            self._note(position)

    def _fail(self, position: int) -> None:
        event = self._history.events[position]
        is_small = event.size <= _SMALL_REQUEST_BYTES
        public = [gap for gap in self._free.gaps if gap.segment.pool is None]
        own = [gap for gap in public if gap.segment.stream in (event.stream, None)]
        free_bytes, public_bytes = sum(gap.size for gap in self._free.gaps), sum(gap.size for gap in public)
        self.failures.append(
            {
                "position": position,
                "requested_bytes": event.size,
                "device_free_bytes": event.address,
                "allocated_bytes": self.allocated,
                "reserved_bytes": self.reserved,
                "largest_free_bytes": max((gap.size for gap in own if gap.segment.is_small == is_small), default=0),
                "private_free_bytes": free_bytes - public_bytes,
                "other_stream_free_bytes": public_bytes - sum(gap.size for gap in own),
                "pending_free_bytes": self.reserved - self.allocated - free_bytes,
                "stream": event.stream,
            }
        )
