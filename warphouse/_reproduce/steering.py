"""Finds the tensors whose values steer a kernel: they may reach an address, a mask, a loop or a branch.

Random integers in such a tensor could make the kernel fault or hang. The search ignores the order of statements, and
takes whatever it cannot see into, such as a helper, to steer. `x` stands for a variable and `*x` for what it points to.
"""

import ast
from collections import defaultdict

_LIBRARIES = {"tl", "triton", "libdevice", "tl_math", "triton_helpers"}
_BUILTINS = {"abs", "float", "int", "max", "min", "range"}
_READS = ("load", "gather", "atomic_")
_WRITES = ("store", "scatter", "atomic_")
_STEERED = ("make_", "advance", "assume", "device_assert", "histogram", "bucketize")
_DATA_KEYWORDS = ("value", "val", "other")


def _callee(call: ast.Call) -> str:
    return call.func.attr if isinstance(call.func, ast.Attribute) else ast.unparse(call.func)


def _contents(names: set[str]) -> set[str]:
    return {f"*{name.lstrip('*')}" for name in names}


def _inputs(*nodes: ast.AST) -> set[str]:
    """What the values of some expressions are computed from."""
    found: set[str] = set()
    for node in nodes:
        inner = _inputs(*ast.iter_child_nodes(node))
        if isinstance(node, ast.Name):
            found.add(node.id)
        elif isinstance(node, ast.Call) and _callee(node).startswith(_READS):
            found |= _contents(inner)
        else:
            found |= inner
    return found


def _without_data(call: ast.Call) -> list[ast.expr]:
    """The parts of a load or store that say where it goes."""
    positional = list(call.args)
    if _callee(call).startswith(_WRITES):
        del positional[1:2]
    return [call.func, *positional, *(each.value for each in call.keywords if each.arg not in _DATA_KEYWORDS)]


class _Flow(ast.NodeVisitor):
    def __init__(self, kernel: ast.FunctionDef) -> None:
        self.made_from: defaultdict[str, set[str]] = defaultdict(set)
        self.steering: set[str] = set()
        self.written: set[str] = set()
        self._variables = {node.arg for node in ast.walk(kernel) if isinstance(node, ast.arg)}
        self._variables |= {
            node.id for node in ast.walk(kernel) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
        }
        for statement in kernel.body:
            self.visit(statement)

    def _assign(self, target: ast.expr, value: ast.expr) -> None:
        for name in _inputs(target):
            self.made_from[name] |= _inputs(value)

    def _is_opaque(self, call: ast.Call) -> bool:
        root = call.func
        if isinstance(root, ast.Name):
            return root.id not in _BUILTINS
        while isinstance(root, ast.Attribute):
            root = root.value
        return isinstance(root, ast.Name) and root.id not in _LIBRARIES | self._variables

    def _call(self, call: ast.Call) -> None:
        callee = _callee(call)
        if self._is_opaque(call) or callee.startswith("inline_asm"):
            given = _inputs(*ast.iter_child_nodes(call))
            self.steering |= given | _contents(given)
            self.written |= given
        elif callee.startswith(_READS + _WRITES):
            place = _inputs(*_without_data(call))
            self.steering |= place
            if callee.startswith(_WRITES):
                self.written |= place
        elif callee.startswith(_STEERED):
            self.steering |= _inputs(call)

    def generic_visit(self, node: ast.AST) -> None:
        if isinstance(node, ast.Assign):
            self._assign(ast.Tuple(node.targets), node.value)
        elif isinstance(node, ast.AnnAssign | ast.AugAssign | ast.NamedExpr) and node.value:
            self._assign(node.target, node.value)
        elif isinstance(node, ast.For | ast.comprehension):
            self._assign(node.target, node.iter)
            self.steering |= _inputs(node.iter)
        elif isinstance(node, ast.If | ast.IfExp | ast.While | ast.Assert):
            self.steering |= _inputs(node.test)
        elif isinstance(node, ast.Call):
            self._call(node)
        super().generic_visit(node)

    def origins(self, names: set[str]) -> set[str]:
        """The names, and all that they are made from."""
        found, waiting = set[str](), list(names)
        while waiting:
            if (name := waiting.pop()) not in found:
                found.add(name)
                inputs = self.made_from[name.lstrip("*")]
                waiting += _contents(inputs) if name.startswith("*") else inputs
        return found


def written_tensors(kernel: ast.FunctionDef, tensors: set[str]) -> set[str]:
    """Those of the kernel's parameters `tensors` that it may write."""
    flow = _Flow(kernel)
    return tensors & flow.origins(flow.written)


def steering_tensors(kernel: ast.FunctionDef, tensors: set[str]) -> set[str]:
    """Those of the kernel's parameters `tensors` that may steer it."""
    flow = _Flow(kernel)
    steering = flow.origins(flow.steering)
    found = {name for name in tensors if f"*{name}" in steering}
    # Any value may be stored in such a tensor, and be read back.
    return tensors if found & flow.origins(flow.written) else found
