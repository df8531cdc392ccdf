"""The commands that profile a program, with the options that make their files join."""

import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

TOOLS = ("tritonparse", "nsys", "torch", "proton", "ncu")  # The first warms the compilers' caches for the rest.
ORIGINALS = ".originals"  # Reports for the GUIs, and logs. Ingest skips dot-folders.
_CHANNELS = Path(__file__).parent.parent / "_export" / "sql" / "channels.sql"
# tritonparse sees Inductor's kernels only when they compile in the process and launch through Triton.
_INDUCTOR = {
    "TORCHINDUCTOR_COMPILE_THREADS": "1",
    "TORCHINDUCTOR_USE_STATIC_CUDA_LAUNCHER": "0",
    "TORCHINDUCTOR_RUN_JIT_POST_COMPILE_HOOK": "1",
    "TORCHINDUCTOR_FX_GRAPH_CACHE": "0",
}
_IN_PROCESS = {
    "tritonparse": ("tritonparse", "triton"),
    "torch": ("torch", "torch.json"),
    "proton": ("triton", "proton.chrome_trace"),
}


class Request(NamedTuple):
    command: Sequence[str]
    out: Path
    ncu_launches: int
    lock_clocks: bool
    profiler_api: bool


class Profiling(NamedTuple):
    attempts: list[list[str]]  # Each is tried if the one before failed.
    product: Path
    environment: Mapping[str, str] = {}
    exports: Sequence[tuple[list[str], Path]] = ()  # A command, and the file for what it prints, if it makes none.


class UnavailableError(Exception):
    pass


def _program(name: str) -> str:
    if not (found := shutil.which(name)):
        raise UnavailableError(f"{name} is not on PATH")
    return found


def _split_python(command: Sequence[str]) -> tuple[list[str], list[str]]:
    """The interpreter with its options, and the program with its arguments."""
    if re.fullmatch(r"python[\d.]*t?", Path(command[0]).name):
        at = 1
        while at < len(command) and command[at].startswith("-") and command[at] not in ("-m", "-c"):
            at += 2 if command[at] in ("-W", "-X") else 1
        if at < len(command):
            return list(command[:at]), list(command[at:])
    with suppress(OSError), Path(script := shutil.which(command[0]) or command[0]).open("rb") as stream:
        if (line := stream.readline(512)).startswith(b"#!") and b"python" in line:
            return line[2:].decode().split(), [script, *command[1:]]
    raise UnavailableError("the command is not a Python program")


def _in_process(tool: str, request: Request) -> Profiling:
    (python, program), (package, name) = _split_python(request.command), _IN_PROCESS[tool]
    probe = f"import importlib.util, sys; sys.exit(not importlib.util.find_spec({package!r}))"
    if subprocess.run([*python, "-c", probe], capture_output=True, check=False).returncode:
        raise UnavailableError(f"{python[0]} has no {package}")
    command = [*python, str(Path(__file__).with_name("inside.py")), tool, str(request.out / name), *program]
    return Profiling([command], request.out / name, _INDUCTOR if tool == "tritonparse" else {})


def _literal(path: Path) -> str:
    """Both Nsight tools expand % in the name of their report."""
    return str(path).replace("%", "%%")


def _nsys(request: Request) -> Profiling:
    nsys, report, database = (
        _program("nsys"),
        request.out / ORIGINALS / "timeline.nsys-rep",
        request.out / "timeline.sqlite",
    )
    base = [
        nsys,
        "profile",
        "-t",
        "cuda,nvtx",
        "-s",
        "none",
        "--cpuctxsw=none",
        "--cuda-graph-trace=node",
        "-f",
        "true",
    ]
    base += ["-o", _literal(report.with_suffix("")), *["-c", "cudaProfilerApi"] * request.profiler_api]
    metrics = [
        "--gpu-metrics-devices=cuda-visible",
        f"--gpu-metrics-frequency={100_000 if request.profiler_api else 10_000}",
    ]
    export = [nsys, "export", "--type", "sqlite", "--force-overwrite", "true", "--output", str(database), str(report)]
    return Profiling(
        [[*base, *metrics, *request.command], [*base, *request.command]], report, exports=[(export, database)]
    )


def _ncu(request: Request, launches: int | None) -> Profiling:
    ncu, report = _program("ncu"), request.out / ORIGINALS / "report.ncu-rep"
    base = [
        ncu,
        "--set",
        "full",
        "--import-source",
        "yes",
        "--nvtx",
        "--target-processes",
        "all",
        "-f",
        "-o",
        _literal(report),
    ]
    base += ["--clock-control", "base" if request.lock_clocks else "none", "--launch-count", str(request.ncu_launches)]
    base += ["--profile-from-start", "off"] * request.profiler_api
    if launches is None or launches > request.ncu_launches:
        base += ["--kernel-name-base", "mangled", "--kernel-id", ":::1"]  # Spend the allowance on one launch of each.
    channels = dict(reversed(re.findall(r"\('([^']+)', 'metric', '([^']+)'", _CHANNELS.read_text(encoding="utf-8"))))
    pages = {
        "raw": ["raw", "--print-units", "base"],
        "details": ["details"],
        "sass": ["source", "--print-source", "sass"],
    }
    pages["source"] = ["source", "--print-source", "cuda,sass"]
    exports = [
        ([ncu, "-i", str(report), "--csv", "--page", *page], request.out / f"ncu_{name}.csv")
        for name, page in pages.items()
    ]
    attempts = [[*base, "--metrics", ",".join(channels.values()), *request.command], [*base, *request.command]]
    return Profiling(attempts, report, exports=exports)


def plan(tool: str, request: Request, launches: int | None) -> Profiling:
    """`launches` is how many the program has, where an earlier tool has shown that."""
    if tool in _IN_PROCESS:
        return _in_process(tool, request)
    return _nsys(request) if tool == "nsys" else _ncu(request, launches)
