"""`warphouse record`."""

import argparse
import json
import shlex
import shutil
import sqlite3
import subprocess
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from warphouse._pipeline import TAGS_FILE
from warphouse._pipeline.step_times import UNPROFILED_STEP, check_step_times
from warphouse._record import measuring, timeline
from warphouse._record.profilers import (
    ORIGINALS,
    TIMELINE_TOOLS,
    TOOLS,
    Profiling,
    Request,
    UnavailableError,
    plan,
    written,
)
from warphouse._record.running import run
from warphouse._record.scrubbing import scrub_nsys_export
from warphouse._record.splitting import read_ranks, split_by_rank
from warphouse._wording.masking import COMMAND_TAG, masked_command, masked_tags
from warphouse._wording.terminal import say
from warphouse.errors import UsageError

INGEST_NEEDS = ("click", "duckdb", "msgspec", "numpy", "pyarrow", "xxhash")
_SECONDS_FOR_A_PASS = 900
_SECONDS_FOR_A_REPLAY = 10  # About three times what a launch of a Llama model takes.
_SECONDS_FOR_AN_EXPORT = 3600
_REPLAY_LINE = b"==PROF== Profiling "


def _parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "warphouse record", description="Run a command once under each installed profiler, and ingest the result."
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new folder; the run takes its name")
    parser.add_argument("--tag", action="append", default=[], metavar="K=V", help="a tag; repeat for more")
    parser.add_argument("--tool", action="append", choices=TOOLS, help="use only this one; repeat for more")
    parser.add_argument("--ncu-launches", type=int, default=100, metavar="N", help="most launches to replay (100)")
    parser.add_argument("--profiler-api", action="store_true", help="the Nsight tools wait for cudaProfilerStart")
    parser.add_argument("--stacks", action="store_true", help="record Python stacks and modules; slows the host")
    parser.add_argument("--memory", action="store_true", help="also save a snapshot of PyTorch's allocator")
    parser.add_argument("--lock-clocks", action="store_true", help="let Nsight Compute hold the base clocks")
    parser.add_argument(
        "--time-limit",
        type=int,
        metavar="SECONDS",
        help=f"for each pass ({_SECONDS_FOR_A_PASS}, and {_SECONDS_FOR_A_REPLAY} more for each launch to replay)",
    )
    parser.add_argument("--dry-run", action="store_true", help="print the commands, and run none")
    parser.add_argument("--warehouse", metavar="PATH")
    parser.add_argument("command", nargs=argparse.REMAINDER, metavar="-- COMMAND")
    options = parser.parse_args(arguments)
    options.command = options.command[options.command[:1] == ["--"] :]
    if not options.command or options.ncu_launches < 1 or not all("=" in tag[1:] for tag in options.tag):
        parser.error("give a command after --, K=V to --tag, and at least 1 to --ncu-launches")
    if options.time_limit is not None and options.time_limit < 1:
        parser.error("give at least 1 to --time-limit")
    return options


def _answer(*command: str) -> str:
    with suppress(OSError, subprocess.SubprocessError):
        return subprocess.run(command, capture_output=True, text=True, check=True, timeout=30).stdout.strip()
    return ""


def _tags(options: argparse.Namespace) -> dict[str, str]:
    gpus = _answer("nvidia-smi", "--query-gpu=name", "--format=csv,noheader").splitlines()
    found = {
        COMMAND_TAG: masked_command(options.command),
        "gpu": ", ".join(dict.fromkeys(gpus)),
        "commit": _answer("git", "rev-parse", "HEAD"),
    }
    found["dirty"] = "true" if _answer("git", "status", "--porcelain", "--untracked-files=no") else ""
    given = masked_tags(dict(tag.split("=", 1) for tag in options.tag))
    check_step_times([given])
    if all(map(find_spec, INGEST_NEEDS)):  # Otherwise the ingest on another machine checks it.
        from warphouse._pipeline.step_patterns import check_patterns

        check_patterns([given])
    return {key: value for key, value in found.items() if value} | given


def _has_only_warnings(path: Path) -> bool:
    """Nsight Compute's source page is such a file when no kernel was compiled with line information."""
    with path.open("rb") as lines:
        return all(line.startswith(b"==WARNING==") or line.isspace() for line in lines)


def _scrub(export: Path) -> None:
    try:
        scrub_nsys_export(export)
    except sqlite3.Error as error:
        kept = export.rename(export.parent / ORIGINALS / export.name)
        say(f"nsys: could not take the command and the environment out of the export ({error}), so it is now {kept}")


