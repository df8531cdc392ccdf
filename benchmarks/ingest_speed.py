"""Ingest against each tool's own scripts, and as files grow."""

import hashlib
import os
import shutil
import subprocess
import sys
import time
from argparse import Namespace
from functools import partial
from pathlib import Path
from statistics import median

import xxhash
from grow import Totals, grow, parquet_export
from measure import (
    TURNS,
    Command,
    at_least,
    at_most,
    clear,
    expect,
    heading,
    in_turns,
    made,
    once,
    peak_megabytes,
    row,
    rows,
    seconds,
    stored_megabytes,
    warphouse,
)

_TOP = ("query", "top_kernels")
_RACES = {  # File: the work, the query after ingest, the peer, and the goal.
    "triton.ndjson": ("Triton log, launch diffs", ("query", "launch_diff"), "tritonparse", 12),
    "kineto.json": ("PyTorch trace, rank kernels", _TOP, "hta", 35),
    "timeline.sqlite": ("Nsight Systems, rank kernels and ranges", _TOP, "nsys", 4),
    "ncu_details.csv": ("Nsight Compute details", None, "pandas", 1.5),
    "ncu_raw.csv": ("Nsight Compute raw page", None, "pandas", 1.2),
    "proton.chrome_trace": ("Proton trace", None, "loop", 2.5),
}
_QUICK_PEERS = ("pandas", "loop")
_SLOW_PEER_ROUNDS = (1, 4, 7)  # The other peers take up to minutes.


def _peer(name: str, path: Path, options: Namespace) -> Command | None:
    if name == "nsys":
        reports = "cuda_gpu_kern_sum,nvtx_gpu_proj_sum"
        return [program, "stats", "-q", "-r", reports, path] if (program := shutil.which("nsys")) else None
    python = options.peers if os.access(options.peers, os.X_OK) else sys.executable
    if name != "loop" and subprocess.run([python, "-c", f"import {name}"], capture_output=True).returncode:
        return None
    if name == "nsys_ai":
        return [Path(python).with_name("nsys-ai"), "skill", "run", "top_kernels", path]
    return [python, "-P", Path(__file__).with_name("peers.py"), name, path, options.folder / "peer"]


def _occurrences(path: Path, needle: bytes) -> int:
    count, tail = 0, b""
    with path.open("rb") as stream:
        while block := stream.read(1 << 24):
            count, tail = count + (tail + block).count(needle), block[1 - len(needle) :]
    return count


def _check(house: Path, path: Path, totals: Totals) -> None:
    expect(f"problems in {path.name}", rows(house, "sql", "FROM problems"), [])
    if path.name == "proton.chrome_trace":
        expect(
            path.name, rows(house, "sql", "SELECT count(*) AS n FROM scopes"), [{"n": _occurrences(path, b'"ph":"X"')}]
        )
    elif path.name == "listing.sass":
        expect(
            path.name,
            rows(house, "sql", "SELECT count(*) AS n FROM private._functions"),
            [{"n": _occurrences(path, b"Function : ")}],
        )
    else:
        (got,) = rows(house, "sql", "SELECT count(*) AS n, sum(duration_ns) AS ns FROM launch_records")
        expect(path.name, (got["n"], got["ns"]), totals)


def peers(options: Namespace) -> None:
    folder, house = options.folder / f"{options.mb}mb", options.folder / "warehouse"
    expected = grow(folder, options.mb)
    heading("work", "warphouse", "peer", "its time (range)", "faster (goal)")
    for name, (work, query, peer, goal) in _RACES.items():
        path = folder / name / name
        ours = [warphouse(house, "ingest", path), *([warphouse(house, *query)] if query else [])]
        ours += [warphouse(house, "query", "range_times")] * (peer == "nsys")
        # nsys writes indices into its input, and tritonparse reads only files with its own prefix.
        copy = options.folder / "copy" / f"dedicated_log_triton_trace_{name}"
        copy.parent.mkdir(exist_ok=True)
        command = _peer(peer, copy, options)
        our_times, their_times = [], list[float]()
        for turn in range(TURNS):  # In turns, so that a slow minute of the host falls on both sides.
            our_times.append(seconds(*ours, repeats=1, before=partial(clear, house)))
            if command and (peer in _QUICK_PEERS or turn in _SLOW_PEER_ROUNDS):
                their_times.append(seconds(command, repeats=1, before=partial(shutil.copyfile, path, copy)))
        _check(house, path, expected[name])
        if query == _TOP:
            expect(work, sum(each["total_ns"] for each in rows(house, *query)), expected[name][1])
        took = median(our_times)
        if their_times:
            theirs = median(their_times)
            spread = f"{min(their_times):.1f} to {max(their_times):.1f}"
            row(work, f"{took:.2f} s", peer, f"{theirs:.1f} s ({spread})", at_least(theirs / took, goal))
        else:
            row(work, f"{took:.2f} s", peer, "skipped: not installed", "")
        clear(copy.parent)


