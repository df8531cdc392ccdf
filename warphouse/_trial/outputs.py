"""Judges what a launch left in its buffers."""

from collections.abc import Iterator, Sequence
from itertools import islice

from warphouse._trial.launch import Buffer
from warphouse._trial.values import ELEMENTS

_CHUNK_BYTES = 4096  # Equal chunks are skipped whole, since Python is slow on single elements.
_SAMPLED_CHUNKS = 64
_MOST_NAN = 0.5  # With a larger share of NaN, most of a kernel's arithmetic goes unchecked.


def _changed_chunks(before: bytes, after: bytes) -> Iterator[slice]:
    chunks = (slice(at, at + _CHUNK_BYTES) for at in range(0, len(before), _CHUNK_BYTES))
    return (chunk for chunk in chunks if before[chunk] != after[chunk])


def _changes(element: str, before: bytes, after: bytes, chunk: slice) -> Iterator[tuple[int, int]]:
    """The index and the new bits of each element of a chunk that differs."""
    kind = ELEMENTS[element]
    old, new = (memoryview(data)[chunk].cast(kind.bits_code) for data in (before, after))
    return ((chunk.start // kind.size + at, bits) for at, bits in enumerate(new) if bits != old[at])


def difference(buffer: Buffer, expected: bytes, found: bytes) -> str | None:
    if expected == found:
        return None
    index, _ = next(_changes(buffer.element, expected, found, next(_changed_chunks(expected, found))))
    return f"{buffer.name} differs, first at element {index}"


def _is_mostly_nan(buffer: Buffer, after: bytes) -> bool:
    chunks = list(_changed_chunks(buffer.contents, after))
    sampled = islice(chunks, 0, None, max(len(chunks) // _SAMPLED_CHUNKS, 1))
    written = [bits for chunk in sampled for _, bits in _changes(buffer.element, buffer.contents, after, chunk)]
    return sum(map(ELEMENTS[buffer.element].is_nan, written)) > _MOST_NAN * len(written)


def _has_telling_value(buffer: Buffer, after: bytes) -> bool:
    chunks = (chunk for chunk in _changed_chunks(buffer.contents, after) if after[chunk].strip(b"\0"))
    written = (bits for chunk in chunks for _, bits in _changes(buffer.element, buffer.contents, after, chunk))
    return any(map(ELEMENTS[buffer.element].is_telling, written))


def why_no_proof(buffers: Sequence[Buffer], outputs: Sequence[bytes]) -> str | None:
    """Why a wrong variant could well match these outputs of the original."""
    pairs = zip(buffers, outputs, strict=True)
    written = [(buffer, after) for buffer, after in pairs if not buffer.is_scratch and after != buffer.contents]
    if not written:
        return "the original changes no buffer"
    for buffer, after in written:
        if _is_mostly_nan(buffer, after):
            return f"the original writes mostly NaN to {buffer.name}"
    if not any(_has_telling_value(buffer, after) for buffer, after in written):
        return "the original writes only zeros, infinities or NaN"
    return None
