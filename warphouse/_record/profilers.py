"""The commands that profile a program, with the options that make their files join."""

import os
import re
import shutil
import sqlite3
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from warphouse._record import timeline
from warphouse._record.launchers import split_python, workers_python
from warphouse._record.selection import Pass, select
from warphouse._wording.terminal import say

# The first warms the compilers' caches for the rest. "plain" is the pass without a profiler.
TOOLS = ("tritonparse", "nsys", "torch", "proton", "plain", "memory", "ncu")
TIMELINE_TOOLS = ("nsys", "torch", "proton")
ORIGINALS = ".originals"  # Reports for the GUIs, and logs. Ingest skips dot-folders.
_CHANNELS = Path(__file__).parent.parent / "_export" / "sql" / "channels.sql"
# tritonparse sees Inductor's kernels only when they compile in the process and launch through Triton.
_INDUCTOR = {
    "TORCHINDUCTOR_COMPILE_THREADS": "1",
    "TORCHINDUCTOR_USE_STATIC_CUDA_LAUNCHER": "0",
    "TORCHINDUCTOR_RUN_JIT_POST_COMPILE_HOOK": "1",
    "TORCHINDUCTOR_FX_GRAPH_CACHE": "0",
}
_NSYS_TIMELINE = "timeline.sqlite"
_TORCH_TIMELINE = "torch.json"
_NSYS_OPTIONS = ("-t", "cuda,nvtx", "-s", "none", "--cpuctxsw=none", "--cuda-graph-trace=node", "-f", "true")
_NCU_OPTIONS = ("--set", "full", "--import-source", "yes", "--nvtx", "--target-processes", "all", "-f")
_NCU_PAGES = {
    "raw": ("raw", "--print-units", "base"),
    "details": ("details",),
    "sass": ("source", "--print-source", "sass"),
    "source": ("source", "--print-source", "cuda,sass"),
}
_IN_PROCESS = {
    "tritonparse": ("tritonparse", "triton"),
    "torch": ("torch", _TORCH_TIMELINE),
    "proton": ("triton", "proton.chrome_trace"),
    "plain": ("torch", f"{ORIGINALS}/marks.json"),
    "memory": ("torch", "memory.pickle"),
}


class Request(NamedTuple):
    command: Sequence[str]
    out: Path
    ncu_launches: int
    lock_clocks: bool
    profiler_api: bool
    stacks: bool = False


class Profiling(NamedTuple):
    attempts: list[list[str]]  # Each is tried if the one before failed.
    product: Path
    environment: Mapping[str, str] = {}
    exports: Sequence[tuple[list[str], Path]] = ()  # A command, and the file for what it prints, if it makes none.
    replays: int = 0  # The most launches that Nsight Compute replays.
    ranks: Path | None = None  # Where each worker notes its process and its rank.


class UnavailableError(Exception):
    pass


def _program(name: str) -> str:
    if not (found := shutil.which(name)):
        raise UnavailableError(f"{name} is not on PATH")
    return found


def written(product: Path) -> list[Path]:
    """The product, or each worker's own, such as torch.rank0.json for torch.json, unless it is empty."""
    paths = [product, *sorted(product.parent.glob(f"{product.stem}.*{product.suffix}"))]
    return [path for path in paths if any(each.is_file() and each.stat().st_size for each in (path, *path.rglob("*")))]


def _require(python: Sequence[str], package: str) -> None:
    probe = f"import importlib.util, sys; sys.exit(not importlib.util.find_spec({package!r}))"
    if subprocess.run([*python, "-c", probe], capture_output=True, check=False).returncode:
        raise UnavailableError(f"{python[0]} has no {package}")


def _for_workers(**settings: str) -> dict[str, str]:
    """The environment in which each Python process runs startup/sitecustomize.py, with these settings."""
    search_path = [str(Path(__file__).with_name("startup")), os.environ.get("PYTHONPATH")]
    return {"PYTHONPATH": os.pathsep.join(filter(None, search_path)), **settings}


