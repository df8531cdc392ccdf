"""The commands that change a warehouse."""

from enum import StrEnum
from typing import Annotated

import typer

from warphouse._cli.app import WarehouseOption, app, open_warehouse, pairs
from warphouse.errors import IngestError


class DecimalMark(StrEnum):
    point = "point"
    comma = "comma"


@app.command()
def ingest(
    paths: Annotated[list[str], typer.Argument(metavar="PATH...", help="Files and folders. Each is one run.")],
    run: Annotated[
        str | None, typer.Option(metavar="NAME", help="Put them all in this run, adding to it if it exists.")
    ] = None,
    tag: Annotated[list[str] | None, typer.Option(metavar="K=V", help="Tag every file. Repeat for more.")] = None,
    pattern: Annotated[
        str | None, typer.Option(help="Take tags from paths: '*/bsz{bsz}/{method}.*'. {run} names the run.")
    ] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Make each run hold only these files.")] = False,
    strict: Annotated[
        bool, typer.Option("--strict", help="Refuse a damaged file, and do not keep the rest of it.")
    ] = False,
    decimal: Annotated[DecimalMark | None, typer.Option(help="The decimal mark, for CSVs that do not show it.")] = None,
    warehouse: WarehouseOption = None,
) -> None:
    """Load profiles."""
    from warphouse._cli.ingest_report import progress_display, report_ingest

    opened = open_warehouse(warehouse)
    try:
        with progress_display() as progress:
            summary = opened.ingest(
                *paths,
                run=run,
                tags=pairs("--tag", tag),
                pattern=pattern,
                replace=replace,
                strict=strict,
                decimal=decimal.value if decimal else None,
                progress=progress,
            )
    except IngestError as error:
        report_ingest(opened, error.summary)
        raise typer.Exit(1) from None
    report_ingest(opened, summary)
