"""Gives each table a view in the catalog, and rows in the view `catalog`."""

from __future__ import annotations

import json
import re
import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from warphouse._derive.places import Places
from warphouse._own_tables.files import local_path, stored_tables
from warphouse.errors import StoreError
from warphouse.schema._definitions import PRIVATE, scalar_macros, tables, views
from warphouse.schema._statements import constant_macro, identifier, literal

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_DESCRIPTION = "One of your own tables."
_SUFFIX_IF_TAKEN = "_own"
_OWN_VIEWS = f"SELECT DISTINCT name FROM {PRIVATE}._described WHERE kind = 'table' AND path IS NOT NULL"
_BUILT_IN_NAMES = f"""
    SELECT name FROM {PRIVATE}._described WHERE path IS NULL
    UNION SELECT view_name FROM duckdb_views() WHERE internal AND schema_name IN ('main', 'pg_catalog')"""


def taken_names(connection: DuckDBPyConnection) -> set[str]:
    """The names that warphouse or DuckDB gives to something."""
    listed = {name for (name,) in connection.execute(_BUILT_IN_NAMES).fetchall()}
    return listed | {*tables(), *views(), *(macro.name for macro in scalar_macros())}


def rows_of_file(path: str) -> str:
    # DuckDB takes the name for a glob, in which only a bracket makes a wildcard literal.
    glob = re.sub(r"[*?\[]", r"[\g<0>]", path)
    return f"FROM read_parquet({literal(glob)}, hive_partitioning = false)"


def _described(name: str, url: str, columns: list[str]) -> Iterator[dict[str, Any]]:
    whole = {"name": name, "kind": "table", "path": url}
    yield {**whole, "place": 0, "description": _DESCRIPTION}
    for place, column in enumerate(columns, 1):
        yield {**whole, "place": place, "role": "column", "item": column, "description": ""}


def catalog_statements(connection: DuckDBPyConnection, places: Places) -> list[str]:
    """Replaces the tables' views. Neither a damaged file nor a name that a release has taken stops the catalog."""
    import duckdb

    statements = [f"DROP VIEW {identifier(name)}" for (name,) in connection.execute(_OWN_VIEWS).fetchall()]
    files, taken = stored_tables(places.backend), taken_names(connection)
    descriptions: list[dict[str, Any]] = []
    for name, file in files.items():
        url = places.backend.url(file.key)
        try:
            rows = rows_of_file(local_path(places, file))
            columns = connection.sql(rows).columns
        except (duckdb.Error, StoreError) as error:
            warnings.warn(f"the table {name} is left out. Save it again, or drop it. {url}: {error}", stacklevel=1)
            continue
        view = name
        while view in taken or (view != name and view in files):
            view += _SUFFIX_IF_TAKEN
        if view != name:
            warnings.warn(f"warphouse has something named {name}, so your table {url} is named {view}", stacklevel=1)
        statements.append(f"CREATE VIEW {identifier(view)} AS {rows}")
        statements.append(f"COMMENT ON VIEW {identifier(view)} IS {literal(_DESCRIPTION)}")
        descriptions += _described(view, url, columns)
    return [*statements, constant_macro("_own_table_descriptions", json.dumps(descriptions))]
