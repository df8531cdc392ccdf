"""The folder that `rocprof-compute profile` writes, before and after `rocprof-compute analyze`."""

import gzip
import shutil

import pytest
from amd_files import DISPATCHES, TIMES, table

import warphouse
from helpers import Finished, column, rows, write

COUNTERS = ("SQ_WAVES", "TCC_HIT_sum", "TCC_MISS_sum")  # One for each pass.
HEADER = f"""GPU_ID GUID Correlation_Id Dispatch_ID Grid_Size Workgroup_Size LDS_Per_Workgroup Scratch_Per_Workitem
    Arch_VGPR Accum_VGPR SGPR Kernel_Name {TIMES} Kernel_ID Counter_Name Counter_Value"""
RUNS = ("profiled", "analyzed", "with-operators")


def value(number, dispatch):
    return 100 * number + dispatch.number


def pass_rows(number):
    for d in DISPATCHES:
        start = d.start + number * 10**9
        launch = (2, f"guid-{number}", d.number, d.number, d.work_items, 64, 0, 0, 8, 4, 16, d.name)
        yield (*launch, start, start + d.duration + number, 0, COUNTERS[number], value(number, d))


def compressed(path, header, cells):
    return write(path, gzip.compress(table(path, header, cells).read_bytes()))


@pytest.fixture(scope="module")
def workloads(tmp_path_factory):
    root = tmp_path_factory.mktemp("workloads")
    for number in range(len(COUNTERS)):
        for run in RUNS:
            results = compressed(root / run / f"MI300/results_pmc_perf_{number}.csv.gz", HEADER, pass_rows(number))
        begins = f"with-operators/MI300/ml_api_trace_pmc_perf_{number}"
        shutil.copyfile(results, root / f"{begins}_counter_collection.csv.gz")
        marker = ("MARKER_CORE_RANGE_API", "aten::mm", 70 + number, 1, 1, f"guid-{number}", 5, 9, "torch")
        header = f"Domain Function Process_Id Thread_Id Correlation_Id GUID {TIMES} Backend"
        compressed(root / f"{begins}_marker_api_trace.csv.gz", header, [marker])
    merged = [row for number in range(len(COUNTERS)) for row in pass_rows(number)]
    compressed(root / "analyzed/MI300/pmc_perf.csv.gz", HEADER, merged)
    wh = warphouse.open(root / "warehouse")
    wh.ingest(*(root / run for run in RUNS))
    return Finished(wh)


@pytest.mark.parametrize("run", RUNS)
def test_each_launch_counts_once_with_the_counters_of_all_passes(workloads, run):
    launches = column(workloads, "SELECT kernel_name FROM launches WHERE run = $run ORDER BY seq", run=run)
    assert launches == [dispatch.name for dispatch in DISPATCHES]
    counters = rows(workloads, "SELECT name, value FROM launch_metrics WHERE run = $run ORDER BY ALL", run=run)
    assert counters == [(name, value(number, d)) for number, name in enumerate(COUNTERS) for d in DISPATCHES]
