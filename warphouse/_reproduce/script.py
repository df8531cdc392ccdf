"""Finds a launch in the warehouse, and puts its script together."""

from __future__ import annotations

import json
import re
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

from warphouse._reproduce.arguments import Rebuilder, literal
from warphouse._reproduce.kernel import extract
from warphouse._results import dicts
from warphouse.errors import MissingDataError, UsageError
from warphouse.queries._library import prepare

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_FOLDER = Path(__file__).parent
_OPTIONS = (
    "num_warps", "num_stages", "num_ctas", "maxnreg", "enable_fp_fusion", "enable_reflect_ftz", "debug",
    "sanitize_overflow", "launch_cooperative_grid", "launch_pdl", "waves_per_eu", "matrix_instr_nonkdim", "kpack",
)  # fmt: skip
_SCRATCH = '    triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.uint8, device="cuda"))\n'
_LAUNCH = """
    SELECT l.kernel_name, l.grid, t.pointers, arguments.content AS arguments, options.content AS options,
        (SELECT arg_max(content, length(content)) FROM artifacts WHERE run = $run AND kind = 'python' AND compilation_hash = l.compilation_hash) AS source
    FROM triton_launches AS l
    JOIN _triton_launches AS t USING (run, record_id)
    JOIN _run_documents AS arguments ON arguments.run = l.run AND arguments.document_id = t.arguments_id
    JOIN _run_documents AS options ON options.run = l.run AND options.document_id = t.metadata_id
    WHERE l.run = $run AND l.record_id = $id"""


def by_number(connection: DuckDBPyConnection, run: str, kernel: str, number: int) -> tuple[str, int]:
    listing = prepare(connection, "kernel_launches", {"run": run, "kernel": kernel})
    if not (found := dicts(connection, f"SELECT record_id FROM ({listing}) WHERE launch_number = $n", {"n": number})):
        raise UsageError(f"{kernel} has no Triton launch number {number}. The query kernel_launches lists them")
    return run, found[0]["record_id"]


def by_id(connection: DuckDBPyConnection, record_id: int) -> tuple[str, int]:
    """The id of a Triton log's record, or of a launch that is matched to one."""
    if not (
        records := dicts(connection, "SELECT run, tool FROM launch_records WHERE record_id = $id", {"id": record_id})
    ):
        raise UsageError(f"no launch has the record id {record_id}. Give a record_id of `launches`, or RUN KERNEL")
    if records[0]["tool"] == "tritonparse":
        return records[0]["run"], record_id
    given = {"run": records[0]["run"], "id": record_id}
    matched = dicts(
        connection,
        "SELECT triton_record_id AS id FROM launches WHERE run = $run AND record_id = $id AND id IS NOT NULL",
        given,
    )
    if not matched:
        raise MissingDataError(
            f"the launch {record_id} is not matched to one in a Triton log. The query coverage says why"
        )
    return given["run"], matched[0]["id"]


def _definitions(launch: dict[str, Any], source: str | None) -> str:
    name, options = launch["kernel_name"], json.loads(launch["options"]) or {}
    if not (source := source or launch["source"]):
        raise MissingDataError(f"the log has no source of {name}. Pass its file with --source")
    code, parameters = extract(source, name)
    logged, rebuilder = (
        json.loads(launch["arguments"])["extracted_args"] or {},
        Rebuilder(launch["pointers"].split(",")),
    )
    lines, failures = [], [] if launch["grid"] else ["the grid (not logged)"]
    for parameter in parameters:
        try:
            lines.append(f"        {parameter!r}: {rebuilder.expression(parameter, logged[parameter])},\n")
        except (ValueError, TypeError, LookupError, SyntaxError) as error:
            failures.append(f"{parameter} ({'not logged' if isinstance(error, LookupError) else error})")
    if failures:
        raise MissingDataError(f"cannot rebuild this launch of {name}: {'; '.join(failures)}")
    if rebuilder.guessed:
        warnings.warn(f"no values of {', '.join(rebuilder.guessed)} were logged, so they are zeros", stacklevel=2)
    given = "".join(
        f", {key}={literal(options[key])}"
        for key in _OPTIONS
        if type(options.get(key)) in (int, bool) and key not in parameters
    )
    helpers = (_FOLDER / "tensors.py").read_text(encoding="utf-8").partition("\n\n")[2]
    imports = "from triton.tools.tensor_descriptor import TensorDescriptor\n" * any(
        "': TensorDescriptor(" in line for line in lines
    )
    return f"""{helpers}

{imports}{code}


def repro_arguments(device="cuda"):
{_SCRATCH * bool(options.get("global_scratch_size"))}    storages = [torch.zeros(size, dtype=torch.uint8, device=device) for size in {rebuilder.storages()}]
    return {{
{"".join(lines)}    }}


def repro_launch(repro_values):
    return {name}[{tuple(launch["grid"])}](**repro_values{given})"""


def write_script(
    connection: DuckDBPyConnection, run: str, record_id: int, template: str | None, source: str | None
) -> str:
    template = (_FOLDER / "template.txt").read_text(encoding="utf-8") if template is None else template
    if "{{definitions}}" not in template:
        raise UsageError("a template needs {{definitions}} on a line of its own")
    if not (found := dicts(connection, _LAUNCH, {"run": run, "id": record_id})):
        raise UsageError(f"the record {record_id} repeats one of another log. The query kernel_launches lists the ids")
    values = {"definitions": _definitions(found[0], source), "name": found[0]["kernel_name"]}
    return re.sub(r"\{\{(definitions|name)\}\}", lambda match: values[match[1]], template)
