"""Predicts the step after changes, as the profiler would see it and as it would be without one."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from warphouse._intervals.arrays import Floats
from warphouse._model.replay.changing import Change, Costs, Weights, weigh
from warphouse._model.replay.graph import Graph, critical_times, earliest_times, lap_times

# Without a profiler, the host's work takes between this share of its traced time and all of it.
_LEAST_HOST_SCALE = 0.4
_HOST_SCALES = np.linspace(0.1, 1, 19)  # Those among which a measured time chooses.
_MARGIN = 0.07  # The error of the method, and a host's own variation from run to run.
_SAME_TIME = 0.03  # Scales that give the measured time within this share are all possible.
_WIDE = 1.3  # A range whose ends differ by this factor has no useful middle.


class Prediction(NamedTuple):
    traced_ns: float
    low_ns: float
    high_ns: float
    unprofiled_ns: float | None
    # What the change saves without a profiler: the middle of that range, and its ends.
    saving_ns: float
    low_saving_ns: float
    high_saving_ns: float


class Replay:
    """`base_ns` is the mean traced step, and `unprofiled_ns` the same as measured without a profiler."""

    def __init__(self, graph: Graph, costs: Costs, base_ns: float, unprofiled_ns: float | None) -> None:
        self.graph, self.costs = graph, costs
        self._base_ns, self._unprofiled_ns = base_ns, unprofiled_ns
        self._unchanged = weigh(graph, costs, [])

    def _laps(self, scenarios: Sequence[Weights], scales: Floats) -> Floats:
        """A row for each scenario, and a column for each scale of the host's time."""
        weights = np.column_stack([each.at(scale) for each in scenarios for scale in scales])
        laps = lap_times(self.graph, earliest_times(self.graph, weights)).reshape(-1, len(scenarios), len(scales))
        return np.array(
            [
                np.maximum(laps[each.is_counted, row].mean(axis=0), each.least_lap_ns)
                for row, each in enumerate(scenarios)
            ]
        )

    @cached_property
    def _base_laps(self) -> Floats:
        laps: Floats = self._laps([self._unchanged], _HOST_SCALES)[0]
        return laps

    @property
    def lap_ns(self) -> float:
        """Of the unchanged steps, as traced."""
        return float(self._base_laps[-1])

    @cached_property
    def _scales(self) -> Floats:
        """The least, the middle and the greatest scale that are possible, and then the traced one."""
        is_usual = _HOST_SCALES >= _LEAST_HOST_SCALE - 1e-9
        is_possible = is_usual
        if self._unprofiled_ns:
            errors = np.abs(self._base_laps / self.lap_ns * self._base_ns / self._unprofiled_ns - 1)
            is_possible = errors <= errors.min() + _SAME_TIME
            is_possible = is_possible & is_usual if (is_possible & is_usual).any() else is_possible
        least, greatest = _HOST_SCALES[is_possible][[0, -1]]
        return np.array([least, (least + greatest) / 2, greatest, 1])

    def predict(self, scenarios: Sequence[Sequence[Change]]) -> list[Prediction]:
        weights = [self._unchanged, *(weigh(self.graph, self.costs, changes) for changes in scenarios)]
        base, *changed = self._laps(weights, self._scales) * self._base_ns / self.lap_ns
        # What is left between the replay and the measured time is taken to scale with the step.
        fit = np.append(self._unprofiled_ns / base[:3], 1) if self._unprofiled_ns else np.ones(len(base))
        return [self._prediction(fit * base, fit * steps) for steps in changed]

    def _prediction(self, base: Floats, steps: Floats) -> Prediction:
        low_ns, high_ns = (1 - _MARGIN) * steps[:3].min(), (1 + _MARGIN) * steps[:3].max()
        is_known = self._unprofiled_ns is not None or high_ns < _WIDE * low_ns
        savings = (base - steps)[:3]
        # Where little of the step is left, the margin must not take all of that too.
        spare_ns = min(_MARGIN * savings.max(), steps[savings.argmax()] / 2)
        bounds = (1 - _MARGIN) * savings.min(), savings.max() + spare_ns
        return Prediction(steps[3], low_ns, high_ns, steps[1] if is_known else None, savings[1], *bounds)

    def waits(self, changes: Sequence[Change], *, is_traced: bool) -> tuple[Floats, Floats, Floats]:
        """How long a lap waits for each edge, on average over the processes. Then the weights and the nodes' times."""
        changed = weigh(self.graph, self.costs, changes)
        weights = changed.at(self._scales[3 if is_traced else 1])
        times = earliest_times(self.graph, weights[:, None])[:, 0]
        counted = np.flatnonzero(changed.is_counted).tolist()
        return np.mean([critical_times(self.graph, weights, times, each) for each in counted], axis=0), weights, times
