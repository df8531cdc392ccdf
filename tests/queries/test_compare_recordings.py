"""Which of a run's recordings and launches a comparison of kernels counts."""

from dataclasses import replace
from math import sqrt
from statistics import stdev, variance

import pytest

import warphouse
from helpers import Finished, K, nsys, published_once, rows

US = 1000
STEP_NS = 1000 * US
HOUR_NS = 3600 * 10**9


def record(path, number, steps, *, marked=True, setup_us=()):
    """Each step is a list of the times of `k`, in µs. It lasts as long as they do, and 1 ms more."""
    at = (number + 1) * HOUR_NS
    kernels = [K("setup", at - (place + 1) * STEP_NS, us * US) for place, us in enumerate(setup_us)]
    ranges = []
    for step, times in enumerate(steps):
        start = at
        for us in times:
            kernels.append(K("k", at + 10 * US, us * US))
            at += (us + 20) * US
        at += STEP_NS
        ranges.append((f"step {step}", start, at, 1))
    kernels = [replace(kernel, call=kernel.start - US) for kernel in kernels]
    nsys(path / f"{number}.sqlite", kernels, ranges if marked else (), pid=40 + number)


@pytest.fixture(scope="module")
def held(tmp_path_factory):
    root = tmp_path_factory.mktemp("recordings")
    runs = root / "runs"
    record(runs / "base", 0, [[100]] * 3, setup_us=[1])
    for number, us in enumerate((120, 150, 126)):
        record(runs / "three", number, [[us]] * (2 + number), setup_us=[1])
    for number, us in enumerate((100, 200, 201)):
        record(runs / "leftover", number, [[us]] * 3)
    record(runs / "one-step", 0, [[10, 30, 26]], setup_us=[5, 9])
    record(runs / "bare", 0, [[100]], marked=False)
    for number, us in enumerate((100, 130)):
        record(runs / "bare-repeats", number, [[us]], marked=False)
        record(runs / "bare-lengths", number, [[us] * (1 + number)], marked=False)
        record(root / "sweep" / f"size{us}", number, [[us]], marked=False)
    wh = warphouse.open(root / "warehouse")
    with published_once(wh):
        wh.ingest(*runs.iterdir())
        wh.ingest(root / "sweep", pattern="size{size}/{number}.sqlite", run="sweep")
    return Finished(wh)


def test_each_recording_is_a_repeat(held):
    found = {row["kernel_name"]: row for row in held.query("compare", base="base", new="three").to_dicts()}
    margin = 4.302653 * stdev([120, 150, 126]) * sqrt(1 + 1 / 3)
    assert (found["k"]["verdict"], found["k"]["reason"], found["k"]["new_ns"]) == ("unclear", "noise", 3 * 132 * US)
    assert found["k"]["ratio_high"] == pytest.approx((132 + margin) / 100)
    assert (found["setup"]["verdict"], found["setup"]["new_launches"]) == ("same", 1)


def test_a_given_ratio_of_steps_is_about_whole_runs(held):
    found = held.query("compare", base="base", new="three", step_ratio=3).row(0, named=True)
    assert (found["new_launches"], found["new_ns"]) == (9, (2 * 120 + 3 * 150 + 4 * 126) * US / 3)


@pytest.mark.parametrize(("run", "times"), {"bare-repeats": [100, 130], "bare-lengths": [360], "sweep": [230]}.items())
def test_without_steps_only_alike_recordings_are_repeats(held, run, times):
    sql = f"SELECT total_ns FROM _compared_times('bare', '{run}', NULL) WHERE side = 'new' ORDER BY 1"
    assert rows(held, sql) == [(us * US,) for us in times]


def test_with_one_step_the_spread_is_between_launches(held):
    sql = """SELECT kernel_name, is_outside, (error * total_ns / 1000) ** 2
        FROM _compared_times('one-step', 'one-step', NULL) WHERE side = 'new' ORDER BY 1"""
    assert rows(held, sql) == [
        ("k", False, pytest.approx(3 * variance([10, 30, 26]))),
        ("setup", True, pytest.approx(2 * variance([5, 9]))),
    ]


def test_an_older_recording_does_not_hide_a_slower_kernel_from_the_gate(held):
    (failure,) = held.compare("base", "leftover", fail_above=50).failures
    assert "Without the older ones, k is 2.0× slower, and the limit is 50%." in failure.message
    assert held.compare("base", "leftover", fail_above=110).passed
