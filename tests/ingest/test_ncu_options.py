"""Nsight Compute's pages under its printing options, and what differs between architectures."""

import pytest

from helpers import (
    METRIC_HEADER,
    NCU_HEADER,
    K,
    details_text,
    ncu_raw,
    of_scenarios,
    quoted,
    read_alone,
    rows,
    write,
)

DURATION = "gpu__time_duration.sum"
LAUNCH = ["0", "7", "k", "7", "(128, 1, 1)", "(1, 1, 1)", "0", "9.0"]


def metrics(run, text):
    found = read_alone(write(run / "page", text))
    assert found["problems"] == []
    return {row["name"]: row["value"] for row in found["metrics"]}


def test_labels_printed_with_their_names(run):
    printed = [
        (f"Duration ({DURATION})", "us", "1.5"),
        ("Shared (FP64+Tensor) (sm__pipe_shared_cycles_active.avg.pct)", "%", "2"),
        ("Instructions Executed (inst_executed)", "inst", "3"),
        ("thread_inst_executed", "inst", "4"),
        ("Tensor (All)", "%", "5"),
    ]
    assert metrics(run, details_text(printed)) == {
        DURATION: 1500,
        "sm__pipe_shared_cycles_active.avg.pct": 2,
        "inst_executed": 3,
        "thread_inst_executed": 4,
        "Section: Tensor (All)": 5,
    }


def test_a_label_gets_a_name_only_where_the_page_decides_it(run):
    printed = [
        ("Compute Workload Analysis", "SM Busy", "%", 1),
        ("Compute Workload Analysis", "Issue Slots Busy", "%", 2),
        ("Memory Workload Analysis", "L2 Compression Ratio", "", 3),
        ("Memory Workload Analysis", "Local Memory Spilling Requests", "", 4),
        ("Instruction Statistics", "Local Memory Spilling Requests", "", 5),
        ("PM Sampling", "Maximum Sampling Interval", "cycle", 6),
    ]
    assert metrics(run, quoted([NCU_HEADER + METRIC_HEADER, *([*LAUNCH, *row] for row in printed)])) == {
        "Compute Workload Analysis: SM Busy": 1,
        "Compute Workload Analysis: Issue Slots Busy": 2,
        "Memory Workload Analysis: L2 Compression Ratio": 3,
        "derived__local_spilling_requests": 4,
        "sass__inst_executed_register_spilling_mem_local": 5,
        "profiler__pmsampler_interval_cycles": 6,
    }


def test_a_table_among_the_rows_is_no_damage_but_a_short_row_after_it_is(run):
    numa = quoted([["GPU ID", "GPU Name", "CPU Affinity"], ["0", "NVIDIA H200", "0-15"]])
    text = details_text([("Duration", "ns", 9)]) + numa + quoted([[*LAUNCH, "Section", "Threads", "thread", 128]])
    assert metrics(run, text) == {DURATION: 9, "launch__thread_count": 128}
    [problem] = read_alone(write(run / "torn", text + quoted([LAUNCH[:3]])))["problems"]
    assert problem["line"] == 6


def text_table(header, body, widths):
    dashes = ["-" * width for width in widths]
    lines = [dashes, header, dashes, *body, dashes]
    return "".join(f"    {' '.join(map(str.ljust, line, widths))}\n" for line in lines) + "\n"


def test_the_body_of_a_text_page(run):
    header, widths = METRIC_HEADER[1:], (110, 11, 12)
    name = "sm__inst_executed_pipe_cbu_pred_on_any.avg.pct_of_peak_sustained_elapsed"
    label = f"SM: Inst Executed Pipe Cbu Pred On Any ({name})"
    body = [(label[:110], "%", "10.93"), (label[110:], "", ""), ("Duration", "us", "7")]
    text = (
        "  k (1, 1, 1)x(128, 1, 1), Context 1, Stream 7, Device 0, CC 9.0\n    Section: S\n"
        + "    Table Name : Breakdown\n"
        + text_table(header, body, widths)
        + "    Table Name : NUMA Affinity\n"
        + text_table(("GPU ID", "GPU Name", "CPU Affinity"), [("0", "NVIDIA H200", "0-15")], (6, 11, 12))
    )
    assert metrics(run, text) == {name: 10.93, "S: Breakdown: Duration": 7000}


