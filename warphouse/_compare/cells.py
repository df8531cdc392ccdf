"""The rows and columns of a comparison that people are shown, in a terminal or a notebook."""

from typing import Any

from warphouse._compare.memory import place
from warphouse._compare.results import per_step

KERNEL_COLUMNS = ("kernel_name", "verdict", "ratio", "noise", "base_ns", "new_ns", "delta_ns", "changes")
COST_COLUMNS = ("name", "verdict", "base_ns", "new_ns", "delta_ns", "noise_ns", "launches")
MEMORY_COLUMNS = ("place", "base_bytes", "new_bytes", "delta_bytes", "rank")
MOST_ROWS = 10


def kernel_cells(row: dict[str, Any]) -> list[Any]:
    merged = per_step(row) | {
        "noise": None if row["ratio"] is None else f"{row['ratio_low']:.2f}–{row['ratio_high']:.2f}",
        "changes": "; ".join(filter(None, (row["note"], row["changes"]))),
    }
    return [merged[column] for column in KERNEL_COLUMNS]


def cost_cells(row: dict[str, Any]) -> list[Any]:
    counts = dict.fromkeys(f"{round(row[side], 1):,g}" for side in ("base_launches", "new_launches"))
    merged = {
        "name": "(none)" if row["name"] is None else row["name"],
        "noise_ns": row["delta_high_ns"] - row["delta_ns"],
        "launches": "→".join(counts) if row["base_launches"] or row["new_launches"] else None,
    }
    return [(row | merged)[column] for column in COST_COLUMNS]


def memory_cells(row: dict[str, Any]) -> list[Any]:
    return [(row | {"place": place(row)})[column] for column in MEMORY_COLUMNS]


def largest_changes(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """All the rows if they are few."""
    if len(rows) <= MOST_ROWS:
        return rows
    if "delta_bytes" in rows[0]:
        moved = [row for row in rows if row["kind"] == "peak" or row["delta_bytes"]]
        largest = sorted(moved, key=lambda row: -abs(row["delta_bytes"]))[:MOST_ROWS]
        return [row for row in moved if row in largest]
    # Kernels that replace each other are judged together.
    changed = [row for row in rows if (row.get("replacement_verdict") or row["verdict"]) not in ("same", "unclear")]
    return sorted(changed, key=lambda row: -abs(row["delta_ns"] or 0))[:MOST_ROWS]
