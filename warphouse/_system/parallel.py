"""How much of this machine an ingest may use, and a way to use it from one process."""

import os
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from warphouse.errors import UsageError

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_ROOT = Path("/")
_MOST_WORKERS = 16
# What each core adds to the peak, in reading or in deriving, with room for an unusual file.
_BYTES_PER_WORKER = 500 * 10**6
# For each version of cgroups: where it is mounted, a group's limit and usage, and the cache that it would give up.
_CGROUP_FILES = {
    "": ("sys/fs/cgroup", "memory.max", "memory.current", "inactive_file"),
    "memory": ("sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}


def worker_count() -> int:
    """One for each core, as far as the free memory goes."""
    if given := os.environ.get("WARPHOUSE_WORKERS"):
        if not given.isdecimal() or not int(given):
            raise UsageError(f"WARPHOUSE_WORKERS must be a positive number, not {given!r}")
        return int(given)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    affordable = [free // _BYTES_PER_WORKER for free in _free_bytes()]
    return max(min(cores, _MOST_WORKERS, *affordable), 1)


def _free_bytes() -> Iterator[int]:
    """What is left of the machine's memory, and of each limit on this process. Only Linux tells."""
    with suppress(OSError):
        yield _statistic(_ROOT / "proc/meminfo", "MemAvailable") * 1024
        for line in (_ROOT / "proc/self/cgroup").read_text(encoding="utf-8", errors="replace").splitlines():
            _, controller, group = line.split(":", 2)
            if controller in _CGROUP_FILES:
                yield from _free_in_cgroups(Path(group.lstrip("/")), *_CGROUP_FILES[controller])


def _free_in_cgroups(group: Path, mount: str, limit: str, usage: str, cache: str) -> Iterator[int]:
    """A scheduler sets its limit on a group further up, and a container sees its own group as the root."""
    for folder in (_ROOT / mount / each for each in (group, *group.parents)):
        with suppress(OSError, ValueError):  # The limit of a group without one is `max`.
            unused = int((folder / limit).read_bytes()) - int((folder / usage).read_bytes())
            yield unused + _statistic(folder / "memory.stat", cache)


def _statistic(path: Path, name: str) -> int:
    if found := re.search(rf"^{name}:? +(\d+)", path.read_text(encoding="utf-8"), re.MULTILINE):
        return int(found[1])
    raise OSError(f"{path} has no {name}")


def in_threads(function: Callable[[_Item], _Result], items: Iterable[_Item], count: int) -> Iterator[_Result]:
    """Like `map`, for work in numpy and Arrow. Unlike an executor's, it holds few items at a time.

    One more than `count` is under way, so that no thread waits while the caller uses a result.
    """
    if count == 1:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(count) as executor:
        running: deque[Future[_Result]] = deque()
        for item in items:
            running.append(executor.submit(function, item))
            if len(running) > count:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
