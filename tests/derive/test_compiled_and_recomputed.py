"""Inductor's kernels, PyTorch's annotations, and activation checkpointing."""

import pytest
from traces import launch, memory, span, trace

from helpers import column, of_scenarios

FUSED = {
    "triton_poi_fused__to_copy_add_view_14": ["_to_copy", "add", "view"],
    "triton_per_fused_gelu_gelu_backward_sum_8": ["gelu", "gelu_backward", "sum"],
    "triton_red_fused__log_softmax__log_softmax_backward_data_0": ["_log_softmax", "_log_softmax_backward_data"],
    "triton_poi_fused_copy__index_put_max_pool2d_with_indices_2": ["copy", "index_put", "max_pool2d_with_indices"],
    "triton_poi_fused_add_my_own_3": None,
    "triton_poi_fused_4": None,
    "gemm": None,
}


@pytest.fixture(scope="module")
def house(tmp_path_factory):
    return of_scenarios(tmp_path_factory.mktemp("scenarios"), fused, recomputed, with_lines)


def fused(run):
    events = [span("user_annotation", "## forward ##", 0, 900), span("cpu_op", "CompiledFunction", 100, 700)]
    events += [span("user_annotation", "## Call CompiledFxGraph abc ##", 105, 600), memory(106, 512, 1, 512)]
    for at, name in enumerate(FUSED):
        events += launch(name, 10 + 100 * at, 20 + 100 * at, 5)
    trace(run / "a.json", events)


def test_fused_operators_and_annotations(house):
    assert column(house, "SELECT fused_operators FROM launches WHERE run = 'fused' ORDER BY start_ns") == list(
        FUSED.values()
    )
    operators = column(house, "SELECT operator_name FROM launches WHERE run = 'fused' ORDER BY start_ns")
    assert operators == [None] + ["CompiledFunction"] * 6
    assert column(house, "SELECT name FROM operators WHERE run = 'fused'") == ["CompiledFunction"]
    assert column(house, "SELECT DISTINCT operator_name FROM memory_peak('fused')") == ["CompiledFunction"]


def recomputed(run):
    def numbered(name, start, length, forward_thread, thread=2):
        return span("cpu_op", name, start, length, {"Sequence number": 0, "Fwd thread id": forward_thread}, thread)

    events = [
        span("python_function", "nn.Module: Net_0", 5, 200),
        numbered("CheckpointFunction", 10, 150, 0, thread=1),
        span("python_function", "nn.Module: Linear_0", 20, 50),
        *launch("first", 32, 40, 10),
        numbered("CheckpointFunctionBackward", 400, 600, 1),
        span("python_function", "nn.Module: Linear_0", 420, 50, thread=2),
        numbered("aten::mm", 430, 8, 0),
        numbered("MmBackward0", 600, 90, 2),
    ]
    for name, time in (("again", 432), ("gradient", 612)):
        call, kernel = launch(name, time, time + 5, 10)
        events += [call | {"tid": 2}, kernel]
    trace(run / "a.json", events)


def test_a_recomputed_module_keeps_its_path_although_numbers_clash(house):
    assert column(house, "SELECT module_path FROM launches WHERE run = 'recomputed'") == [["Net_0", "Linear_0"]] * 3


def with_lines(run):
    outer, inner = (
        '  File "net.py", line 7, in forward\n    y = self.norm(x)\n',
        '  File "/lib/torch/nn.py", line 2, in f\n',
    )
    stack = [outer + inner, outer, outer + '  File "net.py", line 30, in gate\n    x.sigmoid()\n']
    trace(run / "a.json", [*launch("fused", 1, 5, 5, {"stack": stack}), *launch("gemm", 3, 11, 5)])


def test_a_compiled_kernel_has_its_lines_of_the_model(house):
    found = house.sql("SELECT kernel_name, m.python_line FROM launches JOIN model_lines AS m USING (run, record_id)")
    assert sorted(found.rows()) == [("fused", "net.py(30): gate"), ("fused", "net.py(7): forward")]
