"""The commands that keep a team's own tables."""

from pathlib import Path

import click

from warphouse._cli.app import PATH, Format, app, open_warehouse, output_options, pairs, read_sql, warehouse_option
from warphouse._wording.terminal import say


@app.command("save-table")
@click.argument("name")
@click.argument("file", type=PATH, required=False)
@click.option("--sql", help="Save the rows of this query, or of this file of SQL.")
@click.option("--type", "types", metavar="COLUMN=TYPE", multiple=True, help="A CSV column's type. Repeat for more.")
@click.option("--replace", is_flag=True, help="Replace the table if it exists.")
@warehouse_option
def save_table(
    name: str, file: Path | None, sql: str | None, types: list[str], replace: bool, warehouse: str | None
) -> None:
    """Keep a table of your own in the warehouse, from a CSV, Parquet or DuckDB file or from a query."""
    opened = open_warehouse(warehouse)
    query = None if sql is None else read_sql(sql)
    opened.save_table(name, file, sql=query, types=pairs("--type", types), replace=replace)
    columns = opened.describe(name.lower()).select("name", "type").rows()[1:]
    say(f"Saved {name.lower()}: {', '.join(f'{column} {kind}' for column, kind in columns)}.")


@app.command()
@output_options
def tables(format: Format | None, output: Path | None, warehouse: str | None) -> None:
    """List your own tables."""
    from warphouse._cli.output import write_result
    from warphouse._own_tables.keeping import LISTING

    with open_warehouse(warehouse).connect() as connection:
        write_result(connection, LISTING, format, output)


@app.command("drop-table")
@click.argument("name")
@warehouse_option
def drop_table(name: str, warehouse: str | None) -> None:
    """Delete a table of your own, at once."""
    open_warehouse(warehouse).drop_table(name)
    say(f"Dropped {name}.")
