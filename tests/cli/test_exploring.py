"""Finding one's way around a warehouse: descriptions, many runs, saved queries, frames and mistyped names."""

import csv
import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import pandas as pd
import polars as pl
import pytest

import warphouse
from helpers import Finished, K, nsys, published_once, write
from warphouse.errors import MissingDataError, QueryError, UsageError

ODD = "it's <b>=c"
LONG = """-- Launches that last at least so long.
-- $least = 15: in nanoseconds
SELECT duration_ns, '$run' AS kept FROM launches WHERE run = $run AND duration_ns >= $least; -- Not $this.
"""


@pytest.fixture(scope="module")
def house(tmp_path_factory):
    root = tmp_path_factory.mktemp("exploring")
    write(root / "warehouse/queries/long.sql", LONG)
    opened = warphouse.open(root / "warehouse")
    first = [nsys(root / "a.sqlite", [K(ns=10), K(ns=20)]), nsys(root / "b.sqlite", [K(ns=40), K("j", ns=5)])]
    with published_once(opened):
        opened.ingest(*first, tags={"gpu": "h100"})
        opened.ingest(nsys(root / "c.sqlite", [K("=1+1", ns=80)]), run=ODD, tags={"gpu": "a100"})
    return Finished(opened)


def stock_shell(house, sql):
    command = [
        Path(sys.executable).with_name("duckdb"),
        "-readonly",
        "-json",
        house._backend.url("warehouse.duckdb"),
        sql,
    ]
    return json.loads(subprocess.run(command, capture_output=True, text=True, check=True).stdout)


def test_the_catalog_describes_every_public_relation_and_column(house):
    columns = (
        "SELECT table_name, column_name, data_type FROM duckdb_columns() WHERE schema_name = 'main' AND NOT internal"
    )
    described = "SELECT name, item, type FROM catalog WHERE role = 'column' AND kind IN ('table', 'view')"
    assert set(house.sql(described).rows()) == set(house.sql(columns).rows())
    macros = house.sql("SELECT function_name FROM duckdb_functions() WHERE NOT internal AND function_name[1] <> '_'")
    listed = house.sql("SELECT name FROM catalog WHERE item IS NULL AND kind NOT IN ('table', 'view')")
    assert sorted(listed["name"]) == sorted(macros["function_name"])
    assert house.sql("FROM catalog WHERE description = '' AND kind NOT IN ('macro', 'saved query')").is_empty()


def test_things_can_be_listed_and_described(cli, house):
    assert house.runs()["run"].to_list() == ["a", "b", ODD]
    assert {"launches", "bins"} <= set(house.relations()["name"])
    assert ("long", "run [least]", "Launches that last at least so long") in house.queries().rows()
    assert ("duration_ns", "column", "BIGINT") in house.describe("launches").select("name", "kind", "type").rows()
    assert "steps" in house.describe("wall_ns")["name"]
    assert "Did you mean 'launches'" in cli("describe", "lanches", on=house).stderr
    assert "top_kernels" in cli("describe", on=house).stdout
    assert "it&#x27;s &lt;b&gt;=c" in house._repr_html_()


def test_the_shell_opens_with_a_hint_that_works(house):
    terminal, keyboard = pty.openpty()
    command = [Path(sys.executable).with_name("warphouse"), "shell", "--warehouse", house._backend.location]
    with subprocess.Popen(command, stdin=keyboard, stdout=keyboard, stderr=subprocess.PIPE, text=True) as shell:
        greeting, *hints = (shell.stderr.readline() for _ in range(7))
        shell.kill()
    os.close(terminal)
    os.close(keyboard)
    assert greeting == "The warehouse has 3 runs. Try these:\n"
    for hint in hints:
        house.sql(hint.replace("RUN", "a").replace("KEY=VALUE", "gpu=h100"))


def test_a_query_runs_on_every_run_with_a_tag(cli, house):
    best = [("a", "k", 15), ("b", "k", 40)]
    sql = "SELECT run, kernel_name, mean_ns FROM each_run('tool_times', 'gpu=h100', {'kernel': 'k'}) ORDER BY run"
    assert [tuple(row.values()) for row in stock_shell(house, sql)] == best
    found = house.query_each_run("tool_times", tagged="gpu=h100", kernel="k")
    assert found.select("run", "kernel_name", "mean_ns").rows() == best
    assert house.sql("SELECT run, duration_ns FROM each_run('long') ORDER BY run").rows() == [
        ("a", 20),
        ("b", 40),
        (ODD, 80),
    ]
    done = cli("query", "long", "--tag", "gpu=a100", "--format", "json", on=house)
    assert json.loads(done.stdout) == [{"run": ODD, "duration_ns": 80, "kept": "$run"}]
    with pytest.raises(QueryError, match="no run with the tag gpu=h10"):
        house.sql("FROM each_run('top_kernels', 'gpu=h10')")
    with pytest.raises(UsageError, match="Did you mean 'gpu=h100'"):
        house.query_each_run("top_kernels", tagged="gpu=h10")
    with pytest.raises(QueryError, match="each_run"):
        house.sql("FROM runs AS r, top_kernels(r.run)")


def test_a_warehouse_s_saved_query_works_like_ours(house):
    assert house.query("long", run="a").rows() == [(20, "$run")]
    assert house.query("long", run="a", least=5).height == 2
    assert stock_shell(house, "SELECT duration_ns FROM long('b', least := 41)") == []
    with pytest.raises(UsageError, match="no run named 'z'"):
        house.query("long", run="z")


