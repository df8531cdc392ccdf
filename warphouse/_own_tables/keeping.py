"""Saves, lists and drops tables."""

from __future__ import annotations

import os
import tempfile
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from warphouse._own_tables.files import FOLDER, NAME, stored_tables
from warphouse._own_tables.from_csv import read_csv
from warphouse._own_tables.views import rows_of_file, taken_names
from warphouse._sql import browsing, catalog, results
from warphouse._store.log import Log
from warphouse._system.scratch import scratch_folder
from warphouse.errors import UsageError, _unknown
from warphouse.schema._statements import identifier, literal

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection, DuckDBPyRelation

LISTING = """
    SELECT name, count(item) AS columns, path
    FROM catalog
    WHERE kind = 'table' AND path IS NOT NULL
    GROUP BY name, path
    ORDER BY name"""
_WITH_RUNS = "SELECT name FROM catalog WHERE kind = 'table' AND path IS NOT NULL AND lower(item) = 'run'"
_SAVED_QUERIES = "SELECT name FROM catalog WHERE kind = 'saved query'"
_TABLES_IN_FILE = "SELECT schema_name, table_name FROM duckdb_tables() WHERE database_name = 'given_file'"


def _check_name(connection: DuckDBPyConnection, name: str) -> None:
    if not NAME.fullmatch(name):
        raise UsageError(f"a table's name has letters, digits and underscores, and begins with a letter, not {name!r}")
    saved_queries = {row["name"] for row in results.dicts(connection, _SAVED_QUERIES)}
    if name in taken_names(connection) | saved_queries:
        raise UsageError(f"the warehouse already has something named {name}. Give the table another name")


def _table_in_database(connection: DuckDBPyConnection, path: Path, name: str) -> DuckDBPyRelation:
    connection.execute(f"ATTACH {literal(str(path))} AS given_file (READ_ONLY)")
    listed = connection.execute(_TABLES_IN_FILE).fetchall()
    for schema, table in listed:
        if table.lower() == name:
            return connection.sql(f"FROM given_file.{identifier(schema)}.{identifier(table)}")
    raise _unknown(f"table in {path}", name, (table for _, table in listed))


def _file_rows(
    connection: DuckDBPyConnection, name: str, path: Path, types: Mapping[str, str], scratch: Path
) -> DuckDBPyRelation:
    try:
        with path.open("rb") as stream:
            head = stream.read(12)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}. Give a file, or a query with --sql") from None
    is_parquet, is_database = head.startswith(b"PAR1"), head[8:] == b"DUCK"
    if not is_parquet and not is_database:
        return read_csv(connection, path, types, scratch)
    if types:
        raise UsageError(f"--type is for CSV, and {path} has types of its own")
    return connection.sql(rows_of_file(str(path))) if is_parquet else _table_in_database(connection, path, name)


def _frame_rows(connection: DuckDBPyConnection, frame: Any) -> DuckDBPyRelation:
    from warphouse._sql.frames import register_frames

    if register_frames(connection, {"_given_frame": frame}):
        raise UsageError(f"give a path, or a polars, pandas or Arrow frame, not a {type(frame).__name__}")
    if any(getattr(getattr(frame, "index", None), "names", ())):  # DuckDB leaves out the index of a pandas frame.
        connection.register("_given_frame", frame.reset_index())
    return connection.sql("FROM _given_frame")


def _query_rows(connection: DuckDBPyConnection, sql: str) -> DuckDBPyRelation:
    browsing.warn_of_unknown_runs(connection, browsing.runs_named_in(connection, sql, {}))
    rows: DuckDBPyRelation | None = connection.sql(sql)
    if rows is None:
        raise UsageError("the SQL gives no rows to save. End it with a SELECT")
    return rows


def _as_parquet(rows: DuckDBPyRelation, scratch: Path) -> bytes:
    """A sum of BIGINTs is a HUGEINT, which DuckDB would write as a DOUBLE."""
    wide = [identifier(column[0]) for column in rows.description if str(column[1]) in ("HUGEINT", "UHUGEINT")]
    if wide:
        rows = rows.project(f"* REPLACE ({', '.join(f'{column}::BIGINT AS {column}' for column in wide)})")
    target = scratch / "table.parquet"
    rows.write_parquet(str(target), compression="zstd")
    return target.read_bytes()


def save(log: Log, name: str, data: Any, sql: str | None, types: Mapping[str, str], replace: bool) -> None:
    backend, name = log.backend, name.lower()
    is_file = isinstance(data, str | os.PathLike)
    if (data is None) == (sql is None):
        raise UsageError("give either a file or frame, or a query with --sql")
    if types and not is_file:
        raise UsageError("--type is for CSV files")
    with (
        catalog.connect(backend) as connection,
        tempfile.TemporaryDirectory(dir=scratch_folder()) as scratch,
        results.query_errors(),
    ):
        _check_name(connection, name)
        if sql is not None:
            rows = _query_rows(connection, sql)
        elif is_file:
            rows = _file_rows(connection, name, Path(data).expanduser(), types, Path(scratch))
        else:
            rows = _frame_rows(connection, data)
        content = _as_parquet(rows, Path(scratch))

    stored = stored_tables(backend).get(name)
    key = stored.key if stored else f"{FOLDER}/{name}.parquet"
    if replace:
        backend.put(key, content)
    elif not backend.create(key, content) and backend.get(key) != content:
        raise UsageError(f"the table {name} exists. Pass --replace to replace it")
    _publish(log)


def drop(log: Log, name: str) -> None:
    stored = stored_tables(log.backend)
    if name.lower() not in stored:
        raise _unknown("table of your own", name, stored)
    log.backend.delete(stored[name.lower()].key)
    _publish(log)


def warn_of_old_name(log: Log, old: str) -> None:
    """A rename leaves the team's tables as they are, so their rows no longer join."""
    if not stored_tables(log.backend):
        return
    with catalog.connect(log.backend) as connection:
        for table in (row["name"] for row in results.dicts(connection, _WITH_RUNS)):
            if results.dicts(connection, f"FROM {identifier(table)} WHERE run::VARCHAR = {literal(old)} LIMIT 1"):
                remedy = f"Correct it with `warphouse save-table {table} --replace --sql ...`"
                warnings.warn(f"your table {table} still names the run {old!r}. {remedy}", stacklevel=3)


def _publish(log: Log) -> None:
    """The stock shell sees the change only once the catalog has it."""
    log.refresh()
    catalog.publish(log)
