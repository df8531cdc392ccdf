"""One variant's result in a trial. `warphouse/_trial/results.py` describes the format."""

import hashlib
import json
import math
import re
from typing import Any

import msgspec

from warphouse._trial.results import FORMAT_KEY, FORMAT_VERSION, TRUSTED, UNTRUSTED, Result
from warphouse.errors import ReadError
from warphouse.ingest import Input, Output, Reader
from warphouse.ingest._trial import TOOL, VERSION

_KEY = re.compile(rf'\s*\{{.*?"{FORMAT_KEY}"\s*:\s*\d'.encode(), re.DOTALL)
_HEAD_BYTES = 1 << 16  # A tool that sorts the keys puts the format's key after the times.
_TRITON_OPTIONS = ("num_warps", "num_stages", "num_ctas", "maxnreg")


def _load(file: Input) -> Result:
    try:
        document = json.loads(file.read())
        if document.get(FORMAT_KEY) != FORMAT_VERSION:
            raise ReadError("this trial's result has a format that this release does not know. Upgrade warphouse")
        result = msgspec.convert(document, Result)
    except (ValueError, msgspec.ValidationError) as error:
        line = getattr(error, "lineno", None)
        raise ReadError(f"this trial's result is damaged ({error}). Run the trial again", line) from None
    if result.outputs not in TRUSTED + UNTRUSTED:
        raise ReadError(f"{result.outputs!r} is not a verdict on outputs. Run the trial again")
    if not all(0 < time < math.inf for time in result.times_ns):
        raise ReadError("a time is not a number above 0. Run the trial again")
    return result


def _shape(result: Result) -> dict[str, int | None]:
    columns = {"registers": result.registers, "shared_bytes": result.shared_bytes}
    for name, sizes in (("grid", result.grid), ("block", result.block)):
        if sizes:
            columns |= {f"{name}_{axis}": size for axis, size in zip("xyz", (*sizes, 1, 1), strict=False)}
    return {key: value for key, value in columns.items() if value is not None}


def _add_build(result: Result, out: Output) -> str:
    """Stores the settings as a Triton build's, so that a comparison names those that differ. Returns its hash."""
    options = {key: value for key, value in result.settings.items() if key in _TRITON_OPTIONS}
    constants = [(key, str(value)) for key, value in result.settings.items() if key not in _TRITON_OPTIONS]
    build = hashlib.sha256(json.dumps([result.kernel, result.settings], sort_keys=True).encode()).hexdigest()
    out.compilation(build, result.kernel, position=0, metadata=json.dumps(options), constants=constants)
    return build


class TrialResult(Reader):
    format = "trial"
    tool = TOOL
    version = VERSION

    def recognises(self, head: bytes) -> bool:
        return bool(_KEY.match(head[:_HEAD_BYTES]))

    def read(self, file: Input, part: Any, out: Output) -> None:
        result = _load(file)
        if result.gpu:
            out.devices(device=[0], name=result.gpu, arch=result.arch)
        if result.outputs in UNTRUSTED:
            reason = f" ({result.note})" if result.note else ""
            out.problem(f"{result.label} is marked {result.outputs}{reason}, so it has no times", severity="warning")
            return
        if not result.times_ns:
            return
        out.launches(
            position=range(len(result.times_ns)),
            kernel_name=result.kernel,
            duration_ns=[round(time) for time in result.times_ns],
            device=0,
            compilation_hash=_add_build(result, out) if result.settings else None,
            **_shape(result),
        )


READERS = [TrialResult()]
