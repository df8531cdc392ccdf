"""The commands that write arrays from a warehouse."""

import csv
import json
import re
from pathlib import Path
from typing import Annotated

import typer

from warphouse._cli.app import ParamOption, WarehouseOption, app, inert, open_warehouse, read_sql, typed_pairs
from warphouse.errors import UsageError


def _read_mapping(path: Path) -> dict[str, str]:
    try:
        text = path.read_text(encoding="utf-8-sig")
        if text.lstrip().startswith("{"):
            return {pattern: str(name) for pattern, name in json.loads(text).items()}
        rows = [(row[0], row[1].strip()) for row in csv.reader(text.splitlines()) if row]
        return dict(rows[1:] if rows and rows[0][1].lower() in ("class", "label") else rows)
    except (OSError, ValueError, IndexError) as error:
        raise UsageError(
            f"--labels needs a JSON object or a two-column CSV from name to class. {path}: {error}"
        ) from error


@app.command()
def export(
    runs: Annotated[list[str], typer.Argument(metavar="RUN...")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Writes DIR/RUN/{input,labels,sass}/*.npz.")],
    bins: Annotated[int, typer.Option(help="Number of time bins.")] = 512,
    window: Annotated[str | None, typer.Option(help="START:END in nanoseconds, or the name of a range.")] = None,
    channels: Annotated[Path | None, typer.Option(metavar="FILE.sql", help="Your own channels.")] = None,
    labels: Annotated[
        Path | None, typer.Option(metavar="FILE", help="JSON or CSV from a kernel, operator or range to a class.")
    ] = None,
    warehouse: WarehouseOption = None,
) -> None:
    """Write labelled trace tensors."""
    span = re.fullmatch(r"(-?\d+):(-?\d+)", window or "")
    folders = open_warehouse(warehouse).export(
        *runs,
        out=out,
        bins=bins,
        window=(int(span[1]), int(span[2])) if span else window,
        channels=read_sql(None, channels) if channels else None,
        labels=_read_mapping(labels) if labels else None,
    )
    print(inert("\n".join(map(str, folders))))


@app.command()
def arrays(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Writes DIR/shard-*.npz and DIR/manifest.json.")],
    query: Annotated[
        str | None, typer.Argument(metavar="SQL", help="SQL, a file of it, or - for standard input.")
    ] = None,
    param: ParamOption = None,
    key: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Keep it beside a matrix, exactly. Repeat for more.")
    ] = None,
    axis: Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="Pivot on it. Repeat for more.")] = None,
    group: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Group by it, and pad. Repeat for more.")
    ] = None,
    fill: Annotated[str, typer.Option(help="What NULL becomes: a number, nan, or `error` to refuse it.")] = "nan",
    dtype: Annotated[str, typer.Option(help="float16, float32, float64, int32 or int64.")] = "float32",
    shard_size: Annotated[int | None, typer.Option(help="Length of each file's first dimension.")] = None,
    vocabularies: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Keep this earlier export's indices.")
    ] = None,
    warehouse: WarehouseOption = None,
) -> None:
    """Write any query's result as numpy arrays."""
    try:
        filler = None if fill == "error" else float(fill)
    except ValueError:
        raise UsageError(f"--fill takes a number, nan or error, not {fill!r}") from None
    paths = open_warehouse(warehouse).export_arrays(
        read_sql(query),
        out=out,
        parameters=typed_pairs(param),
        keys=key or (),
        axes=axis or (),
        groups=group or (),
        fill=filler,
        dtype=dtype,
        shard_size=shard_size,
        vocabularies=vocabularies,
    )
    print(inert("\n".join(map(str, paths))))
