"""Tells a loop from launches in no order, such as those of unrelated threads, whose stretches may be alike by chance."""

from math import comb

import numpy as np

from warphouse._intervals.arrays import Integers, distinct_rows, mixed
from warphouse._intervals.sweeping import run_starts
from warphouse._model.finding.launched import Tokens
from warphouse._model.finding.loops import own_launches
from warphouse._model.finding.turns import usual_length

_SAMPLED_TURNS = 24
_EVEN_SHARE = 0.7  # Chance often gives two turns of three the same length, but seldom more.
# Short turns share only short sequences. Long turns of a few kernels hold every short sequence, as chance does.
_SEQUENCE_LENGTHS = (3, 12)
_LEAST_ODDS = 1.6  # In a loop, a sequence goes on as it did elsewhere this many times as often as by chance.


def is_chance(tokens: Tokens, anchors: Integers) -> bool:
    """Whether nothing shows a loop: not the turns' lengths, nor their ends, nor sequences of launches that recur."""
    cuts = anchors[: _SAMPLED_TURNS + 1]
    if usual_length(cuts, _EVEN_SHARE):
        return False
    if any(_has_fixed_neighbour(tokens, places) for places in own_launches(tokens, anchors)):
        return False
    after = len(tokens) if len(cuts) == len(anchors) else cuts[-1]
    # One kernel may run any number of times in a row, so such a row counts as one launch.
    firsts = cuts[0] + run_starts(tokens[cuts[0] : after].astype(np.int64))
    order, turns = tokens[firsts], len(cuts) - 1
    return not any(_surplus_of_repeats(order, length) >= turns for length in _SEQUENCE_LENGTHS if length < len(order))


def _has_fixed_neighbour(tokens: Tokens, places: Integers) -> bool:
    """Whether the same launch precedes all these, or follows them. The rest of a turn may depend on the data."""
    before, after = tokens[places[places > 0] - 1], tokens[places[places < len(tokens) - 1] + 1]
    return any(len(each) > 1 and np.ptp(each) == 0 for each in (before, after))


def _surplus_of_repeats(order: Tokens, length: int) -> float:
    """How many more pairs of equal sequences there are than chance explains."""
    sequences = np.lib.stride_tricks.sliding_window_view(order, length)
    same_launch = _equal_pairs(order.astype(np.int64)) / comb(len(order), 2)
    same_sequence = same_launch * (_LEAST_ODDS * same_launch) ** (length - 1)
    return _equal_pairs(mixed(*sequences.T)) - same_sequence * comb(len(sequences), 2)


def _equal_pairs(keys: Integers) -> int:
    counts = np.bincount(distinct_rows(keys)[0])
    return int((counts * (counts - 1)).sum()) // 2
