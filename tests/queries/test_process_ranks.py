"""The ranks of a file that holds several, what NCCL's ranges say of a collective, and the offsets between clocks."""

import json
import sqlite3
from contextlib import closing

import pytest
from traces import ALL_REDUCE, launch, span, trace

import warphouse
from helpers import Finished, K, nsys, rows
from warphouse._report.timeline import fetch_timeline

SEND_RECV = "ncclDevKernel_SendRecv"
COMMUNICATOR, SIZE = "NCCL communicator ID", "Message size [bytes]"
SKEW_US = 2400


def job(path, processes, script=""):
    """`processes` has each one's kernels as (name, time of the call), and ranges as (name, start, end, payload)."""
    kernels = [(pid, name, call) for pid, (launched, _) in processes.items() for name, call in launched]
    listed = [K(name, call + 100, 1000, call=call) for _, name, call in kernels]
    nsys(path, listed, script=f"ALTER TABLE NVTX_EVENTS ADD jsonText; {script}")
    with closing(sqlite3.connect(path)) as db, db:
        for number, (pid, _, _) in enumerate(kernels, 1):
            db.execute("UPDATE CUPTI_ACTIVITY_KIND_KERNEL SET globalPid = ? WHERE rowid = ?", (pid << 24, number))
            db.execute("UPDATE CUPTI_ACTIVITY_KIND_RUNTIME SET globalTid = ? WHERE rowid = ?", (pid << 24 | 1, number))
        for pid, (_, ranges) in processes.items():
            for name, start, end, payload in ranges:
                values = (start, end, name, pid << 24 | 1, payload and json.dumps(payload))
                db.execute("INSERT INTO NVTX_EVENTS VALUES (?, ?, 59, ?, ?, NULL, ?)", values)


def made(rank, size, communicator=9, at=0):
    return ("ncclCommInitRank", at, at + 5, {COMMUNICATOR: communicator, "Rank": rank, "No. of ranks": size})


def reducing(*ranges, communicator=9):
    return [(ALL_REDUCE, 100)], [*ranges, ("ncclAllReduce", 90, 150, {COMMUNICATOR: communicator, SIZE: 64})]


def batch(*calls):
    """A batch, with each call in a batch of its own inside it, that launches one kernel."""
    ranges = [("ncclGroupStart", 20, 21, None), ("ncclGroupEnd", 90, 150, None)]
    for at, (name, size, peer) in zip(range(30, 90, 10), calls, strict=False):
        call = (name, at + 2, at + 3, {COMMUNICATOR: 9, SIZE: size, "Peer rank": peer})
        ranges += [("ncclGroupStart", at, at + 1, None), call, ("ncclGroupEnd", at + 4, at + 5, None)]
    return ranges


def on_machine(name):
    return f"""CREATE TABLE TARGET_INFO_SESSION_START_TIME AS SELECT {17 * 10**17} AS utcEpochNs;
        CREATE TABLE TARGET_INFO_SYSTEM_ENV AS SELECT 'Hostname' AS name, '{name}' AS value;"""


