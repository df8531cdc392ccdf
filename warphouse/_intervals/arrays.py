"""Small conversions between Arrow and numpy that readers and derivations share."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from warphouse.schema._arrow import coded

Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]
Floats = NDArray[np.float64]
MISSING = -(1 << 62)
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def flat(column: Any) -> pa.Array:
    if not isinstance(column, pa.ChunkedArray):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()  # Combining copies even one.


def integers(column: Any, missing: int = MISSING) -> Integers:
    whole = column if column.type == pa.int64() else column.cast(pa.int64())
    values: Integers = flat(pc.fill_null(whole, missing) if whole.null_count else whole).to_numpy()
    return values


def nullable(values: NDArray[Any], is_known: NDArray[np.bool_]) -> pa.Array:
    return pa.array(values, mask=~is_known)


def known(values: Integers) -> pa.Array:
    """With NULL for MISSING."""
    return nullable(values, values != MISSING)


def rounded(values: NDArray[np.float64]) -> pa.Array:
    """Integers, with NULL for NaN."""
    is_finite = np.isfinite(values)
    return nullable(np.rint(np.clip(np.where(is_finite, values, 0), MISSING, -MISSING)).astype(np.int64), is_finite)


def factorize(column: Any) -> tuple[NDArray[np.int32], list[Any]]:
    """Each row's index into the column's distinct values, of which NULL may be one."""
    column = flat(column if isinstance(column, pa.Array | pa.ChunkedArray) else pa.array(column))
    if not pa.types.is_dictionary(column.type):
        column = column.dictionary_encode()
    values = column.dictionary.to_pylist()
    if column.null_count:
        return pc.fill_null(column.indices, len(values)).to_numpy(), [*values, None]
    return column.indices.to_numpy(), values


def first_rows(codes: NDArray[Any], count: int) -> Integers:
    """The first row of each code, or -1."""
    first = np.full(count, -1, np.int64)
    first[codes[::-1]] = np.arange(len(codes))[::-1]
    return first


def distinct_rows(keys: Integers) -> tuple[NDArray[np.int32], Integers]:
    """Each row's number among the distinct keys, and the first row of each."""
    encoded = pa.array(keys).dictionary_encode()
    codes = encoded.indices.to_numpy()
    return codes, first_rows(codes, len(encoded.dictionary))


def mixed(first: NDArray[Any], *others: NDArray[Any]) -> Integers:
    """A hash of each row of these columns of whole numbers."""
    hashes = first.astype(np.uint64) * _MIXER
    for column in others:
        hashes ^= hashes >> np.uint64(29)
        hashes ^= column.astype(np.int64, copy=False).view(np.uint64)
        hashes *= _MIXER
    return hashes.view(np.int64)


def in_order(*pieces: Integers) -> Integers:
    """The values of all the pieces, sorted.

    Times and ids come in long rising runs, which a stable sort only merges. The default sort takes several times as long.
    """
    values = np.concatenate(pieces)
    values.sort(kind="stable")
    return values


def last_at_or_before(ordered: Integers, times: Integers) -> Integers:
    """For each time, the index of the last of the ordered values that is not above it, or -1."""
    return np.searchsorted(ordered, times, side="right") - 1


def map_distinct(column: Any, function: Callable[[Any], Any], kind: pa.DataType | None = None) -> pa.Array:
    """Apply a Python function once per distinct value. The result is text unless `kind` says otherwise."""
    codes, values = factorize(column)
    mapped = [None if value is None else function(value) for value in values]
    return coded(codes, mapped) if kind is None else pa.array(mapped, kind).take(codes)
