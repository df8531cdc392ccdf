"""Every signature that we print is a call that DuckDB takes."""

import re

import duckdb

from warphouse._mcp import tools
from warphouse._wording.reference import pages
from warphouse.queries._signatures import signature
from warphouse.schema._definitions import Definition, Parameter, scalar_macros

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


def test_any_keyword_may_be_a_name():
    with duckdb.connect() as connection:
        listed = connection.execute("SELECT DISTINCT upper(keyword_name) FROM duckdb_keywords()").fetchall()
        declared = ", ".join(f'"{word}" := 0' for (word,) in listed)
        connection.execute(f'CREATE MACRO "values"({declared}) AS TABLE SELECT "LIMIT" + "FROM"')
        query = Definition("values", "", (), parameters=tuple(Parameter(word, "7", "") for (word,) in listed))
        assert connection.execute(f"FROM {signature(query)}").fetchall() == [(14,)]
