"""Checks and answers that are made for many runs at once keep the runs apart."""

import numpy as np
import pytest

import warphouse
from helpers import Finished, K, nsys
from warphouse._sql import results
from warphouse.errors import MissingDataError

ODD = "it's é"
TIMES = {
    "a": {"k": [10, 20, 90], "j": [7]},
    "b": {"k": [40], "j": [500, 100]},
    ODD: {"k": [30, 30], "j": [60]},
}


@pytest.fixture(scope="module")
def house(tmp_path_factory):
    root = tmp_path_factory.mktemp("many")
    for run, kernels in TIMES.items():
        nsys(root / f"in/timed/{run}.sqlite", [K(name, ns=ns) for name, times in kernels.items() for ns in times])
    for run in ("c-untimed", "d-untimed"):
        nsys(root / f"in/untimed/{run}.sqlite", [], ranges=[(run, 0, 10, 1)])
    opened = warphouse.open(root / "warehouse")
    opened.ingest(root / "in", pattern="{group}/{run}.sqlite")
    return Finished(opened)


def ranked(run):
    whole = sum(map(sum, TIMES[run].values()))
    for name, times in sorted(TIMES[run].items(), key=lambda kernel: (-sum(kernel[1]), kernel[0])):
        share, median, p95 = 100 * sum(times) / whole, np.median(times), np.percentile(times, 95)
        yield pytest.approx((run, name, len(times), sum(times), share, median, p95, "nsys", name))


@pytest.mark.parametrize("runs", [list(TIMES), [ODD, "a"], ["b", "a", "b"], ["b"]])
def test_each_run_is_ranked_alone_in_the_order_asked(house, runs):
    found = house.query_each_run("top_kernels", runs=runs)
    assert found.rows() == [row for run in runs for row in ranked(run)]
    assert found.drop("run").schema == house.query("top_kernels", run="a").schema


def test_runs_that_lack_the_data_are_counted_and_the_first_is_named(house):
    with pytest.warns(UserWarning, match="2 of 5 runs were left out.*needs kernel times, and the run 'c-untimed'"):
        assert set(house.query_each_run("top_kernels")["run"]) == set(TIMES)
    with pytest.raises(MissingDataError, match="the run 'd-untimed' has none"):
        house.query_each_run("top_kernels", runs=["d-untimed", "c-untimed"])


def test_more_runs_take_no_more_statements(house, monkeypatch):
    statements = []
    for name in ("cursor", "execute"):
        original = getattr(results, name)
        monkeypatch.setattr(results, name, lambda *given, run=original: statements.append(given) or run(*given))

    def count(work):
        statements.clear()
        work()
        return len(statements)

    assert count(lambda: house.query_each_run("top_kernels", tagged="group=timed")) == count(
        lambda: house.query_each_run("top_kernels", runs=["a"])
    )
    assert count(lambda: house.compare("a", "group=timed")) == count(lambda: house.compare("a", "b"))
