"""Finds the steps of launches that no range marks, from the best evidence that there is."""

from typing import NamedTuple

import numpy as np

from warphouse._intervals.arrays import Integers
from warphouse._model.finding import loops
from warphouse._model.finding.chance import is_chance
from warphouse._model.finding.generating import pass_kinds, sample_places, sampled_passes
from warphouse._model.finding.launched import Launched, Trait, common_start, likeness
from warphouse._model.finding.seams import seams
from warphouse._model.finding.training import backward_passes, training_steps
from warphouse._model.finding.turns import (
    EVAL,
    OTHER,
    REQUEST,
    TRAIN,
    Turns,
    last_of_bursts,
    past_trailing_work,
    usual_length,
    with_ends,
)

UPDATES, SAMPLES, REPETITION = "optimizer updates", "sampled tokens", "repetition"
_LONG_TURN = 1.3  # A turn with this many times the usual launches holds other work too.
_SAME_TURN = 0.9  # Its end is a usual turn if it has this share of one's launches.
_OPENING = 3  # It must also begin with this many of the same.
_LEAST_GRADIENTS = 0.05  # In training, at least this share of the launches is named like a backward kernel.


class Unmarked(NamedTuple):
    origin: str
    turns: Turns


def by_evidence(launched: Launched) -> Unmarked | None:
    """The steps that a backward pass, an optimizer or sampling shows."""
    if launched.has(Trait.BACKWARD).any():
        return Unmarked(UPDATES, _training_and_replays(launched))
    updates = last_of_bursts(launched, launched.places_of(Trait.UPDATE))
    if len(updates) >= loops.LEAST_TURNS and launched.has(Trait.GRADIENT).any():
        turns = with_ends(launched.tokens, past_trailing_work(launched, updates + 1))
        return Unmarked(UPDATES, _without_other_work(launched, with_kinds(launched, turns)))
    passes = sampled_passes(launched)
    return None if passes is None else Unmarked(SAMPLES, with_kinds(launched, passes))


def _training_and_replays(launched: Launched) -> Turns:
    """A graph of a whole step hides its update, so its replays only repeat. Eager steps before them only warm up."""
    turns = training_steps(launched, backward_passes(launched))
    steps = turns.cuts[:-1][(turns.kinds == TRAIN) & turns.is_whole]
    replays = _replays(launched)
    if len(replays) < max(len(steps) + 1, loops.LEAST_TURNS) or (steps >= replays[0]).any():
        return turns
    found = by_repetition(launched.between(replays[0], len(launched.calls)))
    if found is None:
        return turns
    earlier = turns.only(0, int(np.searchsorted(turns.cuts, replays[0])))
    if (found.turns.kinds == TRAIN).any():
        earlier.is_whole[:] = False
    return Turns.joined([earlier, found.turns.shifted(replays[0])])


def _replays(launched: Launched) -> Integers:
    """The place at which each graph begins. Where its kernels show, they share one call."""
    shares_next = np.append(launched.calls[1:] == launched.calls[:-1], False)
    shares_last = np.append(False, shares_next[:-1])
    return np.flatnonzero((shares_next | launched.has(Trait.GRAPH)) & ~shares_last)


def by_repetition(launched: Launched, least_turns: int = loops.LEAST_TURNS) -> Unmarked | None:
    """The turns of the outermost loop. In inference, those of the loop that calls the model."""
    loop = loops.outermost_loop(launched, least_turns)
    if loop is None or is_chance(launched.tokens, loop.anchors):
        return None
    trains = launched.has(Trait.UPDATE | Trait.GRADIENT).any()
    if loop.inner is not None and not trains and loops.holds_whole_models(launched, loop.inner):
        loop = loops.Loop(loop.inner, None)
    if loops.is_layers(launched, loop):
        return None
    cuts = seams(launched, loop)
    # A turn at an edge may be cut, or be a part of the set-up, so only the inner ones are sure.
    inner = cuts[(cuts > 0) & (cuts < len(launched.tokens))]
    sure = _without_set_up(launched, inner) if len(inner) > 1 else np.unique(np.clip(cuts, 0, len(launched.tokens)))
    turns = with_ends(launched.tokens, sure)
    return Unmarked(REPETITION, _without_other_work(launched, with_kinds(launched, turns)))


