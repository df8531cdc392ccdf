"""Where a warehouse's bytes live."""

from abc import ABC, abstractmethod

from warphouse.errors import StoreError


class DeniedError(StoreError):
    """This user lacks a permission."""


class DiskFullError(StoreError):
    """There is no space left, or the quota is spent."""


class Backend(ABC):
    """Keys are paths below the warehouse, with `/` between their parts. Failures raise StoreError."""

    location: str

    @abstractmethod
    def get(self, key: str) -> bytes | None:
        """None if there is no such key."""

    @abstractmethod
    def put(self, key: str, data: bytes | memoryview) -> None:
        """Durably, and whole or not at all."""

    @abstractmethod
    def create(self, key: str, data: bytes) -> bool:
        """Like `put`, but only if the key is absent. Of writers that race, exactly one gets True."""

    @abstractmethod
    def names(self, folder: str, after: str = "") -> list[str]:
        """The names in a folder that sort after `after`, in order."""

    @abstractmethod
    def ages(self, folder: str) -> dict[str, float]:
        """Every key below a folder, with the Unix time at which it was written."""

    @abstractmethod
    def versions(self, folder: str) -> dict[str, str]:
        """The names in a folder, each with a text that changes whenever the file does."""

    @abstractmethod
    def delete(self, key: str) -> None:
        """A missing key is no error."""

    def shows(self, key: str) -> bool:
        """Whether a file that another machine wrote can be seen from this one."""
        return True

    def url(self, key: str) -> str:
        return f"{self.location}/{key}"
