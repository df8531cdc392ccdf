"""Puts a launch's script together."""

from __future__ import annotations

import json
import re
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

from warphouse._reproduce import plan, wrappers
from warphouse._reproduce.arguments import Rebuilder, tensor_in
from warphouse._reproduce.kernel import extract
from warphouse._reproduce.steering import steering_tensors
from warphouse._reproduce.sweep_script import sweep_definitions
from warphouse._sql.results import dicts
from warphouse.errors import MissingDataError, UsageError
from warphouse.ingest._triton.warps import requested_warps

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_FOLDER = Path(__file__).parent
_OPTIONS = (
    "num_warps", "num_stages", "num_ctas", "maxnreg", "enable_fp_fusion", "enable_reflect_ftz", "debug",
    "sanitize_overflow", "launch_cooperative_grid", "launch_pdl", "waves_per_eu", "matrix_instr_nonkdim", "kpack",
)  # fmt: skip
_SCRATCH = '    triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.uint8, device="cuda"))\n'
_IMPORTS = {
    "': TensorDescriptor(": "from triton.tools.tensor_descriptor import TensorDescriptor",
    f"{wrappers.TENSORS}.": f"import {wrappers.TENSORS}",
    f"{wrappers.LAYOUTS}.": f"import {wrappers.LAYOUTS}",
}
_LAUNCH = """
    WITH texts AS (
        SELECT
            compilation_hash,
            arg_max(content, length(content)) FILTER (kind = 'python') AS python,
            any_value(content) FILTER (kind = 'ttgir') AS ttgir
        FROM artifacts
        WHERE run = $run AND kind IN ('python', 'ttgir')
        GROUP BY compilation_hash
    )
    SELECT
        l.kernel_name, l.grid, t.pointers, arguments.content AS arguments, options.content AS options,
        texts.python, texts.ttgir, (b.metadata ->> 'num_warps_base')::INTEGER AS num_warps_base
    FROM triton_launches AS l
    JOIN _triton_launches AS t USING (run, record_id)
    JOIN _run_documents AS arguments ON arguments.run = l.run AND arguments.document_id = t.arguments_id
    JOIN _run_documents AS options ON options.run = l.run AND options.document_id = t.metadata_id
    LEFT JOIN texts ON texts.compilation_hash = l.compilation_hash
    LEFT JOIN compilations AS b ON b.run = l.run AND b.compilation_hash = l.compilation_hash
    WHERE l.run = $run AND l.record_id = $id"""
_KERNEL_LAUNCHES = """
    SELECT DISTINCT l.grid, arguments.content AS arguments
    FROM triton_launches AS l
    JOIN _triton_launches AS t USING (run, record_id)
    JOIN _run_documents AS arguments ON arguments.run = l.run AND arguments.document_id = t.arguments_id
    WHERE l.run = $run AND l.kernel_name = $kernel AND l.grid IS NOT NULL"""


def _logged_arguments(launch: dict[str, Any]) -> dict[str, Any]:
    return json.loads(launch["arguments"])["extracted_args"] or {}


def _warps_to_ask_for(launch: dict[str, Any], logged: Any, code: str) -> Any:
    """Warp specialisation adds warps, and the log has the total."""
    if requested := launch["num_warps_base"] or requested_warps(launch["ttgir"] or ""):
        return requested
    lacking = f"the log has no TTGIR of {launch['kernel_name']}, which tells the num_warps that was asked for"
    if type(logged) is int and logged.bit_count() > 1:  # Triton takes only powers of two.
        raise MissingDataError(f"{lacking}; {logged} is the total after warp specialisation. Log its compilation too")
    if "warp_specialize" in code:
        warnings.warn(f"{lacking}; {logged} may include those that warp specialisation added", stacklevel=2)
    return logged


