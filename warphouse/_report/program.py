"""The parts of a report on the program as a whole: its opening, costs, ranks and memory."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from warphouse._compare.judging import Judgement
from warphouse._report.costs import PARTS, cost_tree, part_times
from warphouse._report.sections import Section, run_file
from warphouse._sql.results import dicts
from warphouse.schema._statements import literal

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

Row = dict[str, Any]

_MOST_FINDINGS = 5
_LEAST_SLOWER = 1.05  # Without matched collectives, a rank with this much more compute is named.
_PROBLEMS = """SELECT severity, parse_filename(path) AS file, line, message FROM problems WHERE run = $run
    ORDER BY severity, path, line LIMIT 20"""
# The sections that bear each kind of finding out. The first that the page has is taken.
_EVIDENCE = {
    "step": ("costs", "timeline"),
    "doubt": (),
    "stall": ("timeline",),
    "module": ("costs",),
    "idle": ("idle", "timeline"),
    "copy": ("costs", "timeline"),
    "graph": ("timeline", "costs"),
    "communication": ("collectives", "timeline"),
    "straggler": ("ranks",),
    "slow link": ("collectives",),
    "fix": ("costs",),
    "operator": ("operators",),
    **dict.fromkeys(("out of memory", "caught failure", "leak", "near limit", "fragmentation", "memory"), ("memory",)),
}


class Sentence(NamedTuple):
    text: str
    evidence: Sequence[str] = ()  # Ids of elements.


def _side_runs(connection: DuckDBPyConnection, base: str, run: str) -> list[str]:
    listed = f"SELECT run FROM _compared_runs({literal(base)}, {literal(run)}) WHERE side = 'base' ORDER BY run"
    return [row["run"] for row in dicts(connection, listed)]


def _cost_rows(connection: DuckDBPyConnection, base_runs: Sequence[str], own: Sequence[Row]) -> list[Row]:
    """The base's rows are means over its repeats. They are left out unless it has steps of the same kind."""
    new = [row | {"side": "new"} for row in own]
    if not new or not new[0]["is_step"]:
        return new
    repeats = [run_file(connection, "costs", each, new[0]["step_kind"]).rows for each in base_runs]
    if not all(repeats):
        return new
    base = [
        row | {"side": "base", "time_ns": row["time_ns"] / len(repeats), "launches": row["launches"] / len(repeats)}
        for rows in repeats
        for row in rows
    ]
    return base + new


def story(judgement: Judgement) -> list[Sentence]:
    return [
        *map(Sentence, judgement.on_setups),
        *(Sentence(text, ("costs", "compare") if judgement.costs else ("compare",)) for text in judgement.on_step),
        *(Sentence(text, ("compare",)) for text in judgement.on_kernels),
        *map(Sentence, judgement.on_host),
        *(Sentence(text, ("memory",)) for text in judgement.on_memory),
    ]


def _findings(rows: Sequence[Row], label: Mapping[str, str], places: Mapping[str, int]) -> list[Sentence]:
    sentences = []
    for row in [*rows[:_MOST_FINDINGS], *(row for row in rows[_MOST_FINDINGS:] if row["kind"] == "stall")]:
        if name := row["kernel_name"]:
            sentences.append(Sentence(f"{label[name]} {row['finding']}", (f"kernel-{places.get(name)}", "kernels")))
        else:
            sentences.append(Sentence(row["finding"], _EVIDENCE[row["kind"]]))
    return sentences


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


def _memory_chart(bins: Sequence[Row]) -> Row:
    """Outlines in a box of 1,000 by 100, whose top is the most that was reserved or in use."""
    top = max(max(row["most_bytes"], row["reserved_bytes"] or 0) for row in bins) or 1

    def outline(*columns: str) -> str:
        heights = [(row["place"], [100 - 100 * (row[column] or 0) / top for column in columns]) for row in bins]
        moves = [f"H{1000 * place:.0f}V{most:.1f}h2V{last:.1f}" for place, (most, last) in heights]
        return f"M0 100{''.join(moves)}H1000V100Z"

    return bins[0] | {
        "top_bytes": top,
        "peak_bytes": max(row["most_bytes"] for row in bins),
        "in_use": outline("most_bytes", "last_bytes"),
        "reserved": outline("reserved_bytes", "reserved_bytes"),
    }


def describe(
    connection: DuckDBPyConnection,
    sections: Mapping[str, Section],
    run: str,
    base: str | None,
    label: Mapping[str, str],
) -> dict[str, Any]:
    """What the templates of these parts need."""
    base_runs = _side_runs(connection, base, run) if base else []
    costs = _cost_rows(connection, base_runs, sections["costs"].rows)
    places = {row["kernel_name"]: place for place, row in enumerate(sections["top_kernels"].rows)}
    step_noun = next((row["step_noun"] for row in costs), None)
    names = {"base": base, "new": run if base else f"A steady {step_noun}"}
    sides_with_steps = dict.fromkeys(row["side"] for row in costs if row["is_step"])
    sides = [run_file(connection, "about", each).rows[0] for each in [*base_runs[:1], run]]
    return {
        "sides": [about | {"name": name} for about, name in zip(sides, filter(None, (base, run)), strict=True)],
        "parts": PARTS,
        "step_noun": step_noun,
        "doubts": [Sentence(row["finding"]) for row in sections["findings"].rows if row["kind"] == "doubt"],
        "step_bars": [{"name": names[side], "times": part_times(costs, side)} for side in sides_with_steps],
        "findings": _findings(sections["findings"].rows, label, places),
        "costs": cost_tree(costs, label, places) if any(row["time_ns"] for row in sections["costs"].rows) else None,
        "straggler": _straggler(sections["stragglers"].rows, sections["findings"].rows),
        "memory": _memory_chart(sections["memory"].rows) if sections["memory"].rows else None,
        "problems": dicts(connection, _PROBLEMS, {"run": run}),
    }
