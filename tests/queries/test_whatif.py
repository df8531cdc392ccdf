"""Predictions for small programs whose changed steps are worked out by hand. Times are in microseconds."""

import pytest
from small_runs import loading
from traces import ALL_REDUCE, collective, launch, span, trace

import warphouse
from helpers import Finished
from warphouse.errors import MissingDataError, UsageError


def steps(length, body, count=4):
    return [
        event
        for at in range(0, count * length, length)
        for event in (span("user_annotation", f"step {at // length}", at, length), *body(at))
    ]


def late_rank(sleep):
    """After the sleep it computes for 1,000, and the transfer takes 500."""

    def body(at):
        yield from launch("gemm", at + sleep + 10, at + sleep + 14, 1000)
        yield from launch(ALL_REDUCE, at + sleep + 20, at + sleep + 1015, 4500 - sleep, collective())
        yield span("cuda_runtime", "cudaDeviceSynchronize", at + sleep + 30, 5495 - sleep, {"correlation": at + 3})

    return steps(5535, body)


def shared_gpu(at):
    yield from launch("gemm", at + 10, at + 700, 100)
    yield span("cuda_runtime", "cudaDeviceSynchronize", at + 20, 790, {"correlation": at + 3})


def copy(call, start, length, stream):
    on_gpu = {"correlation": call, "device": 0, "stream": stream, "bytes": 1000}
    yield span("cuda_runtime", "cudaMemcpyAsync", call, 1, {"correlation": call})
    yield span("gpu_memcpy", "Memcpy HtoD (Pinned -> Device)", start, length, on_gpu)


def hidden_kernel(at):
    """The kernel has most of the step's time, but the step waits for the longer copy beside it."""
    yield from copy(at + 1, at + 5, 1000, stream=8)
    yield from launch("gemm", at + 4, at + 8, 800)
    yield span("cuda_runtime", "cudaDeviceSynchronize", at + 10, 1000, {"correlation": at + 10})


def far_ahead():
    """The host queues ten steps at once. Each is two copies of 400 and a kernel of 200."""
    for step in range(10):
        yield span("user_annotation", f"step {step}", 20 * step, 20)
        yield from copy(20 * step + 1, 1000 * step + 5, 399, stream=7)
        yield from copy(20 * step + 3, 1000 * step + 405, 399, stream=7)
        yield from launch("gemm", 20 * step + 10, 1000 * step + 805, 199)


def spaced(growth):
    """Steps of 200 that begin every 1,000, with a grid that grows by `growth`."""
    for step in range(4):
        yield span("user_annotation", f"step {step}", 1000 * step, 200)
        for at in range(1000 * step + 10, 1000 * step + 200, 50):
            yield from launch("gemm", at, at + 4, 5, {"grid": [1 + growth * step, 1, 1], "block": [32, 1, 1]})


def rare_copy(at):
    """One step of twelve also launches a second kernel, and copies for 300."""
    yield from launch("gemm", at + 4, at + 8, 600)
    if at == 6000:
        yield from launch("decode", at + 6, at + 609, 10)
        yield from copy(at + 8, at + 620, 300, stream=7)
    yield span("cuda_runtime", "cudaDeviceSynchronize", at + 10, 620 + 300 * (at == 6000), {"correlation": at + 10})


@pytest.fixture(scope="module")
def wh(tmp_path_factory):
    root = tmp_path_factory.mktemp("runs")
    loading(root / "loading")
    for rank, sleep in enumerate((0, 4000)):
        trace(root / "job" / f"{rank}.json", late_rank(sleep), rank)
    trace(root / "shared" / "t.json", steps(1000, shared_gpu))
    trace(root / "hidden" / "t.json", steps(1015, hidden_kernel))
    trace(root / "ahead" / "t.json", list(far_ahead()))
    trace(root / "spaced" / "t.json", list(spaced(0)))
    trace(root / "growing" / "t.json", list(spaced(1)))
    trace(root / "rare" / "t.json", steps(1000, rare_copy, count=12))
    opened = warphouse.open(tmp_path_factory.mktemp("warehouse"))
    opened.ingest(*root.iterdir())
    return Finished(opened)


@pytest.mark.parametrize(
    ("run", "changes", "traced_us", "bound"),
    [
        ("loading", {}, 9024, "compute"),
        ("loading", {"host": [("phase = 'load'", 0)]}, 6024, "compute"),
        ("loading", {"gpu": [("kernel_name = 'gemm'", 0.25)]}, 4524, "host"),
        # The loader then runs beside the last step's kernel, and the GPU never waits.
        ("loading", {"no_sync": "phase = 'log'"}, 6001.5, "compute"),
        ("ahead", {"gpu": [("category = 'copy'", 0.5)]}, 601, "copies"),
        ("job", {"on_time": [1]}, 1535, "compute"),
        # Rank 0 only waits the longer for it.
        ("job", {"gpu": [("rank = 0 AND category = 'gemm'", 0)]}, 5535, "host"),
    ],
)
def test_the_step_after_a_change(wh, run, changes, traced_us, bound):
    assert wh.whatif(run, **changes).select("traced_ns", "bound").row(0) == (
        pytest.approx(1000 * traced_us, abs=3000),
        bound,
    )


def test_a_condition_that_matches_nothing_names_what_would(wh):
    with pytest.raises(UsageError, match=r"no work of the host.*Values of phase: load"):
        wh.whatif("loading", host=[("phase = 'laod'", 0)])


def test_a_delay_that_nothing_explains_gives_no_prediction(wh):
    with pytest.raises(MissingDataError, match="For 69% of a step"):
        wh.whatif("shared")
    assert "For 69% of a step" in wh.query("findings", run="shared").filter(kind="step")["finding"].item()
    assert wh.query("fixes", run="shared").select("fix", "saving_ns").rows() == [(None, None)]


def test_a_finding_about_several_ranks_is_of_one_step_on_one(wh):
    found = wh.query("findings", run="job")
    assert found.filter(kind="step")["at_stake_ns"].item() == 5_535_000
    assert found.filter(kind="fix").row(0, named=True)["causes"] in (["on time"], ["host code"])


def test_what_bounds_a_step_comes_from_its_critical_path(wh):
    steady = wh.query("step_bounds", run="hidden").filter(is_warmup=False)
    assert set(steady.select("bound", "compute_ns").rows()) == {("copies", 800_000)}
    assert wh.query("findings", run="hidden").filter(kind="step")["causes"].to_list() == [["copies"]]
    assert wh.whatif("hidden")["bound"].item() == "copies"


@pytest.mark.parametrize(("run", "begins"), [("spaced", "Capture the step"), ("growing", "The steps differ")])
def test_a_graph_is_advised_as_it_is_only_for_steps_that_are_alike(wh, run, begins):
    assert wh.query("fixes", run=run).filter(fix="graph")["advice"].item().startswith(begins)


def test_a_rare_step_does_not_stand_for_the_others(wh):
    assert set(wh.query("critical_path", run="rare")["kernel_name"].drop_nulls()) == {"gemm"}
