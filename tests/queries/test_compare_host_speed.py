"""When `compare` says that its verdict depends on the host's speed. Times are in microseconds."""

import pytest
from traces import launch, memory, span, trace

import warphouse


def looping(path, step_us, kernel_us, extra=()):
    """The host launches one kernel in each step, and never waits. So a step takes the longer of the two times."""
    events = list(extra)
    for number in range(6):
        at = number * step_us
        events.append(span("user_annotation", f"ProfilerStep#{number}", at, step_us))
        events += launch("gemm", at + 1, at + 5, kernel_us)
    return trace(path, events)


@pytest.fixture(scope="module")
def house(tmp_path_factory):
    root = tmp_path_factory.mktemp("host_speed")
    opened = warphouse.open(root / "warehouse")
    opened.ingest(
        looping(root / "base.json", 500, 50),
        looping(root / "slow_host.json", 600, 50),
        looping(root / "slow_kernel.json", 500, 398.5),
        looping(root / "recorded.json", 600, 50, [memory(5, 512, 1, 512)]),
    )
    return opened


def on_host(house, new):
    return [sentence for sentence in house.compare("base", new).summary if "without a profiler" in sentence]


def test_a_slower_kernel_that_the_traced_host_hides_gets_both_ranges(house):
    # The host takes 40% to 100% of 500, the kernel and its gap 400, and the margin is 7%.
    assert on_host(house, "slow_kernel") == [
        "The change depends on the host's speed: without a profiler, the step takes 186 to 535 µs in the base and "
        "372 to 535 µs on the new side, and a measured time narrows that (`warphouse tag RUN unprofiled_step_ms=...`)."
    ]
    assert house.compare("base", "slow_kernel", max_slowdown=10).passed


def test_a_change_that_holds_at_any_speed_is_doubted_only_if_the_recording_differs(house):
    assert on_host(house, "slow_host") == []
    (sentence,) = on_host(house, "recorded")
    assert "186 to 535 µs in the base and 223 to 642 µs on the new side" in sentence


def test_measured_times_narrow_it_and_then_settle_it(house):
    house.tag("base", {"unprofiled_step_ms": "0.25"})
    try:
        (sentence,) = on_host(house, "slow_host")
        assert "250 µs (measured) in the base and 223 to 642 µs on the new side" in sentence
        house.tag("slow_host", {"unprofiled_step_ms": "0.3"})
        assert on_host(house, "slow_host") == []
        house.tag("slow_host", {"unprofiled_step_ms": "0.25"})
        (sentence,) = on_host(house, "slow_host")
        assert sentence.startswith("The traced change is not the real one: ")
    finally:
        for run in ("base", "slow_host"):
            house.tag(run, {}, remove="unprofiled_step_ms")
