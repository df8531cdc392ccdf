"""`compare` and `trend`: a comparison and a history as people read them, and as gates."""

from __future__ import annotations

import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

import click

from warphouse._cli.app import Format, app, open_warehouse, output_options, pairs, param_option
from warphouse._compare.cells import (
    COST_COLUMNS,
    KERNEL_COLUMNS,
    MEMORY_COLUMNS,
    cost_cells,
    kernel_cells,
    largest_changes,
    memory_cells,
)
from warphouse._compare.results import LEVELS, GateFailure, exit_status
from warphouse._wording.readable import heading, readable
from warphouse._wording.terminal import inert, say

if TYPE_CHECKING:
    from warphouse._compare.judging import Judgement

_CODE_SPAN = re.compile(r"(`[^`\n]+`)")


def _markdown_sentence(sentence: str) -> str:
    """Markdown shows a code span as it stands, so only the text around it is escaped."""
    from warphouse._cli.output import markdown_text

    pieces = _CODE_SPAN.split(inert(sentence))
    return "".join(piece if _CODE_SPAN.fullmatch(piece) else markdown_text(piece) for piece in pieces)


def _write_for_people(judgement: Judgement, every_row: bool, chosen: Format, out: TextIO) -> None:
    from warphouse._cli.output import write_markdown
    from warphouse._cli.table import write_table
    from warphouse.queries._needs import NEEDS

    by = judgement.by
    columns: tuple[str, ...]
    if by == "kernel":
        rows, columns, as_cells = judgement.kernels, KERNEL_COLUMNS, kernel_cells
    elif by == "memory":
        rows, columns, as_cells = list(judgement.memory), MEMORY_COLUMNS, memory_cells
    else:
        rows, columns, as_cells = [row for row in judgement.costs if row["level"] == by], COST_COLUMNS, cost_cells
    cells = [as_cells(row) for row in (rows if every_row else largest_changes(rows))]
    for sentence in judgement.summary:
        print(f"- {_markdown_sentence(sentence)}" if chosen is Format.markdown else inert(sentence), file=out)
    if cells and chosen is Format.markdown:
        print(file=out)
        write_markdown(list(map(heading, columns)), (list(map(readable, columns, row)) for row in cells), out)
    elif cells:
        print(file=out)
        write_table(columns, cells, out)
    notes = ["Times are per step."] if cells and by != "memory" and (by != "kernel" or rows[0]["base_steps"]) else []
    if by == "module" and all(row["name"] is None for row in rows):
        notes.append(f"Neither side names a module. {NEEDS['modules'].remedy}")
    if len(cells) < len(rows):
        notes.append(f"{len(rows) - len(cells)} {by} rows changed less, or not clearly. --all lists them.")
    if notes:
        print("\n" + " ".join(notes), file=out)


def _close_gate(failures: tuple[GateFailure, ...]) -> None:
    sys.stdout.flush()
    for failure in failures:
        say(f"gate {'undecided' if failure.rule == 'undecided' else 'failed'}: {failure.message}")
    if failures:
        raise SystemExit(exit_status(failures))


@app.command()
@click.argument("base")
@click.argument("new")
@click.option("--by", type=click.Choice(LEVELS), default="kernel", help="What each row is. Default: kernel.")
@click.option(
    "--max-slowdown",
    type=click.FloatRange(0),
    metavar="PERCENT",
    help="Exit with 1 if the step is over this much slower, or with 3 if that is not established.",
)
@click.option(
    "--fail-above",
    type=click.FloatRange(0),
    metavar="PERCENT",
    help="Exit with 1 if a kernel is over this much slower, or with 3 if that is within the noise.",
)
@click.option(
    "--max-memory-growth",
    type=click.FloatRange(0),
    metavar="PERCENT",
    help="Exit with 1 if the peak of memory is over this much higher, or with 3 if a peak is in doubt.",
)
@click.option(
    "--step-ratio",
    type=click.FloatRange(0, min_open=True),
    metavar="X",
    help="NEW's steps over BASE's. Default: inferred.",
)
@click.option("--kind", help="The kind of step, such as prefill. Default: BASE's main one, and the gates check all.")
@click.option("--all", "every_row", is_flag=True, help="List every row, and not only the largest changes.")
@output_options
def compare(
    base: str,
    new: str,
    by: str,
    max_slowdown: float | None,
    fail_above: float | None,
    max_memory_growth: float | None,
    step_ratio: float | None,
    kind: str | None,
    every_row: bool,
    format: Format | None,
    output: Path | None,
    warehouse: str | None,
) -> None:
    """Say how the step and the peak of memory changed, and why.

    BASE and NEW are each a run, or KEY=VALUE for all runs with that tag, as repeats.
    """
    from warphouse._cli.output import choose_format, opened, write_result
    from warphouse._compare.judging import Options, judge, rows_sql

    chosen = choose_format(format, output)
    with open_warehouse(warehouse)._connect() as connection:
        judgement = judge(
            connection, base, new, Options(by, fail_above, max_slowdown, step_ratio, kind, max_memory_growth)
        )
        if chosen in (Format.table, Format.markdown):
            with opened(output) as out:
                _write_for_people(judgement, every_row, chosen, out)
        else:
            write_result(connection, rows_sql(judgement.by), chosen, output)
            for doubt in judgement.on_gate:
                say(f"warning: {doubt}")
    _close_gate(judgement.failures)


@app.command()
@param_option
@click.option("--kind", help="The kind of step, such as prefill. Default: the runs' main one, and the gate checks all.")
@click.option(
    "--max-slowdown",
    type=click.FloatRange(0),
    metavar="PERCENT",
    help="Exit with 1 if the newest commit is over this much slower than the best level, or with 3 if that is not established.",
)
@click.option("--since", metavar="COMMIT", help="The gate ignores the commits before this one.")
@output_options
def trend(
    param: list[str],
    kind: str | None,
    max_slowdown: float | None,
    since: str | None,
    format: Format | None,
    output: Path | None,
    warehouse: str | None,
) -> None:
    """Follow the step's time over commits, and mark where it changed.

    The parameters are those of the query `trend`.
    """
    from warphouse._cli.output import write_result
    from warphouse._compare.trends import judge

    parameters = pairs("--param", param) | ({"kind": kind} if kind else {})
    with open_warehouse(warehouse)._connect() as connection:
        rows, failures = judge(connection, parameters, max_slowdown, since)
        write_result(connection, rows, format, output)
    _close_gate(failures)
