"""Builds the units that an index lacks, and drops those that the snapshot no longer has."""

from collections.abc import Sequence
from typing import NamedTuple

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from warphouse._derive import stages
from warphouse._derive.filing import UNIT_COLUMN, Result, with_units, without_unused_text
from warphouse._derive.index import Built, DerivedFile, Index, Shelf
from warphouse._derive.inputs import Inputs, Wanted, table_of
from warphouse._derive.ordering import in_order_of_need
from warphouse._derive.places import Places
from warphouse._derive.progress import Progress
from warphouse._derive.registry import (
    DERIVATIONS,
    Derivation,
    Scope,
    builtin_tools_view,
    macros_called,
    versioned_names,
)
from warphouse._derive.units import Unit, Units
from warphouse._store.engine import closing_unawaited, engine, limit_memory, with_enough_memory
from warphouse._store.log import Snapshot
from warphouse._store.parquet import distinct_ids, encode, unite
from warphouse._store.rewrite import small_batches
from warphouse._system.hashing import checksum
from warphouse._system.parallel import in_threads, worker_count
from warphouse.errors import StoreError
from warphouse.schema._statements import category_statements

# DuckDB spills to disk beyond this, so that deriving a long run takes no more memory than reading it.
_MEGABYTES_PER_THREAD = 200
_LISTED_RUNS = 3
_LEAST_SHARED_LOAD = 0.01  # Of a batch. With less, handing a statement to several threads costs more than it saves.
_SHARED_KEYS = {"run": pa.string(), "kernel_key": pa.string(), "sharing": pa.int32()}
_NO_ROOM_REMEDY = "Check the space in the temporary folder (TMPDIR)"
_DAMAGE_REMEDY = "`warphouse verify` names missing and corrupt files, and `warphouse remove` removes a run"


class _Change(NamedTuple):
    """What one derivation has, and what it lacks."""

    kept: set[int]  # Units.
    kept_files: list[DerivedFile]  # They may also hold units that are gone.
    missing: list[Unit]


