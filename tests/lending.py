"""One open DuckDB database for all the connections to a warehouse that tests only read.

Opening a database and loading its views costs as much as a small query. A cursor shares those, and has its own
temporary tables, variables and search path.
"""

import threading
import weakref

import duckdb

from warphouse._sql import catalog

_open_anew = catalog._open
_lenders = weakref.WeakValueDictionary()
# Takes back what the last borrower changed for all cursors. More threads only add work on so few rows.
_AS_NEW = f"""USE {catalog.ATTACHED};
    DETACH memory; ATTACH ':memory:' AS memory;
    RESET memory_limit; SET threads = 1; SET parquet_metadata_cache = true"""


def _is_open(connection):
    try:
        connection.cursor().close()
    except duckdb.ConnectionException:
        return False
    return True


class Lender:
    """Answers `open_or_borrow` for its warehouse, for as long as something refers to it."""

    def __init__(self, wh):
        self._log = wh._log()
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
        connection.execute(_AS_NEW)
        return connection


def open_or_borrow(backend, version):
    """Stands in for `catalog._open`."""
    lender = _lenders.get(backend.location) if version is None else None
    return (lender and lender.lend()) or _open_anew(backend, version)
