"""Ids and checksums."""

from typing import BinaryIO

import xxhash

SHORT_ID_BITS = 52  # A double holds 53, which leaves room to add a position of as many bits.
_ID_BITS = 62


def make_id(*parts: str | bytes | int | None) -> int:
    """A 62-bit hash. Stored ids of content, such as `function_id`, are made with it, so it must never change."""
    return bytes_id(b"\0".join([part if type(part) is bytes else str(part).encode(errors="replace") for part in parts]))


def short_id(*parts: str | bytes | int | None) -> int:
    """A hash that a double holds exactly, for an id from which others are counted."""
    return make_id(*parts) >> (_ID_BITS - SHORT_ID_BITS)


def bytes_id(data: bytes) -> int:
    return xxhash.xxh3_64_intdigest(data) >> (64 - _ID_BITS)


def checksum(data: bytes | memoryview) -> str:
    return xxhash.xxh3_128_hexdigest(data)


def checksum_stream(stream: BinaryIO, size: int) -> str:
    """The checksum of the next `size` bytes."""
    digest = xxhash.xxh3_128()
    while size > 0 and (block := stream.read(min(size, 1 << 20))):
        digest.update(block)
        size -= len(block)
    return digest.hexdigest()
