"""Times whole processes, and watches their memory."""

import json
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import psutil

Command = Sequence[object]
TURNS = 9
most_repeats = sys.maxsize  # Set by --repeats.


def turns(usual: int = TURNS) -> range:
    return range(min(usual, most_repeats))


def warphouse(house: Path, *arguments: object) -> list[object]:
    return [Path(sys.executable).with_name("warphouse"), "--warehouse", house, *arguments]


def output(command: Command) -> str:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))[:300]} failed:\n{done.stderr[-2000:]}")
    return done.stdout


def rows(house: Path, *arguments: object) -> Any:
    return json.loads(output(warphouse(house, *arguments, "--format", "json")))


def expect(what: str, got: object, wanted: object) -> None:
    if got != wanted:
        sys.exit(f"wrong answer for {what}: {got}, not {wanted}")


def clear(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)


def median_seconds(work: Callable[[], object], repeats: int, before: Callable[[], object] = int) -> float:
    times = []
    for _ in turns(repeats):
        before()
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def seconds(*commands: Command, repeats: int = 5, before: Callable[[], object] = int) -> float:
    return median_seconds(lambda: [output(command) for command in commands], repeats, before)


def once(*commands: Command, before: Callable[[], object] = int) -> Callable[[], float]:
    return partial(seconds, *commands, repeats=1, before=before)


def in_turns(*timings: Callable[[], float]) -> list[float]:
    """The median of each. They take turns, so that a slow minute of the host falls on all of them."""
    rounds = [[timing() for timing in timings] for _ in turns()]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def peak_megabytes(command: Command) -> float:
    """Resident memory of a process and all its children, summed every 20 ms. Shared pages count in each."""
    process, peak = psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL), 0
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children(recursive=True))))
        with suppress(psutil.TimeoutExpired):
            process.wait(0.02)
    expect(f"the exit status of {command[3:5]}", process.returncode, 0)
    return peak / 1e6


def measured(command: Command, repeats: int, before: Callable[[], object] = int) -> tuple[float, float]:
    """The median seconds, and the highest peak in megabytes."""
    peaks: list[float] = []
    return median_seconds(lambda: peaks.append(peak_megabytes(command)), repeats, before), max(peaks)


def made(folder: Path, write: Callable[[Path], object]) -> Path:
    """An input, which is written unless an earlier run finished it."""
    finished = folder.with_name(f"{folder.name}.finished")
    if not finished.exists():
        clear(folder)
        write(folder)
        finished.touch()
    return folder


def stored_megabytes(house: Path) -> float:
    return sum(path.stat().st_size for path in house.rglob("*.parquet")) / 1e6


def heading(*cells: str) -> None:
    print(f"\n| {' | '.join(cells)} |\n|{' --- |' * len(cells)}")


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def at_most(ratio: float, goal: float) -> str:
    return f"{ratio:.2f}× ({goal}×{'' if ratio <= goal else ', **miss**'})"


def within(megabytes: float, goal: float) -> str:
    return f"{megabytes:,.0f} MB ({goal:,}{'' if megabytes <= goal else ', **miss**'})"
