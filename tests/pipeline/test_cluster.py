"""A real Dask scheduler and worker processes, on loopback."""

import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import folder_reader
from helpers import EXAMPLES, K, nsys, rows, write
from warphouse.schema._definitions import tables

RUNS = ("layer-baseline", "layer-candidate")
# The first worker to finish a file dies after writing its Parquet, and before it can say so.
DIE_ONCE = """
import os, signal
from warphouse._pipeline import tasks
tasks._SMALL_BYTES = 0

def dying(*arguments, finish=tasks.finish):
    rows = finish(*arguments)
    try:
        os.mkdir("died")
    except FileExistsError:
        return rows
    os.kill(os.getpid(), signal.SIGKILL)

tasks.finish = dying
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    write(folder / "folder_reader.py", Path(folder_reader.__file__).read_text())
    write(folder / "columns-1.dist-info/METADATA", "Name: columns\nVersion: 1\n")
    write(folder / "columns-1.dist-info/entry_points.txt", "[warphouse.readers]\ncolumns = folder_reader:Columns\n")
    shared = [
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
        "--scheduler-file",
        "s.json",
    ]
    worker = ["worker", *shared, "--nthreads", "1", "--no-nanny", "--preload", write(folder / "die.py", DIE_ONCE)]
    started = [
        subprocess.Popen([sys.executable, "-m", "dask", *arguments], cwd=folder, stderr=subprocess.DEVNULL)
        for arguments in (["scheduler", *shared, "--port", "0"], worker, worker)
    ]
    while not ((folder / "s.json").exists() and (folder / "s.json").stat().st_size):
        assert started[0].poll() is None
        time.sleep(0.1)
    yield json.loads((folder / "s.json").read_text())["address"], started
    for process in started:
        process.kill()
        process.wait()


def test_the_cluster_gives_what_one_machine_does_although_a_worker_dies(cluster, cli, wh, examples, tmp_path):
    address, started = cluster
    assert cli("ingest", *(EXAMPLES / run for run in RUNS), "--scheduler", address).returncode == 0
    assert [process.poll() for process in started].count(-signal.SIGKILL) == 1
    assert [wh._log().read(1).operation, len(wh._log().read(1).add_sources)] == ["ingest", 18]
    with wh._connect() as ours, examples._connect() as local:
        for table in tables():
            sql = f"SELECT count(*), sum(hash(t)) FROM {table} AS t WHERE run LIKE 'layer%'"
            assert ours.sql(sql).fetchall() == local.sql(sql).fetchall(), table

    assert cli("export", *RUNS, "--out", "out", "--scheduler", address).returncode == 0
    (here,) = wh.export(RUNS[1], out=tmp_path / "here")
    assert (tmp_path / "out" / RUNS[1] / "input/tensor_input.npz").read_bytes() == (
        here / "input/tensor_input.npz"
    ).read_bytes()

    printed = json.loads(cli("query", "top_kernels", "--scheduler", address, "--format", "json").stdout)
    assert printed == [{"run": run} | row for run in RUNS for row in wh.query("top_kernels", run=run).to_dicts()]


@pytest.mark.usefixtures("no_derivations")
def test_the_cluster_reads_a_folder_as_one_source(cluster, wh, run, install):
    install(folder_reader.Columns)
    write(run / "names.txt", "a\n")
    write(run / "0.times", "10 5\n")
    for status in ("loaded", "unchanged"):
        assert [file.status for file in wh.ingest(run, scheduler=cluster[0]).files] == [status]
    assert rows(wh, "SELECT kernel_name, duration_ns FROM launch_records") == [("a", 5)]


def test_each_run_without_a_cluster_says_what_it_left_out(examples):
    with pytest.warns(UserWarning, match="1 of 3 runs"):
        assert examples.query_each_run("spills").select("run", "kernel_name").rows() == [(RUNS[1], "tiled_gemm")]


def test_a_dask_frame_keeps_its_snapshot(wh, run):
    wh.ingest(nsys(run / "a", [K(ns=1), K(ns=2)]), nsys(run / "b", [K(ns=4)]))
    frame = wh.to_dask("launches", runs_per_partition=1)
    wh.remove("a")
    assert frame.groupby("run").duration_ns.sum().compute(scheduler="sync").to_dict() == {"a": 3, "b": 4}
