"""Finds what has taken the place of a stored source that is several files.

Such a source's path depends on its neighbours. One capture is `run` while it has that folder to itself, `run/77_*`
beside a log, and `run/77_kernel_trace.csv` once its other files are gone. So its successor is found by the names of files.
"""

from collections import defaultdict
from collections.abc import Iterable

from warphouse._pipeline.discovery import printable
from warphouse._pipeline.survey import Surveyed, reading_of
from warphouse._store.log import Snapshot, Source


class Successors:
    """The sources that an ingest found in each folder."""

    def __init__(self, files: Iterable[Surveyed], snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._in_folder: defaultdict[tuple[str, str], list[Surveyed]] = defaultdict(list)
        for file in files:
            found = file.candidate.file
            first = found.members[0] if found.members else found
            if not first.named:  # A file that was given as a PATH says nothing of its neighbours.
                self._in_folder[file.candidate.run, printable(first.path.rpartition("/")[0])].append(file)

    def of(self, old: Source) -> set[int]:
        """The ids of the sources that continue a stored folder or group, which may be its own."""
        folder, prefix = old.path, ""
        if old.path.endswith("*"):
            folder, _, prefix = old.path.removesuffix("*").rpartition("/")
        neighbours = self._in_folder.get((old.run, folder), [])
        if any(file.source_id == old.id for file in neighbours):
            return {old.id}
        return {file.source_id for file in neighbours if self._continues(file, old, prefix)}

    def _continues(self, file: Surveyed, old: Source, prefix: str) -> bool:
        from warphouse.ingest._reader import reader_named

        reader = reader_named(old.reading.format) if old.reading else None
        if reader is None:
            return False
        found = file.candidate.file
        names = [printable(member.name) for member in found.members or [found]]
        matching = [name for name in names if name.startswith(prefix)]
        for name in matching:
            if (own_prefix := reader.group_prefix(name)) is not None:
                # `out_2_kernel_trace.csv` begins like the files of `out_*`, but is of another capture.
                return not old.path.endswith("*") or prefix.startswith(own_prefix)
        reading = reading_of(file, self._snapshot.sources.get(file.source_id))
        return bool(matching and found.members) and reading is not None and reading.format == reader.format
