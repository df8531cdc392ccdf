"""Which GPU a launch ran on, and which tool's times stand for a run."""

import pytest

from helpers import K, column, ncu_raw, nsys, read_alone, rows, write

GPUS = """
    CREATE TABLE TARGET_INFO_GPU (id, name, cuDevice);
    INSERT INTO TARGET_INFO_GPU VALUES (0, 'T4', NULL), (1, 'H100', 0), (2, 'A100', 1);
"""
# Process 42 sees only GPU 2. The second launch is of process 43, which sees only GPU 0.
PER_PROCESS = """
    CREATE TABLE TARGET_INFO_CUDA_DEVICE (gpuId, cudaId, pid);
    INSERT INTO TARGET_INFO_CUDA_DEVICE VALUES (2, 0, 42), (0, 0, 43);
    UPDATE CUPTI_ACTIVITY_KIND_KERNEL SET globalPid = globalPid + (1 << 24) WHERE correlationId = 2;
"""
COPIES_AND_GRAPHS = """
    CREATE TABLE CUPTI_ACTIVITY_KIND_MEMSET AS SELECT * FROM CUPTI_ACTIVITY_KIND_KERNEL;
    CREATE TABLE CUPTI_ACTIVITY_KIND_GRAPH_TRACE AS SELECT * FROM CUPTI_ACTIVITY_KIND_KERNEL;
"""


@pytest.mark.parametrize(
    ("tables", "devices", "visible"),
    [(GPUS + PER_PROCESS, [2, 0], [0, None]), (GPUS, [1, 1], [0, 0]), ("", [0, 0], [None, None])],
    ids=["per process", "older export", "no table"],
)
def test_gpus_have_the_machines_numbers(tmp_path, tables, devices, visible):
    read = read_alone(nsys(tmp_path / "t.sqlite", [K(), K()], script=tables + COPIES_AND_GRAPHS))
    for table in ("_launch_records", "copies", "graph_launches"):
        assert [row["device"] for row in read[table]] == devices
    assert [row["visible_device"] for row in read["_launch_records"]] == visible


def test_a_csv_of_base_names_counts_once_and_names_no_other_gpu(wh, run):
    nsys(run / "t.sqlite", [K("void x::f<(int)4>(T1)", start=100, ns=50)], script=GPUS)
    header = "Start (ns),Duration (ns),GrdX,GrdY,GrdZ,BlkX,BlkY,BlkZ,Device,Name\n"
    write(run / "t.csv", header + "100,50,1,1,1,128,1,1,T4 (0),step/f\n")
    wh.ingest(run)
    assert column(wh, "SELECT device FROM launches") == [1]
    assert column(wh, "SELECT name FROM _used_devices") == ["H100"]


def test_a_summary_outranks_replayed_samples(wh, run):
    write(
        run / "sum.csv",
        "Time (%),Total Time (ns),Instances,Name\n"
        "60,6000,600,void x::often<(int)1>(T1)\n30,3000,1,long\n10,1000,5,unsampled\n",
    )
    ncu_raw(run / "ncu.csv", [K("void often<1>(T1)", ns=11), K("long", ns=3100), K("setup", ns=9000)])
    wh.ingest(run)
    often = "void often<1>(T1)"
    assert wh.query("top_kernels", run="run").drop("kernel_label").rows() == [
        (often, 600, 6000, 60, None, None, "nsys"),
        ("long", 1, 3000, 30, None, None, "nsys"),
        ("unsampled", 5, 1000, 10, None, None, "nsys"),
    ]
    assert rows(wh, "SELECT kernel_name, launches, total_ns, registers FROM overview('run')") == [
        (often, 600, 6000, 32),
        ("long", 1, 3000, 32),
        ("unsampled", 5, 1000, None),
        ("setup", None, None, 32),
    ]
    assert column(wh, "SELECT share_pct FROM findings('run')") == [60, 30, 10]
    assert rows(wh, "SELECT tool, ratio FROM tool_times('run', 'often')") == [("nsys totals", 1), ("ncu", 1.1)]
