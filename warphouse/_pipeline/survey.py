"""A first look at each file: its format and its hash, which decide whether it needs reading."""

from typing import NamedTuple

from warphouse._pipeline.discovery import Candidate
from warphouse._pipeline.own_files import TRACE_FORMAT, is_own_trace
from warphouse._pipeline.source_ids import Identity
from warphouse._pipeline.summary import FileResult, Status
from warphouse._store.log import Reading, Source
from warphouse.errors import ReadError
from warphouse.ingest._plugins import plugins
from warphouse.ingest._tool import as_tool, builtin_versions


class Surveyed(NamedTuple):
    candidate: Candidate
    source_id: int
    content_hash: str
    reading: Reading | None  # How it would be read now. None if its stored rows are known to stay.


class Unnumbered(NamedTuple):
    """A file that the run does not hold from its path. Its id depends on the warehouse's other sources."""

    candidate: Candidate
    identity: Identity
    reading: Reading

    def numbered(self, source_id: int) -> Surveyed:
        return Surveyed(self.candidate, source_id, self.identity.content_hash, self.reading)


Seen = Surveyed | Unnumbered | FileResult


def result(candidate: Candidate, status: Status, message: str | None = None) -> FileResult:
    return FileResult(candidate.file.path, candidate.run, status, message)


def _asks_nothing_new(stored: Source, decimal: str | None, strict: bool) -> bool:
    """Whether the options leave a stored source as it is. Without --decimal, the mark that it was read with holds."""
    if strict and stored.damaged:
        return False
    return decimal is None or (stored.reading is not None and decimal == stored.reading.decimal)


def _has_same_reader(stored: Source) -> bool:
    """Whether that is certain without importing a reader. A plug-in may have changed, or may claim any file."""
    reading = stored.reading
    return reading is not None and builtin_versions().get(reading.tool) == reading.version and not plugins()


def _advice(candidate: Candidate) -> str | None:
    from warphouse.ingest._unread import advice

    with candidate.file.open() as stream:
        return advice(stream)


def _look(candidate: Candidate, stored: Source | None, decimal: str | None, strict: bool) -> Seen:
    file = candidate.file
    digest = file.checksum() if stored else None
    kept = None
    if stored and digest == stored.content_hash and _asks_nothing_new(stored, decimal, strict):
        kept = Surveyed(candidate, stored.id, stored.content_hash, None)
        if _has_same_reader(stored):
            return kept

    from warphouse.ingest._reader import is_builtin, reader_named, recognise, recognise_folder

    if file.members:
        reader = recognise_folder([member.name for member in file.members])
    else:
        with file.open() as stream:
            reader = recognise(stream)
    # The rows of a plug-in that is not installed here are better than none, or than a built-in reader's.
    lost_its_reader = stored and stored.reading and not reader_named(stored.reading.format)
    if kept and (reader is None or (lost_its_reader and is_builtin(reader))):
        return kept
    if reader is None:
        known = None if file.members else _advice(candidate)
        if not (file.named or file.members or stored):
            return result(candidate, "skipped", known)
        if known:
            return result(candidate, "refused", known)
        if file.members and stored and stored.reading:
            remedy = f"Install the reader of {stored.reading.format}, or pass --replace to read its files one by one"
            return result(candidate, "refused", f"it has changed, and no reader recognises it. {remedy}")
        cause = "no reader recognises its content" if file.size else "it is empty"
        return result(
            candidate, "refused", f"{cause}. `warphouse manual formats` says how to export each tool's profile"
        )

    reading = Reading(
        as_tool(reader.tool).name, reader.format, reader.version, decimal if reader.uses_decimal else None
    )
    if stored and digest == stored.content_hash:
        return Surveyed(candidate, stored.id, stored.content_hash, reading)
    digest = digest or file.checksum()
    folders = tuple(file.relative.split("/")[:-2]) if reader.located else None
    return Unnumbered(candidate, Identity(candidate.run, digest, folders), reading)


def reading_of(file: Surveyed | Unnumbered, stored: Source | None) -> Reading | None:
    """How a file would be read, or else how it was."""
    return file.reading or (stored.reading if stored else None)


def _with_writer(file: Surveyed | Unnumbered, stored: Source | None) -> Surveyed | Unnumbered:
    """Marks a trace that `warphouse trace` wrote."""
    reading, found = reading_of(file, stored), file.candidate.file
    if reading and reading.format == TRACE_FORMAT and is_own_trace(found):
        return file._replace(candidate=file.candidate._replace(file=found._replace(written_by="trace")))
    return file


def survey(candidate: Candidate, stored: Source | None, decimal: str | None = None, strict: bool = False) -> Seen:
    """`stored` is what the run holds from this path. If that is up to date, no reader is even imported."""
    if candidate.file.error:
        return result(candidate, "refused", candidate.file.error)
    try:
        seen = _look(candidate, stored, decimal, strict)
        return seen if isinstance(seen, FileResult) else _with_writer(seen, stored)
    except OSError as error:
        return result(candidate, "refused", f"{error.strerror or error}. Check its permissions")
    except ReadError as error:
        return result(candidate, "refused", str(error))
