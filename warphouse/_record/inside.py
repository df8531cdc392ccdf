"""Runs an unmodified Python program under an in-process profiler: inside.py TOOL OUT (SCRIPT | -m MODULE | -c CODE) ...

This runs in the user's interpreter, which need not have warphouse.
"""

import json
import runpy
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def tritonparse(out: str) -> Iterator[None]:
    from tritonparse import structured_logging

    structured_logging.init(
        out,
        enable_trace_launch=True,
        enable_sass_dump=True,
        enable_more_tensor_information=True,
        enable_full_python_source=True,
    )
    yield


@contextmanager
def torch(out: str, stacks: bool = False) -> Iterator[None]:
    import torch

    profiler = torch.profiler.profile(record_shapes=True, profile_memory=True, with_stack=stacks)
    try:
        with profiler:
            yield
            if torch.cuda.is_initialized():
                torch.cuda.synchronize()
    finally:
        profiler.export_chrome_trace(out)


@contextmanager
def torch_stacks(out: str) -> Iterator[None]:
    with torch(out, stacks=True):
        yield


@contextmanager
def proton(out: str) -> Iterator[None]:
    import triton.profiler

    triton.profiler.start(out.removesuffix(".chrome_trace"), data="trace")
    try:
        yield
    finally:
        triton.profiler.finalize()


@contextmanager
def plain(out: str) -> Iterator[None]:
    marks = runpy.run_path(str(Path(__file__).with_name("marking.py")))["Marks"]()
    marks.install()
    yield
    Path(out).write_text(json.dumps(marks.read()))


@contextmanager
def memory(out: str) -> Iterator[None]:
    snapshots = runpy.run_path(str(Path(__file__).with_name("snapshots.py")))["Snapshots"](Path(out))
    snapshots.install()
    try:
        yield
    except BaseException as error:
        snapshots.save_end(error)
        raise
    snapshots.save_end(None)


def run(first: str, *rest: str) -> object:
    """Returns what keeps the program's variables alive."""
    sys.path[0] = str(Path.cwd() if first in ("-m", "-c") else Path(first).resolve().parent)
    sys.argv = [first, *rest[first in ("-m", "-c") :]]
    try:
        if first == "-m":
            return runpy.run_module(rest[0], run_name="__main__", alter_sys=True)
        if first == "-c":
            variables = {"__name__": "__main__"}
            exec(rest[0], variables)
            return variables
        return runpy.run_path(first, run_name="__main__")
    except SystemExit as stop:
        if stop.code:
            raise
        return stop


if __name__ == "__main__":
    modes = {each.__name__: each for each in (tritonparse, torch, torch_stacks, proton, plain, memory)}
    with modes[sys.argv[1]](sys.argv[2]):
        # The last snapshot should show what the program held, so its variables outlive the profiler.
        kept_alive = run(*sys.argv[3:])
