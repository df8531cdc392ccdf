"""DuckDB, as every part of warphouse opens it."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, TypeVar

from warphouse._system.scratch import scratch_folder

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_Result = TypeVar("_Result")
# Only the message tells: an error that comes through an Arrow stream has lost its class.
_OUT_OF_MEMORY = "Out of Memory Error"


def engine() -> DuckDBPyConnection:
    import duckdb

    spill = ""  # Without a temporary folder, what fits in memory still runs.
    with suppress(OSError):
        spill = str(scratch_folder() / f"duckdb-{os.urandom(8).hex()}")
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "temp_directory": spill,
            # On our deep trees of views, this one pass takes a fifth of a query's time.
            "disabled_optimizers": "projection_pullup",
        }
    )
    connection.execute("SET enable_progress_bar = false")
    return connection


@contextmanager
def closing_unawaited(connection: DuckDBPyConnection) -> Iterator[DuckDBPyConnection]:
    """For a connection that writes no file. Freeing its memory takes tens of milliseconds, and nothing depends on it."""
    try:
        yield connection
    finally:
        threading.Thread(target=connection.close).start()


def limit_memory(connection: DuckDBPyConnection, megabytes: int) -> None:
    """Sorts and joins spill to disk beyond this. Run them through `with_enough_memory`."""
    connection.execute(f"SET memory_limit = '{megabytes}MB'")


def with_enough_memory(connection: DuckDBPyConnection, work: Callable[[], _Result]) -> _Result:
    """A few operators cannot spill. If one runs out of memory, the work is done again without the limit."""
    try:
        return work()
    except Exception as error:
        if _OUT_OF_MEMORY not in str(error):
            raise
    with connection.cursor() as own:  # Another thread may be using the connection.
        own.execute("RESET memory_limit")
    return work()
