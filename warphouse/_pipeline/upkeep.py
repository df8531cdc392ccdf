"""`remove` and `compact`, which must work on a full disk, since they are how space is freed."""

import fnmatch
import time
import warnings
from collections.abc import Callable, Sequence
from typing import TypeVar

from warphouse._derive import current
from warphouse._derive.places import Places
from warphouse._own_tables.files import delete_outdated_copies
from warphouse._sql import catalog
from warphouse._store import erasing, upkeep
from warphouse._store.backend import Backend, DiskFullError
from warphouse._store.log import Log
from warphouse._store.reports import Compacted
from warphouse._system.scratch import delete_abandoned

_Result = TypeVar("_Result")


def _with_room(backend: Backend, action: Callable[[], _Result]) -> _Result:
    """On a full disk, delete the catalog and the derived tables, which can be built again, and try once more."""
    try:
        return action()
    except DiskFullError:
        for key in (catalog.NAME, *Places(backend).warehouse.paths()):
            backend.delete(key)
        return action()


def remove(log: Log, runs: Sequence[str]) -> int:
    removed = _with_room(log.backend, lambda: upkeep.remove_runs(log, runs))
    catalog.publish(log)
    for name in fnmatch.filter(log.backend.names(""), "edited-*.duckdb") if Places(log.backend).is_local else ():
        warnings.warn(
            f"{log.backend.url(name)} may name removed runs and their tags. It holds your own edits, so only you can "
            "delete it",
            stacklevel=3,
        )
    return removed


def compact(log: Log, grace_seconds: float) -> Compacted:
    def delete_unused() -> int:
        log.refresh()
        catalog.publish(log)  # The shell's catalog must let go of files before they are deleted.
        return _with_room(log.backend, lambda: upkeep.delete_unused(log.backend, grace_seconds))

    delete_abandoned()
    deleted = delete_unused()  # First, since the rest needs space.
    erasing.mask_stored_commands(log)
    merged = upkeep.merge_small_files(log, thorough=True)
    if log.has_committed:
        deleted += delete_unused()
    erasing.erase_outdated(log.backend, cutoff=time.time() - grace_seconds)
    log.refresh()
    log.checkpoint(kept=1)  # An earlier one may describe what was just erased.
    catalog.publish(log)
    places = Places(log.backend)
    deleted += current.delete_unused(places, places.warehouse, grace_seconds)
    _clear_own_cache(places, grace_seconds)
    return Compacted(merged, deleted)


def _clear_own_cache(places: Places, grace_seconds: float) -> None:
    """This user's cache may still hold what the warehouse no longer does."""
    from warphouse._export.plain_parquet import delete_copies

    if not places.own_cache.exists():
        return
    places.cache.backend.delete(catalog.NAME)
    places.cache.delete_unused(set(), grace_seconds)
    delete_copies(places, grace_seconds)
    if not places.is_local:
        stored = places.backend.ages("data") | places.backend.ages(places.warehouse.folder)
        places.mirror().prune(stored, kept_seconds=0)
        delete_outdated_copies(places)
