"""S3, through obstore. The endpoint, region and credentials come from the standard AWS_ variables."""

from __future__ import annotations

import io
import os
import random
import re
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from warphouse._store.backend import Backend
from warphouse.errors import CommitUnknownError, StoreError, UsageError, _missing_extra

try:
    from obstore import exceptions
    from obstore.store import S3Store
except ImportError:
    raise _missing_extra("obstore", "S3") from None

if TYPE_CHECKING:
    from obstore import ObjectMeta

_CREATE_ATTEMPTS = 5
_PROBE = "conditional-write-test"
# An empty part, a part that is . or .., or a control character.
_ODD_KEY = re.compile(r"(^|/)\.{0,2}(/|$)|[\x00-\x1f\x7f]")


class Listing(NamedTuple):
    objects: list[ObjectMeta]
    odd_keys: list[str]  # Of objects that obstore cannot read.


def split_url(url: str) -> tuple[str, str]:
    bucket, _, key = url.removeprefix("s3://").partition("/")
    if not bucket:
        raise UsageError(f"{url} names no bucket. Write s3://bucket/prefix")
    return bucket, key.strip("/")


@lru_cache(maxsize=16)
def _store_for(bucket: str, settings: tuple[tuple[str, str], ...]) -> S3Store:
    is_plain = any(name.startswith("AWS_ENDPOINT") and value.startswith("http://") for name, value in settings)
    retries = int(dict(settings).get("AWS_MAX_ATTEMPTS", 7)) - 1
    return S3Store(
        bucket,
        client_options={"allow_http": is_plain, "timeout": timedelta(minutes=5)},
        retry_config={"max_retries": max(retries, 0), "retry_timeout": timedelta(minutes=2)},
    )


def _store(bucket: str) -> S3Store:
    return _store_for(bucket, tuple(item for item in os.environ.items() if item[0].startswith("AWS_")))


@contextmanager
def _reporting(action: str, url: str) -> Iterator[None]:
    try:
        yield
    except (exceptions.BaseError, OSError, ValueError) as error:
        cause = str(error).partition("\n\nDebug source")[0][:500]
        raise StoreError(
            f"cannot {action} {url}: {cause}\nCheck the bucket, and AWS_ENDPOINT_URL, AWS_REGION and the credentials"
        ) from error


def _list_with_arrow(bucket: str, prefix: str) -> Listing:
    """obstore fails a whole listing for one key that it cannot address. Arrow lists those too, but gives no ETags."""
    from pyarrow import fs

    system = fs.S3FileSystem(endpoint_override=os.environ.get("AWS_ENDPOINT_URL"), region=os.environ.get("AWS_REGION"))
    found = system.get_file_info(fs.FileSelector(f"{bucket}/{prefix}".rstrip("/"), recursive=True))
    keys = sorted(each.path.removeprefix(f"{bucket}/") for each in found if each.is_file)
    odd = [key for key in keys if _ODD_KEY.search(key)]
    with ThreadPoolExecutor(8) as pool:
        return Listing(list(pool.map(_store(bucket).head, sorted(set(keys) - set(odd)))), odd)


def list_objects(url: str, after: str = "") -> Listing:
    """Everything below a prefix, through every page."""
    bucket, prefix = split_url(url)
    with _reporting("list", url):
        pages = _store(bucket).list(prefix or None, offset=f"{prefix}/{after}" if after else None, chunk_size=1000)
        try:
            return Listing(sorted((each for page in pages for each in page), key=lambda each: each["path"]), [])
        except exceptions.InvalidPathError:
            return _list_with_arrow(bucket, prefix)


def head(url: str) -> ObjectMeta | None:
    bucket, key = split_url(url)
    with _reporting("read", url), suppress(FileNotFoundError, exceptions.NotFoundError):
        return _store(bucket).head(key) if key else None
    return None


