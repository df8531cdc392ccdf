"""Chooses among the ways of finding steps, and gives each step its times and its kind.

The user's word comes first, then the names of ranges, then updates and sampled tokens, and then whatever repeats.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from warphouse._intervals.arrays import MISSING, Flags, Integers, nullable
from warphouse._model.finding import marked, unmarked
from warphouse._model.finding.launched import Launched, Trait
from warphouse._model.finding.marked import Marked
from warphouse._model.finding.marks import NO_MARKS, Marks, ProcessMarks, longest
from warphouse._model.finding.timing import HostTimes
from warphouse._model.finding.turns import OTHER, Turns, last_of_bursts, usual_length, with_ends
from warphouse._model.periods import Periods, Steps

_OWN_WORK = 0.25  # Work between two marked steps is a step of its own if it adds this share of their launches.
_CUT_SHARE = 0.5  # A marked step at the capture's edge with less of the usual launches is cut.
_UNSEEN_SHARE = 0.1  # A first step is left out if this much of its time passed before the capture shows anything.
_NESTED = 2  # A loop around ranges has at least this many of them in a turn.


class Found(NamedTuple):
    steps: Steps
    turns: Turns  # The same, as places among the launches.
    thread: int | None  # The one that opens their ranges.


def find_steps(launched: Launched, marks: ProcessMarks, host: HostTimes, *, has_pattern: bool) -> Found | None:
    if not len(launched.calls):
        return None
    if has_pattern:
        return _by_pattern(launched, marks, host)
    if named := marked.named_steps(marks, launched.calls):
        return _of_marked(launched, marks, host, named)
    found = unmarked.by_evidence(launched)
    if found is None:
        found, recurring = unmarked.by_repetition(launched), marked.recurring_steps(marks, launched.calls)
        is_outer_loop = found and recurring and _NESTED * found.turns.is_whole.sum() <= len(recurring.ends)
        if recurring and not is_outer_loop:
            return _of_marked(launched, marks, host, recurring)
    return found and _of_turns(marks, host, *found)


def _by_pattern(launched: Launched, marks: ProcessMarks, host: HostTimes) -> Found | None:
    """What matches is the step if it holds most of the work. Otherwise it is a launch that each step has once."""
    ranges = marked.of_names(marks, marks.names.is_pattern, marked.PATTERN)
    if ranges and ranges.holds_most_of(launched.calls):
        return _of_marked(launched, marks, host, ranges)
    firsts, afters = ranges.places(launched.calls) if ranges else _bursts(launched)
    if not len(firsts):
        return None
    size = len(launched.calls)
    ends_its_step = size - afters[-1] < firsts[0]
    cuts = np.unique(afters if ends_its_step else firsts)
    turns = with_ends(launched.tokens, cuts) if len(cuts) > 1 else Turns.of([0, size])
    return _of_turns(marks, host, marked.PATTERN, unmarked.with_kinds(launched, turns))


def _bursts(launched: Launched) -> tuple[Integers, Integers]:
    """Kernels that match are one mark if no heavy launch parts them or, where none is heavy, no launch at all."""
    places = launched.places_of(Trait.MARKER)
    if launched.has(Trait.HEAVY).any() or not len(places):
        lasts = last_of_bursts(launched, places)
    else:
        lasts = places[np.append(np.diff(places) > 1, True)] if len(places) < len(launched.calls) else places
    firsts = places[np.append(0, np.searchsorted(places, lasts[:-1]) + 1)] if len(places) else places
    return firsts, lasts + 1


def _outer_ranges(marks: ProcessMarks, host: HostTimes, cuts: Integers) -> Marks:
    """The outermost ranges that no cut divides."""
    # A range is divided if it holds both the last call before a cut and the first one after it.
    inner = cuts[(cuts > 0) & (cuts < len(host.calls))]
    calls_before, calls_after = host.calls[inner - 1], np.append(host.calls[inner], -MISSING)

    def is_within_turn(each: Marks) -> Flags:
        next_cuts = np.searchsorted(calls_before, each.starts)
        within: Flags = each.ends <= calls_after[next_cuts]
        return within & ~marks.names.is_library[each.name_ids]

    return longest(marks.by_thread(is_within_turn))


def _of_turns(marks: ProcessMarks, host: HostTimes, origin: str, turns: Turns) -> Found | None:
    turns = host.between_calls(turns)
    if not turns.is_whole.any():
        return None
    ranges = _outer_ranges(marks, host, turns.cuts)
    edges = host.after(turns.cuts, ranges)
    # The first whole step begins as long before its first launch as the others do, if the capture shows that time.
    first = int(turns.is_whole.argmax())
    lead_ns = host.usual_lead(turns.cuts[first + 1 :])
    earliest = edges[first] if first else min(host.first_ns, host.calls[0])
    begins = host.calls[turns.cuts[first]] - lead_ns
    edges[0] = min(earliest, host.calls[0])
    edges[first] = max(begins, earliest) if turns.kinds[first - 1] == OTHER or not first else edges[first]
    is_left_out = ~turns.is_whole
    if turns.is_whole.sum() > 2:
        is_left_out[first] = earliest - begins > _UNSEEN_SHARE * (edges[-1] - edges[first]) / (len(edges) - first)
    periods = Periods.unnamed("step", edges[:-1], edges[1:])._replace(kinds=turns.kinds)
    return Found(Steps(periods, origin, turns.is_whole, is_left_out, np.full(len(edges) - 1, MISSING)), turns, None)


class _Rows(NamedTuple):
    """Steps with all that is known of each."""

    starts: Integers  # On the host.
    ends: Integers
    firsts: Integers  # Among the launches.
    afters: Integers
    kinds: Integers
    is_whole: Flags
    name_ids: Integers  # -1 where no range marks one.
    range_ns: Integers


def _of_marked(launched: Launched, marks: ProcessMarks, host: HostTimes, found: Marked) -> Found | None:
    found = found.with_work(launched.calls)
    if not len(found.ends):
        return None
    firsts, afters = found.places(launched.calls)
    ranges = found.firsts
    named_kinds, is_whole = marks.names.kinds[ranges.name_ids], np.ones(len(firsts), np.bool_)
    rows = _Rows(
        ranges.starts, found.ends, firsts, afters, named_kinds, is_whole, ranges.name_ids, found.ends - ranges.starts
    )
    rows = _with_cut_edges(_with_kinds(launched, _with_work_between(host, rows)))
    rows = _with_other_steps(launched, host, rows, reaches_the_end=found.origin == marked.RECURRING)
    names: pa.Array = marks.names.names.take(nullable(rows.name_ids, rows.name_ids >= 0))
    periods = Periods("step", rows.starts, rows.ends, names, rows.kinds)
    turns = Turns(np.append(rows.firsts, rows.afters[-1]), rows.kinds, rows.is_whole)
    return Found(
        Steps(periods, found.origin, rows.is_whole, ~rows.is_whole, rows.range_ns), turns, int(ranges.threads[0])
    )


def _with_work_between(host: HostTimes, rows: _Rows) -> _Rows:
    """Work between two steps is the earlier one's, unless the same precedes the first step and none follows the last."""
    firsts, afters = rows.firsts, rows.afters
    between = firsts[1:] - afters[:-1]
    if not between.any():
        return rows
    usual = int(np.sort(between)[(len(between) - 1) // 2])
    taken = np.where(between <= usual + _OWN_WORK * np.median(afters - firsts), between, usual)
    before, after = firsts[0], len(host.calls) - afters[-1]
    if usual and before >= usual > after:
        earlier = firsts - np.append(usual, taken)
        return rows._replace(firsts=earlier, starts=np.where(earlier < firsts, host.calls[earlier], rows.starts))
    later = afters + np.append(taken, min(usual, after))
    return rows._replace(afters=later, ends=np.where(later > afters, host.calls[later - 1] + 1, rows.ends))


def _with_kinds(launched: Launched, rows: _Rows) -> _Rows:
    """Where a range's name does not give the kind, the launches do. A step without any is of the commonest kind."""
    steps_and_gaps = Turns.of(np.column_stack([rows.firsts, rows.afters]).ravel())
    kinds = np.where(rows.kinds >= 0, rows.kinds, unmarked.with_kinds(launched, steps_and_gaps).kinds[::2])
    has_work = rows.firsts < rows.afters
    return rows._replace(kinds=np.where(has_work, kinds, np.bincount(kinds[has_work]).argmax()))


def _with_cut_edges(rows: _Rows) -> _Rows:
    """A range may be whole although the profiler began or stopped recording launches inside it."""
    is_whole, lengths = rows.is_whole.copy(), rows.afters - rows.firsts
    if len(lengths) > 2 and (usual := usual_length(np.cumsum([0, *lengths]))):
        is_cut = (lengths < _CUT_SHARE * usual) & (rows.kinds == np.bincount(rows.kinds).argmax())
        is_whole[[0, -1]] = ~is_cut[[0, -1]]
    return rows._replace(is_whole=is_whole)


def _with_other_steps(launched: Launched, host: HostTimes, rows: _Rows, *, reaches_the_end: bool) -> _Rows:
    """Adds the work that is still between the steps, as steps of its own."""
    untils = np.append(rows.firsts[1:], len(launched.calls) if reaches_the_end else rows.afters[-1])
    pieces = [rows]
    for step in np.flatnonzero(untils > rows.afters).tolist():
        turns = host.between_calls(unmarked.other_work(launched, rows.afters[step], untils[step], rows.kinds[step]))
        edges = host.after(turns.cuts, NO_MARKS)
        edges[0] = rows.ends[step]
        count = len(turns.kinds)
        # One stretch of work after the last step is the program's end, and no step.
        is_whole = turns.is_whole & (step < len(untils) - 1 or count > 1)
        unnamed = np.full(count, -1), np.full(count, MISSING)
        pieces.append(_Rows(edges[:-1], edges[1:], turns.cuts[:-1], turns.cuts[1:], turns.kinds, is_whole, *unnamed))
    joined = [np.concatenate(columns) for columns in zip(*pieces, strict=True)]
    order = np.argsort(joined[0], kind="stable")
    return _Rows._make(column[order] for column in joined)
