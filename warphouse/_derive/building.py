"""Builds the units that an index lacks, and drops those that the snapshot no longer has."""

import threading
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from warphouse._derive import steps
from warphouse._derive.filing import UNIT_COLUMN, Result, with_units
from warphouse._derive.index import Built, DerivedFile, Index, Shelf
from warphouse._derive.places import Places
from warphouse._derive.registry import DERIVATIONS, Derivation, Scope, builtin_tools_view, versioned_names
from warphouse._derive.scheduling import Work, run_in_order
from warphouse._derive.units import Unit, Units
from warphouse._hashing import checksum, make_id
from warphouse._parallel import in_threads, worker_count
from warphouse._store.engine import engine
from warphouse._store.log import DataFile, Snapshot
from warphouse._store.parquet import distinct_ids, encode, read_file, unite
from warphouse._store.rewrite import small_batches
from warphouse.errors import StoreError
from warphouse.schema._arrow import arrow_schema
from warphouse.schema._definitions import scalar_macros, tables, views
from warphouse.schema._statements import category_statements, literal, rows_of_files

# DuckDB spills to disk beyond this, so that deriving a long run takes no more memory than reading it.
_MEGABYTES_PER_THREAD = 200
# Planning a scan of Parquet takes longer than loading a table of this size, and most are scanned several times.
_LOADED_ROWS = 20_000
# Below this, a derivation spends most of its time planning. It needs no threads.
_ONE_THREAD_ROWS = 100_000
# Each thread comes with memory, so more threads allow a larger derivation beside the others.
_SMALL_ROWS_PER_THREAD = 50_000
_LISTED_RUNS = 3


class _Change(NamedTuple):
    """What one derivation has, and what it lacks."""

    kept: set[int]  # Units.
    kept_files: list[DerivedFile]  # They may also hold units that are gone.
    missing: list[Unit]


