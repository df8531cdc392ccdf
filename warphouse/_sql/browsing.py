"""Helps a user to find things: what a warehouse holds, and what a name that matches nothing may have meant."""

from __future__ import annotations

import difflib
import json
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

from warphouse._sql.damage import check_files
from warphouse._sql.results import dicts
from warphouse._store.local import LocalBackend
from warphouse._store.log import Log
from warphouse._wording.readable import heading, readable
from warphouse.errors import _unknown
from warphouse.queries._library import run_names
from warphouse.schema._statements import literal

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

SUMMARIES = "FROM private._summaries"
RELATIONS = f"{SUMMARIES} WHERE kind IN ('table', 'view', 'macro')"
QUERIES = f"SELECT name, parameters, description {SUMMARIES} WHERE kind IN ('query', 'saved query')"

_RUN_PARAMETERS = ("run", "base", "new")
_RUNS_IN_REPR = 20


def description_sql(connection: DuckDBPyConnection, name: str) -> str:
    """SQL for the rows on a relation or query, or else on every column or the metric of that name."""
    known = dicts(connection, "SELECT name, item FROM catalog")
    if any(row["name"] == name for row in known):
        shown = "coalesce(item, name) AS name, coalesce(role, kind) AS kind, type, default_value, description"
        rows = f"FROM catalog AS c WHERE c.name = {literal(name)}"
        signature = f"SELECT name, 'signature', NULL, NULL, signature {rows} AND signature IS NOT NULL"
        return f"SELECT {shown} {rows} UNION ALL {signature}"
    if any(row["item"] == name for row in known):
        return f"SELECT name, kind, type, description FROM catalog WHERE item = {literal(name)}"
    metrics = [row["name"] for row in dicts(connection, "SELECT name FROM counter_descriptions")]
    if name in metrics:
        return (
            f"SELECT name, 'metric' AS kind, unit, description FROM counter_descriptions WHERE name = {literal(name)}"
        )
    names = filter(None, (text for row in known for text in row.values()))
    raise _unknown("relation, query or column", name, [*names, *metrics])


def _nearby_warehouses(root: Path) -> Iterator[Path]:
    """Beside the path and within it."""
    for folder in (root.parent, root):
        with suppress(OSError):
            yield from (log.parent for log in folder.glob("*/log") if any(log.glob("0*.json")))


def warn_if_missing(log: Log) -> None:
    if log.head_version():
        return
    remedy = "Check the path, or ingest something"
    if isinstance(log.backend, LocalBackend):
        nearby = [str(path) for path in _nearby_warehouses(log.backend.root)]
        for closest in difflib.get_close_matches(log.backend.location, nearby, n=1):
            remedy = f"Did you mean {closest}?"
    warnings.warn(f"there is no warehouse at {log.backend.location}, so it has no rows. {remedy}", stacklevel=4)


def warn_of_unknown_runs(connection: DuckDBPyConnection, runs: Iterable[str]) -> None:
    wanted = set(runs)
    check_files(connection, wanted)
    if wanted and (known := run_names(connection)):
        for run in sorted(wanted - set(known)):
            warnings.warn(str(_unknown("run", run, known)), stacklevel=3)


def _nodes(tree: Any) -> Iterator[dict[str, Any]]:
    if isinstance(tree, dict):
        yield tree
    if isinstance(tree, dict | list):
        for child in tree.values() if isinstance(tree, dict) else tree:
            yield from _nodes(child)


def _compared_with_run(node: dict[str, Any]) -> list[dict[str, Any]]:
    """The other operands of `run = ...` or `run IN (...)`."""
    if node.get("type") not in ("COMPARE_EQUAL", "COMPARE_IN"):
        return []
    operands = node.get("children") or [node["left"], node["right"]]
    others = [each for each in operands if each.get("column_names", [""])[-1].lower() != "run"]
    return others if len(others) < len(operands) else []


def _run_arguments(connection: DuckDBPyConnection, node: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """What a call of a macro passes as its runs."""
    if node.get("type") != "TABLE_FUNCTION":
        return
    call = node["function"]
    listed = "SELECT item FROM catalog WHERE name = $name AND role = 'parameter'"
    declared = [row["item"] for row in dicts(connection, listed, {"name": call["function_name"]})]
    for by_place, argument in zip(declared, call["arguments"], strict=False):
        if (argument.get("name") or by_place) in _RUN_PARAMETERS:
            yield argument["expression"]


def runs_named_in(connection: DuckDBPyConnection, sql: str, parameters: Mapping[str, Any]) -> Iterator[str]:
    """The texts that a user's SELECT takes for names of runs, by DuckDB's own parser."""
    [parsed] = dicts(connection, "SELECT json_serialize_sql($sql) AS tree", {"sql": sql})
    for node in _nodes(json.loads(parsed["tree"])):
        for operand in [*_compared_with_run(node), *_run_arguments(connection, node)]:
            constant = operand.get("literal", {})
            value = (
                constant["text"] if constant.get("kind") == "STRING" else parameters.get(operand.get("identifier", ""))
            )
            # A side of a comparison may be a tag.
            if isinstance(value, str) and not ("=" in value and node["type"] == "TABLE_FUNCTION"):
                yield value


def notebook_html(connection: DuckDBPyConnection, location: str) -> str:
    runs = dicts(connection, "FROM runs ORDER BY run")
    shown = runs[:_RUNS_IN_REPR]
    titles = "".join(f"<th>{escape(heading(column))}</th>" for column in (shown[0] if shown else ()))
    rows = ["".join(f"<td>{escape(readable(*cell))}</td>" for cell in run.items()) for run in shown]
    count = f"{len(runs):,} run{'' if len(runs) == 1 else 's'}"
    more = f", of which these are the first {len(shown)}" if len(shown) < len(runs) else ""
    return (
        f"<p>The warehouse at <code>{escape(location)}</code> has {count}{more}.</p>"
        f"<table>{''.join(f'<tr>{row}</tr>' for row in [titles, *rows])}</table>"
        "<p>Try <code>.runs()</code>, <code>.relations()</code>, <code>.queries()</code> "
        "and <code>.describe('launches')</code>.</p>"
    )
