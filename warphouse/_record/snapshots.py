"""Saves a snapshot of PyTorch's allocator when the program runs out of memory, and when it ends.

A process leaves one snapshot to ingest, since two would hold the same events twice. The other goes beside the logs.
This runs in the user's interpreter, which need not have warphouse.
"""

import pickle
import sys
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from pathlib import Path
from typing import Any

_MOST_EVENTS = 1_000_000  # For each GPU. The allocator drops the oldest.
_MOST_SAVED_FAILURES = 10  # A search for the largest batch may fail very often, and a snapshot can take seconds.


def _save(snapshot: dict[str, Any], path: Path, originals: Path) -> None:
    """A process that is killed while it writes must not leave half a file in place of a whole one."""
    partial = originals / f"{path.name}.partial"
    partial.write_bytes(pickle.dumps(snapshot))
    partial.replace(path)


def _shows_failure(snapshot: dict[str, Any]) -> bool:
    return any(event["action"] == "oom" for events in snapshot["device_traces"] for event in events)


class Snapshots:
    """Also an import hook: a program may set the allocator's variables before it imports torch, so we must not."""

    def __init__(self, out: Path) -> None:
        self._out = out
        self._originals = out.parent / ".originals"
        self._torch: Any = None  # Set once the program uses a GPU.
        self._is_finding = False
        self._failures = 0

    def install(self) -> None:
        if "torch" in sys.modules:
            self._wait_for_gpu(sys.modules["torch"])
        else:
            sys.meta_path.insert(0, self)

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if name != "torch" or self._is_finding:
            return None
        self._is_finding = True
        try:
            spec: Any = find_spec(name)
        finally:
            self._is_finding = False
        execute = spec.loader.exec_module

        def execute_and_wait(torch: Any) -> None:
            execute(torch)
            sys.meta_path.remove(self)
            self._wait_for_gpu(torch)

        spec.loader.exec_module = execute_and_wait
        found: ModuleSpec = spec
        return found

    def _wait_for_gpu(self, torch: Any) -> None:
        """Starting the history starts CUDA, and the program may yet choose its GPUs or fork."""

        def start() -> None:
            self._torch = torch
            torch.cuda.memory._record_memory_history(max_entries=_MOST_EVENTS)
            torch._C._cuda_attach_out_of_memory_observer(self._save_failure)

        torch.cuda._lazy_call(start)

    def _take(self) -> dict[str, Any]:
        """A snapshot with each GPU's size, in the form that a trace has. It tells a full GPU from a shared one."""
        cuda = self._torch.cuda
        snapshot: dict[str, Any] = cuda.memory._snapshot()
        used = [device for device, events in enumerate(snapshot["device_traces"]) if events]
        gpus = {device: cuda.get_device_properties(device) for device in used}
        snapshot["deviceProperties"] = [
            {"id": device, "name": gpu.name, "totalGlobalMem": gpu.total_memory} for device, gpu in gpus.items()
        ]
        return snapshot

    def _save_failure(self, *_: int) -> None:
        """The allocator calls this before it raises the error, so nothing has been released yet."""
        self._failures += 1
        if self._failures > _MOST_SAVED_FAILURES:
            return
        try:
            (self._originals / f"{self._out.stem}.failed").touch()
            _save(self._take(), self._out, self._originals)
        except OSError as error:  # It would take the place of the error that the program may be waiting to catch.
            print(f"warphouse: could not save the snapshot: {error}", file=sys.stderr)

    def save_end(self, error: BaseException | None) -> None:
        """`error` is what ended the program."""
        if self._torch is None:
            return
        snapshot = self._take()
        if self._out.exists():
            is_fatal = isinstance(error, self._torch.cuda.OutOfMemoryError)
            is_last_failure_saved = self._failures <= _MOST_SAVED_FAILURES
            if (is_fatal and is_last_failure_saved) or not _shows_failure(snapshot):
                _save(snapshot, self._originals / f"{self._out.stem}.end.pickle", self._originals)
                return
            self._out.replace(self._originals / f"{self._out.stem}.failure.pickle")
        _save(snapshot, self._out, self._originals)
