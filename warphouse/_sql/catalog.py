"""warehouse.duckdb: the views and macros over one snapshot. It is a cache, which any process may rebuild."""

from __future__ import annotations

import json
import os
import shutil
import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from warphouse._derive import current, registry
from warphouse._derive.imports import imported_by
from warphouse._derive.index import IN_WAREHOUSE, Shelf
from warphouse._derive.places import Places, cache_folder
from warphouse._derive.registry import INGEST, RULES, SHARED_CODE, builtin_tools_view
from warphouse._own_tables import views as own_tables
from warphouse._own_tables.files import stored_tables
from warphouse._own_tables.set_aside import set_aside_edits
from warphouse._sql import damage
from warphouse._store.backend import Backend
from warphouse._store.engine import engine
from warphouse._store.erasing import unmasked_sources
from warphouse._store.local import LocalBackend
from warphouse._store.log import DataFile, Log, Snapshot
from warphouse._system.hashing import checksum, make_id
from warphouse._wording.masking import COMMAND_TAG
from warphouse.errors import StoreError
from warphouse.queries import _saved
from warphouse.schema._cache import cached
from warphouse.schema._catalog import BLANK_MARK, empty_catalog, entrances, mark_of
from warphouse.schema._definitions import FOLDER, PRIVATE, tables
from warphouse.schema._statements import category_statements, literal, point_at_files, tagged_runs_macro

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

NAME = "warehouse.duckdb"
ATTACHED = "warehouse"
_CHECKSUMS = ".catalog.checksums"  # Of the catalog as we wrote it, and of the one before it.

_Derive = Callable[[Log, Places], Sequence[DataFile]]


@cache
def _definitions_id() -> int:
    import duckdb

    from warphouse import queries

    folders = (FOLDER, Path(queries.__file__).parent, Path(current.__file__).parent)
    files = sorted(path for folder in folders for path in folder.rglob("*") if path.suffix in (".sql", ".py"))
    files += [*sorted(INGEST.glob("*/__init__.py")), INGEST / "_tool.py", *SHARED_CODE]  # Tools are declared there.
    files += imported_by(path for path in files if RULES in path.parents)
    return make_id(duckdb.__version__, *(part for path in files for part in (path.name, path.read_bytes())))


def load_rules() -> None:
    """Does the imports and hashing that `publish` begins with, for a process that has time for them earlier."""
    _definitions_id()
    registry.versioned_names(())
    registry.macros_called()
    for derivation in registry.DERIVATIONS:
        for stage in derivation.stages:
            registry.python_stage(derivation, stage)


def _stamp(places: Places, head: tuple[int, str]) -> list[object]:
    own = (places.own_rules, places.saved_queries, stored_tables(places.backend))
    return [_definitions_id(), places.backend.location, *head, make_id(repr(own))]


def _attach(connection: DuckDBPyConnection, path: Path, options: str) -> dict[str, Any] | None:
    """Attach a catalog and return what it was built from, or None if it cannot be used."""
    import duckdb

    try:
        connection.execute(f"ATTACH {literal(str(path))} AS {ATTACHED} ({options}); USE {ATTACHED}")
        built: dict[str, Any] = json.loads(connection.execute(f"FROM {PRIVATE}._built_from").fetchall()[0][0])
    except duckdb.Error:
        return None
    return built


def _run(connection: DuckDBPyConnection, statements: Iterable[str], state: dict[str, Any]) -> None:
    described = f"CREATE OR REPLACE VIEW {PRIVATE}._built_from AS SELECT {literal(json.dumps(state))}"
    connection.execute(";\n".join(["BEGIN", *statements, described, "COMMIT"]))


def _define(connection: DuckDBPyConnection) -> dict[str, Any]:
    from warphouse.queries._descriptions import built_in
    from warphouse.queries._library import definitions

    state: dict[str, Any] = {"stamp": [_definitions_id()]}
    queries = definitions().values()
    statements = empty_catalog(queries, json.dumps(built_in(queries)))
    _run(connection, [f"CREATE SCHEMA {PRIVATE}", builtin_tools_view(PRIVATE), *statements], state)
    return state


