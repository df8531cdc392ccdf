"""Lists the named queries, and checks a call of one before it runs."""

from __future__ import annotations

import json
import warnings
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from warphouse._sql.damage import check_files
from warphouse._sql.results import dicts
from warphouse.errors import MissingDataError, QueryError, UsageError, _unknown
from warphouse.queries._kinds import check_kind, warn_of_doubts
from warphouse.queries._recordings import conflict, mixed_runs
from warphouse.queries._runs import is_among, runs_with_rows
from warphouse.queries._saved import BROKEN
from warphouse.queries._tags import check_tags, tag_pairs
from warphouse.schema._definitions import (
    QUERIES,
    Definition,
    Parameter,
    by_name,
    inherit_comments,
    read_header,
    read_select,
    tables,
    views,
)
from warphouse.schema._statements import identifier, literal

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_RUN_PARAMETERS = ("run", "base", "new")
_TAKES_TAG = "KEY=VALUE"  # A run parameter whose comment offers this also takes all runs with a tag.


@cache
def _paths() -> dict[str, Path]:
    return {path.stem: path for path in QUERIES.rglob("[!_]*.sql")}


@cache
def definitions() -> dict[str, Definition]:
    known = tables() | views()
    paths = [path for _, path in sorted(_paths().items())]
    return by_name(inherit_comments(read_select(path), known) for path in paths)


def find(connection: DuckDBPyConnection, name: str) -> Definition:
    """A query's header: one of ours from its own file alone, or a saved one as the connection has it."""
    paths = _paths()
    if name in paths:
        return read_header(paths[name], paths[name].read_text(encoding="utf-8"))
    saved = dicts(connection, "FROM catalog WHERE path IS NOT NULL")
    rows = [row for row in saved if name in (row["name"], Path(row["path"]).stem)]
    if not rows:
        raise _unknown("query", name, [*paths, *(row["name"] for row in saved)])
    if rows[0]["kind"] == BROKEN:
        raise QueryError(rows[0]["description"])
    parameters = [row for row in rows if row["role"] == "parameter"]
    return Definition(
        rows[0]["name"],
        rows[0]["description"],
        columns=(),
        parameters=tuple(Parameter(row["item"], row["default_value"], row["description"]) for row in parameters),
        needs=tuple(row["item"] for row in rows if row["role"] == "need"),
        path=Path(rows[0]["path"]),
    )


def as_sql(value: Any) -> str:
    if value is None or isinstance(value, bool):
        return {None: "NULL", True: "true", False: "false"}[value]
    return literal(json.dumps(value) if isinstance(value, list | tuple | dict) else str(value))


def check_runs(connection: DuckDBPyConnection, runs: Sequence[str]) -> None:
    check_files(connection, runs)
    stored = runs_with_rows(connection, "FROM _sources", runs)
    for run in runs:
        if run not in stored:
            raise _unknown("run", run, run_names(connection))


def runs_of_side(connection: DuckDBPyConnection, side: str) -> list[str]:
    """The run of that name, or the runs with that KEY=VALUE tag."""
    found = dicts(connection, f"SELECT run FROM _compared_runs({literal(side)}, NULL) ORDER BY run")
    if found:
        runs = [row["run"] for row in found]
        check_files(connection, runs)
        return runs
    if "=" not in side:
        raise _unknown("run", side, run_names(connection))
    raise _unknown("run or tag", side, [*run_names(connection), *tag_pairs(connection)])


def _named_runs(connection: DuckDBPyConnection, query: Definition, given: Mapping[str, Any]) -> list[str]:
    runs = []
    for parameter in query.parameters:
        value = given.get(parameter.name)
        if parameter.name not in _RUN_PARAMETERS or value is None:
            continue
        if _TAKES_TAG in parameter.comment:
            runs += runs_of_side(connection, str(value))
        else:
            check_runs(connection, [str(value)])
            runs.append(str(value))
    return runs


