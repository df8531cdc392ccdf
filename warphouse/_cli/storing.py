"""The commands that change a warehouse."""

import os
import sys
from importlib.util import find_spec
from typing import Any

import click

from warphouse._cli.app import (
    app,
    open_warehouse,
    pairs,
    warehouse_option,
)
from warphouse.errors import IngestError


def _prepare_process() -> None:
    """Saves start-up time that only a command may save: a library must leave its host's process as it is."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if "pandas" not in sys.modules and find_spec("pandas"):
        # pyarrow would import pandas to ask whether each list is a Series. It remembers that it could not.
        sys.modules["pandas"] = None  # type: ignore[assignment]
        try:
            import pyarrow

            pyarrow.array([0])
        finally:
            del sys.modules["pandas"]


@app.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@click.option("--run", metavar="NAME", help="Put them all in this run, adding to it if it exists.")
@click.option("--tag", metavar="K=V", multiple=True, help="Tag every file. Repeat for more.")
@click.option("--pattern", help="Take tags from paths: '*/bsz{bsz}/{method}.*'. {run} names the run.")
@click.option("--replace", is_flag=True, help="Make each run hold only these files.")
@click.option("--strict", is_flag=True, help="Refuse a damaged file, and do not keep the rest of it.")
@click.option(
    "--decimal", type=click.Choice(["point", "comma"]), help="The decimal mark, for CSVs that do not show it."
)
@warehouse_option
def ingest(paths: list[str], tag: list[str], warehouse: str | None, **options: Any) -> None:
    """Load profiles. Each file or folder is one run."""
    from warphouse._cli.ingest_report import progress_display, report_ingest

    _prepare_process()
    opened = open_warehouse(warehouse)
    try:
        with progress_display() as progress:
            summary = opened.ingest(*paths, tags=pairs("--tag", tag), progress=progress, **options)
    except IngestError as error:
        report_ingest(opened, error.summary)
        raise SystemExit(1) from None
    report_ingest(opened, summary)
