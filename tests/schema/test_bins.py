import random

import pytest

import warphouse
from helpers import Finished, K, nsys, rows
from warphouse.errors import QueryError


def test_bins_equal_a_count_of_each_nanosecond(wh, tmp_path):
    rng = random.Random(1)
    runs = {
        f"r{n}": [
            K(start=rng.randrange(100, 700), ns=rng.choice([0, 1, 5, 40, 300]), device=rng.randrange(2))
            for _ in range(n)
        ]
        for n in (1, 3, 12, 40)
    }
    runs["sparse"] = [K(start=rng.randrange(100, 900), ns=rng.randrange(3)) for _ in range(150)]
    wh.ingest(*(nsys(tmp_path / f"{name}.sqlite", kernels) for name, kernels in runs.items()))
    with pytest.raises(QueryError, match="at least 1"):
        wh.sql("FROM bins('r40', 0)")
    with wh._connect() as connection:
        for name, kernels in runs.items():
            for n in (1, 7, 16, 64, 2000):
                found = connection.execute(
                    "SELECT device, start_ns, end_ns, busy_ns FROM bins(?, ?)", [name, n]
                ).fetchall()
                assert len(found) == n * len({k.device for k in kernels})
                assert found[0][1] == min(k.start for k in kernels)
                busy = {(k.device, t) for k in kernels for t in range(k.start, k.start + k.ns)}
                assert [row[3] for row in found] == [sum((d, t) in busy for t in range(a, b)) for d, a, b, _ in found]
                assert sum(row[3] for row in found) == len(busy)
                totals = connection.execute(
                    "SELECT sum(overlap_ns) FROM launch_bins(?, ?) GROUP BY record_id", [name, n]
                )
                assert sorted(row[0] for row in totals.fetchall()) == sorted(k.ns for k in kernels)


@pytest.fixture(scope="module")
def house(tmp_path_factory):
    root = tmp_path_factory.mktemp("bins")
    years = nsys(root / "years.sqlite", [*[K(ns=10)] * 11, K(start=10**18, ns=30)])
    opened = warphouse.open(root / "warehouse")
    opened.ingest(years, nsys(root / "r.sqlite", [K(start=100, ns=10)]))
    return Finished(opened)


def test_a_timeline_of_years_has_bins_too(house):
    assert rows(house, "SELECT busy_ns FROM bins('years', 2)") == [(110,), (30,)]


def test_launch_bins_use_the_edges_of_bins(house):
    assert rows(house, "SELECT start_ns, end_ns FROM bins('r', 3)") == [(100, 103), (103, 106), (106, 110)]
    assert rows(house, "SELECT bin, overlap_ns FROM launch_bins(run := 'r', n := 3) ORDER BY 1") == [
        (0, 3),
        (1, 3),
        (2, 4),
    ]
    with pytest.raises(QueryError, match="at least 1"):
        house.sql("FROM bins('r', 0)")