def run_names(connection: DuckDBPyConnection) -> list[str]:
    return [row["run"] for row in dicts(connection, "SELECT DISTINCT run FROM sources ORDER BY run")]


def _check_kernel(connection: DuckDBPyConnection, kernel: str, runs: list[str]) -> None:
    within = f"run IN ({', '.join(map(literal, runs))})" if runs else "true"
    named = f"(SELECT kernel_name, kernel_key FROM _kernel_names WHERE {within})"
    if not dicts(connection, f"FROM {named} WHERE _is_kernel(kernel_name, {literal(kernel)}) LIMIT 1"):
        keys = dicts(connection, f"SELECT DISTINCT kernel_key FROM {named}")
        raise _unknown("kernel", kernel, (row["kernel_key"].split("<")[0].split("(")[0] for row in keys))


def _check_owners(connection: DuckDBPyConnection, given: Mapping[str, Any]) -> None:
    for kind, column in (("phase", "phase"), ("operator", "operator_name")):
        if given.get(kind) is not None:
            found = dicts(connection, f"SELECT DISTINCT {column} FROM _owners WHERE {column} IS NOT NULL")
            if str(given[kind]) not in (names := [row[column] for row in found]):
                raise _unknown(kind, str(given[kind]), names)


def _check_paired(connection: DuckDBPyConnection, name: str, given: Mapping[str, Any]) -> None:
    """Refuses sides whose steps do not pair up, which would otherwise give no rows. Kernels need no steps."""
    sides = {key: given.get(key) for key in ("base", "new", "kind")}
    if name == "compare" and sides["kind"] is None:
        return
    kinds = dicts(connection, f"{call('_compared_kinds', sides)} ORDER BY side, run, kind")
    if not any(row["is_compared"] for row in kinds):
        held = ", ".join(f"{row['kind']} in {row['run']!r}" for row in kinds) or "none"
        raise MissingDataError(f"{name} needs steps of the same kind on both sides, and their kinds are: {held}")


def _warn_of_mixed(connection: DuckDBPyConnection, tag: str) -> None:
    tagged = "SELECT run FROM _sources SEMI JOIN _mixed_runs USING (run) WHERE tags[$tag] IS NOT NULL"
    for row in dicts(connection, f"{tagged} GROUP BY run ORDER BY run", {"tag": tag}):
        warnings.warn(f"a run is left out, because {conflict(connection, row['run'])}", stacklevel=6)


def _lacks(
    connection: DuckDBPyConnection, query: Definition, runs: Sequence[str]
) -> Iterator[tuple[str, MissingDataError]]:
    """Each run that lacks something for this query, with an error that says what, and how to capture it."""
    from warphouse.queries._needs import NEEDS, Need

    mixed = mixed_runs(connection, runs) if "same_work" in query.needs else set()
    unmet: dict[str, Need] = {}  # Each run's first need that it does not meet.
    for need in (NEEDS[name] for name in query.needs):
        remaining = {run for run in runs if run not in unmet}
        unmet |= dict.fromkeys(remaining - runs_with_rows(connection, need.rows, remaining), need)
    if not unmet and not mixed:
        return
    own_commands = {row.pop("run"): row for row in dicts(connection, f"FROM _own_commands WHERE {is_among(runs)}")}
    for run in runs:
        if run in mixed:
            yield run, MissingDataError(f"{query.name} gives no answer, because {conflict(connection, run)}")
        elif run in unmet:
            need = unmet[run]
            remedy = need.remedy_with(**own_commands[run]) if run in own_commands else need.remedy
            yield run, MissingDataError(f"{query.name} needs {need.what}, and the run {run!r} has none. {remedy}")


def check_needs(connection: DuckDBPyConnection, query: Definition, runs: Sequence[str]) -> None:
    for _, error in _lacks(connection, query, runs):
        raise error


