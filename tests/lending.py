"""One open DuckDB database for all the connections to a warehouse that tests only read.

Opening a database and loading its views costs as much as a small query. A cursor shares those, and has its own
temporary tables, variables and search path.
"""

import threading
import weakref

import duckdb

from warphouse._sql import catalog
from warphouse._system.parallel import worker_count

_open_anew = catalog._open
_lenders = weakref.WeakValueDictionary()
# Takes back what the last borrower changed for all cursors.
_AS_NEW = f"""USE {catalog.ATTACHED};
    DETACH memory; ATTACH ':memory:' AS memory;
    RESET memory_limit; SET parquet_metadata_cache = true"""


def _is_open(connection):
    try:
        connection.cursor().close()
    except duckdb.ConnectionException:
        return False
    return True


class Lender:
    """Answers `open_or_borrow` for its warehouse, for as long as something refers to it."""

    def __init__(self, wh, threads):
        self._log, self._threads = wh._log(), threads
        self._version = self._log.head_version()
        self._database = _open_anew(wh._backend, None)
        self._lent, self._lock = weakref.WeakSet(), threading.Lock()
        _lenders[wh._backend.location] = self

    def lend(self):
        """None while the last borrower has not finished."""
        assert self._log.head_version() == self._version, "a test changed a warehouse that others share"
        with self._lock:
            if any(map(_is_open, self._lent)):
                return None
            connection = self._database.cursor()
            self._lent = weakref.WeakSet([connection])
        connection.execute(f"{_AS_NEW}; SET threads = {self._threads}")
        return connection


def open_or_borrow(backend, version):
    """Stands in for `catalog._open`. Queries keep to WARPHOUSE_WORKERS too, since on a few rows threads only add work."""
    lender = _lenders.get(backend.location) if version is None else None
    if borrowed := lender and lender.lend():
        return borrowed
    connection = _open_anew(backend, version)
    connection.execute(f"SET threads = {worker_count()}")
    return connection
