"""Describes a logged Triton launch in a job's folder, so that `trial` needs no warehouse to repeat it."""

from __future__ import annotations

import ast
import json
import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

from warphouse._ptx.module import Entry, Parameter
from warphouse._reproduce import arguments as rebuilding
from warphouse._reproduce.kernel import extract
from warphouse._reproduce.steering import steering_tensors
from warphouse._sql.results import dicts
from warphouse._trial.description import LAUNCH_FILE
from warphouse._trial.launch import POINTER_BYTES
from warphouse.errors import MissingDataError

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_TENSORS_FILE = "tensors.py"
_THREADS_IN_A_WARP = 32
# Triton appends a pointer to the kernel's parameters for each of these options that its version has.
_SCRATCH_SIZES = ("global_scratch_size", "profile_scratch_size")
_FIRST_LAUNCH = """
    WITH code AS (
        SELECT arg_max(content, length(content)) AS python
        FROM artifacts
        WHERE kind = 'python' AND starts_with(compilation_hash, $start)
    )
    SELECT
        l.run, l.launch_number, l.grid, t.pointers, arguments.content AS arguments, options.content AS options,
        b.metadata -> 'src_constants' AS constants, code.python
    FROM triton_launches AS l
    JOIN _triton_launches AS t USING (run, record_id)
    JOIN _run_documents AS arguments ON arguments.run = l.run AND arguments.document_id = t.arguments_id
    JOIN _run_documents AS options ON options.run = l.run AND options.document_id = t.metadata_id
    LEFT JOIN compilations AS b ON b.run = l.run AND b.compilation_hash = l.compilation_hash
    CROSS JOIN code
    WHERE starts_with(l.compilation_hash, $start) AND list_min(l.grid) > 0
    ORDER BY l.is_autotune IS TRUE, constants IS NULL, l.run, l.launch_number
    LIMIT 1"""


def _definition(python: str | None, name: str) -> ast.FunctionDef | None:
    """The kernel's code, if the log has it."""
    try:
        return extract(python or "", name)[1]
    except MissingDataError:
        return None


def _passed(constants: str | None, names: list[str]) -> list[str]:
    """The arguments that reach the kernel. A constexpr, a None and an integer specialised to 1 are compiled in."""
    if (places := json.loads(constants or "null")) is None:
        raise ValueError("the log does not say which arguments are constants")
    return [name for index, name in enumerate(names) if f"({index},)" not in places]


def _argument(name: str, fields: dict[str, Any], parameter: Parameter) -> dict[str, Any]:
    kind, value, bits = fields["type"], fields.get("value"), 8 * max(parameter.size, 1)
    if kind == "tensor" and parameter.size == POINTER_BYTES:
        return {"tensor": name}
    if kind in ("int", "bool", "float") and value is not None:
        if kind != "float" and not parameter.is_float:
            return {"name": name, "type": f"{'i' if value < 0 else 'u'}{bits}", "value": int(value)}
        if bits >= 32:  # PTX does not tell f16 from bf16.
            return {"name": name, "type": f"f{bits}", "value": float(value)}
    raise ValueError(f"its argument {name} is a {kind} that cannot be passed to a cubin")


def _scratch(size: int, blocks: int) -> dict[str, Any]:
    if not size:
        return {"name": "scratch", "type": "u64", "value": 0}
    return {"name": "scratch", "type": "u8", "count": size * blocks, "range": [0, 0], "scratch": True}


def _tensor_script(
    launch: dict[str, Any], logged: dict[str, Any], code: ast.FunctionDef | None, tensors: list[str]
) -> str:
    steering = steering_tensors(code, set(tensors)) if code else set(tensors)
    rebuilder = rebuilding.Rebuilder(logged, launch["pointers"].split(","), steering)
    lines = "".join(f"        {name!r}: {rebuilder.argument(name)},\n" for name in tensors)
    helpers = Path(rebuilding.__file__).with_name("tensors.py").read_text(encoding="utf-8").partition("\n\n")[2]
    return f"""{helpers}

def trial_tensors():
    torch.manual_seed(0)
    storages = [torch.zeros(size, dtype=torch.uint8) for size in {rebuilder.storages()}]
    return storages, {{
{lines}    }}
"""


def describe_launch(connection: DuckDBPyConnection, hash_start: str, entry: Entry, job: Path) -> None:
    """Takes the compilation's first launch outside autotuning. Raises ValueError if it cannot be repeated."""
    if not (found := dicts(connection, _FIRST_LAUNCH, {"start": hash_start})):
        raise ValueError("no launch of it is logged")
    launch = found[0]
    options, logged = json.loads(launch["options"]) or {}, json.loads(launch["arguments"])["extracted_args"] or {}
    if options.get("num_ctas", 1) != 1 or options.get("launch_cooperative_grid"):
        raise ValueError("it is launched in clusters or cooperatively")
    code = _definition(launch["python"], entry.name)
    names = (
        [each.arg for each in (*code.args.posonlyargs, *code.args.args, *code.args.kwonlyargs)]
        if code
        else list(logged)
    )
    passed = _passed(launch["constants"], names)
    scratch_sizes = [options[key] for key in _SCRATCH_SIZES if key in options]
    arguments = [_argument(name, logged[name], each) for name, each in zip(passed, entry.parameters, strict=False)]
    if len(passed) + len(scratch_sizes) != len(entry.parameters):
        raise ValueError(f"its logged arguments do not match its {len(entry.parameters)} parameters")
    description = {
        "entry": entry.name,
        "origin": f"launch {launch['launch_number']} in the run {launch['run']}",
        "grid": launch["grid"],
        "block": [options["num_warps"] * _THREADS_IN_A_WARP],
        "sharedBytes": options["shared"],
        "tensors": _TENSORS_FILE,
        "arguments": arguments + [_scratch(size, math.prod(launch["grid"])) for size in scratch_sizes],
    }
    script = _tensor_script(launch, logged, code, [each["tensor"] for each in arguments if "tensor" in each])
    (job / _TENSORS_FILE).write_text(script, encoding="utf-8")
    (job / LAUNCH_FILE).write_text(json.dumps(description, indent=1) + "\n", encoding="utf-8")
