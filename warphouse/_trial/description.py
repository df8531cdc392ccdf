"""Reads the JSON that describes a launch. `warphouse manual retune` lists its fields."""

import json
import runpy
import struct
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from warphouse._trial import values
from warphouse._trial.launch import POINTER_BYTES, Argument, Buffer, Launch, Pointer, Sizes
from warphouse.errors import MissingExtraError, UsageError

LAUNCH_FILE = "launch.json"
_LAUNCH_FIELDS = {"entry", "grid", "block", "sharedBytes", "arguments", "tensors", "origin"}
# An argument's kind is the first of these keys that it has. Each kind allows the fields beside it.
_ARGUMENT_FIELDS = {
    "value": {"type"},
    "valueHex": set(),
    "count": {"type", "range", "scratch"},
    "file": {"type"},
    "fields": {"bytes"},
    "tensor": set(),
}
_TORCH_ELEMENTS = {
    **{"float16": "f16", "bfloat16": "bf16", "float32": "f32", "float64": "f64"},
    **{"complex32": "f16", "complex64": "f32", "complex128": "f64", "float8_e4m3fn": "e4m3", "float8_e5m2": "e5m2"},
    **{f"{sign}int{bits}": f"u{bits}" for sign in ("", "u") for bits in (16, 32, 64)},
}


def _whole(fields: dict[str, Any], key: str, least: int) -> int:
    if type(number := fields.get(key)) is not int or number < least:
        raise ValueError(f"`{key}` must be a whole number of at least {least}")
    return number


def _sizes(fields: dict[str, Any], key: str) -> Sizes:
    given = fields.get(key)
    sizes: list[Any] = given if isinstance(given, list) else [given]
    if not 1 <= len(sizes) <= 3 or not all(type(size) is int and 0 < size < 1 << 31 for size in sizes):
        raise ValueError(f"`{key}` must be one to three whole numbers above 0")
    x, y, z, *_ = (*sizes, 1, 1)
    return x, y, z


def _check_fields(fields: dict[str, Any], known: set[str]) -> None:
    if unknown := fields.keys() - known:
        raise ValueError(f"`{min(unknown)}` is not one of its fields, which are {', '.join(sorted(known))}")


def _element(fields: dict[str, Any]) -> str:
    if fields.get("type") not in values.ELEMENTS:
        raise ValueError(f"`type` must be one of {', '.join(values.ELEMENTS)}")
    return str(fields["type"])


class _Arguments:
    """Makes arguments, and gathers the buffers that they point to."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._tensors: dict[str, Pointer] = {}
        self.buffers: list[Buffer] = []

    def load_tensors(self, script: str) -> None:
        """Runs the script in which `retune` rebuilt a logged launch's tensors. Those of one storage share a buffer."""
        if not find_spec("torch"):
            raise MissingExtraError("the tensors of a logged launch are made with torch. Install it, or give --launch")
        storages, tensors = runpy.run_path(str(self._folder / script))["trial_tensors"]()
        for storage in storages:
            start = storage.data_ptr()
            own = {name: each for name, each in tensors.items() if each.untyped_storage().data_ptr() == start}
            for name, tensor in own.items():
                self._tensors[name] = Pointer(0, len(self.buffers), tensor.storage_offset() * tensor.element_size())
            dtype = str(next(iter(own.values())).dtype).removeprefix("torch.")
            self.buffers.append(Buffer("/".join(own), _TORCH_ELEMENTS.get(dtype, "u8"), storage.numpy().tobytes()))

    def _contents(self, fields: dict[str, Any], element: str) -> bytes:
        if "file" in fields:
            contents = (self._folder / str(fields["file"])).read_bytes()
            if not contents or len(contents) % values.ELEMENTS[element].size or contents.startswith(b"\x93NUMPY"):
                raise ValueError(f"{fields['file']} must hold nothing but values of {element}, as `tofile` writes them")
            return contents
        bounds = fields.get("range")
        if bounds is None and not values.ELEMENTS[element].infinity:
            raise ValueError("integers need a `range`, such as [0, 255], since they may be used as indices")
        if bounds is not None and (not isinstance(bounds, list) or len(bounds) != 2 or bounds[0] > bounds[1]):
            raise ValueError("`range` must be the lowest and the highest value, such as [0, 255]")
        return values.drawn(element, _whole(fields, "count", 1), bounds, seed=len(self.buffers))

    def _struct(self, fields: dict[str, Any], name: str) -> Argument:
        data, pointers = bytearray(_whole(fields, "bytes", 1)), list[Pointer]()
        taken = set[int]()
        for member in fields["fields"]:
            at = _whole(member, "offset", 0)
            part = self.make({key: member[key] for key in member.keys() - {"offset"}}, f"{name} at offset {at}")
            places = range(at, at + len(part.data))
            if places.stop > len(data) or not taken.isdisjoint(places):
                raise ValueError(f"the field at offset {at} overlaps another, or ends beyond `bytes`")
            taken.update(places)
            data[at : places.stop] = part.data
            pointers += [pointer._replace(at=at + pointer.at) for pointer in part.pointers]
        return Argument(bytes(data), pointers)

    def make(self, fields: Any, name: str) -> Argument:
        kind = next((key for key in _ARGUMENT_FIELDS if isinstance(fields, dict) and key in fields), None)
        if kind is None:
            raise ValueError("it must be an object with `value`, `valueHex`, `count`, `file` or `fields`")
        _check_fields(fields, {kind, "name", *_ARGUMENT_FIELDS[kind]})
        name = str(fields.get("name", name))
        if kind == "value":
            return Argument(values.packed(_element(fields), [fields["value"]]))
        if kind == "valueHex":
            return Argument(bytes.fromhex(fields["valueHex"]))
        if kind == "fields":
            return self._struct(fields, name)
        if kind == "tensor":
            return Argument(bytes(POINTER_BYTES), [self._tensors[fields["tensor"]]])
        element = _element(fields)
        self.buffers.append(Buffer(name, element, self._contents(fields, element), fields.get("scratch") is True))
        return Argument(bytes(POINTER_BYTES), [Pointer(0, len(self.buffers) - 1)])


def _launch(fields: dict[str, Any], folder: Path) -> Launch:
    _check_fields(fields, _LAUNCH_FIELDS)
    grid, block = _sizes(fields, "grid"), _sizes(fields, "block")
    shared_bytes = _whole({"sharedBytes": 0} | fields, "sharedBytes", 0)
    if not isinstance(fields.get("arguments"), list):
        raise ValueError("`arguments` must be a list")
    maker, arguments = _Arguments(folder), []
    if "tensors" in fields:
        maker.load_tensors(fields["tensors"])
    for number, given in enumerate(fields["arguments"]):
        try:
            arguments.append(maker.make(given, f"argument {number}"))
        except (ValueError, TypeError, KeyError, AttributeError, OverflowError, OSError, struct.error) as error:
            raise ValueError(f"argument {number}: {error}") from None
    return Launch(grid, block, shared_bytes, arguments, maker.buffers)


def read_launch(path: Path, entry: str) -> Launch:
    """The file describes one launch, or is a list with one for each entry."""
    try:
        document = json.loads(path.read_bytes())
        listed = document if isinstance(document, list) else [document]
        found = [each for each in listed if isinstance(each, dict) and each.get("entry", entry) == entry]
        if len(found) != 1:
            raise ValueError(f"it must describe one launch of {entry}, and describes {len(found)}")
        return _launch(found[0], path.parent)
    except ValueError as error:
        raise UsageError(f"{path}: {error}. See `warphouse manual retune`") from None
