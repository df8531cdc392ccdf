"""Finds the innermost of nested ranges at many times at once, without a range join."""

from functools import cached_property

import numpy as np

from warphouse._intervals.arrays import Integers, last_at_or_before


def outer_first(starts: Integers, ends: Integers, *tie_breakers: Integers) -> Integers:
    """The order by start, with the longer first. Few ranges start together, so only those are sorted twice."""
    order = np.argsort(starts, kind="stable")
    is_repeat = np.diff(starts[order]) == 0
    places = np.flatnonzero(np.append(is_repeat, False) | np.append(False, is_repeat))
    tied = order[places]
    order[places] = tied[np.lexsort((*(keys[tied] for keys in tie_breakers), -ends[tied], starts[tied]))]
    return order


class Nest:
    """Ranges that may nest or overlap. Results are indices into the arrays given, or -1."""

    def __init__(self, starts: Integers, ends: Integers) -> None:
        self._order = outer_first(starts, ends)
        self._starts = starts[self._order]
        # Index -1 is an endless range around all the others, at which every climb stops.
        self._ends = np.append(ends[self._order], np.iinfo(np.int64).max)
        # Most host calls are inside no other, and would climb past all those before them.
        is_enclosed = np.zeros(len(starts), bool)
        is_enclosed[1:] = self._ends[1:-1] <= np.maximum.accumulate(self._ends[:-2])
        self._parents = np.where(is_enclosed, np.arange(-1, len(starts) - 1), -1)
        climbing = np.flatnonzero(is_enclosed)
        while len(climbing := climbing[self._ends[self._parents[climbing]] < self._ends[climbing]]):
            self._parents[climbing] = self._parents[self._parents[climbing]]

    @cached_property
    def _places(self) -> Integers:
        places = np.empty_like(self._order)
        places[self._order] = np.arange(len(places))
        return places

    def _given(self, places: Integers) -> Integers:
        return np.where(places < 0, -1, self._order[places]) if len(self._order) else places

    def _open_from(self, places: Integers, times: Integers) -> Integers:
        """The last range at or before each place that has not ended by each time."""
        climbing = np.flatnonzero(self._ends[places] <= times)
        while len(climbing):
            places[climbing] = parents = self._parents[places[climbing]]
            climbing = climbing[self._ends[parents] <= times[climbing]]
        return self._given(places)

    def innermost(self, times: Integers) -> Integers:
        """The range that began last among those open at each time."""
        if not len(self._starts):
            return np.full(len(times), -1)
        return self._open_from(last_at_or_before(self._starts, times), times)

    def outside(self, ranges: Integers, times: Integers) -> Integers:
        """The range that began last before each of these, among those open at each time. It may end first."""
        return self._open_from(self._places[ranges] - 1, times)

    def parents(self) -> Integers:
        """The innermost range around each range."""
        parents = np.empty_like(self._order)
        parents[self._order] = self._given(self._parents)
        return parents
