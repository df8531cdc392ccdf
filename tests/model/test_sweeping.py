import numpy as np

from warphouse._intervals.arrays import MISSING
from warphouse._intervals.sweeping import last_passed, ranked


def test_last_passed_agrees_with_counting_for_ties_and_empty_sides():
    random = np.random.default_rng(0)
    for _ in range(300):
        ordered, times = (np.sort(random.integers(-5, 6, random.integers(8))) for _ in range(2))
        counted = [sum(value <= time for value in ordered) - 1 for time in times]
        assert last_passed(ordered, times).tolist() == counted


def test_ranks_agree_with_a_sorted_set_for_ties_extremes_and_no_times():
    random = np.random.default_rng(0)
    for _ in range(300):
        times = random.choice([MISSING, -1, 0, 1, 2, 7, -MISSING], random.integers(9))
        expected = sorted(set(times.tolist()))
        distinct, ranks = ranked(times)
        assert distinct.tolist() == expected
        assert ranks.tolist() == [expected.index(time) for time in times]
