"""`warphouse mcp`, through the real client over stdio."""

import glob
import json
import os
import shutil
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import duckdb
import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

import warphouse
from helpers import K, torch, write
from warphouse._mcp import answers, guards, tools
from warphouse.errors import QueryError, UsageError
from warphouse.schema._statements import literal


class Assistant:
    def __init__(self, portal, client):
        self.portal, self.client = portal, client

    def text(self, tool, arguments, is_error):
        result = self.portal.call(self.client.call_tool, tool, arguments)
        assert result.is_error == is_error, result.content
        return result.content[0].text

    def ask(self, tool, **arguments):
        return json.loads(self.text(tool, arguments, is_error=False))

    def error(self, tool, **arguments):
        return self.text(tool, arguments, is_error=True)


@contextmanager
def serving(location, *options, **environment):
    server = StdioServerParameters(
        command=str(Path(sys.executable).with_name("warphouse")),
        args=["mcp", "--warehouse", str(location), *options],
        env={"XDG_CACHE_HOME": os.environ["XDG_CACHE_HOME"], **environment},
    )
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(Client(server)) as client:
        yield Assistant(portal, client)


def cells(answer, column):
    return [row[answer["columns"].index(column)] for row in answer["rows"]]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("assistant")
    for run, gemm_ns in (("before", 100_000), ("after", 300_000)):
        torch(folder / run / "t.json", [K("gemm", ns=gemm_ns), K("add", ns=2000)] * 10)
    saved = {
        "longest": "-- $run: the run\nSELECT max(duration_ns) AS ns FROM launches WHERE run = $run;",
        "counting": "SELECT count(*) FROM launches",
        "logging_on": "SELECT $run AS run, * FROM enable_logging()",
        "indirect": "FROM logging_on($run)",
        "peeking": f"FROM '{folder}/outside.csv'",
        "copying": f"WITH c AS (COPY (SELECT 1) TO '{folder}/warehouse/data/new.csv') SELECT $run FROM c",
    }
    for name, text in saved.items():
        write(folder / "warehouse" / "queries" / f"{name}.sql", text)
    warphouse.open(folder / "warehouse").ingest(folder / "before", folder / "after")
    write(folder / "outside.csv", "word\nprivate\n")
    return folder


@pytest.fixture(scope="module")
def assistant(folder):
    with serving(folder / "warehouse") as assistant:
        yield assistant


@contextmanager
def confined(location):
    """A connection as a call has it, for the cases that need no process of their own."""
    warehouse = warphouse.open(location)
    with warehouse._connect() as connection:
        guards.confine(connection, 500)
        yield connection


@pytest.fixture(scope="module")
def connection(folder):
    with confined(folder / "warehouse") as connection:
        yield connection


def answered(connection, statement):
    return json.loads(answers.render(tools.sql(connection, statement), []))


def test_the_tools_are_described_as_read_only(assistant):
    listed = assistant.portal.call(assistant.client.list_tools).tools
    assert [tool.name for tool in listed] == ["runs", "schema", "query", "compare", "sql"]
    assert all(tool.annotations.read_only_hint and tool.description for tool in listed)


def test_runs(assistant, connection):
    assert cells(assistant.ask("runs"), "run") == ["after", "before"]
    assert [row[0] for row in tools.runs(connection, "BEF").rows] == ["before"]


def test_schema(assistant, connection):
    listed = assistant.ask("schema")
    assert {"launches", "compare"} <= set(cells(listed, "name"))
    assert "notes" not in listed
    assert "duration_ns" in [row[1] for row in tools.schema(connection, "launches").rows]
    with pytest.raises(UsageError, match="Did you mean 'launches'"):
        tools.schema(connection, "lunches")


def test_a_named_query(assistant):
    answer = assistant.ask("query", name="compare", parameters={"base": "before", "new": "after"})
    assert dict(zip(cells(answer, "kernel_name"), cells(answer, "new_ns"), strict=True)) == {"gemm": 3e6, "add": 2e4}
    assert "Did you mean 'before'" in assistant.error("query", name="coverage", parameters={"run": "befor"})


def test_warnings_reach_the_assistant(assistant):
    answer = assistant.ask("query", name="trend", parameters={"tag": "comit"})
    assert "no tag named 'comit'" in answer["warnings"][0]


