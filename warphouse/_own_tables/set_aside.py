"""Keeps a catalog that somebody changed in DuckDB's shell, and says how to save the tables made there."""

import shlex
import warnings
from contextlib import suppress

from warphouse._store.engine import engine
from warphouse._store.local import LocalBackend
from warphouse._system.hashing import checksum
from warphouse.errors import StoreError
from warphouse.schema._statements import literal


def _tables_in(path: str) -> list[str]:
    """The catalog itself has only views, so every table is the user's."""
    import duckdb

    with suppress(duckdb.Error), engine() as connection:
        connection.execute(f"ATTACH {literal(path)} AS edited (READ_ONLY)")
        return [name for (name,) in connection.execute("SELECT table_name FROM duckdb_tables() ORDER BY 1").fetchall()]
    return []


def set_aside_edits(home: LocalBackend, catalog: str) -> None:
    content = journal = None
    with suppress(StoreError):
        content = home.get(catalog)
        journal = home.get(f"{catalog}.wal")  # It has the changes of a shell that is still open, or was killed.
    if not content:
        return
    kept = f"edited-{checksum(content + (journal or b''))[:8]}.duckdb"
    home.put(kept, content)
    if journal:
        home.put(f"{kept}.wal", journal)
    commands = [
        shlex.join(["warphouse", "save-table", table, home.url(kept), "--warehouse", home.location])
        for table in _tables_in(home.url(kept))
    ]
    advice = "Keep your own SQL as saved queries, and open the shell with -readonly"
    if commands:
        advice = "\n  ".join(["To keep the tables that were made in it, run:", *commands])
    warnings.warn(
        f"{home.url(catalog)} was changed outside warphouse, so it is built again. "
        f"The changed file is now {kept}. {advice}",
        stacklevel=1,
    )
