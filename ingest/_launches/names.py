"""Picks host calls, ranges and operators by name."""

import re

import numpy as np
import pyarrow as pa

from warphouse._intervals.arrays import Flags, factorize


def is_named(rows: pa.Table, pattern: re.Pattern[str]) -> Flags:
    """Whether the pattern is found in each row's name. Each distinct name is searched once."""
    codes, names = factorize(rows["name"])
    return np.array([bool(pattern.search(name or "")) for name in names], np.bool_)[codes]
