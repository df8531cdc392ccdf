"""Chooses the GPUs of the report's timeline, names them, and lines up their clocks."""

from __future__ import annotations

from collections import Counter, defaultdict
from pathlib import Path

from warphouse._report.timeline_tables import Row

_LONGEST_PATH = 120
_WALL_CLOCK_NS = 10**18  # Later times count from 1970, so several files can share them.


def give_titles(gpus: list[Row]) -> None:
    for gpu in gpus:
        rank = "" if gpu["rank"] is None else f"rank {gpu['rank']} · "
        gpu["title"] = rank + ("GPU" if gpu["device"] is None else f"GPU {gpu['device']}")
    uses = Counter(gpu["title"] for gpu in gpus)
    for gpu in gpus:
        if uses[gpu["title"]] > 1:
            gpu["title"] += " · " + "/".join(Path(gpu["path"]).parts[-2:])[-_LONGEST_PATH:]


def leader_of(gpus: list[Row], stragglers: list[Row]) -> Row:
    """The GPU that `stragglers` puts first."""
    if len(gpus) == 1:
        return gpus[0]
    for row in stragglers:
        for gpu in gpus:
            if (gpu["rank"], gpu["device"]) == (row["rank"], row["device"]):
                gpu["title"] += " (waited for most)" if row["delay_ns"] else ""
                return gpu
    return gpus[0]


def spread(gpus: list[Row], kept: list[Row], most: int) -> list[Row]:
    """The GPUs in `kept`, and others at even distances, in their order."""
    others = [gpu for gpu in gpus if gpu not in kept]
    count = min(most, len(gpus)) - (len(gpus) - len(others))
    picked = [*kept, *(others[i * len(others) // count] for i in range(count))]
    return [gpu for gpu in gpus if gpu in picked]


def largest_offset_ns(gpus: list[Row]) -> int | None:
    """How far apart the files' clocks are. None unless collectives tie them all together."""
    if any(gpu["shift_ns"] is None for gpu in gpus) or len({gpu["recording"] for gpu in gpus}) > 1:
        return None
    offsets: list[int] = [gpu["offset_ns"] for gpu in gpus]
    return max(offsets) - min(offsets)


def align(gpus: list[Row], steps: list[Row]) -> bool:
    """Sets each GPU's `origin_ns`. Files without a common clock meet at the opening step. True if they have one."""
    latest_start, earliest_end = max(gpu["from_ns"] for gpu in gpus), min(gpu["to_ns"] for gpu in gpus)
    shares_clock = len({gpu["source_id"] for gpu in gpus}) == 1 or _WALL_CLOCK_NS < latest_start < earliest_end
    anchors: dict[int, int] = defaultdict(int)
    if largest_offset_ns(gpus) is not None:
        shares_clock = True
        anchors |= {gpu["source_id"]: -gpu["shift_ns"] for gpu in gpus}
    elif not shares_clock:
        anchors |= {gpu["source_id"]: gpu["from_ns"] for gpu in gpus}
        anchors |= {gpus[step["gpu"]]["source_id"]: step["start_ns"] for step in steps}
    earliest = min(gpu["from_ns"] - anchors[gpu["source_id"]] for gpu in gpus)
    for gpu in gpus:
        gpu["origin_ns"] = anchors[gpu["source_id"]] + earliest
    return shares_clock
