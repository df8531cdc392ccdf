"""Turns the marks of a pass without a profiler into the tag `unprofiled_step_ms`.

The marks only count as steps where they fit the steps that were found in the timeline.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from statistics import fmean, median
from typing import NamedTuple

_FEWEST_STEPS = 3
_LIKE_ALL_STEPS = 0.05  # How far the traced mean of the timed steps may be from that of all steady steps.
_SLOWEST_RATIO = 1.1  # A profiler does not speed a program up, but two runs differ a little.
_STEPS_PER_EXTRA_MARK = 20  # So an extra mark amid the steps moves their mean by at most 5%.
_AGREEMENT = 0.05  # How far apart the times may be, where several series fit.
_MOST_MARKING = 0.05  # The share of a step that the host may spend on marks.
_NOUNS = {"optimizer": "updates", "graph": "replays of a graph", "module": "calls of a module"}


class Step(NamedTuple):
    kind: str
    is_steady: bool
    wall_ms: float
    is_whole: bool = True
    has_graph: bool = False


class Series(NamedTuple):
    """Marks of which each may end a step: those of one module, of one graph, or of each cycle of the optimizers."""

    what: str
    ends_ms: Sequence[float]
    marking_ms: float = 0.0  # The host's usual time for all the marks from one of these to the next.


class NoMeasureError(Exception):
    """The reason why the marks give no time for a step."""


def _cycle_ends(optimizers: Sequence[int]) -> slice:
    """Where several optimizers take turns, a cycle is all their turns. Without one order, there is none."""
    for length in range(1, len(optimizers) // _FEWEST_STEPS + 1):
        if len(optimizers) % length == 0 and optimizers[length:] == optimizers[:-length]:
            return slice(length - 1, None, length)
    return slice(0)


def read_series(path: Path) -> list[Series]:
    """The updates come first, and then the longest."""
    updates = []
    optimizers = []
    by_owner = defaultdict(list)
    spent_ms = 0.0
    for what, owner, end_ms, cost_ms in json.loads(path.read_text()):
        spent_ms += cost_ms
        if what == "optimizer":
            optimizers.append(owner)
            updates.append((end_ms, spent_ms))
        else:
            by_owner[what, owner].append((end_ms, spent_ms))
    by_owner["optimizer", None] = updates[_cycle_ends(optimizers)]
    found = [
        Series(what, [end_ms for end_ms, _ in marks], usual_gap_ms([spent for _, spent in marks]))
        for (what, _), marks in by_owner.items()
        if len(marks) >= _FEWEST_STEPS
    ]
    if not found:
        raise NoMeasureError(
            f"no outermost nn.Module, CUDA graph or cycle of optimizers ran {_FEWEST_STEPS} times on a GPU, "
            "outside compiled functions"
        )
    return sorted(found, key=lambda series: (series.what != "optimizer", -len(series.ends_ms)))


def usual_gap_ms(times_ms: Sequence[float]) -> float:
    return median(end - start for start, end in pairwise(times_ms))


def _markable_steps(what: str, steps: Sequence[Step], kind: str) -> Iterator[list[int]]:
    """The sets of steps of which each could hold one such mark. A model may run in all steps, or in one kind alone."""
    if what == "optimizer":
        yield [at for at, step in enumerate(steps) if step.kind == kind]
        return
    able = [at for at, step in enumerate(steps) if (step.has_graph if what == "graph" else step.is_whole)]
    yield [at for at in able if steps[at].kind == kind]
    yield able


def _fitted_ms(series: Series, marked: Sequence[int], steps: Sequence[Step], kind: str) -> float:
    """The mean time between the marks of steady steps, if each of the steps at `marked` has one."""
    ends_ms, noun = series.ends_ms, _NOUNS[series.what]
    extra = len(ends_ms) - len(marked)
    if not 0 <= extra <= max(1, len(marked) // _STEPS_PER_EXTRA_MARK):
        raise NoMeasureError(f"the program made {len(ends_ms)} {noun}, but its timeline has {len(marked)} steps")
    # An update ends its step. Any other mark lies within one, so the time since the last holds parts of two steps.
    spans_two = series.what != "optimizer"
    # After another kind of step, the time since the last mark also holds validation, a prefill or set-up.
    usable = {
        number
        for number, (before, at) in enumerate(pairwise(marked), 1)
        if at == before + 1
        and steps[before].kind == steps[at].kind == kind
        and steps[at].is_steady
        and (steps[before].is_steady or not spans_two)
    }
    # An extra mark is in the set-up or after the last step, so a gap must be a steady step in either case.
    timed = [number for number in usable if usable.issuperset(range(number, number + extra + 1))]
    if len(timed) < _FEWEST_STEPS:
        raise NoMeasureError(f"fewer than {_FEWEST_STEPS} steady steps lie between two {noun}")
    steady_ms = fmean(step.wall_ms for step in steps if step.kind == kind and step.is_steady)
    for shift in (0, 1) if spans_two else (0,):
        if abs(fmean(steps[marked[number - shift]].wall_ms for number in timed) / steady_ms - 1) > _LIKE_ALL_STEPS:
            raise NoMeasureError(f"the steps that lie between two {noun} are not like the other steady steps")
    mean_ms = fmean(ends_ms[number + extra] - ends_ms[number + extra - 1] for number in timed)
    if not 0 < mean_ms <= _SLOWEST_RATIO * steady_ms:
        raise NoMeasureError(
            f"a step took {mean_ms:.4g} ms without a profiler and {steady_ms:.4g} ms with one, so the two runs differ"
        )
    if series.marking_ms > _MOST_MARKING * mean_ms:
        raise NoMeasureError(f"timing a step of {mean_ms:.4g} ms itself took {series.marking_ms:.2g} ms of the host's")
    return mean_ms


def mean_step_ms(all_series: Sequence[Series], steps: Sequence[Step], kind: str) -> float:
    """The mean time without a profiler of the steady steps of a kind. `steps` are all those of one GPU, in order."""
    times_ms = []
    reasons = []
    for series in all_series:
        if series.what == "optimizer" and kind != "train":
            continue
        # Only the set of steps whose size is nearest is tried, so that a closer fit's refusal is never overruled.
        marked = min(_markable_steps(series.what, steps, kind), key=lambda each: abs(len(series.ends_ms) - len(each)))
        try:
            times_ms.append(_fitted_ms(series, marked, steps, kind))
        except NoMeasureError as reason:
            reasons.append(reason)
    if not times_ms:
        raise reasons[0] if reasons else NoMeasureError(f"no module or graph marks the {kind} steps")
    if max(times_ms) > (1 + _AGREEMENT) * min(times_ms):
        raise NoMeasureError(
            f"the marks fit the steps in several ways, from {min(times_ms):.4g} to {max(times_ms):.4g} ms"
        )
    return times_ms[0]
