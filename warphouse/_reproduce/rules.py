"""Infers the grid and the block shapes for other constants.

The source suggests rules, and a rule must give what the log has for every launch of the kernel. A size is proved when
all the rules that are left agree on it, so it does not matter whether a grid divides M or N while those are equal.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from warphouse._reproduce.formulas import cdiv
from warphouse._reproduce.tiling import Tiling

Values = dict[str, Any]
Rule = Callable[[Values], int]
_MOST_COUNTS_IN_AN_AXIS = 3


@dataclass
class Logged:
    """The sizes of one launch."""

    values: Values  # Scalar arguments by name.
    grid: list[int]
    block_shapes: dict[str, list[int]]  # Of each tensor descriptor.

    def extent(self, axis: int) -> int:
        return self.grid[axis] if axis < len(self.grid) else 1


def _apply(rule: Rule, values: Values) -> int | None:
    try:
        return rule(values)
    except (KeyError, TypeError, ZeroDivisionError):
        return None


def _agreed(rules: list[Rule], seen: list[tuple[Values, int]], values: Values) -> int | None:
    fitting = [rule for rule in rules if all(_apply(rule, logged) == size for logged, size in seen)]
    answers = {_apply(rule, values) for rule in fitting}
    return (answers.pop() or None) if len(answers) == 1 else None


def _quotient(divide: Callable[[int, int], int], size: str, tile: str) -> Rule:
    return lambda values: divide(values[size], values[tile])


def _product(factor: int, counts: tuple[tuple[str, str], ...]) -> Rule:
    return lambda values: factor * math.prod(cdiv(values[size], values[tile]) for size, tile in counts)


def _constant(name: str) -> Rule:
    return lambda values: values[name]


class Rules:
    def __init__(self, tiling: Tiling, original: Logged, launches: list[Logged]) -> None:
        self._tiling = tiling
        self._original = original
        self._launches = launches

    def _changed(self, values: Values) -> set[str]:
        return {name for name, value in self._original.values.items() if repr(values[name]) != repr(value)}

    def _varies(self, name: str) -> bool:
        return len({launch.values.get(name) for launch in self._launches}) > 1

    def _quotients(self, tile: str) -> list[Rule]:
        """Rounding down is a rival of rounding up: a kernel without masks must not be sent past the end."""
        sizes = [name for name, value in self._original.values.items() if type(value) is int and name != tile]
        return [_quotient(divide, size, tile) for size in sizes for divide in (cdiv, int.__floordiv__)]

    def _products(self, axis: int) -> Iterator[Rule]:
        """A whole number times some of the tile counts that the kernel works out, as in a flattened grid."""
        for length in range(_MOST_COUNTS_IN_AN_AXIS + 1):
            for counts in itertools.combinations(self._tiling.tile_counts(), length):
                if tiles := _apply(_product(1, counts), self._original.values):
                    yield _product(self._original.extent(axis) // tiles, counts)

    def extent(self, axis: int, values: Values) -> int | None:
        """The size of the grid along an axis, or None if it is not proved."""
        changed = self._changed(values)
        tiles = self._tiling.tiles(axis, changed)
        if not changed or tiles == set():
            return self._original.extent(axis)
        seen = [(launch.values, launch.extent(axis)) for launch in self._launches]
        if tiles and len(tiles) == 1:
            return _agreed(self._quotients(*tiles), seen, values)
        # The source does not show the rule, so the log must show the effect of each constant that may matter.
        if all(self._varies(name) for name in changed if self._tiling.tiles(axis, {name}) != set()):
            return _agreed(list(self._products(axis)), seen, values)
        return None

    def block_size(self, descriptor: str, dimension: int, values: Values) -> int | None:
        """One size of a descriptor's block shape, or None if it is not proved."""
        changed = self._changed(values)
        size = self._original.block_shapes[descriptor][dimension]
        if not changed:
            return size
        shapes = [(launch.values, launch.block_shapes.get(descriptor, [])) for launch in self._launches]
        seen = [(logged, shape[dimension]) for logged, shape in shapes if dimension < len(shape)]
        offsets = self._tiling.offsets(descriptor, dimension)
        steps = {name for offset in offsets for name in self._tiling.steps(offset)}
        if proved := _agreed([_constant(name) for name in steps], seen, values):
            return proved
        has_changed_size = any(_agreed([_constant(name)], seen, values) for name in changed)
        is_moved = any(self._tiling.origins(offset) & changed for offset in offsets)
        if offsets and not is_moved and not has_changed_size:
            return size
        if all(map(self._varies, changed)):
            return _agreed([*map(_constant, values), _product(size, ())], seen, values)
        return None
