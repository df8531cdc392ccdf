"""A team's own tables."""

import shlex
import subprocess
import sys
from datetime import date
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pytest

from helpers import K, column, proton_text, rows, write
from warphouse._mcp import guards
from warphouse._own_tables.from_csv import read_csv
from warphouse.errors import QueryError, UsageError

SHELL = Path(sys.executable).with_name("duckdb")
pytestmark = pytest.mark.usefixtures("few_derivations")


@pytest.fixture
def house(wh, tmp_path, few_derivations):
    wh.ingest(write(tmp_path / "a.hatchet", proton_text([K()] * 2)), run="007")
    return wh


def test_every_client_sees_a_table_and_compact_leaves_it(house, cli, tmp_path):
    write(tmp_path / "notes.csv", "run,lr\n007,0.5\n1e5,2\n")
    write(tmp_path / "warehouse/queries/noted.sql", "SELECT count(*) FROM notes")
    assert house.tables().is_empty()
    assert "run VARCHAR, lr DOUBLE" in cli("save-table", "notes", "notes.csv").stderr
    catalog = tmp_path / "warehouse/warehouse.duckdb"
    assert subprocess.check_output([SHELL, "-readonly", "-csv", catalog, "SELECT sum(lr) s FROM notes"]) == b"s\n2.5\n"
    house.compact(grace_seconds=0)
    assert house.sql("SELECT lr FROM notes JOIN sources USING (run)").rows() == [(0.5,)]
    assert house.scan("notes").collect().rows() == [("007", 0.5), ("1e5", 2)]
    assert pl.read_parquet(house.files("notes")).rows() == [("007", 0.5), ("1e5", 2)]
    assert "notes" in house.relations()["name"]
    assert cli("tables", "--format", "csv").stdout.splitlines()[1].startswith("notes,2,")
    with duckdb.connect() as other:
        other.execute(f"ATTACH '{catalog}' AS theirs (READ_ONLY)")
        assert other.execute("SELECT count(*) FROM theirs.notes").fetchall() == [(2,)]
        assert other.execute("FROM theirs.noted()").fetchall() == [(2,)]
    with house._connect() as confined:
        guards.confine(confined, 500)
        assert confined.execute("SELECT count(*) FROM notes").fetchall() == [(2,)]
    assert cli("drop-table", "notes").returncode == 0
    assert house.tables().is_empty()


def test_frames_and_queries_are_saved_and_only_replace_replaces(house):
    house.save_table("t", pl.DataFrame({"a": [1]}))
    house.save_table("t", pl.DataFrame({"a": [1]}))
    with pytest.raises(UsageError, match="--replace"):
        house.save_table("t", pl.DataFrame({"a": [2]}))
    with pytest.raises(QueryError, match="late"):
        house.save_table("t", sql="SELECT error('late')", replace=True)
    house.save_table("t", sql=f"SELECT sum(a + {2**60}) AS b FROM t", replace=True)
    assert rows(house, "FROM t") == [(2**60 + 1,)]
    house.save_table("t", pd.DataFrame({"run": ["x"], "n": [3]}).set_index("run"), replace=True)
    assert rows(house, "FROM t") == [("x", 3)]
    for name in ("Launches", "top_kernels", "_sources", "../up"):
        with pytest.raises(UsageError, match="name"):
            house.save_table(name, sql="SELECT 1")


def test_a_name_that_a_release_takes_and_a_damaged_file_break_nothing(house, tmp_path):
    write(tmp_path / "warehouse/tables/bad.parquet", "no")
    pl.DataFrame({"a": [5]}).write_parquet(tmp_path / "warehouse/tables/sources.parquet")
    with pytest.warns(UserWarning, match="is named sources_own"), pytest.warns(UserWarning, match="bad is left out"):
        assert rows(house, "SELECT run, a FROM sources, sources_own") == [("007", 5)]


@pytest.mark.parametrize("ending", ["", "PRAGMA disable_checkpoint_on_shutdown;"])
def test_the_warning_has_the_command_that_saves_a_table_from_the_shell(house, cli, tmp_path, ending):
    edit = f"{ending} CREATE TABLE mine AS SELECT 7 AS n"
    subprocess.run([SHELL, tmp_path / "warehouse/warehouse.duckdb", edit], check=True)
    with pytest.warns(UserWarning, match="save-table") as warned:
        house.tables()
    assert cli(*shlex.split(str(warned[0].message).splitlines()[-1])[1:]).returncode == 0
    assert column(house, "FROM mine") == [7]


def from_csv(tmp_path, content, **types):
    with duckdb.connect() as connection:
        return read_csv(connection, write(tmp_path / "t.csv", content), types, tmp_path).fetchall()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("delimiter", [",", ";", "\t", ", "])
def test_csv_as_it_is_saved(tmp_path, encoding, delimiter):
    text = "run,n,lr,ok,day,who,\r\n1,1,1e-05,TRUE,2026-01-02,Zoë,\r\n2,,0.5,false,,NA,\r\n,,,,,,\r\n\r\n"
    expected = [("1", 1, 0.00001, True, date(2026, 1, 2), "Zoë"), ("2", None, 0.5, False, None, "NA")]
    assert from_csv(tmp_path, text.replace(",", delimiter).encode(encoding)) == expected


@pytest.mark.parametrize("cell", ["007", "1e5", "12345678901234567890123", "NA"])
def test_a_cell_that_a_number_would_change_stays_text(tmp_path, cell):
    with pytest.warns(UserWarning, match="stays text"):
        assert from_csv(tmp_path, f"a;b\n1;x\n{cell};y\n") == [("1", "x"), (cell, "y")]


@pytest.mark.parametrize(
    "text",
    [
        'batch,loss,python\n"1,024",2.50,3.10\n8,1.00E-04,3.9\n',
        "batch;loss;python\n1.024;2,50;3.10\n8;1,00E-04;3.9\n",
    ],
)
def test_numbers_as_a_spreadsheet_writes_them(tmp_path, text):
    assert from_csv(tmp_path, text) == [(1024, 2.5, "3.10"), (8, 0.0001, "3.9")]


def test_a_rename_names_the_tables_that_keep_the_old_name(house):
    house.save_table("notes", pl.DataFrame({"run": ["007"]}))
    with pytest.warns(UserWarning, match="notes"):
        house.rename("007", "bond")


def test_given_types_and_faults_in_csv(tmp_path):
    assert from_csv(tmp_path, "a;b\n1,50;2\nNA;3\n", a="DOUBLE", b="VARCHAR") == [(1.5, "2"), (None, "3")]
    for text, fault in [
        ("a,b\n1,2\n1,2,3\n", "line 3"),
        ('a,b\n"1,2\n3,4\n', "line 2"),
        ("a,A\n", "two"),
        ("a;b\n1.024;2\n", "decimal mark"),
        ("", "empty"),
    ]:
        with pytest.raises(UsageError, match=fault):
            from_csv(tmp_path, text)
