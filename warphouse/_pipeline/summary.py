"""What an ingest did."""

from typing import Literal, NamedTuple

Status = Literal["loaded", "unchanged", "skipped", "refused"]


class FileResult(NamedTuple):
    """What became of one file."""

    path: str
    run: str
    status: Status
    message: str | None = None  # Why it was refused, or skipped although it is a profile.
    format: str | None = None
    launches: int = 0
    problems: int = 0  # Rows that it added to `problems`.


class IngestSummary(NamedTuple):
    files: list[FileResult]

    def with_status(self, status: Status) -> list[FileResult]:
        return [file for file in self.files if file.status == status]
