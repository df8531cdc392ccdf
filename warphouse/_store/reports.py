"""What upkeep did or found."""

from typing import NamedTuple


class Compacted(NamedTuple):
    merged: int  # How many files fewer the tables have.
    deleted: int


class Damage(NamedTuple):
    path: str
    problem: str
    sources: list[tuple[str, str]]  # The run and path of each source that has rows in it.
