"""Tries the variants of a job: checks each against its original, and then times those that are not wrong."""

import hashlib
import json
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from warphouse._ptx.module import Module, Parameter
from warphouse._trial import bench
from warphouse._trial.bench import Build, Observed
from warphouse._trial.description import read_launch
from warphouse._trial.isolation import VariantError, isolated
from warphouse._trial.launch import Launch, misfit, unmet_condition
from warphouse._trial.outputs import why_no_proof
from warphouse._trial.results import Result
from warphouse.errors import UsageError, WarphouseError

_FROM_PTX = "its cubin is for another GPU, so its PTX was checked and not timed"
_REPLACED = "its cubin is not the one in the receipt"


class Limits(NamedTuple):
    rounds: int
    seconds: float  # For one launch.


def _read_receipt(job: Path) -> dict[str, list[dict[str, Any]]]:
    """The variants of each entry."""
    path, entries = job / "receipt.json", dict[str, list[dict[str, Any]]]()
    try:
        for variant in json.loads(path.read_bytes())["kernels"]:
            entries.setdefault(variant["entry"], []).append(variant)
            for name in (variant["filename"], variant["original"]["filename"]):
                (job / name).stat()
                (job / name).with_suffix(".ptx").stat()
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise UsageError(f"{job} is not a whole folder that `retune` wrote: {error}") from None
    return entries


def _parameters(build: Build) -> list[Parameter]:
    path = build.cubin.with_suffix(".ptx")
    return Module(path.read_text(encoding="utf-8"), str(path)).entries[build.entry].parameters


class _Trial:
    """The variants of one entry."""

    def __init__(self, original: Build, launch: Launch, limits: Limits) -> None:
        self._original, self._launch, self._limits = original, launch, limits
        self._reference = self._observe_original()
        self._doubt = why_no_proof(launch.buffers, self._reference.outputs)
        if unsteady := [launch.buffers[index].name for index in self._reference.differences]:
            self._doubt = f"the original's {', '.join(unsteady)} differs between launches, as atomics can cause"
        self._to_time: list[Build] = []
        self.results: dict[str, Result] = {}
        self._record(original, "original", "", self._reference)

    def _observe(self, build: Build, expected: list[bytes] | None) -> Observed:
        return isolated(partial(bench.observe, build, self._launch, expected, self._limits.seconds))

    def _observe_original(self) -> Observed:
        entry, remedy = self._original.entry, "Check the launch's grid, block and arguments"
        try:
            observed = self._observe(self._original, None)
        except VariantError as error:
            raise WarphouseError(f"the original {entry} failed: {error}. {remedy}") from None
        if observed.overrun:
            raise WarphouseError(f"the original {entry} writes outside {observed.overrun}. {remedy}")
        return observed

    def _record(self, build: Build, outputs: str, note: str, observed: Observed | None = None) -> None:
        result = Result(build.label, build.entry, outputs, note, **(observed.facts if observed else {}))
        result.grid, result.block = self._launch.grid, self._launch.block
        self.results[build.label] = result
        if observed and observed.is_from_ptx:
            self.add_note(build, _FROM_PTX)
        elif outputs not in ("wrong", "failed"):
            self._to_time.append(build)

    def add_note(self, build: Build, note: str) -> None:
        result = self.results[build.label]
        result.note = f"{result.note}; {note}" if result.note else note

    def _verdict(self, observed: Observed) -> tuple[str, str]:
        if observed.overrun:
            return "wrong", f"it writes outside {observed.overrun}"
        for index, how in sorted(observed.differences.items()):
            if index not in self._reference.differences:
                return "wrong", how
        return ("unproven", self._doubt) if self._doubt else ("identical", "")

    def check(self, build: Build, conditions: dict[str, Any]) -> None:
        parameters = _parameters(build)
        if reason := misfit(self._launch, parameters) or unmet_condition(self._launch, parameters, conditions):
            self._record(build, "failed", f"not run: {reason}")
            return
        try:
            observed = self._observe(build, self._reference.outputs)
        except VariantError as error:
            if not error.label:
                raise WarphouseError(f"the GPU could not be prepared for {build.label}: {error}") from None
            self._record(build, "failed", str(error))
        else:
            self._record(build, *self._verdict(observed), observed)

    def time(self) -> None:
        """A variant that fails only now is dropped, and the others start again."""
        written = [
            index
            for index, buffer in enumerate(self._launch.buffers)
            if buffer.contents != self._reference.outputs[index] or index in self._reference.differences
        ]
        while self._to_time:
            try:
                times = isolated(partial(bench.time_in_turns, self._to_time, self._launch, written, *self._limits))
            except VariantError as error:
                if error.label in ("", self._original.label):
                    raise WarphouseError(f"the original {self._original.entry} could not be timed: {error}") from None
                self.results[error.label].outputs = "failed"
                self.results[error.label].note = f"while it was timed: {error}"
                self._to_time = [build for build in self._to_time if build.label != error.label]
            else:
                for label, each in times.items():
                    self.results[label].times_ns = each
                return


def try_job(job: Path, description: Path, limits: Limits) -> list[Result]:
    """Each entry's original, followed by its variants."""
    entries, results = _read_receipt(job), list[Result]()
    if not description.is_file():
        raise UsageError(f"{description} does not exist. Describe the launch in a file, and give that as --launch")
    for number, (entry, variants) in enumerate(entries.items(), 1):
        # Originals get a run each, or a comparison would count the other entries as time that was saved.
        label = "original" if len(entries) == 1 else f"original-{number}"
        original, launch = (
            Build(label, entry, job / variants[0]["original"]["filename"]),
            read_launch(description, entry),
        )
        if reason := misfit(launch, _parameters(original)):
            raise UsageError(f"{description} does not fit {entry}: {reason}")
        trial = _Trial(original, launch, limits)
        for variant in variants:
            build = Build(variant["filename"].removesuffix(".cubin"), entry, job / variant["filename"])
            trial.check(build, variant["launch_conditions"])
            if hashlib.sha256(build.cubin.read_bytes()).hexdigest() != variant["cubin_sha256"]:
                trial.add_note(build, _REPLACED)
        trial.time()
        results += trial.results.values()
    return results
