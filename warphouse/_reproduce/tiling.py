"""Reads from a kernel's source how its constants place each program's tile."""

import ast
from collections import defaultdict

_ARITHMETIC_CALLS = {"cdiv", "range", "static_range", "minimum", "maximum", "swizzle2d"}
_CASTS = {"int", "float"}
_DESCRIPTOR_FUNCTIONS = ("load_tensor_descriptor", "store_tensor_descriptor")


def _callee(call: ast.Call) -> str:
    return ast.unparse(call.func).rpartition(".")[2]


def _program(call: ast.Call) -> str:
    """The name that stands for a call of program_id: `#0` for the first axis, or `#?` where that is not a number."""
    given = [*call.args, *(each.value for each in call.keywords)]
    return f"#{given[0].value!r}" if given and isinstance(given[0], ast.Constant) else "#?"


class Tiling:
    def __init__(self, kernel: ast.FunctionDef, code: str) -> None:
        """`code` holds the kernel and its helpers."""
        self._nodes = list(ast.walk(kernel))
        self._assigned: defaultdict[str, list[ast.expr]] = defaultdict(list)
        self._parameters = {node.arg for node in self._nodes if isinstance(node, ast.arg)}
        self._hides_programs = code.count("program_id(") > ast.unparse(kernel).count("program_id(")
        for node in self._nodes:
            if isinstance(node, ast.Assign):
                self._assign(ast.Tuple(node.targets), node.value)
            elif isinstance(node, ast.AnnAssign) and node.value:
                self._assign(node.target, node.value)
            elif isinstance(node, ast.AugAssign):
                self._assign(node.target, ast.BinOp(node.target, node.op, node.value))
            elif isinstance(node, ast.For):
                self._assign(node.target, node.iter)
        self._nodes += [ast.BinOp(n.target, n.op, n.value) for n in self._nodes if isinstance(n, ast.AugAssign)]

    def _assign(self, target: ast.expr, value: ast.expr) -> None:
        for node in ast.walk(target):
            if isinstance(node, ast.Name):
                self._assigned[node.id].append(value)

    def origins(self, expression: ast.AST) -> set[str]:
        """The names and program ids that an expression is computed from. Loaded data and zeros have none."""
        found, waiting = set[str](), [expression]
        while waiting:
            node = waiting.pop()
            if isinstance(node, ast.Call) and _callee(node) == "program_id":
                found.add(_program(node))
            elif isinstance(node, ast.Call) and _callee(node).startswith(("load", "zeros", "full")):
                continue
            elif not isinstance(node, ast.Name):
                waiting += ast.iter_child_nodes(node)
            elif node.id not in found:
                found.add(node.id)
                waiting += self._assigned[node.id]
        return found

    def _plain(self, node: ast.expr) -> str | None:
        """The parameter or program id that an expression is, through variables and casts."""
        for _ in self._nodes:  # Bounded, since variables may be defined by each other.
            match node:
                case ast.Call() if _callee(node) == "program_id":
                    return _program(node)
                case ast.Call(func=ast.Attribute(value=value, attr="to")):
                    node = value
                case ast.Name(id=name) if name in self._parameters and not self._assigned[name]:
                    return name
                case ast.Name(id=name) if name not in self._parameters and len(self._assigned[name]) == 1:
                    node = self._assigned[name][0]
                case _:
                    break
        return None

    def _operands(self, node: ast.AST) -> list[ast.expr]:
        """The operands of what can scale or divide a program id. A sum only shifts it, unless it is the id itself."""
        if isinstance(node, ast.BinOp):
            is_scaling = not isinstance(node.op, ast.Add | ast.Sub | ast.BitAnd | ast.BitOr)
            has_id = any((self._plain(each) or "").startswith("#") for each in (node.left, node.right))
            return [node.left, node.right] if is_scaling or has_id else []
        if isinstance(node, ast.Call):
            is_helper = isinstance(node.func, ast.Name) and node.func.id not in _CASTS
            if is_helper or _callee(node) in _ARITHMETIC_CALLS:
                return [*node.args, *(each.value for each in node.keywords)]
        return []

    def tiles(self, axis: int, changed: set[str]) -> set[str] | None:
        """Those of `changed` that the axis' program id is multiplied by. None if it meets one in any other way."""
        if self._hides_programs:
            return None
        program, found = f"#{axis}", set()
        for node in self._nodes:
            operands = self._operands(node)
            origins = [self.origins(each) for each in operands]
            placed = [index for index, names in enumerate(origins) if names & {program, "#?"}]
            sized = [index for index, names in enumerate(origins) if names & changed]
            if not any(one != other for one in placed for other in sized):
                continue
            plain = {self._plain(each) or "" for each in operands}
            is_product = isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult)
            if not (is_product and program in plain and plain & changed):
                return None
            found |= plain & changed
        return found

    def tile_counts(self) -> list[tuple[str, str]]:
        """The parameters of each cdiv(size, tile) in the kernel."""
        calls = [n for n in self._nodes if isinstance(n, ast.Call) and _callee(n) == "cdiv" and len(n.args) == 2]
        pairs = [(self._plain(call.args[0]), self._plain(call.args[1])) for call in calls]
        return sorted({(size, tile) for size, tile in pairs if size and tile})

    def offsets(self, descriptor: str, dimension: int) -> list[ast.expr]:
        """Where each load or store of a tensor descriptor begins along one dimension."""
        found = []
        for node in self._nodes:
            match node:
                case ast.Call(args=[owner, ast.List(elts=places) | ast.Tuple(elts=places), *_]) if (
                    _callee(node) in _DESCRIPTOR_FUNCTIONS
                ):
                    found += places[dimension : dimension + 1] * (self._plain(owner) == descriptor)
                case ast.Call(
                    func=ast.Attribute(value=owner), args=[ast.List(elts=places) | ast.Tuple(elts=places), *_]
                ):
                    found += places[dimension : dimension + 1] * (self._plain(owner) == descriptor)
        return found

    def steps(self, offset: ast.expr) -> set[str]:
        """The parameters that an offset advances by, as a factor or as the step of a loop."""
        if isinstance(offset, ast.Name) and len(self._assigned[offset.id]) == 1:
            offset = self._assigned[offset.id][0]
        match offset:
            case ast.BinOp(left=left, op=ast.Mult(), right=right):
                return {name for name in (self._plain(left), self._plain(right)) if name}
            case ast.Call(args=[_, _, step]) if _callee(offset).endswith("range"):
                return {name for name in [self._plain(step)] if name}
        return set()
