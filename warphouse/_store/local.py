"""A warehouse in a folder."""

import errno
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from warphouse._store.backend import Backend, DeniedError, DiskFullError
from warphouse.errors import StoreError

_NO_HARD_LINKS = (errno.EPERM, errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOSYS, errno.EMLINK)
_FOLDER_BITS, _FILE_BITS = 0o2777, 0o666
_FULL = (DiskFullError, "Free some space, such as with `warphouse remove` and `warphouse compact --grace 0`")
_DENIED = (DeniedError, "Ask its owner for access (`chmod -R g+rwX` opens it to a group) or pass --warehouse")
_FAULTS = {errno.ENOSPC: _FULL, errno.EDQUOT: _FULL, errno.EACCES: _DENIED}


class LocalBackend(Backend):
    def __init__(self, root: Path) -> None:
        self.root = root.expanduser().resolve()
        self.location = str(self.root)

    @contextmanager
    def _reporting(self, action: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            kind, remedy = _FAULTS.get(error.errno or 0, (StoreError, "Mend that or pass --warehouse"))
            raise kind(f"cannot {action} {self.root}: {error.strerror}. {remedy}, and run the command again") from error

    def share(self, path: Path) -> None:
        """Give a new file or folder the group and permissions of the warehouse's folder, whatever the umask."""
        model = self.root.stat()
        with suppress(OSError):  # It may be another user's, or the file system may have no owners.
            os.chown(path, -1, model.st_gid)
        with suppress(OSError):
            path.chmod(model.st_mode & (_FOLDER_BITS if path.is_dir() else _FILE_BITS))

    def make_folder(self, folder: Path) -> None:
        if folder.is_dir():
            return
        if folder != self.root:
            self.make_folder(folder.parent)
        folder.mkdir(parents=True, exist_ok=True)
        if folder != self.root:
            self.share(folder)
        _sync_folder(folder.parent)

    def get(self, key: str) -> bytes | None:
        with self._reporting("read"), suppress(FileNotFoundError):
            return (self.root / key).read_bytes()
        return None

    def checksum_of(self, key: str) -> str | None:
        """None if there is no such key. It holds little of the file in memory."""
        from warphouse._system.hashing import checksum_stream  # `record` imports this module without xxhash.

        with self._reporting("read"), suppress(FileNotFoundError), (self.root / key).open("rb") as stream:
            return checksum_stream(stream, os.fstat(stream.fileno()).st_size)
        return None

    @contextmanager
    def _staged(self, key: str, data: bytes | memoryview) -> Iterator[tuple[Path, Path]]:
        target, staged = self.root / key, self.root / "staging" / uuid.uuid4().hex
        with self._reporting("write to"):
            for folder in (staged.parent, target.parent):
                self.make_folder(folder)
            try:
                with staged.open("wb") as stream:
                    stream.write(data)
                    stream.flush()
                    os.fsync(stream.fileno())
                self.share(staged)
                yield staged, target
            finally:
                with suppress(OSError):
                    staged.unlink()
        _sync_folder(target.parent)

    def put(self, key: str, data: bytes | memoryview) -> None:
        with self._staged(key, data) as (staged, target):
            staged.replace(target)

    def create(self, key: str, data: bytes) -> bool:
        with self._staged(key, data) as (staged, target):
            try:
                os.link(staged, target)
            except FileExistsError:
                # NFS may resend a request that succeeded, and report the second answer.
                return staged.samefile(target)
            except OSError as error:
                if error.errno not in _NO_HARD_LINKS:
                    raise
                raise StoreError(
                    f"the file system at {self.root} has no hard links, which a safe commit needs. "
                    "Pass --warehouse with a folder on another file system; a finished warehouse can be copied here"
                ) from error
        return True

    def names(self, folder: str, after: str = "") -> list[str]:
        with self._reporting("read"), suppress(FileNotFoundError):
            return sorted(name for name in os.listdir(self.root / folder) if name > after)  # noqa: PTH208
        return []

    def ages(self, folder: str) -> dict[str, float]:
        found = {}
        with self._reporting("read"):
            for path in (self.root / folder).rglob("*"):
                with suppress(FileNotFoundError):
                    if path.is_file():
                        found[path.relative_to(self.root).as_posix()] = path.stat().st_mtime
        return found

    def versions(self, folder: str) -> dict[str, str]:
        found = {}
        with self._reporting("read"):
            for path in (self.root / folder).glob("*"):
                with suppress(FileNotFoundError):
                    status = path.stat()
                    found[path.name] = f"{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}"
        return found

    def shows(self, key: str) -> bool:
        return (self.root / key).exists()

    def delete(self, key: str) -> None:
        with self._reporting("write to"):
            (self.root / key).unlink(missing_ok=True)


def _sync_folder(folder: Path) -> None:
    with suppress(OSError):  # Not every system can.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
