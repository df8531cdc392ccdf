"""The commands that go back to the GPU: record, reproduce, retune and trial."""

import shlex
import sys
from pathlib import Path
from typing import Any

import click

from warphouse._cli.app import PATH, app, open_warehouse, warehouse_option
from warphouse._system.files import write_text
from warphouse._wording.terminal import say
from warphouse.errors import UsageError

_SHOWN = ("effect", "registers", "stack_bytes", "spill_store_bytes", "shared_bytes")


@app.command()
def record() -> None:
    """Run a command under each installed profiler, and ingest the result."""
    # Only listed here. `main` runs it, since it must work where click is not installed.


@app.command()
def trial() -> None:
    """Run the variants that retune wrote, check their outputs, and time them."""
    # Only listed here, like `record`.


def _which_launch(words: list[str]) -> dict[str, Any]:
    """No kernel is named by a number, so two words that end in one are a log and a line."""
    match words:
        case [record_id] if record_id.isdecimal():
            return {"record_id": int(record_id)}
        case [log, line] if line.isdecimal():
            return {"log": log, "line": int(line)}
        case [run, kernel]:
            return {"run": run, "kernel": kernel}
        case [run, kernel, number] if number.isdecimal():
            return {"run": run, "kernel": kernel, "launch": int(number)}
    raise UsageError("give a run, a kernel and a launch number (0 if left out); a log and a line; or one record id")


@app.command()
@click.argument("launch", metavar="RUN KERNEL [NUMBER] | LOG LINE | RECORD_ID", nargs=-1, required=True)
@click.option("--template", type=PATH, metavar="FILE", help="The script around the launch, with {{definitions}} in it.")
@click.option("--source", type=PATH, metavar="FILE", help="The kernel's Python file, if the log lacks its helpers.")
@click.option("--set", "constants", multiple=True, metavar="NAME=A,B", help="Sweep these values of a constant.")
@click.option("--warps", multiple=True, metavar="A,B", help="Sweep these numbers of warps.")
@click.option("--stages", multiple=True, metavar="A,B", help="Sweep these numbers of stages.")
@click.option("--grid", metavar="FORMULAS", help="The grid's rule, such as 'cdiv(M, BM), cdiv(N, BN)'.")
@click.option(
    "--block-shape",
    "block_shapes",
    multiple=True,
    metavar="NAME=FORMULAS",
    help="A descriptor's rule, such as 'a=BM, BK'.",
)
@click.option("--output", type=PATH, metavar="FILE", help="Write here and not to stdout.")
@warehouse_option
def reproduce(
    launch: list[str],
    template: Path | None,
    source: Path | None,
    output: Path | None,
    warehouse: str | None,
    **sweep: Any,
) -> None:
    """Write a script that repeats and times one Triton launch, or sweeps it."""
    from warphouse._reproduce.options import read_sweep

    template_text, source_text = (path.read_text(encoding="utf-8-sig") if path else None for path in (template, source))
    script = open_warehouse(warehouse).reproduce(
        **_which_launch(launch), template=template_text, source=source_text, **vars(read_sweep(**sweep))
    )
    if output:
        write_text(output, script)
    else:
        sys.stdout.write(script)


@app.command()
@click.argument("ptx")
@click.option("--recipe", type=PATH, metavar="FILE.json", required=True, help="What to change in which entries.")
@click.option("--out", type=PATH, metavar="DIR", required=True, help="A new folder for the cubins and the receipt.")
@warehouse_option
def retune(ptx: str, recipe: Path, out: Path, warehouse: str | None) -> None:
    """Apply recipes to PTX: a file, a folder, or the start of a compilation's hash."""
    from warphouse._cli.table import write_table
    from warphouse._trial.description import LAUNCH_FILE

    receipt = open_warehouse(warehouse).retune(ptx, recipe=recipe, out=out)
    builds = {
        each["entry"]: each["original"] | {"filename": "original", "entry": each["entry"]}
        for each in receipt["kernels"]
    }
    columns = ("entry", "filename", *_SHOWN)
    write_table(
        columns, [[each.get(key) for key in columns] for each in (*builds.values(), *receipt["kernels"])], sys.stdout
    )
    for each in receipt["kernels"]:
        for warning in each["warnings"]:
            say(f"warning: {each['filename']}: {warning}")
    command = ["warphouse", "trial", str(out), *([] if (out / LAUNCH_FILE).exists() else ["--launch", "FILE.json"])]
    say(f"Ingested as the runs {out.resolve().name}/*. To check and time them on a GPU, run: {shlex.join(command)}")
