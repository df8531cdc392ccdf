"""Finds the optimizer's updates, the micro-batches before each, and the validation passes between them."""

from itertools import islice
from typing import NamedTuple

import numpy as np

from warphouse._intervals.arrays import Flags, Floats, Integers
from warphouse._model.finding.forwards import Forward
from warphouse._model.finding.launched import Launched, Tokens, Trait
from warphouse._model.finding.turns import EVAL, OTHER, TRAIN, Turns, past_trailing_work

_LEAST_UPDATE = 3  # An update adds at least this many launches to what follows any backward pass.
_LONGER = 1.5  # It also makes them this many times as many.
_REGULAR_SHARE = 0.7  # Of the updates, this many must be evenly spaced. An epoch's last may come early.
_LEAST_PARAMETERS = 4  # An optimizer without telling names launches each of its kernels once for each parameter.
_SAMPLED_PASSES = 32
_ALIKE = 0.9  # Two passes are alike if the smaller has this share of the other's launches.
_LONGER_PASS = 1.2  # A forward pass may have this many times the heavy launches that its backward pass suggests.
_LONGEST_CYCLE = 6  # Of updates of different networks that take turns.


class Backwards(NamedTuple):
    """Each backward pass, as places among the launches."""

    starts: Integers
    ends: Integers


def backward_passes(launched: Launched) -> Backwards:
    """Only a forward pass or an update parts two of them."""
    is_backward = launched.has(Trait.BACKWARD)
    if not is_backward.any():
        return Backwards(*np.zeros((2, 0), np.int64))
    is_parting = launched.has(Trait.HEAVY | Trait.UPDATE) | (not launched.has(Trait.HEAVY).any())
    places = np.flatnonzero(is_backward | is_parting)
    changes = np.flatnonzero(np.diff(is_backward[places], prepend=False, append=False))
    return Backwards(places[changes[::2]], places[changes[1::2] - 1] + 1)


def training_steps(launched: Launched, backwards: Backwards) -> Turns:
    """The whole of the launches as training steps, validation passes, and what the capture's edges cut."""
    size = len(launched.tokens)
    updated, ends = _updates(launched, backwards)
    if not len(updated):
        return Turns.of([0, size], TRAIN, is_whole=False)
    updated, ends = _with_skipped_updates(launched, backwards, updated, past_trailing_work(launched, ends))
    forward = Forward(launched, _forward_spans(backwards, updated, ends))
    expected = _expected_heavy(launched, backwards, updated, ends)
    pieces, validation = _first_step(backwards, forward, updated, ends, expected[0]), None
    following = updated[:-1] + 1
    untils, heavy_places = backwards.starts[following], launched.places_of(Trait.HEAVY)
    heavy = np.searchsorted(heavy_places, untils) - np.searchsorted(heavy_places, ends[:-1])
    done = 0  # Of the ends. A long run has many steps, and nearly all hold just one forward pass.
    for step in np.flatnonzero(heavy > _LONGER_PASS * expected[following]).tolist():
        starts = forward.starts_between(int(ends[step]), int(untils[step]), ends_whole=True)
        pieces += [Turns.of(ends[done : step + 1], TRAIN), Turns.of(starts, EVAL)]
        pieces.append(Turns.of([starts[-1], ends[step + 1]], TRAIN))
        validation = launched.tokens[starts[-2] : starts[-1]] if len(starts) > 1 else validation
        done = step + 1
    if done < len(ends) - 1:
        pieces.append(Turns.of(ends[done:], TRAIN))
    if ends[-1] == size and len(ends) > 1:
        pieces[-1].is_whole[-1] = _is_last_update_whole(launched, backwards, updated, ends)
    next_backward = int(backwards.starts[updated[-1] + 1]) if updated[-1] + 1 < len(backwards.starts) else None
    return Turns.joined([*pieces, *_after_last_step(launched, forward, int(ends[-1]), next_backward, validation)])


