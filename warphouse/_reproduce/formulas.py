"""Sizes that the user gives as formulas, such as a grid. They are worked out here, and only numbers reach a script."""

import ast
import operator
from collections.abc import Callable, Mapping
from typing import Any

from warphouse.errors import UsageError


def cdiv(size: int, step: int) -> int:
    return -(-size // step)


_FUNCTIONS: dict[str, Callable[..., int]] = {"cdiv": cdiv, "triton.cdiv": cdiv, "tl.cdiv": cdiv, "min": min, "max": max}
_OPERATORS: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}


def _value(node: ast.expr, values: Mapping[str, Any]) -> int:
    match node:
        case ast.Constant(value=int(number)):
            return int(number)
        case ast.Name(id=name) if isinstance(values.get(name), int):
            return int(values[name])
        case ast.BinOp(left=left, op=sign, right=right) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)](_value(left, values), _value(right, values))
        case ast.Call(func=function, args=[_, _, *_] as given, keywords=[]) if ast.unparse(function) in _FUNCTIONS:
            return _FUNCTIONS[ast.unparse(function)](*(_value(each, values) for each in given))
    names = ", ".join(name for name, value in values.items() if isinstance(value, int))
    raise ValueError(f"{ast.unparse(node)} is not allowed. Use whole numbers, + - * // %, cdiv, min, max and {names}")


def sizes(option: str, formula: str, values: Mapping[str, Any]) -> list[int]:
    """The values of formulas that commas separate. `option` names them in errors."""
    try:
        tree = ast.parse(formula.strip(), mode="eval").body
        found = [_value(each, values) for each in (tree.elts if isinstance(tree, ast.Tuple | ast.List) else [tree])]
    except (SyntaxError, ValueError, TypeError, ZeroDivisionError, RecursionError) as error:
        raise UsageError(f"{option} {formula!r}: {error}") from None
    if not found or min(found) < 1:
        raise UsageError(f"{option} {formula!r} gives {found}, but each size must be at least 1")
    return found
