"""What the warehouse calls things: kernels, counters, memory units, architectures and the sampler's phases."""

import subprocess
import sys
from html import escape
from pathlib import Path

import pytest

import warphouse
from helpers import HOSTILE, Finished, K, column, ncu_raw, nsys, rows

MUL = "at::native::BinaryFunctor<float, float, float, at::native::binary_internal::MulFunctor<float> >"
VECTORIZED = f"void at::native::vectorized_elementwise_kernel<8, {MUL} >(int)"
UNROLLED = f"void at::native::unrolled_elementwise_kernel<{MUL} >(int)"
LABELS = ["elementwise mul fp32 (vectorized)", "elementwise mul fp32 (unrolled)", "scan<4>"]
THROUGHPUTS = {
    "memory": "gpu__compute_memory_throughput.avg.pct_of_peak_sustained_elapsed",
    "compute": "sm__throughput.avg.pct_of_peak_sustained_elapsed",
    "dram": "gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed",
    "l2": "lts__throughput.avg.pct_of_peak_sustained_elapsed",
    "l1": "l1tex__throughput.avg.pct_of_peak_sustained_elapsed",
    "l1_active": "l1tex__throughput.avg.pct_of_peak_sustained_active",
    "shared": "l1tex__data_pipe_lsu_wavefronts_mem_shared.sum.pct_of_peak_sustained_elapsed",
}
# Each kernel's memory is at 74%: the shares of its units, and the unit that they make the busiest.
UNITS = {
    "streams": ({"dram": 74, "l2": 60, "l1": 20}, "DRAM"),
    "reuses": ({"dram": 10, "l2": 74, "l1": 20, "l1_active": 90}, "L2"),
    "gathers": ({"dram": 10, "l2": 30, "l1": 74, "shared": 5}, "L1"),
    "tiles": ({"dram": 10, "l2": 30, "l1": 74, "shared": 70}, "shared memory"),
    "from_details": ({"dram": 10, "l2": 30, "l1_active": 80}, "L1"),
    "unexplained": ({"dram": 10, "l2": 30, "l1": 40, "l1_active": 80}, None),
    "without_l2": ({"dram": 10, "l1_active": 80}, None),
}
UNKNOWN = ["lts__t_sectors_op_novel.sum", "lts__novelties.sum", "novel__bytes.sum", "dram__bytes.sum.per_novelty"]


def profiled(name, shares, **launch):
    shares = {"memory": 74, "compute": 5} | shares
    return K(name, metrics={THROUGHPUTS[unit]: share for unit, share in shares.items()}, **launch)


