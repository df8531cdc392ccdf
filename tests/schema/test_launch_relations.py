"""`runs`, and the relations that hang on a launch's key."""

import json

import pytest
import small_runs

import warphouse
from helpers import Finished, K, column, nsys, published_once, rows, torch, triton

PER_LAUNCH = ["launch_features", "launch_metrics", "launch_inputs", "launch_instructions", "launch_rules"]


def tiled(folder):
    """Three builds, whose tile sizes sort differently as text."""
    source = {"file_path": "/k.py", "start_line": 1, "code": "def k(n, BM, EVEN, ACT, SCALE):\n    pass\n"}
    builds, kernels = [], []
    for tile in (16, 128, 256):
        constants = {"(1,)": tile, "(2,)": tile > 16, "(3,)": "gelu", "(4,)": 0.5}
        metadata = {"hash": f"h{tile}", "name": "k", "num_warps": 4, "src_constants": constants}
        builds.append({"metadata": metadata, "python_source": source})
        kernels.append(K("k", build=f"h{tile}", grid=1024 // tile, args={"n": {"type": "int", "value": tile * 3}}))
    triton(folder / "log.ndjson", kernels, builds)
    nsys(folder / "t.sqlite", kernels)


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    root, wh = tmp_path_factory.mktemp("runs"), warphouse.open(tmp_path_factory.mktemp("small"))
    for write in (small_runs.timeline, small_runs.shaped, small_runs.job, small_runs.advised, tiled):
        (root / write.__name__).mkdir()
        write(root / write.__name__)
    with published_once(wh):
        wh.ingest(*root.iterdir(), tags={"team": "a"})
        for size in (1, 2):
            torch(root / "sweep" / f"{size}.json", [K("gemm", ns=512 * size)])
        wh.ingest(root / "sweep", pattern="{size}.json", tags={"team": "b"})
    return Finished(wh)


def test_runs_counts_each_launch_once_and_leaves_out_the_warm_up(small):
    found = rows(small, "SELECT run, tools, launches, kernels, kernel_ns, steps, ranks, sources FROM runs ORDER BY run")
    assert found == [
        ("advised", ["ncu", "nsys"], 1, 1, 4000, None, None, 2),
        ("job", ["torch"], 8, 2, 2 * (600_000 + 800_000), 2, 2, 2),
        ("shaped", ["torch"], 6, 1, 88_000 + 3 * 6000, 3, 1, 1),
        ("sweep", ["torch"], 2, 1, 1536, None, None, 2),
        ("tiled", ["nsys", "tritonparse"], 3, 1, 3000, None, None, 2),
        ("timeline", ["nsys", "torch"], 4, 3, 1500, 2, None, 2),
    ]
    # The first steady step begins where the warm-up ended, at 96 µs, and the second ends at 140 µs.
    assert column(small, "SELECT step_ns FROM runs WHERE run = 'shaped'") == [22_000]


def test_a_tag_that_differs_between_files_is_a_launchs_but_not_the_runs(small):
    assert column(small, "SELECT tags FROM runs WHERE run = 'sweep'") == [{"team": "b"}]
    found = rows(small, "SELECT duration_ns, tags FROM launch_features WHERE run = 'sweep' ORDER BY 1")
    assert found == [(512, {"team": "b", "size": "1"}), (1024, {"team": "b", "size": "2"})]


def test_the_runs_command_chooses_by_every_tag(cli, small):
    def listed(*options):
        return [row["run"] for row in json.loads(cli("runs", "--format", "json", *options, on=small).stdout)]

    assert len(listed()) == 6
    assert listed("--tag", "team=b") == listed("--tag", "team=b", "--tag", "size=2") == ["sweep"]
    assert listed("--tag", "team=a", "--tag", "size=2") == []
    assert "team=b" in cli("runs", "--tag", "size=1", on=small).stdout
    assert "Did you mean 'size=1'" in cli("runs", "--tag", "sise=1", on=small).stderr
    assert cli("runs", "--tag", "team", on=small).returncode == 2


def test_features_are_launches_with_more_columns(small, examples):
    for wh in (small, examples):
        launches = wh.sql("FROM launches ORDER BY record_id")
        assert wh.sql("FROM launch_features ORDER BY record_id").select(launches.columns).equals(launches)


def test_constants_and_arguments_are_numbers(small):
    sql = """
        SELECT numeric_constants, constants['ACT'], num_warps, blocks, numeric_value
        FROM launch_features JOIN launch_inputs USING (record_id) ORDER BY numeric_constants['BM']"""
    assert rows(small, sql) == [
        ({"BM": tile, "EVEN": tile > 16, "SCALE": 0.5}, "gelu", 4, 1024 // tile, tile * 3) for tile in (16, 128, 256)
    ]


def test_features_have_the_operators_work(small):
    sql = """
        SELECT DISTINCT dims, dtype, operator_flops, operator_bytes, operator_launches
        FROM launch_features WHERE run = 'shaped' AND operator_name = 'aten::mm'"""
    assert rows(small, sql) == [([[1000, 1000], [1000, 1000]], "bf16", 2 * 1000**3, 3 * 2 * 1000**2, 1)]


def test_a_launch_has_its_rules(small):
    sql = "SELECT duration_ns, rule FROM launches JOIN launch_rules USING (record_id) ORDER BY rule"
    assert rows(small, sql) == [(4000, "Coalescing"), (4000, "Pipes"), (4000, "Roofline")]


def test_kernel_bins_share_out_each_launch(small):
    launches = [("gemm", 2000, 2400), ("ncclAllReduce", 2200, 2600), ("gemm", 3000, 3600), ("add", 3700, 3800)]
    edges = [2000 + index * 1800 // 512 for index in range(513)]
    overlaps = [
        (index, name, min(end, edges[index + 1]) - max(start, edges[index]))
        for name, start, end in launches
        for index in range(512)
    ]
    found = rows(small, "SELECT bin, kernel_name, overlap_ns FROM kernel_bins WHERE run = 'timeline'")
    assert sorted(found) == sorted(each for each in overlaps if each[2] > 0)
    by_rank = "SELECT rank, sum(overlap_ns) FROM kernel_bins WHERE run = 'job' AND kernel_name = 'gemm' GROUP BY 1"
    assert dict(rows(small, by_rank)) == {0: 400_000, 1: 800_000}


@pytest.mark.parametrize(
    ("relation", "key"),
    [("launch_metrics", "name"), ("launch_inputs", "position"), ("launch_instructions", "pc")],
)
def test_every_launch_has_each_of_its_details_once(examples, relation, key):
    sql = f"""
        SELECT count(DISTINCT record_id), count(*) - count(DISTINCT (record_id, {key}))
        FROM launches JOIN {relation} USING (record_id) WHERE launches.run LIKE 'layer-%'"""
    assert rows(examples, sql) == [(80, 0)]


@pytest.mark.parametrize("relation", ["runs", "kernel_bins", *PER_LAUNCH])
def test_a_filter_on_run_reaches_every_scan(examples, relation):
    plan = rows(examples, f"EXPLAIN (FORMAT json) FROM {relation} WHERE run = 'layer-baseline'")[0][1]
    waiting, scans = json.loads(plan), []
    while waiting:
        node = waiting.pop()
        waiting += node["children"]
        if "PARQUET" in node["name"]:
            scans.append(str(node["extra_info"]))
    assert scans
    assert [scan for scan in scans if "layer-baseline" not in scan] == []