def _in_process(tool: str, request: Request) -> Profiling:
    package, name = _IN_PROCESS[tool]
    product = request.out / name
    mode = "torch_stacks" if tool == "torch" and request.stacks else tool
    environment = _INDUCTOR if tool == "tritonparse" else {}
    if python := workers_python(request.command):
        command = list(request.command)
        environment = environment | _for_workers(WARPHOUSE_RECORD_TOOL=mode, WARPHOUSE_RECORD_OUT=str(product))
    elif found := split_python(request.command):
        python, program = found
        command = [*python, str(Path(__file__).with_name("inside.py")), mode, str(product), *program]
    else:
        raise UnavailableError("the command is not a Python program")
    _require(python, package)
    return Profiling([command], product, environment)


def _literal(path: Path) -> str:
    """Both Nsight tools expand % in the name of their report."""
    return str(path).replace("%", "%%")


def _nsys(request: Request) -> Profiling:
    nsys = _program("nsys")
    report = request.out / ORIGINALS / "timeline.nsys-rep"
    database = request.out / _NSYS_TIMELINE
    base = [nsys, "profile", *_NSYS_OPTIONS, "-o", _literal(report.with_suffix(""))]
    if request.profiler_api:
        base += ["-c", "cudaProfilerApi", "--capture-range-end=stop"]  # By default, the stop kills the program.
    metrics = [
        "--gpu-metrics-devices=cuda-visible",
        f"--gpu-metrics-frequency={100_000 if request.profiler_api else 10_000}",
    ]
    export = [nsys, "export", "--type", "sqlite", "--force-overwrite", "true", "--output", str(database), str(report)]
    # NCCL's message sizes are in binary payloads, which not every version can export.
    usage = subprocess.run([nsys, "export", "--help"], capture_output=True, check=False).stdout
    if b"--include-blobs" in usage:
        export.insert(-1, "--include-blobs=true")
    attempts = [[*base, *metrics, *request.command], [*base, *request.command]]
    return Profiling(attempts, report, exports=[(export, database)])


def _recorded_launches(request: Request) -> list[timeline.Launch]:
    """The launches that Nsight Compute will meet, if an earlier tool has shown them."""
    launches = []
    try:
        for path in written(request.out / _NSYS_TIMELINE):
            launches += timeline.nsys_launches(path)
    except sqlite3.Error as error:
        say(f"ncu: cannot choose launches from {_NSYS_TIMELINE}: {error}")
    if launches or request.profiler_api:  # The PyTorch profiler does not wait for cudaProfilerStart.
        return launches
    for process, path in enumerate(written(request.out / _TORCH_TIMELINE)):
        try:
            launches += timeline.torch_launches(path, process)
        except (ValueError, KeyError) as error:
            say(f"ncu: cannot choose launches from {path.name}: {error}")
    return launches


def _ncu_pass(ncu: str, request: Request, chosen: Pass, suffix: str) -> Profiling:
    report = request.out / ORIGINALS / f"report{suffix}.ncu-rep"
    base = [ncu, *_NCU_OPTIONS, "-o", _literal(report), "--clock-control", "base" if request.lock_clocks else "none"]
    base += ["--launch-count", str(chosen.launches), *chosen.filters]
    if request.profiler_api:
        base += ["--profile-from-start", "off"]
    channels = dict(reversed(re.findall(r"\('([^']+)', 'metric', '([^']+)'", _CHANNELS.read_text(encoding="utf-8"))))
    exports = [
        ([ncu, "-i", str(report), "--csv", "--page", *page], request.out / f"ncu{suffix}_{name}.csv")
        for name, page in _NCU_PAGES.items()
    ]
    attempts = [[*base, "--metrics", ",".join(channels.values()), *request.command], [*base, *request.command]]
    ranks = report.with_suffix(".ranks")
    environment = _for_workers(WARPHOUSE_RECORD_RANKS=str(ranks)) if workers_python(request.command) else {}
    return Profiling(attempts, report, environment, exports, chosen.launches, ranks)


def _ncu(request: Request) -> list[Profiling]:
    ncu = _program("ncu")
    passes = select(_recorded_launches(request), request.ncu_launches)
    return [_ncu_pass(ncu, request, chosen, str(at + 1) if at else "") for at, chosen in enumerate(passes)]


def plan(tool: str, request: Request) -> list[Profiling]:
    """Each run of the program that the tool needs."""
    if tool in _IN_PROCESS:
        return [_in_process(tool, request)]
    return [_nsys(request)] if tool == "nsys" else _ncu(request)
