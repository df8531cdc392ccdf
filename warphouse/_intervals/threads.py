"""Nests the ranges of all threads at once. A server may have a thread for each request, so none is visited alone."""

import numpy as np

from warphouse._intervals.arrays import Integers, in_order, last_at_or_before
from warphouse._intervals.nesting import Nest
from warphouse._intervals.sweeping import run_starts


class ThreadAxis:
    """Lays the threads end to end on one line, so that ranges of different threads never meet.

    A time becomes its rank among the ranges' edges, which keeps its order with each of them and cannot overflow.
    """

    def __init__(self, threads: Integers, starts: Integers, ends: Integers) -> None:
        self._threads = np.sort(np.unique_values(threads[run_starts(threads)]))
        self._edges = in_order(starts, ends)

    def place(self, threads: Integers, times: Integers) -> Integers:
        """A time on a thread without ranges lies before them all."""
        if not len(self._threads):
            return np.full(len(times), -1)
        lanes = last_at_or_before(self._threads, threads)
        is_unknown = self._threads[lanes] != threads
        places = np.searchsorted(self._edges, times, side="right")
        places += lanes * (len(self._edges) + 1)
        places[is_unknown] = -1
        return places


class ThreadNest:
    """A `Nest` in which a range encloses only what is on its own thread."""

    def __init__(self, threads: Integers, starts: Integers, ends: Integers) -> None:
        self.axis = ThreadAxis(threads, starts, ends)
        self.nest = Nest(self.axis.place(threads, starts), self.axis.place(threads, ends))

    def innermost(self, threads: Integers, times: Integers) -> Integers:
        return self.nest.innermost(self.axis.place(threads, times))

    def parents(self) -> Integers:
        return self.nest.parents()
