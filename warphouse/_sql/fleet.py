"""Work across many runs, on one snapshot: a query for each, and a frame for Dask."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import pyarrow as pa

from warphouse._pipeline.workers import Workers
from warphouse._sql import catalog, results
from warphouse._sql.damage import check_files
from warphouse._store.backend import Backend
from warphouse._store.log import Log
from warphouse.errors import MissingDataError, UsageError, _missing_extra, _unknown
from warphouse.queries._library import call, find, refusals, with_run
from warphouse.queries._runs import is_among
from warphouse.schema._definitions import tables, views
from warphouse.schema._statements import literal

_RUNS_PER_TASK = 256  # Each task opens the warehouse, which takes as long as querying several runs.
# The queries that only pick one run's rows from a view. It has their columns, with `run` and the rows' `place`.
_VIEWS_OF_ALL_RUNS = {"top_kernels": "_ranked_kernels"}


def _chunks(runs: Sequence[str], size: int) -> list[Sequence[str]]:
    return [runs[start : start + size] for start in range(0, len(runs), size)] or [[]]


def _statements(name: str, parameters: Mapping[str, Any], runs: Sequence[str]) -> list[str]:
    """SQL for the rows of these runs, in their order. Planning takes most of a small run's time, so fewer is faster."""
    if not runs or name not in _VIEWS_OF_ALL_RUNS:
        return [with_run(run, call(name, {**parameters, "run": run})) for run in runs]
    listed = ", ".join(f"({turn}, {literal(run)})" for turn, run in enumerate(runs))
    return [
        f"""SELECT answers.* EXCLUDE (place)
        FROM (FROM {_VIEWS_OF_ALL_RUNS[name]} WHERE {is_among(runs)}) AS answers
        JOIN (VALUES {listed}) AS asked(turn, run) USING (run)
        ORDER BY turn, place"""
    ]


def _query_runs(
    backend: Backend, version: int, name: str, parameters: Mapping[str, Any], runs: Sequence[str]
) -> tuple[list[pa.Table], list[Exception]]:
    """The rows of the runs that can answer, and why each of the others cannot."""
    with catalog.connect(backend, version) as connection:
        query = find(connection, name)
        refused = refusals(connection, query, parameters, runs)
        statements = _statements(query.name, parameters, [run for run in runs if run not in refused])
        found = [results.batches(results.execute(connection, sql)).read_all() for sql in statements]
    return found, [refused[run] for run in runs if run in refused]


def tagged_runs(backend: Backend, tagged: Sequence[str], among: Sequence[str] | None) -> list[str]:
    """The runs that have all of these KEY=VALUE tags."""
    tags = Log(backend).refresh().run_tags()
    known = {tag for each in tags.values() for tag in each}
    if unknown := set(tagged) - known:
        raise _unknown("tag", min(unknown), known)
    # A run that does not exist stays, for the caller to report.
    return [run for run in (sorted(tags) if among is None else among) if tags.get(run, known).issuperset(tagged)]


def query_each_run(
    backend: Backend, name: str, parameters: Mapping[str, Any], runs: Sequence[str] | None, workers: Workers
) -> pa.Table:
    snapshot = Log(backend).refresh()
    with catalog.connect(backend) as connection:
        query = find(connection, name)
    if "run" not in (parameter.name for parameter in query.parameters):
        raise UsageError(f"{name} takes no run, so it cannot run once for each. Leave out --each-run and --scheduler")
    if unknown := set(runs or ()) - snapshot.runs():
        raise _unknown("run", min(unknown), snapshot.runs())
    chosen = sorted(snapshot.runs()) if runs is None else runs
    if not chosen:
        raise MissingDataError("there is no run to query. `warphouse ingest` adds one")
    size = max(min(len(chosen) // workers.count, _RUNS_PER_TASK), 1)
    calls = [(backend, snapshot.version, name, parameters, chunk) for chunk in _chunks(chosen, size)]
    answers = workers.map(_query_runs, calls)
    found = [table for of_task, _ in answers for table in of_task]
    lacking = [error for _, of_task in answers for error in of_task]
    if not found:
        raise lacking[0]
    if lacking:
        warnings.warn(f"{len(lacking)} of {len(chosen)} runs were left out. The first: {lacking[0]}", stacklevel=3)
    return pa.concat_tables(found)


def _partition(backend: Backend, version: int, relation: str, runs: Sequence[str]) -> Any:
    import pandas

    with catalog.connect(backend, version) as connection:
        check_files(connection, runs)
        # One at a time, since only an equality on `run` reaches every scan.
        filters = [f"run = {literal(run)}" for run in runs] or ["false"]
        pieces = [
            results.batches(results.execute(connection, f"FROM {relation} WHERE {each}")).read_all() for each in filters
        ]
    return pa.concat_tables(pieces).to_pandas(types_mapper=pandas.ArrowDtype)


def dask_frame(backend: Backend, relation: str, runs_per_partition: int) -> Any:
    try:
        import dask.dataframe
    except ImportError:
        raise _missing_extra("dask", "to_dask") from None
    known = [
        d.name
        for d in (tables() | views()).values()
        if d.public and not d.parameters and "run" in (c.name for c in d.columns)
    ]
    if relation not in known:
        raise _unknown("table or view with runs", relation, known)
    snapshot = Log(backend).refresh()
    read = partial(_partition, backend, snapshot.version, relation)
    chunks = _chunks(sorted(snapshot.runs()), max(runs_per_partition, 1))
    return dask.dataframe.from_map(read, chunks, meta=read([]), label=relation)
