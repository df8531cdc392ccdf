"""What a run holds: copies count once, repeats are repeats, and different work is never averaged."""

import json
import shlex
from dataclasses import replace

import amd_files
import pytest
from traces import span, trace

import warphouse
from helpers import Finished, K, column, ncu_raw, nsys, rows, write
from warphouse.errors import MissingDataError

DAY_US = 86_400 * 10**6
TODAY_US = 20_000 * DAY_US


def events(at=0, *, step_us=100, names=("gemm", "relu"), grid=8, steps=4, process=42, first_id=1, device=0):
    """Each step is a range of `step_us`, in which each name is launched once and takes 10 us."""
    listed = []
    for step in range(steps):
        start = TODAY_US + at + step * step_us
        listed.append(span("user_annotation", f"ProfilerStep#{step}", start, step_us))
        for place, name in enumerate(names):
            call, correlation = start + 1 + 12 * place, {"correlation": first_id + step * len(names) + place}
            shape = {"device": device, "stream": 7, "grid": [grid, 1, 1], "block": [128, 1, 1]}
            listed.append(span("cuda_runtime", "cudaLaunchKernel", call, 1, correlation))
            listed.append(span("kernel", name, call + 2, 10, correlation | shape))
    return [event | {"pid": process} for event in listed]


def recorded(path, listed, rank=None, gpu="H100", world_size=None):
    job = {} if rank is None else {"distributedInfo": {"rank": rank, "world_size": world_size or 2}}
    return trace(path, listed, origin_us=TODAY_US, deviceProperties=[{"id": 0, "name": gpu}], **job)


def pair(folder, **newer):
    """An older recording, and a newer one that differs as given. As in containers, both are process 42."""
    recorded(folder / "old.json", events())
    gpu = newer.pop("gpu", "H100")
    recorded(folder / "new.json", events(10**6, **newer), gpu=gpu)


def write_copies(root):
    whole = events(steps=6)
    for name, part in {"head": whole[:15], "middle": whole[10:20], "gemms": whole[1::5] + whole[2::5]}.items():
        recorded(root / f"cut-{name}" / "whole.json", whole)
        recorded(root / f"cut-{name}" / "part.json", part)
    recorded(root / "two-cuts" / "a.json", whole[:20])
    recorded(root / "two-cuts" / "b.json", whole[10:])

    ranks = [events(3 * rank, process=50 + rank, first_id=1 + 100 * rank) for rank in (0, 1)]
    merged = [event | {"pid": event["pid"] + 10**8} for listed in ranks for event in listed]
    for run, present in (("merged", (0, 1)), ("merged-and-one", (0,))):
        recorded(root / run / "all.json", merged)
        for rank in present:
            recorded(root / run / f"{rank}.json", ranks[rank], rank)

    lines = amd_files.kernel_trace(root / "amd" / "77_kernel_trace.csv").read_text().splitlines(keepends=True)
    amd_files.capture(root / "amd")
    write(root / "amd" / "excerpt.csv", lines[0] + lines[2])
    amd_files.counter_pass(root / "passes" / "a" / "90_counter_collection.csv", {"FETCH_SIZE": 1})
    amd_files.counter_pass(root / "passes" / "b" / "90_counter_collection.csv", {"WRITE_SIZE": 20})
    ten = [K(f"k{number}") for number in range(10)]
    ncu_raw(root / "offset" / "a.csv", [replace(k, metrics={"sm__a.sum": 1}) for k in ten[1:]], pid=1)
    ncu_raw(root / "offset" / "b.csv", [replace(k, metrics={"sm__b.sum": 1}) for k in ten[:-1]], pid=2)
    kernels = [K("a", ns=1000), K("b", ns=2000), K("c", ns=3000)]
    ncu_raw(root / "ncu-cut" / "whole.csv", kernels)
    ncu_raw(root / "ncu-cut" / "head.csv", kernels[:2])


@pytest.fixture(scope="module")
def held(tmp_path_factory):
    root = tmp_path_factory.mktemp("held") / "my profiles"
    write_copies(root)
    recorded(root / "base" / "t.json", events())
    for number, step_us in enumerate((99, 101, 124, 126)):
        recorded(root / "slower" / f"{number}.json", events(number * 10**6, step_us=step_us))
    for number, step_us in enumerate((99, 104, 100)):
        recorded(root / "repeats" / f"{number}.json", events(number * 10**6, step_us=step_us, steps=4 + number))
    pair(root / "kernels", names=("gemm", "gelu"))
    pair(root / "shapes", grid=16)
    pair(root / "counts", names=("gemm", "relu", "gemm", "relu"))
    pair(root / "gpus", gpu="A100")
    pair(root / "consecutive", names=("gemm", "gelu"), first_id=500)
    for job, size in enumerate((2, 4)):
        for rank in range(size):
            listed = events(job * 10**6 - rank, process=10 * job + rank)
            recorded(root / "sizes" / f"job{job}" / f"{rank}.json", listed, rank, world_size=size)
    for job in (0, 1):
        for rank in (0, 1):
            listed = events(job * 10**6, names=("gemm", f"stage{rank}"), step_us=100 + 2 * job)
            recorded(root / "jobs" / f"{job}-{rank}.json", listed, rank)
    for rank in (0, 1):
        recorded(root / "stale-rank" / f"{rank}.json", events(rank * DAY_US, grid=8 + rank), rank)
        recorded(root / "unranked" / f"{rank}.json", events(rank, names=("gemm", f"stage{rank}"), process=rank))
    recorded(root / "views" / "t.json", events())
    nsys(root / "views" / "t.sqlite", [K("init"), *[K("gemm"), K("relu")] * 9])
    recorded(root / "programs" / "t.json", events())
    nsys(root / "programs" / "t.sqlite", [K("gemm"), K("fused")] * 9)
    ncu_raw(root / "builds" / "old.csv", [K("gemm", registers=128)], pid=1)
    ncu_raw(root / "builds" / "new.csv", [K("gemm", registers=255)], pid=2)
    wh = warphouse.open(root.parent / "warehouse")
    wh.ingest(*root.iterdir())
    return Finished(wh)


