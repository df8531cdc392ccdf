"""Collectives' arguments from each place that has them, and when waits can be known."""

import pytest
from traces import ALL_REDUCE, collective, launch, span, trace

import warphouse
from helpers import Finished, K, nsys

OLD_KERNEL = "ncclKernel_SendRecv_RING_SIMPLE_Sum_int8_t(ncclDevComm*, unsigned long, ncclWork*)"


def all_reduces(late_us, numbers=range(6), skew_us=0, group="0"):
    """One all-reduce ends every millisecond. A rank that is on time spends 500 us in it."""
    ends = [1000 * (number + 1) + skew_us for number in numbers]
    arguments = collective(group=group)
    return [e for end in ends for e in launch(ALL_REDUCE, end - 600, end - 500 + late_us, 500 - late_us, arguments)]


def described():
    """Each kernel lasts 1 ms."""
    events = launch(ALL_REDUCE, 10, 1000, 1000, collective(size=4))
    events += [span("cpu_op", "record_param_comms", 20, 9, collective("_allgather_base", 500, "BFloat16", 4))]
    events += [
        span("user_annotation", "nccl:_all_gather_base", 21, 7),
        *launch("ncclDevKernel_Generic", 22, 2000, 1000),
    ]
    events += launch("ncclDevKernel_Generic", 30, 3000, 1000, collective("_reduce_scatter_base", 100, "Long", 4))
    events += [span("user_annotation", "nccl:all_to_all", 40, 9, {"Input Dims": [[3, 5]], "Input type": ["c10::Half"]})]
    events += [*launch(OLD_KERNEL, 41, 4000, 1000), *launch(OLD_KERNEL, 60, 5000, 1000)]
    return [*events, *launch("triton_poi_fused_all_reduce_0", 70, 6000, 1000)]


def lender():
    events = []
    for at, elements in ((100, 10), (200, 30)):
        events += [span("cpu_op", "record_param_comms", at, 20, collective(elements=elements))]
        events += [*launch(ALL_REDUCE, at + 5, at + 30, elements), *launch("gemm", at + 50, at + 70, 5)]
    return events


def idle_rank(late_us):
    events = [span("user_annotation", "step 0", 0, 1000), *launch("gemm", late_us + 1, late_us + 10, 100)]
    events += [span("user_annotation", "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__", 0, late_us)]
    return events + launch(ALL_REDUCE, late_us + 5, late_us + 110, 890 - late_us, collective())


PAIRS = {
    "together": all_reduces(300),
    "starts_later": all_reduces(300, range(2, 6)),
    "skewed": all_reduces(300, skew_us=100),
    "skewed_by_more_than_a_period": all_reduces(300, skew_us=2400),
    "skewed_and_shorter": all_reduces(300, range(2, 6), skew_us=2400),
    "other_group": all_reduces(300, group="1"),
}


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    root = tmp_path_factory.mktemp("jobs")
    for name, second in PAIRS.items():
        trace(root / name / "0.json", all_reduces(0), rank=0)
        trace(root / name / "1.json", second, rank=1, origin_us=-77_000)
    for rank, late_us in enumerate((1, 601)):
        trace(root / "loading" / f"{rank}.json", idle_rank(late_us), rank)
    trace(root / "described" / "t.json", described())
    trace(root / "borrowed" / "t.json", lender())
    kernels = [K(ALL_REDUCE, ns=10_000), K("gemm", ns=5000), K(ALL_REDUCE, ns=30_000), K("gemm", ns=5000)]
    nsys(root / "borrowed" / "t.sqlite", kernels)
    payloads = """
        ALTER TABLE NVTX_EVENTS ADD jsonText;
        UPDATE NVTX_EVENTS SET jsonText = iif(text = 'ncclCommInitRank',
            '{"NCCL communicator ID": 9, "No. of ranks": 4}', '{"NCCL communicator ID": 9, "Message size [bytes]": 64}');"""
    ranges = [("ncclCommInitRank", 0, 50, 1), ("ncclAllReduce", 90, 150, 1), ("ncclReduceScatter", 190, 250, 1)]
    kernels = [K("ncclDevKernel_Generic", call=call) for call in (100, 200)]
    nsys(root / "nvtx" / "t.sqlite", kernels, ranges, script=payloads)
    for rank, (origin, start) in enumerate([(10**18, 900_000), (10**18 + 700_000, 500_000)]):
        clock = f"CREATE TABLE TARGET_INFO_SESSION_START_TIME AS SELECT {origin} AS utcEpochNs;"
        kernel = K(ALL_REDUCE, start, 400_000 - 300_000 * rank)
        nsys(root / "sessions" / f"rank{rank}.sqlite", [kernel], pid=rank + 1, script=clock)
    opened = warphouse.open(tmp_path_factory.mktemp("warehouse"))
    opened.ingest(*root.iterdir())
    return Finished(opened)


@pytest.fixture(scope="module")
def listed(jobs):
    return jobs.sql("FROM collectives ORDER BY rank, start_ns")


def test_arguments_come_from_the_kernel_its_operator_or_its_range(listed):
    columns = "name", "size_bytes", "dtype", "group_size", "algorithm_bytes_per_s", "bus_bytes_per_s", "protocol"
    assert listed.filter(run="described").select(columns).rows() == [
        ("all_reduce", 4000, "fp32", 4, 4e6, 6e6, None),
        ("all_gather", 1000, "bf16", 4, 4e6, 3e6, None),
        ("reduce_scatter", 800, "int64", 4, 8e5, 6e5, None),
        ("all_to_all", 30, "fp16", None, 3e4, None, None),
        ("send_recv", None, None, None, None, None, None),
    ]


def test_arguments_are_borrowed_with_the_operator(listed):
    assert listed.filter(run="borrowed").select("duration_ns", "size_bytes").rows() == [(10_000, 40), (30_000, 120)]


def test_arguments_come_from_nccls_own_ranges(listed):
    got = listed.filter(run="nvtx").select("name", "size_bytes", "group_size", "process_group")
    assert got.rows() == [("all_reduce", 64, 4, "9"), ("reduce_scatter", 256, 4, "9")]


@pytest.mark.parametrize(
    ("name", "waits"),
    [
        ("together", [300_000] * 6 + [0] * 6),
        ("starts_later", [None] * 2 + [300_000] * 4 + [0] * 4),
        ("sessions", [300_000, 0]),
        ("skewed", [300_000] * 6 + [0] * 6),
        ("skewed_by_more_than_a_period", [300_000] * 6 + [0] * 6),
        ("skewed_and_shorter", [None] * 10),  # Every period is alike, so nothing shows which four are shared.
        ("other_group", [None] * 12),
    ],
)
def test_a_wait_is_known_where_the_launches_can_be_lined_up(listed, name, waits):
    assert listed.filter(run=name)["wait_ns"].to_list() == waits


def test_a_rank_that_waits_for_data_is_the_straggler(jobs):
    first = jobs.query("stragglers", run="loading").select("rank", "delay_ns", "cause", "cause_name", "excess_ns")
    assert first.row(0) == (1, 600_000, "idle", "data loader", 600_000)
