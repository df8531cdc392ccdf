"""What a stack of a snapshot says about the block that it allocated."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import Any

from warphouse.ingest._allocator.plain import Frame, Stack

_PYTHON_FILE = re.compile(r"\.(?:py|pyw|ipynb)$|^<(?!invalid>|unknown>)")
_LIBRARY_FOLDER = re.compile(r".*/(?:site-packages|dist-packages|[Ll]ib/python3[.\d]*t?)/")
# PyTorch, wherever it is installed, the code that it and Python generate, and what starts a recorded program.
_FRAMEWORK = re.compile(
    r"(?:^|/)torch/(?:_\w+|nn|optim|autograd|cuda|amp|utils|distributed|fx|functional|serialization|storage)[/.]"
    r"|torchinductor_|/c[a-z2-7]{51}\.py$|^<(?:eval_with_key|frozen )|warphouse/_record/|/runpy\.py$"
)
_OPTIMIZER_FILE = re.compile(r"(?:^|/)(?:torch/(?:distributed/)?optim|bitsandbytes/optim|apex/optimizers)/")
_BACKWARD_CALLS = ("backward", "_engine_run_backward", "grad")
# With Python frames only, autograd's own thread shows as a stack that begins in one of these.
_BACKWARD_ENTRY = re.compile(r"(?:^|/)torch/(?:autograd/function|utils/checkpoint)\.py$")
_ENGINE = "torch::autograd::Engine::"
_BACKWARD_NODE = re.compile(r"torch::autograd::(?:generated::)?(\w+Backward\d*|AccumulateGrad)(?:::apply|_apply)")
_OPERATOR = re.compile(r"at::_ops::(\w+)::call")
_CACHED_FILES = 4096


@lru_cache(_CACHED_FILES)
def _python_path(filename: str) -> str | None:
    """None for a C++ frame."""
    return filename.replace("\\", "/") if _PYTHON_FILE.search(filename) else None


@lru_cache(_CACHED_FILES)
def _is_users(path: str) -> bool:
    return not (_LIBRARY_FOLDER.match(path) or _FRAMEWORK.search(path))


def _python_frames(stack: Stack) -> list[Frame]:
    return [Frame(path, frame.line, frame.name) for frame in stack.frames if (path := _python_path(frame.filename))]


def _short_paths(paths: Collection[str]) -> dict[str, str]:
    """A library's file from its package on. The user's by its name, with its folders only if another has that name."""
    names = {path: path.rpartition("/")[2] for path in paths if _is_users(path)}
    uses = Counter(names.values())
    unique = {path: name for path, name in names.items() if uses[name] == 1}
    return {path: unique.get(path) or _LIBRARY_FOLDER.sub("", path, count=1) for path in paths}


def _users_frame(frames: list[Frame]) -> Frame | None:
    """A program that is itself installed has only libraries' frames, and the innermost outside PyTorch stands in."""
    own = (frame for frame in frames if _is_users(frame.filename))
    outside = (frame for frame in frames if not _FRAMEWORK.search(frame.filename))
    found = next(own, None)
    is_launcher = found is not None and found is frames[-1] and "/bin/" in found.filename
    return next(outside, None) if found is None or is_launcher else found


def _operator_name(stack: Stack) -> str | None:
    names = [frame.name for frame in reversed(stack.frames)]
    if node := next(filter(None, map(_BACKWARD_NODE.match, names)), None):
        return node[1]
    operator = next(filter(None, map(_OPERATOR.match, names)), None)
    return f"aten::{operator[1]}" if operator else None


def _is_backward(stack: Stack, python: list[Frame]) -> bool:
    # A stack without any frame was recorded on a thread that runs no Python, which is autograd's.
    if not stack.frames or any(_ENGINE in frame.name for frame in stack.frames):
        return True
    if python and _BACKWARD_ENTRY.search(python[-1].filename):
        return True
    return any(frame.name in _BACKWARD_CALLS and "torch/autograd/" in frame.filename for frame in python)


def stack_rows(numbers: dict[Stack, int]) -> Iterator[dict[str, Any]]:
    """The rows of `_memory_stacks`."""
    filenames = {frame.filename for stack in numbers for frame in stack.frames}
    short = _short_paths(set(filter(None, map(_python_path, filenames))))
    has_frames = bool(filenames)

    def worded(frame: Frame) -> str:
        return f"{short[frame.filename]}({frame.line}): {frame.name}"

    for stack, number in numbers.items():
        python = _python_frames(stack)
        users = _users_frame(python)
        yield {
            "stack_id": number,
            "python_line": worded(users) if users else None,
            "stack": [worded(frame) for frame in reversed(python)],
            "operator_name": _operator_name(stack),
            "is_backward": _is_backward(stack, python) if has_frames else None,
            "is_optimizer": any(_OPTIMIZER_FILE.search(frame.filename) for frame in python) if has_frames else None,
        }
