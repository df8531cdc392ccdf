"""Runs the named queries that a report shows."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from warphouse._sql.results import dicts
from warphouse.errors import MissingDataError
from warphouse.queries._library import as_sql, call, check_runs, find, prepare
from warphouse.schema._statements import literal

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_SQL = Path(__file__).parent / "sql"
_PARAMETER = re.compile(r"\$(?:run|kind|with_odd)\b")
_OF_A_RUN = (
    "stragglers",  # First, since the timeline waits for it.
    "findings", "top_kernels", "overview", "bottlenecks", "occupancy", "memory_access", "tensor_cores",
    "roofline", "coverage", "stall_reasons", "opcode_mix", "argument_shapes",
    "fixes", "critical_path", "memory_peak", "serving_latency", "serving_throughput",
    "kernel_code", "kernel_callers",
    "communication_times", "memory_parts", "memory_leaks", "out_of_memory",
)  # fmt: skip


class Section(NamedTuple):
    rows: list[dict[str, Any]]
    call: str = ""
    definition: str = ""
    lack: str = ""  # What the run lacks, and which capture would supply it.

    def of(self, kernel_name: str) -> list[dict[str, Any]]:
        return [row for row in self.rows if row["kernel_name"] == kernel_name]


def run_query(connection: DuckDBPyConnection, name: str, **parameters: Any) -> Section:
    statement = prepare(connection, name, parameters)
    return Section(dicts(connection, statement), statement, find(connection, name).sql)


def run_file(
    connection: DuckDBPyConnection, name: str, run: str, kind: str | None = None, *, with_odd: bool = False
) -> Section:
    """One of the report's own queries. Like the findings, it is about the main kind of step, without odd steps."""
    sql = (_SQL / f"{name}.sql").read_text(encoding="utf-8")
    given = {"$run": literal(run), "$kind": as_sql(kind), "$with_odd": as_sql(with_odd)}
    statement = _PARAMETER.sub(lambda found: given[found[0]], sql)
    arguments = ", ".join(f"{parameter} = {value}" for parameter, value in given.items() if parameter in sql)
    return Section(dicts(connection, statement), arguments, sql)


def _file_or_lack(connection: DuckDBPyConnection, name: str, run: str, like: str) -> Section:
    """One of the report's own queries, which needs what the named query `like` needs."""
    try:
        prepare(connection, like, {"run": run})
    except MissingDataError as error:
        return Section([], lack=f"This{str(error).removeprefix(like)}")
    return run_file(connection, name, run)


def _or_lack(connection: DuckDBPyConnection, name: str, **parameters: Any) -> Section:
    try:
        return run_query(connection, name, **parameters)
    except MissingDataError as error:
        return Section([], lack=f"This{str(error).removeprefix(name)}")


def fetch_phases(connection: DuckDBPyConnection, run: str, **parameters: Any) -> Section:
    """A sweep of samplers has phases of its own, unless the caller gives some."""
    sampling = Section([]) if parameters else _or_lack(connection, "sampling_breakdown", run=run)
    if not any(row["sampling_us"] for row in sampling.rows) or not any(
        "fused" in row["method"] for row in sampling.rows
    ):
        return run_query(connection, "phase_breakdown", run=run, **parameters)
    rows = [
        {
            "tags": {"bsz": row["bsz"], "method": row["method"]},
            "phase": phase,
            "total_ns": row["total_us"] and row["total_us"] * 1e3,
        }
        | {"duration_ns": row[f"{phase}_us"] and row[f"{phase}_us"] * 1e3}
        for row in sampling.rows
        for phase in ("matmul", "sampling")
    ]
    return sampling._replace(rows=rows)


def compared(connection: DuckDBPyConnection, base: str, run: str, rows: list[dict[str, Any]]) -> Section:
    """The rows of `compare`, which a comparison has already worked out."""
    if not rows:
        return Section([], lack="This needs kernel times on both sides.")
    return Section(rows, call("compare", {"base": base, "new": run}), find(connection, "compare").sql)


def _phases_if_timed(connection: DuckDBPyConnection, run: str) -> Section:
    try:
        prepare(connection, "top_kernels", {"run": run})
    except MissingDataError:
        return Section([])
    return fetch_phases(connection, run)


def planned(connection: DuckDBPyConnection, run: str) -> dict[str, Callable[[DuckDBPyConnection], Section]]:
    """How to fetch each of a run's sections. None depends on another."""
    check_runs(connection, [run])
    jobs = {name: partial(_or_lack, name=name, run=run) for name in _OF_A_RUN}
    jobs |= {name: partial(run_file, name=name, run=run) for name in ("costs", "ranks", "collectives", "memory")}
    jobs |= {name: partial(run_file, name=name, run=run) for name in ("step_kinds", "steady_kernels")}
    jobs["step_costs"] = partial(_file_or_lack, name="step_costs", run=run, like="step_breakdown")
    jobs["operators"] = partial(_file_or_lack, name="operators", run=run, like="operator_times")
    points = dicts(connection, "SELECT DISTINCT tags FROM _captures WHERE run = $run AND supplies", {"run": run})
    if len(points) > 1:
        jobs["phases"] = partial(_phases_if_timed, run=run)
    return dict(jobs)
