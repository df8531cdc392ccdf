"""The sentences of a report's first screen, each with the row or span that bears it out."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from warphouse._compare import findings as kernel_findings
from warphouse._compare.judging import Judgement
from warphouse._report.sections import Section

Row = dict[str, Any]

_MOST_FINDINGS = 4  # Beside those that are never cut.
_NEVER_CUT = ("step", "doubt", "straggler", "slow link", "fix", "stall")
_MOST_OPERATORS = 60
_MOST_MOVED = 6  # Phases, classes or operators in the table of a step's changes.
_STALLED_STEP = re.compile(r"Step (?P<step>-?\d+)(?: of rank (?P<rank>\d+))?")
_LATE_RANK = re.compile(r"Rank (\d+)")
_MEMORY_PARTS = {
    **dict.fromkeys(("out of memory", "caught failure"), "memory-failure"),
    "leak": "memory-leak",
    **dict.fromkeys(("near limit", "fragmentation", "memory"), "memory-parts"),
}


class Sentence(NamedTuple):
    text: str
    evidence: Sequence[str] = ()  # Ids of elements. The first that the page has is linked to.
    span: Mapping[str, str] | None = None  # The link's `data-` attributes, which tell the timeline what to show.
    is_fix: bool = False
    is_sum: bool = False  # Whether its figure adds up several rows, of which the first is linked to.


def listed_operators(rows: Sequence[Row]) -> list[Row]:
    """The longest operators, and the one that is furthest from its peak, since a finding may name it."""
    furthest = max(rows, key=lambda row: row["over_peak_ns"] or 0, default=None)
    return [
        row | {"id": "operator-furthest" if row is furthest else None}
        for place, row in enumerate(rows)
        if place < _MOST_OPERATORS or row is furthest
    ]


def _cost_row(finding: Row, step_costs: Sequence[Row]) -> list[str]:
    """Of several classes of module, the finding names the first, which is the longest."""
    return [
        f"cost-{place}"
        for place, row in enumerate(step_costs)
        if (row["kind"], row["causes"]) == (finding["kind"], finding["causes"])
    ]


def _fix_row(finding: Row) -> str:
    fix = finding["causes"][0] if len(finding["causes"]) == 1 else "combination"
    return f"fix-{fix.replace(' ', '-')}"


def _linked(finding: Row, step_costs: Sequence[Row]) -> Sentence:
    text, kind = finding["finding"], finding["kind"]
    if kind == "doubt":
        return Sentence(text)
    if kind == "fix":
        return Sentence(text, (_fix_row(finding), "fixes"), is_fix=True)
    if kind == "stall" and (stalled := _STALLED_STEP.match(text)):
        place = {name: value for name, value in stalled.groupdict().items() if value}
        return Sentence(text, ("timeline",), {"span": "step", **place})
    if kind in _MEMORY_PARTS:
        return Sentence(text, (_MEMORY_PARTS[kind], "memory"))
    if kind == "operator":
        return Sentence(text, ("operator-furthest",))
    if kind == "straggler":
        late = _LATE_RANK.match(text)
        return Sentence(text, (f"rank-{late[1]}", "ranks") if late else ("ranks",))
    if kind == "slow link":
        return Sentence(text, ("collectives",))
    if rows := _cost_row(finding, step_costs):
        return Sentence(text, rows)
    return Sentence(text, ("timeline",), {"span": "longest-gap"} if kind == "idle" else None)


def findings(sections: Mapping[str, Section], label: Mapping[str, str], places: Mapping[str, int]) -> list[Sentence]:
    sentences = []
    cut = [row for row in sections["findings"].rows if row["kind"] not in _NEVER_CUT][_MOST_FINDINGS:]
    for row in sections["findings"].rows:
        if row in cut:
            continue
        if name := row["kernel_name"]:
            sentences.append(Sentence(f"{label[name]} {row['finding']}", (f"kernel-{places.get(name)}", "kernels")))
        else:
            sentences.append(_linked(row, sections["step_costs"].rows))
    return sentences


def _mean(rows: Sequence[Row], column: str) -> float | None:
    """A row of a server's passes weighs as much as its passes, and a request as one."""
    known = [row for row in rows if row[column] is not None]
    return fmean([row[column] for row in known], [row.get("passes", 1) for row in known]) if known else None


