"""The turns of a loop as places in the order of the launches, and what to make of the launches at its two ends."""

from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from warphouse._intervals.arrays import Flags, Integers
from warphouse._model.finding.launched import Launched, Tokens, Trait, common_end, common_start, likeness

KINDS = ("other", "train", "eval", "prefill", "decode", "mixed", "request")
OTHER, TRAIN, EVAL, PREFILL, DECODE, MIXED, REQUEST = range(len(KINDS))

_OPENING = 3  # A turn is recognised by this many of its first launches.
_MOST_OPENINGS = 64
_EXAMPLES = 5  # A turn at an edge is compared with this many others.
_WHOLE_LIKENESS = 0.95  # With less of another turn's launches, one at the capture's edge is cut.
_SHORTEST_TURN = 0.7  # Where turns are equally long, one with less of that length is set-up.
_EVEN_LENGTHS = 0.1  # Turns whose lengths are within this share of their median have a usual length.


class Turns(NamedTuple):
    """Consecutive stretches of the launches."""

    cuts: Integers  # The place of each one's first launch, and then the place after the last.
    kinds: Integers  # Into KINDS.
    is_whole: Flags

    @classmethod
    def of(cls, cuts: Iterable[int] | Integers, kind: int = OTHER, *, is_whole: bool = True) -> "Turns":
        places = np.fromiter(cuts, np.int64)
        return cls(places, np.full(len(places) - 1, kind), np.full(len(places) - 1, is_whole))

    @classmethod
    def joined(cls, pieces: Iterable["Turns"]) -> "Turns":
        """Each piece begins where the one before it ends. Empty turns are left out."""
        listed = list(pieces)
        starts = np.concatenate([piece.cuts[:-1] for piece in listed])
        cuts = np.append(starts, listed[-1].cuts[-1])
        kept = np.diff(cuts) > 0
        kinds = np.concatenate([piece.kinds for piece in listed])[kept]
        is_whole = np.concatenate([piece.is_whole for piece in listed])[kept]
        return cls(np.append(starts[kept], cuts[-1]), kinds, is_whole)

    def only(self, first: int, after: int) -> "Turns":
        return Turns(self.cuts[first : after + 1], self.kinds[first:after], self.is_whole[first:after])

    def shifted(self, offset: int) -> "Turns":
        return self._replace(cuts=self.cuts + offset)


def usual_length(cuts: Integers, share: float = 0.5) -> int | None:
    """None unless more than this share of the turns is about as long."""
    lengths = np.diff(cuts)
    if not len(lengths):
        return None
    median = int(np.sort(lengths)[(len(lengths) - 1) // 2])
    return median if np.mean(np.abs(lengths - median) <= _EVEN_LENGTHS * median) > share else None


def with_ends(tokens: Tokens, cuts: Integers) -> Turns:
    """Adds what precedes the first cut and follows the last: a whole turn if there is one, and then the rest."""
    size = len(tokens)
    start = start_of_turn_before(tokens, cuts)
    end = size - start_of_turn_before(tokens[::-1], size - cuts[::-1])
    edges = [Turns.of([0, start], is_whole=False), Turns.of([start, *cuts, end]), Turns.of([end, size], is_whole=False)]
    return Turns.joined(edges)


def start_of_turn_before(tokens: Tokens, cuts: Integers) -> int:
    """Where the whole turn that ends at the first cut begins, or that cut itself if there is none."""
    end = int(cuts[0])
    examples = [tokens[first:after] for first, after in pairwise(cuts[: _EXAMPLES + 1])]
    if not examples:
        return end
    opening = _own_opening(examples)
    openings = [] if opening is None else _occurrences(tokens[:end], opening).tolist()
    by_opening = openings[-1] if openings else end
    if opening is not None and len(set(map(len, examples))) > 1:
        return by_opening
    example = examples[0]
    starts = [*_occurrences(tokens[:end], example[:_OPENING])[-_MOST_OPENINGS:].tolist(), max(end - len(example), 0)]
    scores = [max(likeness(tokens[start:end], each) for each in examples) for start in starts]
    best = int(np.argmax(scores))
    if scores[best] >= _WHOLE_LIKENESS:
        return int(starts[best])
    return by_opening if end - by_opening >= _SHORTEST_TURN * len(example) else end


def _own_opening(examples: list[Tokens]) -> Tokens | None:
    """The first launches of a turn, up to one that makes them occur nowhere else in it."""
    shared = min(common_start(examples[0], each) for each in examples)
    for length in range(min(_OPENING, shared), min(shared, _MOST_OPENINGS) + 1):
        if length and all(len(_occurrences(each, examples[0][:length])) == 1 for each in examples):
            return examples[0][:length]
    return None


def _occurrences(tokens: Tokens, wanted: Tokens) -> Integers:
    places = np.flatnonzero(tokens[: max(len(tokens) - len(wanted) + 1, 0)] == wanted[0])
    for offset, token in enumerate(wanted):
        places = places[tokens[places + offset] == token]
    return places


def last_of_bursts(launched: Launched, places: Integers) -> Integers:
    """Of places with no heavy launch between them, only the last."""
    heavy_before = np.searchsorted(launched.places_of(Trait.HEAVY), places, side="right")
    return places[np.append(np.diff(heavy_before) > 0, True)] if len(places) else places


def past_trailing_work(launched: Launched, ends: Integers) -> Integers:
    """Moves each end past the light work that follows it, such as logging or a test for the last token.

    What follows the last end shows that work. If the capture stops in a later turn, what precedes its first heavy
    launch shows the work that is the next turn's.
    """
    tokens, heavy = launched.tokens, launched.places_of(Trait.HEAVY | Trait.EMBEDDING)
    next_heavy = np.append(heavy, len(tokens))[np.searchsorted(heavy, ends)]
    between = [tokens[first:after] for first, after in zip(ends.tolist(), next_heavy.tolist(), strict=True)]
    if next_heavy[-1] == len(tokens):
        return ends + _of_each(common_start, between, between[-1])
    opening = tokens[: heavy[0]]
    opens_a_turn = len(opening) > 0 and common_end(between[0], opening) > len(between[0]) / 2
    return next_heavy - _of_each(common_end, between, opening) if opens_a_turn else ends


def _of_each(measure: Callable[[Tokens, Tokens], int], stretches: list[Tokens], other: Tokens) -> Integers:
    """Most of a long run's stretches are equal, and are measured once."""
    distinct = {stretch.tobytes(): stretch for stretch in stretches}
    measured = {key: measure(stretch, other) for key, stretch in distinct.items()}
    return np.array([measured[stretch.tobytes()] for stretch in stretches], np.int64)
