"""Writes the part of a script that sweeps its launch."""

import ast
import re
import textwrap
from pathlib import Path
from typing import Any

from warphouse._reproduce.arguments import tensor_in
from warphouse._reproduce.steering import steering_tensors, written_tensors

_PACKAGE = Path(__file__).parent.parent
_COPIED = ("_trial/results.py", "_reproduce/checking.py", "_reproduce/sweeping.py")


def _copy_of(module: str) -> str:
    """A module without its docstring, and without its imports of the other copies."""
    text = (_PACKAGE / module).read_text(encoding="utf-8").split('"""', 2)[2]
    return re.sub(r"(?m)^from warphouse\..*\n", "", text).strip()


def _outputs(kernel: ast.FunctionDef, logged: dict[str, Any]) -> list[str]:
    """The tensors that the check may overwrite. Integers that steer the kernel could make it fault."""
    dtypes = {name: str(fields["dtype"]) for name in logged if (fields := tensor_in(logged[name]))}
    steering = steering_tensors(kernel, set(dtypes))
    written = written_tensors(kernel, set(dtypes))
    return sorted(name for name in written if "float" in dtypes[name] or name not in steering)


def sweep_definitions(kernel: ast.FunctionDef, logged: dict[str, Any], configurations: list[dict[str, Any]]) -> str:
    """Defines repro_sweep(). The copied modules are inside it, so that their names cannot clash with the kernel's."""
    lines = "".join(f"    {each!r},\n" for each in configurations)
    copies = textwrap.indent("\n\n".join(map(_copy_of, _COPIED)), "    ")
    return f"""repro_configurations = [
{lines}]


def repro_sweep():
{copies}

    sweep({kernel.name!r}, repro_configurations, {_outputs(kernel, logged)!r}, repro_arguments, repro_launch)"""
