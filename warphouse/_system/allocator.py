"""Makes a process reuse the memory that it frees. Only a command may ask for this, since it changes the whole process."""

import ctypes
import os
import platform

from warphouse._system.parallel import worker_count

# The numbers of `mallopt`'s parameters, from malloc.h.
_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -2, -3, -8
_MOST_KEPT_BYTES = 64 << 20
_GROWTH_BYTES = 4 << 20
_LARGEST_REUSED_BYTES = 32 << 20  # The most that glibc allows.
_THREADS_PER_ARENA = 2  # What a thread frees serves only those of its arena, and those take turns at its lock.
_LEAST_ARENAS = 6  # Even on two cores, this many threads plan statements and write files at once.


def reuse_freed_memory() -> None:
    """Call it before pyarrow is imported.

    An ingest makes and drops arrays of a few megabytes all the time. By default each goes back to the system, which
    must clear fresh pages for the next. With one allocator, Arrow, numpy and DuckDB also reuse what the others freed.
    """
    if platform.libc_ver()[0] != "glibc":
        return
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_M_TRIM_THRESHOLD, _MOST_KEPT_BYTES)
    mallopt(_M_TOP_PAD, _GROWTH_BYTES)
    mallopt(_M_MMAP_THRESHOLD, _LARGEST_REUSED_BYTES)
    mallopt(_M_ARENA_MAX, max(worker_count() // _THREADS_PER_ARENA, _LEAST_ARENAS))