class ObjectReader(io.RawIOBase):
    """One version of an object as a seekable file. It fails if the object is overwritten meanwhile."""

    def __init__(self, url: str, size: int, version: str | None = None) -> None:
        self._url, self._size, self._version, self._at = url, size, version, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._at = offset + (0, self._at, self._size)[whence]
        return self._at

    def readinto(self, buffer: Any) -> int:
        if (end := min(self._at + len(buffer), self._size)) <= self._at:
            return 0
        bucket, key = split_url(self._url)
        options: Any = {"range": (self._at, end)} | ({"if_match": self._version} if self._version else {})
        try:
            data = _store(bucket).get(key, options=options).bytes()
        except exceptions.BaseError as error:
            raise OSError(str(error).partition("\n")[0]) from error
        buffer[: len(data)], self._at = memoryview(data), self._at + len(data)
        return len(data)


class S3Backend(Backend):
    def __init__(self, url: str) -> None:
        self._bucket, self._prefix = split_url(url)
        self.location, self._is_proven = f"s3://{self._bucket}/{self._prefix}".rstrip("/"), False

    def _path(self, key: str) -> str:
        return f"{self._prefix}/{key}".lstrip("/")

    def get(self, key: str) -> bytes | None:
        with _reporting("read", self.url(key)), suppress(FileNotFoundError, exceptions.NotFoundError):
            return bytes(_store(self._bucket).get(self._path(key)).bytes())
        return None

    def put(self, key: str, data: bytes | memoryview) -> None:
        with _reporting("write to", self.url(key)):
            _store(self._bucket).put(self._path(key), bytes(data), use_multipart=False)

    def _put_if_absent(self, key: str, data: bytes) -> bool:
        """False after 412 (it exists) and after 409 (a racing request, which may yet fail)."""
        with (
            _reporting("write to", self.url(key)),
            suppress(exceptions.AlreadyExistsError, exceptions.PreconditionError),
        ):
            _store(self._bucket).put(self._path(key), data, mode="create", use_multipart=False)
            return True
        return False

    def create(self, key: str, data: bytes) -> bool:
        if not self._is_proven and self._put_if_absent(_PROBE, b"") and self._put_if_absent(_PROBE, b""):
            raise StoreError(
                f"the server at {self.location} ignores If-None-Match, which a safe commit needs. Upgrade it"
            )
        self._is_proven = True
        unclear: StoreError | None = None
        for attempt in range(_CREATE_ATTEMPTS):
            try:
                if self._put_if_absent(key, data):
                    return True
            except StoreError as error:
                if not unclear and isinstance(
                    error.__cause__, exceptions.PermissionDeniedError | exceptions.UnauthenticatedError
                ):
                    raise
                unclear = error
            # A retried request can collide with its own first try. Each commit has a unique id, so the bytes tell.
            try:
                if (stored := self.get(key)) is not None:
                    return stored == data
            except StoreError as error:
                unclear = error
            time.sleep(random.uniform(0, 0.05 * 2**attempt))
        raise CommitUnknownError(
            f"the commit may or may not have happened: {unclear or 'S3 keeps reporting a conflict'}\nIt is safe to run the command again"
        )

    def names(self, folder: str, after: str = "") -> list[str]:
        start = len(self._path(folder)) + 1
        listed = list_objects(self.url(folder), after).objects
        return [name for each in listed if (name := each["path"][start:]) > after]

    def ages(self, folder: str) -> dict[str, float]:
        start = len(self._path(""))
        listed = list_objects(self.url(folder)).objects
        return {each["path"][start:]: each["last_modified"].timestamp() for each in listed}

    def versions(self, folder: str) -> dict[str, str]:
        start = len(self._path(folder)) + 1
        listed = list_objects(self.url(folder)).objects
        return {each["path"][start:]: f"{each['e_tag']}-{each['last_modified']}" for each in listed}

    def delete(self, key: str) -> None:
        with _reporting("delete", self.url(key)), suppress(FileNotFoundError):
            _store(self._bucket).delete(self._path(key))
