"""A report's section on memory: the GPU with the highest peak, over time and at that peak."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any

from warphouse._report.sections import Section

Row = dict[str, Any]


def _chart(bins: Sequence[Row]) -> Row:
    """Outlines in a box of 1,000 by 100, whose top is the most that was reserved or in use."""
    top = max(max(row["most_bytes"], row["reserved_bytes"] or 0) for row in bins) or 1

    def outline(*columns: str) -> str:
        heights = [(row["place"], [100 - 100 * (row[column] or 0) / top for column in columns]) for row in bins]
        moves = [f"H{1000 * place:.0f}V{most:.1f}h2V{last:.1f}" for place, (most, last) in heights]
        return f"M0 100{''.join(moves)}H1000V100Z"

    return {
        "top_bytes": top,
        "in_use": outline("most_bytes", "last_bytes"),
        "reserved": outline("reserved_bytes", "reserved_bytes"),
    }


def _parts(rows: Sequence[Row], peak_bytes: int) -> list[Row]:
    """Several files can hold a peak of one GPU. The parts of the highest come first, and add up to it."""
    parts: list[Row] = []
    for row in rows:
        parts.append(row)
        if sum(part["size_bytes"] for part in parts) == peak_bytes:
            return parts
    return []


def _holders(rows: Sequence[Row], peak_bytes: int) -> list[Row]:
    """The rows between this peak's own row and the next peak's."""
    for place, row in enumerate(rows):
        if row["kind"] == "peak" and row["size_bytes"] == peak_bytes:
            return list(takewhile(lambda each: each["kind"] != "peak", rows[place + 1 :]))
    return []


def fullest_gpu(sections: Mapping[str, Section]) -> Row | None:
    bins = sections["memory"].rows
    if not bins:
        return None
    gpu = (bins[0]["rank"], bins[0]["device"])
    peak_bytes = max(row["most_bytes"] for row in bins)

    def own(name: str) -> list[Row]:
        return [row for row in sections[name].rows if (row["rank"], row["device"]) == gpu]

    at_peak = {
        "peak_bytes": peak_bytes,
        "parts": _parts(own("memory_parts"), peak_bytes),
        "holders": _holders(own("memory_peak"), peak_bytes),
    }
    return bins[0] | _chart(bins) | at_peak
