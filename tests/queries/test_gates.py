"""What the gates of `compare` and `trend` decide, with several kinds of step and with a noisy host."""

import pytest
from traces import launch, memory, span, trace

import warphouse
from helpers import Finished, published_once
from warphouse.errors import MissingDataError

US = 1000


def serving(path, prefill=400, decode=100):
    """Three requests. A step runs one kernel for the given time, and lasts 10 µs longer. None leaves a kind out."""
    request = [
        ("execute_context_1(8)_generation_0(0)", prefill),
        *[("execute_context_0(0)_generation_1(1)", decode)] * 9,
    ]
    events, at = [], 0
    for name, kernel_us in request * 3:
        if kernel_us:
            events += [span("user_annotation", name, at, kernel_us + 10), *launch("gemm", at + 1, at + 5, kernel_us)]
            at += kernel_us + 10
    return trace(path, events)


def looping(path, waits=(100, 100, 100), kernels=("a", "b", "c"), kernel_us=50, jitter=0, extra=()):
    """Four steps. In each phase, the GPU waits for the host and then runs a kernel."""
    events, at = list(extra), 0
    for number in range(4):
        start = at
        for phase, usual, kernel in zip(("first", "second", "third"), waits, kernels, strict=False):
            wait = usual + jitter * (-1) ** number
            events.append(span("user_annotation", phase, at, wait + kernel_us))
            events += launch(kernel, at + wait - 1, at + wait, kernel_us)
            at += wait + kernel_us
        events.append(span("user_annotation", f"ProfilerStep#{number}", start, at - start))
    return trace(path, events)


@pytest.fixture(scope="module")
def house(tmp_path_factory):
    root = tmp_path_factory.mktemp("gates")
    runs = root / "runs"
    serving(runs / "served.json")
    serving(runs / "slow_prefill.json", prefill=600)
    serving(runs / "only_prefill.json", decode=None)
    serving(runs / "only_decode.json", prefill=None)
    looping(runs / "base.json")
    looping(runs / "busy_host.json", waits=(120, 120, 120))
    looping(runs / "slow_phase.json", waits=(160, 100, 100))
    looping(runs / "recorded.json", waits=(160, 100, 100), extra=[memory(5, 512, 1, 512)])
    looping(runs / "noisy.json", waits=(120, 120, 120), jitter=40)
    looping(runs / "hidden.json", waits=(80, 80, 80), kernel_us=70)
    looping(runs / "compiled.json", kernels=("a", "triton_poi_fused_add_0"))
    opened = warphouse.open(root / "warehouse")
    history = {"served": 1, "slow_prefill": 2}
    with published_once(opened):
        opened.ingest(*(path for path in runs.iterdir() if path.stem not in history))
        for run, commit in history.items():
            opened.ingest(runs / f"{run}.json", tags={"commit": commit})
    return Finished(opened)


def wall(found):
    return found.costs.filter(name="wall").select("kind", "base_ns", "new_ns").row(0)


def test_a_slowdown_in_another_kind_fails_both_gates(house):
    found = house.compare("served", "slow_prefill", max_slowdown=10, fail_above=10)
    assert wall(found) == ("decode", 110 * US, 110 * US)
    assert found.kernels.select("kind", "ratio").rows() == [("decode", 1)]
    assert [failure.message for failure in found.failures] == [
        "The prefill step is 49% slower (410→610 µs). The limit is 10%.",
        "over 10% slower in prefill steps: gemm",
    ]


def test_a_chosen_kind_is_the_only_one_judged(cli, house):
    found = house.compare("served", "slow_prefill", kind="prefill")
    assert (wall(found), found.kernels["ratio"].to_list()) == (("prefill", 410 * US, 610 * US), [1.5])
    assert cli("compare", "served", "slow_prefill", "--kind", "decode", "--max-slowdown", 10, on=house).returncode == 0
    with pytest.raises(MissingDataError, match="the base has decode and prefill steps"):
        house.compare("served", "slow_prefill", kind="prefil")


def test_only_a_kind_that_both_sides_have_is_compared(house):
    assert wall(house.compare("served", "only_prefill")) == ("prefill", 410 * US, 410 * US)
    unlike = house.compare("only_decode", "only_prefill", max_slowdown=1000)
    assert (len(unlike.costs), [failure.rule for failure in unlike.failures]) == (0, ["incomparable"])
    with pytest.raises(MissingDataError, match="decode in 'only_decode', prefill in 'only_prefill'"):
        house.query("compare_steps", base="only_decode", new="only_prefill")


def test_steps_of_no_known_kind_stand_in_for_the_other_side_s(house):
    found = house.compare("base", "served")
    assert wall(found) == ("decode", 450 * US, 110 * US)
    assert any("taken for decode steps" in sentence for sentence in found.summary)


def test_a_trend_follows_one_kind_and_its_gate_checks_all(house):
    found = house.trend(order_by="commit", max_slowdown=10)
    assert found.rows.select("kind", "median_ns").rows() == [("decode", pytest.approx(110 * US))] * 2
    assert (found.exit_status, "prefill step measures 49% slower" in found.failures[0].message) == (3, True)


@pytest.mark.parametrize(
    ("new", "status", "words"),
    [
        ("slow_phase", 1, "13% slower"),
        ("busy_host", 3, "the host is slower all over"),
        ("recorded", 3, "Record both sides alike"),
        # The interval is ±170 µs, so a run's deviation is 61 µs. A t test of 60 µs then needs 18 runs a side.
        ("noisy", 3, "About 18 repeats a side"),
    ],
)
def test_the_same_slowdown_is_established_or_not(cli, house, new, status, words):
    done = cli("compare", "base", new, "--max-slowdown", 5, on=house)
    assert (done.returncode, words in done.stderr) == (status, True), done.stderr


def test_slower_compute_that_less_idle_time_hides_is_pointed_out(house):
    summary = house.compare("base", "hidden").summary
    assert summary[1].startswith("Compute is 40% slower (150→210 µs). Less idle time hides that (300→240 µs)")


def test_eager_against_compiled_is_one_sentence(house):
    summary = house.compare("base", "compiled").summary
    assert summary[-1] == "Only the new side is compiled: 3 kernels became 2 in a step, and they take 150→100 µs."
