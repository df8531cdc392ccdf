"""Changes to stored rows. Files never change, so each replaces files with new ones in a commit."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from warphouse._store.backend import Backend
from warphouse._store.log import Commit, DataFile, Snapshot, Source
from warphouse._store.parquet import read_file, write_file, write_pieces

_MERGED_ROWS = 1 << 20
_MERGED_BYTES = 8 << 20
_FAN_IN = 8


def _relabelled(rows: pa.Table, changed: Mapping[int, Source]) -> pa.Table:
    listed = rows.to_pylist()
    for row in listed:
        if source := changed.get(row["source_id"]):
            row |= {"path": source.path, "tags": sorted(source.tags.items())}
    return pa.Table.from_pylist(listed, rows.schema)


def change_sources(
    backend: Backend, snapshot: Snapshot, commit: Commit, removed: Collection[int], changed: Mapping[int, Source]
) -> None:
    """Extend a commit so that it removes some sources from every table, and gives others new tags or paths."""
    gone = set(removed)
    commit.remove_sources += sorted(gone)
    commit.add_sources += changed.values()
    for file in snapshot.files.values():
        relabel = file.table == "_sources" and not changed.keys().isdisjoint(file.sources)
        if relabel or not gone.isdisjoint(file.sources):
            commit.remove_files.append(file.path)
            if not gone.issuperset(file.sources):
                rows = read_file(backend, file)
                rows = rows.filter(pc.invert(pc.is_in(rows["source_id"], pa.array(gone, pa.int64()))))
                commit.add_files.append(
                    write_file(backend, file.table, _relabelled(rows, changed) if relabel else rows)
                )


def rename_sources(backend: Backend, snapshot: Snapshot, commit: Commit, renamed: Sequence[Source]) -> None:
    """Extend a commit so that the rows of these sources, which are of one run, have that run's name in every table."""
    ids = {source.id for source in renamed}
    commit.add_sources += renamed
    for file in snapshot.files.values():
        if ids.isdisjoint(file.sources):
            continue
        rows = read_file(backend, file)
        is_renamed = pc.is_in(rows["source_id"], pa.array(ids, pa.int64()))
        runs = pc.if_else(is_renamed, renamed[0].run, rows["run"].cast(pa.string()))
        rows = rows.set_column(rows.column_names.index("run"), "run", runs)
        commit.remove_files.append(file.path)
        commit.add_files.append(write_pieces(backend, file.table, [rows]))


def _batches(files: list[DataFile]) -> Iterator[list[DataFile]]:
    batch: list[DataFile] = []
    rows = size = 0
    for file in files:
        if batch and (rows + file.rows > _MERGED_ROWS or size + file.size > _MERGED_BYTES):
            yield batch
            batch, rows, size = [], 0, 0
        batch.append(file)
        rows, size = rows + file.rows, size + file.size
    yield batch


def small_batches(files: Iterable[DataFile], thorough: bool) -> list[list[DataFile]]:
    """Files worth merging. Unless `thorough`, only like sizes and only once enough have gathered, so that a row is
    rewritten a few times in its life and an ingest does a bounded amount of it."""
    tiers: defaultdict[tuple[str, int], list[DataFile]] = defaultdict(list)
    for file in files:
        share = max(file.rows / _MERGED_ROWS, file.size / _MERGED_BYTES)
        if share <= (1 / 2 if thorough else 1 / _FAN_IN):
            tiers[file.table, 0 if thorough else sum(share > _FAN_IN**-power for power in (2, 3))].append(file)
    if thorough:
        return [batch for tier in tiers.values() for batch in _batches(tier) if len(batch) > 1]
    return [next(_batches(tier)) for tier in tiers.values() if len({file.sources for file in tier}) >= _FAN_IN]


def merge(backend: Backend, batch: list[DataFile]) -> DataFile:
    return write_pieces(backend, batch[0].table, [read_file(backend, file) for file in batch])
