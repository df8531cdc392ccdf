"""Finds the tables' files, in the warehouse and on this machine."""

import re
from contextlib import suppress
from typing import NamedTuple

from warphouse._derive.places import Places
from warphouse._store.backend import Backend
from warphouse._system.hashing import checksum
from warphouse.errors import StoreError

FOLDER = "tables"
NAME = re.compile(r"[a-z][a-z0-9_]*")
_FILE_NAME = re.compile(r"(?i)([a-z][a-z0-9_-]*)\.parquet", re.ASCII)


class TableFile(NamedTuple):
    key: str
    version: str


def stored_tables(backend: Backend) -> dict[str, TableFile]:
    """By the table's name. Of two files that give one name, the first counts."""
    found: dict[str, TableFile] = {}
    for file_name, version in sorted(backend.versions(FOLDER).items()):
        if named := _FILE_NAME.fullmatch(file_name):
            found.setdefault(named[1].lower().replace("-", "_"), TableFile(f"{FOLDER}/{file_name}", version))
    return found


def _key_in_cache(file: TableFile) -> str:
    return f"{FOLDER}/{checksum(repr(tuple(file)).encode())}.parquet"


def local_path(places: Places, file: TableFile) -> str:
    """A file on S3 is copied to the user's cache, once for each version."""
    if places.is_local:
        return places.backend.url(file.key)
    cache, key = places.cache.backend, _key_in_cache(file)
    if not cache.shows(key):
        if (content := places.backend.get(file.key)) is None:
            raise StoreError("it has just been dropped")
        cache.put(key, content)
    return cache.url(key)


def delete_outdated_copies(places: Places) -> None:
    in_use = set(map(_key_in_cache, stored_tables(places.backend).values()))
    with suppress(StoreError):
        for key in places.cache.backend.ages(FOLDER).keys() - in_use:
            places.cache.backend.delete(key)
