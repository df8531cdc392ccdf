"""Reads a table from CSV. A column is text unless another type keeps what each of its cells says."""

from __future__ import annotations

import csv
import io
import re
import shlex
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from warphouse.errors import UsageError, _unknown
from warphouse.ingest._text.decoding import as_text, decode_to
from warphouse.schema._statements import identifier

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection, DuckDBPyRelation

_DELIMITERS = ",;\t|"
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,18}")
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+][0-9]{1,3})?")  # Not 1e5, which may be a name or a hash.
_LIKE_A_NUMBER = re.compile(r"[-+]?\.?[0-9]+\.?[0-9]*([eE][-+]?[0-9]+)?")
_VERSION_COLUMN = re.compile(r"(?i)version|release|python|cuda|rocm|torch|triton|driver")  # There, 3.10 is not 3.1.
_EITHER_MARK = re.compile(r"-?[1-9][0-9]{0,2}[.,][0-9]{3}")  # 1.024 may be a thousand and more.
_WITH_A_POINT = re.compile(r"-?([0-9]+|[1-9][0-9]{0,2}(,[0-9]{3})+)(\.[0-9]+)?([eE][-+][0-9]+)?")
_OTHER_MARK = str.maketrans(".,", ",.")
_MISSING_VALUES = {"na", "n/a", "#n/a", "nan", "null", "none", "-"}


def _is_integer(cell: str) -> bool:
    return bool(_INTEGER.fullmatch(cell)) and abs(int(cell)) < 2**63


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell)) and Decimal(repr(float(cell))) == Decimal(cell)


def _is_boolean(cell: str) -> bool:
    return cell.lower() in ("true", "false")


def _is_date(cell: str) -> bool:
    try:
        return date.fromisoformat(cell).isoformat() == cell
    except ValueError:
        return False


_TYPES: dict[str, Callable[[str], bool]] = {
    "BIGINT": _is_integer,
    "DOUBLE": _is_number,
    "BOOLEAN": _is_boolean,
    "DATE": _is_date,
}


def _has_decimal_comma(path: Path, delimiter: str, columns: Mapping[str, Sequence[str]]) -> bool:
    """A spreadsheet whose decimal mark is the comma puts something else between its cells."""
    cells = [cell for name, own in columns.items() if not _VERSION_COLUMN.search(name) for cell in own]
    with_point = {cell for cell in cells if _WITH_A_POINT.fullmatch(cell)}
    with_comma = {cell for cell in cells if _WITH_A_POINT.fullmatch(cell.translate(_OTHER_MARK))}
    if delimiter == "," or with_point - with_comma:
        return False
    if with_comma - with_point:
        return True
    if delimiter == ";" and (unclear := next(filter(_EITHER_MARK.fullmatch, cells), None)):
        raise UsageError(
            f"{path}: nothing shows whether {unclear} has a decimal mark or a thousands separator. "
            "Save the file with commas between its cells, or without thousands separators and with one more decimal"
        )
    return False


def _as_number(cell: str, has_decimal_comma: bool) -> str:
    """With a decimal point and no thousands separators, if it is a number."""
    pointed = cell.translate(_OTHER_MARK) if has_decimal_comma else cell
    return pointed.replace(",", "") if _WITH_A_POINT.fullmatch(pointed) else cell


def _infer_type(path: Path, column: str, cells: Sequence[str]) -> str:
    values = [cell for cell in cells if cell]
    is_version = _VERSION_COLUMN.search(column) and any("." in cell for cell in values)
    if not values or is_version or column.lower() == "run":
        return "VARCHAR"
    for name, fits in _TYPES.items():
        if all(map(fits, values)):
            return name
    present = [cell for cell in values if cell.lower() not in _MISSING_VALUES]
    if present and all(map(_LIKE_A_NUMBER.fullmatch, present)):
        odd = next(cell for cell in values if not _is_number(cell))
        warnings.warn(
            f"{path}: the column {column} stays text, because {odd!r} is not plainly a number. "
            f"To make it one, pass --type {shlex.quote(f'{column}=DOUBLE')}",
            stacklevel=1,
        )
    return "VARCHAR"


def _numbered_rows(path: Path, text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """The rows that hold anything, each with the line on which it begins."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise UsageError(f"{path}, line {line}: {error}. Check its quotes") from None


def _columns(path: Path, text: str, delimiter: str) -> dict[str, list[str]]:
    rows = list(_numbered_rows(path, text, delimiter))
    if not rows:
        raise UsageError(f"{path} is empty. Its first line must name the columns")
    (header_line, header), *body = rows
    for line, cells in body:
        if len(cells) != len(header):
            raise UsageError(
                f"{path}, line {line}: it has {len(cells)} cells, and the header on line {header_line} has "
                f"{len(header)}. Put quotes around a cell that holds {delimiter!r}, and leave no cell out"
            )
    columns: dict[str, list[str]] = {}
    for place, title in enumerate(header):
        cells = [row[place] for _, row in body]
        name = title or f"column{place + 1}"  # pandas writes its index without a title.
        if name.lower() in map(str.lower, columns):
            raise UsageError(f"{path}, line {header_line}: two columns are named {name}. Rename one")
        if title or any(cells):
            columns[name] = cells
    return columns


def _text_and_delimiter(path: Path, scratch: Path) -> tuple[str, str]:
    plain = scratch / "plain.csv"
    if not decode_to(path, path.stat().st_size, plain):
        raise UsageError(f"{path} is cut short. Copy it again")
    text = as_text(plain.read_bytes())
    if "\0" in text or text.lstrip().startswith(("{", "[")):
        raise UsageError(f"{path} is neither CSV nor Parquet. Save it as one of those, or read it with --sql")
    if declared := re.match(r"sep=(.)(?=\r?\n)", text):  # A hint for Excel.
        return text[declared.end() :], declared[1]
    header = text.lstrip().partition("\n")[0]
    return text, max(_DELIMITERS, key=re.sub(r'"[^"]*"', "", header).count)


def read_csv(connection: DuckDBPyConnection, path: Path, types: Mapping[str, str], scratch: Path) -> DuckDBPyRelation:
    """`types` are the user's, by column."""
    text, delimiter = _text_and_delimiter(path, scratch)
    columns = _columns(path, text, delimiter)
    for name in sorted(types.keys() - columns.keys()):
        raise _unknown("column", name, columns)
    casts = []
    may_be_numbers = {name: cells for name, cells in columns.items() if name.lower() != "run"}
    has_decimal_comma = _has_decimal_comma(path, delimiter, may_be_numbers)
    for name, cells in columns.items():
        numbers = [_as_number(cell, has_decimal_comma) for cell in cells]
        kind = connection.sqltype(types.get(name) or _infer_type(path, name, numbers))
        if kind.id in ("double", "float", "decimal", "bigint", "integer"):
            columns[name] = ["" if cell.lower() in _MISSING_VALUES else cell for cell in numbers]
        casts.append(f"nullif({identifier(name)}, '')::{kind} AS {identifier(name)}")
    texts = pa.table({name: pa.array(cells, pa.string()) for name, cells in columns.items()})
    return connection.from_arrow(texts).project(", ".join(casts))
