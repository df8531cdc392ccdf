"""The stored tables as Arrow schemas."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa

from warphouse.schema._definitions import tables

_BLOCK_ROWS = 1 << 17
_TYPES = {
    "BIGINT": pa.int64(),
    "BOOLEAN": pa.bool_(),
    "DOUBLE": pa.float64(),
    "INTEGER": pa.int32(),
    "MAP(VARCHAR, VARCHAR)": pa.map_(pa.string(), pa.string()),
    "MAP(VARCHAR, DOUBLE)": pa.map_(pa.string(), pa.float64()),
    "TIMESTAMP": pa.timestamp("us"),
    "VARCHAR": pa.string(),
}


@cache
def arrow_schema(table: str) -> pa.Schema:
    return pa.schema(
        (column.name, pa.list_(_TYPES[column.type[:-2]]) if column.type.endswith("[]") else _TYPES[column.type])
        for column in tables()[table].columns
    )


def conform(table: str, rows: pa.Table) -> pa.Table:
    """Rows with every declared column, NULL where they lack it.

    A column or a table that this release does not declare is kept as it is, since another release may need it.
    """
    declared = arrow_schema(table) if table in tables() else pa.schema([])
    columns = {name: rows[name] for name in rows.column_names}
    conformed = {field.name: columns.pop(field.name, pa.nulls(rows.num_rows)).cast(field.type) for field in declared}
    return pa.table(conformed | columns)


def coded(codes: Any, values: Any) -> pa.Array:
    """Text that repeats, kept as a dictionary all the way to Parquet."""
    values = values if isinstance(values, pa.Array) else pa.array(values, pa.string())
    # Parquet's writer takes no NULL inside a dictionary, and gives up on one that holds a value twice.
    distinct = values.dictionary_encode()
    if len(distinct.dictionary) == len(values):
        return pa.DictionaryArray.from_arrays(pa.array(codes, pa.int32()), values, safe=False)
    return distinct.take(codes)


def _filled(value: str | float, kind: pa.DataType, length: int) -> pa.ChunkedArray:
    """One block over and over, so that a long column takes no memory of its own."""
    size = min(length, _BLOCK_ROWS)
    if isinstance(value, str):
        block = coded(np.zeros(size, np.int32), [value])
    else:
        block = pa.repeat(pa.scalar(value, kind), size)
    return pa.chunked_array([block] * (length // _BLOCK_ROWS + 1)).slice(0, length)


def _column(values: Any, kind: pa.DataType, length: int) -> pa.Array:
    if values is None:
        return pa.nulls(length, kind)
    if isinstance(values, str | int | float):
        return _filled(values, kind, length)
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values if pa.types.is_dictionary(values.type) else values.cast(kind)
    return pa.array(values, kind)


def build(schema: pa.Schema, columns: Mapping[str, Any]) -> pa.Table:
    """A table from sequences. A single value fills its column, and a column left out is NULL."""
    if unknown := columns.keys() - set(schema.names):
        raise ValueError(f"no column named {', '.join(sorted(unknown))}; there are {', '.join(schema.names)}")
    length = next((len(v) for v in columns.values() if not isinstance(v, str | int | float | None)), 1)
    return pa.table({field.name: _column(columns.get(field.name), field.type, length) for field in schema})


def concatenate(pieces: Sequence[pa.Table], schema: pa.Schema | None = None) -> pa.Table:
    """Pieces that differ, as when only some keep their text as a dictionary, are cast to the schema or to plain text."""
    if all(piece.schema == pieces[0].schema for piece in pieces):
        return pa.concat_tables(pieces)
    schema = schema or pa.schema((field.name, _plain(field.type)) for field in pieces[0].schema)
    return pa.concat_tables(piece.cast(schema) for piece in pieces)


def _plain(kind: pa.DataType) -> pa.DataType:
    return kind.value_type if pa.types.is_dictionary(kind) else kind
