"""The types and layouts of the package triton_kernels, from the forms in which tritonparse logs them."""

import re
from typing import Any

TENSORS = "triton_kernels.tensor"
LAYOUTS = "triton_kernels.tensor_details.layout"
_TYPE_FIELDS = {"bitwidth", "bitwidth_exponent", "bitwidth_mantissa", "is_signed", "unsigned_zero"}


def _integers(values: Any) -> list[int]:
    if not isinstance(values, list) or not all(type(each) is int for each in values):
        raise ValueError(f"a layout of {values!r}")
    return values


def element_type(logged: Any) -> str:
    """One of torch's types is logged by name, and one of the package's own, such as FP4, as its fields."""
    if isinstance(logged, str) and re.fullmatch(r"torch\.[a-z]\w+", logged):
        return logged
    is_fields = isinstance(logged, dict) and logged and logged.keys() <= _TYPE_FIELDS
    if not is_fields or not all(isinstance(value, int) for value in logged.values()):
        raise ValueError(f"a tensor of {logged!r}")
    kind = "FloatType" if "bitwidth_exponent" in logged else "IntegerType"
    return f"{TENSORS}.{kind}({', '.join(f'{key}={value!r}' for key, value in logged.items())})"


def strided_layout(logged: Any) -> str:
    """The first StridedLayout took a shape. Later ones are dataclasses, whose fields are logged without their class."""
    match logged:
        case {"type": "StridedLayout", "initial_shape": shape}:
            given = f"shape={_integers(shape)}"
        case {"initial_shape": shape, "name": None, **others} if not others:  # Each swizzled layout has a name.
            given = f"shape={_integers(shape)}"
        case {"type": "StridedLayout", "repr": str(shown)} if found := re.fullmatch(
            r"StridedLayout\((major_dim=-?\d+|order=\[\d+(, \d+)*\])\)", shown
        ):
            given = found[1]
        case {"major_dim": int(dimension), **others} if not others:
            given = f"major_dim={dimension}"
        case {"order": order, **others} if not others:
            given = f"order={_integers(order)}"
        case _:
            raise ValueError(f"the layout {logged!r}")
    return f"{LAYOUTS}.StridedLayout({given})"
