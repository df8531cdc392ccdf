"""Things that last a while on the host, such as ranges, operators and Python frames."""

from functools import cached_property

import numpy as np
import pyarrow as pa

from warphouse._intervals.arrays import MISSING, Flags, Integers, integers
from warphouse._intervals.nesting import Nest
from warphouse._intervals.sweeping import is_covered


class Spans:
    """Rows with `start_ns` and `duration_ns`. One without a duration encloses nothing."""

    def __init__(self, rows: pa.Table) -> None:
        self.rows = rows
        self.starts = integers(rows["start_ns"])
        self.ends = self.starts + integers(rows["duration_ns"], 0)

    @cached_property
    def _nest(self) -> Nest:
        return Nest(self.starts, self.ends)

    def __len__(self) -> int:
        return len(self.starts)

    def innermost(self, times: Integers) -> Integers:
        """The row that began last among those open at each time, or -1."""
        return self._nest.innermost(times)

    def parents(self) -> Integers:
        return self._nest.parents()

    def column_at(self, column: str, rows: Integers) -> Integers:
        """MISSING for the row -1, and for NULL."""
        return np.append(integers(self.rows[column]), MISSING)[rows]

    def flag_at(self, column: str, rows: Integers) -> Flags:
        """False for the row -1, and for NULL."""
        flags = np.append(integers(self.rows[column], 0) > 0, False)
        return flags[rows] if flags.any() else np.zeros(len(rows), np.bool_)

    def is_any_open(self, times: Integers) -> Flags:
        """For each of the rising times."""
        return is_covered(self.starts, self.ends, times)

    def is_innermost_flagged(self, column: str, times: Integers) -> Flags:
        """For each of the rising times. Few rows have a flag, so only the times within those are looked up."""
        flagged = np.flatnonzero(integers(self.rows[column], 0))
        found = is_covered(self.starts[flagged], self.ends[flagged], times)
        if found.any():
            found[found] = self.flag_at(column, self.innermost(times[found]))
        return found
