"""Cuts time at the edges of intervals, and says which intervals cover each stretch between two edges.

Intervals are half-open, and given in order of start.
"""

from collections.abc import Sequence

import numpy as np

from warphouse._intervals.arrays import MISSING, Flags, Integers, in_order


def distinct_times(pieces: Sequence[Integers], first: int, last: int) -> Integers:
    """Those from `first` to `last`, in order. `np.unique` hashes them, which takes ten times as long."""
    times = in_order(*pieces)
    times = times[np.searchsorted(times, first) : np.searchsorted(times, last, side="right")]
    return times[np.diff(times, prepend=MISSING) > 0]


def ranked(times: Integers) -> tuple[Integers, Integers]:
    """The distinct times in order, and each time's index among them. One sort gives both, with no search."""
    order = np.argsort(times, kind="stable")
    ordered = times[order]
    is_new = np.ones(len(times), np.bool_)
    is_new[1:] = ordered[1:] != ordered[:-1]
    ranks = np.empty_like(order)
    ranks[order] = np.cumsum(is_new) - 1
    return ordered[is_new], ranks


def last_passed(ordered: Integers, times: Integers) -> Integers:
    """For each of the rising times, the index of the last of the ordered values that is not above it, or -1.

    A sweep has more times than values, so it is the values that are searched for.
    """
    if not len(times):
        return np.zeros(0, np.int64)
    first, after = np.searchsorted(ordered, times[[0, -1]], side="right")
    passed_at = np.searchsorted(times, ordered[first:after])
    found: Integers = np.cumsum(np.bincount(passed_at, minlength=len(times))) + (first - 1)
    return found


def first_running(starts: Integers, ends: Integers, times: Integers) -> Integers:
    """For each of the rising times, the index of the interval that began first among those that cover it, or -1."""
    reached = np.maximum.accumulate(ends)
    first_unfinished = last_passed(reached, times) + 1
    has_begun = np.append(starts, -MISSING)[first_unfinished] <= times
    return np.where(has_begun, first_unfinished, -1)


def is_covered(starts: Integers, ends: Integers, times: Integers) -> Flags:
    """For each of the rising times, whether any interval covers it. These intervals may come in any order."""
    begun, ended = (np.bincount(np.searchsorted(times, edges), minlength=len(times) + 1) for edges in (starts, ends))
    return np.cumsum(begun - ended)[:-1] > 0


def most_at_once(starts: Integers, ends: Integers) -> int:
    """The most intervals that cover one time. They may come in any order."""
    ended = np.searchsorted(in_order(ends), in_order(starts), side="right")
    return int((np.arange(1, len(starts) + 1) - ended).max(initial=0))


def gaps(starts: Integers, ends: Integers) -> tuple[Integers, Integers]:
    """The starts and ends of the stretches between the intervals that none of them covers."""
    reached = np.maximum.accumulate(ends)[:-1]
    is_gap = starts[1:] > reached
    return reached[is_gap], starts[1:][is_gap]


def run_starts(*columns: Integers | Flags) -> Integers:
    """The index of each row that differs from the row before it, and of the first."""
    differs = np.zeros(len(columns[0]), np.bool_)
    differs[:1] = True
    for column in columns:
        differs[1:] |= column[1:] != column[:-1]
    return np.flatnonzero(differs)


def covered_and_shared(starts: Integers, ends: Integers, lanes: Integers, edges: Integers) -> tuple[Integers, Integers]:
    """For each lane, numbered from 0: the time that its intervals cover, and the part that another lane covers too.

    `edges` holds every start and end that lies between its own first and last, and only that time counts.
    """
    order = np.argsort(lanes, kind="stable")
    lanes = lanes[order].astype(np.int64)
    firsts, lasts = (np.searchsorted(edges, np.clip(times[order], edges[0], edges[-1])) for times in (starts, ends))
    # A lane's own intervals may overlap, so each keeps only what the earlier ones leave.
    offsets = lanes * len(edges)
    reached = np.maximum.accumulate(lasts + offsets)
    firsts[1:] = np.clip(reached[:-1] - offsets[1:], firsts[1:], lasts[1:])
    running = np.cumsum(np.bincount(firsts, minlength=len(edges)) - np.bincount(lasts, minlength=len(edges)))
    shared_until = np.append(0, np.cumsum(np.diff(edges) * (running[:-1] > 1)))
    covered, shared = np.zeros((2, lanes.max(initial=-1) + 1), np.int64)
    np.add.at(covered, lanes, edges[lasts] - edges[firsts])
    np.add.at(shared, lanes, shared_until[lasts] - shared_until[firsts])
    return covered, shared
