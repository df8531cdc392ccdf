"""Shows a page of Markdown in a terminal."""

import shutil

from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import Markdown, TableElement
from rich.table import Table

_WIDEST_PAGE = 122  # The manual's lines, and the margins that rich gives to code.


class _WholeTable(TableElement):
    """Wraps a long name in its cell, where rich would cut it short."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in super().__rich_console__(console, options):
            if isinstance(table, Table):
                for column in table.columns:
                    column.overflow = "fold"
            yield table


class _Page(Markdown):
    elements = Markdown.elements | {"table_open": _WholeTable}


def show_page(text: str) -> None:
    console = Console(width=min(shutil.get_terminal_size().columns, _WIDEST_PAGE))
    console.print(_Page(text, code_theme="ansi_dark", hyperlinks=False))
