"""Rows that each cover an interval of keys. They wait, in memory or on local disk, to be read a window at a time."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from warphouse._intervals.arrays import MISSING, integers
from warphouse.schema._arrow import concatenate

ENDLESS = 1 << 62
_BLOCK_ROWS = 1 << 10
_MOST_SLICES = 16  # A slice copies nothing, but each takes a call.


class Spill(NamedTuple):
    """Each row lasts from the column `low` to the column `high`. One that lacks either is in no window."""

    place: pa.Table | Path
    schema: pa.Schema
    size: int
    low: str
    high: str
    firsts: list[int]  # For each block, the lowest key in it or after it.
    lasts: list[int]  # For each block, the highest key in it or before it.

    @classmethod
    def of(cls, rows: pa.Table, low: str, high: str) -> Self:
        """The nearer that the rows are to being in order, the fewer of them a window has to look at."""
        starts = np.arange(0, rows.num_rows, _BLOCK_ROWS)
        lowest = np.minimum.reduceat(integers(rows[low], ENDLESS), starts)
        highest = np.maximum.reduceat(integers(rows[high], MISSING), starts)
        firsts = np.minimum.accumulate(lowest[::-1])[::-1]
        lasts = np.maximum.accumulate(highest)
        return cls(rows, rows.schema, rows.num_rows, low, high, firsts.tolist(), lasts.tolist())

    def written_to(self, path: Path) -> Self:
        """A column with nothing but NULL is not written, since it would take as much room as a full one."""
        rows = self.rows()
        filled = rows.select([name for name in rows.column_names if rows[name].null_count < rows.num_rows])
        with pa.OSFile(str(path), "wb") as sink, pa.ipc.new_stream(sink, filled.schema) as writer:
            writer.write_table(filled.combine_chunks())
        return self._replace(place=path)

    def rows(self, start: int = 0, stop: int = ENDLESS) -> pa.Table:
        stop = min(stop, self.size)
        if isinstance(self.place, pa.Table):
            return self.place[start:stop]
        with pa.memory_map(str(self.place)) as mapped:
            filled = pa.ipc.open_stream(mapped).read_all()[start:stop]
        written = dict(zip(filled.column_names, filled.columns, strict=True))
        columns = [written[f.name] if f.name in written else pa.nulls(stop - start, f.type) for f in self.schema]
        return pa.Table.from_arrays(columns, schema=self.schema)

    def touching(self, first: int, last: int) -> list[pa.Table]:
        """Its rows that begin by `last` and end at `first` or later, in pieces that are not empty."""
        start, stop = bisect_left(self.lasts, first) * _BLOCK_ROWS, bisect_right(self.firsts, last) * _BLOCK_ROWS
        if start >= stop:
            return []
        rows = self.rows(start, stop)
        touches = (integers(rows[self.low], ENDLESS) <= last) & (integers(rows[self.high], MISSING) >= first)
        edges = np.flatnonzero(np.diff(touches, prepend=False, append=False))
        if len(edges) > 2 * _MOST_SLICES:
            return [rows.filter(touches)]
        return [rows[begin:end] for begin, end in edges.reshape(-1, 2).tolist()]


def read_spills(spills: Sequence[Spill], first: int, last: int) -> pa.Table | None:
    """The rows that begin by `last` and end at `first` or later, or None if there are none."""
    pieces = [piece for spill in spills for piece in spill.touching(first, last)]
    return concatenate(pieces).combine_chunks() if pieces else None
