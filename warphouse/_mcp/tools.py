"""What each tool does, on a confined connection. `server` describes them to the assistant."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from warphouse._compare import judging
from warphouse._mcp import guards
from warphouse._mcp.answers import Answer, fetch
from warphouse._mcp.limits import MAX_MESSAGE_CHARACTERS
from warphouse._sql.browsing import runs_named_in, warn_of_unknown_runs
from warphouse._sql.results import dicts
from warphouse.errors import _unknown
from warphouse.queries._library import call, find, prepare
from warphouse.schema._statements import literal

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_COMPARED_ROWS = 15  # The story names what matters, and the rows are wide.
_LISTING = """
    SELECT name, kind, split_part(description, '. ', 1) AS description
    FROM catalog
    WHERE item IS NULL
    ORDER BY kind, name"""


def runs(connection: DuckDBPyConnection, containing: str) -> Answer:
    matches = f"contains(lower(concat(run, ' ', tags::VARCHAR)), lower({literal(containing)}))"
    answer = fetch(connection, f"FROM runs WHERE {matches} ORDER BY run")
    if containing and not answer.rows:
        warn_of_unknown_runs(connection, [containing])
    return answer


def schema(connection: DuckDBPyConnection, name: str | None) -> Answer:
    if not name:
        return fetch(connection, _LISTING)
    described = f"SELECT * EXCLUDE (name, path) FROM catalog WHERE lower(name) = lower({literal(name)})"
    answer = fetch(connection, described, characters=MAX_MESSAGE_CHARACTERS)
    if not answer.rows:
        raise _unknown("relation or query", name, (row["name"] for row in dicts(connection, "FROM catalog")))
    return answer


def sql(connection: DuckDBPyConnection, statement: str) -> Answer:
    guards.check(connection, statement)
    warn_of_unknown_runs(connection, runs_named_in(connection, statement, {}))
    return fetch(connection, statement)


def query(connection: DuckDBPyConnection, name: str, parameters: dict[str, Any]) -> Answer:
    guards.check(connection, call(find(connection, name).name, {}))  # First, since `prepare` binds a saved query.
    return fetch(connection, prepare(connection, name, parameters))


def compare(connection: DuckDBPyConnection, base: str, new: str, by: str) -> Answer:
    judgement = judging.judge(connection, base, new, judging.Options(by))
    change = "delta_bytes" if judgement.by == "memory" else "delta_ns"
    answer = fetch(connection, f"{judging.rows_sql(judgement.by)} ORDER BY abs({change}) DESC", rows=_COMPARED_ROWS)
    answer.summary = judgement.summary
    source = {"kernel": "compare", "memory": "compare_memory"}.get(judgement.by, "compare_steps")
    answer.notes.append(f"The rows are from the query {source}, largest change first. The tool schema explains them.")
    return answer


TOOLS: dict[str, Callable[..., Answer]] = {tool.__name__: tool for tool in (runs, schema, sql, query, compare)}
