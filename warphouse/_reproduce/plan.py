"""Turns the lists that the user gives into configurations, each with its grid and block shapes."""

import ast
import itertools
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from warphouse._reproduce import formulas
from warphouse._reproduce.rules import Logged, Rules, Values
from warphouse._reproduce.tiling import Tiling
from warphouse.errors import UsageError

_MOST_CONFIGURATIONS = 1000
_GRID_AXES = 3
_SCALARS = (bool, int, float, str, type(None))


@dataclass
class Sweep:
    """What to vary. Each setting is one value or a list of them, and the grid and block shapes are formulas."""

    constants: Mapping[str, Any] = field(default_factory=dict)
    warps: Any = None
    stages: Any = None
    grid: str | None = None
    block_shapes: Mapping[str, str] = field(default_factory=dict)

    def is_asked_for(self) -> bool:
        return self != Sweep()


def read_launch(arguments: dict[str, Any], grid: list[int]) -> Logged:
    """`arguments` are as tritonparse logs them."""
    values, block_shapes = {}, {}
    for name, fields in arguments.items():
        match fields:
            case {"type": "TensorDescriptor", "block_shape": list(shape)}:
                block_shapes[name] = shape
            case {"type": "int" | "bool" | "float" | "str", "value": value}:
                values[name] = value
            case {"type": "NoneType"}:
                values[name] = None
            case {"type": "constexpr", "repr": str(shown)} if found := re.fullmatch(r"constexpr\[(-?\d+)\]", shown):
                values[name] = int(found[1])
    return Logged(values, grid, block_shapes)


def _listed(name: str, given: Any) -> list[Any]:
    values = list(given) if isinstance(given, list | tuple | range) else [given]
    if not values:
        raise UsageError(f"the list of values for {name} is empty")
    for value in values:
        if type(value) not in _SCALARS or (isinstance(value, float) and not math.isfinite(value)):
            raise UsageError(f"{name} cannot be {value!r}. Give finite numbers, True, False, None or text")
    return list(dict.fromkeys(values))


def _choices(sweep: Sweep, kernel: ast.FunctionDef, original: Logged) -> dict[str, list[Any]]:
    parameters = [node for node in ast.walk(kernel.args) if isinstance(node, ast.arg)]
    constants = [
        each.arg
        for each in parameters
        if each.annotation and "constexpr" in ast.unparse(each.annotation) and each.arg in original.values
    ]
    choices = {}
    for name, given in sweep.constants.items():
        if name not in constants:
            raise UsageError(
                f"{kernel.name} has no constant {name} to set. It has {', '.join(constants) or 'none'}, "
                "and --warps and --stages set the others"
            )
        choices[name] = _listed(name, given)
        logged = original.values[name]
        for value in choices[name]:
            is_fraction = type(logged) is int and isinstance(value, float)
            if isinstance(logged, int | float) and (isinstance(value, str) or is_fraction):
                raise UsageError(f"{name} is {logged!r} in the log, so it cannot be {value!r}")
    if sweep.warps is not None:
        choices["num_warps"] = _listed("warps", sweep.warps)
        if not all(type(each) is int and each > 0 and each.bit_count() == 1 for each in choices["num_warps"]):
            raise UsageError(f"warps must be powers of two, not {sweep.warps!r}")
    if sweep.stages is not None:
        choices["num_stages"] = _listed("stages", sweep.stages)
        if not all(type(each) is int and each >= 0 for each in choices["num_stages"]):
            raise UsageError(f"stages must be whole numbers, not {sweep.stages!r}")
    if not choices:
        raise UsageError("a sweep needs other constants, warps or stages. Give --set, --warps or --stages")
    if (count := math.prod(map(len, choices.values()))) > _MOST_CONFIGURATIONS:
        raise UsageError(f"those lists make {count} configurations, and a sweep takes {_MOST_CONFIGURATIONS}")
    return choices


