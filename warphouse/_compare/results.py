"""What `Warehouse.compare` and `Warehouse.trend` return."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from warphouse.errors import UsageError

if TYPE_CHECKING:
    import polars as pl

LEVELS = ("kernel", "step", "phase", "module", "operator", "category", "memory")
_FAILED, _UNDECIDED = 1, 3  # Exit statuses.


@dataclass(frozen=True)
class GateFailure:
    """One rule that the new run broke. It is `undecided` if a change is over the limit but not established."""

    rule: Literal["slowdown", "slower_kernels", "memory_growth", "incomparable", "undecided"]
    names: tuple[str, ...]  # The kernels that broke it, or the lines whose memory grew, worst first.
    message: str


def check_percent(flag: str, percent: float | None) -> None:
    if percent is not None and not 0 <= percent < math.inf:
        raise UsageError(f"{flag} is a percentage of 0 or more, not {percent}")


def exit_status(failures: tuple[GateFailure, ...]) -> int:
    if not failures:
        return 0
    return _UNDECIDED if all(failure.rule == "undecided" for failure in failures) else _FAILED


class _Gated:
    failures: tuple[GateFailure, ...]

    @property
    def passed(self) -> bool:
        return not self.failures

    @property
    def exit_status(self) -> int:
        """As the command gives it: 0 if the gate passed, 1 if it failed, and 3 if it is undecided."""
        return exit_status(self.failures)


@dataclass(frozen=True, eq=False)
class Trend(_Gated):
    """How a time moved over many commits."""

    rows: pl.DataFrame  # The rows of the query `trend`.
    failures: tuple[GateFailure, ...]  # Empty if the gate passed, or if no limit was given.


@dataclass(frozen=True, eq=False)
class Comparison(_Gated):
    """How a new run differs from a base run."""

    rows: pl.DataFrame  # The rows at the level that `by` chose, as the command gives them.
    kernels: pl.DataFrame  # The rows of the query `compare`.
    costs: pl.DataFrame  # The rows of `compare_steps` at every level. Empty if a side has no steps.
    setups: pl.DataFrame  # The rows of `compare_setups`: how the sides differ in GPU, tool, shapes or ranks.
    summary: tuple[str, ...]  # The story, in sentences.
    failures: tuple[GateFailure, ...]  # Empty if the gate passed, or if no limit was given.
    memory: pl.DataFrame  # The rows of `compare_memory`. Empty if a run has no memory events.

    def _repr_html_(self) -> str:
        from warphouse._compare.notebook import comparison_html

        return comparison_html(self)


def per_step(row: dict[str, Any]) -> dict[str, Any]:
    """A row of `compare` with its times per step, unless they are not of steps."""
    steps = row["base_steps"] if row["base_steps"] and row["reason"] != "outside" else 1
    return row | {time: row[time] and row[time] / steps for time in ("base_ns", "new_ns", "delta_ns")}
