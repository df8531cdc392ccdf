"""The sentences on the peak of memory, and its gate. The query `compare_memory` supplies every figure."""

from warphouse._compare.findings import Row
from warphouse._compare.results import GateFailure
from warphouse._wording.readable import percent_change, readable

_LEAST_PCT = 1  # A peak that changes less is about the same.
_LEAST_SHARE = 0.1  # A place with less of the change is not named.
_MOST_PLACES = 3
_SIDES = {"base": "The base", "new": "The new side"}
_DOUBTS = {
    "ran out": "{} ran out of memory, so it needs more than its peak shows.",
    "no history": "{} has no history, so its figure is only the memory in use at its end.",
    "cut short": "{} has only a part of its history, so its true peak may be higher.",
}
_REMEDIES = {
    "ran out": "A base that runs to its end would decide it.",
    "no history": "`warphouse record --memory` keeps one.",
    "cut short": "A snapshot whose history begins before the first allocation, and keeps every event, would decide it.",
}


def _size(size_bytes: int) -> str:
    return readable("size_bytes", size_bytes)


def _peaks(rows: list[Row]) -> list[Row]:
    return [row for row in rows if row["kind"] == "peak"]


def _is_same(peak: Row) -> bool:
    return bool(abs(peak["delta_bytes"]) <= _LEAST_PCT / 100 * peak["base_bytes"])


def _growth(peak: Row) -> float:
    return float(peak["delta_bytes"] / max(peak["base_bytes"], 1))


def _doubts(peak: Row) -> list[str]:
    return [_DOUBTS[peak[f"{side}_doubt"]].format(name) for side, name in _SIDES.items() if peak[f"{side}_doubt"]]


def _headline(peak: Row, *, names_rank: bool) -> str:
    recorded = "recorded " if _doubts(peak) else ""
    subject = f"The {recorded}peak of memory" + (f" on rank {peak['rank']}" if names_rank else "")
    sizes = f"{_size(peak['base_bytes'])}→{_size(peak['new_bytes'])}"
    if "no history" in (peak["base_doubt"], peak["new_doubt"]):
        subject = subject.replace("peak of memory", "memory in use")
    if _is_same(peak):
        return f"{subject} is about the same ({sizes})."
    direction = "higher" if peak["delta_bytes"] > 0 else "lower"
    noise = ", which is within the spread of the repeats" if peak["overlaps_base"] else ""
    return f"{subject} is {percent_change(1 + _growth(peak))} {direction} ({sizes}){noise}."


def place(row: Row) -> str:
    """What a row is about, in a sentence or a table."""
    name = row["python_line"] or row["base_python_line"] or row["operator_name"]
    return str(name or {"peak": "the peak", "unknown": "blocks of unknown origin"}[row["kind"]])


def _place_change(row: Row) -> str:
    state = ""
    if row["base_python_line"] and not row["python_line"]:
        state = "gone, "
    elif row["python_line"] and not row["base_python_line"]:
        state = "new, "
    name = f"`{place(row)}`" if row["kind"] == "held" else place(row)
    return f"{name} ({state}{'+' if row['delta_bytes'] > 0 else ''}{_size(row['delta_bytes'])})"


def _largest_parts(rows: list[Row], peak: Row) -> list[Row]:
    parts = [row for row in rows if row["kind"] != "peak" and row["rank"] == peak["rank"]]
    large = [row for row in parts if abs(row["delta_bytes"]) >= _LEAST_SHARE * abs(peak["delta_bytes"])]
    return (large or parts)[:_MOST_PLACES]


def _accounting(rows: list[Row], peak: Row) -> list[str]:
    parts = _largest_parts(rows, peak)
    if _is_same(peak) or all(row["kind"] == "unknown" for row in parts):
        return []
    return [f"At the peak, the largest changes are in {', '.join(map(_place_change, parts))}."]


def sentences(rows: list[Row]) -> list[str]:
    """On the fullest rank, and on the one that grew most if that is another."""
    peaks = _peaks(rows)
    if not peaks:
        return []
    told, grown = [peaks[0]], max(peaks, key=_growth)
    if _growth(grown) > max(_growth(peaks[0]), 0) + _LEAST_PCT / 100:
        told.append(grown)
    said = list(dict.fromkeys(doubt for peak in peaks for doubt in _doubts(peak)))
    for peak in told:
        said += [_headline(peak, names_rank=len(peaks) > 1), *_accounting(rows, peak)]
    return said


def _rank_gate(rows: list[Row], peak: Row, percent: float) -> GateFailure | None:
    if peak["new_doubt"] == "ran out":
        return GateFailure("memory_growth", (), "The new side ran out of memory. The query out_of_memory says why.")
    change = f"{_size(peak['base_bytes'])}→{_size(peak['new_bytes'])}, {_growth(peak):+.1%}"
    where = f" on rank {peak['rank']}" if len(_peaks(rows)) > 1 else ""
    said = f"The peak of memory{where} went {change}. The limit is {percent:g}%."
    is_over = peak["delta_bytes"] > percent / 100 * peak["base_bytes"]
    # A peak in doubt can only be too low. So the base's may cause a failure, and the new side's a pass.
    side = "base" if is_over else "new"
    if doubt := peak[f"{side}_doubt"]:
        return GateFailure("undecided", (), f"{said} {_DOUBTS[doubt].format(_SIDES[side])} {_REMEDIES[doubt]}")
    if not is_over:
        return None
    if peak["overlaps_base"]:
        return GateFailure("undecided", (), f"{said} The repeats' peaks overlap, so make their inputs the same.")
    grown = [row for row in _largest_parts(rows, peak) if row["kind"] == "held" and row["delta_bytes"] > 0]
    return GateFailure("memory_growth", tuple(map(place, grown)), said)


def gate(rows: list[Row], percent: float) -> GateFailure | None:
    """The failure of the rank that grew most. One that is established comes before one that is undecided."""
    failures = [_rank_gate(rows, peak, percent) for peak in sorted(_peaks(rows), key=_growth, reverse=True)]
    return min(filter(None, failures), key=lambda failure: failure.rule == "undecided", default=None)
