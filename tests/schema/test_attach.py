"""A warehouse that is attached to the user's own database."""

import duckdb
import pandas
import pytest

import warphouse
from helpers import K, torch, write
from warphouse.queries._library import definitions
from warphouse.schema._definitions import scalar_macros, tables, views
from warphouse.schema._statements import identifier, literal

ALIAS = identifier('team\'s "main" w.h')
SAVED = """-- $run: the run
WITH launches AS (FROM launches WHERE run = $run)  -- It reads the relation whose name it takes (on purpose.
SELECT (SELECT sum(duration_ns) FROM launches) + max(total_ns) AS ns FROM top_kernels ($run);  -- The end.
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Two warehouses, each with a run `r` of one launch."""
    root = tmp_path_factory.mktemp("two")
    for name, ns in (("one", 100), ("two", 7000)):
        write(root / name / "queries" / "twice.sql", SAVED)
        warphouse.open(root / name).ingest(torch(root / f"{name}.json", [K("gemm", ns=ns)]), run="r")
    return root


@pytest.fixture
def connection(folder):
    with duckdb.connect() as own:
        for name, alias in (("one", ALIAS), ("two", "two")):
            own.execute(f"ATTACH {literal(str(folder / name / 'warehouse.duckdb'))} AS {alias} (READ_ONLY)")
        yield own


def test_everything_public_binds_where_none_of_our_names_is_on_the_search_path(connection):
    for each in [*tables().values(), *views().values(), *definitions().values()]:
        arguments = ", ".join("'1'" for parameter in each.parameters if parameter.default is None)
        if each.public:
            relation = f"{each.name}({arguments})" if each.parameters else each.name
            described = connection.execute(f"DESCRIBE FROM {ALIAS}.{relation}").fetchall()
            assert [row[0] for row in described] == [column.name for column in each.columns]


def test_no_scalar_macro_calls_another(connection):
    """It would look for the other in the caller's database."""
    defined = connection.execute(
        "SELECT macro_definition FROM duckdb_functions() WHERE database_name = 'two' AND function_type = 'macro'"
    )
    names = [f"{macro.name}(" for macro in scalar_macros() if not macro.public]
    assert [
        text for (text,) in defined.fetchall() if any(f" {name}" in text or f"({name}" in text for name in names)
    ] == []


@pytest.mark.parametrize("current", ["memory", "two", ALIAS])
def test_each_of_two_warehouses_answers_from_its_own_runs(connection, current):
    connection.execute(f"CREATE TABLE launches AS SELECT 'r' AS run, 5 AS duration_ns; USE {current}")
    for alias, ns in ((ALIAS, 100), ("two", 7000)):
        answers = f"""SELECT
            (SELECT duration_ns FROM {alias}.launches),
            (SELECT total_ns FROM {alias}.top_kernels('r')),
            (SELECT busy_ns FROM {alias}.each_run('bins', NULL, {{'n': 1}})),
            (SELECT kernel_ns FROM {alias}.runs),
            (SELECT ns FROM {alias}.twice('r'))"""
        assert connection.execute(answers).fetchall() == [(ns, ns, ns, ns, 2 * ns)]


@pytest.mark.filterwarnings("ignore:pandas only supports SQLAlchemy")
def test_a_cursor_sees_the_warehouse(folder):
    with warphouse.open(folder / "two").connect() as connection:
        assert connection.cursor().execute("SELECT total_ns FROM top_kernels('r')").fetchall() == [(7000,)]
        assert pandas.read_sql("SELECT duration_ns FROM launches", connection).to_numpy().tolist() == [[7000]]


def test_the_alias_that_a_macro_takes_stays_a_name(connection):
    with pytest.raises(duckdb.Error, match="does not exist"):
        connection.execute("""FROM two._at_top_kernels('r', _home := 'two".main.runs, "two')""")
