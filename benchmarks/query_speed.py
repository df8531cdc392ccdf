"""Queries on a long run, work in a warehouse of many runs, and start-up."""

import json
import sys
from argparse import Namespace
from functools import partial
from itertools import count
from pathlib import Path

import duckdb
from grow import grow, long_run
from measure import (
    Command,
    clear,
    expect,
    heading,
    in_turns,
    made,
    measured,
    median_seconds,
    output,
    row,
    rows,
    seconds,
    turns,
    warphouse,
)

import warphouse as api

_EXAMPLE = Path(__file__).parent.parent / "examples" / "layer-baseline"
_OVER_TIME = (
    "step_times",
    "step_bounds",
    "step_breakdown",
    "idle_gaps",
    "idle_causes",
    "stream_overlap",
    "time_breakdown",
)
_OVER_EVERY_LAUNCH = ("timeline_bins", "counter_bins", "fusion_candidates")  # The slowest of the other queries.
_HASH = "import sys, xxhash, hashlib\nfor p in sys.argv[1:]: hashlib.file_digest(open(p, 'rb'), xxhash.xxh3_128)"


def _compare(what: str, ours: float, against: str, theirs: float) -> None:
    row(what, f"{ours:.2f} s", against, f"{theirs:.2f} s", f"{ours / theirs:.2f}×")


def _heading() -> None:
    heading("work", "time", "against", "its time", "ratio")


def _long_input(folder: Path, launches: int, salt: int) -> None:
    totals = long_run(folder, launches, salt)
    folder.with_suffix(".json").write_text(json.dumps(totals))


def long(options: Namespace) -> None:
    folder = options.folder / f"long{options.launches}"
    run = made(folder / "a", partial(_long_input, launches=options.launches, salt=1))
    launches, total = json.loads(run.with_suffix(".json").read_text())
    house, bare = folder / "warehouse", folder / "bare.parquet"
    took, peak = measured(warphouse(house, "ingest", run), 1, partial(clear, house))
    joined = rows(house, "sql", "SELECT count(*) AS n, count(ncu_record_id) / n > 0.99 AS joined FROM launches")
    expect("launches with counters", joined, [{"n": launches, "joined": True}])
    stepped = rows(house, "sql", "SELECT sum(launches) AS n FROM steps")
    expect("launches in steps", stepped, [{"n": launches}])
    plain = f"SELECT kernel_name, sum(duration_ns) FROM '{bare}' GROUP BY ALL"
    heading(f"work on {launches:,} launches", "time", "over the plain total", "memory")
    row("Ingest", f"{took:.0f} s", "", f"{peak:,.0f} MB")
    with api.open(house).connect() as connection, duckdb.connect() as stock:
        connection.execute(f"COPY (SELECT kernel_name, start_ns, duration_ns FROM launches) TO '{bare}'")
        expect("top_kernels", connection.sql("SELECT sum(total_ns) FROM top_kernels('a')").fetchall(), [(total,)])
        busy = [connection.sql(f"SELECT sum(busy_ns) FROM bins('a', {count})").fetchall() for count in (512, 511)]
        expect("the busy time", *busy)
        stock.execute("SET enable_progress_bar = false")
        base = median_seconds(lambda: stock.execute(plain).fetchall(), 7)
        row("The plain total, the query alone", f"{base:.2f} s", "", "")
        for call in ("top_kernels('a')", "bins('a', 512)"):
            took = median_seconds(lambda call=call: connection.execute(f"FROM {call}").fetchall(), 7)  # type: ignore[misc]
            row(f"`{call}`, the query alone", f"{took:.2f} s", f"{took / base:.2f}×", "")
    base = seconds([sys.executable, "-c", f"import duckdb; duckdb.execute({plain!r}).fetchall()"])
    row("The plain total, as a process", f"{base:.2f} s", "", "")
    for name in _OVER_TIME:
        took, peak = measured(warphouse(house, "query", name, "--format", "csv"), 1)
        row(f"`{name}`", f"{took:.1f} s", f"{took / base:.2f}×", f"{peak:,.0f} MB")
    for name in _OVER_EVERY_LAUNCH:
        took, peak = measured(warphouse(house, "query", name, "--format", "csv"), 1)
        row(f"`{name}`", f"{took:.1f} s", "", f"{peak:,.0f} MB")
    took, peak = measured(warphouse(house, "report", "a", "--output", folder / "report.html"), 1)
    row("`report`", f"{took:.0f} s", "", f"{peak:,.0f} MB")
    other = made(folder / "b", partial(_long_input, launches=options.launches, salt=2))
    took, peak = measured(warphouse(house, "ingest", run, other), 1, partial(clear, house))
    row("Ingest of two such runs at once", f"{took:.0f} s", "", f"{peak:,.0f} MB")
    expect("compare", {each["verdict"] for each in rows(house, "compare", "a", "b")}, {"same"})
    took, peak = measured(warphouse(house, "compare", "a", "b"), 1)
    row("`compare` of the two", f"{took:.1f} s", "", f"{peak:,.0f} MB")
    took, peak = measured(warphouse(house, "compare", "a", "b", "--step-ratio", 1), 1)
    row("The same with `--step-ratio`", f"{took:.0f} s", "", f"{peak:,.0f} MB")


