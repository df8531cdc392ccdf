"""Checks the kind of step that a query is asked about, and warns where the steps may be wrong."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from warphouse._sql.results import dicts
from warphouse.errors import MissingDataError
from warphouse.schema._definitions import Definition
from warphouse.schema._statements import literal

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_TAKES_KIND = "a kind of step"  # How the comment of a parameter `kind` begins, where that is what it names.
_KINDS = """SELECT DISTINCT kind FROM _steps
    WHERE run = $run AND coalesce(step = try_cast($step AS BIGINT), NOT is_warmup) ORDER BY kind"""

_LISTS_STEPS = {"step_times", "step_bounds", "serving_latency", "serving_throughput"}


def takes_kind(query: Definition) -> bool:
    return any(each.name == "kind" and each.comment.startswith(_TAKES_KIND) for each in query.parameters)


def check_kind(connection: DuckDBPyConnection, query: Definition, given: Mapping[str, Any]) -> None:
    """Refuses a kind that the run lacks, which would otherwise give no rows."""
    run, kind, step = (None if given.get(name) is None else str(given[name]) for name in ("run", "kind", "step"))
    if run is None or kind is None or not takes_kind(query):
        return
    kinds = [row["kind"] for row in dicts(connection, _KINDS, {"run": run, "step": step})]
    if kind not in kinds:
        which = "steady steps" if step is None else f"a step {step}"
        known = f"only of these: {', '.join(kinds)}" if kinds else "nor of any other"
        raise MissingDataError(
            f"{query.name} needs {which} of the kind {kind!r}, and the run {run!r} has none, {known}"
        )


def warn_of_doubts(connection: DuckDBPyConnection, query: Definition, runs: Sequence[str], kind: str | None) -> None:
    """A listing has the doubts of every kind, and a mean those of its own. `findings` has them as rows."""
    is_listing = query.name in _LISTS_STEPS
    if query.name == "findings" or not (is_listing or takes_kind(query)):
        return
    for run in runs:
        concerned = f"""SELECT doubt FROM _step_doubts({literal(run)})
            WHERE $is_listing OR kind IS NULL OR kind = coalesce($kind, (SELECT kind FROM _main_kinds WHERE run = $run))
            ORDER BY kind NULLS FIRST"""
        for row in dicts(connection, concerned, {"is_listing": is_listing, "kind": kind, "run": run}):
            warnings.warn(f"the steps of {run!r} are in doubt. {row['doubt']}", stacklevel=6)
