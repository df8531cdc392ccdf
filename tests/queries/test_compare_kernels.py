"""`compare` on programs with steps, operators and repeats."""

import json
from math import sqrt
from statistics import stdev, variance

import pytest

import warphouse
from helpers import Finished, K, nsys, published_once, torch_text, write
from warphouse._compare.findings import changes, summary
from warphouse._sql.results import dicts

US = 1000
STEP_NS = 100_000 * US


def program(path, steps, *, before=(), warmup=False, gpu="H100", registers=32, carried=0):
    """Each step is a list of (operator, kernel, µs). `before` runs ahead of them, or in a long warm-up step."""
    kernels, operators = [], []
    ranges = [("ProfilerStep#0", 0, 3 * STEP_NS, 1)] if warmup else []
    for number, work in enumerate([before, *steps], 2):
        at = number * STEP_NS
        if number > 2:
            ranges.append((f"ProfilerStep#{number}", at, at + STEP_NS, 1))
        at += 1000 * US
        for operator, name, us in work:
            operators.append((operator, at, at + 500, 1))
            kernels.append(K(name, at + US, round(us * US), call=at + 100, registers=registers))
            at += round(us * US) + 2 * US
    document = json.loads(torch_text(kernels, ranges, operators=operators))
    document["deviceProperties"] = [{"id": 0, "name": gpu}]
    if carried:
        # A kernel that runs in the first step, but whose launching call was not recorded.
        last = next(event for event in reversed(document["traceEvents"]) if event.get("cat") == "kernel")
        arguments = last["args"] | {"correlation": 99_999}
        early = {"name": "carried", "ts": 3 * STEP_NS / US + 1, "dur": carried, "args": arguments}
        document["traceEvents"].append(last | early)
    return write(path / "t.json", json.dumps(document))


def mm(name, us, launches=1):
    return [("aten::mm", name, us)] * launches


REST = [("aten::relu", "relu", 8000)]
PLAIN = mm("a", 500, 4) + REST  # 10 ms of kernels.
SETUP = [("aten::fill_", "fill", 300), *mm("a", 5000)]
RUNS = {
    "plain": {"steps": [PLAIN] * 3, "before": SETUP},
    "longer": {"steps": [PLAIN] * 6, "before": SETUP, "warmup": True, "carried": 900},
    "more_setup": {"steps": [PLAIN] * 3, "before": SETUP * 2},
    "replaced": {"steps": [mm("b", 800, 4) + REST] * 3},
    "traded": {"steps": [mm("a", 500, 1) + mm("b", 510, 3) + REST] * 3},
    "split": {"steps": [mm("a", 500, 6) + REST] * 3, "registers": 64},
    "other_gpu": {"steps": [mm("a", 750, 4) + REST] * 3, "registers": 64, "gpu": "H200"},
    "added": {"steps": [[*PLAIN, *[("aten::mul", "mul", 100)] * 2, ("aten::add", "add", 50)]] * 3},
    "small": {"steps": [[*PLAIN, ("x", "under", 20), ("y", "over", 20)]] * 3},
    "small_slower": {"steps": [[*PLAIN, ("x", "under", 29.9), ("y", "over", 30.2)]] * 3},
    "uneven": {"steps": [mm("a", us, 4) + REST for us in (400, 600, 800)]},
}
REPEATS = {"old": (143, 204, 266), "new": (164, 225, 286), "tight": (400, 402, 404)}


@pytest.fixture(scope="module")
def house(tmp_path_factory):
    root = tmp_path_factory.mktemp("programs")
    for run, options in RUNS.items():
        program(root / "runs" / run, **options)
    for build, times in REPEATS.items():
        for number, us in enumerate(times):
            program(root / "repeats" / build / f"{build}{number}", [mm("a", us)] * (2 + number))
    write_overlapping(root / "runs")
    write_without_steps(root / "runs")
    wh = warphouse.open(root / "warehouse")
    with published_once(wh):
        wh.ingest(*(root / "runs").iterdir())
        for build in REPEATS:
            wh.ingest(*(root / "repeats" / build).iterdir(), tags={"build": build})
    return Finished(wh)


