"""Predicts a run's step after changes that the user describes."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import duckdb
import numpy as np
import pyarrow as pa

from warphouse._intervals.arrays import Integers, integers
from warphouse._model.replay.bounds import bound_of
from warphouse._model.replay.changing import Action, Change
from warphouse._model.replay.stored import replay_of
from warphouse._sql.results import dicts
from warphouse.errors import MissingDataError, UsageError
from warphouse.queries._library import prepare

_COLUMNS = ("rank", "phase", "module_path", "operator_name", "category", "kernel_name", "python_line")
# What each option concerns: the places as a condition, and in words.
_SUBJECTS = {
    Action.GPU: ("side = 'gpu'", "kernel or copy"),
    Action.HOST: ("side = 'host' AND NOT is_sync", "work of the host"),
    Action.NO_SYNC: ("is_sync", "synchronisation"),
    Action.GRAPH: ("NOT is_sync", "launch"),
    Action.ON_TIME: ("category = 'communication'", "collective"),
}
_RESULT = pa.schema(
    dict.fromkeys(["base_ns", "traced_ns", "low_ns", "high_ns", "unprofiled_ns", "saving_ns"], pa.int64())
    | dict.fromkeys(["bound", "kind"], pa.string())
    | dict.fromkeys(["low_saving_ns", "high_saving_ns"], pa.int64())
)


class Asked(NamedTuple):
    action: Action
    condition: str
    factor: float = 1.0


def asked_changes(
    gpu: Sequence[tuple[str, float]],
    host: Sequence[tuple[str, float]],
    no_sync: Sequence[str],
    graph: Sequence[str],
    on_time: Sequence[int],
) -> list[Asked]:
    def listed(conditions: Sequence[str]) -> Sequence[str]:
        return [conditions] if isinstance(conditions, str) else conditions

    return [
        *(Asked(Action.GPU, *each) for each in gpu),
        *(Asked(Action.HOST, *each) for each in host),
        *(Asked(Action.NO_SYNC, condition) for condition in listed(no_sync)),
        *(Asked(Action.GRAPH, condition) for condition in listed(graph)),
        *(Asked(Action.ON_TIME, f"rank = {int(rank)}") for rank in on_time),
    ]


def whatif(connection: duckdb.DuckDBPyConnection, run: str, asked: Sequence[Asked]) -> pa.Table:
    prepare(connection, "fixes", {"run": run})  # It refuses a run that is unknown, or has no steps.
    of_run = {"run": run}
    for row in dicts(connection, "SELECT reason FROM _refusals WHERE run = $run", of_run):
        raise MissingDataError(row["reason"])
    bases = dicts(connection, "FROM _replays WHERE run = $run", of_run)
    if not bases:
        raise MissingDataError(f"the run {run!r} has no steady step to replay. Capture a few more steps")
    edges, costs, labels = (
        connection.sql(f"FROM _replay_{table} WHERE run = $run", params=of_run).to_arrow_table()
        for table in ("edges", "costs", "labels")
    )
    connection.register("places", labels)
    changes = [Change(each.action, _matching(connection, each), each.factor) for each in asked]
    _check_ranks(labels, changes)

    replay = replay_of(edges, costs, bases[0]["base_ns"], bases[0]["unprofiled_ns"])
    (prediction,) = replay.predict([changes])
    times = prediction._asdict() | {"base_ns": bases[0]["base_ns"]}
    row = {name: None if time_ns is None else round(time_ns) for name, time_ns in times.items()}
    waited, _, _ = replay.waits(changes, is_traced=False)
    return pa.Table.from_pylist([row | {"bound": bound_of(replay, waited, labels), "kind": bases[0]["kind"]}], _RESULT)


def _matching(connection: duckdb.DuckDBPyConnection, asked: Asked) -> Integers:
    if not math.isfinite(asked.factor) or asked.factor < 0:
        raise UsageError(f"the factor {asked.factor} must be 0 or more. 0.5 halves a time")
    concerned, subject = _SUBJECTS[asked.action]
    places = connection.table("places").filter(concerned)
    try:
        matching = places.filter(asked.condition).select("label_id").to_arrow_table()
    except duckdb.Error as error:
        problem = str(error).splitlines()[0]
        raise UsageError(
            f"{asked.condition!r} is no condition on {', '.join(_COLUMNS)}. Text takes single quotes. {problem}"
        ) from error
    if not len(matching):
        named = [column for column in _COLUMNS if column in asked.condition][:1] or ["phase"]
        known = places.aggregate(f"{named[0]}, sum(step_ns) AS ns", named[0]).order("ns DESC").limit(8).fetchall()
        listed = ", ".join(str(value)[:60] for value, _ in known if value is not None) or "none"
        raise UsageError(f"no {subject} in a steady step matches {asked.condition!r}. Values of {named[0]}: {listed}")
    return integers(matching["label_id"])


def _check_ranks(labels: pa.Table, changes: Sequence[Change]) -> None:
    punctual = [change.labels for change in changes if change.action == Action.ON_TIME]
    ranks = integers(labels["rank"])
    if punctual and np.isin(ranks, ranks[np.isin(integers(labels["label_id"]), np.concatenate(punctual))]).all():
        raise UsageError("a rank can only be on time for others, so leave at least one rank as it is")