def _marked(connection: DuckDBPyConnection, built: dict[str, Any], mark: str) -> dict[str, Any]:
    """Makes the public macros this warehouse's own, so that they tell it from another that is attached beside it."""
    earlier = built.get("mark", BLANK_MARK)
    if earlier == mark:
        return built

    def script() -> bytes:
        from warphouse.queries._library import definitions

        return ";\n".join(entrances(definitions().values(), BLANK_MARK)).encode()

    statements = cached("macros", _definitions_id(), script).decode().replace(BLANK_MARK, mark)
    marked = built | {"mark": mark}
    _run(connection, [f"DROP VIEW {PRIVATE}.{earlier}", statements], marked)
    return marked


def _masking_of_tags(snapshot: Snapshot) -> str | None:
    """A column `tags` that hides the commands which were stored in full, until `compact` masks them in the files."""
    sources = unmasked_sources(snapshot).values()
    cases = " ".join(f"WHEN {source.id} THEN {literal(source.tags[COMMAND_TAG])}" for source in sources)
    if not cases:
        return None
    key = literal(COMMAND_TAG)
    command = f"CASE source_id {cases} ELSE tags[{key}] END"
    return f"if(map_contains(tags, {key}), map_concat(tags, MAP {{{key}: {command}}}), tags) AS tags"


def _fill(
    connection: DuckDBPyConnection,
    log: Log,
    places: Places,
    built: dict[str, Any],
    derived: Sequence[DataFile],
    locate: Callable[[DataFile], str],
) -> None:
    """Bring the attached catalog up to the log's snapshot, touching only what changed."""
    snapshot, statements = log.snapshot, []
    head = (snapshot.version, log.read(snapshot.version).id if snapshot.version else "")
    state: dict[str, Any] = {"stamp": _stamp(places, head), "derived": [file.path for file in derived]}
    state["version"] = snapshot.version
    mark = state["mark"] = built.get("mark", BLANK_MARK)
    state["own_rules"] = [list(rule) for rule in places.own_rules]
    if state["own_rules"] != built.get("own_rules", []):
        statements += category_statements(places.own_rules, PRIVATE)
    table_files = stored_tables(places.backend).values()
    state["has_own_tables"] = bool(table_files)
    if table_files or built.get("has_own_tables"):  # Now, since a saved query's macro lists the relations.
        connection.execute(";\n".join(own_tables.catalog_statements(connection, places)))
    state["saved"] = make_id(*map(repr, [*places.saved_queries, *table_files]), *[mark] * bool(places.saved_queries))
    if state["saved"] != built.get("saved", make_id()):
        statements += _saved.catalog_statements(connection, places.saved_queries, mark)
    statements.append(tagged_runs_macro(snapshot.run_tags()))
    files = [*snapshot.files.values(), *derived]
    masking = _masking_of_tags(snapshot)
    for table, declared in tables().items():
        paths = [locate(file) for file in files if file.table == table]
        replaced = [masking] if masking and any(column.name == "tags" for column in declared.columns) else []
        state[table] = make_id(*paths, *replaced)
        if state[table] != built.get(table, make_id()):
            statements.append(point_at_files(table, paths, replaced))
    _run(connection, statements, state)


@contextmanager
def _locked(home: LocalBackend) -> Iterator[None]:
    path = home.root / ".catalog.lock"
    with path.open("ab") as lock:
        home.share(path)
        with suppress(ImportError, OSError):  # Without the lock, a stale catalog may land. The next reader mends it.
            import fcntl

            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _checksum_if_ours(home: Backend) -> str | None:
    """None if the catalog is missing, or if something else wrote to it, as the stock shell can."""
    with suppress(StoreError):
        content = home.get(NAME)
        if content and (found := checksum(content)).encode() in (home.get(_CHECKSUMS) or b"").split():
            return found
    return None


def _attach_copy(connection: DuckDBPyConnection, original: Path, copy: Path) -> dict[str, Any] | None:
    """None, with nothing attached, unless the original is a sound catalog of this release."""
    with suppress(OSError):
        shutil.copyfile(original, copy)
        if (built := _attach(connection, copy, "READ_WRITE")) and built["stamp"][:1] == [_definitions_id()]:
            return built
    connection.execute(f"USE memory; DETACH DATABASE IF EXISTS {ATTACHED}")
    copy.unlink(missing_ok=True)
    return None


