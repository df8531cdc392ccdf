"""Any public relation as Parquet that other engines read."""

import os
import time
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from warphouse._derive.places import Places
from warphouse._export.session import Session
from warphouse._sql import results
from warphouse._sql.browsing import warn_if_missing
from warphouse._sql.damage import check_files
from warphouse._store.backend import Backend
from warphouse._store.engine import limit_memory, with_enough_memory
from warphouse._store.log import Log
from warphouse._system.files import replacing
from warphouse._system.hashing import checksum_stream
from warphouse.errors import StoreError, UsageError, _unknown
from warphouse.schema._definitions import tables
from warphouse.schema._statements import identifier

_STORED_AS = {"launch_records": "_launch_records", "sources": "_sources"}
_COPIES = "relations"  # The folder in the user's cache.
_KEPT_SECONDS = 24 * 3600  # Another engine may still be reading an earlier copy.
_MEMORY_MEGABYTES = 1000
_BATCH_ROWS = 2048  # Few, since one row may hold a whole listing.
_ROW_GROUP_BYTES = 64 << 20


def relation_files(backend: Backend, name: str, out: str | None) -> list[str]:
    """A stored table's own files. Any other relation is written to the user's cache, and with `out` all go there."""
    if out is not None and "://" in out:
        raise UsageError(f"--out takes a folder on this machine, not {out}. Write there, and upload the file")
    if out is None and (stored := _stored_files(backend, name)):
        return stored
    warn_if_missing(Log(backend))
    with Session(backend) as session:
        _require_relation(session, name)
        if out is None:
            return [str(_write_to_cache(session, name, Places(backend)))]
        path = Path(out, f"{name}.parquet")
        _write(session, name, path)
        return [str(path)]


def delete_copies(places: Places, kept_seconds: float) -> None:
    """Delete what was written to this user's cache longer ago than this."""
    cache = places.cache.backend
    for key, written in cache.ages(_COPIES).items():
        if written <= time.time() - kept_seconds:
            cache.delete(key)


def _stored_files(backend: Backend, name: str) -> list[str]:
    is_stored = name in _STORED_AS or (name in tables() and tables()[name].public)
    if not is_stored:
        return []
    return [backend.url(file.path) for file in Log(backend).refresh().of_table(_STORED_AS.get(name, name))]


def _require_relation(session: Session, name: str) -> None:
    kinds = {row["name"]: row["kind"] for row in session.rows("SELECT name, kind FROM catalog WHERE item IS NULL")}
    relations = [row["name"] for row in session.rows("SHOW TABLES") if not row["name"].startswith("_")]
    if name in relations:
        return
    if name in kinds:
        raise UsageError(
            f"{name} is a {kinds[name]}, not a table or view. "
            f'Write its rows with `warphouse sql "FROM {name}(...)" --output FILE.parquet`'
        )
    raise _unknown("table or view", name, relations)


def _write_to_cache(session: Session, name: str, places: Places) -> Path:
    """The rows are computed each time, so they are never stale. A path always holds the same bytes."""
    folder = places.own_cache.absolute() / _COPIES
    staged = folder / f"{os.urandom(8).hex()}.partial"
    delete_copies(places, _KEPT_SECONDS)
    try:
        _write(session, name, staged)
        with staged.open("rb") as stream:
            content = checksum_stream(stream, staged.stat().st_size)
        return staged.replace(folder / f"{name}-{content}.parquet")
    except OSError as error:
        raise StoreError(f"cannot write {name} to {folder}: {error.strerror}. Choose a folder with --out") from error


def _write(session: Session, name: str, path: Path) -> None:
    rows = f"FROM {identifier(name)}"

    def copy_rows() -> None:
        reader = results.batches(results.execute(session.connection, rows), _BATCH_ROWS)
        with replacing(path) as staged, pq.ParquetWriter(staged, reader.schema, compression="zstd") as writer:
            for group in _row_groups(reader):
                writer.write_table(group)

    if "run" in results.execute(session.connection, rows).columns:
        check_files(session.connection, [row["run"] for row in session.rows("SELECT DISTINCT run FROM sources")])
    path.parent.mkdir(parents=True, exist_ok=True)
    limit_memory(session.connection, _MEMORY_MEGABYTES)
    with_enough_memory(session.connection, copy_rows)


def _row_groups(reader: pa.RecordBatchReader) -> Iterator[pa.Table]:
    batches, size = [], 0
    for batch in reader:
        batches.append(batch)
        size += batch.nbytes
        if size >= _ROW_GROUP_BYTES:
            yield pa.Table.from_batches(batches)
            batches, size = [], 0
    if batches:
        yield pa.Table.from_batches(batches)
