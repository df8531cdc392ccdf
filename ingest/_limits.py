"""Limits that keep a damaged or hostile file from taking all the time, memory or disk."""

import os

from warphouse.errors import ReadError

PART_BYTES = 16 << 20
LINE_BYTES = 128 << 20
DOCUMENT_BYTES = 128 << 20
DURATION_NS = 7 * 24 * 3600 * 10**9
PROBLEMS_PER_FILE = 100


def decompressed_bytes(stored_bytes: int) -> int:
    return int(os.environ.get("WARPHOUSE_MAX_BYTES") or max(1 << 30, 500 * stored_bytes))


def too_large(limit: int) -> ReadError:
    return ReadError(f"it decompresses to over {limit:,} bytes. If that is right, set WARPHOUSE_MAX_BYTES higher")


def too_long(offset: int) -> ReadError:
    message = f"a line or record here is over {LINE_BYTES >> 20} MiB, which no profiler writes. Export the file again"
    return ReadError(message, offset=offset)


def too_deep() -> ReadError:
    return ReadError("its JSON nests hundreds of levels deep, which no profiler writes. Export the file again")
