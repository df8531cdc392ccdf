"""The interface of a reader, and how one is chosen for a file."""

import importlib
import re
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any, BinaryIO, ClassVar, TypeVar

from warphouse.errors import ReadError, WarphouseError
from warphouse.ingest import _limits
from warphouse.ingest._input import Input
from warphouse.ingest._output import Output
from warphouse.ingest._plugins import plugins
from warphouse.ingest._text.decoding import read_head
from warphouse.ingest._text.json import opens_json
from warphouse.ingest._tool import Tool, as_tool
from warphouse.ingest._unread import ends_in_header

Answer = TypeVar("Answer")
_HEAD_BYTES = 1 << 20
_LONG_HEAD_BYTES = 64 << 20
_NCU_BANNER = re.compile(rb"==(?:PROF|WARNING)== ")
# Each lists its readers in READERS, and they are asked in this order. Nsight's tables can stand anywhere in a file,
# so looking for them takes longest. Databases show in their first bytes, and coming first spares them the other imports.
_BUILTIN_MODULES = (
    "_rocprofv3.rocpd",
    "_nsys.sqlite",
    "_allocator.snapshot",
    "_trial.variant",
    "_xla.xplane",
    "_xla.trace",
    "_proton.trace",
    "_proton.tree",
    "_torch.trace",
    "_triton.log",
    "_compiler.cubin",
    "_rocprofv3.results",
    "_rocprofv3.tables",
    "_rocprof.tables",
    "_ncu.details",
    "_ncu.raw",
    "_ncu.report",
    "_ncu.source_page",
    "_ncu.summary",
    "_ncu.text",
    "_nsys.parquet",
    "_nsys.stats",
    "_nsys.stats_json",
    "_compiler.ptx",
    "_compiler.listing",
    "_bundle.files",
)


class Reader(ABC):
    """One format. It overrides `read`, and `recognises` or `recognises_folder`."""

    format: ClassVar[str]  # Shown in `sources.format`.
    tool: ClassVar[Tool | str]  # What wrote it. A plain name is a built-in tool, or one with the defaults.
    version: ClassVar[int] = 1  # Raise it when the same bytes give other rows, and stored files are read again.
    uses_decimal: ClassVar[bool] = False  # Whether --decimal reaches it, so that another value reads a file again.
    located: ClassVar[bool] = False  # Whether equal files are separate sources if their folders have different parents.

    def recognises(self, head: bytes) -> bool:
        """Whether a file that begins with these bytes, decompressed and in UTF-8, has this format."""
        return False

    def recognises_folder(self, names: Sequence[str]) -> bool:
        """Whether the files directly in a folder, which have these names, are together one source of this format."""
        return False

    def groups(self, names: Sequence[str]) -> Sequence[Sequence[str]]:
        """The sets of a folder's files that are each one source. `recognises_folder` must accept each set."""
        return []

    def group_prefix(self, name: str) -> str | None:
        """What the names of a group's files begin with, if this is the file that holds the group's launches."""
        return None

    def split(self, file: Input) -> Sequence[Any]:
        """Parts that can be read apart, each in any process. They are pickled."""
        return [None]

    @abstractmethod
    def read(self, file: Input, part: Any, out: Output) -> None:
        """Put the rows of one part into `out`. Raise ReadError to refuse the whole file."""


def _checked(reader: Reader) -> Reader:
    """These go into the log, which must stay readable whatever a plug-in declares."""
    if not isinstance(reader.format, str) or type(reader.version) is not int:
        raise TypeError("its `format` must be a string, and its `version` a whole number")
    as_tool(reader.tool)
    return reader


@cache
def _outside_readers() -> list[Reader]:
    found = []
    for entry in plugins():
        try:
            found.append(_checked(entry.load()()))
        except Exception as error:
            raise WarphouseError(f"the reader {entry.value} does not load ({error!r}): mend or uninstall it") from error
    return found


def readers() -> Iterator[Reader]:
    """Outside ones come first, so that they can claim a dialect of a built-in format. Each is imported in its turn."""
    yield from _outside_readers()
    for module in _BUILTIN_MODULES:
        yield from importlib.import_module(f"{__package__}.{module}").READERS


def reader_named(format_name: str) -> Reader | None:
    return next((reader for reader in readers() if reader.format == format_name), None)


def is_builtin(reader: Reader) -> bool:
    return type(reader).__module__.startswith(f"{__package__}.")


def _failure(reader: Reader, error: Exception) -> str:
    return f"the reader of {reader.format} failed on it ({type(error).__name__}: {str(error)[:300]})"


def _reader_of(head: bytes) -> Reader | None:
    """A reader that fails costs at most this file, and nothing if another reader takes it."""
    refusals = []
    for reader in readers():
        try:
            if reader.recognises(head):
                return reader
        except ReadError as error:
            refusals.append(error)
        except RecursionError:
            refusals.append(_limits.too_deep())
        except Exception as error:
            refusals.append(ReadError(f"{_failure(reader, error)}. Export it again, or move it away"))
    if refusals:
        raise refusals[0]
    return None


def recognise(stream: BinaryIO) -> Reader | None:
    for size in (_HEAD_BYTES, _LONG_HEAD_BYTES):
        stream.seek(0)
        head = read_head(stream, size)
        if found := _reader_of(head):
            return found
        if len(head) < size and ends_in_header(head):
            raise ReadError("its header row is cut short. Export the file again", head.count(b"\n") + 1)
        # Nsight Compute prints its table after everything that the program printed, and JSON's keys have no order.
        if len(head) < size or not (_NCU_BANNER.search(head) or opens_json(head)):
            break
    return None


def _first_answer(ask: Callable[[Reader], Answer | None]) -> Answer | None:
    """What the first reader that knows a folder says of it. If one fails, the files are still read by the others."""
    for reader in readers():
        try:
            if answer := ask(reader):
                return answer
        except Exception as error:
            warnings.warn(f"a folder was left to the other readers: {_failure(reader, error)}", stacklevel=1)
    return None


def recognise_groups(names: Sequence[str]) -> Sequence[Sequence[str]]:
    return _first_answer(lambda reader: reader.groups(names)) or []


def recognise_folder(names: Sequence[str]) -> Reader | None:
    return _first_answer(lambda reader: reader if reader.recognises_folder(names) else None)
