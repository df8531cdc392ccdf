"""Checks the parameters of a query that name tags."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from warphouse._sql.results import dicts
from warphouse.errors import _unknown
from warphouse.schema._definitions import Definition

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

# Beside a recursive unnest, DuckDB's DISTINCT would look at the keys alone.
_TAGS = "SELECT DISTINCT key, value FROM (SELECT unnest(map_entries(tags), recursive := true) FROM _sources)"
_MIXED_RUNS = "SELECT run FROM _sources GROUP BY run HAVING count(DISTINCT tags[$key]) > 1 ORDER BY run"


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=7)


def tag_pairs(connection: DuckDBPyConnection) -> set[str]:
    """Every tag, as KEY=VALUE."""
    return {f"{tag['key']}={tag['value']}" for tag in dicts(connection, _TAGS)}


def check_tags(connection: DuckDBPyConnection, query: Definition, given: Mapping[str, Any]) -> None:
    """Warns of a `tag`, `order_by` or `tagged` that no run has."""
    defaults = {each.name: each.default.strip("'") for each in query.parameters if each.default and "'" in each.default}
    chosen = defaults | {name: str(value) for name, value in given.items() if value is not None}
    if not chosen.keys() & {"tag", "order_by", "tagged"}:
        return
    pairs = tag_pairs(connection)
    keys = {pair.partition("=")[0] for pair in pairs}
    for name, known, outcome in (
        ("tag", keys, "finds no runs"),
        ("tagged", pairs, "finds no runs"),
        ("order_by", keys, "is ignored"),
    ):
        if name in chosen and chosen[name] not in known:
            _warn(f"the parameter {name} {outcome}: {_unknown('tag', chosen[name], known)}")
    if "tag" in chosen and (mixed := dicts(connection, _MIXED_RUNS, {"key": chosen["tag"]})):
        _warn(
            f"runs with several values of the tag {chosen['tag']!r}, such as {mixed[0]['run']!r}, are left out. "
            "Ingest each value as a run of its own, with --pattern and a --run such as '{commit}-{repeat}'"
        )
