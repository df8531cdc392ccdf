"""Where a sequence of short kernels ends, and where a timeline's start-up does."""

import pytest

import warphouse
from helpers import Finished, K, nsys

US = 1000


@pytest.fixture(scope="module")
def house(tmp_path_factory):
    root = tmp_path_factory.mktemp("runs")
    kernels, ranges = [], []
    for number, at in enumerate((100 * US, 200 * US)):
        kernels += [K(name, at + (1 + 2 * place) * US, US) for place, name in enumerate("abcdefg")]
        kernels.append(K("beside", at + 4 * US, US, stream=8))
        ranges += [(f"step {number}", at, at + 100 * US, 1), ("forward", at, at + 6 * US, 1)]
        ranges.append(("backward", at + 6 * US, at + 20 * US, 1))
    nsys(root / "phases" / "t", kernels, ranges)
    starts_us = (10, 1000, 1030, 1060, 1090)
    nsys(root / "late" / "t", [K(f"k{start}", start * US, 10 * US) for start in starts_us])
    opened = warphouse.open(root / "warehouse")
    opened.ingest(root / "phases", root / "late")
    return Finished(opened)


def test_a_sequence_ends_with_its_phase_and_keeps_to_its_stream(house):
    found = house.query("fusion_candidates", run="phases").select("phase", "operators", "gpu_ns", "between_ns")
    assert found.rows() == [("backward", "d, e, f, g", 4 * US, 3 * US), ("forward", "a, b, c", 3 * US, 2 * US)]


def test_idle_time_is_counted_after_start_up(house):
    """From 1,000 to 1,100 µs, four kernels take 10 µs each."""
    found = house.query("findings", run="late").filter(kind="idle")
    assert found.select("at_stake_ns", "share_pct").rows() == [(60 * US, 60)]
