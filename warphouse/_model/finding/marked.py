"""Finds the steps that ranges mark: the user's pattern, numbered ranges, a framework's, or ranges that recur."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from warphouse._intervals.arrays import Flags, Integers, distinct_rows
from warphouse._model.finding.marks import Marks, ProcessMarks, longest, outermost_of

_ALIKE_SHARE = 0.6  # Of the stretches between a range's occurrences, this many must hold the same ranges.
_COVERED_SHARE = 0.5  # Of the launches from the first step on, this many must be in a step.
_OVERLAP_SHARE = 0.25  # A range with more of its time after the next one began runs beside it, as a request does.
PATTERN, NUMBERED, FRAMEWORK, RECURRING = "step_pattern", "numbered ranges", "a framework's ranges", "a recurring range"


class Marked(NamedTuple):
    origin: str
    firsts: Marks  # The range that each step begins with.
    ends: Integers

    def places(self, calls: Integers) -> tuple[Integers, Integers]:
        """Each step's first launch, and the one after its last. Where two overlap, a launch is the later one's."""
        ends = np.minimum(self.ends, np.append(self.firsts.starts[1:], self.ends[-1:]))
        return np.searchsorted(calls, self.firsts.starts), np.searchsorted(calls, ends)

    def holds_most_of(self, calls: Integers) -> bool:
        firsts, afters = self.places(calls)
        since = len(calls) - firsts[0]
        return bool(since and (afters - firsts).sum() >= _COVERED_SHARE * since)

    def take_turns(self) -> bool:
        """Whether most of them follow each other, and do not run side by side."""
        starts, ends = self.firsts.starts, self.ends
        is_beside = ends[:-1] - starts[1:] > _OVERLAP_SHARE * (ends - starts)[:-1]
        return bool(2 * is_beside.sum() <= len(is_beside))

    def with_work(self, calls: Integers) -> "Marked":
        """A profiler opens one more step just before it stops."""
        firsts, afters = self.places(calls)
        used = np.flatnonzero(firsts < afters)
        kept = slice(used[0], used[-1] + 1) if len(used) else slice(0)
        return Marked(self.origin, self.firsts.only(kept), self.ends[kept])


def of_names(marks: ProcessMarks, names: Flags, origin: str) -> Marked | None:
    if not marks.has(names):
        return None
    found = outermost_of(marks.by_thread(lambda each: names[each.name_ids]))
    return Marked(origin, found, found.ends)


def named_steps(marks: ProcessMarks, calls: Integers) -> Marked | None:
    """Those of ranges whose names say that they are steps."""
    numbered = of_names(marks, marks.names.is_numbered, NUMBERED)
    framework = of_names(marks, marks.names.kinds >= 0, FRAMEWORK)
    # Where a framework numbers its own iterations too, its names say more.
    if numbered and not (framework and len(framework.ends) <= len(numbered.ends)):
        return numbered
    if framework:
        return framework
    # A range named `step` may hold only the optimizer's step.
    plain = of_names(marks, marks.names.is_step, RECURRING)
    return plain if plain and plain.holds_most_of(calls) and plain.take_turns() else None


def recurring_steps(marks: ProcessMarks, calls: Integers) -> Marked | None:
    """The rarest outermost range after which the same ranges follow each time."""
    names = marks.names
    recurs = (np.bincount(names.stems, marks.counts)[names.stems] > 1) & ~names.is_layer & ~names.is_library
    if not marks.has(recurs):
        return None
    outer = longest(marks.by_thread(lambda each: recurs[each.name_ids]))
    stems, firsts = distinct_rows(names.stems[outer.name_ids])
    scrambled = (stems.astype(np.int64) + 1) ** 3
    for stem in np.lexsort((firsts, np.bincount(stems))):
        places = np.flatnonzero(stems == stem)
        contents = np.add.reduceat(scrambled, places)
        alike = np.unique(contents, return_counts=True)[1].max()
        if alike < max(2, _ALIKE_SHARE * len(places)):
            continue
        afters = np.append(places[1:], len(stems))
        # The last step does not take in whatever the program does next.
        afters[-1] = min(afters[-1], places[-1] + np.diff(places).max())
        afters = _before_other_work(stems, places, afters, contents)
        found = Marked(RECURRING, outer.only(places), outer.ends[afters - 1])
        if found.holds_most_of(calls) and found.take_turns():
            return found
    return None


def _before_other_work(stems: NDArray[np.int32], places: Integers, afters: Integers, contents: Integers) -> Integers:
    """A step that goes on with ranges that a usual one lacks, such as validation's, ends where a usual one does."""
    _, examples, counts = np.unique(contents, return_index=True, return_counts=True)
    first, after = places[examples[counts.argmax()]], afters[examples[counts.argmax()]]
    strange_before = np.append(0, np.cumsum(~np.isin(stems, stems[first:after])))
    usual_afters = np.minimum(places + after - first, afters)
    begins_as_usual = strange_before[usual_afters] == strange_before[places]
    return np.where(begins_as_usual & (strange_before[afters] > strange_before[places]), usual_afters, afters)
