"""Keeps SQL from writing, and from reading anything but the warehouse.

DuckDB's settings confine it to the files of one snapshot, but COPY may write wherever it may read. So a statement is also
checked, on the tree that DuckDB's own parser gives. Its type is not enough: a SELECT may hold a COPY in its WITH clause.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from warphouse._sql.results import cursor, dicts, query_errors
from warphouse.errors import UsageError, _unknown
from warphouse.queries._library import definitions
from warphouse.schema._catalog import INNER
from warphouse.schema._definitions import views
from warphouse.schema._statements import literal

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

Node = dict[str, Any]

_ONLY_READING = "this server only reads. Give one SELECT, DESCRIBE, SHOW or SUMMARIZE statement"
_READING_NODES = ("SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE", "CTE_NODE")
_TEXT_LITERAL = re.compile(r"'((?:[^']|'')*)'")
_ESCAPED_WILDCARD = re.compile(r"\[([*?\[])\]")  # DuckDB checks a name both as a glob and as the path that it matches.
_VIEWS_OF_FILES = """
    SELECT sql FROM duckdb_views()
    WHERE starts_with(view_name, '_files_')
        OR view_name IN (SELECT name FROM catalog WHERE kind = 'table' AND path IS NOT NULL)"""

# Of DuckDB's other table functions, some open files, some change settings and some run text as SQL.
_READING_FUNCTIONS = (
    *("generate_series", "range", "repeat", "unnest", "json_each", "json_tree", "histogram", "histogram_values"),
    *("duckdb_columns", "duckdb_functions", "duckdb_tables", "duckdb_views", "pragma_table_info"),
)


def _files_in_use(connection: DuckDBPyConnection) -> list[str]:
    """The files that the views read. Beside them lie those of removed runs, until a `compact` deletes them."""
    views_of_files = dicts(connection, _VIEWS_OF_FILES)
    texts = (text.replace("''", "'") for view in views_of_files for text in _TEXT_LITERAL.findall(view["sql"]))
    globs = [text for text in texts if text.lower().endswith(".parquet")]
    return globs + [_ESCAPED_WILDCARD.sub(r"\1", glob) for glob in globs]


def confine(connection: DuckDBPyConnection, memory_mb: int) -> None:
    files = ", ".join(map(literal, _files_in_use(connection)))
    connection.execute(f"""
        SET memory_limit = '{memory_mb}MB';
        SET temp_directory = '';
        SET python_enable_replacements = false;
        SET autoload_known_extensions = false;
        SET allowed_paths = [{files}];
        SET enable_external_access = false;
        SET lock_configuration = true""")


def _nodes(tree: Any) -> Iterator[Node]:
    if isinstance(tree, dict):
        yield tree
        tree = list(tree.values())
    if isinstance(tree, list):
        for child in tree:
            yield from _nodes(child)


def _parse(connection: DuckDBPyConnection, sql: str) -> Node:
    with query_errors():
        kinds = [statement.type.name for statement in connection.extract_statements(sql)]
    if kinds == ["MULTI"]:  # Without a list, PIVOT first creates a type.
        raise UsageError(f"{_ONLY_READING}. A PIVOT must list its values, as in ON run IN ('a', 'b')")
    if kinds != ["SELECT"]:
        raise UsageError(_ONLY_READING)
    [(text,)] = cursor(connection, f"SELECT json_serialize_sql({literal(sql)})").fetchall()
    tree: Node = json.loads(text)
    if tree["error"]:
        raise UsageError(f"{_ONLY_READING}: {tree['error_message']}")
    return tree


def _text_of(argument: Node) -> str | None:
    """The argument's value, if it is plain text."""
    constant = argument["expression"].get("literal", {})
    return constant["text"] if constant.get("kind") == "STRING" else None


def _named_in_each_run(arguments: list[Node]) -> str:
    named = [each for each in arguments if each["name"].lower() == "name"] or arguments
    if not named or (name := _text_of(named[0])) is None:
        raise UsageError("give each_run the query's name as plain text, as in each_run('top_kernels')")
    return name


def _table_functions(connection: DuckDBPyConnection, sql: str) -> Iterator[str]:
    """The table functions that a statement calls. It is refused if any part of it is not a SELECT."""
    for node in _nodes(_parse(connection, sql)):
        kind = str(node.get("type"))
        if kind.endswith("_NODE") and kind not in _READING_NODES:
            raise UsageError(_ONLY_READING)
        if kind == "TABLE_FUNCTION":
            name, arguments = node["function"]["function_name"].lower(), node["function"]["arguments"]
            name = name.removeprefix(INNER)
            if name == "each_run":
                name = _named_in_each_run(arguments).lower()
            yield name


def _saved_sql(connection: DuckDBPyConnection, macro_definition: str) -> str:
    """A saved query's macro joins pieces of its text with quoted arguments, for which NULL stands here."""
    joins = (node for node in _nodes(_parse(connection, macro_definition)) if node.get("function_name") == "concat")
    pieces = next(node["arguments"] for node in joins if _text_of(node["arguments"][0]) is not None)
    # The one bare name among them is the database's alias.
    unknown = ["" if each["expression"]["type"] == "COLUMN_REF" else "NULL::VARCHAR" for each in pieces]
    return "".join(
        other if (text := _text_of(each)) is None else text for each, other in zip(pieces, unknown, strict=True)
    )


def _check_function(connection: DuckDBPyConnection, name: str, checked: set[str]) -> None:
    if name in checked:
        return
    checked.add(name)
    found = dicts(connection, f"FROM duckdb_functions() WHERE function_name = {literal(name)}")
    if not found:
        listed = dicts(connection, "SELECT name FROM catalog WHERE kind NOT IN ('table', 'view', 'broken query')")
        raise _unknown("table function", name, (row["name"] for row in listed))
    for function in found:
        if function["internal"] or function["function_type"] != "table_macro":
            raise UsageError(f"{name}() is not available, since this server only reads the warehouse's relations")
        try:
            for called in _table_functions(connection, _saved_sql(connection, function["macro_definition"])):
                _check_function(connection, called, checked)
        except UsageError as error:
            raise UsageError(f"in the saved query {name}: {error}") from None


def check(connection: DuckDBPyConnection, sql: str) -> None:
    """Refuse all but one statement that only reads. The saved queries that it calls are held to the same rules."""
    checked = {*_READING_FUNCTIONS, *views(), *definitions()}
    for name in _table_functions(connection, sql):
        _check_function(connection, name, checked)
