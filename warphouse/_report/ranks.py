"""A report's table of each rank's communication."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby
from typing import Any

Row = dict[str, Any]


def _summed(groups: Sequence[Row]) -> Row:
    """A group without matched launches is neither waiting nor transfer, since its wait is unknown."""
    matched = [group for group in groups if group["wait_ns"] is not None]
    total_ns = sum(group["total_ns"] for group in groups)
    hidden_ns = sum(group["hidden_ns"] for group in groups)
    matched_ns = sum(group["total_ns"] for group in matched)
    # A wait that is scaled up from a few matched launches can exceed its group's time.
    waiting_ns = sum(min(group["wait_ns"], group["total_ns"]) for group in matched)
    return {
        "total_ns": total_ns,
        "waiting_ns": waiting_ns if matched else None,
        "transfer_ns": matched_ns - waiting_ns if matched else None,
        "unmatched_ns": total_ns - matched_ns or None,
        "hidden_ns": hidden_ns,
        "hidden_share_pct": 100 * hidden_ns / total_ns if total_ns else None,
        "is_estimate": any(group["matched_pct"] < 100 for group in matched),
    }


def communication_by_rank(communication_times: Sequence[Row]) -> list[Row]:
    """Adds up the process groups of each rank and GPU."""
    by_gpu = groupby(communication_times, key=lambda row: (row["rank"], row["device"]))
    return [{"rank": rank, "device": device} | _summed(list(groups)) for (rank, device), groups in by_gpu]