class Builder:
    """Brings `index` up to a snapshot. New files go on `shelf`."""

    def __init__(self, snapshot: Snapshot, places: Places, shelf: Shelf, index: Index) -> None:
        self._snapshot, self._places, self._shelf, self._index = snapshot, places, shelf, index
        self._units = Units(snapshot, self._query_whole)
        self._derived: dict[str, list[DerivedFile]] = {}
        self._loaded: set[str] = set()  # The tables of the schema `loaded`.
        self._loading = threading.Lock()
        self._threads = worker_count()
        self._database = engine()

    def build(self, present: set[str]) -> None:
        """`present` is the derived files that exist."""
        with self._database:
            macros = [*category_statements(self._places.own_rules), *(macro.sql for macro in scalar_macros())]
            self._database.execute(";".join([builtin_tools_view(), *macros]))
            self._database.execute("CREATE SCHEMA loaded")
            self._database.execute(f"SET memory_limit = '{_MEGABYTES_PER_THREAD * max(self._threads, 2)}MB'")
            self._database.execute("SET threads = 1")
            run_in_order(DERIVATIONS, lambda derivation: self._plan(derivation, present), self._threads)

    def _plan(self, derivation: Derivation, present: set[str]) -> Work:
        change = self._change(derivation, present)
        rows = self._rows_read(derivation, change.missing)

        def update() -> None:
            if rows >= _ONE_THREAD_ROWS:
                with self._database.cursor() as connection:
                    connection.execute(f"SET threads = {self._threads}")
            self._update(derivation, change)

        return Work(update, is_large=rows >= _SMALL_ROWS_PER_THREAD * self._threads)

    def _key(self, derivation: Derivation) -> str:
        return versioned_names(self._places.own_rules)[derivation.name]

    def _change(self, derivation: Derivation, present: set[str]) -> _Change:
        built = self._index.built.get(self._key(derivation), Built())
        wanted = {unit.id: unit for unit in self._units.of(derivation.scope)}
        lost = {unit for file in built.files if file.path not in present for unit in file.sources}
        kept = wanted.keys() & set(built.units) - lost
        files = [file for file in built.files if not kept.isdisjoint(file.sources)]
        return _Change(kept, files, [unit for unit in wanted.values() if unit.id not in kept])

    def _rows_read(self, derivation: Derivation, units: Sequence[Unit]) -> float:
        """Each count may be too high: one includes tables that it does not read, and one the rows of other units."""
        runs, sources = _runs_and_sources(units)
        if not any(self._files_with(table, runs, sources) for table in derivation.large_with or derivation.reads):
            return 0
        files = (file for table in derivation.reads for file in self._files_with(table, runs, sources))
        return min(sum(map(self._units.rows, units)), sum(file.rows for file in files))

    def _update(self, derivation: Derivation, change: _Change) -> None:
        files = [self._with_only(change.kept, file) for file in change.kept_files]
        for batch in self._units.in_batches(change.missing):
            files += self._build_batch(derivation, batch)
        files = self._merged(files)
        self._index.built[self._key(derivation)] = Built(
            sorted([*change.kept, *(unit.id for unit in change.missing)]), files
        )
        self._derived |= {table: [file for file in files if file.table == table] for table in derivation.tables}

    def _with_only(self, units: set[int], file: DerivedFile) -> DerivedFile:
        if units.issuperset(file.sources):
            return file
        rows = self._read(file)
        is_kept = pc.is_in(rows[UNIT_COLUMN], pa.array(units.intersection(file.sources), pa.int64()))
        return self._write(file.table, rows.filter(is_kept))

    def _merged(self, files: list[DerivedFile]) -> list[DerivedFile]:
        for batch in small_batches(files, thorough=False):
            table = batch[0].table
            merged = self._write(table, unite(table, [self._read(file) for file in batch]))
            files = [*(file for file in files if file not in batch), merged]
        return files

    def _read(self, file: DataFile) -> pa.Table:
        return read_file(self._places.holder(file), file)

    def _write(self, table: str, rows: pa.Table) -> DerivedFile:
        data, path = encode(rows), self._shelf.new_path(table)
        self._shelf.backend.put(path, data)
        units = distinct_ids(rows[UNIT_COLUMN])
        runs = sorted(pc.unique(rows["run"]).to_pylist())
        return DerivedFile(path, table, rows.num_rows, len(data), checksum(data), units, tuple(runs))

    def _build_batch(self, derivation: Derivation, batch: Sequence[Unit]) -> list[DerivedFile]:
        try:
            try:
                return self._run(derivation, batch)
            except duckdb.OutOfMemoryException:  # A few operators cannot spill.
                with self._database.cursor() as connection:
                    connection.execute("RESET memory_limit")
                return self._run(derivation, batch)
        except duckdb.InterruptException:
            raise KeyboardInterrupt from None
        except OSError as error:
            raise StoreError(
                f"cannot derive the {derivation.name}: {error}. Check the space in the temporary folder (TMPDIR)"
            ) from error
        except duckdb.Error as error:
            runs = ", ".join(sorted({unit.run for unit in batch})[:_LISTED_RUNS])
            raise StoreError(
                f"cannot derive the {derivation.name} of {runs}: {error}\n"
                "`warphouse verify` names missing and corrupt files, and `warphouse remove` removes a run"
            ) from error

    def _run(self, derivation: Derivation, batch: Sequence[Unit]) -> list[DerivedFile]:
        runs, sources = _runs_and_sources(batch)
        if derivation.only_with and not self._files_with(derivation.only_with, runs, sources):
            return []
        has_keys = derivation.scope is Scope.RUN_AND_SHARED_KEYS
        shared_keys = _shared_keys_table(self._units.shared_keys) if has_keys else None

        def write(result: Result) -> DerivedFile:
            table, rows = result
            return self._write(table, with_units(rows, batch, derivation.key))

        with self._database.cursor() as connection, steps.own_schema(connection, derivation):
            connection.execute(";".join(self._restricted(name, runs, sources) for name in derivation.reads))
            results = steps.run_steps(connection, derivation, batch, shared_keys)
            files = ((table, rows) for table, rows in results if rows.num_rows)
            return list(in_threads(write, files, self._threads))

    def _files_with(self, table: str, runs: Collection[str], sources: set[int]) -> Sequence[DataFile]:
        if table in self._derived:
            return [file for file in self._derived[table] if any(run in runs for run in file.runs)]
        return [file for file in self._snapshot.of_table(table) if not sources.isdisjoint(file.sources)]

    def _restricted(self, name: str, runs: Collection[str], sources: set[int]) -> str:
        """A view of a table that holds only these sources' rows, and opens no file without any."""
        if name not in tables():
            return f"CREATE TEMP VIEW {name} WITH (defer_binding) AS {views()[name].sql}\n"
        files = self._files_with(name, runs, sources)
        rows = self._rows_of(name, files)
        held = {source for file in files for source in file.sources}
        if name in self._derived or not held <= sources:
            of_runs = f"run IN ({', '.join(map(literal, runs))})"
            rows = f"FROM ({rows}) WHERE {of_runs} AND source_id IN ({', '.join(map(str, sources))})"
        elif len(held) == 1:  # Nearly every join is on this column, which then need not be read.
            rows = f"SELECT * REPLACE ({min(held)}::BIGINT AS source_id) FROM ({rows})"
        return f"CREATE TEMP VIEW {name} WITH (defer_binding) AS {rows}"

    def _rows_of(self, table: str, files: Sequence[DataFile]) -> str:
        with self._loading:
            if sum(file.rows for file in files) <= _LOADED_ROWS:
                return f"FROM {self._load(table, files)}"
            self._places.fetch(files)
        return rows_of_files(table, [self._places.local_path(file) for file in files])

    def _load(self, table: str, files: Sequence[DataFile]) -> str:
        """The name of a table that holds the rows of these files."""
        name = f"loaded.{table}_{make_id(*(file.path for file in files)):016x}"
        if name not in self._loaded:
            schema = arrow_schema(table)
            pieces = [self._read(file).select(schema.names) for file in files]
            with self._database.cursor() as connection:
                connection.register("_given", pa.concat_tables(pieces) if pieces else schema.empty_table())
                connection.execute(f"CREATE TABLE {name} AS FROM _given")
            self._loaded.add(name)
        return name

    def _query_whole(self, table: str, sql: str) -> list[Any]:
        with self._database.cursor() as connection:
            try:
                connection.execute(f"CREATE TEMP VIEW {table} AS {self._rows_of(table, self._derived[table])}")
                return connection.execute(sql).fetchall()
            except duckdb.Error as error:
                raise StoreError(f"{error}\n`warphouse verify` names missing and corrupt files") from error


def _runs_and_sources(units: Sequence[Unit]) -> tuple[set[str], set[int]]:
    return {unit.run for unit in units}, {source for unit in units for source in unit.sources}


def _shared_keys_table(rows: Sequence[tuple[str, str, int]]) -> pa.Table:
    schema = pa.schema({"run": pa.string(), "kernel_key": pa.string(), "sharing": pa.int32()})
    return pa.Table.from_pylist([dict(zip(schema.names, row, strict=True)) for row in rows], schema)
