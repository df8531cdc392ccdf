"""Turns nested Python calls into distinct stacks, each with its modules and the user's line."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from warphouse._intervals.arrays import Integers, factorize
from warphouse._system.hashing import make_id

_MODULE = "nn.Module: "
_FRAME = re.compile(r"(.+)\(\d+\): .*")
# What precedes a library's own name in a path. PyTorch mostly cuts it off.
_LIBRARY_FOLDER = re.compile(r".*/(?:site-packages|dist-packages|lib/python3[.\d]*)/")
_NOT_THE_USERS = frozenset({"torch", "triton", "tritonparse", "numpy", "warphouse", *sys.stdlib_module_names})
_GENERATED = re.compile(r"^<|torchinductor_")
_BASE = 0x9E3779B97F4A7C15
SCHEMA = pa.schema(
    {
        "stack_id": pa.int64(),
        "frames": pa.list_(pa.string()),
        "module_path": pa.list_(pa.string()),
        "python_line": pa.string(),
        "is_loading": pa.bool_(),
        "place_id": pa.int64(),
    }
)


class Stack(NamedTuple):
    frames: tuple[str, ...] = ()
    module_path: tuple[str, ...] = ()
    python_line: str | None = None
    is_loading: bool = False

    @property
    def root(self) -> tuple[str, ...]:
        """The frames down to its outermost module, which it must have."""
        depth = next(depth for depth, frame in enumerate(self.frames) if frame.startswith(_MODULE))
        return self.frames[: depth + 1]

    def with_frame(self, frame: str) -> "Stack":
        modules = (frame.removeprefix(_MODULE),) if frame.startswith(_MODULE) else ()
        return Stack(
            frames=(*self.frames, frame),
            module_path=self.module_path + modules,
            python_line=frame if _is_the_users(frame) else self.python_line,
            is_loading=self.is_loading or "torch/utils/data/" in frame,
        )


@lru_cache(maxsize=1 << 14)
def _is_the_users(frame: str) -> bool:
    if not (found := _FRAME.fullmatch(frame)) or _GENERATED.search(frame):
        return False
    package = _LIBRARY_FOLDER.sub("", found[1]).split("/")[0].removesuffix(".py")
    return package not in _NOT_THE_USERS


def find_stacks(frames: pa.ChunkedArray, parents: Integers, outer_first: Integers, known: dict[int, Stack]) -> Integers:
    """The id of the stack that each call makes. New stacks are added to `known`."""
    codes, names = factorize(frames)
    ids = _hash_paths(np.array([make_id(name) for name in names], np.uint64)[codes], parents)
    _, firsts = np.unique(ids[outer_first], return_index=True)
    for call in outer_first[np.sort(firsts)].tolist():
        if int(ids[call]) not in known:
            outer = known[int(ids[parents[call]])] if parents[call] >= 0 else Stack()
            known[int(ids[call])] = outer.with_frame(names[codes[call]] or "")
    return ids


def _hash_paths(own: np.ndarray, parents: Integers) -> Integers:
    """A hash of each call's name and all its ancestors'. Each round doubles the number of levels that it covers."""
    hashes, ancestors, power = np.append(own, np.uint64(0)), np.append(parents, -1), _BASE
    while (ancestors >= 0).any():
        hashes = hashes + hashes[ancestors] * np.uint64(power)
        ancestors, power = ancestors[ancestors], power * power % (1 << 64)
    return (hashes[:-1] >> np.uint64(2)).astype(np.int64)


def complete_recomputed(known: dict[int, Stack], in_backward: Iterable[int]) -> None:
    """A checkpointed module runs again without those around it. This gives it the ones that it had at first."""
    roots = {known[stack_id].root for stack_id in in_backward if known[stack_id].module_path}
    if not roots:
        return
    outer_paths: defaultdict[str, set[tuple[str, ...]]] = defaultdict(set)
    for stack in known.values():
        if stack.module_path and stack.root not in roots:
            outer_paths[stack.module_path[-1]].add(stack.module_path[:-1])
    for stack_id, stack in known.items():
        if stack.module_path and stack.root in roots:
            own = tuple(frame.removeprefix(_MODULE) for frame in stack.frames if frame.startswith(_MODULE))
            if len(outer_paths[own[0]]) == 1:  # A module that several others share may be recomputed for any.
                (outer,) = outer_paths[own[0]]
                known[stack_id] = stack._replace(module_path=outer + own)


def as_table(known: dict[int, Stack]) -> pa.Table:
    rows = [
        stack._asdict()
        | {"stack_id": stack_id, "module_path": stack.module_path or None, "place_id": make_id(*map(str, stack[1:]))}
        for stack_id, stack in known.items()
    ]
    return pa.Table.from_pylist(rows, SCHEMA)
