"""The commit log: one JSON file per change, created only if its number is still free."""

import random
import re
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import msgspec

from warphouse._store.backend import Backend
from warphouse._system.hashing import checksum
from warphouse._wording.masking import masked_tags
from warphouse.errors import StoreError

FORMAT_VERSION = 2
_CHECKPOINT_EVERY = 32
_ENTRY = re.compile(r"\d{20}\.json")
_SEAL = re.compile(rb',"checksum":"([0-9a-f]{32})"}\s*\Z')
_Decoded = TypeVar("_Decoded", "Commit", "Snapshot")


class DataFile(msgspec.Struct, frozen=True, gc=False):
    path: str
    table: str
    rows: int
    size: int
    checksum: str
    sources: tuple[int, ...]


class Reading(msgspec.Struct, frozen=True, gc=False):
    """How a source's bytes became rows. The same bytes are read again when this would differ."""

    tool: str
    format: str
    version: int  # Of the reader.
    decimal: str | None = None  # `point` or `comma`, from --decimal.


class Source(msgspec.Struct, frozen=True, gc=False):
    """What ingest must know of a stored source without opening Parquet."""

    id: int
    run: str
    path: str
    origin: str  # The PATH under which it was found.
    content_hash: str
    tags: dict[str, str]
    reading: Reading | None = None  # None if it was stored before readers had versions.
    damaged: bool = False  # Whether it has a problem for which --strict refuses it.
    written_by: str | None = None  # The command of ours that wrote it, such as `trace`, if no profiler did.
    edited_tags: tuple[str, ...] = ()  # The keys that `tag` set or removed, which a later ingest leaves as they are.
    former_runs: tuple[str, ...] = ()  # The checksum of each name that its run had before a `rename`.

    def erased(self) -> "Source":
        """What stays of it in a commit, once a later one has removed it or described it anew."""
        return Source(self.id, run="", path="", origin="", content_hash="", tags={})

    @property
    def is_erased(self) -> bool:
        return not self.content_hash


class Commit(msgspec.Struct, omit_defaults=True, kw_only=True):
    operation: str
    format: int = 0
    id: str = ""
    time: float = 0
    add_files: list[DataFile] = []
    remove_files: list[str] = []
    add_sources: list[Source] = []  # Also those whose tags or path change.
    remove_sources: list[int] = []
    delete_files: list[str] = []  # About to be deleted. A slow writer must not commit one of them now.
    removed_runs: list[str] = []


class Snapshot(msgspec.Struct):
    format: int = FORMAT_VERSION
    version: int = 0
    files: dict[str, DataFile] = {}
    sources: dict[int, Source] = {}

    def apply(self, commit: Commit) -> None:
        self.version += 1
        for path in commit.remove_files:
            self.files.pop(path, None)
        for source_id in commit.remove_sources:
            self.sources.pop(source_id, None)
        self.files.update((file.path, file) for file in commit.add_files)
        self.sources.update((source.id, source) for source in commit.add_sources)

    def of_table(self, table: str) -> list[DataFile]:
        return [file for file in self.files.values() if file.table == table]

    def run_tags(self) -> dict[str, set[str]]:
        """Each run, with the KEY=VALUE tags of all its sources."""
        tags: dict[str, set[str]] = {}
        for source in self.sources.values():
            pairs = masked_tags(source.tags).items()
            tags.setdefault(source.run, set()).update(f"{key}={value}" for key, value in pairs)
        return tags

    def runs(self) -> set[str]:
        return {source.run for source in self.sources.values()}


def damaged_file(url: str) -> StoreError:
    return StoreError(f"{url} is missing or corrupt. `warphouse verify` says what to do")


def read_checked(backend: Backend, file: DataFile) -> bytes:
    data = backend.get(file.path)
    if data is None or checksum(data) != file.checksum:
        raise damaged_file(backend.url(file.path))
    return data


class CorruptEntryError(StoreError):
    """A log entry is missing, or is not what was written."""


class _Versioned(msgspec.Struct):
    format: int


def _name(version: int) -> str:
    return f"{version:020}.json"


def _checkpoint_key(version: int) -> str:
    return f"checkpoints/{_name(version)}"


def _is_format_1(data: bytes) -> bool:
    return data.startswith(b'{"format":1,') and not _SEAL.search(data)


def _sealed(entry: Commit | Snapshot) -> bytes:
    """The entry as JSON, with one more key at its end: the checksum of the JSON without that key."""
    content = msgspec.json.encode(entry)
    return content[:-1] + f',"checksum":"{checksum(content)}"}}'.encode()


