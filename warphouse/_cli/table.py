"""Rows as a table that fits the terminal. rich takes a while to import, so import this on use."""

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import zip_longest
from typing import Any, TextIO

from rich.cells import cell_len, set_cell_size
from rich.console import Console, ConsoleOptions, RenderResult
from rich.measure import Measurement
from rich.rule import Rule
from rich.table import Table
from rich.text import Text

from warphouse._wording.readable import heading, readable
from warphouse._wording.short_names import distinct_labels, fitted
from warphouse._wording.terminal import inert

_GAP = 2
_NARROWEST_TEXT = 14
_PIPED_WIDTH = 200
_RECORD_RULE = 60
# `time_ns` is an instant, except in `critical_path` and `step_costs`, which have these columns.
_BESIDE_DURATIONS = frozenset({"side", "share_pct", "slack_ns", "part", "idle_cause"})


class _Column:
    """A column's title and values as text, and the room that they need."""

    def __init__(self, name: str, title: str, values: Sequence[Any]) -> None:
        self.title = title
        self.is_number = any(isinstance(value, int | float | Decimal) for value in values)
        self.is_kernel = name in ("kernel_name", "kernel_label") and not self.is_number
        kernels = [value for value in values if isinstance(value, str)] if name == "kernel_name" else []
        labels = distinct_labels(kernels)
        texts = (labels[value] if labels and isinstance(value, str) else readable(name, value) for value in values)
        self.texts = [inert(text).expandtabs(4) for text in texts]
        longest_text = max((cell_len(line) for text in self.texts for line in text.split("\n")), default=0)
        longest_word = max(map(cell_len, title.split("_")))
        self.full_width = max(longest_text, cell_len(title))
        # Short of room, titles break at their underscores first. Then text wraps, but a number never does.
        self.snug_width = max(longest_text, longest_word)
        self.least_width = self.snug_width if self.is_number else max(min(longest_text, _NARROWEST_TEXT), longest_word)

    def padded(self, line: str, width: int) -> str:
        spare = " " * (width - cell_len(line))
        return spare + line if self.is_number else line + spare

    def cells(self, console: Console, width: int) -> list[list[str]]:
        """Each row's lines."""
        cut = fitted(self.texts, width) if self.is_kernel else {}
        return [_wrapped(console, cut.get(text, text), width) for text in self.texts]


@dataclass
class _Title:
    """A column's title, which keeps the width that rich gives it."""

    column: _Column
    width: int = 0

    def __rich_measure__(self, console: Console, options: ConsoleOptions) -> Measurement:
        return Measurement(self.column.least_width, self.column.snug_width)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        self.width = options.max_width
        fits = cell_len(self.column.title) <= self.width
        yield Text(self.column.title if fits else self.column.title.replace("_", " "))


def _header(titles: list[_Title], room: int) -> Table:
    is_squeezed = sum(title.column.full_width for title in titles) > room
    table = Table.grid(padding=(0, _GAP, 0, 0), collapse_padding=False, pad_edge=True)
    for column in (title.column for title in titles):
        if column.is_number:
            table.add_column(justify="right", width=column.snug_width if is_squeezed else column.full_width)
        else:
            table.add_column(overflow="fold", width=None if is_squeezed else column.full_width)
    table.add_row(*titles)
    table.add_row(*(Rule() for _ in titles))
    return table


def _table_lines(console: Console, columns: list[_Column], width: int, room: int) -> Iterator[str]:
    """rich lays out the header, and the rows take its widths. It would spend 0.1 ms on each of their cells."""
    titles = [_Title(column) for column in columns]
    options = console.options.update_width(width + _GAP)  # The last column's gap is not printed.
    for line in console.render_lines(_header(titles, room), options, pad=False):
        yield "".join(segment.text for segment in line)
    for row in zip(*(title.column.cells(console, title.width) for title in titles), strict=True):
        for texts in zip_longest(*row, fillvalue=""):
            cells = (title.column.padded(text, title.width) for title, text in zip(titles, texts, strict=True))
            yield (" " * _GAP).join(cells)


def _record_lines(console: Console, columns: list[_Column], width: int) -> Iterator[str]:
    """Too many columns for any table: one block per row, with a line for each column."""
    if not columns[0].texts:
        yield from _wrapped(console, ", ".join(column.title for column in columns), width)
    margin = max(cell_len(column.title) for column in columns) + _GAP
    room = max(width - margin, _NARROWEST_TEXT)
    for row in range(len(columns[0].texts)):
        yield "─" * min(width, _RECORD_RULE)
        for column in columns:
            first, *others = _wrapped(console, column.texts[row], room)
            yield set_cell_size(column.title, margin) + first
            yield from (" " * margin + line for line in others)


def _wrapped(console: Console, text: str, width: int) -> list[str]:
    if cell_len(text) <= width:
        return text.split("\n")
    return [line.plain for line in Text(text).wrap(console, width)]


def write_table(names: Sequence[str], rows: Sequence[Sequence[Any]], out: TextIO) -> None:
    """A last column `command` with one value at most goes below the table, on one line that can be copied."""
    commands = [row[-1] for row in rows if row[-1] is not None] if names[1:] and names[-1] == "command" else None
    if commands is None or len(commands) > 1:
        _write_columns(names, rows, out)
        return
    _write_columns(names[:-1], rows, out)
    for command in commands:
        out.write(f"\ncommand:\n{inert(str(command))}\n")


def _labels_stand_for_names(names: Sequence[str], rows: Sequence[Sequence[Any]]) -> bool:
    """Whether `kernel_label` can be printed in place of `kernel_name`. Kernels of different runs may share a label."""
    if "kernel_name" not in names or "kernel_label" not in names:
        return False
    pairs = [(row[names.index("kernel_name")], row[names.index("kernel_label")]) for row in rows]
    if not all(isinstance(text, str) for pair in pairs for text in pair):
        return False
    return len(set(pairs)) == len({label for _, label in pairs})


def _write_columns(names: Sequence[str], rows: Sequence[Sequence[Any]], out: TextIO) -> None:
    titles = [inert(heading(name)) for name in names]
    if not _BESIDE_DURATIONS.isdisjoint(names):
        titles = ["time" if title == "time_ns" else title for title in titles]
        names = ["duration_ns" if name == "time_ns" else name for name in names]
    columns = []
    for place, (name, title) in enumerate(zip(names, titles, strict=True)):
        needs_unit = titles.count(title) > 1 and name.endswith("_pct")
        columns.append(_Column(name, f"{title}%" if needs_unit else title, [row[place] for row in rows]))
    if _labels_stand_for_names(names, rows):
        name_place, label_place = names.index("kernel_name"), names.index("kernel_label")
        columns[label_place].title = columns[name_place].title
        columns[name_place] = columns[label_place]
        del columns[label_place]
    console = Console(file=out)
    width = shutil.get_terminal_size((_PIPED_WIDTH, 0)).columns
    room = width - _GAP * (len(columns) - 1)
    if sum(column.least_width for column in columns) <= room:
        lines = _table_lines(console, columns, width, room)
    else:
        lines = _record_lines(console, columns, width)
    out.writelines(f"{line.rstrip()}\n" for line in lines)