@pytest.fixture
def compare(house):
    with house._connect() as connection:
        yield lambda base, new: dicts(connection, f"FROM compare('{base}', '{new}')")


def judged(rows):
    return {row["kernel_name"]: (row["verdict"], row["reason"]) for row in rows}


def test_the_spread_between_repeats_sets_the_interval(compare):
    (row,) = compare("build=old", "build=new")
    pooled = sqrt((stdev(REPEATS["old"]) ** 2 + stdev(REPEATS["new"]) ** 2) / 2)
    margin = 2.776445 * pooled * sqrt(2 / 3)
    assert (row["verdict"], row["reason"], row["base_steps"], row["base_ns"]) == ("unclear", "noise", 3, 613 * US)
    assert (row["ratio_low"], row["ratio_high"]) == pytest.approx(
        ((225 - margin) / (613 / 3), (225 + margin) / (613 / 3)), rel=1e-3
    )


def test_repeats_on_one_side_are_enough(compare):
    assert compare("build=old", "tight0")[0]["verdict"] == "unclear"
    (row,) = compare("old0", "build=tight")
    assert row["verdict"] == "slower"
    assert row["ratio_low"] == pytest.approx((402 - 4.302653 * 2 * sqrt(1 + 1 / 3)) / 143)


def test_without_repeats_the_spread_between_steps_sets_it(compare):
    row = compare("plain", "uneven")[0]
    assert (row["kernel_name"], row["verdict"], row["ratio"]) == ("a", "unclear", pytest.approx(1.2))
    assert row["ratio_high"] / 1.2 - 1 == pytest.approx(2.5 * 200 / 600 / sqrt(3) + 0.03 + 0.1 / 500)


def test_only_steady_steps_count(compare):
    rows = compare("plain", "longer")
    assert {row["kernel_name"]: (row["base_ns"], row["new_ns"], row["reason"]) for row in rows} == {
        "a": (6000 * US, 6000 * US, None),
        "relu": (24_000 * US, 24_000 * US, None),
        "fill": (300 * US, 300 * US, "outside"),
    }
    assert judged(compare("plain", "more_setup"))["fill"] == ("unclear", "outside")


def test_a_change_under_a_thousandth_of_the_kernel_time_is_negligible(compare):
    found = judged(compare("small", "small_slower"))
    assert (found["under"], found["over"]) == (("unclear", "negligible"), ("slower", None))


def test_kernels_that_replace_each_other_are_one_change(compare):
    rows = compare("plain", "replaced")
    assert changes(rows) == [("slower", 3600 * US, "Under aten::mm, b replaced a (+1.2 ms per step).", ("b", "a"))]
    assert (rows[0]["replacement_verdict"], rows[0]["replacement_ratio"]) == ("slower", pytest.approx(1.6))


def test_a_replacement_whose_direction_does_not_show_is_still_a_sentence(compare):
    replacing = [row for row in compare("plain", "replaced") if row["replacement_verdict"]]
    rows = [row | {"verdict": "slower", "new_launches": row["base_launches"]} for row in replacing]
    assert changes(rows)[0][2] == "Under aten::mm, the launches of b and a changed (+1.2 ms per step)."


def test_a_trade_of_launches_at_no_cost_is_no_change(compare):
    rows = compare("traded", "plain")
    assert judged(rows)["a"] == ("unclear", "replaced")
    assert summary(rows) == ("No kernel is clearly slower or faster.",)


def test_launches_are_named_before_registers(compare):
    rows = compare("plain", "split")
    assert rows[0]["changes"] == "launches 4→6 per step; registers 32→64"
    assert summary(rows) == ("a under aten::mm is 50% slower (+1 ms per step): launches 4→6 per step.",)


