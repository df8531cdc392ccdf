"""Runs the timeline's SQL, and keeps its temporary tables, which are named drawn_*."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from warphouse._sql.results import cursor

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

Row = dict[str, Any]

_SQL = Path(__file__).parent / "timeline_sql"


def sql_of(name: str) -> str:
    return (_SQL / f"{name}.sql").read_text(encoding="utf-8")


def define(connection: DuckDBPyConnection, kind: str, name: str) -> None:
    cursor(connection, f"CREATE OR REPLACE TEMP {kind} drawn_{name} AS {sql_of(name)}")


def store(connection: DuckDBPyConnection, name: str, rows: list[Row], **types: str) -> None:
    cursor(
        connection,
        f"CREATE OR REPLACE TEMP TABLE drawn_{name} AS SELECT unnest(from_json($rows, $types), recursive := true)",
        {"rows": json.dumps([{key: row[key] for key in types} for row in rows]), "types": json.dumps([types])},
    )
