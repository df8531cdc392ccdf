"""Says what is wrong with a run that holds unlike recordings, and how to separate them."""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from warphouse._sql.results import dicts
from warphouse.errors import MissingDataError
from warphouse.queries._runs import runs_with_rows

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

# Each recording with all the exports of its captures. A file that is of none goes with the newest.
_RECORDINGS = """
SELECT list(s.path ORDER BY s.path) AS paths, first(s.tags ORDER BY r.recording NULLS LAST, s.path) AS tags
FROM _sources AS s
LEFT JOIN _captures AS c USING (run, source_id)
LEFT JOIN _recordings AS r ON r.source_id = c.capture_id
WHERE s.run = $run
GROUP BY coalesce(r.recording, (SELECT max(recording) FROM _recordings WHERE run = $run))
ORDER BY min(r.recording)"""


def conflict(connection: DuckDBPyConnection, run: str) -> str | None:
    """None if the run's recordings did the same work."""
    mixed = dicts(connection, "SELECT reason FROM _mixed_runs WHERE run = $run", {"run": run})
    if not mixed:
        return None
    return f"the run {run!r} holds recordings that cannot be averaged. {mixed[0]['reason']} {remedy(connection, run)}"


def mixed_runs(connection: DuckDBPyConnection, runs: Sequence[str]) -> set[str]:
    """Those that have a `conflict`."""
    return runs_with_rows(connection, "FROM _mixed_runs", runs)


def refuse_mixed(connection: DuckDBPyConnection, runs: Sequence[str]) -> None:
    if mixed := mixed_runs(connection, runs):
        first = next(run for run in runs if run in mixed)
        raise MissingDataError(conflict(connection, first))


def remedy(connection: DuckDBPyConnection, run: str) -> str:
    """The commands that leave the newest recording in the run, with the other tools' files."""
    *older, newest = dicts(connection, _RECORDINGS, {"run": run})
    is_tagged = bool(dicts(connection, "FROM _mixed_runs WHERE run = $run AND is_tagged", {"run": run}))
    commands = [
        _ingest(row["paths"], f"{run}-{number}", row["tags"] if is_tagged else {}) for number, row in enumerate(older)
    ]
    commands.append(f"{_ingest(newest['paths'], run, newest['tags'])} --replace")
    return "To keep only the newest recording in it, and make a run of each other one:\n  " + " &&\n  ".join(commands)


def _ingest(paths: Sequence[str], run: str, tags: Mapping[str, str]) -> str:
    options = [f"--tag={key}={value}" for key, value in tags.items() if key != "rank"]
    return shlex.join(["warphouse", "ingest", *paths, f"--run={run}", *options])
