"""Runs SQL, and hands its rows out as Arrow or polars."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from warphouse.errors import QueryError
from warphouse.schema._statements import identifier, literal

if TYPE_CHECKING:
    import polars as pl
    import pyarrow as pa
    from duckdb import DuckDBPyConnection, DuckDBPyRelation

_BATCH_ROWS = 1 << 17
_REMEDIES = {
    ".parquet": "`warphouse verify` names missing and corrupt files",
    '"query" does not support lateral': "To run a query on many runs, write FROM each_run('NAME', 'KEY=VALUE')",
}


@contextmanager
def query_errors() -> Iterator[None]:
    import duckdb

    try:
        yield
    except duckdb.InterruptException:
        raise KeyboardInterrupt from None
    except RuntimeError as error:
        if str(error) == "Query interrupted":
            raise KeyboardInterrupt from None
        raise
    except duckdb.Error as error:
        message = str(error).replace("Candidate bindings:", "Did you mean:")
        remedies = [remedy for sign, remedy in _REMEDIES.items() if sign in message]
        raise QueryError("\n".join([message, *remedies])) from error


def execute(connection: DuckDBPyConnection, sql: str, parameters: Mapping[str, Any] | None = None) -> DuckDBPyRelation:
    """The rows of the last statement. One that has none, such as CREATE, gives an empty result."""
    with query_errors():
        result = connection.sql(sql, params=dict(parameters)) if parameters else connection.sql(sql)
        return connection.sql("SELECT true AS success LIMIT 0") if result is None else result


def cursor(connection: DuckDBPyConnection, sql: str, parameters: Mapping[str, Any] | None = None) -> DuckDBPyConnection:
    """Like `execute`, for fetching Python values, which needs no Arrow."""
    with query_errors():
        result = connection.execute(sql, dict(parameters)) if parameters else connection.execute(sql)
    if result is None or result.description is None:
        raise QueryError("the SQL has no statement")
    return result


def dicts(
    connection: DuckDBPyConnection, sql: str, parameters: Mapping[str, Any] | None = None
) -> list[dict[str, Any]]:
    result = cursor(connection, sql, parameters)
    names = [column[0] for column in result.description]
    with query_errors():
        return [dict(zip(names, row, strict=True)) for row in result.fetchall()]


def sibling(connection: DuckDBPyConnection) -> DuckDBPyConnection:
    """A cursor for another thread. It finds the same relations, which a plain cursor does not."""
    search_path = dicts(connection, "SELECT current_setting('search_path') AS path")[0]["path"]
    return cursor(connection.cursor(), f"SET search_path = {literal(search_path)}")


def run_together(connection: DuckDBPyConnection, one: str, other: str) -> None:
    """For statements whose time is mostly planning, for which DuckDB uses one core each."""
    from concurrent.futures import ThreadPoolExecutor

    with sibling(connection) as second, ThreadPoolExecutor(1) as thread:
        started = thread.submit(cursor, second, other)
        try:
            cursor(connection, one)
            started.result()
        finally:
            second.interrupt()


def batches(result: DuckDBPyRelation, rows: int = _BATCH_ROWS) -> pa.RecordBatchReader:
    """A sum of BIGINTs is a HUGEINT, which would arrive as a decimal in which 45 / 1000 is 0. Hand out int64."""
    import pyarrow as pa

    wide = [str(column[1]) in ("HUGEINT", "UHUGEINT") for column in result.description]
    with query_errors():
        reader = result.to_arrow_reader(rows)
    schema = pa.schema(f.with_type(pa.int64()) if narrow else f for f, narrow in zip(reader.schema, wide, strict=True))

    def cast() -> Iterator[pa.RecordBatch]:
        try:
            for batch in reader:
                yield batch.cast(schema) if any(wide) else batch
        except (OSError, pa.ArrowException) as error:
            hint = ". Cast an integer beyond 64 bits to DOUBLE" if any(wide) else ""
            raise QueryError(f"{error}{hint}") from error

    return pa.RecordBatchReader.from_batches(schema, cast())


def frame(result: DuckDBPyRelation) -> pl.DataFrame:
    import polars as pl

    return pl.DataFrame(batches(result).read_all())


def lazy_frame(connection: DuckDBPyConnection, sql: str) -> pl.LazyFrame:
    import polars as pl
    from polars.io.plugins import register_io_source

    def read(
        columns: list[str] | None, predicate: pl.Expr | None, limit: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        # A cursor of its own for each execution, since polars runs both sides of a self-join at once.
        with connection.cursor() as own:
            needed = dict.fromkeys([*(columns or ()), *(() if predicate is None else predicate.meta.root_names())])
            selected = ", ".join(map(identifier, needed)) if columns else "*"
            limited = "" if limit is None else f" LIMIT {limit}"
            for batch in batches(execute(own, f"SELECT {selected} FROM ({sql}){limited}")):
                rows = pl.DataFrame(batch)
                yield (rows if predicate is None else rows.filter(predicate)).select(columns or pl.all())

    return register_io_source(read, schema=frame(execute(connection, f"FROM ({sql}) LIMIT 0")).schema)
