"""The commands that write files from a warehouse."""

from pathlib import Path
from typing import Annotated

import typer

from warphouse._cli.app import WarehouseOption, app, inert, open_warehouse


@app.command()
def export(
    runs: Annotated[list[str], typer.Argument(metavar="RUN...")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Writes DIR/RUN/{input,sass}/*.npz.")],
    warehouse: WarehouseOption = None,
) -> None:
    """Write training tensors."""
    for folder in open_warehouse(warehouse).export(*runs, out=out):
        print(inert(str(folder)))
