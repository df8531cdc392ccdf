"""Writes and reads the data files."""

import uuid
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from warphouse._store.backend import Backend
from warphouse._store.log import DataFile, read_checked
from warphouse._system.hashing import checksum
from warphouse.schema._arrow import conform

_ROW_GROUP_ROWS = 1 << 17
_WRITE_ROWS = 1 << 15
_RISING = {"start_ns", "time_ns", "call_start_ns", "call_end_ns", "seq", "native_id", "correlation_id", "start_cycles"}
_RISING |= {"record_id", "pc", "duration_ns", "gap_ns", "duration_cycles"}
_RISING |= {"host_start_ns", "period_id", "parent_id", "step"}
_SCATTERED = {"durations_ns", "gap_rests_ns", "kernel_ns"}  # Small numbers in no order.
_WITH_STATISTICS = ("run", "source_id", "tool", "record_id", "start_ns")
_LEAST_COMPRESSED_BYTES = 8 << 10  # With less, zstd saves next to nothing, and setting it up triples the time.
_ZSTD_LEVEL = 1
_LIGHT_ZSTD_LEVEL = -7  # On counters, the other level takes nearly twice as long to save a twelfth of their size.


def encode(rows: pa.Table) -> memoryview:
    names, sink = rows.column_names, pa.BufferOutputStream()
    # A table of counters has each record many times over, and zstd finds those repeats twice as fast as deltas do.
    light = {"value", "record_id"} if "value" in names else set()
    rising = _RISING.intersection(names) - light
    # Measurements hardly repeat. A source's id does, but zstd finds that three times as fast as a dictionary.
    plain = light | {"source_id"} | {field.name for field in rows.schema if field.type == pa.float64()}
    # A column without NULL is quicker to write if it is declared so. So is a slice that has no NULL, or nothing else.
    fields = [field.with_nullable(rows[field.name].null_count > 0) for field in rows.schema]
    declared = pa.Table.from_arrays(rows.columns, schema=pa.schema(fields))
    scattered = [_leaf(field) for field in rows.schema if field.name in _SCATTERED]
    levels = {name: _LIGHT_ZSTD_LEVEL if name in light else _ZSTD_LEVEL for name in names}
    is_compressed = rows.get_total_buffer_size() >= _LEAST_COMPRESSED_BYTES
    pq.write_table(
        pa.Table.from_batches(declared.to_batches(_WRITE_ROWS), declared.schema),
        sink,
        row_group_size=_ROW_GROUP_ROWS,
        max_rows_per_page=_ROW_GROUP_ROWS,
        compression="zstd" if is_compressed else "none",
        compression_level=levels if is_compressed else None,
        use_dictionary=[_leaf(field) for field in rows.schema if field.name not in rising | plain | _SCATTERED],
        column_encoding=dict.fromkeys(rising, "DELTA_BINARY_PACKED") | dict.fromkeys(scattered, "BYTE_STREAM_SPLIT"),
        write_statistics=[name for name in _WITH_STATISTICS if name in names],
        write_batch_size=_WRITE_ROWS,
        data_page_version="1.0",  # The other leaves the bounds of lists uncompressed.
        store_schema=False,
        write_page_checksum=True,
    )
    return memoryview(sink.getvalue())


def _leaf(field: pa.Field) -> str:
    """Parquet's name for the column that holds its values."""
    return f"{field.name}.list.element" if pa.types.is_list(field.type) else str(field.name)


def write_file(backend: Backend, table: str, rows: pa.Table) -> DataFile:
    data = encode(rows)
    path = f"data/{table.lstrip('_')}/{uuid.uuid4().hex}.parquet"
    backend.put(path, data)
    return DataFile(path, table, rows.num_rows, len(data), checksum(data), distinct_ids(rows["source_id"]))


def distinct_ids(ids: pa.ChunkedArray) -> tuple[int, ...]:
    """A large file has only one, which is quicker to see than to hash them all."""
    lowest, highest = pc.min_max(ids).as_py().values()
    return (lowest,) if len(ids) and lowest == highest else tuple(sorted(pc.unique(ids).to_pylist()))


def unite(table: str, pieces: Sequence[pa.Table]) -> pa.Table:
    """Rows that any releases wrote, sorted by run so that a filter on it skips row groups."""
    if all(piece.schema == pieces[0].schema for piece in pieces):
        rows = pa.concat_tables(pieces).unify_dictionaries()  # Text that a reader gave as a dictionary stays one.
    else:
        rows = pa.concat_tables([conform(table, piece) for piece in pieces], promote_options="default")
    if len(pc.unique(rows["run"])) > 1:
        rows = rows.take(pc.sort_indices(rows["run"].cast(pa.string())))
    return rows


def write_pieces(backend: Backend, table: str, pieces: Sequence[pa.Table]) -> DataFile:
    """One file for the rows of several sources."""
    return write_file(backend, table, unite(table, pieces))


def read_file(backend: Backend, file: DataFile) -> pa.Table:
    data = read_checked(backend, file)
    return conform(file.table, pq.ParquetFile(pa.BufferReader(data)).read())
