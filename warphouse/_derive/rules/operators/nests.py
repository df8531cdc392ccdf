"""Nests a process's operators and Python calls, and gives the backward pass the stacks of the forward one."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from warphouse._derive.rules.operators import python_stacks
from warphouse._intervals.arrays import MISSING, Flags, Integers, integers
from warphouse._intervals.threads import ThreadNest

Indices = NDArray[np.int32]  # A process may have millions of operators.


class Frames:
    """A process's Python calls. The stacks that they make are added to `stacks`."""

    def __init__(self, rows: pa.Table, stacks: dict[int, python_stacks.Stack]) -> None:
        self.threads, self.starts = _threads_and_starts(rows)
        self.durations = integers(rows["duration_ns"], 0)
        ends = self.starts + self.durations
        self._nest = ThreadNest(self.threads, self.starts, ends)
        outer_first = np.lexsort((-ends, self.starts))
        self.stack_ids = python_stacks.find_stacks(rows["name"], self._nest.parents(), outer_first, stacks)
        self.stacks = stacks
        self._in_module = np.array([stack_id for stack_id, stack in stacks.items() if stack.module_path], np.int64)

    def stack_at(self, threads: Integers, times: Integers) -> Integers:
        return np.append(self.stack_ids, MISSING)[self._nest.innermost(threads, times)]

    def effective(self, own: Integers, forward: Integers) -> Integers:
        """A checkpointed module runs again within the backward pass, and then has a stack of its own."""
        return np.where((forward == MISSING) | np.isin(own, self._in_module), own, forward)


class Process:
    """Operators are named by their index in order of start, and -1 is none. Each array ends with an entry for that."""

    def __init__(self, operators: pa.Table, frames: Frames, calls: pa.Table) -> None:
        self._frames = frames
        self._own_stacks = np.append(frames.stack_at(*_threads_and_starts(operators)), MISSING)
        self.parents, self.callers = _nested(operators, calls)  # A caller is the innermost operator of a call.
        markers = self._nearest_marked(np.append(integers(operators["is_backward"], 0) > 0, False))
        self.is_backward = markers >= 0
        forwards = _forward_operators(operators, self.is_backward[:-1])
        self._prefer_recomputed(forwards, integers(operators["sequence_number"]), markers)
        self.forwards = np.append(forwards, np.int32(-1))[markers]
        in_backward = np.unique(self._own_stacks[self.is_backward])
        python_stacks.complete_recomputed(frames.stacks, in_backward[in_backward != MISSING].tolist())
        self.call_stacks = self._effective(frames.stack_at(*_threads_and_starts(calls)), self.callers)

    def _prefer_recomputed(self, forwards: Indices, numbers: Integers, markers: Indices) -> None:
        """Each thread has its own numbers. A backward pass inside another is of what that one has just recomputed."""
        numbered = np.flatnonzero(self.is_backward[:-1] & (numbers != MISSING))
        is_marked = markers[numbered] == numbered
        if is_marked.all():
            return
        outermost = markers[numbered]
        while ((outer := markers[self.parents[outermost]]) >= 0).any():
            outermost = np.where(outer >= 0, outer, outermost)
        recomputed: dict[tuple[int, int], int] = {}
        for operator, root, is_gradient in zip(numbered.tolist(), outermost.tolist(), is_marked.tolist(), strict=True):
            key = (root, int(numbers[operator]))
            if not is_gradient:
                recomputed[key] = operator
            elif key in recomputed:
                forwards[operator] = recomputed[key]

    def _nearest_marked(self, is_marked: Flags) -> Indices:
        """Each operator itself, or its nearest ancestor, that is marked; or -1."""
        found = np.arange(len(is_marked), dtype=np.int32)
        found[-1] = -1
        climbing = np.flatnonzero(~is_marked[:-1])
        while len(climbing):
            found[climbing] = parents = self.parents[found[climbing]]
            climbing = climbing[(parents >= 0) & ~is_marked[parents]]
        return found

    def _effective(self, own_stacks: Integers, operators: Indices | slice) -> Integers:
        return self._frames.effective(own_stacks, self._own_stacks[self.forwards[operators]])

    def stacks(self, operators: slice) -> Integers:
        return self._effective(self._own_stacks[operators], operators)


def _threads_and_starts(rows: pa.Table) -> tuple[Integers, Integers]:
    return integers(rows["thread_id"]), integers(rows["start_ns"])


def _nested(operators: pa.Table, calls: pa.Table) -> tuple[Indices, Indices]:
    """The innermost operator around each operator, and around each call."""
    threads, starts = _threads_and_starts(operators)
    nest = ThreadNest(threads, starts, starts + integers(operators["duration_ns"], 0))
    callers = nest.innermost(*_threads_and_starts(calls)).astype(np.int32)
    return np.append(nest.parents().astype(np.int32), np.int32(-1)), callers


def _forward_operators(operators: pa.Table, is_backward: Flags) -> Indices:
    """For each operator, the last forward one with its sequence number, or -1.

    A number rises only when an operator adds to the autograd graph, so those before the last one added nothing.
    """
    numbers = integers(operators["sequence_number"])
    is_marked = integers(operators["is_backward"], 0).astype(bool)
    # A checkpointed module's forward operators lie inside the backward pass, and have backward ones of their own.
    forwards = np.flatnonzero((numbers != MISSING) & ~is_marked)
    forwards = forwards[np.lexsort((forwards, ~is_backward[forwards], numbers[forwards]))]
    numbered = np.flatnonzero(numbers != MISSING)
    last = np.append(forwards, -1)[np.searchsorted(numbers[forwards], numbers[numbered], side="right") - 1]
    found = np.full(len(numbers), -1, np.int32)
    found[numbered] = np.where((last >= 0) & (numbers[last] == numbers[numbered]), last, -1)
    return found
