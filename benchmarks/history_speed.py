"""Commands that read every run of a large history."""

from argparse import Namespace
from collections import Counter
from functools import partial
from pathlib import Path

from loads import Launch, program, torch_trace
from measure import clear, expect, heading, made, measured, output, row, rows, warphouse

_STEPS = 3
_KERNELS = 10  # A step launches each once.
_SIDES = ("a", "b")


def _launches(number: int) -> list[Launch]:
    return program(_STEPS * _KERNELS, _KERNELS, salt=number)


def _write_runs(folder: Path, count: int) -> None:
    for number in range(count):
        torch_trace(folder / _SIDES[number % 2] / f"run{number}.json", _launches(number), per_step=_KERNELS)


def history(options: Namespace) -> None:
    count = 2 * options.runs  # That many on each side.
    traces = made(options.folder / f"history{count}", partial(_write_runs, count=count))
    clear(house := options.folder / "warehouse")
    output(warphouse(house, "ingest", traces, "--pattern", "{side}/{run}.json"))

    compare = ("compare", "side=a", "side=b")
    expect("the verdicts", [each["verdict"] for each in rows(house, *compare)], ["same"] * _KERNELS)
    each_run = ("query", "top_kernels", "--each-run")
    totals: Counter[str] = Counter()
    for kernel in rows(house, *each_run):
        totals[kernel["run"]] += kernel["total_ns"]
    written = {f"run{number}": sum(launch.duration_ns for launch in _launches(number)) for number in range(count)}
    expect("each run's kernel time", dict(totals), written)

    heading(f"work on {count:,} runs", "time", "memory")
    for command in (compare, each_run):
        took, peak = measured(warphouse(house, *command), 1)
        row(f"`{' '.join(command)}`", f"{took:.1f} s", f"{peak:,.0f} MB")
