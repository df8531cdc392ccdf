"""Each named threshold of `compare` and `findings`, with a case just under it and a case just over it."""

from math import sqrt
from typing import NamedTuple

import pytest

import warphouse
from helpers import Finished, K, ncu_raw, nsys, torch
from warphouse._sql.results import dicts

MS = 1_000_000
OCCUPANCY = "sm__warps_active.avg.pct_of_peak_sustained_active"
COMPUTE = "sm__throughput.avg.pct_of_peak_sustained_elapsed"


class Change(NamedTuple):
    """A kernel with two equal launches a run, so that its noise is 3% and 100 ns a launch."""

    verdict: str
    reason: str | None
    ratio: float
    base_ns: int = 10 * MS
    overlap: float = 0  # In the new run.
    alone: float | None = None  # The ratio under Nsight Compute.
    registers: int = 32  # In the new run.


CHANGES = {
    "under_5_pct": Change("same", None, 1.049),
    "over_5_pct": Change("slower", None, 1.051),
    "noise_24_7_pct": Change("same", None, 1.01, base_ns=460),
    "noise_25_7_pct": Change("unclear", "noise", 1.01, base_ns=440),
    "inside_13_pct_of_noise": Change("unclear", "noise", 1.11, base_ns=1000),
    "outside_13_pct_of_noise": Change("unclear", "negligible", 1.14, base_ns=1000),
    "overlap_under_5_pct": Change("slower", None, 1.06, overlap=0.049),
    "overlap_over_5_pct": Change("unclear", "overlap", 1.06, overlap=0.051),
    "overlap_too_short": Change("slower", None, 1.5, overlap=0.30),  # 1.5 / 1.03 * 0.70 = 1.02
    "overlap_long_enough": Change("unclear", "overlap", 1.5, overlap=0.33),  # 1.5 / 1.03 * 0.67 = 0.98
    "alone_under_10_pct": Change("unclear", "overlap", 1.5, overlap=0.9, alone=1.09),
    "alone_over_10_pct": Change("slower", None, 1.5, overlap=0.9, alone=1.11),
    "under_threefold": Change("unclear", "overlap", 3.05, overlap=0.9),  # 3.05 / 1.03 = 2.96
    "over_threefold": Change("slower", None, 3.13, overlap=0.9),  # 3.13 / 1.03 = 3.04
    "other_code": Change("slower", None, 1.5, overlap=0.9, registers=64),
}


def write_side(folder, is_new):
    timeline, replays = [], []
    for name, change in [*CHANGES.items()] * 2:
        start = (len(timeline) + 1) * 100 * MS
        ns = round(change.base_ns * change.ratio) if is_new else change.base_ns
        timeline.append(K(name, start, ns, registers=change.registers if is_new else 32))
        if is_new and change.overlap:
            shared = round(ns * change.overlap)
            timeline.append(K("intruder", start + ns - shared, shared, stream=8))
        if change.alone:
            replays.append(K(name, ns=round(MS * change.alone) if is_new else MS))
    for name, occupancy in [("occupancy_2_9", 52.9), ("occupancy_3_1", 53.1)] * 2:
        timeline.append(K(name))
        replays.append(K(name, metrics={OCCUPANCY: occupancy if is_new else 50}))
    for name, launches in (("launches_0_8_pct", 504), ("launches_1_2_pct", 506)):
        timeline += [K(name)] * (launches if is_new else 500)
    timeline += [K("spread", ns=ns) for ns in ([MS, MS] if is_new else [900_000, 1_100_000])]
    for period in (1000, 1001):
        timeline += [K(f"period_{period}", ns=1000 if is_new or place % 2 else 3000) for place in range(period)] * 2
    nsys(folder / "t.sqlite", timeline)
    ncu_raw(folder / "raw.csv", replays)


