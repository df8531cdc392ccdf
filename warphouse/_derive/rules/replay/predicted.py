"""Finds each run's critical path, and predicts the step after each usual remedy."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection

from warphouse._derive.rules.common.lanes import split
from warphouse._intervals.arrays import integers
from warphouse._model.replay.bounds import bound_of
from warphouse._model.replay.changing import Action, Change
from warphouse._model.replay.graph import slacks
from warphouse._model.replay.predicting import Prediction, Replay
from warphouse._model.replay.stored import replay_of

_MOST_UNEXPLAINED = 0.1  # Of the critical path. With more, a change may meet a limit that the capture does not show.
_MOST_DRIFT = 0.15  # Between the replayed steps and the recorded ones.
_LEAST_GAIN = 0.03  # A remedy stays in the best combination if the step takes this much longer without it.
_TRIALS = ("half of ", "none of ")  # These scenarios show how much an operator matters, and are no remedies.
_REMEDIES = "SELECT run, fix, action, factor, list(label_id) AS labels FROM remedies GROUP BY ALL ORDER BY ALL"
_RESULTS = {
    "refusals": pa.schema({"run": pa.string(), "refusal": pa.string(), "unexplained_pct": pa.float64()}),
    "bounds": pa.schema({"run": pa.string(), "bound": pa.string()}),
    "paths": pa.schema({"run": pa.string(), "edge": pa.int64(), "path_ns": pa.float64(), "slack_ns": pa.float64()}),
    "predictions": pa.schema(
        {"run": pa.string(), "fix": pa.string(), "parts": pa.list_(pa.string())}
        | dict.fromkeys(Prediction._fields, pa.float64())
    ),
}


def build(connection: DuckDBPyConnection) -> Iterator[dict[str, pa.Table]]:
    yield {name: schema.empty_table() for name, schema in _RESULTS.items()}
    queries = ("FROM edges ORDER BY edge", "FROM replay_costs", "SELECT run, label_id, category FROM labels", _REMEDIES)
    edges, costs, labels, remedies = (split(connection.sql(query).to_arrow_table(), "run") for query in queries)
    for base in connection.sql("FROM bases").to_arrow_table().to_pylist():
        run = base["run"]
        fixes: dict[str, list[Change]] = {}
        for row in remedies[run].to_pylist() if run in remedies else ():
            fixes.setdefault(row["fix"], []).append(
                Change(Action(row["action"]), np.array(row["labels"]), row["factor"])
            )
        results = _of_run(base, edges.get(run), costs.get(run), labels.get(run), fixes)
        for name, rows in results.items():
            yield {name: pa.Table.from_pylist([row | {"run": run} for row in rows], _RESULTS[name])}


def _of_run(
    base: dict[str, Any],
    edges: pa.Table | None,
    costs: pa.Table | None,
    labels: pa.Table | None,
    fixes: dict[str, list[Change]],
) -> dict[str, list[dict[str, Any]]]:
    if not base["has_calls"]:
        return {"refusals": [{"refusal": "no calls"}]}
    if base["has_rival_threads"]:
        return {"refusals": [{"refusal": "threads"}]}
    if edges is None or costs is None or labels is None:
        return {"refusals": [{"refusal": "cycle"}]}
    replay = replay_of(edges, costs, base["base_ns"], base["unprofiled_ns"])
    if abs(replay.lap_ns - base["sampled_ns"]) > _MOST_DRIFT * base["sampled_ns"] or replay.lap_ns <= 0:
        return {"refusals": [{"refusal": "unsteady"}]}

    waited, weights, times = replay.waits([], is_traced=True)
    unexplained = waited[integers(edges["unexplained_ns"]) > 0].sum() / waited.sum()
    if unexplained > _MOST_UNEXPLAINED:
        return {"refusals": [{"refusal": "unexplained", "unexplained_pct": 100 * unexplained}]}
    path_ns, slack_ns = waited * base["base_ns"] / waited.sum(), slacks(replay.graph, weights, times)
    paths = [
        {"edge": edge, "path_ns": own_ns, "slack_ns": spare_ns}
        for edge, (own_ns, spare_ns) in enumerate(zip(path_ns.tolist(), slack_ns.tolist(), strict=True))
    ]
    bounds = [{"bound": bound_of(replay, waited, labels)}]
    return {"bounds": bounds, "paths": paths, "predictions": _predictions(replay, fixes)}


def _predictions(replay: Replay, fixes: dict[str, list[Change]]) -> list[dict[str, Any]]:
    """Of no change, of each fix, and of the fewest fixes that together gain nearly what all do."""

    def together(names: list[str]) -> list[Change]:
        return [change for name in names for change in fixes[name]]

    remedies = [name for name in fixes if not name.startswith(_TRIALS)]
    all_but_one = [together([name for name in remedies if name != left_out]) for left_out in remedies]
    with_all, *found = replay.predict([together(remedies), [], *fixes.values(), *all_but_one])
    rows = [{"fix": name, **each._asdict()} for name, each in zip(["none", *fixes], found, strict=False)]

    # Two remedies may each make the other needless, so they are dropped one after the other, the least needed first.
    without = found[1 + len(fixes) :]
    ordered = [remedies[index] for index in np.argsort([each.saving_ns for each in without], kind="stable")]
    shorter = replay.predict([together(ordered[:count]) for count in range(1, len(ordered) + 1)])
    tolerance_ns = _LEAST_GAIN * (with_all.low_ns + with_all.high_ns) / 2
    for count, each in enumerate(shorter, 1):
        if with_all.saving_ns - each.saving_ns <= tolerance_ns:
            return [*rows, {"fix": "combination", "parts": ordered[:count], **each._asdict()}] if count > 1 else rows
    return rows
