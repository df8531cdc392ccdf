"""A team's saved queries: `.sql` files that become macros, like ours. A broken one is described, and left out."""

from __future__ import annotations

import json
import os
import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from warphouse.errors import QueryError, _unknown
from warphouse.queries._descriptions import Row, described
from warphouse.queries._needs import NEEDS
from warphouse.schema._catalog import saved_macro, temporary_macro
from warphouse.schema._definitions import Definition, Parameter, read_header
from warphouse.schema._statements import constant_macro, identifier, literal

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

FOLDER = "queries"  # In a warehouse.
VARIABLE = "WARPHOUSE_QUERIES"
BROKEN = "broken query"

_NAME = re.compile(r"[a-z][a-z0-9_]*")
_CONSTANT = re.compile(r"(?i)NULL|true|false|-?\d+(\.\d+)?|'([^']|'')*'")
# A macro of one of these names would hide a function that other queries call.
_TAKEN_NAMES = """
    SELECT function_name FROM duckdb_functions() WHERE internal
    UNION SELECT name FROM private._described WHERE path IS NULL"""
_RELATIONS = "SELECT view_name FROM duckdb_views() WHERE database_name = current_database() AND schema_name = 'main'"


class SavedFile(NamedTuple):
    path: str
    content: bytes | None  # None if it cannot be read.


def is_query_file(name: str) -> bool:
    return name.lower().endswith(".sql") and not name.startswith(".")


def own_files() -> list[SavedFile]:
    """The files in the folders that $WARPHOUSE_QUERIES lists."""
    files = []
    for folder in (Path(each).expanduser() for each in os.environ.get(VARIABLE, "").split(os.pathsep) if each):
        if not folder.is_dir():
            warnings.warn(f"${VARIABLE} lists {folder}, which is not a folder", stacklevel=1)
        for path in sorted(path for path in folder.rglob("*") if is_query_file(path.name)):
            try:
                files.append(SavedFile(str(path), path.read_bytes()))
            except OSError:
                files.append(SavedFile(str(path), None))
    return files


def _text(file: SavedFile) -> str:
    if file.content is None:
        raise QueryError("the file cannot be read. Check its permissions")
    try:
        return file.content.decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError:
        raise QueryError("the file is not UTF-8 text. Save it in UTF-8") from None


def _placeholders(connection: DuckDBPyConnection, text: str) -> set[str]:
    import duckdb

    try:
        statements = connection.extract_statements(text)
    except duckdb.Error as error:
        raise QueryError(str(error)) from None
    if len(statements) != 1 or statements[0].type != duckdb.StatementType.SELECT:
        raise QueryError("the file must hold exactly one SELECT")
    names = {name.lower() for name in statements[0].named_parameters}
    if any(name.isdigit() for name in names):
        raise QueryError("give each parameter a name, such as $run")
    return names


def _with_constant_default(parameter: Parameter) -> Parameter:
    """A default goes into a CREATE statement, so anything but a constant is taken as text."""
    default = parameter.default
    if default is not None and not _CONSTANT.fullmatch(default):
        default = literal(default)
    return Parameter(parameter.name.lower(), default, parameter.comment)


def _without_end(sql: str) -> str:
    """Without the closing semicolon, so that it can be a subquery."""
    import duckdb

    ends = [start for start, _ in duckdb.tokenize(sql) if sql.encode()[start : start + 1] == b";"]
    return sql.encode()[: ends[0]].decode() if ends else sql


def _read(connection: DuckDBPyConnection, name: str, file: SavedFile, taken: set[str]) -> Definition:
    if not _NAME.fullmatch(name):
        raise QueryError(
            "a query's name has letters, digits and underscores, and begins with a letter. Rename the file"
        )
    if name in taken:
        raise QueryError(f"warphouse or DuckDB already has something named {name}. Rename the file")
    text = _text(file)
    used = _placeholders(connection, text)
    query = read_header(Path(file.path), text.lstrip())
    for need in query.needs:
        if need not in NEEDS:
            raise QueryError(str(_unknown("need", need, NEEDS)))
    declared = {each.name: each for each in map(_with_constant_default, query.parameters)}
    undeclared = [Parameter(each, None, "") for each in sorted(used - declared.keys())]
    # DuckDB wants the parameters without a default first.
    parameters = sorted([*declared.values(), *undeclared], key=lambda each: each.default is not None)
    return query._replace(name=name, sql=_without_end(query.sql), parameters=tuple(parameters))


def _load(connection: DuckDBPyConnection, files: Sequence[SavedFile]) -> tuple[list[Definition], list[Row]]:
    """The sound queries, and the descriptions of all. Of two files with one name, the first counts."""
    taken = {name for (name,) in connection.execute(_TAKEN_NAMES).fetchall()} if files else set()
    queries: list[Definition] = []
    rows: list[Row] = []
    seen = set()
    for file in files:
        name = Path(file.path).stem.lower().replace("-", "_")
        if name in seen:
            continue
        seen.add(name)
        try:
            queries.append(_read(connection, name, file, taken))
            rows += described(queries[-1], "saved query", file.path)
        except QueryError as error:
            # Under its file's name, so that it hides nothing that works.
            listed_as = Path(file.path).name if name in taken else name
            rows += described(Definition(listed_as, f"{file.path}: {error}", ()), BROKEN, file.path)
    return queries, rows


def catalog_statements(connection: DuckDBPyConnection, files: Sequence[SavedFile], mark: str) -> list[str]:
    """Replaces the warehouse's saved queries in its catalog, where the stock shell finds them."""
    old = connection.execute("SELECT DISTINCT name FROM private._described WHERE kind = 'saved query'").fetchall()
    queries, rows = _load(connection, files)
    relations = [name for (name,) in connection.execute(_RELATIONS).fetchall()]
    return [
        *(f"DROP MACRO TABLE {identifier(name)}" for (name,) in old),
        *(saved_macro(query, mark, relations, [each.name for each in queries]) for query in queries),
        constant_macro("_saved_descriptions", json.dumps(rows)),
    ]


def session_statements(connection: DuckDBPyConnection, files: Sequence[SavedFile]) -> list[str]:
    """Defines one user's own queries for one connection. They stay out of the catalog, which colleagues share."""
    queries, rows = _load(connection, files)
    macros = [temporary_macro(query) for query in queries]
    return [*macros, f"SET VARIABLE warphouse_own_queries = {literal(json.dumps(rows))}"]
