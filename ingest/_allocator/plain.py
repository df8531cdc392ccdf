"""Loads a pickle of plain data. It has no way to import or call anything.

Python's own loader can be kept from importing, but not from exhausting memory or time, and it needs over a gigabyte for
a million events. This one packs each frame, stack and event as soon as it is complete.
"""

import pickle
import pickletools
import re
import struct
import sys
from mmap import mmap
from typing import Any, NamedTuple

from warphouse.errors import ReadError
from warphouse.ingest import _limits

SAVE_AGAIN = "Save it again with `torch.cuda.memory._dump_snapshot(PATH)`"
_MAX_DEPTH = 100
_CHECK_EVERY_BYTES = 1 << 20
_CACHED_RUNS = 20_000
# About what loaded data takes: a place in a container, a container or text, and a packed event.
_PLACE_BYTES, _OBJECT_BYTES, _EVENT_BYTES = 40, 100, 250

_NUMBERS = {
    pickle.BININT1[0]: struct.Struct("<B"),
    pickle.BININT2[0]: struct.Struct("<H"),
    pickle.BININT[0]: struct.Struct("<i"),
    pickle.BINFLOAT[0]: struct.Struct(">d"),
}
_BYTE, _WORD = struct.Struct("<B"), struct.Struct("<I")
_TEXT_LENGTHS = {pickle.SHORT_BINUNICODE[0]: _BYTE, pickle.BINUNICODE[0]: _WORD}
_MEMO_INDEXES = {pickle.BINPUT[0]: _BYTE, pickle.LONG_BINPUT[0]: _WORD}
_CONSTANTS = {pickle.NONE[0]: None, pickle.NEWTRUE[0]: True, pickle.NEWFALSE[0]: False, pickle.EMPTY_TUPLE[0]: ()}
_TUPLE_LENGTHS = {pickle.TUPLE1[0]: 1, pickle.TUPLE2[0]: 2, pickle.TUPLE3[0]: 3}
_SKIPPED_BYTES = {pickle.PROTO[0]: 1, pickle.FRAME[0]: 8}
_GET, _LONG_GET, _MEMOIZE, _MARK = pickle.BINGET + pickle.LONG_BINGET + pickle.MEMOIZE + pickle.MARK
_LONG, _DICT, _LIST, _TUPLE = pickle.LONG1 + pickle.EMPTY_DICT + pickle.EMPTY_LIST + pickle.TUPLE
_APPEND, _APPENDS, _SETITEM, _SETITEMS = pickle.APPEND + pickle.APPENDS + pickle.SETITEM + pickle.SETITEMS
_STOP = pickle.STOP[0]
# References to earlier values. Most of a snapshot is runs of these, which repeat: one for each stack.
_REFERENCE = re.compile(rb"h.|j....", re.DOTALL)
_REFERENCES = re.compile(rb"(?:h.|j....){1,500}", re.DOTALL)


class Frame(NamedTuple):
    filename: str
    line: int
    name: str


class Stack:
    """Frames, innermost first. Equal stacks of one file are one object."""

    __slots__ = ("frames",)

    def __init__(self, frames: tuple[Frame, ...]) -> None:
        self.frames = frames


class Event(NamedTuple):
    action: str
    address: int | None  # For a failed request, this holds the device's free memory.
    size: int
    stream: int | None
    time_us: int | None
    stack: Stack | None
    pool: Any


def whole(value: Any) -> int:
    """A size, an address or a time, which must fit a column."""
    if type(value) is not int or not 0 <= value < 1 << 63:
        raise ValueError("a size, an address or a time is not a whole number of 0 or more")
    return value


def optional_whole(value: Any) -> int | None:
    return None if value is None else whole(value)


