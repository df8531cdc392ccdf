"""Runs, checks and times configurations. Each sweep holds a copy of everything below this line."""

import argparse
import dataclasses
import functools
import os
import shlex
import statistics
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from warphouse._reproduce.checking import Checker
from warphouse._trial.results import TRUSTED, Result, ingest_arguments, write_results

ROUNDS = 30
CACHE_BYTES = 256 << 20  # Writing this much empties the L2 cache.
HEAD_START_WRITES = 8  # They keep the GPU busy while Python issues the launch, so that Python's time is not measured.
WORD_BYTES = 4  # Triton counts local memory in words.


def bind(launch: Callable[..., Any], arguments: dict[str, Any], configuration: dict[str, Any]) -> Callable[[], Any]:
    given = arguments | configuration["settings"]
    for name, shape in configuration["block_shapes"].items():
        given[name] = dataclasses.replace(given[name], block_shape=shape)
    return functools.partial(launch, given, tuple(configuration["grid"]))


def describe(result: Result, build: Any) -> None:
    target = build.metadata.target
    result.block = [build.metadata.num_warps * target.warp_size, 1, 1]
    result.registers = build.n_regs
    result.local_bytes = build.n_spills * WORD_BYTES
    result.shared_bytes = build.metadata.shared
    result.arch = f"sm_{target.arch}" if target.backend == "cuda" else str(target.arch)


def restart_after_fault(label: str) -> None:
    """A fault, such as a bad address, ends a process's use of the GPU. The script then begins again without its cause."""
    try:
        torch.cuda.synchronize()
    except RuntimeError:
        print(f"{label} faulted on the GPU. Starting again without it.", file=sys.stderr, flush=True)
        os.execv(sys.executable, [*sys.orig_argv, f"--faulted={label}"])


def time_in_turns(launches: dict[str, Callable[[], Any]], checker: Checker, rounds: int) -> dict[str, list[float]]:
    cache = torch.empty(CACHE_BYTES, dtype=torch.uint8, device="cuda")
    labels = list(launches)
    times: dict[str, list[float]] = {label: [] for label in labels}
    for turn in range(rounds + 1):
        first = turn % len(labels)
        for label in labels[first:] + labels[:first]:
            start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
            checker.restore()
            for _ in range(HEAD_START_WRITES):
                cache.zero_()
            start.record()
            launches[label]()
            end.record()
            end.synchronize()
            if turn:  # The first round warms up.
                times[label].append(round(start.elapsed_time(end) * 1e6))
    return times


def print_table(results: list[Result]) -> None:
    """The fastest comes first, and those without a time come last."""
    medians = {each.label: statistics.median(each.times_ns) for each in results if each.times_ns}
    rows = [["variant", "grid", "outputs", "median_us", "speedup", "registers", "local_bytes", "note"]]
    for each in sorted(results, key=lambda each: medians.get(each.label, float("inf"))):
        median = medians.get(each.label)
        timing = [f"{median / 1000:.1f}", f"{medians['original'] / median:.2f}"] if median else ["", ""]
        resources = ["" if value is None else str(value) for value in (each.registers, each.local_bytes)]
        rows.append([each.label, "x".join(map(str, each.grid or [])), each.outputs, *timing, *resources, each.note])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def read_options(kernel: str) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=f"Checks and times configurations of {kernel}.")
    parser.add_argument(
        "--out", type=Path, default=Path(f"{Path(sys.argv[0]).stem}-results"), help="the results' folder"
    )
    parser.add_argument("--rounds", type=int, default=ROUNDS, help="how often each configuration is timed")
    parser.add_argument("--faulted", action="append", default=[], help="a variant to leave out, as it faults or hangs")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    return options


def sweep(
    kernel: str,
    configurations: list[dict[str, Any]],
    outputs: list[str],
    make_arguments: Callable[[], dict[str, Any]],
    launch: Callable[..., Any],
) -> None:
    """The first configuration is the original."""
    options = read_options(kernel)
    torch.manual_seed(0)
    arguments = make_arguments()
    checker = Checker(arguments, outputs, bind(launch, arguments, configurations[0]))
    results, trusted = [], {}
    for each in configurations:
        result = Result(each["label"], kernel, "failed", settings=each["settings"], grid=each["grid"])
        result.gpu = torch.cuda.get_device_name()
        results.append(result)
        if result.label in options.faulted:
            result.note = "it faulted or hung on the GPU"
            continue
        print(f"Checking {result.label}", file=sys.stderr, flush=True)
        try:
            bound = bind(launch, arguments, each)
            checker.restore()
            describe(result, bound())
            result.outputs, result.note = checker.check(bound)
        except Exception as error:  # Triton's compiler raises many kinds.
            restart_after_fault(result.label)
            cause = str(error.__cause__ or error).strip().rpartition("\n")[2]
            result.note = f"{type(error).__name__}: {cause.partition('. ')[0]}"
            continue
        if each is configurations[0]:
            result.outputs, result.note = "original", checker.doubt
        elif checker.doubt:
            result.outputs, result.note = "unproven", checker.doubt
        if result.outputs in TRUSTED:
            trusted[result.label] = bound
    times = time_in_turns(trusted, checker, options.rounds)
    for result in results:
        result.times_ns = times.get(result.label, [])
    print_table(results)
    name = options.out.resolve().name
    write_results(options.out, name, results)
    print(f"To store the results: {shlex.join(['warphouse', *ingest_arguments(options.out, name)])}")
