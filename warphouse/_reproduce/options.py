"""Reads a sweep's settings as they are typed on a command line."""

import ast
from collections.abc import Sequence
from typing import Any

from warphouse._reproduce.plan import Sweep
from warphouse.errors import UsageError

_WORDS = {"true": True, "false": False}


def _value(text: str) -> Any:
    """A Python literal, or else the text itself."""
    try:
        return ast.literal_eval(text)
    except (SyntaxError, ValueError, TypeError):
        return _WORDS.get(text.lower(), text)


def _values(lists: Sequence[str]) -> list[Any]:
    return [_value(word.strip()) for text in lists for word in text.split(",") if word.strip()]


def _by_name(option: str, assignments: Sequence[str]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for assignment in assignments:
        name, equals, text = assignment.partition("=")
        if not equals:
            raise UsageError(f"{option} {assignment!r} lacks an =. Give a name, = and its values")
        found.setdefault(name.strip(), []).append(text)
    return found


def read_sweep(
    constants: Sequence[str], warps: Sequence[str], stages: Sequence[str], grid: str | None, block_shapes: Sequence[str]
) -> Sweep:
    """An option that is repeated adds to its list."""
    return Sweep(
        {name: _values(lists) for name, lists in _by_name("--set", constants).items()},
        _values(warps) if warps else None,
        _values(stages) if stages else None,
        grid,
        {name: ",".join(formulas) for name, formulas in _by_name("--block-shape", block_shapes).items()},
    )
