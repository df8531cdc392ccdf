"""Asks about many runs in one statement, since planning one takes longer than reading a small run."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING

from warphouse._sql.results import dicts
from warphouse.schema._statements import literal

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


def is_among(runs: Collection[str]) -> str:
    """A condition on `run`. DuckDB carries its range across joins to every scan, which it does not do for a list."""
    if not runs:
        return "false"
    listed = ", ".join(map(literal, runs))
    return f"run BETWEEN {literal(min(runs))} AND {literal(max(runs))} AND run IN ({listed})"


def runs_with_rows(connection: DuckDBPyConnection, rows: str, runs: Collection[str]) -> set[str]:
    """Which of the runs occur in the result of the query `rows`."""
    found = f"SELECT run FROM ({rows}) WHERE {is_among(runs)}"
    # One run's first row settles it, however long the run is.
    statement = f"{found} LIMIT 1" if len(runs) == 1 else f"{found} GROUP BY run"
    return {row["run"] for row in dicts(connection, statement)}
