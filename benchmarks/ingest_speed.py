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
from random import Random
from statistics import median

import xxhash
from grow import Totals, grow, kineto, parquet_export
from measure import (
    Command,
    clear,
    expect,
    heading,
    in_turns,
    made,
    measured,
    once,
    peak_megabytes,
    row,
    rows,
    seconds,
    stored_megabytes,
    turns,
    warphouse,
)

_TOP = ("query", "top_kernels")
_RACES = {  # File: the work, the query after ingest, and the peer.
    "triton.ndjson": ("Triton log, launch diffs", ("query", "launch_diff"), "tritonparse"),
    "kineto.json": ("PyTorch trace, rank kernels", _TOP, "hta"),
    "timeline.sqlite": ("Nsight Systems, rank kernels and ranges", _TOP, "nsys"),
    "ncu_details.csv": ("Nsight Compute details", None, "pandas"),
    "ncu_raw.csv": ("Nsight Compute raw page", None, "pandas"),
    "proton.chrome_trace": ("Proton trace", None, "loop"),
}
_QUICK_PEERS = ("pandas", "loop")
_SLOW_PEER_EVERY = 3  # The other peers take up to minutes, so they run in every third turn.


def _peer(name: str, path: Path, options: Namespace) -> Command | None:
    if name == "nsys":
        reports = "cuda_gpu_kern_sum,nvtx_gpu_proj_sum"
        return [program, "stats", "-q", "-r", reports, path] if (program := shutil.which("nsys")) else None
    python = options.peers if os.access(options.peers, os.X_OK) else sys.executable
    package = name.removesuffix("_critical_path")
    if name != "loop" and subprocess.run([python, "-c", f"import {package}"], capture_output=True).returncode:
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


def check_ingested(house: Path, path: Path, totals: Totals) -> None:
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
    heading("work", "warphouse", "peer", "its time", "faster")
    for name in options.only or _RACES:
        work, query, peer = _RACES[name]
        path = folder / name / name
        ours = [warphouse(house, "ingest", path), *([warphouse(house, *query)] if query else [])]
        ours += [warphouse(house, "query", "range_times")] * (peer == "nsys")
        # nsys writes indices into its input, and tritonparse reads only files with its own prefix.
        copy = options.folder / "copy" / f"dedicated_log_triton_trace_{name}"
        copy.parent.mkdir(exist_ok=True)
        command = _peer(peer, copy, options)
        our_times, their_times = [], list[float]()
        for turn in turns():  # In turns, so that a slow minute of the host falls on both sides.
            our_times.append(seconds(*ours, repeats=1, before=partial(clear, house)))
            if command and (peer in _QUICK_PEERS or turn % _SLOW_PEER_EVERY == 0):
                their_times.append(seconds(command, repeats=1, before=partial(shutil.copyfile, path, copy)))
        check_ingested(house, path, expected[name])
        if query == _TOP:
            expect(work, sum(each["total_ns"] for each in rows(house, *query)), expected[name][1])
        row(work, *_against(median(our_times), peer, median(their_times) if their_times else None))
        clear(copy.parent)


def _against(ours: float, peer: str, theirs: float | None) -> list[str]:
    if theirs is None:
        return [f"{ours:.2f} s", peer, "skipped: not installed", ""]
    return [f"{ours:.2f} s", peer, f"{theirs:.2f} s", f"{theirs / ours:.2f}×"]


def _steady_trace(folder: Path, megabytes: int) -> None:
    folder.mkdir(parents=True)
    kineto(folder / "kineto.json", megabytes * 10**6, Random(0), pauses=False)


def critical_path(options: Namespace) -> None:
    """From a PyTorch trace of the usual size to the critical path of its steps."""
    megabytes, house = options.mb, options.folder / "warehouse"
    path = made(options.folder / f"steady{megabytes}mb", partial(_steady_trace, megabytes=megabytes)) / "kineto.json"
    ours = [warphouse(house, "ingest", path), warphouse(house, "query", "critical_path")]
    took = seconds(*ours, repeats=3, before=partial(clear, house))
    shares = [each["share_pct"] for each in rows(house, "query", "critical_path")]
    expect("the path's share of a step", round(sum(shares)), 100)
    command = _peer("hta_critical_path", path, options)
    theirs = seconds(command, repeats=1) if command else None
    heading("work", "warphouse", "peer", "its time", "faster")
    row(f"PyTorch trace of {megabytes} MB, critical path", *_against(took, "hta", theirs))


def ingests(options: Namespace) -> None:
    """Each file into a new warehouse."""
    folder, house = options.folder / f"{options.mb}mb", options.folder / "warehouse"
    heading("file", "time", "memory", "once stored")
    for name, totals in grow(folder, options.mb).items():
        path = folder / name / name
        took, peak = measured(warphouse(house, "ingest", path), 3, partial(clear, house))
        check_ingested(house, path, totals)
        row(name, f"{took:.2f} s", f"{peak:,.0f} MB", f"{stored_megabytes(house):.1f} MB")


def growth(options: Namespace) -> None:
    house, sizes = options.folder / "warehouse", (options.mb, 10 * options.mb)
    expected = {size: grow(options.folder / f"{size}mb", size) for size in sizes}
    heading("file", f"{sizes[0]:,} MB", "stored", f"{sizes[1]:,} MB", "time grows", "memory grows")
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
            check_ingested(house, path, expected[size][name])
        small, large = (f"{t:.1f} s, {m:,.0f} MB" for t, m in zip(times, peaks, strict=True))
        row(
            name,
            small,
            f"{stored[0]:.1f} MB",
            large,
            f"{times[1] / times[0]:.2f}×",
            f"{peaks[1] / peaks[0]:.2f}×",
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
    heading("work", "warphouse", "peer", "its time", "faster")
    row("The first answer, with ingest", *_against(first, "nsys-ai", theirs))
    row("Each later answer", *_against(later, "nsys-ai", theirs))


def cores(options: Namespace) -> None:
    """Files of five times the usual size, on 2 workers and on 16."""
    if (os.cpu_count() or 1) < 16:
        print("\nThe part `cores` needs 16 cores, and is skipped.")
        return
    folder, house = options.folder / f"cores{5 * options.mb}mb", options.folder / "warehouse"
    expected = grow(folder, 5 * options.mb, ("timeline.sqlite", "triton.ndjson", "kineto.json", "ncu_raw.csv"))
    heading("file", "2 workers", "16 workers", "faster")
    for name, totals in expected.items():
        ingest = warphouse(house, "ingest", path := folder / name / name)
        few, many = (
            seconds(["env", f"WARPHOUSE_WORKERS={count}", *ingest], repeats=3, before=partial(clear, house))
            for count in (2, 16)
        )
        check_ingested(house, path, totals)
        row(name, f"{few:.1f} s", f"{many:.1f} s", f"{few / many:.1f}×")
