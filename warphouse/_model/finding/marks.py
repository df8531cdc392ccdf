"""The ranges that can mark a step or a phase. A process may have millions, so only the outermost are ever held."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from warphouse._intervals.arrays import MISSING, Flags, Integers, distinct_rows, flat, integers
from warphouse._intervals.nesting import outer_first
from warphouse._intervals.threads import ThreadAxis
from warphouse._model.finding.turns import KINDS


class MarkNames:
    """The rows of mark_names.sql, by `name_id`."""

    def __init__(self, rows: pa.Table) -> None:
        def flags(column: str) -> Flags:
            return integers(rows[column], 0) > 0

        self.is_step, self.ends_in_digit = flags("is_step"), flags("ends_in_digit")
        self.is_numbered = self.is_step & self.ends_in_digit
        self.is_pattern, self.is_micro_batch = flags("is_pattern"), flags("is_micro_batch")
        self.is_backward, self.is_pass, self.is_layer = flags("is_backward"), flags("is_pass"), flags("is_layer")
        self.is_library, self.is_torchs = flags("is_library"), flags("is_torchs")
        self.is_optimizer = flags("is_optimizer")
        # Of the step, where a framework's name gives it. Otherwise -1.
        self.kinds = integers(pc.index_in(rows["step_kind"], pa.array(KINDS)), -1)
        self.stems = integers(rows["stem_id"])
        self.names, self.phases = flat(rows["name"]), flat(rows["phase"])


class Marks(NamedTuple):
    starts: Integers
    ends: Integers
    threads: Integers
    name_ids: Integers

    def only(self, rows: Integers | Flags | slice) -> "Marks":
        return Marks._make(column[rows] for column in self)

    def outermost(self) -> "Marks":
        """Those that no other encloses, in order."""
        return self._unenclosed(self.starts, self.ends)

    def outermost_by_thread(self) -> "Marks":
        """Those that no other of their thread encloses. Each thread's are together, and in order."""
        axis = ThreadAxis(self.threads, self.starts, self.ends)
        return self._unenclosed(axis.starts, axis.ends)

    def _unenclosed(self, starts: Integers, ends: Integers) -> "Marks":
        """Rows come in no certain order, so of marks with the same times, the one whose name sorts first is kept."""
        order = outer_first(starts, ends, self.threads, self.name_ids)
        ends = ends[order]
        reached = np.append(MISSING, np.maximum.accumulate(ends))[:-1]
        return self.only(order[ends > reached])


NO_MARKS = Marks(*np.zeros((len(Marks._fields), 0), np.int64))


def _joined(several: Iterable[Marks]) -> Marks:
    return Marks._make(map(np.concatenate, zip(NO_MARKS, *several, strict=True)))


def outermost_of(several: Iterable[Marks]) -> Marks:
    return _joined(several).outermost()


def longest(pieces: list[Marks]) -> Marks:
    """The outermost marks of the thread that spends longest in its own. Of equals, it is the one that begins last."""
    marks = _joined(pieces)
    if not len(marks.starts):
        return NO_MARKS
    # Joining pieces can only shorten their time, so a thread with millions of short marks is seldom sorted.
    at_most = _thread_times(marks)
    leader = marks.only(marks.threads == marks.threads[at_most.argmax()]).outermost()
    rivals = marks.only((at_most >= (leader.ends - leader.starts).sum()) & (marks.threads != leader.threads[0]))
    marks = _joined([leader, rivals.outermost_by_thread()])
    times, firsts = _thread_times(marks), distinct_rows(marks.threads)[1]
    best = firsts[np.lexsort((marks.threads[firsts], marks.starts[firsts], times[firsts]))[-1]]
    return marks.only(marks.threads == marks.threads[best])


def _thread_times(marks: Marks) -> Integers:
    """For each mark, the time in all those of its thread."""
    codes, firsts = distinct_rows(marks.threads)
    times = np.zeros(len(firsts), np.int64)
    np.add.at(times, codes, marks.ends - marks.starts)
    return times[codes]


# Calls a function on each piece of a process's marks.
PieceMap = Callable[[Callable[[pa.Table], Marks]], Iterable[Marks]]


class ProcessMarks:
    """A process's rows of marks.sql. One that never closed ends with the timeline."""

    def __init__(self, pieces: PieceMap, names: MarkNames, counts: dict[int, int], last_ns: int) -> None:
        self._pieces, self._last_ns, self.names = pieces, last_ns, names
        self.counts = np.zeros(len(names.stems), np.int64)  # Of each name.
        self.counts[list(counts)] = list(counts.values())

    def has(self, names: Flags) -> bool:
        return bool(self.counts[names].any())

    def by_thread(self, choose: Callable[[Marks], Flags]) -> list[Marks]:
        """The chosen marks in pieces, less those that another of their piece and thread encloses."""

        def of_piece(rows: pa.Table) -> Marks:
            starts, lengths = integers(rows["start_ns"]), integers(rows["duration_ns"])
            ends = np.where(lengths == MISSING, np.maximum(self._last_ns, starts), starts + lengths)
            marks = Marks(starts, ends, integers(rows["thread_id"]), integers(rows["name_id"]))
            return marks.only(choose(marks)).outermost_by_thread()

        return list(self._pieces(of_piece))