def test_a_mistyped_run_gets_a_hint(assistant, connection):
    answer = assistant.ask("sql", statement="SELECT count(*) FROM launches WHERE run = 'befor'")
    assert answer["warnings"] == ["no run named 'befor'. Did you mean 'before'?"]
    for statement in ("FROM top_kernels('befor')", "FROM launches WHERE run IN ('after', 'befor')"):
        with pytest.warns(UserWarning, match="Did you mean 'before'"):
            tools.sql(connection, statement)
    with pytest.warns(UserWarning, match="Did you mean 'before'"):
        tools.runs(connection, "befroe")


def test_a_removed_run_cannot_be_read_from_its_files(folder, tmp_path):
    copy = shutil.copytree(folder / "warehouse", tmp_path / "it's [a] copy")
    warehouse = warphouse.open(copy)
    warehouse.runs()
    earlier = [*copy.glob("data/launch_records/*.parquet"), *copy.glob("derived/**/*.parquet")]
    warehouse.remove("after")
    assert all(path.exists() for path in earlier[:1])
    with confined(copy) as connection:
        assert answered(connection, "SELECT DISTINCT run FROM launches")["rows"] == [["before"]]
        readable = set()
        for name in [*(glob.escape(str(path)) for path in earlier), f"{glob.escape(str(copy))}/data/*/*.parquet"]:
            for statement in (f"SELECT run FROM {literal(name)}", f"SELECT bin FROM histogram({literal(name)}, run)"):
                with suppress(QueryError):
                    readable |= {run for (run,) in tools.sql(connection, statement).rows}
    assert readable <= {"before"}


def test_saved_queries_run_under_the_same_guards(connection, folder):
    assert tools.query(connection, "longest", {"run": "after"}).rows == [[300_000]]
    assert tools.query(connection, "counting", {}).rows == [[40]]
    each = answered(connection, "FROM each_run('longest') ORDER BY run")
    assert each["rows"] == [["after", 300_000], ["before", 100_000]]

    before = contents(folder)
    for name in ("logging_on", "indirect", "copying"):
        with pytest.raises(UsageError, match=f"in the saved query {name}: .*only reads"):
            tools.query(connection, name, {})
    with pytest.raises(QueryError, match="Permission Error"):
        tools.query(connection, "peeking", {})
    assert tools.sql(connection, "FROM counting('FROM enable_logging() --')") == tools.sql(
        connection, "FROM counting()"
    )
    with pytest.raises(UsageError, match="as plain text"):
        tools.sql(connection, "FROM each_run('logging' || '_on')")
    assert contents(folder) == before


def test_compare_tells_the_story_first(assistant):
    answer = assistant.ask("compare", base="before", new="after")
    assert next(iter(answer)) == "summary"
    assert "gemm" in " ".join(answer["summary"])
    assert cells(answer, "delta_ns") == [2_000_000, 0]


def test_values_keep_their_types_and_order(connection):
    answer = answered(connection, "SELECT run, sum(duration_ns) FROM launches GROUP BY ALL ORDER BY 2 DESC; -- all")
    assert answer["rows"] == [["after", 3_020_000], ["before", 1_020_000]]
    odd = (
        "SELECT NULL AS a, '' AS a, 'nan'::DOUBLE, [1, 2], MAP {'k': 'é'}, DATE '2026-01-02', 9007199254740993::HUGEINT"
    )
    assert answered(connection, odd)["rows"] == [[None, "", "NaN", [1, 2], {"k": "é"}, "2026-01-02", str(2**53 + 1)]]


@pytest.mark.parametrize(
    "statement",
    [
        "DESCRIBE launches",
        "SHOW TABLES",
        "SUMMARIZE SELECT duration_ns FROM launches",
        "SELECT 'COPY; DROP' UNION SELECT now()::VARCHAR",
        "SELECT now()",
        "PIVOT (SELECT run FROM launches) ON run IN ('before', 'after')",
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT 2 FROM n) FROM n, UNNEST([1])",
    ],
)
def test_reading_statements_run(connection, statement):
    assert answered(connection, statement)["rows"]


def test_answers_say_when_they_are_cut(connection):
    assert "notes" not in answered(connection, "FROM range(200)")
    endless = answered(connection, "FROM range(1000000000000)")
    assert cells(endless, "range") == list(range(200))
    assert "first 200 rows" in endless["notes"][0]

    long = answered(connection, "SELECT repeat('x', 1000)")
    assert long["rows"] == [["x" * 600 + "…[400 more characters]"]]
    assert "Long cells were cut" in long["notes"][0]

    text = answers.render(tools.sql(connection, "SELECT repeat('é', 500) FROM range(100)"), [])
    assert 38_000 < len(text.encode()) <= 40_000
    assert "first 39 rows, to fit 40,000 bytes" in json.loads(text)["notes"][0]


