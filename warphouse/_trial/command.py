"""The command `trial`. It parses its own arguments, since a GPU host may lack click."""

import argparse
import math
import shlex
import statistics
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path

from warphouse._record.command import INGEST_NEEDS
from warphouse._trial.description import LAUNCH_FILE
from warphouse._trial.judging import Limits, try_job
from warphouse._trial.results import TRUSTED, UNTRUSTED, Result, ingest_arguments, write_results
from warphouse._wording.terminal import inert, say

_FEWEST_ROUNDS = 10  # With fewer, _STANDARD_ERRORS would cover under 95%.
_STANDARD_ERRORS = 2.5  # As in `compare`.
_COLUMNS = ("variant", "outputs", "registers", "local", "time", "ratio", "noise", "note")
_NUMBERS = range(2, 7)  # The columns that align to the right.


def _parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "warphouse trial", description="Run the variants that `retune` wrote, check their outputs, and time them."
    )
    parser.add_argument("job", type=Path, metavar="JOB", help="a folder that `retune` wrote")
    parser.add_argument("--launch", type=Path, metavar="FILE.json", help=f"the arguments (JOB/{LAUNCH_FILE})")
    parser.add_argument("--rounds", type=int, default=20, metavar="N", help="turns that each variant is timed (20)")
    parser.add_argument("--time-limit", type=float, default=10, metavar="SECONDS", help="a longer launch has hung (10)")
    parser.add_argument("--warehouse", metavar="PATH", help="where to ingest the results")
    options = parser.parse_args(arguments)
    if options.rounds < _FEWEST_ROUNDS:
        parser.error(f"--rounds must be at least {_FEWEST_ROUNDS}, so that the noise can be measured")
    if not 0 < options.time_limit < math.inf:
        parser.error("--time-limit must be above 0")
    return options


def _against(result: Result, original: Result) -> tuple[str, str]:
    """The ratio of the mean times, and its noise, from the ratios within each round."""
    if result is original or result.outputs not in TRUSTED or not result.times_ns or not original.times_ns:
        return "", ""
    logs = [math.log(new / base) for new, base in zip(result.times_ns, original.times_ns, strict=True)]
    noise = _STANDARD_ERRORS * statistics.stdev(logs) / math.sqrt(len(logs))
    return f"{sum(result.times_ns) / sum(original.times_ns):.3f}×", f"{max(noise, 0.001):.1%}"


def _cells(result: Result, original: Result) -> tuple[str, ...]:
    time = f"{statistics.mean(result.times_ns) / 1000:,.1f} µs" if result.times_ns else ""
    registers = "" if result.registers is None else str(result.registers)
    local = "" if result.local_bytes is None else f"{result.local_bytes:,} B"
    return inert(result.label), result.outputs, registers, local, time, *_against(result, original), inert(result.note)


def _print_table(original: Result, results: Sequence[Result]) -> None:
    rows = [_cells(result, original) for result in results]
    widths = [max(map(len, column)) for column in zip(_COLUMNS, *rows, strict=True)]
    print(inert(f"{original.kernel} on {original.gpu}"))
    for row in (_COLUMNS, ["─" * width for width in widths], *rows):
        cells = (cell.rjust(widths[at]) if at in _NUMBERS else cell.ljust(widths[at]) for at, cell in enumerate(row))
        print("  ".join(cells).rstrip(), flush=True)


def trial(arguments: Sequence[str], dispatch: Callable[[list[str]], int]) -> int:
    """Returns the exit status, which is 1 unless every variant is shown to be right."""
    options = _parse(arguments)
    job, limits = options.job, Limits(options.rounds, options.time_limit)
    results = try_job(job, options.launch or job / LAUNCH_FILE, limits)
    for original in (result for result in results if result.outputs == "original"):
        _print_table(original, [result for result in results if result.kernel == original.kernel])
    folder, name = job / "trial", job.resolve().name
    write_results(folder, name, results)
    ingest = ingest_arguments(folder, name) + (["--warehouse", options.warehouse] if options.warehouse else [])
    status = int(any(result.outputs in UNTRUSTED for result in results))
    if all(map(find_spec, INGEST_NEEDS)):
        return dispatch(ingest) or status
    say("This machine lacks the query engines. On one that has them, and the folder, run:")
    print(shlex.join(["warphouse", *ingest]))
    return status
