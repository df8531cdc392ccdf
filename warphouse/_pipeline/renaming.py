"""`rename`, and how a later ingest recognises the files of a renamed run.

A source keeps its id, which is a hash of the run's name at the time and of its content. So after a rename, the id that
an ingest works out for a file may be a new one although the file is stored.
"""

import os
from collections import defaultdict
from collections.abc import Sequence

import msgspec

from warphouse._pipeline.discovery import printable
from warphouse._pipeline.survey import Surveyed
from warphouse._store.log import Commit, Log, Snapshot, Source
from warphouse._system.hashing import checksum
from warphouse.errors import UsageError, _unknown


def _fingerprint(run: str) -> str:
    """Stands for a former name, so that `compact` can erase the name itself."""
    return checksum(run.encode())


def rename(log: Log, old: str, new: str) -> None:
    from warphouse._sql.catalog import publish
    from warphouse._store.rewrite import rename_sources

    if not new.strip():
        raise UsageError("the run needs a name")
    new = printable(new)

    def renamed(source: Source) -> Source:
        return msgspec.structs.replace(source, run=new, former_runs=(*source.former_runs, _fingerprint(old)))

    def plan(snapshot: Snapshot) -> Commit | None:
        sources = [source for source in snapshot.sources.values() if source.run == old]
        taken = [source for source in snapshot.sources.values() if source.run == new]
        if sources and old == new:
            return None
        if not sources and any(source.former_runs[-1:] == (_fingerprint(old),) for source in taken):
            return None  # The command is being repeated.
        if not sources:
            raise _unknown("run", old, snapshot.runs())
        if taken:
            raise UsageError(f"there is already a run named {new!r}. Rename or remove that one first")
        commit = Commit(operation="rename")
        rename_sources(log.backend, snapshot, commit, list(map(renamed, sources)))
        return commit

    log.transact(plan)
    publish(log)


def _is_copy_of(file: Surveyed, source: Source) -> bool:
    """Of a source with the file's content. To some readers, equal files in different folders are different sources."""
    found = file.candidate.file
    if source.path in (printable(found.path), f"{source.origin}/{printable(found.relative)}"):
        return True
    from warphouse.ingest._reader import reader_named

    reader = reader_named(file.reading.format) if file.reading else None
    return not (reader and reader.located)


def _stored_copy(file: Surveyed, sources: Sequence[Source]) -> Source | None:
    """Of several, the one whose path ends most like the file's."""
    backwards = printable(file.candidate.file.path)[::-1]

    def shared_ending(source: Source) -> int:
        return len(os.path.commonprefix([backwards, source.path[::-1]]))  # noqa: RUF071 - compared as text.

    return max((source for source in sources if _is_copy_of(file, source)), key=shared_ending, default=None)


def _as_stored(file: Surveyed, source: Source) -> Surveyed:
    return file._replace(candidate=file.candidate._replace(run=source.run), source_id=source.id)


class Renames:
    """The renames that a snapshot remembers."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._sources = snapshot.sources
        self._by_content: defaultdict[str, list[Source]] = defaultdict(list)
        for source in snapshot.sources.values():
            self._by_content[source.content_hash].append(source)

    def follow(self, run: str, files: list[Surveyed], replace: bool) -> list[Surveyed] | str:
        """The files that an ingest found for a run, with the runs and ids that they have now, or why they are refused."""
        files = list(map(self._with_id_in_run, files))
        new_files = [file for file in files if file.source_id not in self._sources]
        copies = [(file, source) for file in new_files if (source := self._departed_copy(file))]
        if not copies:
            return files

        now = copies[0][1].run
        found_ids = {source.id for _, source in copies}
        would_shrink = replace and any(each.run == now and each.id not in found_ids for each in self._sources.values())
        if len(copies) == len(files) and not would_shrink:
            return [_as_stored(file, source) for file, source in copies]
        if files[0].candidate.run_from == "option":
            return files
        return (
            f"the run {run!r} was renamed to {now!r}, and these are only in part its files. "
            f"Pass --run with {now!r} to update that run, or with {run!r} to make a new one"
        )

    def _departed_copy(self, file: Surveyed) -> Source | None:
        """The file as it is stored in a run that once had the name of the file's run."""
        fingerprint = _fingerprint(file.candidate.run)
        equal = self._by_content[file.content_hash]
        return _stored_copy(file, [source for source in equal if fingerprint in source.former_runs])

    def _with_id_in_run(self, file: Surveyed) -> Surveyed:
        held = [source for source in self._by_content[file.content_hash] if source.run == file.candidate.run]
        if any(source.id == file.source_id for source in held):
            return file
        source = _stored_copy(file, [source for source in held if source.former_runs])
        return _as_stored(file, source) if source else file
