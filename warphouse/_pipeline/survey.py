"""A first look at each file: its format and its hash, which decide whether it needs reading."""

from typing import NamedTuple

from warphouse._hashing import checksum_stream, make_id
from warphouse._pipeline.discovery import Candidate
from warphouse._pipeline.summary import FileResult, Status
from warphouse._store.log import Source
from warphouse.errors import ReadError


class Surveyed(NamedTuple):
    candidate: Candidate
    source_id: int
    content_hash: str
    format: str | None  # None if this is known to be stored already.


def result(candidate: Candidate, status: Status, message: str | None = None) -> FileResult:
    return FileResult(candidate.file.path, candidate.run, status, message)


def survey(candidate: Candidate, stored: Source | None) -> Surveyed | FileResult:
    """`stored` is what the run holds from this path. If that is unchanged, no reader is even imported."""
    file, digest = candidate.file, None
    if file.error:
        return result(candidate, "refused", file.error)
    try:
        with file.open() as stream:
            if stored and (digest := checksum_stream(stream, file.size)) == stored.content_hash:
                return Surveyed(candidate, stored.id, stored.content_hash, None)
            from warphouse.ingest._reader import recognise

            if (reader := recognise(stream)) is None:
                if not file.named and not stored:
                    return result(candidate, "skipped")
                cause = "no reader recognises its content" if file.size else "it is empty"
                return result(candidate, "refused", f"{cause}. docs/formats.md says how to export each tool's profile")
            stream.seek(0)
            digest = digest or checksum_stream(stream, file.size)
    except OSError as error:
        return result(candidate, "refused", f"{error.strerror or error}. Check its permissions")
    except ReadError as error:
        return result(candidate, "refused", str(error))
    place = file.relative.split("/")[:-2] if reader._located else []
    return Surveyed(candidate, make_id(candidate.run, digest, *place), digest, reader.format)