def token_times(sections: Mapping[str, Section]) -> Row | None:
    """The mean times to the first token and per token. The second is over passes, so that each token counts once."""
    requests = [row for row in sections["serving_latency"].rows if not row["is_warmup"]]
    passes = sections["serving_throughput"].rows
    times = {
        "first_token_ns": _mean(requests, "first_token_ns") or _mean(passes, "first_token_ns"),
        "token_ns": _mean(passes, "token_ns") or _mean(requests, "token_ns"),
    }
    return times if any(times.values()) else None


def step_changes(costs: Sequence[Row]) -> list[Row]:
    """The rows of `compare_steps` that the story can name: the step, its parts, and what moved most."""
    rows = [row for row in costs if row["level"] == "step" and (row["base_ns"] or row["new_ns"])]
    rows.sort(key=lambda row: row["name"] != "wall")
    moved = [row for row in costs if row["name"] is not None and row["verdict"] in ("slower", "faster")]
    moved.sort(key=lambda row: -abs(row["delta_ns"]))
    for level in ("phase", "class", "operator"):
        rows += [row for row in moved if row["level"] == level][:_MOST_MOVED]
    return [row | {"id": f"step-change-{place}"} for place, row in enumerate(rows)]


def _changed_row(text: str, changes: Sequence[Row]) -> Row | None:
    """The row of the first phase, module or operator that a sentence names, or else of the part that it is about."""
    if text.startswith("Most of the change"):
        wall, *parts = (row for row in changes if row["level"] == "step")
        return max(parts, key=lambda row: row["delta_ns"] / wall["delta_ns"])
    if text.startswith("Compute"):
        return next((row for row in changes if (row["level"], row["name"]) == ("step", "compute")), None)
    for level, opening in (
        ("phase", ""),
        ("class", "The module "),
        ("operator", "By operator, the largest changes are in "),
    ):
        for row in changes:
            if row["level"] == level and text.startswith(f"{opening}`{row['name']}`"):
                return row
    return None


def _on_step(judgement: Judgement) -> list[Sentence]:
    headline, *others = judgement.on_step
    changes = step_changes(judgement.costs)
    sentences = [Sentence(headline, ("step-change-0", "compare"))]
    for text in others:
        row = _changed_row(text, changes)
        sentences.append(Sentence(text, (row["id"],) if row else ("step-changes", "compare")))
    return sentences


def story(judgement: Judgement, kernel_changes: Sequence[Row]) -> list[Sentence]:
    """What changed. `kernel_changes` are the rows of the table of kernels that changed."""
    places = {row["kernel_name"]: place for place, row in enumerate(kernel_changes)}
    named = {change.sentence: change.kernel_names for change in kernel_findings.changes(judgement.kernels)}
    on_step = _on_step(judgement)
    on_kernels = []
    for text in judgement.on_kernels:
        names = named.get(text, ())
        rows = [f"change-{places[name]}" for name in names if name in places]
        on_kernels.append(Sentence(text, (*rows, "compare"), is_sum=len(names) > 1))
    # The first sentence is the bold one, so a kernel's clear change comes before a whole that shows none.
    is_whole_unchanged = any(words in on_step[0].text for words in ("within the noise", "about the same"))
    leading = [each for each in on_kernels if each.text in named][:1] if is_whole_unchanged else []
    return [
        *map(Sentence, judgement.on_setups),
        *leading,
        *on_step,
        *(each for each in on_kernels if each not in leading),
        *map(Sentence, judgement.on_host),
        *(Sentence(text, ("memory",)) for text in judgement.on_memory),
    ]
