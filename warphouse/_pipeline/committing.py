"""Decides, against the newest snapshot, what a batch of read files changes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import msgspec

from warphouse._pipeline.discovery import printable
from warphouse._pipeline.survey import Surveyed
from warphouse._store.log import Commit, DataFile, Log, Snapshot, Source

if TYPE_CHECKING:
    from warphouse._pipeline.tasks import Rows


def by_run(snapshot: Snapshot, runs: Collection[str]) -> defaultdict[str, list[Source]]:
    stored: defaultdict[str, list[Source]] = defaultdict(list)
    for source in snapshot.sources.values():
        if source.run in runs:
            stored[source.run].append(source)
    return stored


def as_source(file: Surveyed) -> Source:
    found, run, tags, _ = file.candidate
    return Source(file.source_id, run, printable(found.path), printable(found.origin), file.content_hash, tags)


def clash(files: Sequence[Surveyed], stored: Sequence[Source]) -> str | None:
    """Why a run's files may be another program's that only shares its name."""
    known, held = {source.id for source in stored}, list(stored)
    for file in files:
        source, (found, run, _, run_from) = as_source(file), file.candidate
        if source.id in known or run_from == "option":
            continue
        rivals = [] if any(other.origin == source.origin for other in held) else held
        if run_from == "pattern":  # One run may well be spread over folders, one per tool.
            rivals = [other for other in rivals if other.path.removeprefix(other.origin) == f"/{found.relative}"]
        if rivals:
            return (
                f"the run {run!r} already comes from {rivals[0].origin}. Give this one another name with --run, "
                "or pass --replace to replace that one"
            )
        held.append(source)
    return None


class Batch:
    """Files that are committed together. `surveyed` is every file of the ingest, by run."""

    def __init__(self, log: Log, surveyed: Mapping[str, Sequence[Surveyed]], replace: bool) -> None:
        self._log, self._surveyed, self._replace = log, surveyed, replace
        self.files: list[Surveyed] = []
        self.rows: dict[int, Rows] = {}
        self.clashes: dict[str, str] = {}
        self._shared: tuple[list[int], list[DataFile]] = ([], [])

    def _shared_files(self, source_ids: list[int]) -> list[DataFile]:
        """One file per table for the small rows of all the new sources. A retry writes it again only if those differ."""
        if source_ids != self._shared[0]:
            from warphouse._store.parquet import write_pieces

            pieces: defaultdict[str, list[Any]] = defaultdict(list)
            for table, rows in (item for each in source_ids for item in self.rows[each].small.items()):
                pieces[table] += rows
            self._shared = (source_ids, [write_pieces(self._log.backend, *item) for item in sorted(pieces.items())])
        return self._shared[1]

    def _plan(self, snapshot: Snapshot) -> Commit | None:
        runs = {file.candidate.run for file in self.files}
        stored = by_run(snapshot, runs)
        found = {} if self._replace else {run: clash(self._surveyed[run], stored[run]) for run in runs}
        self.clashes = {run: reason for run, reason in found.items() if reason}
        present: dict[int, Source] = {}
        holds: dict[tuple[str, str], int] = {}
        for file in self.files:
            source = as_source(file)
            if source.run not in self.clashes and (source.id in self.rows or source.id in snapshot.sources):
                holds[source.run, source.path] = source.id
                # Of equal files, the one that is already stored speaks for them all.
                if source.id not in present or getattr(snapshot.sources.get(source.id), "path", None) == source.path:
                    present[source.id] = source
        elsewhere = {file.source_id: as_source(file) for run in runs for file in reversed(self._surveyed[run])}
        removed, changed = [], {}
        for old in (source for run in runs - self.clashes.keys() for source in stored[run]):
            overwritten = holds.get((old.run, old.path), old.id) != old.id
            if old.id not in elsewhere:
                removed += [old.id] * (self._replace or overwritten)
            elif self._replace or overwritten:  # Such as a log that was rotated to another name.
                changed[old.id] = present.get(old.id) or elsewhere[old.id]
            elif old.id in present:
                changed[old.id] = msgspec.structs.replace(old, tags=old.tags | present[old.id].tags)
        changed = {key: source for key, source in changed.items() if source != snapshot.sources[key]}
        new = sorted(key for key in present if key not in snapshot.sources)
        if not (new or removed or changed):
            return None
        commit = Commit(operation="ingest", add_sources=[present[key] for key in new])
        commit.add_files = [*(file for key in new for file in self.rows[key].files), *self._shared_files(new)]
        if removed or changed:
            from warphouse._store.rewrite import change_sources

            change_sources(self._log.backend, snapshot, commit, removed, changed)
        return commit

    def commit(self) -> set[int]:
        """The sources that this call stored, and no racing writer before it."""
        commit = self._log.transact(self._plan) if self.files else None
        return set(self._shared[0]) if commit else set()