@pytest.mark.parametrize(
    "statement",
    [
        "",
        "COPY (SELECT 1) TO '{warehouse}/data/new.csv'",
        "WITH copied AS (COPY (SELECT 1) TO '{warehouse}/data/new.csv') FROM copied",
        "EXPLAIN ANALYZE COPY (SELECT 1) TO '{warehouse}/data/new.csv'",
        "SELECT 1; COPY (SELECT 1) TO '{warehouse}/data/new.csv'",
        "EXPORT DATABASE '{warehouse}/data/exported'",
        "ATTACH '{warehouse}/data/new.duckdb'",
        "CREATE TEMP TABLE t AS SELECT 1",
        "DROP VIEW launches",
        "SET enable_external_access = true",
        "LOAD json",
        "FROM enable_logging()",
        "FROM indirect('after')",
        "FROM each_run('indirect')",
        "FROM each_run(tagged := 'longest', name := 'indirect')",
        "SELECT (SELECT count(*) FROM system.main.\"Query\"('FROM enable_logging()'))",
        "FROM json_execute_serialized_sql(json_serialize_sql('SELECT 1'))",
        "FROM read_text('{warehouse}/../outside.csv')",
    ],
)
def test_only_reading_is_accepted(connection, folder, statement):
    before = contents(folder)
    with pytest.raises(UsageError, match="only reads"):
        tools.sql(connection, statement.format(warehouse=folder / "warehouse"))
    assert contents(folder) == before


@pytest.mark.parametrize("path", ["outside.csv", "warehouse/data/../../outside.csv", "*.csv"])
def test_the_settings_alone_keep_other_files_out(connection, folder, path):
    with pytest.raises(QueryError, match="Permission Error"):
        answers.fetch(connection, f"FROM read_csv('{folder / path}')")
    with pytest.raises(duckdb.Error, match="locked"):
        connection.execute("SET memory_limit = '1TB'")


def test_the_guards_hold_through_the_client(assistant, folder):
    before = contents(folder)
    copying = f"WITH c AS (COPY (SELECT 1) TO '{folder}/warehouse/data/new.csv') FROM c"
    assert "only reads" in assistant.error("sql", statement=copying)
    assert "reads only the warehouse" in assistant.error("sql", statement=f"FROM '{folder}/outside.csv'")
    assert contents(folder) == before


def test_time_and_memory_are_bounded_and_the_server_goes_on(folder):
    with serving(folder / "warehouse", "--max-seconds", "2", "--max-memory", "100") as assistant:
        assert "stopped after 2 s" in assistant.error(
            "sql", statement="SELECT max(hash(range)) FROM range(1e15::BIGINT)"
        )
        # DuckDB's own limit does not count one long string.
        assert "over 100 MB" in assistant.error("sql", statement="SELECT md5(repeat('x', 500000000))")
        assert assistant.ask("sql", statement="SELECT 42")["rows"] == [[42]]


def test_each_call_sees_the_newest_commit(folder, tmp_path):
    counting = "SELECT count(*) FROM launches"
    with serving(tmp_path / "copy") as assistant:
        assert "there is no warehouse" in assistant.error("runs")
        shutil.copytree(folder / "warehouse", tmp_path / "copy")
        assert assistant.ask("sql", statement=counting)["rows"] == [[40]]
        warphouse.open(tmp_path / "copy").remove("after")
        assert assistant.ask("sql", statement=counting)["rows"] == [[20]]


def test_derived_files_in_the_cache_can_be_read(folder, tmp_path):
    shutil.copytree(folder / "warehouse", tmp_path / "copy", ignore=shutil.ignore_patterns("derived"))
    (tmp_path / "copy" / ".catalog.lock").unlink()
    (tmp_path / "copy" / ".catalog.lock").mkdir()  # Unlike a file's mode, this stops root from writing too.
    with confined(tmp_path / "copy") as connection:
        assert answered(connection, "SELECT sum(duration_ns) FROM launches")["rows"] == [[4_040_000]]
    assert not (tmp_path / "copy" / "derived").exists()


def test_without_the_extra(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp", None)
    done = cli("mcp")
    assert (done.returncode, done.stdout) == (1, "")
    assert "needs the mcp extra" in done.stderr
