"""The sentences on the kernels that changed. The query `compare` judges the rows."""

import re
from collections import defaultdict
from typing import Any, NamedTuple

from warphouse._wording.readable import duration, duration_change, percent_change
from warphouse._wording.short_names import labels

Row = dict[str, Any]

_MOST_FINDINGS = 5
_LONGEST_NAME = 60
_LEAST_PCT = 0.5  # Added or removed kernels with a smaller share of all kernel time get no sentence.
_LEAST_LAUNCH_FACTOR = 1.05  # A mean launch that changes less takes as long as before.
_MOST_NAMES = 2
_INDUCTOR_KERNEL = re.compile(r"triton_[a-z]+_fused")
_NO_CHANGE = "No kernel is clearly slower or faster."


class Finding(NamedTuple):
    verdict: str  # slower or faster, or empty if it is about one run.
    at_stake_ns: int  # Over all of the steps that count.
    sentence: str
    kernel_names: tuple[str, ...] = ()


def _listed(names: list[str], plural: str) -> str:
    if len(names) > _MOST_NAMES:
        return f"{names[0]} and {len(names) - 1} other {plural}"
    return " and ".join(names)


def _names(rows: list[Row]) -> str:
    return _listed([row["label"] for row in rows], "kernels")


def _under(rows: list[Row]) -> str:
    # A compiled kernel's operator only repeats its name.
    operators = [row["operator_name"] for row in rows if row["operator_name"] != row["kernel_name"]]
    if not operators or None in operators:
        return ""
    return " under " + _listed(list(dict.fromkeys(operators)), "operators")


def _net_ns(rows: list[Row]) -> int:
    return sum(row["delta_ns"] for row in rows)


def _cost(rows: list[Row]) -> str:
    net_ns, steps = _net_ns(rows), rows[0]["base_steps"]
    time = f"{'+' if net_ns > 0 else ''}{duration(net_ns / (steps or 1))}"
    if rows[0]["reason"] == "outside":
        return f"{time}, outside the steps"
    return f"{time} per step" if steps else time


def _finding(rows: list[Row], sentence: str) -> Finding:
    net_ns = _net_ns(rows)
    names = tuple(row["kernel_name"] for row in rows)
    return Finding("slower" if net_ns > 0 else "faster", abs(net_ns), sentence, names)


def _launch_gain(row: Row) -> float:
    return float((row["new_launches"] or 0) / row["step_ratio"] - (row["base_launches"] or 0))


def _first_topic(causes: list[Row]) -> str:
    return ", ".join(cause["text"] for cause in causes if cause["what"] == causes[0]["what"])


def _explain_launches(row: Row) -> str:
    """The count comes first, and then what it leaves unexplained."""
    launches, *others = row["causes"]
    if not float(launches["new"]):
        return str(launches["text"])
    each = row["ratio"] * float(launches["base"]) / float(launches["new"])
    if 1 / _LEAST_LAUNCH_FACTOR <= each <= _LEAST_LAUNCH_FACTOR:
        return str(launches["text"])
    text = f"{launches['text']}, and the mean launch is {percent_change(each)} {'slower' if each > 1 else 'faster'}"
    return f"{text}; {_first_topic(others)}" if others else text


def _explanation(row: Row) -> str:
    """Only spills that begin or end are named as a cause. The rest is what changed."""
    if not row["causes"]:
        return ""
    first = row["causes"][0]
    faster_side = "base" if row["verdict"] == "slower" else "new"
    if first["what"] == "spills" and int(first[faster_side]) == 0:
        return f" because it {first['text']}"
    return ": " + (_explain_launches(row) if first["what"] == "launches" else _first_topic(row["causes"]))


def _moved(row: Row) -> Finding:
    change = f"{percent_change(row['ratio'])} {row['verdict']} ({_cost([row])})"
    return _finding([row], f"{row['label']}{_under([row])} is {change}{_explanation(row)}.")


