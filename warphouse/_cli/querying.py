"""The commands that read a warehouse."""

import os
import shutil
import sys
from pathlib import Path
from typing import Annotated

import typer

from warphouse._cli.app import FormatOption, OutputOption, ParamOption, WarehouseOption, app, open_warehouse, pairs
from warphouse.errors import MissingExtraError


@app.command()
def sql(
    query: Annotated[str, typer.Argument(metavar="SQL", help="DuckDB SQL.")],
    format: FormatOption = None,
    output: OutputOption = None,
    warehouse: WarehouseOption = None,
) -> None:
    """Run SQL."""
    from warphouse._cli.output import write_result

    with open_warehouse(warehouse).connect() as connection:
        write_result(connection, query, format, output)


@app.command()
def query(
    name: Annotated[str | None, typer.Argument(help="The query. Leave it out to list them.")] = None,
    param: ParamOption = None,
    format: FormatOption = None,
    output: OutputOption = None,
    warehouse: WarehouseOption = None,
) -> None:
    """Run a named analysis, or list them."""
    from warphouse._cli.output import write_result
    from warphouse._store.catalog import engine
    from warphouse.queries._library import listing, prepare

    with open_warehouse(warehouse).connect() if name else engine() as connection:
        statement = prepare(connection, name, pairs("--param", param)) if name else listing()
        write_result(connection, statement, format, output)


@app.command()
def shell(warehouse: WarehouseOption = None) -> None:
    """Open the DuckDB shell on the warehouse."""
    from warphouse._store.catalog import shell_catalog

    program = shutil.which(
        "duckdb", path=os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    )
    if not program:
        raise MissingExtraError("the duckdb program is missing: run pip install duckdb-cli")
    os.execv(program, [program, "-readonly", str(shell_catalog(open_warehouse(warehouse)._log()))])