def _spelled(settings: Values) -> str:
    return " ".join(f"{name}={value}" for name, value in settings.items())


class _Sizes:
    """The grid and block shapes of a configuration, from the user's formulas or else from the log."""

    def __init__(self, sweep: Sweep, rules: Rules, original: Logged, options: Values) -> None:
        self._sweep = sweep
        self._rules = rules
        self._original = original
        self._values = options | original.values
        if unknown := sweep.block_shapes.keys() - original.block_shapes.keys():
            known = ", ".join(original.block_shapes) or "none"
            raise UsageError(f"{', '.join(sorted(unknown))} is not a tensor descriptor. The launch has {known}")

    def grid(self, settings: Values) -> list[int]:
        values, logged = self._values | settings, self._original.grid
        if (formula := self._sweep.grid) is not None:
            own = formulas.sizes("--grid", formula, self._values)
            if own + [1] * (_GRID_AXES - len(own)) != [self._original.extent(axis) for axis in range(_GRID_AXES)]:
                raise UsageError(f"--grid {formula!r} gives {own} for the logged launch, whose grid is {logged}")
            return formulas.sizes("--grid", formula, values)
        extents = [self._rules.extent(axis, values) for axis in range(_GRID_AXES)]
        if None in extents:
            integers = _spelled({name: value for name, value in self._original.values.items() if type(value) is int})
            raise UsageError(
                f"the log does not prove the grid for {_spelled(settings)}. It is {logged} for {integers}. "
                "Give its rule, as in --grid 'cdiv(M, BM), cdiv(N, BN)'"
            )
        return [extent for axis, extent in enumerate(extents) if extent and (axis < len(logged) or extent > 1)]

    def block_shape(self, name: str, settings: Values) -> list[int]:
        values, logged = self._values | settings, self._original.block_shapes[name]
        if (formula := self._sweep.block_shapes.get(name)) is not None:
            if (own := formulas.sizes("--block-shape", formula, self._values)) != logged:
                raise UsageError(
                    f"--block-shape {formula!r} gives {own} for the logged launch, where {name} has {logged}"
                )
            return formulas.sizes("--block-shape", formula, values)
        shape = [self._rules.block_size(name, dimension, values) for dimension in range(len(logged))]
        if None in shape:
            raise UsageError(
                f"the log does not prove the block shape of {name} for {_spelled(settings)}. It is {logged} in the "
                f"launch. Give its rule, as in --block-shape '{name}=BM, BK'"
            )
        return [size for size in shape if size]


def configurations(
    sweep: Sweep, kernel: ast.FunctionDef, code: str, original: Logged, launches: list[Logged], options: Values
) -> list[dict[str, Any]]:
    """The original, and then each other combination. `launches` are all that the log has of the kernel."""
    choices = _choices(sweep, kernel, original)
    sizes = _Sizes(sweep, Rules(Tiling(kernel, code), original, launches), original, options)
    first = {name: (options | original.values).get(name) for name in choices}
    combinations = [dict(zip(choices, values, strict=True)) for values in itertools.product(*choices.values())]
    if not (others := [settings for settings in combinations if settings != first]):
        raise UsageError(f"the logged launch already has {_spelled(first)}. Give other values")
    found = [{"label": "original", "settings": first, "grid": original.grid, "block_shapes": original.block_shapes}]
    labels = {"original"}
    for settings in others:
        # A label names a folder and a run, so it keeps only plain characters.
        words = (f"{name.removeprefix('num_')}{value}" for name, value in settings.items())
        label = re.sub(r"[^\w.-]", "_", "-".join(words), flags=re.ASCII)[:200]
        if label.lower() in labels:
            label += f"-{len(found)}"
        labels.add(label.lower())
        shapes = {name: sizes.block_shape(name, settings) for name in original.block_shapes}
        found.append({"label": label, "settings": settings, "grid": sizes.grid(settings), "block_shapes": shapes})
    return found
