"""The shapes of servers: hundreds of requests in flight on one thread, and a thread for each request."""

import json
from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from measure import clear, expect, heading, in_turns, made, measured, once, row, rows, warphouse

_PER_REQUEST = 10  # Launches from one request's arrival to the next one's.
_IN_FLIGHT = 256
_LAUNCH_US = 50
_KERNEL_US = 4
_KERNELS = 20


def _events(launches: int, has_threads: bool) -> Iterator[dict[str, Any]]:
    def span(category: str, name: str, start: int, length: int, thread: int, **arguments: object) -> dict[str, Any]:
        times = {"ts": 1_000_000 + start, "dur": length}
        return {"ph": "X", "cat": category, "name": name, "pid": 1, "tid": thread, **times, "args": arguments}

    between_us = _PER_REQUEST * _LAUNCH_US
    for launch in range(launches):
        request, place = divmod(launch, _PER_REQUEST)
        at, thread = launch * _LAUNCH_US, request + 1 if has_threads else 1
        if place == 0 and has_threads:
            yield span("user_annotation", "handle", at, between_us - 1, thread)
        elif place == 0:
            yield span("user_annotation", f"request {request}", at, _IN_FLIGHT * between_us, thread)
        yield span("cpu_op", f"aten::op{launch % _KERNELS}", at + 5, 15, thread)
        yield span("cuda_runtime", "cudaLaunchKernel", at + 6, 5, thread, correlation=launch + 1)
        on_gpu = {"device": 0, "stream": 7, "correlation": launch + 1, "grid": [1, 1, 1], "block": [128, 1, 1]}
        yield span("kernel", f"kernel_{launch % _KERNELS}", at + 12, _KERNEL_US, 7, **on_gpu)


def _trace(folder: Path, launches: int, has_threads: bool) -> Path:
    def write(run: Path) -> None:
        run.mkdir(parents=True)
        events = ",\n".join(map(json.dumps, _events(launches, has_threads)))
        (run / "trace.json").write_text(f'{{"schemaVersion": 1, "traceEvents": [\n{events}\n]}}\n')

    return made(folder / f"server-{'threads' if has_threads else 'overlap'}{launches}", write)


def _range_times(house: Path) -> dict[str, tuple[int, int]]:
    found = rows(house, "query", "range_times")
    expect("the number of rows", len(found), len({each["range_name"] for each in found}))
    return {each["range_name"]: (each["launches"], each["total_ns"]) for each in found}


def _overlapping(folder: Path, launches: int) -> None:
    house = folder / "warehouse"
    commands = {
        "Ingest": ("ingest", _trace(folder, launches, has_threads=False), "--run", "r"),
        "`range_times`": ("query", "range_times"),
        "`findings`": ("query", "findings"),
        "`step_times`": ("query", "step_times"),
        "`report`": ("report", "r", "--output", folder / "report.html"),
    }
    clear(house)
    heading(f"{_IN_FLIGHT} overlapping requests, {launches:,} launches", "time", "memory")
    for name, command in commands.items():
        took, peak = measured(warphouse(house, *command), 1)
        row(name, f"{took:.1f} s", f"{peak:,.0f} MB")
    counts = [min(_IN_FLIGHT * _PER_REQUEST, launches - first) for first in range(0, launches, _PER_REQUEST)]
    wanted = {f"request {request}": (count, count * _KERNEL_US * 1000) for request, count in enumerate(counts)}
    expect("the time of each request", _range_times(house), wanted)


def _threaded(folder: Path, usual: int, larger: int) -> None:
    house = folder / "warehouse"
    ingests = (warphouse(house, "ingest", _trace(folder, launches, has_threads=True)) for launches in (usual, larger))
    timings = [once(ingest, before=partial(clear, house)) for ingest in ingests]
    short, long, start_up = in_turns(*timings, once(warphouse(house, "sql", "SELECT 1")))
    expect("the time of the requests", _range_times(house), {"handle": (larger, larger * _KERNEL_US * 1000)})
    heading("a thread for each request", f"{usual:,} launches", f"{larger:,}", "time grows", "start-ups")
    row("Ingest", f"{short:.1f} s", f"{long:.1f} s", f"{long / short:.1f}×", f"{long / start_up:.1f}")


def servers(options: Namespace) -> None:
    _overlapping(options.folder, 40_000)
    _threaded(options.folder, 10_000, 100_000)
