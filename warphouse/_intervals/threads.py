"""Nests the ranges of all threads at once. A server may have a thread for each request, so none is visited alone."""

import numpy as np

from warphouse._intervals.arrays import Integers, last_at_or_before
from warphouse._intervals.nesting import Nest
from warphouse._intervals.sweeping import ranked, run_starts


class ThreadAxis:
    """Lays the threads end to end on one line, so that ranges of different threads never meet.

    A time becomes its rank among the ranges' edges, which keeps its order with each of them and cannot overflow.
    """

    def __init__(self, threads: Integers, starts: Integers, ends: Integers) -> None:
        self._threads = np.sort(np.unique_values(threads[run_starts(threads)]))
        self._edges, ranks = ranked(np.concatenate([starts, ends]))
        places = ranks.reshape(2, -1)
        places += self._origins(last_at_or_before(self._threads, threads))
        self.starts, self.ends = places  # Where the ranges lie on the line.

    def _origins(self, lanes: Integers) -> Integers:
        return lanes * (len(self._edges) + 1)

    def place(self, threads: Integers, times: Integers) -> Integers:
        """A time before every edge, or on a thread without ranges, lies in no range."""
        if not len(self._threads):
            return np.full(len(times), -1)
        lanes = last_at_or_before(self._threads, threads)
        places = last_at_or_before(self._edges, times)
        places += self._origins(lanes)
        places[self._threads[lanes] != threads] = -1
        return places


class ThreadNest:
    """A `Nest` in which a range encloses only what is on its own thread."""

    def __init__(self, threads: Integers, starts: Integers, ends: Integers) -> None:
        self.axis = ThreadAxis(threads, starts, ends)
        self.nest = Nest(self.axis.starts, self.axis.ends)

    def innermost(self, threads: Integers, times: Integers) -> Integers:
        return self.nest.innermost(self.axis.place(threads, times))

    def parents(self) -> Integers:
        return self.nest.parents()