def _attach_empty(connection: DuckDBPyConnection, path: Path) -> dict[str, Any]:
    """Defining every view takes half a second, so an empty catalog is kept in the user's cache."""
    template = cache_folder() / f"empty-{_definitions_id():016x}.duckdb"
    if built := _attach_copy(connection, template, path):
        return built
    _attach(connection, path, "READ_WRITE")
    built = _define(connection)
    connection.execute(f"CHECKPOINT {ATTACHED}")
    with suppress(OSError):
        template.parent.mkdir(parents=True, exist_ok=True)
        for old in sorted(template.parent.glob("empty-*"), key=lambda each: each.stat().st_mtime)[:-4]:
            old.unlink()
        Path(shutil.copyfile(path, template.with_suffix(f".{path.stem}"))).replace(template)
    return built


def _attach_empty_in_memory(connection: DuckDBPyConnection) -> dict[str, Any]:
    with tempfile.TemporaryDirectory(prefix="warphouse-") as folder:
        built = _attach_empty(connection, Path(folder) / f"{os.urandom(8).hex()}.duckdb")
        connection.execute(f"""
            ATTACH ':memory:' AS copied;
            COPY FROM DATABASE {ATTACHED} TO copied (SCHEMA);
            USE memory;
            DETACH {ATTACHED};
            ALTER DATABASE copied SET ALIAS TO {ATTACHED};
            USE {ATTACHED}""")
    return built


def _attach_staged(connection: DuckDBPyConnection, home: LocalBackend, staged: Path) -> dict[str, Any]:
    """A copy of the catalog if it is ours, since most of its views stay as they are. Otherwise an empty one."""
    copied = _attach_copy(connection, home.root / NAME, staged) if _checksum_if_ours(home) else None
    return copied or _attach_empty(connection, staged)


def _names_what_is_gone(connection: DuckDBPyConnection, snapshot: Snapshot) -> bool:
    """Whether the attached catalog has a run or a tag that the snapshot lacks."""
    tags = snapshot.run_tags()
    listed = connection.execute("SELECT unnest(_tagged_runs(), max_depth := 2)").fetchall()
    return any(run not in tags or not tags[run].issuperset(earlier) for run, earlier in listed)


def _stage(log: Log, places: Places, home: LocalBackend, staged: Path, derive: _Derive) -> None:
    """Writes the new catalog to `staged`. Opening it does not depend on the derivations, so it runs beside them."""
    mark = mark_of(make_id(log.backend.location))
    with ExitStack() as closing, ThreadPoolExecutor(1) as beside:

        def opened() -> tuple[DuckDBPyConnection, dict[str, Any]]:
            connection = closing.enter_context(engine())
            return connection, _marked(connection, _attach_staged(connection, home, staged), mark)

        opening = beside.submit(opened)
        derived = derive(log, places)
        places.fetch([*log.snapshot.files.values(), *derived])
        connection, built = opening.result()
        if _names_what_is_gone(connection, log.snapshot):  # DuckDB leaves replaced text in its file.
            connection.execute(f"USE memory; DETACH {ATTACHED}")
            staged.unlink()
            built = _marked(connection, _attach_empty(connection, staged), mark)
        _fill(connection, log, places, built, derived, places.local_path)
        connection.execute(f"CHECKPOINT {ATTACHED}")


def _rebuild(log: Log, folder: Path, derive: _Derive) -> None:
    """Build beside the catalog and rename into place, so that an open shell neither blocks nor sees the change."""
    home = LocalBackend(folder)
    target, staged = folder / NAME, folder / "staging" / f"{os.urandom(8).hex()}.duckdb"
    with _locked(home):
        home.make_folder(staged.parent)
        places = Places(log.backend)
        try:
            _stage(log, places, home, staged, derive)
            earlier = _checksum_if_ours(home)
            if home.shows(_CHECKSUMS) and (not earlier or home.shows(f"{NAME}.wal")):
                set_aside_edits(home, NAME)
            home.put(_CHECKSUMS, f"{checksum(staged.read_bytes())} {earlier or ''}".encode())
            home.share(staged)
            (folder / f"{NAME}.wal").unlink(missing_ok=True)
            staged.replace(target)
        finally:
            for leftover in (staged, staged.with_suffix(".duckdb.wal")):
                leftover.unlink(missing_ok=True)