def _attempt(name: str, command: list[str], profiling: Profiling, log: Path, seconds: int) -> int | None:
    earlier_bytes = log.stat().st_size if log.exists() else 0

    def report(elapsed: int) -> None:
        progress = f"{name}: still running after {elapsed} s of at most {seconds}"
        if profiling.replays:
            replayed = log.read_bytes().count(_REPLAY_LINE, earlier_bytes)
            progress += f", at launch {replayed} of at most {profiling.replays}"
        say(progress)

    return run(command, profiling.environment, log, seconds, report)


def _export(tool: str, profiling: Profiling, log: Path) -> None:
    def report(elapsed: int) -> None:
        say(f"{tool}: still exporting after {elapsed} s")

    for command, target in profiling.exports:
        say(f"{tool}: exporting {target.name}")
        printed = None if str(target) in command else target
        if run(command, {}, log, _SECONDS_FOR_AN_EXPORT, report, printed) != 0:
            target.unlink(missing_ok=True)
            say(f"{tool}: could not export {target.name}")
        elif target.suffix == ".sqlite":
            _scrub(target)
        elif target.suffix == ".csv" and _has_only_warnings(target):
            kept = target.rename(log.with_name(target.name))
            say(f"{tool}: had nothing for {target.name}; its warnings are in {kept}")
        elif profiling.ranks and profiling.ranks.exists():
            split_by_rank(target, read_ranks(profiling.ranks))


def _has_launch(path: Path) -> bool:
    # Nsight Compute writes a report only when it has replayed a launch, and tritonparse a log only when Triton runs.
    if path.suffix == ".csv" or path.is_dir():
        return True
    return timeline.nsys_has_launch(path) if path.suffix == ".sqlite" else timeline.trace_has_launch(path)


def _say_failure(name: str, status: int | None, seconds: int, log: Path, is_usable: bool) -> None:
    last = "".join(log.read_text(errors="replace").strip().splitlines()[-1:])[:200]
    cause = f"failed with exit status {status}"
    if status is None:
        cause = f"stopped after {seconds} s, which --time-limit can raise"
    outcome = "kept what it wrote, which may lack the end" if is_usable else "it wrote nothing usable"
    say(f"{name}: {cause}; {outcome}. {log} ends: {last!r}")


def _profile(tool: str, name: str, profiling: Profiling, log: Path, time_limit: int | None) -> bool:
    """Runs one pass, and returns whether it recorded a launch."""
    seconds = time_limit or _SECONDS_FOR_A_PASS + _SECONDS_FOR_A_REPLAY * profiling.replays
    for number, attempt in enumerate(profiling.attempts):
        say(f"{name}: {'trying again without the extra metrics' if number else 'running'}, for at most {seconds} s")
        status = _attempt(name, attempt, profiling, log, seconds)
        if status in (0, None) or written(profiling.product):
            break
    files = written(profiling.product)
    if files and profiling.exports:
        _export(tool, profiling, log)
        files = [path for _, target in profiling.exports for path in written(target)]
    idle = [path for path in files if not _has_launch(path)]
    has_launch = len(idle) < len(files)
    if status != 0 or not files:
        _say_failure(name, status, seconds, log, has_launch)
    elif idle:
        say(f"{name}: {'' if has_launch else 'failed: '}no launch is in {', '.join(path.name for path in idle)}")
    if not has_launch:  # An empty timeline must not stand in for another tool's.
        for path in idle:
            path.rename(log.with_name(path.name))
    return has_launch


def _mark_steps(profiling: Profiling, log: Path, time_limit: int | None) -> list[Path]:
    """Runs the pass without a profiler, and returns each worker's file of marks."""
    seconds = time_limit or _SECONDS_FOR_A_PASS
    say(f"plain: running without a profiler, for at most {seconds} s")
    status = _attempt("plain", profiling.attempts[0], profiling, log, seconds)
    if status == 0 and (marks := written(profiling.product)):
        return marks
    measuring.say_unset(f"the pass {'ran out of time' if status is None else 'failed'}. Its output is in {log}")
    return []


def _ran_out_of_memory(out: Path) -> bool:
    """snapshots.py leaves such a file for each process in which an allocation failed."""
    return any((out / ORIGINALS).glob("memory*.failed"))


