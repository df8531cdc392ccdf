"""Finds and splits the tables in Nsight Compute's CSV output."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa

from warphouse.errors import ReadError
from warphouse.ingest import Input, Output, Span
from warphouse.ingest._ncu.pages import report_error_banners
from warphouse.ingest._text.tables import Header, RowShape, find_header, first_header, read_rows

NAME_KEYS = ("kernel name", "demangled name", "mangled name", "function name")
HINTS = tuple(key.encode() for key in NAME_KEYS)


class Part(NamedTuple):
    header: Header
    table: int  # Output appended to a file starts another table, whose IDs start again.
    span: Span
    chatter: Span  # The output before the table, for the table's first part to look through.


def names_launches(keys: list[str]) -> bool:
    return "id" in keys and any(key in keys for key in NAME_KEYS)


def _next_launch(window: bytes) -> int | None:
    """The start of the first line whose first cell differs from that of the line before."""
    previous = None
    for line in re.finditer(rb"\n([^,;\t|\n]*)[,;\t|]", window):
        if previous not in (None, line[1]):
            return line.start() + 1
        previous = line[1]
    return None


def split_tables(file: Input, accepts: Callable[[list[str]], bool]) -> list[Part]:
    headers = [first_header(file, HINTS, accepts)]
    opening = file.read(headers[0].line).removeprefix(b"\xef\xbb\xbf")[:24].rstrip()
    for at in file.find_all(opening):
        if at >= headers[-1].line.end:
            data = file.read(Span(at, at + (1 << 20)))
            line = data[: data.find(b"\n") + 1 or None]
            if header := find_header(line, HINTS, accepts, at):
                headers.append(header)
            elif line.endswith(b"\n") and find_header(line, HINTS, names_launches):
                raise ReadError("a page of another kind begins here. Save each page in a file of its own", offset=at)
    parts = []
    for table, (header, end) in enumerate(zip(headers, [*(h.line.start for h in headers[1:]), file.size], strict=True)):
        spans = file.cut(_next_launch, Span(header.line.end, end)) or [Span(end, end)]
        before = Span(0, header.line.start if table == 0 else 0)
        parts += [Part(header, table, span, before if span is spans[0] else Span(0, 0)) for span in spans]
    return parts


def part_bytes(file: Input, part: Part, out: Output) -> bytes:
    data = file.read(part.span)
    report_error_banners(file.read(part.chatter), part.chatter.start, out)
    if b"=" in data:
        report_error_banners(data, part.span.start, out)
    return data


def part_rows(file: Input, part: Part, data: bytes, shape: RowShape, out: Output) -> list[pa.Table]:
    tables = read_rows(data, part.span.start, shape, out)
    if not tables and part.span.end >= file.size and part.span.start <= part.header.line.end:
        out.problem("the table has a header but no launches", offset=part.header.line.start)
    return tables


def locator(data: bytes, part: Part, ids: Sequence[str]) -> Callable[[int], int]:
    """Finds the first row of a launch, when a message needs it."""

    def locate(launch: int) -> int:
        found = re.search(rb'(?m)^"?' + re.escape(ids[launch].encode()) + rb'"?[,;\t|]', data)
        return part.span.start + (found.start() if found else 0)

    return locate


def other_cells(file: Input, part: Part, shape: RowShape, columns: Sequence[int]) -> Iterator[pa.Array]:
    """The numbers of the table's other parts, for a part whose own do not show the decimal mark."""
    for span in file.spans(within=Span(part.header.line.end, file.size)):
        if span != part.span:
            for table in read_rows(file.read(span), span.start, shape, Output("", 0)):
                yield pa.concat_arrays([chunk for index in columns for chunk in table[str(index)].chunks])
