import numpy as np

from warphouse._intervals.sweeping import last_passed


def test_last_passed_agrees_with_counting_for_ties_and_empty_sides():
    random = np.random.default_rng(0)
    for _ in range(300):
        ordered, times = (np.sort(random.integers(-5, 6, random.integers(8))) for _ in range(2))
        counted = [sum(value <= time for value in ordered) - 1 for time in times]
        assert last_passed(ordered, times).tolist() == counted
