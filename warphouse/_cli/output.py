"""Writes a query's result in each format."""

from __future__ import annotations

import csv
import json
import math
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from decimal import Decimal
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from warphouse._cli.app import Format
from warphouse._sql import results
from warphouse._system.files import replacing
from warphouse._wording.json_numbers import with_exact_ids
from warphouse._wording.terminal import inert, say
from warphouse.errors import UsageError

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_TABLE_ROWS = 1000
_EXTENSIONS = {".csv": Format.csv, ".json": Format.json, ".md": Format.markdown, ".parquet": Format.parquet}
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"-?\d+(\.\d+)?([eE][-+]?\d+)?")
_MARKUP = re.compile(r"[\\`*\[\]|~$@#!]|(?<![^\W_])_|_(?![^\W_])")


def _plain(value: Any) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, Decimal):
        return int(value) if value == int(value) else float(value)
    return value if value is None or isinstance(value, int | str) else str(value)


def _text(value: Any) -> str:
    if isinstance(value, list | tuple | dict | bool):
        return json.dumps(_plain(value), ensure_ascii=False)
    return "" if value is None else str(value)


def _csv_cell(value: Any) -> str:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    is_formula = isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value)
    return f"'{value}" if is_formula else _text(value)


def markdown_text(value: Any) -> str:
    text = _MARKUP.sub(r"\\\g<0>", inert(_text(value)))
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;").replace("\n", "<br>")


def write_markdown(columns: Sequence[str], rows: Iterable[Sequence[Any]], out: TextIO) -> None:
    print(f"| {' | '.join(map(markdown_text, columns))} |\n|{' --- |' * len(columns)}", file=out)
    out.writelines(f"| {' | '.join(map(markdown_text, row))} |\n" for row in rows)


def _write_text(columns: list[str], rows: Iterator[Sequence[Any]], chosen: Format, out: TextIO) -> None:
    if chosen is Format.json:
        out.write("[")
        for number, row in enumerate(rows):
            named = {name: with_exact_ids(_plain(value), name) for name, value in zip(columns, row, strict=True)}
            out.write(",\n" * bool(number) + json.dumps(named))
        out.write("]\n")
    elif chosen in (Format.csv, Format.rawcsv):
        cell = _csv_cell if chosen is Format.csv else _text
        cells = (map(cell, row) for row in chain([columns], rows))
        csv.writer(out, lineterminator="\n").writerows((map(inert, row) for row in cells) if out.isatty() else cells)
    elif chosen is Format.markdown:
        write_markdown(columns, rows, out)
    else:
        from warphouse._cli.table import write_table

        shown = list(islice(rows, _TABLE_ROWS + 1))
        write_table(columns, shown[:_TABLE_ROWS], out)
        if not shown or len(shown) > _TABLE_ROWS:
            say(f"The first {_TABLE_ROWS:,} rows. --format csv gives them all." if shown else "No rows.")


def _rows(result: DuckDBPyConnection) -> Iterator[Sequence[Any]]:
    with results.query_errors():
        while rows := result.fetchmany(2048):
            yield from rows


def choose_format(chosen: Format | None, output: Path | None) -> Format:
    chosen = chosen or _EXTENSIONS.get(output.suffix.lower() if output else "", Format.table)
    if chosen is Format.parquet and output is None:
        raise UsageError("--format parquet needs --output FILE")
    return chosen


@contextmanager
def opened(output: Path | None) -> Iterator[TextIO]:
    if output is None:
        yield sys.stdout
        return
    with replacing(output) as staged, staged.open("w", encoding="utf-8", newline="") as out:
        yield out


def write_result(
    connection: DuckDBPyConnection,
    sql: str,
    chosen: Format | None,
    output: Path | None,
    parameters: Mapping[str, Any] | None = None,
) -> None:
    chosen = choose_format(chosen, output)
    if chosen is Format.parquet and output:
        import pyarrow.parquet as pq

        reader = results.batches(results.execute(connection, sql, parameters))
        with replacing(output) as staged, pq.ParquetWriter(staged, reader.schema, compression="zstd") as writer:
            for batch in reader:
                writer.write_batch(batch)
        return
    result = results.cursor(connection, sql, parameters)
    columns: list[str] = []
    for name, *_ in result.description:  # A JSON object would lose the second column of a name.
        columns.append(name if name not in columns else f"{name}_{len(columns)}")
    with opened(output) as out:
        _write_text(columns, _rows(result), chosen, out)