@pytest.mark.parametrize(
    ("run", "launches"),
    {
        "cut-head": 12,
        "cut-middle": 12,
        "cut-gemms": 12,
        "two-cuts": 8,
        "merged": 16,
        "merged-and-one": 16,
        "amd": 3,
        "passes": 3,
        "offset": 9,
        "ncu-cut": 3,
    }.items(),
)
def test_no_launch_counts_twice(held, run, launches):
    assert column(held, "SELECT count(*) FROM launches WHERE run = $run", run=run) == [launches]
    assert column(held, "SELECT launches FROM runs WHERE run = $run", run=run) == [launches]


def test_the_ranks_own_traces_count_in_place_of_a_merged_one(held):
    assert rows(held, "SELECT rank, count(*) FROM steps WHERE run = 'merged' GROUP BY 1 ORDER BY 1") == [(0, 4), (1, 4)]


def test_passes_without_a_trace_unite_their_counters(held):
    dram_bytes = column(held, "SELECT dram_bytes FROM launch_features WHERE run = 'passes' ORDER BY seq")
    assert dram_bytes == [1024 * (1 + 20) * number for number in (1, 2, 3)]


@pytest.mark.parametrize(
    ("run", "recordings"), {"repeats": 3, "jobs": 2, "consecutive": 1, "unranked": 1, "views": 1}.items()
)
def test_what_belongs_together_stays_together(held, run, recordings):
    assert rows(held, "SELECT count(*), max(conflict) FROM recordings WHERE run = $run", run=run) == [
        (recordings, None)
    ]


def test_recordings_of_the_same_work_are_repeats(held):
    wall = held.compare("base", "repeats", by="step").rows.row(0, named=True)
    assert (wall["basis"], wall["new_runs"], wall["new_ns"]) == ("runs", 3, (99_000 + 104_000 + 100_000) / 3)
    assert held.compare("base", "repeats", max_slowdown=5).passed
    assert held.query("step_breakdown", run="jobs").select("rank", "total_ns").rows() == [(0, 101_000), (1, 101_000)]


@pytest.mark.parametrize(
    ("run", "difference"),
    {
        "kernels": "50% of one's work is in kernels that the other lacks",
        "shapes": "100% of one's work is in launch shapes",
        "counts": "their steps have 2 and 4 launches",
        "gpus": "they ran on H100 and on A100",
        "sizes": "they ran on 2 and on 4 GPUs",
        "stale-rank": "launch shapes",
        "programs": "each has many kernels that the other lacks",
        "builds": "other builds of a kernel",
    }.items(),
)
def test_different_work_is_named_and_not_compared(held, run, difference):
    assert column(held, "SELECT step_ns FROM runs WHERE run = $run", run=run) == [None]
    with pytest.raises(MissingDataError, match=difference):
        held.compare("base", run, max_slowdown=50)


def test_no_query_averages_different_work(held):
    for query in ("findings", "step_breakdown", "category_times", "idle_causes", "fusion_candidates"):
        assert rows(held, f"FROM {query}('kernels')") == []
        with pytest.raises(MissingDataError, match=r"old\.json and .*new\.json did different work"):
            held.query(query, run="kernels")
    assert rows(held, "FROM compare_steps('base', 'kernels')") == rows(held, "FROM compare('kernels', 'base')") == []


def test_older_recordings_do_not_hide_a_slowdown_from_the_gate(held):
    (failure,) = held.compare("base", "slower", max_slowdown=15).failures
    assert "the step is 25% slower" in failure.message and "3.json" in failure.message
    assert held.compare("base", "slower", max_slowdown=30).passed


def test_the_printed_command_separates_them_and_keeps_the_tags(cli, tmp_path):
    pair(tmp_path / "my run", names=("gemm", "relu", "gemm", "relu"))
    ncu_raw(tmp_path / "my run" / "counters.csv", [K("gemm", grid=8)])
    cli("ingest", tmp_path / "my run", "--tag", "commit=a b")
    _, *commands = cli("query", "findings").stderr.strip().splitlines()
    for command in commands:
        assert cli(*shlex.split(command.removesuffix("&&"))[1:]).returncode == 0
    listed = "SELECT run, tags['commit'], sources, launches, step_ns FROM runs ORDER BY run"
    found = [list(row.values()) for row in json.loads(cli("sql", listed, "--format", "json").stdout)]
    assert found == [["my run", "a b", 2, 16, 100_000], ["my run-0", None, 1, 8, 100_000]]


def test_ingest_says_what_it_found(cli, run):
    pair(run, grid=16)
    recorded(run / "cut.json", events()[:10])
    said = cli("ingest", run).stderr
    assert "cut.json has launches of" in said and "did different work" in said


def test_a_trend_follows_the_captures_own_dates_and_blends_no_gpus(wh, run):
    for commit, day, gpu in (("a", 2, "H100"), ("b", 1, "H100"), ("c", 3, "H100"), ("c", 3, "A100")):
        recorded(run / commit / f"{gpu}.json", events(day * DAY_US), gpu=gpu)
    wh.ingest(run, pattern="{commit}/{gpu}.json", run="{commit}-{gpu}")
    assert wh.query("trend").select("tag_value", "median_ns").rows() == [("b", 100_000), ("a", 100_000), ("c", None)]