class Log:
    """One process's view of the log. `refresh` moves `snapshot` forward in place, but not past `until`."""

    def __init__(self, backend: Backend, until: int | None = None, *, use_checkpoints: bool = True) -> None:
        self.backend, self.snapshot, self._until = backend, Snapshot(), until
        self._doomed: set[str] = set()
        self._may_use_checkpoint, self.has_committed = use_checkpoints, False

    def _versions(self, folder: str, after: int = 0) -> list[int]:
        found = [int(name[:20]) for name in self.backend.names(folder, _name(after)) if _ENTRY.fullmatch(name)]
        return found if self._until is None else [version for version in found if version <= self._until]

    @staticmethod
    def key(version: int) -> str:
        return f"log/{_name(version)}"

    def _decode(self, data: bytes, kind: type[_Decoded]) -> _Decoded:
        """Raises DecodeError if the entry is damaged."""
        seal = _SEAL.search(data, max(len(data) - 100, 0))
        if seal and checksum(data[: seal.start()] + b"}").encode() != seal[1]:
            raise msgspec.DecodeError("wrong checksum")
        if (found := msgspec.json.decode(data, type=_Versioned).format) > FORMAT_VERSION:
            raise StoreError(
                f"{self.backend.location} has format version {found}, and this release reads up to {FORMAT_VERSION}. "
                "Upgrade warphouse"
            )
        # Format 1 has no checksums. An unknown key is then damage, perhaps to the checksum's own key.
        if not seal and msgspec.json.decode(data, type=dict[str, msgspec.Raw]).keys() - set(kind.__struct_fields__):
            raise msgspec.DecodeError("unknown key")
        return msgspec.json.decode(data, type=kind)

    def read(self, version: int) -> Commit:
        key = self.key(version)
        try:
            return self._decode(self.backend.get(key) or b"", Commit)
        except (msgspec.DecodeError, UnicodeDecodeError):
            raise CorruptEntryError(
                f"the log entry {self.backend.url(key)} is missing or corrupt. Restore it from a copy"
            ) from None

    def head_version(self) -> int:
        checkpoint = max(self._versions("checkpoints"), default=0)
        return max(self._versions("log", checkpoint), default=checkpoint)

    def head(self) -> tuple[int, str]:
        """The newest commit's number and id, without replaying the log."""
        version = self.head_version()
        return version, self.read(version).id if version else ""

    def _from_checkpoint(self, version: int) -> Snapshot | None:
        """None unless its checksum shows it to be sound. A checkpoint only saves time."""
        data = self.backend.get(_checkpoint_key(version)) or b""
        with suppress(msgspec.DecodeError, UnicodeDecodeError):
            if _SEAL.search(data) and (snapshot := self._decode(data, Snapshot)).version == version:
                return snapshot
        return None

    def corrupt_checkpoints(self) -> list[str]:
        """Their keys. Those of format 1 are never used, so they do not count."""
        unused = [version for version in self._versions("checkpoints") if self._from_checkpoint(version) is None]
        contents = {key: self.backend.get(key) for key in map(_checkpoint_key, unused)}
        return [key for key, data in contents.items() if data is not None and not _is_format_1(data)]

    def refresh(self) -> Snapshot:
        # Only the first read may start from a checkpoint: a writer must see every deletion since it began.
        checkpoints = self._versions("checkpoints") if self._may_use_checkpoint else []
        self._may_use_checkpoint = False
        self.snapshot = next(filter(None, map(self._from_checkpoint, reversed(checkpoints))), self.snapshot)
        self._replay()
        # A source is erased only after the commit that outdates it, which may have come since the log was listed.
        while any(source.is_erased for source in self.snapshot.sources.values()):
            if not self._replay():
                raise StoreError(
                    f"a compact has erased part of snapshot {self.snapshot.version} of {self.backend.location}. "
                    "Open the warehouse again. If this stays, restore the log's last entries from a copy"
                )
        return self.snapshot

    def _replay(self) -> bool:
        """Whether there was a new commit."""
        newest = max(self._versions("log", self.snapshot.version), default=0)
        while self.snapshot.version < newest:
            commit = self.read(self.snapshot.version + 1)
            self.snapshot.apply(commit)
            self._doomed.update(commit.delete_files)
        return newest > 0

    def transact(self, plan: Callable[[Snapshot], Commit | None]) -> Commit | None:
        """Commit what `plan` makes of the newest snapshot. After a lost race, plan again from the winner's."""
        for attempt in range(1000):
            planned_on = self.refresh().version
            try:
                if (commit := plan(self.snapshot)) is None:
                    return None
            except StoreError:
                if self.refresh().version > planned_on:  # A compact may have deleted a file that the plan read.
                    continue
                raise
            if any(file.path in self._doomed for file in commit.add_files):
                raise StoreError(
                    "a compact with a short --grace deleted this command's new files. Run the command again"
                )
            commit.format, commit.id, commit.time = FORMAT_VERSION, uuid.uuid4().hex, time.time()
            if self._create(planned_on + 1, commit):
                self.snapshot.apply(commit)
                self.has_committed = True
                if self.snapshot.version % _CHECKPOINT_EVERY == 0:
                    with suppress(StoreError):
                        self.checkpoint()
                return commit
            time.sleep(random.uniform(0, 0.005 * min(attempt, 20)))
        raise StoreError("other writers won 1,000 commits in a row. Run the command again")

    def _create(self, version: int, commit: Commit) -> bool:
        # After a lost reply, a backend knows its own entry by its bytes, but a compact may have replaced those.
        return self.backend.create(self.key(version), _sealed(commit)) or self.read(version).id == commit.id

    def replace(self, version: int, commit: Commit) -> None:
        """Only for erasing: the commit must keep its id, and the newest snapshot must stay as it is."""
        commit.format = FORMAT_VERSION
        self.backend.put(self.key(version), _sealed(commit))

    def checkpoint(self, kept: int = 2) -> None:
        """Write one, and delete all but the newest `kept`."""
        self.snapshot.format = FORMAT_VERSION
        self.backend.put(_checkpoint_key(self.snapshot.version), _sealed(self.snapshot))
        for version in self._versions("checkpoints")[:-kept]:
            self.backend.delete(_checkpoint_key(version))
