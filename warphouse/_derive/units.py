"""Lists the units of each scope. A unit's id is a hash of all that it is built from."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import msgspec

from warphouse._derive.registry import RULES, Scope
from warphouse._store.log import Snapshot
from warphouse._system.hashing import bytes_id, make_id

_BATCH_ROWS = 1 << 22
_BATCH_UNITS = 1024


class Unit(NamedTuple):
    id: int
    run: str
    source_id: int | None  # The source or the capture; None for a run.
    sources: Sequence[int]  # The sources whose rows it reads.


class Units:
    """`query` runs SQL over the whole of one derived table."""

    def __init__(self, snapshot: Snapshot, query: Callable[[str, str], list[Any]]) -> None:
        self._snapshot, self._query = snapshot, query
        # With its reader's version, its options and its tags, since each changes what is derived from it.
        self._states = {source.id: bytes_id(msgspec.json.encode(source)) for source in snapshot.sources.values()}

    def of(self, scope: Scope) -> list[Unit]:
        if scope is Scope.SOURCE:
            return [self._unit(source.run, source.id, [source.id]) for source in self._snapshot.sources.values()]
        if scope is Scope.CAPTURE:
            return self._captures
        shared = self._shared_keys_by_run() if scope is Scope.RUN_AND_SHARED_KEYS else {}
        runs = defaultdict(list)
        for source in self._snapshot.sources.values():
            runs[source.run].append(source.id)
        return [self._unit(run, None, sources, repr(shared.get(run))) for run, sources in runs.items()]

    def _unit(self, run: str, source_id: int | None, sources: Sequence[int], context: str = "") -> Unit:
        states = sorted(self._states[source] for source in sources)
        return Unit(make_id(source_id, context, *states), run, source_id, sources)

    @cached_property
    def shared_keys(self) -> list[tuple[str, str, int]]:
        """Rows of run, kernel key and how many parts of a name it takes to tell that key's kernels apart."""
        return self._query("_spellings", (RULES / "kernels" / "shared_keys.sql").read_text(encoding="utf-8"))

    def _shared_keys_by_run(self) -> dict[str, list[tuple[str, int]]]:
        by_run = defaultdict(list)
        for run, key, sharing in self.shared_keys:
            by_run[run].append((key, sharing))
        return by_run

    @cached_property
    def _captures(self) -> list[Unit]:
        listed = "SELECT run, source_id, sources, code_sources, context FROM _capture_inputs"
        units = []
        for run, capture, sources, code_sources, context in self._query("_capture_inputs", listed):
            # The context holds a hash of the code, so another copy of the same code changes nothing.
            unit = self._unit(run, capture, sources, context)
            units.append(unit._replace(sources=[*sources, *code_sources]))
        return units

    @cached_property
    def _rows(self) -> defaultdict[int, float]:
        rows: defaultdict[int, float] = defaultdict(float)
        for file in self._snapshot.files.values():
            for source in file.sources:
                rows[source] += file.rows / len(file.sources)
        return rows

    def _rows_of(self, unit: Unit) -> float:
        """About how many stored rows it reads."""
        return sum(self._rows[source] for source in unit.sources)

    def load_of(self, units: Sequence[Unit]) -> float:
        """How many batches they fill."""
        return max(len(units) / _BATCH_UNITS, sum(map(self._rows_of, units)) / _BATCH_ROWS)

    def in_batches(self, units: Sequence[Unit]) -> Iterator[list[Unit]]:
        """Small units are built together, which saves time. The size of a batch bounds memory."""
        batch: list[Unit] = []
        batch_rows = 0.0
        for unit in sorted(units, key=lambda each: (each.run, each.id)):
            rows = self._rows_of(unit)
            if batch and (batch_rows + rows > _BATCH_ROWS or len(batch) == _BATCH_UNITS):
                yield batch
                batch, batch_rows = [], 0
            batch.append(unit)
            batch_rows += rows
        if batch:
            yield batch
