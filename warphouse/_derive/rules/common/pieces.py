"""Reads a derivation's tables on several threads, a bounded piece at a time."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple, TypeVar

import pyarrow as pa
from duckdb import DuckDBPyConnection

from warphouse._parallel import in_threads
from warphouse.schema._statements import literal

_Result = TypeVar("_Result")


class Tables:
    """Each query has a cursor of its own, so that any thread may ask, and several results may be open at once."""

    def __init__(self, connection: DuckDBPyConnection) -> None:
        self._connection = connection
        settings = "SELECT current_setting('threads'), current_setting('search_path')"
        [(self.threads, self._search_path)] = connection.execute(settings).fetchall()

    @contextmanager
    def cursor(self) -> Iterator[DuckDBPyConnection]:
        with self._connection.cursor() as cursor:
            cursor.execute(f"SET search_path = {literal(self._search_path)}")
            yield cursor

    def rows(self, query: str) -> pa.Table:
        with self.cursor() as cursor:
            return cursor.sql(query).to_arrow_table()


class Pieces(NamedTuple):
    """The rows of a query, which may be read several times."""

    tables: Tables
    query: str
    size: int

    def map(self, function: Callable[[pa.RecordBatch], _Result]) -> Iterator[_Result]:
        with self.tables.cursor() as cursor:
            yield from in_threads(function, cursor.sql(self.query).to_arrow_reader(self.size), self.tables.threads)