class Loader:
    """Loads one file. Malformed data raises ValueError, TypeError, LookupError, AttributeError or struct.error."""

    def __init__(self) -> None:
        self._memo: list[Any] = []
        self._dict_indexes: dict[int, int] = {}  # Where each dictionary that may yet be packed is in the memo.
        self._runs: dict[bytes, list[Any]] = {}
        self._frames: dict[Frame, Frame] = {}
        self._stacks: dict[tuple[Frame, ...], Stack] = {}
        self._held_bytes = 0

    def stack_of(self, frames: list[Any] | None) -> Stack | None:
        """The stack that a list of frames stands for. The list may be shared, so it is left holding that stack."""
        if frames is None:
            return None
        if len(frames) == 1 and type(frames[0]) is Stack:
            return frames[0]
        if not set(map(type, frames)) <= {Frame}:
            raise ValueError("a frame lacks its file, line or name")
        key = tuple(frames)
        stack = self._stacks.get(key)
        if stack is None:
            stack = self._stacks[key] = Stack(key)
        else:
            self._held_bytes -= _PLACE_BYTES * len(frames)
        frames.clear()
        frames.append(stack)
        return stack

    def _packed(self, fields: dict[Any, Any]) -> Any:
        """A frame or an event in its small form, and any other dictionary as it is."""
        index = self._dict_indexes.pop(id(fields), None)
        packed: Frame | Event
        if "action" in fields and "size" in fields:
            packed = Event(
                sys.intern(fields["action"]),
                optional_whole(fields.get("addr", fields.get("device_free"))),
                whole(fields["size"]),
                optional_whole(fields.get("stream")),
                optional_whole(fields.get("time_us")),
                self.stack_of(fields.get("frames")),
                fields.get("pool_id"),
            )
            self._held_bytes += _EVENT_BYTES - 2 * _OBJECT_BYTES
        elif "filename" in fields and "line" in fields and "name" in fields:
            frame = Frame(sys.intern(fields["filename"]), int(fields["line"]), sys.intern(fields["name"]))
            packed = self._frames.setdefault(frame, frame)
            self._held_bytes -= 0 if packed is frame else _OBJECT_BYTES - _PLACE_BYTES
        else:
            self._held_bytes += 2 * _PLACE_BYTES * len(fields)
            return fields
        if index is not None and self._memo[index] is fields:
            self._memo[index] = packed
        return packed

    def _referred(self, run: bytes) -> list[Any]:
        if len(self._runs) >= _CACHED_RUNS:
            self._runs.clear()
        indexes = (int.from_bytes(reference[1:], "little") for reference in _REFERENCE.findall(run))
        values = self._runs[run] = [self._memo[index] for index in indexes]
        return values

    def load(self, data: mmap) -> Any:
        """The pickle's value. This is one long loop because a call for each instruction would double its time."""
        limit = max(_limits.decompressed_bytes(0), 2 * len(data))
        memo, runs = self._memo, self._runs
        values: list[Any] = []
        marks: list[int] = []
        at = next_check = 0
        while True:
            if at >= next_check:
                next_check = at + _CHECK_EVERY_BYTES
                if self._held_bytes + _PLACE_BYTES * len(values) + sys.getsizeof(memo) > limit:
                    raise _limits.too_large(limit)
            code = data[at]
            at += 1
            if code in (_GET, _LONG_GET):
                found = _REFERENCES.match(data, at - 1)
                if found is None:
                    raise IndexError
                run, at = found[0], found.end()
                values += runs.get(run) or self._referred(run)
            elif code == _MEMOIZE or code in _MEMO_INDEXES:
                if layout := _MEMO_INDEXES.get(code):
                    if layout.unpack_from(data, at)[0] != len(memo):
                        raise ValueError("its values are numbered out of order")
                    at += layout.size
                if type(values[-1]) is dict:
                    self._dict_indexes[id(values[-1])] = len(memo)
                memo.append(values[-1])
            elif layout := _NUMBERS.get(code):
                values += layout.unpack_from(data, at)
                at += layout.size
            elif code == _LONG:
                end = at + 1 + data[at]
                values.append(int.from_bytes(data[at + 1 : end], "little", signed=True))
                at = end
            elif code == _MARK:
                marks.append(len(values))
                if len(marks) > _MAX_DEPTH:
                    raise ValueError(f"it nests over {_MAX_DEPTH} levels deep")
            elif code in (_DICT, _LIST):
                values.append({} if code == _DICT else [])
                self._held_bytes += _OBJECT_BYTES
            elif code in (_APPENDS, _APPEND):
                items = _taken(values, marks.pop() if code == _APPENDS else -1)
                values[-1].extend(items)
                self._held_bytes += _PLACE_BYTES * len(items)
            elif code in (_SETITEMS, _SETITEM):
                items = _taken(values, marks.pop() if code == _SETITEMS else -2)
                keys = items[::2]
                # Hashing a tuple of shared tuples can take forever.
                if not set(map(type, keys)) <= {str, int}:
                    raise ValueError("a key is neither text nor a number")
                values[-1].update(zip(keys, items[1::2], strict=True))
                values[-1] = self._packed(values[-1])
            elif layout := _TEXT_LENGTHS.get(code):
                start = at + layout.size
                at = start + layout.unpack_from(data, at)[0]
                text = data[start:at].decode("utf-8", "replace")
                values.append(sys.intern(text))
                self._held_bytes += _OBJECT_BYTES + len(text) if values[-1] is text else 0
            elif code in _CONSTANTS:
                values.append(_CONSTANTS[code])
            elif code == _TUPLE or code in _TUPLE_LENGTHS:
                items = _taken(values, marks.pop() if code == _TUPLE else -_TUPLE_LENGTHS[code])
                values.append(tuple(items))
                self._held_bytes += _PLACE_BYTES * (1 + len(items))
            elif code in _SKIPPED_BYTES:
                at += _SKIPPED_BYTES[code]
            elif code == _STOP:
                memo.clear()
                runs.clear()
                return values.pop()
            else:
                raise ReadError(
                    f"it is a pickle that holds {_unwanted(data, at, values)}, and only plain data is read. "
                    f"Nothing was run. {SAVE_AGAIN}"
                )


def _taken(values: list[Any], start: int) -> list[Any]:
    items = values[start:]
    del values[start:]
    return items


def _unwanted(data: mmap, after: int, values: list[Any]) -> str:
    """What the instruction that ends at `after` asks for."""
    code = data[after - 1 : after]
    if code in (pickle.GLOBAL, pickle.INST):
        names = data[after : after + 200].decode("utf-8", "replace").split("\n")[:2]
    elif code == pickle.STACK_GLOBAL:
        names = [name[:100] for name in values[-2:] if isinstance(name, str)]
    else:
        known = {opcode.code.encode("latin-1"): opcode.name for opcode in pickletools.opcodes}
        if code not in known:
            raise ValueError(f"byte {after - 1:,} is no instruction of a pickle")
        return f"the instruction {known[code]}"
    return f"the class or function {'.'.join(names)!r}"