def call(name: str, parameters: Mapping[str, Any]) -> str:
    arguments = ", ".join(f"{identifier(key)} := {as_sql(value)}" for key, value in parameters.items())
    return f"FROM {identifier(name)}({arguments})"


def with_run(run: str, statement: str) -> str:
    """The statement's rows, with the run as their first column."""
    return f"SELECT {literal(run)} AS run, COLUMNS(lambda c: c <> 'run') FROM ({statement})"


def prepare(connection: DuckDBPyConnection, name: str, given: Mapping[str, Any]) -> str:
    """The SQL that runs a query, once its arguments name things that exist. A warehouse's only run need not be given."""
    query = find(connection, name)
    parameters = _completed(connection, query, given)
    runs = _named_runs(connection, query, parameters)
    check_needs(connection, query, runs)
    _check_values(connection, query, parameters, runs)
    return call(query.name, parameters)


def refusals(
    connection: DuckDBPyConnection, query: Definition, given: Mapping[str, Any], runs: Sequence[str]
) -> dict[str, Exception]:
    """Makes the checks of `prepare` with each of these as the parameter `run`. Gives the error of each that fails."""
    _completed(connection, query, {**given, "run": runs[0]})
    other_runs = _named_runs(connection, query, {**given, "run": None})
    check_needs(connection, query, other_runs)
    check_runs(connection, runs)
    refused: dict[str, Exception] = dict(_lacks(connection, query, runs))
    for run in runs:
        if run in refused:
            continue
        try:
            _check_values(connection, query, {**given, "run": run}, [run, *other_runs])
        except (MissingDataError, UsageError) as error:  # Such as a kernel that this run lacks.
            refused[run] = error
    return refused


def _completed(connection: DuckDBPyConnection, query: Definition, given: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments, with a warehouse's only run filled in. Refuses one that is unknown or missing."""
    name, parameters = query.name, dict(given)
    known = [parameter.name for parameter in query.parameters]
    if unknown := [key for key in parameters if key not in known]:
        raise _unknown(f"parameter of {name}", unknown[0], known)
    for parameter in query.parameters:
        if parameter.default is None and parameters.get(parameter.name) is None:
            if parameter.name == "run" and len(runs := run_names(connection)) <= 1:
                parameters["run"] = next(iter(runs), None)
                continue
            raise UsageError(f"{name} needs --param {parameter.name}=...: {parameter.comment}".removesuffix(": "))
    return parameters


def _check_values(
    connection: DuckDBPyConnection, query: Definition, parameters: Mapping[str, Any], runs: list[str]
) -> None:
    """Checks the kinds, kernels and tags that the arguments name, and warns of doubts about the runs."""
    name = query.name
    check_kind(connection, query, parameters)
    if parameters.get("range_name") is None:  # That range stands in for the steps.
        warn_of_doubts(connection, query, runs, parameters.get("kind"))
    if parameters.get("kernel") is not None:
        _check_kernel(connection, str(parameters["kernel"]), runs)
    if name in ("compare", "compare_steps"):
        _check_paired(connection, name, parameters)
    if name == "trend":
        _check_owners(connection, parameters)
        _warn_of_mixed(connection, str(parameters.get("tag", "commit")))
    check_tags(connection, query, parameters)
    if name not in _paths():
        _check_binds(connection, query, call(query.name, parameters))


def _check_binds(connection: DuckDBPyConnection, query: Definition, statement: str) -> None:
    """A saved query's unknown column shows only when it is called, and the message should name its file."""
    try:
        dicts(connection, f"DESCRIBE {statement}")
    except QueryError as error:
        raise QueryError(f"{query.path}: {error}") from None


def warn_of_broken(connection: DuckDBPyConnection) -> None:
    for row in dicts(connection, f"SELECT description FROM catalog WHERE kind = {literal(BROKEN)}"):
        warnings.warn(f"a saved query is left out. {row['description']}", stacklevel=3)
