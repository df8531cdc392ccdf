"""Gives each file the id of its source.

A source's records and operators are numbered upward from its id, and a double must hold all of those numbers. That
leaves too few bits to trust chance alone, so a new source takes an id that is far from every other.
"""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from warphouse._store.log import Source
from warphouse._system.hashing import make_id, short_id

_SPACING = 1 << 32  # The positions that a source has to itself. Most readers count a file's bytes.
_CHOICES = 16


class Identity(NamedTuple):
    """What makes two files one source."""

    run: str
    content_hash: str
    folders: tuple[str, ...] | None  # Those above the file, if its reader tells equal files apart by them.

    def choices(self) -> list[int]:
        return [short_id(choice, *self._parts()) for choice in range(_CHOICES)]

    def is_stored_as(self, source_id: int) -> bool:
        """For a source of the same run and content. The log has no folders, so only its id shows them."""
        if self.folders is None:
            return True
        wide_id = make_id(*self._parts())  # Older warehouses hold these.
        return source_id == wide_id or source_id in self.choices()

    def _parts(self) -> tuple[str, ...]:
        return (self.run, self.content_hash, *(self.folders or ()))


class SourceIds:
    """The ids of a warehouse's sources, and those that one ingest has given out."""

    def __init__(self, stored: Iterable[Source]) -> None:
        self._by_content: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
        for source in stored:
            self._by_content[source.run, source.content_hash].append(source.id)
        self._taken = sorted(source_id for ids in self._by_content.values() for source_id in ids)

    def of(self, identity: Identity) -> int:
        same_content = self._by_content[identity.run, identity.content_hash]
        for source_id in same_content:
            if identity.is_stored_as(source_id):
                return source_id
        # Of several that have enough room, `max` takes the first, so writers that race choose alike.
        chosen = max(identity.choices(), key=self._room_around)
        same_content.append(chosen)
        insort(self._taken, chosen)
        return chosen

    def _room_around(self, source_id: int) -> int:
        above = bisect_left(self._taken, source_id)
        neighbours = self._taken[max(above - 1, 0) : above + 1]
        return min([_SPACING, *(abs(source_id - neighbour) for neighbour in neighbours)])
