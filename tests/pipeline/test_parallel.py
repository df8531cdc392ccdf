import os

import pytest

from warphouse._system import parallel

GB = 10**9


def machine(available, cgroup="0::/"):
    return {"proc/meminfo": f"MemFree: 1 kB\nMemAvailable:   {available // 1024 + 1} kB\n", "proc/self/cgroup": cgroup}


def group(path, limit, used, cache=0):
    files = {"memory.max": limit, "memory.current": used, "memory.stat": f"active_file 1\ninactive_file {cache}"}
    return {f"sys/fs/cgroup/{path}/{name}": text for name, text in files.items()}


OLD_CONTAINER = {
    "sys/fs/cgroup/memory/memory.limit_in_bytes": 4 * GB,
    "sys/fs/cgroup/memory/memory.usage_in_bytes": 3 * GB,
    "sys/fs/cgroup/memory/memory.stat": f"inactive_file 0\ntotal_inactive_file {GB}",
}


@pytest.mark.parametrize(
    ("cores", "files", "expected"),
    [
        (8, {}, 8),
        (8, machine(100 * GB), 8),
        (64, machine(100 * GB), 16),
        (64, machine(3 * GB), 6),
        (64, machine(GB // 10), 1),
        (64, machine(100 * GB) | group("", 4 * GB, 3 * GB), 2),
        (64, machine(100 * GB) | group("", 4 * GB, 3 * GB, cache=2 * GB), 6),
        (64, machine(100 * GB, "0::/job/step") | group("job/step", "max", GB) | group("job", 3 * GB, GB), 4),
        (64, machine(100 * GB, "5:cpu,cpuacct:/docker/1\n4:memory:/docker/1") | OLD_CONTAINER, 4),
    ],
)
def test_workers_follow_the_cores_and_the_free_memory(tmp_path, monkeypatch, cores, files, expected):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(parallel, "_ROOT", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(cores), raising=False)
    monkeypatch.delenv("WARPHOUSE_WORKERS", raising=False)
    assert parallel.worker_count() == expected
    monkeypatch.setenv("WARPHOUSE_WORKERS", "20")
    assert parallel.worker_count() == 20


def test_threads_keep_the_order_and_take_few_items_ahead():
    items = iter(range(10))
    squares = parallel.in_threads(lambda item: item * item, items, 3)
    assert (next(squares), next(items)) == (0, 4)
    assert list(squares) == [1, 4, 9, 25, 36, 49, 64, 81]
