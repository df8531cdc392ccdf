"""Logged arguments as Python expressions. Every value is checked and goes through repr, so text stays text."""

import ast
import math
import re
import warnings
from pathlib import Path
from typing import Any

from warphouse._reproduce import wrappers

_ITEM_BYTES = {
    **dict.fromkeys(["bool", "int8", "uint8", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz"], 1),
    **dict.fromkeys(["int16", "uint16", "float16", "bfloat16"], 2),
    **dict.fromkeys(["int32", "uint32", "float32", "complex32"], 4),
    **dict.fromkeys(["int64", "uint64", "float64", "complex64"], 8),
    "complex128": 16,
}


def literal(value: Any) -> str:
    if isinstance(value, float) and not math.isfinite(value):
        return f"float({str(value)!r})"
    return repr(value)


def _whole_numbers(values: Any) -> list[int]:
    if not isinstance(values, list) or not all(type(each) is int and each >= 0 for each in values):
        raise ValueError(f"{values!r} is not a list of sizes")
    return values


def _statistics(name: str, fields: dict[str, Any]) -> tuple[float, ...] | None:
    mean, deviation, low, high = (
        v if isinstance(v, int | float) and math.isfinite(v) else None
        for v in map(fields.get, ("mean", "std", "min", "max"))
    )
    if low is not None and high is not None and low == high:
        return low, 0.0, low, high
    if mean is not None and deviation is not None and low is not None and high is not None:
        return mean, deviation, low, high
    if "mean" in fields:
        warnings.warn(f"the statistics of {name} are not finite, so its values are made up", stacklevel=2)
    return None


def tensor_in(fields: Any) -> dict[str, Any] | None:
    """The torch tensor that an argument is, or wraps."""
    if not isinstance(fields, dict):
        return None
    if fields.get("type") == "tensor":
        return fields
    return tensor_in(fields.get("base") or fields.get("storage") or fields.get("data"))


class Rebuilder:
    """Tensors that shared a storage share one again. The parameters `steering` get no random integers."""

    def __init__(self, logged: dict[str, Any], pointers: list[str], steering: set[str]) -> None:
        self._logged = logged
        self._pointers = pointers
        self._storages: dict[object, int] = {}
        self._steering = steering
        self.zeroed: list[str] = []

    def argument(self, name: str) -> str:
        """Raises ValueError, or the like, for what cannot be rebuilt."""
        return self._expression(name, self._logged[name])

    def _storage_of(self, name: str) -> object:
        """The address at which a parameter's storage begins, or its name if that is not logged."""
        fields = tensor_in(self._logged[name]) or {}
        address = int(self._pointers[fields["data_ptr"] - 1], 16) if "data_ptr" in fields else 0
        item_bytes = _ITEM_BYTES.get(str(fields.get("dtype")).removeprefix("torch."), 1)
        return address - fields.get("storage_offset", 0) * item_bytes if address else name

    def storages(self) -> str:
        # A multiple of the widest element, so that each can be viewed as any type.
        return repr([size + 16 - size % 16 for size in self._storages.values()])

    def _tensor(self, name: str, fields: dict[str, Any]) -> str:
        if (dtype := str(fields["dtype"]).removeprefix("torch.")) not in _ITEM_BYTES:
            raise ValueError(f"a tensor of {dtype!r}")
        shape, (offset,) = _whole_numbers(fields["shape"]), _whole_numbers([fields.get("storage_offset", 0)])
        stride = _whole_numbers(fields.get("stride", [math.prod(shape[i + 1 :]) for i in range(len(shape))]))
        span = 0 if 0 in shape else 1 + sum((size - 1) * distance for size, distance in zip(shape, stride, strict=True))
        key = self._storage_of(name)
        self._storages[key] = max(self._storages.get(key, 0), (offset + span) * _ITEM_BYTES[dtype])
        if "tensor_capture_error" in fields:
            warnings.warn(f"the values of {name} were not captured: {fields['tensor_capture_error']}", stacklevel=2)
        if blob := fields.get("blob_path"):
            values = f", blob={str(blob)!r}"
            if not Path(str(blob)).exists():
                warnings.warn(f"the script loads {name} from {blob}, which is not on this machine", stacklevel=2)
        elif statistics := _statistics(name, fields):
            values = f", statistics={statistics!r}"
        elif not dtype.startswith(("int", "uint", "bool")):
            values = ""
        elif key in map(self._storage_of, self._steering):
            values = ""
            self.zeroed.append(name)
        else:
            values = ", is_data=True"
        return f"repro_tensor(storages[{list(self._storages).index(key)}], torch.{dtype}, {shape}, {stride}, {offset}{values})"

    def _wrapped_tensor(self, name: str, fields: dict[str, Any]) -> str:
        given = [f"storage={self._expression(name, fields['storage'])}"]
        given.append(f"dtype={wrappers.element_type(fields['dtype'])}")
        given += [f"{key}={_whole_numbers(fields[key])}" for key in ("shape", "shape_max") if fields.get(key)]
        return f"{wrappers.TENSORS}.Tensor({', '.join(given)})"

    def _expression(self, name: str, fields: dict[str, Any]) -> str:
        kind, shown = fields["type"], str(fields.get("repr"))
        if kind == "tensor":
            return self._tensor(name, fields)
        if kind == "TensorDescriptor":
            sizes = ", ".join(repr(_whole_numbers(fields[key])) for key in ("shape", "strides", "block_shape"))
            padding = "" if fields.get("padding", "zero") == "zero" else f", padding={str(fields['padding'])!r}"
            return f"TensorDescriptor({self._tensor(name, fields['base'])}, {sizes}{padding})"
        if kind == f"{wrappers.TENSORS}.Tensor":
            return self._wrapped_tensor(name, fields)
        if kind == f"{wrappers.TENSORS}.Storage":
            data, layout = self._tensor(name, fields["data"]), wrappers.strided_layout(fields["layout"])
            return f"{wrappers.TENSORS}.Storage(data={data}, layout={layout})"
        if kind == "StridedLayout":
            return wrappers.strided_layout(fields)
        if kind == "float" and fields["value"] is not None:
            return literal(float(fields["value"]))
        if kind in ("int", "bool", "str") and type(fields["value"]).__name__ == kind:
            return repr(fields["value"])
        if kind == "NoneType":
            return "None"
        if kind == "dtype" and re.fullmatch(r"(torch\.)?[a-z]\w+", shown):
            return shown if "." in shown else f"tl.dtype({shown!r})"
        if kind in ("tuple", "list", "constexpr"):
            try:
                return literal(ast.literal_eval(re.sub(r"^constexpr\[(.*)\]$", r"\1", shown)))
            except (ValueError, SyntaxError):
                raise ValueError(f"a {kind} of more than literals, which the log has only as text") from None
        raise ValueError(f"a value of type {kind}")
