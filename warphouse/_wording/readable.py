"""Values as people like to read them. A column's suffix is its unit."""

import math
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from warphouse._wording.short_names import short_name
from warphouse.schema._durations import ROUNDS_TO_ONE, SIZE_UNITS, TIME_UNITS

_INSTANTS = re.compile(r"(^|_)(start|end|time)_ns$")
_NUMBERED = re.compile(r"(^|(?<!_per)_)(id|line|seq|number|stream|bin|rank|device|step|position)$")
_LEAST_FACTOR = 1.95  # From here on, a factor reads better than a percentage.
_COUNTS = ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k"), (1, ""))


def significant(value: float) -> str:
    if not math.isfinite(value):
        return str(value)
    return f"{value:,.0f}" if abs(value) >= 999.5 else f"{value:.3g}"


def _scaled(value: float, units: tuple[tuple[float, str], ...]) -> str:
    size, unit = next((each for each in units if abs(value) >= each[0] * ROUNDS_TO_ONE), units[-1])
    return f"{significant(value / size)} {unit}"


def duration(nanoseconds: float) -> str:
    return _scaled(nanoseconds, TIME_UNITS)


def duration_change(before: float, after: float) -> str:
    """Such as 49.7→60.5 ms."""
    first, second = duration(before), duration(after)
    unit = " " + second.partition(" ")[2]
    return f"{first.removesuffix(unit)}→{second}"


def percent_change(ratio: float) -> str:
    """The size of a change either way, as a percentage or a factor."""
    factor = max(ratio, 1 / max(ratio, 1e-9))
    return f"{factor:.1f}×" if factor >= _LEAST_FACTOR else f"{abs(ratio - 1):.0%}"


_SHORTENED: dict[str, Callable[[str], str]] = {
    "kernel_name": short_name,
    "file": lambda path: re.split(r"[/\\]", path)[-1],
    "compilation_hash": lambda digest: digest[:10],
}


def heading(column: str) -> str:
    """Without the unit, where each value shows it."""
    if _INSTANTS.search(column) or column in ("bytes_per_s", "tokens_per_s"):
        return column
    return re.sub(r"_(ns|bytes|pct|bytes_per_s|per_s)$", "", column)


def readable(column: str, value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        return _SHORTENED.get(column, str)(value)
    if isinstance(value, list | tuple):
        return f"[{', '.join(readable('id', item) for item in value)}]"
    if isinstance(value, dict):
        return " ".join(f"{key}={readable('id', item)}" for key, item in value.items())
    if not isinstance(value, int | float | Decimal) or _INSTANTS.search(column) or _NUMBERED.search(column):
        return str(value)
    number = float(value)
    if column.endswith("_ns"):
        return duration(number)
    if column.endswith(("_bytes", "bytes_per_s")):
        return _scaled(number, SIZE_UNITS) + "/s" * column.endswith("_s")
    if column == "bytes_per_step":
        return _scaled(number, SIZE_UNITS)
    if column.endswith("_per_s"):
        return f"{_scaled(number, _COUNTS)}/s"
    if column.endswith("_pct"):
        return f"{number:.1f}%"
    if column.startswith("ratio") or column.endswith("_ratio"):
        return f"{number:.2f}×"
    if column in ("pc", "base_pc", "new_pc"):
        return f"{int(number):#06x}"
    return f"{value:,}" if isinstance(value, int) else f"{number:,.0f}" if abs(number) >= 1e5 else f"{number:,.6g}"
