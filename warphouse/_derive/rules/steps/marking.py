"""The ranges that can mark a step or a phase. A process may have millions, so only the outermost are ever held."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from warphouse._derive.rules.common.lanes import Flags
from warphouse._derive.rules.common.pieces import Pieces
from warphouse.ingest._arrays import MISSING, Integers, distinct_rows, flat, integers
from warphouse.ingest._launches.nesting import outer_first


class MarkNames:
    """The rows of mark_names.sql, by `name_id`."""

    def __init__(self, rows: pa.Table) -> None:
        self.is_step = integers(rows["is_step"], 0).astype(bool)
        self.is_numbered = self.is_step & integers(rows["ends_in_digit"], 0).astype(bool)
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
        order = outer_first(self.starts, self.ends)
        ends = self.ends[order]
        reached = np.append(MISSING, np.maximum.accumulate(ends))[:-1]
        return self.only(order[ends > reached])


NO_MARKS = Marks(*np.zeros((len(Marks._fields), 0), np.int64))


def outermost_of(several: Iterable[Marks]) -> Marks:
    return Marks._make(map(np.concatenate, zip(NO_MARKS, *several, strict=True))).outermost()


def longest(by_thread: dict[int, Marks]) -> Marks:
    """The marks of the thread that spends longest in its own."""
    return max(by_thread.values(), key=lambda marks: int((marks.ends - marks.starts).sum()), default=NO_MARKS)


class ProcessMarks:
    """A process's rows of marks.sql. One that never closed ends with the timeline."""

    def __init__(self, rows: Pieces, names: MarkNames, name_counts: dict[int, int], last_ns: int) -> None:
        self._rows, self._last_ns, self.names = rows, last_ns, names
        self.counts = np.zeros(len(names.stems), np.int64)  # Of each name.
        self.counts[list(name_counts)] = list(name_counts.values())

    def has(self, names: Flags) -> bool:
        return bool(self.counts[names].any())

    def outermost(self, choose: Callable[[Marks], Flags]) -> dict[int, Marks]:
        """For each thread, those of its chosen marks that no other of them encloses."""

        def of_piece(rows: pa.RecordBatch) -> dict[int, Marks]:
            starts, lengths = integers(rows["start_ns"]), integers(rows["duration_ns"])
            ends = np.where(lengths == MISSING, np.maximum(self._last_ns, starts), starts + lengths)
            marks = Marks(starts, ends, integers(rows["thread_id"]), integers(rows["name_id"]))
            is_chosen = choose(marks)
            threads = marks.threads[distinct_rows(marks.threads)[1]].tolist()
            return {thread: marks.only(is_chosen & (marks.threads == thread)).outermost() for thread in threads}

        # What is enclosed within its piece is enclosed in the whole, too.
        found: defaultdict[int, list[Marks]] = defaultdict(list)
        for piece in self._rows.map(of_piece) if self.counts.any() else ():
            for thread, marks in piece.items():
                found[thread].append(marks)
        return {thread: outermost_of(found[thread]) for thread in sorted(found)}