def _argument_lines(launch: dict[str, Any], parameters: list[str], rebuilder: Rebuilder) -> str:
    lines, failures = [], [] if launch["grid"] else ["the grid (not logged)"]
    for parameter in parameters:
        try:
            lines.append(f"        {parameter!r}: {rebuilder.argument(parameter)},\n")
        except (ValueError, TypeError, LookupError, SyntaxError) as error:
            failures.append(f"{parameter} ({'not logged' if isinstance(error, LookupError) else error})")
    if failures:
        raise MissingDataError(f"cannot rebuild this launch of {launch['kernel_name']}: {'; '.join(failures)}")
    if rebuilder.zeroed:
        warnings.warn(
            f"no values of {', '.join(rebuilder.zeroed)} were logged. They may decide an address or a branch, "
            "so they are zeros",
            stacklevel=2,
        )
    return "".join(lines)


def _definitions(launch: dict[str, Any], python: str | None, sweep: plan.Sweep, launches: list[dict[str, Any]]) -> str:
    """A sweep needs `launches`, which are all those of the kernel."""
    name, options = launch["kernel_name"], json.loads(launch["options"]) or {}
    if not (python := python or launch["python"]):
        raise MissingDataError(f"the log has no code of {name}. Pass its file with --source")
    code, kernel = extract(python, name)
    parameters = [each.arg for each in (*kernel.args.posonlyargs, *kernel.args.args, *kernel.args.kwonlyargs)]
    logged = _logged_arguments(launch)
    tensors = {parameter for parameter in parameters if tensor_in(logged.get(parameter))}
    rebuilder = Rebuilder(logged, launch["pointers"].split(","), steering_tensors(kernel, tensors))
    lines = _argument_lines(launch, parameters, rebuilder)
    options["num_warps"] = _warps_to_ask_for(launch, options.get("num_warps"), code)
    given = {key: options[key] for key in _OPTIONS if type(options.get(key)) in (int, bool) and key not in parameters}
    helpers = (_FOLDER / "tensors.py").read_text(encoding="utf-8").partition("\n\n")[2]
    imports = "".join(f"{statement}\n" for use, statement in _IMPORTS.items() if use in lines)
    # Another configuration may need scratch memory where the logged one did not.
    needs_scratch = bool(options.get("global_scratch_size")) or sweep.is_asked_for()
    definitions = f"""{helpers}

{imports}{code}


def repro_arguments(device="cuda"):
{_SCRATCH * needs_scratch}    storages = [torch.zeros(size, dtype=torch.uint8, device=device) for size in {rebuilder.storages()}]
    return {{
{lines}    }}


def repro_launch(repro_values, repro_grid={tuple(launch["grid"])}):
    repro_options = {given!r}
    return {name}[repro_grid](**(repro_options | repro_values))"""
    if not sweep.is_asked_for():
        return definitions
    original, *others = (plan.read_launch(_logged_arguments(each), each["grid"]) for each in (launch, *launches))
    configurations = plan.configurations(sweep, kernel, code, original, others, given)
    return f"{definitions}\n\n\n{sweep_definitions(kernel, logged, configurations)}"


def write_script(
    connection: DuckDBPyConnection,
    run: str,
    record_id: int,
    template: str | None,
    python: str | None,
    sweep: plan.Sweep,
) -> str:
    if template is None:
        template = (_FOLDER / ("sweep_template.txt" if sweep.is_asked_for() else "template.txt")).read_text(
            encoding="utf-8"
        )
    if "{{definitions}}" not in template:
        raise UsageError("a template needs {{definitions}} on a line of its own")
    if not (found := dicts(connection, _LAUNCH, {"run": run, "id": record_id})):
        raise UsageError(f"the record {record_id} repeats one of another log. The query kernel_launches lists the ids")
    name = found[0]["kernel_name"]
    launches = dicts(connection, _KERNEL_LAUNCHES, {"run": run, "kernel": name}) if sweep.is_asked_for() else []
    values = {"definitions": _definitions(found[0], python, sweep, launches), "name": name}
    return re.sub(r"\{\{(definitions|name)\}\}", lambda match: values[match[1]], template)
