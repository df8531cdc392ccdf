"""The commands that read a warehouse."""

import os
import re
import shutil
import sys
from pathlib import Path

import click

from warphouse._cli.app import (
    PATH,
    Format,
    app,
    counted,
    open_warehouse,
    output_options,
    pairs,
    param_option,
    read_sql,
    scheduler_option,
    typed_pairs,
    warehouse_option,
)
from warphouse._wording.terminal import inert, say
from warphouse.errors import MissingExtraError, QueryError, _unknown

_SHELL_HINT = """\
  FROM runs;                                        -- the runs, with their tags and step times
  FROM findings('RUN');                             -- what matters most in one
  FROM launches WHERE run = 'RUN';                  -- a row for each kernel launch
  FROM each_run('step_breakdown', 'KEY=VALUE');     -- a query on every run with a tag
  SELECT name, description FROM catalog WHERE item IS NULL;  -- every relation and query
  FROM catalog WHERE name = 'launches';             -- the columns of one
"""


def _translate(statement: str, dialect: str) -> str:
    import sqlglot

    if dialect.lower() not in (known := [each.value for each in sqlglot.Dialects if each.value]):
        raise _unknown("dialect", dialect, known)
    try:
        return ";\n".join(
            sqlglot.transpile(statement, dialect.lower(), "duckdb", unsupported_level=sqlglot.ErrorLevel.RAISE)
        )
    except sqlglot.errors.SqlglotError as error:
        raise QueryError(re.sub(r"\x1b\[\d*m", "", f"cannot translate from {dialect}: {error}")) from error


@app.command()
@click.argument("query", metavar="[SQL]", required=False)
@click.option("--file", type=PATH, metavar="FILE", help="Read the SQL from this file.")
@param_option
@click.option("--dialect", help="Translate from this dialect, such as postgres, spark or bigquery.")
@output_options
def sql(
    query: str | None,
    file: Path | None,
    param: list[str],
    dialect: str | None,
    format: Format | None,
    output: Path | None,
    warehouse: str | None,
) -> None:
    """Run SQL, a file of it, or standard input. $name stands for a parameter."""
    from warphouse._cli.output import write_result
    from warphouse._sql.browsing import runs_named_in, warn_of_unknown_runs

    statement, parameters = read_sql(query, file), typed_pairs(param)
    if dialect:
        statement = _translate(statement, dialect)
    with open_warehouse(warehouse).connect() as connection:
        warn_of_unknown_runs(connection, runs_named_in(connection, statement, parameters))
        write_result(connection, statement, format, output, parameters)


@app.command()
@click.argument("name", required=False)
@param_option
@click.option("--each-run", is_flag=True, help="Run it on every run, and add a run column.")
@click.option("--tag", metavar="K=V", multiple=True, help="Only on runs with this tag. Implies --each-run.")
@scheduler_option
@output_options
def query(
    name: str | None,
    param: list[str],
    each_run: bool,
    tag: list[str],
    scheduler: str | None,
    format: Format | None,
    output: Path | None,
    warehouse: str | None,
) -> None:
    """Run a named analysis, or list them."""
    from warphouse._cli.output import write_result
    from warphouse._sql.browsing import QUERIES, warn_if_missing
    from warphouse._store.engine import engine
    from warphouse.queries._library import prepare, warn_of_broken

    opened, parameters = open_warehouse(warehouse), pairs("--param", param)
    if name and (each_run or tag or scheduler):
        runs = [parameters.pop("run")] if "run" in parameters else None
        rows = opened.query_each_run(name, runs=runs, tagged=tag, scheduler=scheduler, **parameters)
        with engine() as connection:
            write_result(connection.register("result", rows.to_arrow()), "FROM result", format, output)
        return
    with opened._connect() as connection:
        if name:
            warn_if_missing(opened._log())
        else:
            warn_of_broken(connection)
        write_result(connection, prepare(connection, name, parameters) if name else QUERIES, format, output)


@app.command()
@click.argument("name", required=False)
@output_options
def describe(name: str | None, format: Format | None, output: Path | None, warehouse: str | None) -> None:
    """Describe a relation, query or column, or list every relation and query."""
    from warphouse._cli.output import write_result
    from warphouse._sql.browsing import SUMMARIES, description_sql

    with open_warehouse(warehouse)._connect() as connection:
        write_result(connection, description_sql(connection, name) if name else SUMMARIES, format, output)


@app.command("sass-diff")
@click.argument("base")
@click.argument("new")
@click.argument("kernel")
@click.option("--context", type=click.IntRange(0), default=3, metavar="N", help="Rows around a difference. Default: 3.")
@click.option("--all", "show_all", is_flag=True, help="Show every instruction.")
@click.option(
    "--ignore-registers", is_flag=True, help="Take instructions that differ only in register numbers as the same."
)
@output_options
def sass_diff(
    base: str,
    new: str,
    kernel: str,
    context: int,
    show_all: bool,
    ignore_registers: bool,
    format: Format | None,
    output: Path | None,
    warehouse: str | None,
) -> None:
    """Show how two runs' SASS of a kernel differs, line by line."""
    from warphouse._cli.output import write_result
    from warphouse._compare.sass_diff import sass_diff

    with open_warehouse(warehouse)._connect() as connection:
        rows = sass_diff(connection, base, new, kernel, None if show_all else context, ignore_registers)
        write_result(connection.register("result", rows), "FROM result", format, output)


@app.command()
@click.argument("name")
@click.option("--out", metavar="DIR", help="Write DIR/NAME.parquet. Without it, a view goes to your cache.")
@warehouse_option
def files(name: str, out: str | None, warehouse: str | None) -> None:
    """Give any table or view as Parquet files, for another engine."""
    for path in open_warehouse(warehouse).files(name, out=out):
        print(inert(path))


@app.command()
@warehouse_option
def shell(warehouse: str | None) -> None:
    """Open the DuckDB shell on the warehouse."""
    from warphouse._sql.browsing import warn_if_missing
    from warphouse._sql.catalog import shell_catalog
    from warphouse.queries import _saved
    from warphouse.queries._library import run_names, warn_of_broken

    program = shutil.which(
        "duckdb", path=os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    )
    if not program:
        raise MissingExtraError("the duckdb program is missing: run pip install duckdb-cli")
    opened = open_warehouse(warehouse)
    warn_if_missing(opened._log())
    arguments = [program, "-readonly", str(shell_catalog(opened._log()))]
    with opened._connect() as connection:
        warn_of_broken(connection)
        if own_queries := _saved.own_files():
            for statement in _saved.session_statements(connection, own_queries):
                arguments += ["-cmd", statement]
        if sys.stdin.isatty():
            say(f"The warehouse has {counted(len(run_names(connection)), 'run')}. Try these:")
            print(_SHELL_HINT, file=sys.stderr, flush=True)
    os.execv(program, arguments)