def _save_snapshots(profiling: Profiling, log: Path, time_limit: int | None) -> bool:
    """Runs the pass that watches the allocator, and returns whether it left a snapshot."""
    seconds = time_limit or _SECONDS_FOR_A_PASS
    say(f"memory: running, for at most {seconds} s")
    status = _attempt("memory", profiling.attempts[0], profiling, log, seconds)
    has_snapshot = bool(written(profiling.product))
    if has_snapshot and _ran_out_of_memory(profiling.product.parent):
        say(f"memory: the program ran out of memory{', and went on' if status == 0 else ''}. Its output is in {log}")
    elif status != 0:
        _say_failure("memory", status, seconds, log, has_snapshot)
    elif not has_snapshot:
        say("memory: failed: the program did not use a GPU through PyTorch")
    return has_snapshot


def _chosen_tools(options: argparse.Namespace) -> list[str]:
    chosen = set(options.tool or (tool for tool in TOOLS if tool != "memory"))
    if options.memory:
        chosen.add("memory")
    return [tool for tool in TOOLS if tool in chosen]


def _point_to_failure(out: Path, where: Sequence[str]) -> None:
    if _ran_out_of_memory(out):
        query = ["warphouse", "query", "out_of_memory", "--param", f"run={out.name}", *where]
        say(f"To see why the program ran out of memory: {shlex.join(query)}")


def _check_needed(tool: str, options: argparse.Namespace, done: Sequence[str]) -> None:
    if tool == "proton" and "torch" in done and not options.tool:
        raise UnavailableError("the PyTorch profiler gives the same timeline, with launch shapes")
    if tool == "plain" and any(tag.startswith(f"{UNPROFILED_STEP}=") for tag in options.tag):
        raise UnavailableError(f"you gave the tag {UNPROFILED_STEP}")
    if tool == "plain" and not any(each in done for each in TIMELINE_TOOLS):
        raise UnavailableError("there is no timeline whose steps it could time")


def _print_plan(profiling: Profiling) -> None:
    settings = [f"{name}={shlex.quote(value)}" for name, value in profiling.environment.items()]
    print(*settings, shlex.join(profiling.attempts[0]))
    for command, target in profiling.exports:
        print(shlex.join(command) + ("" if str(target) in command else f" > {shlex.quote(str(target))}"))


def record(arguments: Sequence[str], dispatch: Callable[[list[str]], int]) -> int:
    """Returns the exit status. `dispatch` runs another command of warphouse."""
    options = _parse(arguments)
    done: list[str] = []
    marks: list[Path] = []
    out = options.out.absolute()
    if not shutil.which(options.command[0]):
        raise UsageError(f"{options.command[0]} is not a program. For a script, write `-- python {options.command[0]}`")
    if not options.dry_run:
        if out.exists() and (not out.is_dir() or any(out.iterdir())):
            raise UsageError(f"{out} is not empty. Give --out a new folder")
        tags = _tags(options)
        (out / ORIGINALS).mkdir(parents=True)
        (out / TAGS_FILE).write_text(json.dumps({"tags": tags}, indent=1) + "\n")
    request = Request(
        options.command, out, options.ncu_launches, options.lock_clocks, options.profiler_api, options.stacks
    )
    for tool in _chosen_tools(options):
        try:
            _check_needed(tool, options, done)
            passes = plan(tool, request)
        except UnavailableError as reason:
            say(f"{tool}: skipped, because {reason}")
            continue
        log = out / ORIGINALS / f"{tool}.log"
        for number, profiling in enumerate(passes, 1):
            name = f"{tool}, pass {number} of {len(passes)}" if len(passes) > 1 else tool
            if options.dry_run:
                _print_plan(profiling)
                done.append(tool)
            elif tool == "plain":
                marks = _mark_steps(profiling, log, options.time_limit)
            elif tool == "memory":
                if _save_snapshots(profiling, log, options.time_limit):
                    done.append(tool)
            elif _profile(tool, name, profiling, log, options.time_limit):
                done.append(tool)
    if not done and not options.dry_run:
        say(
            "error: no profiler recorded a launch. Check that the command runs kernels on a GPU. If it starts other "
            "processes to run them, give its torchrun, accelerate or mpirun line as the command, or put nsys on PATH"
        )
        raise SystemExit(1)
    where = ["--warehouse", options.warehouse] if options.warehouse else []
    ingest = ["ingest", str(out), *where]
    if not options.dry_run and all(map(find_spec, INGEST_NEEDS)):
        status = dispatch(ingest)
        if marks and status == 0:
            measuring.set_tag(out, marks, options.warehouse)
        _point_to_failure(out, where)
        return status
    if marks:
        measuring.suggest_tag(marks)
    if not options.dry_run:
        say("This machine lacks the query engines. On one that has them, and the folder, run:")
    print(shlex.join(["warphouse", *ingest]))
    _point_to_failure(out, where)
    return 0