def growth(options: Namespace) -> None:
    house, sizes = options.folder / "warehouse", (options.mb, 10 * options.mb)
    expected = {size: grow(options.folder / f"{size}mb", size) for size in sizes}
    heading("file", f"{sizes[0]:,} MB", "stored", f"{sizes[1]:,} MB", "time (goal)", "memory (goal)")
    for name in expected[options.mb]:
        times, peaks, stored = [], [], []
        for size in sizes:
            ingest = warphouse(house, "ingest", path := options.folder / f"{size}mb" / name / name)
            clear(house)
            with path.open("rb") as stream:  # Into the page cache, as the small file is.
                hashlib.file_digest(stream, xxhash.xxh3_128)
            start = time.perf_counter()
            peaks.append(peak_megabytes(ingest))
            times.append(time.perf_counter() - start)
            stored.append(stored_megabytes(house))
            _check(house, path, expected[size][name])
        small, large = (f"{t:.1f} s, {m:,.0f} MB{' **miss**' * (m > 1000)}" for t, m in zip(times, peaks, strict=True))
        row(
            name,
            small,
            f"{stored[0]:.1f} MB",
            large,
            at_most(times[1] / times[0], 12),
            at_most(peaks[1] / peaks[0], 1.3),
        )


def nsys_ai(options: Namespace) -> None:
    """Both rank the kernels of one Parquet export. nsys-ai does that anew each time."""
    folder, house = options.folder / f"{options.mb}mb", options.folder / "warehouse"
    _, total = grow(folder, options.mb)["timeline.sqlite"]
    export = made(
        folder / "timeline.parquetdir", partial(parquet_export, folder / "timeline.sqlite" / "timeline.sqlite")
    )
    ranking = warphouse(house, *_TOP)
    command = _peer("nsys_ai", export, options)
    ours = [once(warphouse(house, "ingest", export), ranking, before=partial(clear, house)), once(ranking)]
    first, later, theirs = in_turns(*ours, once(command)) if command else (*in_turns(*ours), None)
    expect("the total", sum(each["total_ns"] for each in rows(house, *_TOP)), total)
    heading("answer", "warphouse", "nsys-ai", "ratio (goal)")
    for answer, took, goal in (("The first, with ingest", first, 2), ("Each later one", later, 0.25)):
        peer = (f"{theirs:.2f} s", at_most(took / theirs, goal)) if theirs else ("skipped: not installed", "")
        row(answer, f"{took:.2f} s", *peer)


def cores(options: Namespace) -> None:
    """Files of five times the usual size, on 2 workers and on 16."""
    if (os.cpu_count() or 1) < 16:
        print("\nThe part `cores` needs 16 cores, and is skipped.")
        return
    folder, house = options.folder / f"cores{5 * options.mb}mb", options.folder / "warehouse"
    expected = grow(folder, 5 * options.mb, ("timeline.sqlite", "triton.ndjson", "kineto.json", "ncu_raw.csv"))
    heading("file", "2 workers", "16 workers", "faster (goal)")
    for name, totals in expected.items():
        ingest = warphouse(house, "ingest", path := folder / name / name)
        few, many = (
            seconds(["env", f"WARPHOUSE_WORKERS={count}", *ingest], repeats=3, before=partial(clear, house))
            for count in (2, 16)
        )
        _check(house, path, totals)
        row(name, f"{few:.1f} s", f"{many:.1f} s", at_least(few / many, 4))
