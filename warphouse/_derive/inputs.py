"""Shows a derivation the stored tables that it reads, with only the rows of the sources that it is built for."""

import threading
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import duckdb
import pyarrow as pa

from warphouse._derive.index import DerivedFile
from warphouse._derive.places import Places
from warphouse._derive.registry import HOLDINGS, views_read
from warphouse._derive.units import Unit
from warphouse._store.log import DataFile, Snapshot
from warphouse._store.parquet import read_file
from warphouse._system.hashing import make_id
from warphouse.errors import StoreError
from warphouse.schema._definitions import tables
from warphouse.schema._statements import literal, rows_of_files

# Every statement that reads a view opens its files again, which takes longer than copying a small table once.
_MOST_COPIED_ROWS = 5000


class Wanted(NamedTuple):
    runs: frozenset[str]
    sources: frozenset[int]

    @classmethod
    def by(cls, units: Sequence[Unit]) -> "Wanted":
        return cls(frozenset(unit.run for unit in units), frozenset(each for unit in units for each in unit.sources))


def add_table(connection: duckdb.DuckDBPyConnection, name: str, rows: pa.Table, is_new: bool = True) -> None:
    connection.register("_given", rows)
    connection.execute(f"CREATE TABLE {name} AS FROM _given" if is_new else f"INSERT INTO {name} FROM _given")


def table_of(rows: Iterable[Sequence[object]], columns: Mapping[str, pa.DataType]) -> pa.Table:
    return pa.Table.from_pylist([dict(zip(columns, row, strict=True)) for row in rows], pa.schema(columns))


class Inputs:
    def __init__(self, database: duckdb.DuckDBPyConnection, snapshot: Snapshot, places: Places) -> None:
        self._database, self._snapshot, self._places = database, snapshot, places
        self.derived: dict[str, list[DerivedFile]] = {}  # The files of each derived table that is complete.
        self._provided: dict[str, set[str]] = {}  # The tables of each schema.
        self._providing = threading.Lock()
        self._everything = Wanted(frozenset(snapshot.runs()), frozenset(snapshot.sources))

    def files(self, table: str, wanted: Wanted) -> Sequence[DataFile]:
        """Those that may hold wanted rows."""
        if table in self.derived:
            return [file for file in self.derived[table] if not wanted.runs.isdisjoint(file.runs)]
        return [file for file in self._snapshot.of_table(table) if not wanted.sources.isdisjoint(file.sources)]

    def read(self, file: DataFile) -> pa.Table:
        return read_file(self._places.holder(file), file)

    def schema_with(self, names: Iterable[str], wanted: Wanted) -> str:
        """The name of a schema that holds these tables and views. Derivations of the same sources share it."""
        schema = f"inputs_{make_id(*sorted(wanted.sources)):016x}"
        with self._providing, self._database.cursor() as connection:
            connection.execute(f"CREATE SCHEMA IF NOT EXISTS {schema}; SET search_path = '{schema},main'")
            provided = self._provided.setdefault(schema, set())
            for name in names:
                if name not in provided:
                    self._provide(connection, name, wanted)
                    provided.add(name)
        return schema

    def _provide(self, connection: duckdb.DuckDBPyConnection, name: str, wanted: Wanted) -> None:
        if name == HOLDINGS:
            add_table(connection, name, self._holdings(wanted))
            return
        if name not in tables():
            connection.execute(f"CREATE TABLE {name} AS {views_read()[name]}")
            return
        files = self.files(name, wanted)
        if not files:
            connection.execute(f"CREATE VIEW {name} AS {rows_of_files(name, [])}")
        elif sum(file.rows for file in files) <= _MOST_COPIED_ROWS:
            connection.execute(f"CREATE TABLE {name} AS {self._scan(name, files, wanted)}")
        else:
            connection.execute(f"CREATE VIEW {name} WITH (defer_binding) AS {self._scan(name, files, wanted)}")

    def _holdings(self, wanted: Wanted) -> pa.Table:
        files = self._snapshot.files.values()
        held = {(source, file.table) for file in files for source in wanted.sources.intersection(file.sources)}
        return table_of(held, {"source_id": pa.int64(), "table_name": pa.string()})

    def _scan(self, table: str, files: Sequence[DataFile], wanted: Wanted) -> str:
        self._places.check(files)  # DuckDB ignores Parquet's own checksums.
        rows = rows_of_files(table, [self._places.local_path(file) for file in files])
        # A derived file lists its units, and not its sources.
        is_derived = table in self.derived
        held = self._everything.sources if is_derived else {source for file in files for source in file.sources}
        if not held <= wanted.sources:
            of_runs = f"run IN ({', '.join(map(literal, wanted.runs))})"
            return f"FROM ({rows}) WHERE {of_runs} AND source_id IN ({', '.join(map(str, wanted.sources))})"
        if len(held) == 1:  # Nearly every join is on this column, which then need not be read.
            return f"SELECT * REPLACE ({min(held)}::BIGINT AS source_id) FROM ({rows})"
        return rows

    def query_whole(self, table: str, sql: str) -> list[Any]:
        """Runs SQL over one derived table, with the rows of every source."""
        try:
            schema = self.schema_with([table], self._everything)
            with self._database.cursor() as connection:
                return connection.execute(f"SET search_path = '{schema}'; {sql}").fetchall()
        except duckdb.Error as error:
            raise StoreError(f"{error}\n`warphouse verify` names missing and corrupt files") from error