def _without_set_up(launched: Launched, cuts: Integers) -> Integers:
    """Set-up may run the loop's anchor too. The loop begins with the first turn that is like the later ones."""
    if not (length := usual_length(cuts)):
        return cuts
    is_usual = np.diff(cuts) >= _SAME_TURN * length
    return cuts[int(is_usual.argmax()) :]


def _without_other_work(launched: Launched, turns: Turns) -> Turns:
    """Where turns have a usual length, a much longer one is other work, such as validation, and then a usual turn."""
    length = usual_length(turns.cuts[np.append(turns.is_whole, False) | np.append(False, turns.is_whole)])
    lengths = np.diff(turns.cuts)
    if not length or not (lengths == length).any():
        return turns
    example = launched.tokens[turns.cuts[(lengths == length).argmax()] :][:length]
    pieces, done = [], 0
    for turn in np.flatnonzero((lengths > _LONG_TURN * length) & turns.is_whole).tolist():
        first, after = turns.cuts[turn : turn + 2].tolist()
        ending = launched.tokens[after - length : after]
        # A turn that only has more turns of an inner loop does not open where a usual one would.
        if likeness(ending, example) >= _SAME_TURN and common_start(ending, example) >= min(_OPENING, length):
            pieces += [turns.only(done, turn), other_work(launched, first, after - length, turns.kinds[turn])]
            pieces.append(Turns.of([after - length, after], turns.kinds[turn]))
            done = turn + 1
    return Turns.joined([*pieces, turns.only(done, len(lengths))])


def other_work(launched: Launched, first: int, after: int, beside: int) -> Turns:
    """What lies between the steps of the kind `beside`, as steps of its own."""
    own = launched.between(first, after)
    found = by_repetition(own, least_turns=2)
    turns = found.turns if found else with_kinds(own, Turns.of([0, after - first]))
    if beside == TRAIN:
        turns.kinds[(turns.kinds != TRAIN) & (own.counts(Trait.HEAVY, turns.cuts) > 0)] = EVAL
    elif not found:
        turns.kinds[:] = OTHER
    # A figure per step must not blend them with the steps beside them.
    return turns._replace(is_whole=turns.is_whole & (turns.kinds != beside)).shifted(first)


def with_kinds(launched: Launched, turns: Turns) -> Turns:
    """Each turn's kind, by what it launches."""
    cuts = turns.cuts
    lengths, heavy = np.diff(cuts), launched.counts(Trait.HEAVY, cuts)
    gradients = launched.counts(Trait.GRADIENT, cuts)
    trains = launched.counts(Trait.BACKWARD, cuts) > 0
    trains |= (gradients > 0) & ((gradients >= _LEAST_GRADIENTS * lengths) | (launched.counts(Trait.UPDATE, cuts) > 0))
    is_model = (heavy > 0) & (trains.any() | (launched.counts(Trait.ATTENTION | Trait.NORM, cuts) > 0))
    # Without a backward pass that would show, a model's turn may still be training.
    evaluates = is_model & (trains.any() | launched.has(Trait.TORCH).any())
    kinds = np.select([trains, evaluates], [TRAIN, EVAL], OTHER)
    if not trains.any() and len(samples := sample_places(launched)):
        sampled = np.diff(np.searchsorted(samples, cuts))
        passes = np.flatnonzero(sampled == 1)
        if len(passes):
            kinds[passes] = pass_kinds(launched, cuts[passes], cuts[passes + 1])
        kinds[sampled > 1] = REQUEST
    return turns._replace(kinds=kinds)
