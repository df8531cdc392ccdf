"""One launch of a kernel, ready to run: its shape, the bytes of its arguments, and the buffers that they point to."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from warphouse._ptx.module import Parameter

POINTER_BYTES = 8
Sizes = tuple[int, int, int]


class Buffer(NamedTuple):
    name: str
    element: str  # A key of `values.ELEMENTS`.
    contents: bytes
    is_scratch: bool = False  # What a kernel leaves in it is no output.


class Pointer(NamedTuple):
    at: int  # Its place in the argument, which may be a struct.
    buffer: int  # An index into `Launch.buffers`.
    offset: int = 0


@dataclass
class Argument:
    data: bytes  # With zeros in place of the pointers.
    pointers: list[Pointer] = field(default_factory=list)

    def placed(self, addresses: list[int]) -> bytes:
        """Its bytes, once each buffer has an address."""
        data = bytearray(self.data)
        for pointer in self.pointers:
            address = addresses[pointer.buffer] + pointer.offset
            data[pointer.at : pointer.at + POINTER_BYTES] = address.to_bytes(POINTER_BYTES, "little")
        return bytes(data)


@dataclass
class Launch:
    grid: Sizes
    block: Sizes
    shared_bytes: int  # Dynamic shared memory.
    arguments: list[Argument]
    buffers: list[Buffer]


def misfit(launch: Launch, parameters: list[Parameter]) -> str | None:
    """Why the arguments cannot be those of these parameters. The driver would not notice."""
    if len(launch.arguments) != len(parameters):
        return f"the kernel takes {len(parameters)} arguments, and {len(launch.arguments)} are given"
    for number, (argument, parameter) in enumerate(zip(launch.arguments, parameters, strict=True)):
        size = max(parameter.size, 1)  # A predicate takes a byte.
        if len(argument.data) != size:
            return f"argument {number} has {len(argument.data)} bytes, and {parameter.name} takes {size}"
    return None


def _unmet_fold(launch: Launch, parameters: list[Parameter], fold: dict[str, Any]) -> str | None:
    argument = launch.arguments[[each.name for each in parameters].index(fold["parameter"])]
    wanted = bytes.fromhex(fold["valueHex"])
    start, end = fold["offset"], fold["offset"] + len(wanted)
    if any(pointer.at < end and start < pointer.at + POINTER_BYTES for pointer in argument.pointers):
        return f"it folds a part of {fold['parameter']} that holds a pointer"
    if (given := argument.data[start:end]) != wanted:
        return f"it needs the bytes {wanted.hex()} at offset {start} of {fold['parameter']}, which has {given.hex()}"
    return None


def unmet_condition(launch: Launch, parameters: list[Parameter], conditions: dict[str, Any]) -> str | None:
    """The first of a receipt's `launch_conditions` that this launch breaks."""
    block = list(launch.block)
    if (required := conditions.get("reqntid")) and [*required, 1, 1][:3] != block:
        return f"it needs the block {required}, and the launch has {block}"
    if (most := conditions.get("maxntid")) and math.prod(block) > math.prod(most):
        return f"it allows {math.prod(most)} threads in a block, and the launch has {math.prod(block)}"
    unmet = (_unmet_fold(launch, parameters, fold) for fold in conditions.get("parameters", []))
    return next(filter(None, unmet), None)