def _updates(launched: Launched, backwards: Backwards) -> tuple[Integers, Integers]:
    """The backward passes that an update follows, and the place after each of those updates."""
    untils = np.append(backwards.starts[1:], len(launched.tokens))
    known = np.flatnonzero(launched.has(Trait.UPDATE) & ~launched.has(Trait.BACKWARD))
    counts = np.searchsorted(known, untils) - np.searchsorted(known, backwards.ends)
    if counts.any():
        ends = known[np.maximum(np.searchsorted(known, untils) - 1, 0)] + 1
    else:
        ends = _after_repeated_work(launched, backwards.ends)
        counts = ends - backwards.ends
    # Some programs also scale or clip the gradients after each micro-batch, which takes fewer launches.
    is_updated = _regular_peaks(counts) if counts[:-1].all() or not counts.any() else counts > 0
    updated = np.flatnonzero(is_updated & ((counts > 0) | (not counts.any())))
    updated = updated[_ends_cycle(backwards, updated)]
    return updated, ends[updated]


def _with_skipped_updates(
    launched: Launched, backwards: Backwards, updated: Integers, ends: Integers
) -> tuple[Integers, Integers]:
    """Mixed precision skips an update whose gradients overflowed. Its step still ends where it would have."""
    spacings = np.diff(updated)
    usual = int(np.median(spacings)) if len(spacings) else 0
    if not usual or np.mean(spacings == usual) < _REGULAR_SHARE:
        return updated, ends
    skipped = updated[:-1][spacings == 2 * usual] + usual
    openings = np.append(launched.places_of(Trait.HEAVY | Trait.EMBEDDING | Trait.BACKWARD), len(launched.tokens))
    lead = int(np.median(openings[np.searchsorted(openings, ends[:-1])] - ends[:-1]))
    after_backward = backwards.ends[skipped]
    skipped_ends = np.maximum(openings[np.searchsorted(openings, after_backward)] - lead, after_backward)
    return np.sort(np.append(updated, skipped)), np.sort(np.append(ends, skipped_ends))


def _after_repeated_work(launched: Launched, places: Integers) -> Integers:
    """After each place, the end of the light launches that repeat before the model is called again."""
    opening = np.append(launched.places_of(Trait.HEAVY | Trait.EMBEDDING | Trait.BACKWARD), len(launched.tokens))
    ends = places.copy()
    for index, (first, after) in enumerate(zip(places, opening[np.searchsorted(opening, places)], strict=True)):
        light = launched.tokens[first:after]
        ends[index] += np.flatnonzero(np.bincount(light)[light] >= _LEAST_PARAMETERS).max(initial=-1) + 1
    return ends


def _regular_peaks(sizes: Integers) -> Flags:
    """Which sizes are much larger than the least, if those are evenly spaced. Otherwise all of them."""
    least = sizes[:-1].min(initial=sizes.max())  # The capture may stop in the last.
    is_peak = sizes >= max(least + _LEAST_UPDATE, _LONGER * least)
    spacings = np.diff(np.flatnonzero(is_peak))
    is_regular = len(spacings) > 0 and spacings[-1] > 1 and np.mean(spacings == np.median(spacings)) > _REGULAR_SHARE
    return is_peak if is_regular else np.ones(len(sizes), np.bool_)


