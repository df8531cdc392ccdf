"""Rows as a table that fits the terminal."""

import shutil
import textwrap
from collections.abc import Sequence
from decimal import Decimal
from typing import Any, TextIO

from warphouse._readable import heading, readable
from warphouse._short_names import fitted
from warphouse._terminal import inert

_GAP = "  "
_NARROWEST_TEXT = 14
_PIPED_WIDTH = 200


def _column_widths(natural: list[int], least: list[int], room: int) -> list[int] | None:
    """Take from the widest text column until the table fits."""
    widths = [min(width, max(room, floor)) for width, floor in zip(natural, least, strict=True)]
    while sum(widths) > room:
        if not (spare := [index for index, width in enumerate(widths) if width > least[index]]):
            return None
        widths[max(spare, key=widths.__getitem__)] -= 1
    return widths


def _lines(text: str, width: int) -> list[str]:
    if len(text) <= width and "\n" not in text:
        return [text]
    return [piece for line in text.split("\n") for piece in textwrap.wrap(line, width, break_on_hyphens=False) or [""]]


def write_table(columns: Sequence[str], rows: Sequence[Sequence[Any]], out: TextIO) -> None:
    width = shutil.get_terminal_size((_PIPED_WIDTH, 0)).columns
    heads = [inert(heading(column)) for column in columns]
    heads = [f"{h}%" if heads.count(h) > 1 and c.endswith("_pct") else h for h, c in zip(heads, columns, strict=True)]
    cells = [[inert(readable(*cell)).expandtabs(4) for cell in zip(columns, row, strict=True)] for row in rows]
    numeric = [any(isinstance(row[i], int | float | Decimal) for row in rows) for i in range(len(columns))]
    longest = [max((len(line) for row in cells for line in row[i].split("\n")), default=0) for i in range(len(columns))]
    natural, room = (
        [max(size, len(head)) for size, head in zip(longest, heads, strict=True)],
        width - len(_GAP) * (len(heads) - 1),
    )
    values = [size if number else min(size, _NARROWEST_TEXT) for size, number in zip(longest, numeric, strict=True)]
    words = [max(size, *map(len, head.split("_"))) for size, head in zip(values, heads, strict=True)]
    # If it does not fit, break the headings at their underscores before squeezing any text.
    widths = natural if sum(natural) <= room else _column_widths(list(map(max, longest, words)), words, room)
    if widths is None:
        _write_records(heads, cells, width, out)
        return

    def write(stacks: list[list[str]]) -> None:
        for level in range(max(map(len, stacks))):
            parts = (stack[level] if level < len(stack) else "" for stack in stacks)
            aligned = (p.rjust(w) if right else p.ljust(w) for p, w, right in zip(parts, widths, numeric, strict=True))
            print(_GAP.join(aligned).rstrip(), file=out)

    write([[h] if len(h) <= w else textwrap.wrap(h.replace("_", " "), w) for h, w in zip(heads, widths, strict=True)])
    write([["─" * size] for size in widths])
    for index in (index for index, column in enumerate(columns) if column == "kernel_name" and not numeric[index]):
        cut = fitted((row[index] for row in cells), widths[index])
        for row in cells:
            row[index] = cut[row[index]]
    for row in cells:
        write([_lines(*cell) for cell in zip(row, widths, strict=True)])


def _write_records(heads: list[str], cells: list[list[str]], width: int, out: TextIO) -> None:
    """Too many columns for any table: one block per row."""
    margin = max(map(len, heads)) + len(_GAP)
    for row in cells:
        print("─" * min(width, 60), file=out)
        for head, text in zip(heads, row, strict=True):
            print(
                (head.ljust(margin) + ("\n" + " " * margin).join(_lines(text, max(width - margin, 20)))).rstrip(),
                file=out,
            )
    if not cells:
        print(textwrap.fill(", ".join(heads), width), file=out)