@pytest.fixture(scope="module")
def house(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    kernels = [K(VECTORIZED, ns=300), K(UNROLLED, ns=200), K("void mine::scan<(int)4>(float *)", ns=100)]
    nsys(folder / "named" / "t.sqlite", kernels)
    ncu_raw(folder / "named" / "n.csv", [K("void scan<4>(float *)", metrics=dict.fromkeys(UNKNOWN, 1))])
    units = [profiled(name, shares, ns=50_000 if name == "reuses" else 1000) for name, (shares, _) in UNITS.items()]
    mixed = [
        profiled("mixed", UNITS[like][0], ns=ns) for like, ns in (("streams", 600), ("reuses", 380), ("tiles", 20))
    ]
    ncu_raw(folder / "units" / "n.csv", units + mixed)
    for run, ns in (("base", 100_000), ("new", 200_000)):
        nsys(folder / run / "t.sqlite", [K(HOSTILE, ns=ns)] * 8)
    wh = warphouse.open(tmp_path_factory.mktemp("house"))
    wh.ingest(*folder.iterdir())
    return Finished(wh)


@pytest.mark.parametrize("relation", ["launches", "launch_counters", "kernels", "kernel_summary"])
def test_a_relation_ends_with_the_kernel_s_label(house, relation):
    assert sorted(row[-1] for row in rows(house, f"FROM {relation} WHERE run = 'named'")) == sorted(LABELS)


def test_the_stock_shell_has_the_labels(house):
    shell = [Path(sys.executable).with_name("duckdb"), "-readonly", "-list", house._backend.url("warehouse.duckdb")]
    done = subprocess.run([*shell, "SELECT kernel_label FROM top_kernels('named')"], capture_output=True, text=True)
    assert done.stdout.splitlines() == ["kernel_label", *LABELS]


@pytest.mark.parametrize("columns", ["kernel_name", "kernel_label", "kernel_name, kernel_label"])
def test_a_table_prints_each_label_once(house, cli, columns):
    printed = cli("sql", f"SELECT {columns} FROM top_kernels('named')", on=house).stdout
    assert printed.splitlines()[2:] == LABELS


def test_a_table_keeps_the_names_of_kernels_that_share_a_label(house, cli):
    printed = cli("sql", "SELECT unnest(['one', 'two']) AS kernel_name, 'k' AS kernel_label", on=house).stdout
    assert printed.split()[4:] == ["one", "k", "two", "k"]


def test_the_busiest_memory_unit_is_named_only_where_the_counters_show_it(house):
    found = dict(rows(house, "SELECT kernel_name, memory_unit FROM bottlenecks('units')"))
    assert found == {name: unit for name, (_, unit) in UNITS.items()} | {"mixed": "DRAM or L2"}


def test_a_finding_names_the_memory_unit(house):
    [finding] = column(house, "SELECT finding FROM findings('units') WHERE kernel_name = 'reuses'")
    assert "bound by memory, at 74% of the peak of L2 (DRAM is at 10%)" in finding


def test_roofline_and_bottlenecks_name_the_same_unit(examples):
    units = "SELECT kernel_name, memory_unit FROM {}('layer-baseline')"
    found = dict(rows(examples, units.format("roofline")))
    assert found == dict(rows(examples, units.format("bottlenecks")))
    assert (found["attention_fwd"], found["vector_add"]) == ("shared memory", "DRAM")


def test_a_metric_is_described_from_the_parts_of_its_name(examples):
    assert examples.describe("dram__bytes_read.sum.per_second")["description"].to_list() == [
        "Bytes read, in the DRAM channels: the total, per second."
    ]
    described = dict(rows(examples, "SELECT name, description FROM counter_descriptions"))
    assert "global memory; loads" in described["l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum"]
    assert "(long_scoreboard)" in described["smsp__average_warps_issue_stalled_long_scoreboard_per_issue_active.ratio"]
    assert described["launch__block_size"] == "Threads in a block."


def test_a_metric_with_an_unknown_part_has_no_description(house):
    described = dict(rows(house, "SELECT name, description FROM counter_descriptions"))
    assert [described[name] for name in UNKNOWN] == [None] * len(UNKNOWN)


def test_every_common_counter_is_described(house):
    counters = column(house, "SELECT column_name FROM (DESCRIBE launch_counters) WHERE column_type = 'DOUBLE'")
    described = column(house, "SELECT name FROM counter_descriptions WHERE is_common AND description <> ''")
    assert counters and sorted(described) == sorted(counters)


def test_a_comparison_shows_in_a_notebook_with_its_names_as_text(house):
    comparison = house.compare("base", "new", fail_above=10)
    html = comparison._repr_html_()
    assert "<img" not in html and "<!--" not in html
    assert f"<td>{escape(HOSTILE)}</td><td>slower</td><td>2.00×</td>" in html
    said = [*comparison.summary, *(failure.message for failure in comparison.failures)]
    assert comparison.failures and all(escape(sentence) in html for sentence in said)


def test_a_comparison_of_steps_shows_in_a_notebook(examples):
    html = examples.compare("layer-baseline", "layer-candidate", by="step")._repr_html_()
    assert "<th>name</th><th>verdict</th>" in html


def test_every_relation_spells_an_architecture_alike(examples):
    relations = column(examples, "SELECT name FROM catalog WHERE item = 'arch' AND kind IN ('table', 'view')")
    assert {"compilations", "devices", "functions"} <= set(relations)
    for relation in relations:
        found = column(examples, f"SELECT DISTINCT rtrim(arch, 'a') FROM {relation} WHERE arch IS NOT NULL")
        assert found == ["sm_90"], relation


def test_the_spellings_of_an_architecture(house):
    spelled = {"sm90": "sm_90", "90": "sm_90", "sm100a": "sm_100a", "sm_90": "sm_90", "gfx90a:xnack-": "gfx90a"}
    assert dict(rows(house, "SELECT name, _arch(name) FROM unnest($names) AS t(name)", names=list(spelled))) == spelled


def test_the_default_phases_give_each_sampler_the_matmul_of_sampling_breakdown(examples):
    points = "SELECT (tags['bsz']::BIGINT, tags['method']), duration_ns / 1000 FROM phase_breakdown('sampling')"
    found = dict(rows(examples, f"{points} WHERE phase = 'matmul'"))
    expected = dict(rows(examples, "SELECT (bsz, method), matmul_us FROM sampling_breakdown('sampling')"))
    assert found == pytest.approx(expected)
    assert found[1, "fused-triton"] > 0
    assert found[128, "fused-triton"] is None  # It has no trace.
