"""The parts of a report on the program as a whole: its opening, costs, ranks and memory."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from warphouse._report import opening
from warphouse._report.costs import PARTS, cost_tree, part_times
from warphouse._report.memory import fullest_gpu
from warphouse._report.ranks import communication_by_rank
from warphouse._report.sections import Section, run_file
from warphouse._sql.results import dicts
from warphouse.schema._statements import literal

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

Row = dict[str, Any]

_LEAST_SLOWER = 1.05  # Without matched collectives, a rank with this much more compute is named.
_PROBLEMS = """SELECT severity, parse_filename(path) AS file, line, message FROM problems WHERE run = $run
    ORDER BY severity, path, line LIMIT 20"""
_MOST_KINDS = 4


def _side_runs(connection: DuckDBPyConnection, base: str, run: str) -> list[str]:
    listed = f"SELECT run FROM _compared_runs({literal(base)}, {literal(run)}) WHERE side = 'base' ORDER BY run"
    return [row["run"] for row in dicts(connection, listed)]


def _compared_costs(connection: DuckDBPyConnection, base_runs: Sequence[str], run: str) -> list[Row]:
    """Both sides' costs, or none unless both have steps of one kind. As in `compare`, odd steps count."""
    new = [row | {"side": "new"} for row in run_file(connection, "costs", run, with_odd=True).rows]
    if not new or not new[0]["is_step"]:
        return []
    repeats = [run_file(connection, "costs", each, new[0]["step_kind"], with_odd=True).rows for each in base_runs]
    if not all(repeats):
        return []
    base = [
        row | {"side": "base"} | {key: (row[key] or 0) / len(repeats) for key in ("time_ns", "kernel_ns", "launches")}
        for rows in repeats
        for row in rows
    ]
    return base + new


def _step_bars(connection: DuckDBPyConnection, sections: Mapping[str, Section], run: str) -> list[Row]:
    """A bar for the steady step of each kind, with what bounds it."""
    steps = sections["step_costs"].rows[:1]
    other_kinds = sections["step_kinds"].rows[1:_MOST_KINDS] if steps else []
    for other in other_kinds:
        steps += run_file(connection, "step_costs", run, other["kind"]).rows[:1]
    return [
        {
            "name": f"A steady {step['step_noun']}",
            "times": [step["time_ns"] * step[f"{part}_pct"] / 100 for part in PARTS],
            "bound": step["bound"],
        }
        for step in steps
    ]


def _straggler(stragglers: Sequence[Row], findings: Sequence[Row]) -> Row | None:
    """The rank that the others wait for longest, or else the one that computes longest."""
    if stragglers and stragglers[0]["step_delay_ns"] is not None:
        # Some rank is last in every collective, also in a healthy job.
        is_named = any(row["kind"] == "straggler" and "varying rank" not in row["causes"] for row in findings)
        return stragglers[0] if is_named else None
    if stragglers and stragglers[0]["delay_ns"]:
        return stragglers[0]
    slowest = max(stragglers, key=lambda row: row["ratio"] or 0, default=None)
    return slowest if slowest and (slowest["ratio"] or 0) >= _LEAST_SLOWER else None


def describe(
    connection: DuckDBPyConnection,
    sections: Mapping[str, Section],
    run: str,
    base: str | None,
    label: Mapping[str, str],
) -> dict[str, Any]:
    """What the templates of these parts need."""
    base_runs = _side_runs(connection, base, run) if base else []
    costs = _compared_costs(connection, base_runs, run) if base else []
    if costs:
        bars = [{"name": name, "times": part_times(costs, side)} for name, side in ((base, "base"), (run, "new"))]
    else:
        costs = [row | {"side": "new"} for row in sections["costs"].rows]
        bars = _step_bars(connection, sections, run)
    places = {row["kernel_name"]: place for place, row in enumerate(sections["top_kernels"].rows)}
    step_noun = next((row["step_noun"] for row in costs), None)
    sides = [run_file(connection, "about", each).rows[0] for each in [*base_runs[:1], run]]
    return {
        "sides": [about | {"name": name} for about, name in zip(sides, filter(None, (base, run)), strict=True)],
        "parts": PARTS,
        "step_noun": step_noun,
        "doubts": [opening.Sentence(row["finding"]) for row in sections["findings"].rows if row["kind"] == "doubt"],
        "step_bars": bars,
        "token_times": opening.token_times(sections),
        "findings": opening.findings(sections, label, places),
        "operators": opening.listed_operators(sections["operators"].rows),
        "costs": cost_tree(costs, label, places) if any(row["time_ns"] for row in sections["costs"].rows) else None,
        "straggler": _straggler(sections["stragglers"].rows, sections["findings"].rows),
        "memory": fullest_gpu(sections),
        "communication": communication_by_rank(sections["communication_times"].rows),
        "problems": dicts(connection, _PROBLEMS, {"run": run}),
    }