def test_registers_explain_nothing_on_another_gpu(compare):
    assert summary(compare("plain", "other_gpu")) == ("a under aten::mm is 50% slower (+1 ms per step).",)


def test_added_and_removed_kernels_get_a_sentence_if_they_are_large(compare):
    assert summary(compare("plain", "added")) == (
        "mul and add now run under aten::mul and aten::add (3 launches and +250 µs per step).",
    )
    assert changes(compare("small", "plain")) == []  # 0.4% of the kernel time.


def write_overlapping(root):
    """In each of three steps, `b` starts 200 ns before `a` ends, and one of the two `c` has no end."""
    work = [("a", 1000, 1000), ("b", 1800, 400), ("c", 3000, 300), ("c", 4000, 7)]
    starts = [100_000, 110_000, 120_000]
    kernels = [K(name, step + start, ns, stream=7 + (name == "b")) for step in starts for name, start, ns in work]
    ranges = [(f"step {number}", start, start + 9000, 1) for number, start in enumerate(starts)]
    lose_ends = "UPDATE CUPTI_ACTIVITY_KIND_KERNEL SET end = NULL WHERE end - start = 7"
    nsys(root / "overlapping" / "t.sqlite", kernels, ranges, script=lose_ends)


def test_launches_in_steps_that_overlap_or_lack_a_time(house):
    times = "SELECT kernel_name, launches, total_ns, overlap FROM _compared_times('overlapping', 'overlapping', NULL)"
    with house._connect() as connection:
        found = connection.execute(f"{times} WHERE side = 'base' ORDER BY kernel_name").fetchall()
    assert found == [("a", 3, 3000, 200 / 1000), ("b", 3, 1200, 200 / 400), ("c", 6, 6 * 300, 0)]


ALONE_US = [10, 14, 21, 11, 40]


def write_without_steps(root):
    """`mixed` and `swapped` each spend most time under the operator that launches them less often."""
    work = [("aten::relu", "alone", us) for us in ALONE_US]
    work += [("aten::add", "mixed", 1), ("aten::mm", "mixed", 30), ("aten::add", "mixed", 2)]
    work += [("aten::add", "swapped", 30), ("aten::mm", "swapped", 1), ("aten::mm", "swapped", 2)]
    program(root / "irregular", [], before=work)
    program(root / "twice", [], before=[("aten::mm", "k", us) for us in (10, 100, 12, 106)] + [work[0]] * 2)


def test_runs_without_steps(house):
    with house._connect() as connection:
        found = connection.execute(
            """SELECT kernel_name, operator_name, launches, total_ns, error * total_ns
            FROM _compared_times('irregular', 'twice', NULL) ORDER BY side, kernel_name"""
        ).fetchall()
    assert found == [
        ("alone", "aten::relu", 5, 96 * US, pytest.approx(sqrt(5) * stdev(ALONE_US) * US)),
        ("mixed", "aten::mm", 3, 33 * US, pytest.approx(sqrt(3) * stdev([1, 30, 2]) * US)),
        ("swapped", "aten::add", 3, 33 * US, pytest.approx(sqrt(3) * stdev([1, 30, 2]) * US)),
        ("alone", "aten::relu", 2, 20 * US, 0),
        # Each launch is set against the one at its place in the other repeat.
        ("k", "aten::mm", 4, 228 * US, pytest.approx(sqrt(2 * variance([10, 12]) + 2 * variance([100, 106])) * US)),
    ]


def test_a_factor_of_steps_that_rounds_to_one_gets_no_sentence(compare):
    row = compare("plain", "plain")[0] | {"base_steps": None}
    sentences = [summary([row | {"step_ratio": factor}])[1:] for factor in (1.0003, 1.5)]
    assert sentences == [(), ("The new run has 1.5× the steps. Its times are scaled to the base run's.",)]
