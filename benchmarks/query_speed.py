"""Queries on a long run, work in a warehouse of many runs, and start-up."""

import sys
from argparse import Namespace
from functools import partial
from itertools import count
from pathlib import Path

import duckdb
from grow import grow, long_run
from measure import (
    at_most,
    clear,
    expect,
    heading,
    median_seconds,
    output,
    peak_megabytes,
    row,
    rows,
    seconds,
    warphouse,
)

import warphouse as api

_EXAMPLE = Path(__file__).parent.parent / "examples" / "layer-baseline"
_HASH = "import sys, xxhash, hashlib\nfor p in sys.argv[1:]: hashlib.file_digest(open(p, 'rb'), xxhash.xxh3_128)"


def _compare(what: str, ours: float, against: str, theirs: float, goal: float) -> None:
    row(what, f"{ours:.2f} s", against, f"{theirs:.2f} s", at_most(ours / theirs, goal))


def _heading() -> None:
    heading("work", "time", "against", "its time", "ratio (limit)")


def long(options: Namespace) -> None:
    clear(folder := options.folder / "long")
    house, bare = folder / "warehouse", folder / "bare.parquet"
    launches, total = [long_run(folder / run, options.launches, salt) for salt, run in enumerate("ba", 1)][1]
    output(warphouse(house, "ingest", folder / "a", folder / "b"))
    joined = rows(house, "sql", "SELECT count(ncu_record_id) AS n FROM launches WHERE run = 'a'")
    expect("launches with counters", joined, [{"n": launches}])
    plain = f"SELECT kernel_name, sum(duration_ns) FROM '{bare}' GROUP BY ALL"
    queries = {"`top_kernels`": "FROM top_kernels('a')", "512 `bins`": "FROM bins('a', 512)"}
    _heading()
    with api.open(house).connect() as connection, duckdb.connect() as stock:
        connection.execute(
            f"COPY (SELECT kernel_name, start_ns, duration_ns FROM launches WHERE run = 'a') TO '{bare}'"
        )
        expect("top_kernels", connection.sql("SELECT sum(total_ns) FROM top_kernels('a')").fetchall(), [(total,)])
        stock.execute("SET enable_progress_bar = false")
        base = median_seconds(lambda: stock.execute(plain).fetchall(), 7)
        for name, sql in queries.items():
            took = median_seconds(lambda sql=sql: connection.execute(sql).fetchall(), 7)  # type: ignore[misc]
            _compare(f"{name}, {launches:,} launches, the query alone", took, "plain total", base, 4)
    base = seconds([sys.executable, "-c", f"import duckdb; duckdb.execute({plain!r}).fetchall()"])
    for name, sql in queries.items():
        _compare(f"{name}, the whole process", seconds(warphouse(house, "sql", sql)), "plain total", base, 4)
    expect("compare", {each["verdict"] for each in rows(house, "compare", "a", "b")}, {"same"})
    peak = peak_megabytes(command := warphouse(house, "compare", "a", "b"))
    row(
        "`compare` of two such runs",
        f"{seconds(command, repeats=1):.1f} s",
        "",
        "",
        f"{peak:,.0f} MB (4,000{', **miss**' * (peak > 4000)})",
    )
    page = folder / "report.html"
    peak = peak_megabytes(command := warphouse(house, "report", "a", "b", "--output", page))
    what = f"`report` of two such runs, a page of {page.stat().st_size / 1e6:.1f} MB"
    row(what, f"{seconds(command, repeats=1):.0f} s", "", "", f"{peak:,.0f} MB")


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
        _compare(f"{what} among {options.runs:,}", many, "among 10", few, 2)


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
        2,
    )
    hashing = seconds([sys.executable, "-c", _HASH, *files]) - seconds([sys.executable, "-c", _HASH])
    _compare(
        f"Unchanged files ({len(files) * options.mb:,} MB), less that start-up",
        seconds(again) - start,
        "hashing them",
        hashing,
        1.5,
    )
