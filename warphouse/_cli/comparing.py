"""`compare`: the comparison as people read it, and as a gate."""

import sys
from pathlib import Path
from typing import Any

import click

from warphouse._cli.app import Format, app, open_warehouse, output_options
from warphouse._readable import heading, readable, verdict_sentence
from warphouse._short_names import short_name
from warphouse._terminal import inert, say

_SHOWN = ("kernel_name", "verdict", "ratio", "noise", "base_ns", "new_ns", "delta_ns", "changes")
_HEADLINES = 5


def _write_for_people(rows: list[dict[str, Any]], chosen: Format, output: Path | None) -> None:
    from warphouse._cli.output import markdown_text, opened, write_markdown
    from warphouse._cli.table import write_table

    moved = sorted(
        (row for row in rows if row["verdict"] in ("slower", "faster")), key=lambda row: -abs(row["delta_ns"])
    )
    lines = [verdict_sentence(row) for row in moved[:_HEADLINES]] or ["No kernel is clearly slower or faster."]
    if rows and rows[0]["step_ratio"] != 1:
        lines.append(f"The new run has {rows[0]['step_ratio']:.3g}× the steps. Its times are scaled to the base run's.")
    for row in rows:
        row["noise"] = None if row["ratio"] is None else f"{row['ratio_low']:.2f}–{row['ratio_high']:.2f}"
        row["changes"] = "; ".join(filter(None, (row["note"], row["changes"])))
    with opened(output) as out:
        if chosen is Format.markdown:
            print("".join(f"- {markdown_text(line)}\n" for line in lines), file=out)
            write_markdown(
                list(map(heading, _SHOWN)), ([readable(key, row[key]) for key in _SHOWN] for row in rows), out
            )
        else:
            write_table(_SHOWN, [[row[key] for key in _SHOWN] for row in rows], out)
            print("\n" + inert("\n".join(lines)), file=out)


@app.command()
@click.argument("base")
@click.argument("new")
@click.option(
    "--fail-above",
    type=click.FloatRange(0),
    metavar="PERCENT",
    help="Exit with 1 if a kernel judged slower is over this much slower.",
)
@click.option(
    "--step-ratio",
    type=click.FloatRange(0, min_open=True),
    metavar="X",
    help="NEW's steps over BASE's. Default: inferred.",
)
@output_options
def compare(
    base: str,
    new: str,
    fail_above: float | None,
    step_ratio: float | None,
    format: Format | None,
    output: Path | None,
    warehouse: str | None,
) -> None:
    """Say which kernels got slower or faster, and what changed in them."""
    from warphouse._cli.output import choose_format, write_result
    from warphouse._results import cursor, dicts
    from warphouse.queries._library import prepare

    chosen = choose_format(format, output)
    with open_warehouse(warehouse).connect() as connection:
        statement = prepare(connection, "compare", {"base": base, "new": new, "step_ratio": step_ratio})
        cursor(connection, f"CREATE TEMP TABLE compared AS {statement}")
        rows = dicts(connection, "FROM compared")
        if chosen in (Format.table, Format.markdown):
            _write_for_people([dict(row) for row in rows], chosen, output)
        else:
            write_result(connection, "FROM compared", chosen, output)
    if fail_above is None:
        return
    sys.stdout.flush()
    if rows and all(row["ratio"] is None and row["verdict"] == "unclear" for row in rows):
        say(f"gate failed: the runs cannot be compared: {rows[0]['note']}")
        raise SystemExit(1)
    if failed := [row for row in rows if row["verdict"] == "slower" and row["ratio"] > 1 + fail_above / 100]:
        say(f"gate failed: over {fail_above:g}% slower: {', '.join(short_name(row['kernel_name']) for row in failed)}")
        raise SystemExit(1)
