"""The commands that write arrays from a warehouse."""

import re
from pathlib import Path
from typing import Any

import click

from warphouse._cli.app import (
    PATH,
    app,
    open_warehouse,
    param_option,
    read_sql,
    scheduler_option,
    typed_pairs,
    warehouse_option,
)
from warphouse._cli.mapping import read_mapping
from warphouse._wording.terminal import inert
from warphouse.errors import UsageError


@app.command()
@click.argument("runs", metavar="[RUN...]", nargs=-1)
@click.option("--tag", metavar="K=V", multiple=True, help="The runs with this tag. Repeat to require more.")
@click.option("--out", type=PATH, metavar="DIR", required=True, help="Writes DIR/RUN/{input,labels,sass}/*.npz.")
@click.option("--bins", default=512, show_default=True, help="Number of time bins.")
@click.option("--window", help="START:END in nanoseconds, or the name of a range.")
@click.option("--channels", type=PATH, metavar="FILE.sql", help="Your own channels.")
@click.option("--labels", type=PATH, metavar="FILE", help="JSON or CSV from a kernel, operator or range to a class.")
@scheduler_option
@warehouse_option
def export(
    runs: list[str],
    tag: list[str],
    out: Path,
    bins: int,
    window: str | None,
    channels: Path | None,
    labels: Path | None,
    scheduler: str | None,
    warehouse: str | None,
) -> None:
    """Write labelled trace tensors."""
    span = re.fullmatch(r"(-?\d+):(-?\d+)", window or "")
    folders = open_warehouse(warehouse).export(
        *runs,
        out=out,
        tagged=tag,
        bins=bins,
        scheduler=scheduler,
        window=(int(span[1]), int(span[2])) if span else window,
        channels=read_sql(None, channels) if channels else None,
        labels=read_mapping(labels) if labels else None,
    )
    print(inert("\n".join(map(str, folders))))


@app.command()
@click.argument("query", metavar="[SQL]", required=False)
@click.option("--out", type=PATH, metavar="DIR", required=True, help="Writes DIR/shard-*.npz and DIR/manifest.json.")
@param_option
@click.option(
    "--key", "keys", metavar="COLUMN", multiple=True, help="Keep it beside a matrix, exactly. Repeat for more."
)
@click.option("--axis", "axes", metavar="COLUMN", multiple=True, help="Pivot on it. Repeat for more.")
@click.option("--group", "groups", metavar="COLUMN", multiple=True, help="Group by it, and pad. Repeat for more.")
@click.option("--fill", default="nan", show_default=True, help="What NULL becomes: a number, or `error` to refuse it.")
@click.option("--dtype", default="float32", show_default=True, help="float16, float32, float64, int32 or int64.")
@click.option("--shard-size", type=int, help="Length of each file's first dimension.")
@click.option("--vocabularies", type=PATH, metavar="DIR", help="Keep this earlier export's indices.")
@warehouse_option
def arrays(query: str | None, param: list[str], fill: str, warehouse: str | None, **options: Any) -> None:
    """Write any query's result as numpy arrays."""
    try:
        filler = None if fill == "error" else float(fill)
    except ValueError:
        raise UsageError(f"--fill takes a number, nan or error, not {fill!r}") from None
    paths = open_warehouse(warehouse).export_arrays(
        read_sql(query), parameters=typed_pairs(param), fill=filler, **options
    )
    print(inert("\n".join(map(str, paths))))
