"""What happens on the GPU. Each public function here runs in a process of its own."""

import random
import statistics
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from warphouse._trial import driver
from warphouse._trial.isolation import Announce
from warphouse._trial.launch import Launch
from warphouse._trial.outputs import difference

_CHECKED_LAUNCHES = 5  # A race may not show in the first.
_LAUNCHES_IN_A_TURN = 5
_WARM_UP_SECONDS = 0.2  # For the GPU's clocks to rise.
_GUARD = b"\xa5" * 4096  # It lies on both sides of each buffer, and shows a write out of bounds.


class Build(NamedTuple):
    label: str
    entry: str
    cubin: Path


class Observed(NamedTuple):
    facts: dict[str, Any]  # Fields of `Result`.
    is_from_ptx: bool  # The cubin is for another GPU, so the driver compiled its PTX.
    overrun: str | None  # A buffer beside which it wrote.
    differences: dict[int, str]  # By the buffer's index.
    outputs: list[bytes]  # Of its first launch. Empty if they were given.


class _Bench:
    """A launch's buffers on the GPU."""

    def __init__(self, launch: Launch) -> None:
        self.gpu, self._buffers = driver.Gpu(), launch.buffers
        sizes = [len(buffer.contents) + 2 * len(_GUARD) for buffer in launch.buffers]
        self.addresses = [self.gpu.allocate(size) + len(_GUARD) for size in sizes]
        self.arguments = [argument.placed(self.addresses) for argument in launch.arguments]
        self._guards = [
            (buffer.name, place)
            for buffer, address in zip(launch.buffers, self.addresses, strict=True)
            for place in (address - len(_GUARD), address + len(buffer.contents))
        ]
        for _, place in self._guards:
            self.gpu.write(place, _GUARD)

    def fill(self) -> None:
        for buffer, address in zip(self._buffers, self.addresses, strict=True):
            self.gpu.write(address, buffer.contents)

    def contents(self) -> list[bytes]:
        pairs = zip(self._buffers, self.addresses, strict=True)
        return [self.gpu.read(address, len(buffer.contents)) for buffer, address in pairs]

    def overrun(self) -> str | None:
        return next((name for name, place in self._guards if self.gpu.read(place, len(_GUARD)) != _GUARD), None)

    def restoring(self, index: int) -> driver.Copy:
        """A copy on the GPU that puts a buffer's first contents back."""
        contents = self._buffers[index].contents
        spare = self.gpu.allocate(len(contents))
        self.gpu.write(spare, contents)
        return driver.Copy(self.addresses[index], spare, len(contents))


def _load(gpu: driver.Gpu, build: Build, launch: Launch) -> tuple[driver.Kernel, bool]:
    try:
        return gpu.load(build.cubin.read_bytes(), build.entry, launch.shared_bytes), False
    except driver.DriverError as error:
        if str(error) != driver.NO_BINARY_FOR_GPU:
            raise
    try:
        return gpu.load(build.cubin.with_suffix(".ptx").read_bytes(), build.entry, launch.shared_bytes), True
    except driver.DriverError as error:
        raise driver.DriverError(
            f"its cubin is for another GPU, and this driver cannot compile its PTX ({error}). "
            "Try it on that GPU, or make the PTX with a CUDA toolkit that is no newer than the driver"
        ) from None


def observe(build: Build, launch: Launch, expected: list[bytes] | None, seconds: float, announce: Announce) -> Observed:
    """Launches a build on fresh inputs several times. Without `expected`, it is held against its own first outputs."""
    bench = _Bench(launch)
    announce(build.label, None)
    kernel, is_from_ptx = _load(bench.gpu, build, launch)
    reference, differences = expected, dict[int, str]()
    for _ in range(_CHECKED_LAUNCHES):
        bench.fill()
        announce(build.label, seconds)
        bench.gpu.run(kernel, launch, bench.arguments)
        announce(build.label, None)
        found = bench.contents()
        reference = found if reference is None else reference
        for index, buffer in enumerate(launch.buffers):
            if not buffer.is_scratch and (how := difference(buffer, reference[index], found[index])):
                differences.setdefault(index, how)
    facts = {
        "gpu": bench.gpu.name,
        "arch": bench.gpu.arch,
        "registers": kernel.registers,
        "local_bytes": kernel.local_bytes,
        "shared_bytes": kernel.static_shared_bytes + launch.shared_bytes,
    }
    return Observed(facts, is_from_ptx, bench.overrun(), differences, [] if expected else reference or [])


def time_in_turns(
    builds: Sequence[Build], launch: Launch, written: Sequence[int], rounds: int, seconds: float, announce: Announce
) -> dict[str, list[float]]:
    """Each build's time in each round. The buffers `written` are restored before every launch."""
    bench = _Bench(launch)
    bench.fill()
    restoring = [bench.restoring(index) for index in written]
    timers = {}
    for build in builds:
        announce(build.label, None)
        kernel, _ = _load(bench.gpu, build, launch)
        timers[build.label] = bench.gpu.timer(kernel, launch, bench.arguments, restoring, _LAUNCHES_IN_A_TURN)
    generator = random.Random(0)

    def one_round() -> dict[str, float]:
        """The order is shuffled, so that no build always follows the same one."""
        times = {}
        for label in generator.sample(list(timers), len(timers)):
            announce(label, seconds * _LAUNCHES_IN_A_TURN)
            times[label] = statistics.median(timers[label]())
        return times

    warm_at = time.monotonic() + _WARM_UP_SECONDS
    while time.monotonic() < warm_at:
        one_round()
    measured = [one_round() for _ in range(rounds)]
    return {label: [times[label] for times in measured] for label in timers}
