"""Queries and exports at the shapes of real programs, each at a usual size and at ten times that."""

import sys
from argparse import Namespace
from functools import partial
from pathlib import Path

import loads
from measure import (
    clear,
    expect,
    heading,
    in_turns,
    made,
    measured,
    once,
    output,
    row,
    rows,
    seconds,
    warphouse,
)

from warphouse.queries._library import definitions

_MODEL = Path(__file__).parent.parent / "examples" / "llama-stacks"


def _start_up(house: Path) -> float:
    return seconds(warphouse(house, "sql", "SELECT 1"), repeats=7)


def _profiled_program(folder: Path, scale: int, salt: int) -> None:
    launches = loads.program(20_000 * scale, 500, salt)
    loads.torch_trace(folder / "trace.json", launches)
    loads.full_counters(folder / "raw.csv", launches[: 2000 * scale])


def counters(options: Namespace) -> None:
    """2,000 launches with every counter, in a timeline of 20,000 with 500 names."""
    house, out = options.folder / "warehouse", options.folder / "out"
    commands = {
        "`overview`": ("query", "overview", "--param", "run=a"),
        "`compare`": ("compare", "a", "b"),
        "`report`": ("report", "a", "--output", options.folder / "report.html"),
        "`export`": ("export", "a", "--out", out),
    }
    cells: dict[str, list[str]] = {name: [] for name in commands}
    for scale in (1, 10):
        runs = [
            made(options.folder / f"counters{scale}" / run, partial(_profiled_program, scale=scale, salt=salt))
            for salt, run in enumerate("ab")
        ]
        clear(house)
        output(warphouse(house, "ingest", *runs))
        joined = "SELECT count(*) AS n, count(counters_record_id) >= $least AS joined FROM launches WHERE run = 'a'"
        found = rows(house, "sql", joined, "--param", f"least={1900 * scale}")
        expect("the launches", found, [{"n": 20_000 * scale, "joined": True}])
        for name, command in commands.items():
            took, peak = measured(warphouse(house, *command), 1, partial(clear, out))
            if scale == 1:
                timing = once(warphouse(house, *command), before=partial(clear, out))
                start_up, took = in_turns(once(warphouse(house, "sql", "SELECT 1")), timing)
                cells[name] += [f"{took:.2f} s", f"{took / start_up:.2f}×", f"{peak:,.0f} MB"]
            else:
                cells[name] += [f"{took:.1f} s", f"{peak:,.0f} MB"]
    heading("command", "time", "start-ups", "memory", "time at ten times the size", "its memory")
    for name, figures in cells.items():
        row(name, *figures)


def _ranks(folder: Path, count: int) -> None:
    for rank in range(count):
        loads.torch_trace(folder / f"rank{rank}.json", loads.program(400, 20, rank), rank)


def _deep_stacks(folder: Path, count: int) -> None:
    loads.torch_trace(folder / "trace.json", loads.program(count, 20), depth=40)


def scaling(options: Namespace) -> None:
    house, out = options.folder / "warehouse", options.folder / "out"

    def ingest(run: Path) -> tuple[float, float]:
        return measured(warphouse(house, "ingest", run, "--run", "r"), 1, partial(clear, house))

    def report(work: str, figures: list[tuple[float, float]]) -> None:
        cells = [f"{took:.1f} s, {peak:,.0f} MB" for took, peak in figures]
        row(work, *cells, f"{figures[1][0] / figures[0][0]:.2f}×")

    heading("work", "usual", "larger", "time grows")
    grids, stacks, traces, exports = [], [], [], []
    for count in (4000, 40_000):
        grids.append(ingest(made(options.folder / f"grids{count}", partial(loads.many_grids, count=count))))
        expect("the builds", rows(house, "sql", "SELECT count(triton_record_id) AS n FROM launches"), [{"n": count}])
        stacks.append(ingest(made(options.folder / f"stacks{count}", partial(_deep_stacks, count=count))))
        expect("the frames", rows(house, "sql", "SELECT count(*) AS n FROM python_calls"), [{"n": 40 * count}])
    report("Ingest and join, 4,000 → 40,000 grids of one kernel", grids)
    report("Ingest, 4,000 → 40,000 launches under 40 Python frames each", stacks)
    for count in (64, 512):
        ingest(made(options.folder / f"ranks{count}", partial(_ranks, count=count)))
        traces.append(measured(warphouse(house, "trace", "r", "--output", options.folder / "trace.json"), 1))
        exports.append(measured(warphouse(house, "export", "r", "--out", out), 1, partial(clear, out)))
    report("`trace`, 64 → 512 ranks", traces)
    report("`export`, 64 → 512 ranks", exports)


def model(options: Namespace) -> None:
    """Every named query that needs only a run, on a whole model."""
    clear(house := options.folder / "warehouse")
    output(warphouse(house, "ingest", options.model or _MODEL, "--run", "model"))
    start_up, ratios = _start_up(house), {}
    for name, query in definitions().items():
        if any(each.default is None and each.name != "run" for each in query.parameters):
            continue
        try:
            ratios[name] = seconds(warphouse(house, "query", name), repeats=3) / start_up
        except SystemExit as refusal:
            if " needs " not in str(refusal):
                sys.exit(str(refusal))
    slow = sorted((name for name in ratios if ratios[name] > 2), key=lambda name: -ratios[name])
    heading("start-up", "queries within 2× of it", "the others")
    row(
        f"{start_up:.2f} s",
        f"{len(ratios) - len(slow)} of {len(ratios)}",
        ", ".join(f"`{n}` {ratios[n]:.1f}×" for n in slow),
    )
