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
from warphouse.queries._library import find, prepare, with_run
from warphouse.schema._definitions import tables, views
from warphouse.schema._statements import literal

_RUNS_PER_TASK = 16


def _chunks(runs: Sequence[str], size: int) -> list[Sequence[str]]:
    return [runs[start : start + size] for start in range(0, len(runs), size)] or [[]]


def _query_runs(
    backend: Backend, version: int, name: str, parameters: Mapping[str, Any], runs: Sequence[str]
) -> list[pa.Table | Exception]:
    answers: list[pa.Table | Exception] = []
    with catalog.connect(backend, version) as connection:
        for run in runs:
            try:
                sql = with_run(run, prepare(connection, name, {**parameters, "run": run}))
                answers.append(results.batches(results.execute(connection, sql)).read_all())
            except (MissingDataError, UsageError) as error:  # Such as a kernel that this run lacks.
                answers.append(error)
    return answers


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
    size = max(min(len(chosen) // workers.count, _RUNS_PER_TASK), 1)
    calls = [(backend, snapshot.version, name, parameters, chunk) for chunk in _chunks(chosen, size)]
    results = [result for chunk in workers.map(_query_runs, calls) for result in chunk]
    found, lacking = ([r for r in results if isinstance(r, Exception) == failed] for failed in (False, True))
    if not found:
        raise lacking[0] if lacking else MissingDataError("there is no run to query. `warphouse ingest` adds one")
    if lacking:
        warnings.warn(f"{len(lacking)} of {len(results)} runs were left out. The first: {lacking[0]}", stacklevel=3)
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
