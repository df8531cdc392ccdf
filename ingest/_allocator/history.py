"""The lifetime of each block and segment of one GPU, from walking its events back from the state at the end.

A position is an index into the events. None stands for before the first, or after the last.
"""

from bisect import bisect_left, bisect_right, insort
from dataclasses import dataclass, field, replace
from operator import attrgetter
from typing import Any

from warphouse.ingest._allocator.plain import Event, Loader, Stack, optional_whole, whole

SMALL_SEGMENT_BYTES = 2 << 20
_LARGE_PAGE_BYTES = 20 << 20  # Expandable segments of the large pool are mapped in these.
RESERVING, RETURNING = ("segment_alloc", "segment_map"), ("segment_free", "segment_unmap")
_ADDRESS = attrgetter("address")


@dataclass(slots=True, eq=False)
class Segment:
    address: int
    size: int
    stream: int | None
    pool: str | None
    is_small: bool
    is_expandable: bool
    start: int | None = None
    end: int | None = None
    number: int = 0

    @property
    def limit(self) -> int:
        return self.address + self.size


@dataclass(slots=True, eq=False)
class Block:
    address: int
    requested: int | None
    size: int | None = None  # Events lack it, so for a released block it is worked out later.
    stack: Stack | None = None
    start: int | None = None
    end: int | None = None  # When the program released it, and the allocator stopped counting it.
    reusable: int | None = None  # When its memory became free, which waits for other streams that use it.
    is_held: bool = False  # Whether it is known to have been in use at some time in the history.
    segment: Segment | None = None
    number: int = 0


@dataclass
class History:
    events: list[Event] = field(default_factory=list)
    segments: list[Segment] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)


class MismatchError(Exception):
    """An event that cannot have led to the state after it."""

    def __init__(self, position: int) -> None:
        self.position = position


def pool_name(pool: Any) -> str | None:
    if pool is None:
        return None
    first, second = map(whole, pool)
    return f"{first},{second}" if first or second else None


def final_state(segments: list[dict[str, Any]], loader: Loader) -> History:
    """The segments of one GPU as the file lists them, and their blocks that are not free."""
    state = History()
    for listed in sorted(segments, key=lambda listed: whole(listed["address"])):
        segment = Segment(
            listed["address"],
            whole(listed["total_size"]),
            optional_whole(listed.get("stream")),
            pool_name(listed.get("segment_pool_id")),
            is_small=listed.get("segment_type") == "small",
            is_expandable=bool(listed.get("is_expandable")),
        )
        if state.segments and state.segments[-1].limit > segment.address:
            raise ValueError("two segments overlap")
        state.segments.append(segment)
        address = segment.address
        for block in listed["blocks"]:
            size = whole(block["size"])
            if block["state"] != "inactive":
                # Until PyTorch 2.1, a block's stack and requested size were the first entry of its `history`.
                origin = block["history"][0] if block.get("history") else block
                requested = optional_whole(block.get("requested_size", origin.get("real_size")))
                stack = loader.stack_of(origin.get("frames"))
                is_held = block["state"] == "active_allocated"
                state.blocks.append(Block(address, requested, size, stack, is_held=is_held))
            address += size
        if whole(address) != segment.limit:
            raise ValueError("a segment's blocks do not add up to its size")
    return state


def walk_back(final: History, events: list[Event]) -> History:
    """Undo the events, last first. `final` is left as it is."""
    blocks = [replace(block) for block in final.blocks]
    alive = {block.address: block for block in blocks}
    mapped = [replace(segment) for segment in final.segments]
    begun: list[Segment] = []
    for position in reversed(range(len(events))):
        event = events[position]
        if event.address is None or not event.size:
            continue
        block = alive.get(event.address)
        if event.action == "free_completed" or (event.action == "free_requested" and block is None):
            if block is not None:
                raise MismatchError(position)
            block = alive[event.address] = Block(event.address, event.size, reusable=position)
            blocks.append(block)
        if event.action in ("free_requested", "alloc"):
            if block is None:
                raise MismatchError(position)
            _undo_request(block, event, position)
            if event.action == "alloc":
                del alive[event.address]
        elif event.action in RESERVING:
            begun += _undo_reserving(mapped, event.address, event.address + event.size, position)
        elif event.action in RETURNING:
            insort(mapped, _returned_segment(mapped, event, event.address, position), key=_ADDRESS)
    # `skip_actions` can leave the requests to free out. Otherwise, a block that lacks one was released before the history.
    if not any(event.action == "free_requested" for event in events):
        for block in alive.values():
            if block.reusable is not None:
                block.end, block.is_held = block.reusable, True
    return History(events, sorted(mapped + begun, key=_birth), sorted(blocks, key=_birth))


def _birth(part: Block | Segment) -> tuple[int, int]:
    return -1 if part.start is None else part.start, part.address


def _undo_request(block: Block, event: Event, position: int) -> None:
    if event.action == "alloc":
        block.start, block.requested = position, event.size
        block.stack = event.stack or block.stack
        if not block.is_held:
            block.end = block.reusable
    elif block.is_held:
        raise MismatchError(position)
    else:
        block.end = position
    block.is_held = True


def _undo_reserving(mapped: list[Segment], address: int, limit: int, position: int) -> list[Segment]:
    """Cut a range out of the mapped memory, and return its pieces."""
    first = max(bisect_right(mapped, address, key=_ADDRESS) - 1, 0)
    last = bisect_left(mapped, limit, key=_ADDRESS)
    kept, pieces = [], []
    for segment in mapped[first:last]:
        low, high = max(segment.address, address), min(segment.limit, limit)
        if low >= high:
            raise MismatchError(position)
        pieces.append(replace(segment, address=low, size=high - low, start=position))
        if segment.address < low:
            kept.append(replace(segment, size=low - segment.address))
        if high < segment.limit:
            kept.append(replace(segment, address=high, size=segment.limit - high))
    if sum(piece.size for piece in pieces) != limit - address:
        raise MismatchError(position)
    mapped[first:last] = kept
    return pieces


def _returned_segment(mapped: list[Segment], event: Event, address: int, position: int) -> Segment:
    """A segment that only events tell of. A stretch of an expandable one is like the stretches that it touches."""
    is_expandable = event.action == "segment_unmap"
    is_small = event.size % _LARGE_PAGE_BYTES != 0 if is_expandable else event.size == SMALL_SEGMENT_BYTES
    segment = Segment(address, event.size, event.stream, pool_name(event.pool), is_small, is_expandable, end=position)
    place = bisect_left(mapped, address, key=_ADDRESS)
    for other in mapped[max(place - 1, 0) : place + 1]:
        if other.address < segment.limit and address < other.limit:
            raise MismatchError(position)
        if is_expandable and other.is_expandable and (other.limit == address or other.address == segment.limit):
            segment.is_small, segment.pool = other.is_small, other.pool
    return segment