def runs(options: Namespace) -> None:
    clear(folder := options.folder / "runs")
    folder.mkdir(parents=True)
    numbers, times = count(), []

    def new_run() -> Path:
        (path := folder / f"run{next(numbers)}").symlink_to(_EXAMPLE)
        return path

    for size in (10, options.runs):
        house, first = folder / f"warehouse{size}", new_run()
        api.open(house).ingest(first)
        for start in range(1, size, 10):
            api.open(house).ingest(*(new_run() for _ in range(min(10, size - start))))
        expect("the runs", rows(house, "sql", "SELECT count(*) AS n FROM launches"), [{"n": 40 * size}])
        times.append(
            [
                seconds(warphouse(house, "query", name, "--param", f"run={first.name}"))
                for name in ("top_kernels", "overview")
            ]
        )
        times[-1].append(median_seconds(lambda house=house: output(warphouse(house, "ingest", new_run())), 5))  # type: ignore[misc]
    _heading()
    for what, few, many in zip(
        ("`top_kernels` of one run", "`overview` of one run", "Ingest of one more"), *times, strict=True
    ):
        _compare(f"{what} among {options.runs:,}", many, "among 10", few)


def small(options: Namespace) -> None:
    """One more run of 40 launches into a warehouse that exists, in turns with the version that --against names."""
    clear(folder := options.folder / "small")
    timeline, numbers = _EXAMPLE / "timeline.sqlite.zst", count()
    house = folder / "warehouse"
    commands = {"This version": warphouse(house)}
    if options.against:
        commands["The other version"] = [options.against, "--warehouse", folder / "other"]

    def one_more(command: Command) -> float:
        return seconds([*command, "ingest", timeline, "--run", f"run{next(numbers)}"], repeats=1)

    timings = [partial(one_more, command) for command in commands.values()]
    for timing in timings:  # The first ingest makes the warehouse.
        timing()
    times = in_turns(*timings)
    launches = rows(house, "sql", "SELECT count(*) AS n FROM launches GROUP BY run")
    expect("each run's launches", launches, [{"n": 40}] * (1 + len(turns())))
    heading("ingest of one more 40-launch timeline", "time")
    for version, took in zip(commands, times, strict=True):
        row(version, f"{took:.2f} s")


def startup(options: Namespace) -> None:
    clear(house := options.folder / "warehouse")
    folder = options.folder / f"{options.mb}mb"
    files = [folder / name / name for name in grow(folder, options.mb)]
    output(again := warphouse(house, "ingest", *files, "--run", "all"))
    _heading()
    select = partial(seconds, repeats=11)
    start = select(warphouse(house, "sql", "SELECT 1"))
    _compare(
        '`sql "SELECT 1"`',
        start,
        "Python and duckdb",
        select([sys.executable, "-c", "import duckdb; duckdb.sql('SELECT 1').fetchall()"]),
    )
    hashing = seconds([sys.executable, "-c", _HASH, *files]) - seconds([sys.executable, "-c", _HASH])
    _compare(
        f"Unchanged files ({len(files) * options.mb:,} MB), less that start-up",
        seconds(again) - start,
        "hashing them",
        hashing,
    )
