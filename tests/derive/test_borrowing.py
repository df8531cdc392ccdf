"""Launches take operators and ranges from another timeline, and a graph's replays from an eager step or its capture."""

import json

import pytest

import warphouse
from helpers import Finished, K, nsys, torch, torch_text, write

# Two operators launch the same kernel, so only its neighbours tell which.
STEP = [("copy", "aten::to"), ("gemm", "aten::mm"), ("add", "aten::add"), ("gemm", "aten::addmm"), ("sum", "aten::sum")]
OPERATORS = [operator for _, operator in STEP]
CONTEXT = "SELECT operator_name, operator_origin, range_path, range_origin FROM launches WHERE run = $run ORDER BY seq"


def step(start, grid=1):
    return [
        K(kernel, start + 2000 * i + 500, grid=grid, call=start + 2000 * i + 10) for i, (kernel, _) in enumerate(STEP)
    ]


def operators(start):
    return [(name, start + 2000 * i, start + 2000 * i + 100, 1) for i, name in enumerate(OPERATORS)]


def graph_trace(path, eager, captured, forks=False):
    """An eager step or a capture from 0, in the ranges `warm-up` and `head`, then one replay in `serve`."""
    ranges = [("warm-up", 0, 20_000, 1), ("head", 8900, 9500, 1), ("serve", 50_000, 51_000, 1)]
    trace = json.loads(torch_text(step(1000), ranges, operators=operators(1000)))
    events = [event for event in trace["traceEvents"] if eager or event["cat"] != "kernel"]
    call = {"ph": "X", "cat": "cuda_runtime", "pid": 42, "tid": 1, "dur": 0.01}
    marks = {"cudaStreamBeginCapture": 0.5, "cudaStreamEndCapture": 15} if captured else {}
    marks |= {"cudaStreamWaitEvent": 2} if forks else {}
    events += [call | {"name": name, "ts": ts} for name, ts in marks.items()]
    events.append(call | {"name": "cudaGraphLaunch", "ts": 50.5, "args": {"correlation": 99}})
    for kernel in (event for event in trace["traceEvents"] if event["cat"] == "kernel"):
        events.append(kernel | {"ts": kernel["ts"] + 60, "args": kernel["args"] | {"correlation": 99}})
    write(path, json.dumps(trace | {"traceEvents": events}))


@pytest.fixture(scope="module")
def house(tmp_path_factory):
    root = tmp_path_factory.mktemp("runs")
    traced = [("ProfilerStep#7", 0, 10_000, 1), ("forward", 1900, 7000, 1)]
    for run in ("steps", "own ranges", "other shapes"):
        torch(root / run / "t.json", step(0), traced, operators=operators(0))
    nsys(root / "steps" / "t", [K("fill", 0, call=-5), *step(10_000), *step(20_000)], [("step 0", 10_000, 20_000, 1)])
    nsys(root / "own ranges" / "t", step(0), [("mine", 0, 3000, 1)])
    nsys(root / "other shapes" / "t", step(0, grid=2))
    torch(root / "both" / "t.json", step(0), [("z", 0, 9000, 1), ("y", 5, 7000, 1), ("x", 6, 3000, 1)])
    nsys(root / "both" / "t", step(0), [("y", 20_000, 21_000, 1)])
    served = [("request 0", 0, 9000, 1), ("layer 0", 5, 9000, 1), ("request 1", 10_000, 19_000, 1)]
    torch(root / "served" / "t.json", [*step(0), *step(10_000)], [*served, ("layer 0", 10_005, 19_000, 1)])
    nsys(root / "served" / "t", [kernel for turn in range(5) for kernel in step(10_000 * turn)])
    graph_trace(root / "eager" / "t.json", eager=True, captured=False)
    graph_trace(root / "capture" / "t.json", eager=False, captured=True)
    graph_trace(root / "forked" / "t.json", eager=False, captured=True, forks=True)
    wh = warphouse.open(tmp_path_factory.mktemp("warehouse"))
    wh.ingest(*root.iterdir())
    return Finished(wh)


@pytest.fixture(scope="module")
def context(house):
    return lambda run: house.sql(CONTEXT, run=run)


def test_another_timeline_lends_operators_and_ranges_but_not_its_step_numbers(context):
    found = context("steps")
    assert found["operator_name"].to_list() == [None, *OPERATORS, *OPERATORS]
    assert found["operator_origin"].to_list() == [None, *["torch"] * 10]
    in_step = [["step 0"], *[["step 0", "forward"]] * 3, ["step 0"]]
    assert found["range_path"].to_list() == [None, *in_step, None, *[["forward"]] * 3, None]
    assert found["range_origin"].to_list()[1:3] == ["thread", "torch"]


def test_a_launch_keeps_its_own_ranges(context):
    assert context("own ranges")["range_path"].to_list() == [["mine"], ["mine"], ["forward"], ["forward"], None]


def test_a_range_that_the_timeline_records_elsewhere_is_left_out_of_a_borrowed_path(context):
    assert context("both")["range_path"].to_list() == [["z", "x"], ["z", "x"], ["z"], ["z"], ["z"]]


def test_a_request_s_number_is_not_borrowed_but_a_layer_s_is(context):
    assert context("served")["range_path"].to_list() == [["layer 0"]] * 25


def test_the_same_kernels_with_other_grids_lend_too(context):
    assert context("other shapes")["operator_name"].to_list() == OPERATORS


@pytest.mark.parametrize(("run", "origin"), [("eager", "eager step"), ("capture", "graph capture")])
def test_a_replay_takes_the_operators_and_inner_ranges_of_what_it_replays(context, run, origin):
    replayed = context(run).tail(5)
    assert replayed.select("operator_name", "operator_origin").rows() == [(name, origin) for name in OPERATORS]
    assert replayed["range_path"].to_list() == [*[["serve"]] * 4, ["serve", "head"]]


def test_a_capture_on_several_streams_lends_nothing(context):
    assert context("forked")["operator_name"].to_list() == [None] * 5


def test_a_picture_of_the_timeline_shows_borrowed_ranges(house):
    """Three launches borrow `forward` from the trace, but the first of them has a range of its own."""
    drawn = house.query("timeline_bins", run="own ranges", n=5).filter(lane="ranges")
    assert drawn["name"].to_list() == ["mine", "mine", "forward", "forward"]