@pytest.mark.usefixtures("no_derivations")
def test_saved_queries_follow_their_files(wh, tmp_path):
    wh.ingest(nsys(tmp_path / "a.sqlite", [K()]))
    path = write(tmp_path / "warehouse/queries/mine.sql", "SELECT 1")
    assert wh.query("mine").item() == 1
    assert wh.sql("FROM mine('+ 1')").item() == 1
    write(path, "SELECT 2")
    assert wh.query("mine").item() == 2
    path.unlink()
    with pytest.raises(UsageError, match="no query named 'mine'"):
        wh.query("mine")


BROKEN = {
    "syntax": ("SELEC 1", "syntax error"),
    "two": ("SELECT 1; SELECT 2", "exactly one SELECT"),
    "writes": ("COPY (SELECT 1) TO 'x.csv'", "exactly one SELECT"),
    "column": ("SELECT nothing_such FROM launches", "nothing_such"),
    "latin": ("SELECT 'é'".encode("latin-1"), "not UTF-8"),
    "2 fast": ("SELECT 1", "Rename the file"),
    "sum": ("SELECT 1", "already has something named sum"),
    "wanting": ("-- needs: stacs\nSELECT 1", "Did you mean 'stacks'"),
}


def test_a_broken_saved_query_names_its_file_and_harms_no_other(cli, program, house, tmp_path, monkeypatch):
    folder = tmp_path / "team"
    for name, (text, _) in BROKEN.items():
        write(folder / f"{name}.sql", text)
    write(folder / "top_kernels.sql", "SELECT 1")
    write(folder / "stacked.sql", "-- needs: stacks\nSELECT $run")
    write(
        tmp_path / "mine/Long.SQL",
        "\ufeff\r\n-- Mine.\r\n-- $x = 1); DROP VIEW runs; --: any text\r\nSELECT $x AS x\r\n",
    )
    monkeypatch.setenv("WARPHOUSE_QUERIES", os.pathsep.join([str(tmp_path / "mine"), str(folder)]))
    for name, (_, cause) in BROKEN.items():
        with pytest.raises(QueryError, match=rf"(?s){name}\.sql: .*{cause}"):
            house.query(name)
    with pytest.raises(MissingDataError, match="needs Python stacks"):
        house.query("stacked", run="a")
    assert house.query("top_kernels", run="a")["total_ns"].to_list() == [30]
    assert house.query("long").item() == "1); DROP VIEW runs; --"
    listed = cli("query", on=house)
    assert "Mine" in listed.stdout
    assert "top_kernels.sql: warphouse or DuckDB already has" in listed.stderr
    assert "DROP VIEW runs" in program("shell", on=house, stdin="FROM long();").stdout
    assert stock_shell(house, "SELECT duration_ns FROM long('b')") == [{"duration_ns": 40}]


@pytest.mark.parametrize("kind", [pl.DataFrame, pl.LazyFrame, pd.DataFrame, lambda data: pl.DataFrame(data).to_arrow()])
def test_sql_takes_the_user_s_frames(house, kind):
    mine = kind({"kernel_name": ["j"], "owner": ["me"]})
    sql = "SELECT owner, duration_ns FROM launches JOIN mine USING (kernel_name) WHERE run = $run"
    assert house.sql(sql, mine=mine, run="b").rows() == [("me", 5)]
    with pytest.raises(UsageError, match="another name"):
        house.sql("FROM launches", launches=mine)


def test_scan_takes_several_runs_and_macros(house):
    assert sorted(house.scan("launches", run=["a", ODD, "a"]).collect()["duration_ns"]) == [10, 20, 80]
    assert house.scan("launches", run=[]).collect().height == 0
    assert house.scan("bins", run=["a", "b"], n=2).select("run", "bin").collect().sort("run", "bin").rows() == (
        [("a", 0), ("a", 1), ("b", 0), ("b", 1)]
    )
    with pytest.raises(UsageError, match="leave out `run`"):
        house.scan("gpu_peaks", run="a")


def test_scan_works_on_every_relation(examples, monkeypatch):
    with examples.connect() as connection:
        monkeypatch.setattr(examples, "connect", lambda: connection)  # Opening one for each would double the time.
        for (name,) in connection.execute("SHOW TABLES").fetchall():
            height = examples.scan(name).head(2).collect().height
            assert height == 2 or [(height,)] == connection.execute(f"SELECT count(*) FROM {name}").fetchall(), name


@pytest.mark.parametrize(
    "ask",
    [
        lambda wh: wh.scan("launches", run=["b", "aa"]),
        lambda wh: wh.sql("SELECT count(*) FROM launches AS l WHERE l.run = 'aa'"),
        lambda wh: wh.sql("FROM steps WHERE run IN ('b', $x)", x="aa"),
        lambda wh: wh.sql("FROM top_kernels('aa')"),
        lambda wh: wh.sql("FROM compare_steps('gpu=h100', new := 'aa')"),
    ],
)
def test_a_mistyped_run_warns(house, ask):
    with pytest.warns(UserWarning, match="no run named 'aa'. Did you mean 'a'") as caught:
        ask(house)
    assert len(caught) == 1


def test_a_mistyped_warehouse_warns(cli, house):
    mistyped = warphouse.open(house._backend.location[:-1])
    with pytest.warns(UserWarning, match=f"Did you mean {house._backend.location}"):
        assert mistyped.sql("FROM launches").is_empty()
    assert "there is no warehouse" in cli("query", "overview", on=mistyped).stderr


def test_csv_for_programs_has_no_apostrophe(cli, house):
    sql = "SELECT kernel_name FROM launches WHERE duration_ns = 80"
    cells = [
        list(csv.reader(cli("sql", sql, "--format", each, on=house).stdout.splitlines()))[1]
        for each in ("csv", "rawcsv")
    ]
    assert cells == [["'=1+1"], ["=1+1"]]