def _refresh(log: Log, is_stale: bool = False) -> Exception | None:
    """Rebuild a local warehouse's catalog if it is stale. Returns what prevented that, as in a read-only one."""
    import duckdb

    if not is_stale and (connection := _open_if_current(log)):
        connection.close()
        return None
    try:
        _rebuild(log, Path(log.backend.location), current.in_warehouse)
    except (OSError, StoreError, duckdb.Error) as error:
        return error
    return None


def _open_if_current(log: Log) -> DuckDBPyConnection | None:
    stamp, path = _stamp(Places(log.backend), log.head()), Path(log.backend.url(NAME))
    if not _checksum_if_ours(log.backend) or path.with_name(f"{NAME}.wal").exists():
        return None
    connection = engine()
    built = _attach(connection, path, "READ_ONLY")
    if built and built["stamp"] == stamp and Shelf(log.backend, IN_WAREHOUSE).paths().issuperset(built["derived"]):
        return connection
    connection.close()
    return None


def connect(backend: Backend, version: int | None = None) -> DuckDBPyConnection:
    """A connection that sees the newest snapshot, or the one of that version, and keeps seeing it.

    Our own SQL may leave out the schema of private relations on it.
    """
    connection = _open(backend, version)
    damage.watch(connection, backend)
    connection.execute(f"SET search_path = '{ATTACHED}.main,{ATTACHED}.{PRIVATE}'")
    if own_queries := _saved.own_files():
        connection.execute(";\n".join(_saved.session_statements(connection, own_queries)))
    return connection


def _open(backend: Backend, version: int | None) -> DuckDBPyConnection:
    log = Log(backend, version)
    if version is not None and log.head_version() != version:
        raise StoreError(f"this machine does not see {backend.location}. Use shared storage, at one path everywhere")
    if not isinstance(backend, LocalBackend):
        return _in_memory(log, may_write=version is None)
    connection = _open_if_current(log)
    if not connection and version is None and log.head_version() and not _refresh(log, is_stale=True):
        connection = _open_if_current(log)
    return connection or _in_memory(log, may_write=False)


def _in_memory(log: Log, may_write: bool) -> DuckDBPyConnection:
    places = Places(log.backend)
    derived = current.anywhere(log, places, may_write)
    connection = engine()
    if not places.is_local:
        from warphouse._store.mirror import MirrorFileSystem

        connection.register_filesystem(MirrorFileSystem(places.mirror(), [*log.snapshot.files.values(), *derived]))

    def locate(file: DataFile) -> str:
        return f"{MirrorFileSystem.protocol}://{file.path}" if places.is_remote(file) else places.local_path(file)

    _fill(connection, log, places, _attach_empty_in_memory(connection), derived, locate)
    return connection


def publish(log: Log) -> None:
    """Bring the derived tables and the catalog up to date after a command that may have committed."""
    if not log.snapshot.version:
        return
    failure: Exception | None = None
    if isinstance(log.backend, LocalBackend):
        failure = _refresh(log, is_stale=log.has_committed)
        if failure and log.has_committed:
            with suppress(OSError):  # Better none than one that quietly lacks this commit.
                (log.backend.root / NAME).unlink()
    else:
        try:
            current.in_warehouse(log, Places(log.backend))
        except StoreError as error:
            failure = error
    if failure and log.has_committed:
        warnings.warn(
            f"the change is stored, but the views over it are not ready, and the next command tries again: {failure}",
            stacklevel=3,
        )


def shell_catalog(log: Log) -> Path:
    """A current catalog file: the warehouse's own, or one in the user's cache if that cannot be written."""
    places = Places(log.backend)
    if places.is_local and log.head_version() and not _refresh(log):
        return Path(log.backend.url(NAME))
    places.own_cache.mkdir(parents=True, exist_ok=True)
    _rebuild(log, places.own_cache, partial(current.anywhere, may_write=not places.is_local))
    return places.own_cache / NAME
