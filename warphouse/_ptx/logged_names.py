"""Finds the PTX parameter behind the name that a Triton kernel's source gives it."""

import ast
import re
import textwrap
from typing import NamedTuple

from msgspec.structs import replace

from warphouse._ptx.module import Entry
from warphouse._ptx.recipes import Fold

# Triton appends pointers to its scratch memory to the kernel's own parameters.
_MOST_ADDED_PARAMETERS = 2


class LoggedBuild(NamedTuple):
    ttir: str
    python: str
    constants: list[str]


def _source_names(build: LoggedBuild, kernel: str) -> list[str]:
    try:
        tree = ast.parse(textwrap.dedent(build.python))
    except (SyntaxError, ValueError):
        return []
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef) and node.name == kernel:
            arguments = (*node.args.posonlyargs, *node.args.args, *node.args.kwonlyargs)
            return [each.arg for each in arguments if each.arg not in build.constants]
    return []


def _parameter_names(build: LoggedBuild, entry: Entry) -> list[str]:
    """The names in the order of the PTX parameters, or none if the log does not prove that order."""
    signature = re.search(rf"tt\.func public @{re.escape(entry.name)}\(.*", build.ttir)
    names = re.findall(r"%([\w.$]+): ", signature[0]) if signature else []
    if not 0 <= len(entry.parameters) - len(names) <= _MOST_ADDED_PARAMETERS:
        return []
    if all(re.fullmatch(r"arg\d+", name) for name in names):  # Older versions of Triton only number them.
        in_source = _source_names(build, entry.name)
        return in_source if len(in_source) == len(names) else []
    return names


def resolve(fold: Fold, build: LoggedBuild, entry: Entry) -> Fold:
    """The same fold, with a logged name replaced by the parameter's index."""
    if isinstance(fold.parameter, int) or any(each.name == fold.parameter for each in entry.parameters):
        return fold
    names = _parameter_names(build, entry)
    if fold.parameter in names:
        return replace(fold, parameter=names.index(fold.parameter))
    if fold.parameter in build.constants:
        raise entry.refusal(f"{fold.parameter} is already a constant of this build. Leave it out of `fold`")
    if names:
        raise entry.refusal(f"it has no parameter {fold.parameter!r}, only {', '.join(names)}")
    return fold
