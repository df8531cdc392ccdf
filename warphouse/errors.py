"""Every error that warphouse raises on purpose."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from warphouse._pipeline.summary import IngestSummary

__all__ = [
    "CommitUnknownError",
    "IngestError",
    "MissingDataError",
    "MissingExtraError",
    "QueryError",
    "ReadError",
    "RetuneError",
    "StoreError",
    "UsageError",
    "WarphouseError",
]


class WarphouseError(Exception):
    """The root of them all."""


class UsageError(WarphouseError):
    """An argument is wrong, or names something that does not exist."""


class QueryError(WarphouseError):
    """DuckDB rejected the SQL."""


class MissingDataError(WarphouseError):
    """The run lacks the capture that a query reads. The message says how to take it."""


class StoreError(WarphouseError):
    """The warehouse could not be read or written. A commit that raises this did not happen."""


class CommitUnknownError(WarphouseError):
    """The store stopped answering during a commit, which may or may not have happened."""


class MissingExtraError(WarphouseError):
    """An optional package or program is not installed."""


class RetuneError(WarphouseError):
    """A recipe cannot be applied or compiled. Nothing was written."""


class IngestError(WarphouseError):
    """Some files were refused. The others were stored, and `summary` lists both."""

    def __init__(self, summary: IngestSummary) -> None:
        super().__init__(summary)
        self.summary = summary

    def __str__(self) -> str:
        return "\n".join(f"{file.path}: {file.message}" for file in self.summary.with_status("refused"))


class ReadError(WarphouseError):
    """A file cannot be read. Give the place as a `line` (from 1) or as a byte `offset`."""

    def __init__(self, message: str, line: int | None = None, offset: int | None = None) -> None:
        super().__init__(message, line, offset)
        self.message, self.line, self.offset = message, line, offset

    def __str__(self) -> str:
        return f"line {self.line}: {self.message}" if self.line else self.message


def _missing_extra(extra: str, purpose: str) -> MissingExtraError:
    return MissingExtraError(f"{purpose} needs the {extra} extra: run pip install 'warphouse[{extra}]'")


def _unknown(kind: str, name: str, known: Iterable[str]) -> UsageError:
    import difflib

    names = sorted(set(known))
    close = difflib.get_close_matches(name, names, n=3) or [n for n in names if name.lower() in n.lower()][:3]
    if close:
        hint = f"Did you mean {' or '.join(map(repr, close))}?"
    elif names:
        hint = f"Choose from: {', '.join(names[:12])}{', ...' if len(names) > 12 else ''}"
    else:
        hint = "There is none."
    return UsageError(f"no {kind} named {name!r}. {hint}")