def test_a_summary_whose_rows_run_together(run):
    header = ["Process ID", "Process Name", "Host Name", "Kernel Name", "Invocations", *METRIC_HEADER[:3]]
    title = ["7", "a.out", "host", "k", "2", "Section"]
    cells = [*title, *title, *title, "a__x", "%", 1, 3, 2, *title, "a__y", "%", 4, 6, 5]
    lines = [[*header, "Minimum", "Maximum", "Average"], cells[:12], cells[12:24], cells[24:36], cells[36:]]
    found = read_alone(write(run / "summary", quoted(lines)))
    assert [(row["name"], row["mean"]) for row in found["metric_summaries"]] == [("a__x", 2), ("a__y", 5)]
    assert found["problems"] == []


@pytest.fixture(scope="module")
def house(tmp_path_factory):
    return of_scenarios(tmp_path_factory.mktemp("scenarios"), gui_summary, two_exports, architectures)


def gui_summary(run):
    text = (
        "\ufeffID,Estimated Speedup [%],Function Name,Demangled Name,Duration [us],Compute Throughput [%],"
        "Memory Throughput [%],# Registers [register/thread],Grid Size,Block Size [block]\n"
        '0,0.00,blur,blur..,"12,50","40,10","70,20",24,"   32,   16,    1","   16,   16,    1"\n'
        '1,0.00,edge,edge(int),"1.310,25","90,00","15,50",40," 2048,    1,    1","  256,    1,    1"\n'
    )
    write(run / "summary.csv", text)


def test_the_summary_page_of_the_gui(house):
    columns = "kernel_name, duration_ns, registers, compute_pct, memory_pct"
    assert rows(house, f"SELECT {columns} FROM launch_counters WHERE run = 'gui_summary' ORDER BY kernel_name") == [
        ("blur", 12_500, 24, 40.1, 70.2),
        ("edge(int)", 1_310_250, 40, 90, 15.5),
    ]
    grids = rows(house, "SELECT grid FROM launches WHERE run = 'gui_summary' ORDER BY seq")
    assert grids == [([32, 16, 1],), ([2048, 1, 1],)]


def two_exports(run):
    occupancy = "sm__warps_active.avg.pct_of_peak_sustained_active"
    first, second = (f"{unit}_throughput.avg.pct_of_peak_sustained_elapsed" for unit in ("gpu__dram", "dram_"))
    ncu_raw(run / "raw", [K(ns=1000, metrics={occupancy: 50.1234, second: 20.5})])
    printed = [("gpu__time_duration.sum", "ns", 1000), (occupancy, "%", 50.12), (first, "%", 30.5)]
    write(run / "details", details_text(printed))


def test_a_common_counter_takes_its_first_choice_of_metric_and_then_the_more_exact_export(house):
    found = rows(house, "SELECT occupancy_pct, dram_pct FROM launch_counters WHERE run = 'two_exports'")
    assert found == [(50.1234, 30.5)]


def architectures(run):
    executed = "smsp__sass_thread_inst_executed_op_{}_pred_on.sum".format
    hardware = {
        "l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum": 10,
        "l1tex__data_pipe_lsu_wavefronts_mem_shared.sum": 40,
    }
    no_shared = {"launch__shared_mem_per_block_static": 0, "launch__shared_mem_per_block_dynamic": 0}
    kernels = {
        "ada": {"sm__pipe_tensor_cycles_active_v2.avg.pct_of_peak_sustained_active": 35},
        "blackwell": {executed("ffma"): 1, executed("ffma2"): 10, executed("fadd2"): 100, executed("fmul2"): 1000},
        "conflicts": hardware,
        "no_accesses": hardware | {"memory_l1_wavefronts_shared": 0, "memory_l1_wavefronts_shared_ideal": 0},
        "no_shared": hardware | no_shared,
    }
    ncu_raw(run / "raw", [K(name, ns=1000, metrics=each) for name, each in kernels.items()])


def test_counters_that_differ_between_architectures(house):
    assert rows(house, "SELECT kernel_name, tensor_pct FROM launch_counters WHERE tensor_pct > 0") == [("ada", 35)]
    assert rows(house, "SELECT flops_per_s FROM roofline('architectures')") == [
        (pytest.approx((2 + 40 + 200 + 2000) * 1e6),)
    ]
    conflicts = dict(rows(house, "SELECT kernel_name, bank_conflict_pct FROM memory_access('architectures')"))
    assert [conflicts[name] for name in ("conflicts", "no_accesses", "no_shared")] == [25, None, None]
