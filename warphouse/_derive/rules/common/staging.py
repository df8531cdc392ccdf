"""Holds the many rows that a Python step reads more than once, or a stretch of time at a time."""

import os
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, Self, TypeVar

import pyarrow as pa
from duckdb import DuckDBPyConnection

from warphouse._parallel import in_threads
from warphouse._scratch import scratch_folder
from warphouse.ingest._arrays import MISSING, integers

PIECE_ROWS = 1 << 16
_MEMORY_BYTES = 32 << 20  # The rest waits in temporary files.

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class Piece(NamedTuple):
    """Rows that each cover an interval, and the interval that holds them all."""

    place: pa.Table | Path
    size: int
    first: int
    last: int

    def rows(self) -> pa.Table:
        if isinstance(self.place, pa.Table):
            return self.place
        with pa.OSFile(str(self.place)) as source:
            return pa.ipc.open_stream(source).read_all()


class Stage:
    """Any thread may use it. Its files are deleted on leaving it."""

    def __init__(self, connection: DuckDBPyConnection) -> None:
        self._connection = connection
        [(self._threads,)] = connection.execute("SELECT current_setting('threads')").fetchall()
        self._lock, self._cleanup = threading.Lock(), ExitStack()
        self._held_bytes = 0
        self._folder: Path | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def map(self, function: Callable[[_Item], _Result], items: Iterable[_Item]) -> Iterator[_Result]:
        return in_threads(function, items, self._threads)

    def stream(self, query: Path) -> tuple[pa.Schema, Iterator[pa.Table]]:
        """The connection is busy until every piece has been taken."""
        reader = self._connection.sql(query.read_text(encoding="utf-8")).to_arrow_reader(PIECE_ROWS)
        return reader.schema, map(pa.table, reader)

    def keep(self, rows: pa.Table) -> pa.Table | Path:
        with self._lock:
            self._held_bytes += rows.nbytes
            if self._held_bytes <= _MEMORY_BYTES:
                return rows
            if self._folder is None:
                self._folder = Path(self._cleanup.enter_context(TemporaryDirectory(dir=scratch_folder())))
        path = self._folder / os.urandom(8).hex()
        with pa.OSFile(str(path), "wb") as sink, pa.ipc.new_stream(sink, rows.schema) as writer:
            writer.write_table(rows)
        return path


class Shelved:
    """Rows that each last from the column `low` to the column `high`, under keys such as their process."""

    def __init__(self, stage: Stage, schema: pa.Schema, low: str, high: str) -> None:
        self._stage, self._schema, self._low, self._high = stage, schema, low, high
        self.pieces: defaultdict[int, list[Piece]] = defaultdict(list)

    def piece(self, rows: pa.Table) -> Piece:
        """Any thread may make one. The caller adds it to `pieces`, so that their order is always the same."""
        first = integers(rows[self._low], -MISSING).min(initial=-MISSING)
        last = integers(rows[self._high]).max(initial=MISSING)
        return Piece(self._stage.keep(rows.select(self._schema.names)), rows.num_rows, int(first), int(last))

    def size(self, key: int) -> int:
        return sum(piece.size for piece in self.pieces[key])

    def map(self, key: int, function: Callable[[pa.Table], _Result]) -> Iterator[_Result]:
        return self._stage.map(lambda piece: function(piece.rows()), self.pieces[key])

    def between(self, key: int, first: int, last: int) -> pa.Table:
        """The rows that begin by `last` and end at `first` or later."""
        found = []
        for piece in self.pieces[key]:
            if piece.first <= last and piece.last >= first:
                rows = piece.rows()
                touches = (integers(rows[self._low], -MISSING) <= last) & (integers(rows[self._high]) >= first)
                found.append(rows if touches.all() else rows.filter(touches))
        return pa.concat_tables(found).combine_chunks() if found else self._schema.empty_table()