def _replaced(rows: list[Row]) -> Finding:
    gained = [row for row in rows if row["verdict"] == "added" or _launch_gain(row) > 0]
    lost = [row for row in rows if row not in gained]
    if gained and lost:
        verb = "replaced" if all(row["verdict"] == "removed" for row in lost) else "took launches from"
        change = f"{_names(gained)} {verb} {_names(lost)}"
    else:  # The counts of several runs are rounded means, which may not show which way they moved.
        change = f"the launches of {_names(rows)} changed"
    return _finding(rows, f"Under {rows[0]['operator_name']}, {change} ({_cost(rows)}).")


def _added_or_removed(rows: list[Row]) -> Finding:
    first = rows[0]
    verb = ("now " if first["verdict"] == "added" else "no longer ") + ("runs" if len(rows) == 1 else "run")
    launches = abs(sum(map(_launch_gain, rows))) / (first["base_steps"] or 1)
    count = f"{round(launches, 2):,.10g} launch{'' if launches == 1 else 'es'}"
    return _finding(rows, f"{_names(rows)} {verb}{_under(rows)} ({count} and {_cost(rows)}).")


def compilation(compared: list[Row]) -> str | None:
    """A sentence, if only one side is compiled. Its kernels and operators then pair with few of the other's."""
    rows = [row for row in compared if row["reason"] != "outside" and row["delta_ns"] is not None]
    fused = [row for row in rows if _INDUCTOR_KERNEL.match(row["kernel_name"])]
    verdicts = {row["verdict"] for row in fused}
    if verdicts not in ({"added"}, {"removed"}):
        return None
    steps = rows[0]["base_steps"] or 1
    before = sum(row["base_launches"] or 0 for row in rows) / steps
    after = before + sum(map(_launch_gain, rows)) / steps
    times = duration_change(*(sum(row[side] or 0 for row in rows) / steps for side in ("base_ns", "new_ns")))
    side = "new side" if verdicts == {"added"} else "base"
    span = " in a step" if rows[0]["base_steps"] else ""
    return f"Only the {side} is compiled: {before:,.0f} kernels became {after:,.0f}{span}, and they take {times}."


def changes(compared: list[Row]) -> list[Finding]:
    """One finding for each change in the rows of `compare`, largest first."""
    found = []
    replacements: dict[str, list[Row]] = defaultdict(list)
    one_sided: dict[str, list[Row]] = defaultdict(list)
    label = labels((row["kernel_name"] for row in compared), _LONGEST_NAME)
    timed: list[Row] = [row | {"label": label[row["kernel_name"]]} for row in compared if row["delta_ns"] is not None]
    for row in sorted(timed, key=lambda row: -abs(row["delta_ns"])):
        if row["replacement_verdict"] in ("slower", "faster"):
            replacements[row["operator_name"]].append(row)
        elif row["verdict"] in ("slower", "faster"):
            found.append(_moved(row))
        elif row["verdict"] in ("added", "removed") and not row["replacement_verdict"] and row["reason"] != "outside":
            one_sided[row["verdict"]].append(row)
    found += map(_replaced, replacements.values())
    for rows in () if compilation(compared) else one_sided.values():
        if abs(sum(row["delta_pct"] or 0 for row in rows)) >= _LEAST_PCT:
            found.append(_added_or_removed(rows))
    return sorted(found, key=lambda finding: -finding.at_stake_ns)


def summary(compared: list[Row], most: int = _MOST_FINDINGS) -> tuple[str, ...]:
    """Sentences on the rows of `compare`."""
    sentences = [finding.sentence for finding in changes(compared)[:most]]
    if compiled := compilation(compared):
        sentences.insert(0, compiled)
    sentences = sentences or [_NO_CHANGE]
    if compared and not compared[0]["base_steps"] and (factor := f"{compared[0]['step_ratio']:.3g}") != "1":
        sentences.append(f"The new run has {factor}× the steps. Its times are scaled to the base run's.")
    return tuple(sentences)