class Builder:
    """Brings `index` up to a snapshot. New files go on `shelf`."""

    def __init__(self, snapshot: Snapshot, places: Places, shelf: Shelf, index: Index) -> None:
        self._places, self._shelf, self._index = places, shelf, index
        self._threads = worker_count()
        self._database = engine()
        self._inputs = Inputs(self._database, snapshot, places)
        self._units = Units(snapshot, self._inputs.query_whole)
        self._is_large = False  # Whether what is missing fills more than one batch.

    def build(self, present: set[str]) -> None:
        """`present` is the derived files that exist."""
        with closing_unawaited(self._database):
            categories = category_statements(self._places.own_rules)
            self._database.execute(";".join([builtin_tools_view(), *macros_called(), *categories]))
            limit_memory(self._database, _MEGABYTES_PER_THREAD * max(self._threads, 2))
            load = self._missing_load(present)
            self._database.execute(f"SET threads = {1 if load < _LEAST_SHARED_LOAD else self._threads}")
            self._is_large = load > 1
            progress = Progress(self._shelf, self._index, is_shown=self._is_large)

            def update(derivation: Derivation) -> None:
                self._update(derivation, self._change(derivation, present), progress)

            # Two derivations of a large load would each hold their arrays, and one already keeps every core busy.
            in_order_of_need(update, DERIVATIONS, 1 if self._is_large else self._threads)

    def _missing_load(self, present: set[str]) -> float:
        """What is to be built, in batches. The first derivation and the last stand for the others."""
        listed_early = [each for each in DERIVATIONS if each.scope in (Scope.SOURCE, Scope.RUN)]
        changes = (self._change(each, present) for each in (listed_early[0], listed_early[-1]))
        return max(self._units.load_of(change.missing) for change in changes)

    def _key(self, derivation: Derivation) -> str:
        return versioned_names(self._places.own_rules)[derivation.name]

    def _change(self, derivation: Derivation, present: set[str]) -> _Change:
        built = self._index.built.get(self._key(derivation), Built())
        wanted = {unit.id: unit for unit in self._units.of(derivation.scope)}
        lost = {unit for file in built.files if file.path not in present for unit in file.sources}
        kept = wanted.keys() & set(built.units) - lost
        files = [file for file in built.files if not kept.isdisjoint(file.sources)]
        return _Change(kept, files, [unit for unit in wanted.values() if unit.id not in kept])

    def _update(self, derivation: Derivation, change: _Change, progress: Progress) -> None:
        files = [self._with_only(change.kept, file) for file in change.kept_files]
        units, wanted = set(change.kept), len(change.kept) + len(change.missing)
        place = f"{derivation.name} ({DERIVATIONS.index(derivation) + 1} of {len(DERIVATIONS)})"

        def note() -> None:
            how_far = f"{place}, {len(units):,} of {wanted:,} done"
            progress.note(self._key(derivation), Built(sorted(units), list(files)), how_far)

        for number, batch in enumerate(self._units.in_batches(change.missing)):
            if number:
                note()
            files += self._build_batch(derivation, batch)
            units.update(unit.id for unit in batch)
        files = self._merged(files)
        note()
        for table in derivation.tables:
            self._inputs.derived[table] = [file for file in files if file.table == table]

    def _with_only(self, units: set[int], file: DerivedFile) -> DerivedFile:
        if units.issuperset(file.sources):
            return file
        rows = self._inputs.read(file)
        is_kept = pc.is_in(rows[UNIT_COLUMN], pa.array(units.intersection(file.sources), pa.int64()))
        return self._write(file.table, rows.filter(is_kept))

    def _merged(self, files: list[DerivedFile]) -> list[DerivedFile]:
        for batch in small_batches(files, thorough=False):
            table = batch[0].table
            merged = self._write(table, unite(table, [self._inputs.read(file) for file in batch]))
            files = [*(file for file in files if file not in batch), merged]
        return files

    def _write(self, table: str, rows: pa.Table) -> DerivedFile:
        data, path = encode(rows), self._shelf.new_path(table)
        self._shelf.backend.put(path, data)
        units = distinct_ids(rows[UNIT_COLUMN])
        runs = sorted(pc.unique(rows["run"]).to_pylist())
        return DerivedFile(path, table, rows.num_rows, len(data), checksum(data), units, tuple(runs))

    def _build_batch(self, derivation: Derivation, batch: Sequence[Unit]) -> list[DerivedFile]:
        try:
            return with_enough_memory(self._database, lambda: self._run(derivation, batch))
        except duckdb.InterruptException:
            raise KeyboardInterrupt from None
        except (duckdb.Error, OSError) as error:
            # DuckDB's own errors also come through an Arrow stream as an OSError, but without a number.
            is_from_disk = isinstance(error, OSError) and error.errno is not None
            runs = ", ".join(sorted({unit.run for unit in batch})[:_LISTED_RUNS])
            remedy = _NO_ROOM_REMEDY if is_from_disk else _DAMAGE_REMEDY
            raise StoreError(f"cannot derive the {derivation.name} of {runs}: {error}\n{remedy}") from error

    def _run(self, derivation: Derivation, batch: Sequence[Unit]) -> list[DerivedFile]:
        wanted = Wanted.by(batch)
        if derivation.only_with and not self._inputs.files(derivation.only_with, wanted):
            return []
        if all(len(unit.sources) < derivation.least_sources for unit in batch):
            return []
        has_keys = derivation.scope is Scope.RUN_AND_SHARED_KEYS
        shared_keys = table_of(self._units.shared_keys, _SHARED_KEYS) if has_keys else None

        def write(result: Result) -> DerivedFile:
            if self._is_large:
                _release_freed_memory()
            table, rows = result
            rows = with_units(rows, batch, derivation.key)
            # Removing a run rewrites only the files that have its rows, so no other may hold its names.
            if len(wanted.runs) > 1 and len(pc.unique(rows["run"])) < len(wanted.runs):
                rows = without_unused_text(rows)
            return self._write(table, rows)

        inputs = self._inputs.schema_with(derivation.reads, wanted)
        with self._database.cursor() as connection, stages.own_schema(connection, derivation, inputs):
            results = stages.run_stages(connection, derivation, batch, shared_keys)
            files = ((table, rows) for table, rows in results if rows.num_rows)
            return list(in_threads(write, files, self._threads))


def _release_freed_memory() -> None:
    """Allocators keep what each thread has freed, and another thread's arrays would come on top of that."""
    pa.default_memory_pool().release_unused()
    pa.system_memory_pool().release_unused()
