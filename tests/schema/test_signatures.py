"""Every signature that we print is a call that DuckDB takes."""

import re

import duckdb

from warphouse._mcp import tools
from warphouse._wording.reference import pages
from warphouse.queries._signatures import signature
from warphouse.schema._definitions import Definition, Parameter, scalar_macros
from warphouse.schema._statements import deferred_macro

REQUIRED = re.compile(r"(?<=[( ])\w+(?=[,)])(?<!NULL)(?<!false)(?<!true)(?<!\d)")


def test_every_signature_of_the_reference_parses_and_binds(wh):
    printed = dict(re.findall(r"^## (\w+)\n\n`(\1\(.*?\))`\. ", "\n".join(pages().values()), re.MULTILINE))
    assert printed["idle_gaps"] == 'idle_gaps(run, "limit" := 20)'
    scalars = {macro.name for macro in scalar_macros()}
    with wh._connect() as connection:
        in_catalog = connection.execute("SELECT name, signature FROM catalog WHERE signature NOT LIKE '%()'").fetchall()
        assert printed == dict(in_catalog)
        for name, call in printed.items():
            clause = "SELECT" if name in scalars else "FROM"
            connection.extract_statements(f"{clause} {call}")
            filled = REQUIRED.sub("'overview'" if name == "each_run" else "'1'", call)
            assert connection.execute(f"DESCRIBE {clause} {filled}").fetchall()


def test_describe_and_the_assistant_give_the_signature(wh):
    expected = 'idle_gaps(run, "limit" := 20)'
    assert wh.describe("idle_gaps").filter(kind="signature")["description"].to_list() == [expected]
    assert "signature" not in wh.describe("launches")["kind"]
    with wh._connect() as connection:
        assert expected in tools.schema(connection, "idle_gaps").rows[0]


def test_a_saved_query_may_use_any_keyword_as_a_name():
    with duckdb.connect() as connection:
        connection.execute("CREATE MACRO _quoted(value) AS value::VARCHAR")
        words = [
            word for (word,) in connection.execute("SELECT DISTINCT keyword_name FROM duckdb_keywords()").fetchall()
        ]
        parameters = tuple(Parameter(word.upper(), "7", "") for word in words)
        query = Definition("values", "", (), "SELECT $LIMIT + $FROM", parameters)
        connection.execute(deferred_macro(query))
        assert connection.execute(f"FROM {signature(query)}").fetchall() == [(14,)]