def write_findings(root):
    """The kernels take 100,000 ns, of a timeline of 110,900 or 111,300: it is 9.8% or 10.2% idle."""
    kernels = [
        K("low", ns=33_000, metrics={OCCUPANCY: 24.9, COMPUTE: 59.9}),
        K("occupied", ns=33_000, metrics={OCCUPANCY: 25.1, COMPUTE: 59.9}),
        K("busy", ns=32_000, metrics={OCCUPANCY: 24.9, COMPUTE: 60.1}),
        K("over_1_pct", ns=1010),
    ]
    for run, span in (("working", 110_900), ("idling", 111_300)):
        nsys(root / run / "t.sqlite", [*kernels, K("under_1_pct", start=10_100 + span - 990, ns=990)])
    ncu_raw(root / "working" / "raw.csv", kernels)


def load(root):
    write_side(root / "runs" / "base", is_new=False)
    write_side(root / "runs" / "new", is_new=True)
    write_findings(root / "runs")
    nsys(root / "runs" / "once" / "t.sqlite", [K(ns=MS)])
    torch(root / "runs" / "once_torch" / "t.json", [K(ns=MS)])
    wh = warphouse.open(root / "warehouse")
    wh.ingest(*(root / "runs").iterdir())
    return wh


@pytest.fixture(scope="module")
def edges(tmp_path_factory):
    return Finished(load(tmp_path_factory.mktemp("edges")))


@pytest.fixture
def connection(edges):
    with edges._connect() as opened:
        yield opened


def by_kernel(connection, call):
    return {row["kernel_name"]: row for row in dicts(connection, f"FROM {call}")}


@pytest.fixture(scope="module")
def compared(edges):
    with edges._connect() as connection:
        return by_kernel(connection, "compare('base', 'new')")


def test_verdicts(compared):
    got = {name: (compared[name]["verdict"], compared[name]["reason"]) for name in CHANGES}
    assert got == {name: change[:2] for name, change in CHANGES.items()}


def test_verdicts_mirror_when_the_runs_swap(connection):
    swapped = by_kernel(connection, "compare('new', 'base')")
    assert {name: swapped[name]["verdict"] for name in CHANGES} == {
        name: change.verdict.replace("slower", "faster") for name, change in CHANGES.items()
    }


def test_causes(compared):
    names = ["occupancy_2_9", "occupancy_3_1", "launches_0_8_pct", "launches_1_2_pct"]
    assert [compared[name]["changes"] for name in names] == [None, "occupancy 50%→53%", None, "launches 500→506"]


def noise(row):
    return row["ratio_high"] / row["ratio"] - 1


def test_noise_from_the_spread(compared):
    # Two launches at 0.1 ms from their mean: the total of 2 ms has a standard error of 0.2 ms.
    assert noise(compared["spread"]) == pytest.approx(2.5 * 0.1 + 0.03 + 100 / MS)


def test_launches_that_repeat_with_a_period_have_no_spread(compared):
    assert noise(compared["period_1000"]) == pytest.approx(0.03 + 100 / 2000)
    # Too long a period: 2,002 launches at 1 µs from their mean of 2 µs.
    assert noise(compared["period_1001"]) == pytest.approx(2.5 * 0.5 / sqrt(2002) + 0.03 + 100 / 2000, rel=1e-3)


def test_noise_of_single_launches_in_two_tools(connection):
    row = by_kernel(connection, "compare('once', 'once_torch')")["k"]
    assert noise(row) == pytest.approx(2.5 * sqrt(2) * 0.02 + 0.05 + 100 / MS)


def test_findings(connection):
    causes = {name: row["causes"] for name, row in by_kernel(connection, "findings('working')").items()}
    assert causes == {"low": ["occupancy"], "occupied": [], "busy": []}
    assert by_kernel(connection, "findings('idling')")[None]["at_stake_ns"] == 11_300


def test_the_gate_counts_only_slower_kernels_over_the_limit(edges):
    assert edges.compare("base", "new", fail_above=51).failures[0].names == ("over_threefold",)
    assert edges.compare("base", "new", fail_above=212).passed is False
    assert edges.compare("base", "new", fail_above=214).passed is True
