"""The in-memory database in which derivations run. An ingest has it opened ahead of time, on an idle core."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

from warphouse._derive.registry import builtin_tools_view
from warphouse._store.engine import engine
from warphouse.schema._definitions import scalar_macros

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_opened_ahead: list[DuckDBPyConnection] = []


def _open() -> DuckDBPyConnection:
    database = engine()
    database.execute(";".join([builtin_tools_view(), *(macro.sql for macro in scalar_macros())]))
    return database


def open_ahead() -> None:
    _opened_ahead.append(_open())


def close_unused() -> None:
    with suppress(IndexError):
        _opened_ahead.pop().close()


def take() -> DuckDBPyConnection:
    """It has the macros and nothing else. The caller closes it."""
    with suppress(IndexError):
        return _opened_ahead.pop()
    return _open()