def _ends_cycle(backwards: Backwards, updated: Integers) -> Flags:
    """Where two networks take turns, as a GAN's do, a step ends with the last update of the cycle."""
    sizes = (backwards.ends - backwards.starts)[updated[1:]]  # The capture may begin in the first.
    for period in range(1, min(_LONGEST_CYCLE, len(sizes) // 2) + 1):
        if period == 1 and (_ALIKE * sizes.max() <= sizes.min()):
            break
        if (sizes[period:] == sizes[:-period]).all() and len(sizes) >= 2 * period + 1:
            is_last: Flags = np.arange(len(updated)) % period == period - 1
            return is_last
    return np.ones(len(updated), np.bool_)


def _forward_spans(backwards: Backwards, updated: Integers, ends: Integers) -> list[tuple[int, int]]:
    """The stretches before the first backward pass of some steps. The capture's first may be cut, or hold set-up."""
    followed = updated + 1 < len(backwards.starts)
    spans = zip(ends[followed].tolist(), backwards.starts[updated[followed] + 1].tolist(), strict=True)
    listed = list(islice(spans, _SAMPLED_PASSES))
    # Where a step has several micro-batches, the later ones never follow validation.
    if len(listed) < _SAMPLED_PASSES and updated[0] > 0 and (np.diff(updated) > 1).all():
        listed.append((int(backwards.ends[updated[0] - 1]), int(backwards.starts[updated[0]])))
    return listed or [(0, int(backwards.starts[0]))]


def _expected_heavy(launched: Launched, backwards: Backwards, updated: Integers, ends: Integers) -> Floats:
    """How many heavy launches each backward pass shows that its forward pass had. A recurrent network's vary."""
    heavy = launched.places_of(Trait.HEAVY)
    starts = np.searchsorted(heavy, backwards.starts)
    in_backward = np.searchsorted(heavy, backwards.ends) - starts
    following = updated[:-1] + 1
    in_forward = starts[following] - np.searchsorted(heavy, ends[:-1])
    ratios = in_forward / np.maximum(in_backward[following], 1)
    expected: Floats = in_backward * (ratios.min() if len(ratios) > 1 else 0.0)
    return expected


def _first_step(backwards: Backwards, forward: Forward, updated: Integers, ends: Integers, heavy: float) -> list[Turns]:
    """It may be cut, or follow set-up and validation."""
    backward = int(backwards.starts[0])
    start = forward.start_before(backward)
    if start is None:
        return [Turns.of([0, ends[0]], TRAIN, is_whole=False)]
    if forward.heavy_between(start, backward) < _ALIKE * heavy <= forward.heavy_between(0, backward) <= heavy / _ALIKE:
        start = 0  # The pass is longer than a usual one.
    has_all_batches = len(updated) < 2 or updated[0] + 1 >= np.median(np.diff(updated))
    validation = forward.starts_up_to(start)
    return [
        Turns.of([0, validation[0]], is_whole=False),
        Turns.of(validation, EVAL),
        Turns.of([start, ends[0]], TRAIN, is_whole=bool(has_all_batches)),
    ]


def _is_last_update_whole(launched: Launched, backwards: Backwards, updated: Integers, ends: Integers) -> bool:
    """The capture may stop inside it, or inside its backward pass."""
    updates = np.diff(np.searchsorted(launched.places_of(Trait.UPDATE), [backwards.ends[updated], ends]), axis=0)[0]
    lengths = ends - backwards.ends[updated]
    if lengths[:-1].any():
        return bool(updates[-1] >= updates[:-1].min() and lengths[-1] >= _ALIKE * lengths[:-1].min())
    sizes = (backwards.ends - backwards.starts)[updated]
    return bool(sizes[-1] >= _ALIKE * np.median(sizes[:-1]))


def _after_last_step(
    launched: Launched, forward: Forward, first: int, next_backward: int | None, validation: Tokens | None
) -> list[Turns]:
    """Validation passes, and then a cut step or the program's end. `validation` is an earlier such pass."""
    size = len(launched.tokens)
    if next_backward is not None:
        starts = forward.starts_between(first, next_backward, ends_whole=True)
        return [Turns.of(starts, EVAL), Turns.of([starts[-1], size], TRAIN, is_whole=False)]
    starts = forward.starts_between(first, size, ends_whole=False)
    example = launched.tokens[starts[-2] : starts[-1]] if len(starts) > 1 else validation
    last = launched.between(starts[-1], size)
    # A training pass that the capture cuts may be as long, but then it has launches that validation lacks.
    is_whole = example is not None and _ends_like(last, example, forward)
    kind = EVAL if is_whole else OTHER
    return [Turns.of(starts, EVAL), Turns.of([starts[-1], size], kind, is_whole=is_whole)]


def _ends_like(last: Launched, validation: Tokens, forward: Forward) -> bool:
    only_training = np.setdiff1d(forward.tokens, validation)
    has_closing = validation[-1] in last.tokens[len(last.tokens) // 2 :] or len(last.tokens) >= len(validation)
    closes_the_model = last.has(Trait.HEAVY).sum() == forward.heavy
    is_long = len(last.tokens) >= _ALIKE**2 * len(validation)
    in_model = last.tokens[: last.places_of(Trait.HEAVY).max(initial=len(last.tokens) // 2)]
    return bool(is_long and (has_closing or closes_the_model) and not np.isin(in_model, only_training).any())
