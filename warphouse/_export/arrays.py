"""Turns a query's rows into numpy arrays: a feature matrix, a dense pivot, or ragged groups padded under a mask."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from warphouse.errors import UsageError

Vocabularies = Mapping[str, Sequence[Any]]


class Encoded(NamedTuple):
    values: NDArray[Any]
    mask: NDArray[np.uint8]  # 1 where the query gave a value.


def is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_dictionary(kind))


def labels(values: Sequence[Any]) -> NDArray[Any]:
    """Text as fixed-width unicode, which loads without pickle."""
    return np.array(values, dtype=str) if not len(values) or isinstance(values[0], str) else np.array(values)


def _indices(column: pa.ChunkedArray, vocabulary: Sequence[Any]) -> pa.ChunkedArray:
    plain = column.cast(pa.string()) if is_text(column.type) else column
    return pc.index_in(plain, value_set=pa.array(vocabulary, plain.type))


def matrix(
    rows: pa.Table, columns: Sequence[str], vocabularies: Vocabularies, fill: float, dtype: str = "float32"
) -> Encoded:
    """[row, column]. Text becomes its index in the column's vocabulary. NULL becomes `fill`, or -1 for text."""
    values, mask = np.empty((rows.num_rows, len(columns)), dtype), np.empty((rows.num_rows, len(columns)), np.uint8)
    for index, name in enumerate(columns):
        column, worded = rows[name], is_text(rows[name].type)
        column = _indices(column, vocabularies[name]) if worded else column
        if values.dtype.kind == "f" or not (pa.types.is_integer(column.type) or pa.types.is_boolean(column.type)):
            try:
                column = column.cast(pa.float64(), safe=False)
            except pa.ArrowNotImplementedError:
                raise UsageError(f"the column {name} is {column.type}. Select numbers, booleans or text") from None
            column = pc.if_else(pc.is_nan(column), None, column)
        else:
            column = column.cast(pa.int64())
        mask[:, index] = pc.is_valid(column).to_numpy()
        exact = pc.fill_null(column, 0).to_numpy()
        with np.errstate(over="ignore", invalid="ignore"):
            values[:, index] = exact
        if not (
            np.isfinite(values[:, index]) == np.isfinite(exact)
            if values.dtype.kind == "f"
            else values[:, index] == exact
        ).all():
            raise UsageError(f"the column {name} does not fit {dtype}. Choose --dtype float64 or int64")
        values[mask[:, index] == 0, index] = -1 if worded else fill
    return Encoded(values, mask)


def _scatter(cells: Encoded, places: tuple[NDArray[Any], ...], shape: tuple[int, ...], fill: float) -> Encoded:
    full = (*shape, cells.values.shape[1])
    dense = Encoded(np.full(full, fill, cells.values.dtype), np.zeros(full, np.uint8))
    dense.values[places], dense.mask[places] = cells
    return dense


def pivot(rows: pa.Table, axes: Vocabularies, cells: Encoded, fill: float) -> Encoded:
    """[*axes, column]. `cells` is the matrix of the same rows. Two rows for one cell are an error, not a guess."""
    found = {name: _indices(rows[name], vocabulary) for name, vocabulary in axes.items()}
    if stray := [name for name, indices in found.items() if indices.null_count]:
        raise UsageError(f"the axis {stray[0]} is NULL in some rows. Filter them out, or use coalesce")
    places, shape = tuple(indices.to_numpy() for indices in found.values()), tuple(map(len, axes.values()))
    if rows.num_rows and len(np.unique(np.ravel_multi_index(places, shape))) < rows.num_rows:
        raise UsageError(f"several rows share one cell of {', '.join(axes)}. Aggregate them with GROUP BY")
    return _scatter(cells, places, shape, fill)


def ragged(groups: NDArray[Any], count: int, cells: Encoded, length: int, fill: float) -> tuple[Encoded, NDArray[Any]]:
    """[group, place, column], and each group's size. `groups` numbers each row's group; rows keep their order."""
    sizes = np.bincount(groups, minlength=count)
    places = np.empty(len(groups), np.int64)
    places[np.argsort(groups, kind="stable")] = np.arange(len(groups)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return _scatter(cells, (groups, places), (count, length), fill), sizes
