"""Finds the ranges that are open at each host call, on its own thread and on the one that it works for."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from warphouse._intervals.arrays import MISSING, Integers, distinct_rows, factorize, integers, nullable
from warphouse._intervals.spill import ENDLESS
from warphouse._intervals.sweeping import run_starts
from warphouse._intervals.threads import ThreadNest
from warphouse.ingest._launches.names import is_named
from warphouse.schema._arrow import coded

PATH_SEPARATOR = "\x1f"
NONE = -1
DEEPEST_PATH = 256  # Bounds the work when a program leaks ranges. `_lost_ranges.sql` has this number too.
_PROCESS_BITS = 24  # A process and a thread share one integer, so that numpy can sort and search by both.
_ORIGINS = ["thread", "process"]
_STEP_NAME = r"^(ProfilerStep|(train(ing)?[ _]?)?step|iter(ation)?)[ _#:=-]*\d*$"  # As in the macro `_is_step`.
_STEP = re.compile(_STEP_NAME, re.IGNORECASE)
_STEP_OR_BACKWARD = re.compile(f"{_STEP_NAME}|backward|bwd", re.IGNORECASE)
_AUTOGRAD = re.compile("^autograd::engine::")


def process_of(rows: pa.Table) -> Integers:
    return integers(rows["process_id"], 0)


def _thread_of(rows: pa.Table) -> Integers:
    return process_of(rows) + (integers(rows["thread_id"], 0) << _PROCESS_BITS)


def innermost_on_own_thread(ranges: pa.Table, calls: pa.Table) -> Integers:
    """A row of the ranges for each call, or NONE."""
    nest = ThreadNest(_thread_of(ranges), integers(ranges["start_ns"]), integers(ranges["end_ns"]))
    times = integers(calls["start_ns"])
    return np.where(times == MISSING, NONE, nest.innermost(_thread_of(calls), times))


class _Paths(NamedTuple):
    codes: Integers  # Into `texts`, or NONE.
    texts: list[str]
    outermost_starts: Integers


class _Ranges:
    """The ranges of all threads, which are named by their rows."""

    def __init__(self, rows: pa.Table) -> None:
        self.rows, self.threads = rows, _thread_of(rows)
        self.starts, self.ends = integers(rows["start_ns"]), integers(rows["end_ns"])
        self.nested = ThreadNest(self.threads, self.starts, self.ends)

    def named(self, pattern: re.Pattern[str]) -> "tuple[Integers, _Ranges]":
        """The rows whose names match, and those ranges alone."""
        chosen = np.flatnonzero(is_named(self.rows, pattern))
        return chosen, _Ranges(self.rows.take(chosen))

    def threads_around(self, times: Integers) -> Iterator[tuple[int, slice]]:
        """For each thread: one of its ranges, and which of the ordered times, if any, lie in the span of them all."""
        order = np.argsort(self.threads, kind="stable")
        heads = run_starts(self.threads[order])
        firsts = np.searchsorted(times, np.minimum.reduceat(self.starts[order], heads))
        afters = np.searchsorted(times, np.maximum.reduceat(self.ends[order], heads))
        for thread in np.flatnonzero(firsts < afters):
            yield order[heads[thread]], slice(firsts[thread], afters[thread])

    def own_paths(self, threads: Integers, times: Integers) -> _Paths:
        """The ranges that each of these threads has open at its time."""
        places = self.nested.axis.place(threads, times)
        innermost = np.where(times == MISSING, NONE, self.nested.nest.innermost(places))
        return self._paths(innermost, places[innermost != NONE])

    def paths_to(self, innermost: Integers, times: Integers) -> _Paths:
        rows = np.flatnonzero(innermost != NONE)
        return self._paths(innermost, self.nested.axis.place(self.threads[innermost[rows]], times[rows]))

    def _paths(self, innermost: Integers, places: Integers) -> _Paths:
        """Each of these ranges, below all that began before it and are open at its place. NONE has no place.

        All paths grow outwards together, a level at a time. A path is a number until it is complete: with hundreds of
        ranges open at once, the texts of the unfinished ones would take gigabytes.
        """
        rows = np.flatnonzero(innermost != NONE)
        outermost = innermost[rows]
        name_codes, names = factorize(self.rows["name"])
        # A path is its first name and the path after that. The first paths are the names alone.
        heads, tails, count = [np.arange(len(names))], [np.full(len(names), NONE)], len(names)
        paths, growing = name_codes[outermost].astype(np.int64), np.arange(len(rows))
        for _ in range(DEEPEST_PATH):
            outer = self.nested.nest.outside(outermost[growing], places[growing])
            growing, outer = growing[outer != NONE], outer[outer != NONE]
            if not len(growing):
                break
            outermost[growing] = outer
            longer, examples = distinct_rows(paths[growing] * len(names) + name_codes[outer])
            heads.append(name_codes[outer[examples]])
            tails.append(paths[growing[examples]])
            paths[growing] = count + longer
            count += len(examples)
        codes, starts = np.full(len(innermost), NONE), np.full(len(innermost), ENDLESS)
        codes[rows], examples = distinct_rows(paths)
        starts[rows] = self.starts[outermost]
        return _Paths(codes, _spelled(paths[examples], np.concatenate(heads), np.concatenate(tails), names), starts)


def _spelled(paths: Integers, heads: Integers, tails: Integers, names: list[str | None]) -> list[str]:
    """The text of each path."""
    owners, name_codes = [np.arange(len(paths))], [heads[paths]]
    rest = tails[paths]
    while (goes_on := rest != NONE).any():
        owners.append(owners[-1][goes_on])
        name_codes.append(heads[rest[goes_on]])
        rest = tails[rest[goes_on]]
    owner_of = np.concatenate(owners)
    in_order = np.concatenate(name_codes)[np.argsort(owner_of, kind="stable")]
    words = pa.array([name or "" for name in names], pa.large_string()).take(in_order)
    listed = pa.LargeListArray.from_arrays(np.append(0, np.cumsum(np.bincount(owner_of))), words)
    texts: list[str] = pc.binary_join(listed, pa.scalar(PATH_SEPARATOR, pa.large_string())).to_pylist()
    return texts


def _lent_ranges(ranges: _Ranges, calls: pa.Table, own: _Paths, operators: pa.Table | None) -> Integers:
    """The innermost range of the one other thread for which each call is made, or NONE.

    That is a thread in a step if there is one, and else the thread that opened a range last. A thread that has ranges
    of its own may be doing unrelated work, so unless it is autograd's, it joins only a step or a backward pass.
    """
    times, callers, processes = integers(calls["start_ns"]), _thread_of(calls), process_of(calls)
    _, steps = ranges.named(_STEP)
    asking = (times != MISSING) & (steps.nested.innermost(callers, times) == NONE)
    takes_any = own.codes == NONE
    if operators is not None and ranges.threads.min() != ranges.threads.max():
        takes_any |= innermost_on_own_thread(operators.filter(is_named(operators, _AUTOGRAD)), calls) != NONE
    lent = np.full(calls.num_rows, NONE)
    best_in_step, best_start = np.zeros(calls.num_rows, np.bool_), np.full(calls.num_rows, MISSING)
    every_range = np.arange(len(ranges.starts)), ranges
    for takers, (range_rows, offers) in ((takes_any, every_range), (~takes_any, ranges.named(_STEP_OR_BACKWARD))):
        by_time = np.flatnonzero(asking & takers)
        by_time = by_time[np.argsort(times[by_time], kind="stable")]
        lenders = process_of(offers.rows)
        for example, during in offers.threads_around(times[by_time]):
            thread, rows = offers.threads[example], by_time[during]
            rows = rows[(processes[rows] == lenders[example]) & (callers[rows] != thread)]
            threads, at = np.full(len(rows), thread), times[rows]
            offered = offers.nested.innermost(threads, at)
            start, in_step = offers.starts[offered], steps.nested.innermost(threads, at) != NONE
            is_around = (offered != NONE) & (start <= own.outermost_starts[rows])
            is_better = np.where(in_step == best_in_step[rows], start > best_start[rows], in_step)
            won = is_around & is_better
            best_in_step[rows[won]], best_start[rows[won]] = in_step[won], start[won]
            lent[rows[won]] = range_rows[offered[won]]
    return lent


def range_paths(rows: pa.Table, operators: pa.Table | None, calls: pa.Table) -> tuple[pa.Array, pa.Array]:
    """The ranges open at each call, and whose the outermost is: its own thread's, or another's in its process."""
    ranges, times = _Ranges(rows), integers(calls["start_ns"])
    own = ranges.own_paths(_thread_of(calls), times)
    lent = ranges.paths_to(_lent_ranges(ranges, calls, own, operators), times)
    is_lent = lent.codes != NONE
    known = is_lent | (own.codes != NONE)
    # Codes are raised by one, so that 0 stands for no path.
    outer_texts, inner_texts = [None, *lent.texts], [None, *own.texts]
    codes, pairs = factorize((lent.codes + 1) * len(inner_texts) + own.codes + 1)
    halves = ((outer_texts[pair // len(inner_texts)], inner_texts[pair % len(inner_texts)]) for pair in pairs)
    texts = [PATH_SEPARATOR.join(half for half in both if half is not None) for both in halves]
    return coded(nullable(codes, known), texts), coded(nullable(is_lent.astype(np.int32), known), _ORIGINS)
