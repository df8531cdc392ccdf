"""Nests a process's operators and Python calls, and gives the backward pass the stacks of the forward one."""

import numpy as np
import pyarrow as pa

from warphouse._derive.rules.common.lanes import Flags, split
from warphouse._derive.rules.common.spans import Spans
from warphouse._derive.rules.operators import python_stacks
from warphouse.ingest._arrays import MISSING, Integers, integers


class Process:
    """Its arrays have one entry for each operator, in order of start, and a last one that stands for no operator."""

    def __init__(self, operators: pa.Table, frames: pa.Table, stacks: dict[int, python_stacks.Stack]) -> None:
        """The stacks that it finds are added to `stacks`."""
        self.frames = {thread: Spans(rows) for thread, rows in split(frames, "thread_id").items()}
        self.frame_stacks = {thread: python_stacks.find_stacks(spans, stacks) for thread, spans in self.frames.items()}
        self._in_module = np.array([stack_id for stack_id, stack in stacks.items() if stack.module_path], np.int64)
        timed = operators.select(["thread_id", "start_ns", "duration_ns"])
        numbered = timed.append_column("index", pa.array(np.arange(len(operators))))
        self._operators = {thread: Spans(rows) for thread, rows in split(numbered, "thread_id").items()}
        self.parents, own_stacks = np.full(len(operators) + 1, -1), np.full(len(operators) + 1, MISSING)
        for thread, spans in self._operators.items():
            indices = integers(spans.rows["index"])
            self.parents[indices] = np.append(indices, -1)[spans.parents()]
            own_stacks[indices] = self._stack_at(thread, spans.starts)
        is_marked = np.append(integers(operators["is_backward"], 0), 0).astype(bool)
        markers = self._nearest_marked(is_marked)
        self.is_backward = markers >= 0
        self.forwards = np.append(_forward_operators(operators, self.is_backward[:-1]), -1)[markers]
        self._forward_stacks = own_stacks[self.forwards]
        self.stack_ids = self._effective(own_stacks, self._forward_stacks)

    def _stack_at(self, thread: int, times: Integers) -> Integers:
        if thread not in self.frames:
            return np.full(len(times), MISSING)
        return np.append(self.frame_stacks[thread], MISSING)[self.frames[thread].innermost(times)]

    def _nearest_marked(self, is_marked: Flags) -> Integers:
        """Each operator itself, or its nearest ancestor, that is marked; or -1."""
        found = np.append(np.arange(len(is_marked) - 1), -1)
        climbing = np.flatnonzero(~is_marked[:-1])
        while len(climbing):
            found[climbing] = parents = self.parents[found[climbing]]
            climbing = climbing[(parents >= 0) & ~is_marked[parents]]
        return found

    def _effective(self, own: Integers, forward: Integers) -> Integers:
        """A checkpointed module runs again within the backward pass, and then has a stack of its own."""
        return np.where((forward == MISSING) | np.isin(own, self._in_module), own, forward)

    def sites(self, thread: int, times: Integers) -> tuple[Integers, Integers]:
        """The innermost operator of a thread at each time, or -1, and its stack."""
        indices = np.full(len(times), -1)
        if spans := self._operators.get(thread):
            indices = np.append(integers(spans.rows["index"]), -1)[spans.innermost(times)]
        return indices, self._effective(self._stack_at(thread, times), self._forward_stacks[indices])


def _forward_operators(operators: pa.Table, is_backward: Flags) -> Integers:
    """For each operator, the last forward one with its sequence number, or -1.

    A number rises only when an operator adds to the autograd graph, so those before the last one added nothing.
    """
    numbers = integers(operators["sequence_number"])
    is_marked = integers(operators["is_backward"], 0).astype(bool)
    # A checkpointed module's forward operators lie inside the backward pass, and have backward ones of their own.
    forwards = np.flatnonzero((numbers != MISSING) & ~is_marked)
    forwards = forwards[np.lexsort((forwards, ~is_backward[forwards], numbers[forwards]))]
    last = np.append(forwards, -1)[np.searchsorted(numbers[forwards], numbers, side="right") - 1]
    return np.where((last >= 0) & (numbers[last] == numbers), last, -1)
