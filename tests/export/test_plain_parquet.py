"""Any public relation as Parquet for another engine."""

import os
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from disk_search import holders

from helpers import K, nsys
from warphouse._derive.places import Places
from warphouse._export import plain_parquet
from warphouse.errors import UsageError

# Those that Spark's reader takes too, alone or in lists and maps.
PLAIN_TYPES = {pa.bool_(), pa.int32(), pa.int64(), pa.float32(), pa.float64(), pa.string(), pa.timestamp("us")}


def is_plain(kind):
    return all(is_plain(kind.field(i).type) for i in range(kind.num_fields)) if kind.num_fields else kind in PLAIN_TYPES


def unordered(connection, table):
    """A digest of the rows. Their order varies from one query to the next, and so do the last bits of a sum."""
    cells = [f'"{field.name}"' + (" IS NULL" if pa.types.is_floating(field.type) else "") for field in table.schema]
    return connection.from_arrow(table).aggregate(f"sum(hash(row({', '.join(cells)})::VARCHAR))").fetchall()


def test_every_public_relation_is_plain_parquet_with_its_own_rows(examples, tmp_path):
    with examples.connect() as connection:
        names = [name for (name,) in connection.execute("SHOW TABLES").fetchall()]
    assert {"instructions", "compilations", "functions", "artifacts", "metrics"} < set(names)
    paths = {name: examples.files(name, out=tmp_path) for name in names}
    with examples.connect() as connection:
        for name, (path,) in paths.items():
            written, expected = pq.read_table(path), connection.sql(f'FROM "{name}"').to_arrow_table()
            assert written.column_names == expected.column_names, name
            assert [field for field in written.schema if not is_plain(field.type)] == [], name
            assert unordered(connection, written) == unordered(connection, expected), name
            assert pl.read_parquet(path).shape == pd.read_parquet(path).shape == expected.shape, name


def test_a_stored_table_is_not_copied_and_an_empty_one_has_its_columns(wh, cli, run):
    nsys(run / "t.sqlite", [K("gemm")])
    wh.ingest(run)
    (stored,) = cli("files", "launch_records").stdout.split()
    assert Path(stored).is_relative_to(wh._backend.root / "data")
    empty = pl.read_parquet(wh.files("metrics"))
    assert (empty.height, empty.columns) == (0, wh.sql("FROM metrics").columns)
    assert cli("files", "launches", "--out", "o").stdout.split() == ["o/launches.parquet"]


def test_a_view_is_never_stale_and_its_copies_go_with_compact(wh, tmp_path):
    def runs(paths):
        return sorted(pl.read_parquet(paths)["run"])

    for name in ("kept", "secret"):
        nsys(tmp_path / "in" / f"{name}.sqlite", [K("gemm")])
    wh.ingest(*(tmp_path / "in").iterdir(), run="{name}", pattern="{name}.sqlite")
    in_warehouse = set(wh._backend.root.rglob("*"))
    before = wh.files("launches")
    assert wh.files("launches") == before
    assert set(wh._backend.root.rglob("*")) == in_warehouse

    wh.remove("secret")
    assert (runs(wh.files("launches")), runs(before)) == (["kept"], ["kept", "secret"])
    wh.compact(grace_seconds=0)
    assert holders("secret", Places(wh._backend).own_cache) == []

    (old,) = wh.files("launches")
    os.utime(old, (0, 0))
    wh.files("runs")
    assert not Path(old).exists()


def test_rows_are_written_a_group_at_a_time(examples, tmp_path, monkeypatch):
    monkeypatch.setattr(plain_parquet, "_ROW_GROUP_BYTES", 1)
    written = pq.read_metadata(*examples.files("metrics", out=tmp_path))
    assert written.num_rows == examples.sql("SELECT count(*) FROM metrics").item()
    assert written.num_row_groups > 1


@pytest.mark.parametrize(
    ("name", "out", "message"),
    [
        ("lanches", None, "Did you mean 'launches'"),
        ("_sources", None, "table or view"),
        ("top_kernels", None, "not a table or view"),
        ("launches", "s3://bucket/folder", "a folder on this machine"),
    ],
)
def test_what_cannot_be_written_is_refused(examples, name, out, message):
    with pytest.raises(UsageError, match=message):
        examples.files(name, out=out)
