"""The types of the elements of buffers: how to make values of them, and how to tell a number from NaN."""

import random
import struct
from collections.abc import Sequence
from typing import Literal, NamedTuple


class Element(NamedTuple):
    size: int
    code: str  # For `struct`. Empty if it has none.
    infinity: int = 0  # A float's bits without the sign are NaN above this. 0 for an integer.
    has_infinity: bool = True

    @property
    def bits_code(self) -> Literal["B", "H", "I", "Q"]:
        """The code of the unsigned integer of its size."""
        return "B" if self.size == 1 else "H" if self.size == 2 else "I" if self.size == 4 else "Q"

    def _magnitude(self, bits: int) -> int:
        return bits & ((1 << 8 * self.size - 1) - 1)

    def is_nan(self, bits: int) -> bool:
        return 0 < self.infinity < self._magnitude(bits)

    def is_telling(self, bits: int) -> bool:
        """Whether it is finite and not zero. Wrong arithmetic often ends in the same zero, infinity or NaN."""
        if not self.infinity:
            return bits != 0
        return 0 < self._magnitude(bits) < self.infinity + (not self.has_infinity)


ELEMENTS = {
    "i8": Element(1, "b"),
    "u8": Element(1, "B"),
    "i16": Element(2, "h"),
    "u16": Element(2, "H"),
    "i32": Element(4, "i"),
    "u32": Element(4, "I"),
    "i64": Element(8, "q"),
    "u64": Element(8, "Q"),
    "f16": Element(2, "e", 0x7C00),
    "bf16": Element(2, "", 0x7F80),
    "f32": Element(4, "f", 0x7F80_0000),
    "f64": Element(8, "d", 0x7FF0 << 48),
    "e4m3": Element(1, "", 0x7E, has_infinity=False),
    "e5m2": Element(1, "", 0x7C),
}
_PERIOD = 262_139  # Drawn values repeat after this many. It is prime, so no two rows or tiles begin alike.


def packed(element: str, values: Sequence[float]) -> bytes:
    """Raises struct.error or OverflowError for a value that the type cannot hold."""
    if element == "bf16":  # The upper half of an f32.
        return memoryview(packed("f32", values)).cast("H")[1::2].tobytes()
    if not ELEMENTS[element].code:
        raise struct.error(f"values of {element} can only come from a file")
    return struct.pack(f"<{len(values)}{ELEMENTS[element].code}", *values)


def drawn(element: str, count: int, bounds: Sequence[float] | None, seed: int) -> bytes:
    """Uniform within the bounds, which are included. Without bounds, floats are normal."""
    generator, distinct = random.Random(seed), range(min(count, _PERIOD))
    if bounds is None:
        values = [generator.gauss(0, 1) for _ in distinct]
    elif ELEMENTS[element].infinity:
        values = [generator.uniform(*bounds) for _ in distinct]
    else:
        packed(element, bounds)  # Refuses bounds that are no values of the type.
        values = [generator.randint(int(bounds[0]), int(bounds[1])) for _ in distinct]
    return (packed(element, values) * -(-count // _PERIOD))[: count * ELEMENTS[element].size]
