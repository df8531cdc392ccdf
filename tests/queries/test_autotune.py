"""What `autotune` says of each candidate besides its trials."""

import pytest

from helpers import K, nsys, of_scenarios, triton


@pytest.fixture(scope="module")
def house(tmp_path_factory):
    return of_scenarios(tmp_path_factory.mktemp("scenarios"), untimed_trials, timed_trials)


def untimed_trials(run):
    def launch(build, size, **fields):
        return K(build=build, args={"n": {"type": "int", "value": size}}, **fields)

    rounds = [
        [launch("slow", size, trial=True, block=64), launch("fast", size, trial=True), launch("fast", size)]
        for size in (10, 20)
    ]
    triton(run / "log", [*rounds[0], *rounds[1]])
    nsys(run / "timeline", [K(ns=100, registers=40), K(ns=900, registers=40)])


def test_a_candidate_has_only_the_times_of_its_own_problem_size(house):
    found = house.query("autotune", run="untimed_trials").select(
        "problem_size", "median_ns", "registers", "spill_instructions"
    )
    assert found.rows() == [
        ("n=10", None, None, None),
        ("n=10", 100, 40, None),
        ("n=20", None, None, None),
        ("n=20", 900, 40, None),
    ]


def timed_trials(run):
    logged, timed = [], []
    for size, slow_ns, fast_ns in ((10, 300, 100), (20, 2000, 900)):
        arguments = {"n": {"type": "int", "value": size}}
        logged += [K(build="slow", args=arguments, trial=True, block=64, grid=size)] * 3
        logged += [K(build="fast", args=arguments, trial=trial, grid=size) for trial in (True, True, False)]
        timed += [K(ns=slow_ns, block=64, grid=size, registers=90)] * 4 + [K(ns=fast_ns, grid=size, registers=40)] * 7
    triton(run / "log", logged)
    nsys(run / "timeline", timed)


def test_a_timeline_with_other_numbers_of_trials_times_each_candidate(house):
    found = house.query("autotune", run="timed_trials").select("median_ns", "registers")
    assert found.rows() == [(300, 90), (100, 40), (2000, 90), (900, 40)]
