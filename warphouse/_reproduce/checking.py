"""Checks a configuration's outputs against the original's. Each sweep holds a copy of everything below this line."""

from collections.abc import Callable
from typing import Any

import torch

# Other tiles add in another order. These allow a few roundings of the result, or for wide types, of a long sum.
TOLERANCES = {
    "float64": 1e-10,
    "float32": 1e-4,
    "float16": 4e-3,
    "bfloat16": 2e-2,
    "float8_e4m3": 0.13,
    "float8_e5m2": 0.26,
}
VERDICTS = ("identical", "close", "wrong")  # From best to worst.


def bits(tensor: Any) -> Any:
    """The same memory as integers, which compare exactly, NaN included."""
    return tensor.view({1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}[tensor.element_size()])


def elements(value: Any) -> Any:
    """The real tensor in an argument, with each element once, or None."""
    for part in ("base", "storage", "data"):
        if not isinstance(value, torch.Tensor):
            value = getattr(value, part, value)
    if not isinstance(value, torch.Tensor):
        return None
    value = value[tuple(slice(None if distance else 1) for distance in value.stride())]
    return torch.view_as_real(value) if value.is_complex() else value


def judge(found: Any, expected: Any, written: Any) -> tuple[str, str]:
    """The verdict on one tensor, and its reason. `written` marks the elements that the original writes."""
    differs = bits(found) != bits(expected)
    if not differs.any():
        return "identical", ""
    dtype = str(found.dtype).removeprefix("torch.")
    tolerance = next((value for name, value in TOLERANCES.items() if dtype.startswith(name)), None)
    if tolerance is None:
        return "wrong", f"{int(differs.sum())} of {differs.numel()} elements differ"
    # A sum that cancels keeps the error of its terms, so the typical size counts too. A median ignores huge masks.
    sizes = bits(expected)[written].view(expected.dtype).double().abs()
    sizes = sizes[sizes.isfinite() & (sizes > 0)]
    typical = float(sizes.median()) if sizes.numel() else 0.0
    ours, theirs = (bits(each)[differs].view(each.dtype).double() for each in (found, expected))
    errors = (ours - theirs).abs() / (theirs.abs() + typical)
    errors[(ours == theirs) | (ours.isnan() & theirs.isnan())] = 0
    errors[errors.isnan()] = float("inf")
    measured = f"error {float(errors.max()):.2g}, tolerance {tolerance:g} for {dtype}"
    if beyond := int((errors > tolerance).sum()):
        return "wrong", f"{beyond} of {differs.numel()} elements differ, {measured}"
    return "close", measured


class Checker:
    """Holds the inputs, and what the original makes of them."""

    def __init__(self, arguments: dict[str, Any], outputs: list[str], original: Callable[[], Any]) -> None:
        """`outputs` are the arguments that the kernel may write, and that can safely hold any value."""
        self._tensors = {name: tensor for name, value in arguments.items() if (tensor := elements(value)) is not None}
        self._inputs = self._copy()
        self._marked: dict[str, Any] = {}
        for name in outputs:
            self._mark(name, original)
        self._expected = self._result(original)
        self._written = {name: bits(self._expected[name]) != bits(self._inputs[name]) for name in self._tensors}
        self.doubt = ""  # Why no configuration can be checked, if that is so.
        if not any(written.any() for written in self._written.values()):
            self.doubt = "the original changes no tensor on these inputs"
        elif (again := self.check(original))[0] == "wrong":
            self.doubt = f"the original does not reproduce itself ({again[1]})"

    def _copy(self) -> dict[str, Any]:
        return {name: tensor.clone() for name, tensor in self._tensors.items()}

    def restore(self) -> None:
        for name, tensor in self._tensors.items():
            bits(tensor).copy_(bits(self._inputs[name]))

    def _result(self, launch: Callable[[], Any]) -> dict[str, Any]:
        self.restore()
        launch()
        return self._copy()

    def _mark(self, name: str, original: Callable[[], Any]) -> None:
        """Starts an output as the bitwise opposite of its result, wherever the original overwrites it unread.

        It might otherwise start with the right values, as zeros or a saved tensor can, and hide a missing store.
        """
        result = self._result(original)[name]
        opposite = ~bits(result)
        self.restore()
        tensor = self._tensors[name]
        bits(tensor).copy_(opposite)
        original()
        overwritten = bits(tensor) != opposite
        merged = torch.where(overwritten, bits(tensor), bits(result)).view(tensor.dtype)
        if not overwritten.any() or judge(merged, result, overwritten)[0] == "wrong":
            return
        self.restore()
        bits(tensor).copy_(torch.where(overwritten, opposite, bits(tensor)))
        self._inputs = self._copy()
        self._marked[name] = overwritten

    def check(self, launch: Callable[[], Any]) -> tuple[str, str]:
        """The worst verdict on any tensor, and its reason."""
        self.restore()
        launch()
        verdicts = [("identical", "")]
        for name, tensor in self._tensors.items():
            verdict, reason = judge(tensor, self._expected[name], self._written[name])
            if name in self._marked:
                untouched = self._marked[name] & self._written[name] & (bits(tensor) == bits(self._inputs[name]))
                if count := int(untouched.sum()):
                    verdict, reason = "wrong", f"{count} of {tensor.numel()} elements were never written"
            verdicts.append((verdict, f"{name}: {reason}"))
        return max(verdicts, key=lambda each: VERDICTS.index(each[0]))