def write_jobs(root):
    helper = [("warm_up", 10)], []
    job(root / "order/t.sqlite", {5: helper, 20: reducing(), 21: reducing()})
    job(root / "helped/rank3.sqlite", {5: helper, 20: reducing()})
    job(root / "alone/t.sqlite", {20: reducing(made(1, 2))})
    mpi = f"CREATE TABLE MPI_RANKS (globalTid, rank); INSERT INTO MPI_RANKS VALUES ({20 << 24}, 5), ({21 << 24}, 4);"
    job(root / "mpi/t.sqlite", {20: reducing(), 21: reducing()}, mpi)
    job(root / "nccl/t.sqlite", {20 + n: reducing(made(n, 2, 8), made(3 - n, 8, at=10)) for n in (0, 1)})
    job(root / "part/t.sqlite", {20 + n: reducing(communicator=n // 2) for n in range(3)})
    for name, pid in (("b", 20), ("a", 30)):
        job(root / f"machines/{name}.sqlite", {pid: reducing(), pid + 1: reducing()}, on_machine(name))
    job(root / "bare/t.sqlite", {20: ([(ALL_REDUCE, 100)], [("ncclAllReduce", 90, 150, None)])})


def write_messages(root):
    kernel = [(SEND_RECV, 100)]
    # The communicator numbers its ranks backwards, and MPI gives the job's.
    mpi = f"CREATE TABLE MPI_RANKS (globalTid, rank); INSERT INTO MPI_RANKS VALUES ({20 << 24}, 4), ({21 << 24}, 6);"
    ends = {
        20: (kernel, [made(1, 2), *batch(("ncclSend", 32, 0))]),
        21: (kernel, [made(0, 2), *batch(("ncclRecv", 32, 1))]),
    }
    job(root / "payload/t.sqlite", ends, mpi)
    exchange = batch(("ncclSend", 10, 0), ("ncclRecv", 7, 0), ("ncclSend", 30, 1))
    job(root / "grouped/t.sqlite", {20: (kernel, [("nccl:all_to_all", 10, 160, None), *exchange])})
    names = ("ncclAlltoAll", "ncclGather", "ncclScatter")
    ranges = [(name, 100 * n - 10, 100 * n + 20, {COMMUNICATOR: 9, SIZE: 100}) for n, name in enumerate(names, 1)]
    job(root / "per_peer/t.sqlite", {20: ([(SEND_RECV, 100 * n) for n in (1, 2, 3)], [made(0, 4), *ranges])})

    groups = [{"pg_name": "0", "pg_desc": "default_pg", "pg_size": 8}, {"pg_name": "1", "pg_size": 2, "ranks": [2, 6]}]
    events = [span("user_annotation", "nccl:send 1->0", 10, 9), *launch(SEND_RECV, 12, 100, 5)]
    events += [span("user_annotation", "nccl:recv 6<-5", 30, 9), *launch(SEND_RECV, 32, 200, 5)]
    events += launch("void (anonymous namespace)::one_shot_all_reduce_kernel<float>(float*)", 50, 300, 5)
    events += launch(
        ALL_REDUCE.replace("RING", "TREE"), 60, 400, 5, {"Collective name": "allreduce", "Process Group Name": "1"}
    )
    trace(root / "titles/t.json", events, distributedInfo={"rank": 6, "pg_config": groups})


def write_skewed(root):
    for rank in (0, 1):
        ends = [1000 * number + SKEW_US * rank for number in range(1, 7)]
        events = [
            event for end in ends for event in launch(ALL_REDUCE, end - 600, end - 500 + 300 * rank, 500 - 300 * rank)
        ]
        trace(root / f"skewed/{rank}.json", events, rank, origin_us=-77_000 * rank)


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    root = tmp_path_factory.mktemp("jobs")
    for write in (write_jobs, write_messages, write_skewed):
        write(root)
    opened = warphouse.open(tmp_path_factory.mktemp("warehouse"))
    opened.ingest(*root.iterdir())
    return Finished(opened)


@pytest.fixture(scope="module")
def listed(jobs):
    return jobs.sql("FROM collectives ORDER BY rank, start_ns")


@pytest.mark.parametrize(
    ("name", "ranks", "origin"),
    [
        ("order", {5: 2, 20: 0, 21: 1}, "process order"),
        ("helped", {5: 3, 20: 3}, "source"),
        ("alone", {20: None}, None),
        ("mpi", {20: 5, 21: 4}, "MPI"),
        ("nccl", {20: 3, 21: 2}, "NCCL"),
        ("machines", {20: 2, 21: 3, 30: 0, 31: 1}, "process order"),
    ],
)
def test_each_process_is_a_rank(jobs, name, ranks, origin):
    read = """SELECT r.process_id, l.rank FROM launches AS l JOIN private._launch_records AS r USING (run, record_id)
        WHERE run = $run"""
    assert dict(rows(jobs, read, run=name)) == ranks
    assert dict(rows(jobs, "SELECT process_id, rank FROM private._lanes WHERE run = $run", run=name)) == ranks
    known = sorted(set(ranks.values()) - {None}) or None
    read = "SELECT runs.ranks, rank_origin, r.ranks FROM runs JOIN recordings AS r USING (run) WHERE run = $run"
    assert rows(jobs, read, run=name) == [(known and len(known), origin, known)]


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("order", [2, 2]),
        ("machines", [4] * 4),
        ("nccl", [8, 8]),
        ("mpi", [None] * 2),
        ("part", [None] * 3),
        ("helped", [None]),
    ],
)
def test_members_give_a_groups_size_unless_some_are_missing(listed, name, sizes):
    assert listed.filter(run=name)["group_size"].to_list() == sizes


def test_queries_tell_the_ranks_of_one_file_apart(jobs):
    assert sorted(jobs.query("stragglers", run="mpi")["rank"]) == [4, 5]
    assert jobs.query("operator_times", run="mpi").select("rank", "calls").sort("rank").rows() == [(4, 1), (5, 1)]


def test_a_peer_is_a_rank_of_the_job(listed):
    got = listed.filter(run="payload").select("rank", "name", "peer_rank", "size_bytes")
    assert got.rows() == [(4, "send", 6, 32), (6, "recv", 4, 32)]
    assert listed.filter(run="titles").select("name", "peer_rank").rows()[:2] == [("send", 2), ("recv", 5)]


def test_names_and_listed_groups_say_what_they_can(listed):
    got = listed.filter(run="titles").select("name", "group_size", "algorithm", "protocol")
    assert got.rows()[2:] == [("all_reduce", None, None, None), ("all_reduce", 2, "TREE", None)]


def test_sizes_are_of_the_ranks_whole_input(listed):
    assert listed.filter(run="grouped").select("name", "size_bytes").rows() == [("all_to_all", 40)]
    got = listed.filter(run="per_peer")
    assert got["size_bytes"].to_list() == [400, 100, 400]
    assert got["bus_bytes_per_s"].to_list() == pytest.approx([300 / 1e-6] * 3)


def test_an_export_without_payloads_says_how_to_get_them(jobs):
    assert rows(jobs, "SELECT run FROM problems WHERE message LIKE '%--include-blobs=true%'") == [("bare",)]


def test_the_trace_and_the_report_line_up_skewed_clocks(jobs, tmp_path):
    offsets = rows(jobs, "SELECT rank, offset_ns FROM clock_offsets WHERE run = 'skewed' ORDER BY rank")
    assert offsets == [(0, 0), (1, -SKEW_US * 1000)]
    (path,) = jobs.export_trace("skewed", output=tmp_path / "t.json")
    kernels = [event for event in json.loads(path.read_text())["traceEvents"] if event.get("cat") == "kernel"]
    assert (len(kernels), len({round(event["ts"] + event["dur"]) for event in kernels})) == (12, 6)
    with jobs._connect() as connection:
        timeline = fetch_timeline(connection, "skewed", [])
    first_bars = [lane["bars"][:2] for lane in timeline.drawn["lanes"] if lane["kind"] == "stream"]
    assert (first_bars, timeline.offset_ns) == ([[0, 500_000], [300_000, 200_000]], SKEW_US * 1000)


def test_the_report_draws_each_rank_of_one_gpu_with_its_own_work(jobs):
    with jobs._connect() as connection:
        drawn = fetch_timeline(connection, "mpi", []).drawn
    assert [gpu["title"] for gpu in drawn["gpus"]] == ["rank 4 · GPU 0", "rank 5 · GPU 0"]
    assert [len(lane["bars"]) // 3 for lane in drawn["lanes"] if lane["kind"] == "stream"] == [1, 1]
