"""Writes and reads the data files."""

import uuid
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from warphouse._hashing import checksum
from warphouse._store.backend import Backend
from warphouse._store.log import DataFile, read_checked
from warphouse.schema._arrow import conform

_ROW_GROUP_ROWS = 1 << 17
_RISING = {"start_ns", "time_ns", "call_start_ns", "call_end_ns", "seq", "native_id", "correlation_id", "start_cycles"}
_RISING |= {"record_id", "pc", "duration_ns", "gap_ns", "duration_cycles"}


def encode(rows: pa.Table) -> memoryview:
    rising, sink = _RISING.intersection(rows.column_names), pa.BufferOutputStream()
    # A column without NULL is quicker to write if it is declared so.
    fields = [field.with_nullable(rows[field.name].null_count > 0) for field in rows.schema]
    pq.write_table(
        pa.Table.from_arrays(rows.columns, schema=pa.schema(fields)),
        sink,
        row_group_size=_ROW_GROUP_ROWS,
        max_rows_per_page=_ROW_GROUP_ROWS,
        compression="zstd",
        # Entropy coding would double the time that counter values take, to save a twentieth of their size.
        compression_level={name: -1 if name == "value" else 1 for name in rows.column_names},
        use_dictionary=[name for name in rows.column_names if name not in rising and name != "value"],
        column_encoding=dict.fromkeys(rising, "DELTA_BINARY_PACKED"),
        write_statistics=[
            name for name in ("run", "source_id", "tool", "record_id", "start_ns") if name in rows.column_names
        ],
        write_batch_size=1 << 15,
        store_schema=False,
        write_page_checksum=True,
    )
    return memoryview(sink.getvalue())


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
    rows = pa.concat_tables([conform(table, piece) for piece in pieces], promote_options="default")
    if len(pc.unique(rows["run"])) > 1:
        rows = rows.take(pc.sort_indices(rows["run"]))
    return rows


def write_pieces(backend: Backend, table: str, pieces: Sequence[pa.Table]) -> DataFile:
    """One file for the rows of several sources."""
    return write_file(backend, table, unite(table, pieces))


def read_file(backend: Backend, file: DataFile) -> pa.Table:
    data = read_checked(backend, file)
    return conform(file.table, pq.ParquetFile(pa.BufferReader(data)).read())
