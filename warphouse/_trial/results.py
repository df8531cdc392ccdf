"""The results of a trial on disk. Only the standard library is used, so a script can hold a copy of this file.

    write_results(Path("job/trial"), "job", [Result("original", "gemm", "original", times_ns=[1510, 1490]), ...])
    command = ["warphouse", *ingest_arguments(Path("job/trial"), "job")]

Each variant has a folder named by its label, and becomes the run NAME/LABEL. The folder holds two files:

- `trial.json` is an object whose first key is `"warphouse_trial": 1`. Its other keys are the fields of `Result`.
- `warphouse.json` gives the run its tags: the variant's `settings`, and `trial`, `variant` and `outputs`.

`outputs` is the verdict on what the variant computed:

    original    It is what the others were checked against.
    identical   Every buffer equals the original's, bit for bit.
    close       Every buffer is within a tolerance, which `note` states.
    wrong       A buffer differs.
    unproven    Nothing shows it to be right or wrong, as when the original does not reproduce itself.
    failed      It did not run: it faulted, hung, did not compile or did not fit the arguments.

The warehouse stores times only under the first three verdicts, so that nothing can call another variant faster.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

FORMAT_KEY = "warphouse_trial"
FORMAT_VERSION = 1
TRUSTED = ("original", "identical", "close")
UNTRUSTED = ("wrong", "unproven", "failed")


@dataclass
class Result:
    """What was found of one variant. Whatever is not known is None."""

    label: str  # Unique in the trial, and usable as a folder's name.
    kernel: str  # The same for variants that are to be compared.
    outputs: str  # One of TRUSTED or UNTRUSTED.
    note: str = ""  # The reason for that verdict.
    # The GPU's time for one launch, in each round. Variants take turns, and have equally many rounds.
    times_ns: list[float] = field(default_factory=list)
    settings: dict[str, object] = field(default_factory=dict)  # Such as Triton's constants, num_warps and num_stages.
    grid: Sequence[int] | None = None
    block: Sequence[int] | None = None
    registers: int | None = None  # For each thread.
    local_bytes: int | None = None  # Local memory for each thread, which holds the spills.
    shared_bytes: int | None = None  # Static and dynamic, for each block.
    gpu: str | None = None  # Its name, as the driver gives it.
    arch: str | None = None  # Such as sm_90.


def _check(results: Sequence[Result]) -> None:
    labels = [result.label for result in results]
    for result in results:
        if result.outputs not in TRUSTED + UNTRUSTED:
            raise ValueError(f"{result.outputs!r} is not a verdict on outputs")
        if not re.fullmatch(r"[^./\\\0][^/\\\0]*", result.label) or labels.count(result.label) > 1:
            raise ValueError(f"the label {result.label!r} is repeated, or cannot name a folder")


def write_results(folder: Path, name: str, results: Sequence[Result]) -> None:
    """Replaces the results that `folder` holds. Its other files stay."""
    _check(results)
    for earlier in list(folder.glob("*/trial.json")):
        earlier.unlink()
        earlier.with_name("warphouse.json").unlink(missing_ok=True)
        if not any(earlier.parent.iterdir()):
            earlier.parent.rmdir()
    for result in results:
        tags = {key: str(value) for key, value in result.settings.items()}
        tags |= {"trial": name, "variant": result.label, "outputs": result.outputs}
        document = {FORMAT_KEY: FORMAT_VERSION, **asdict(result)}
        own = folder / result.label
        own.mkdir(parents=True, exist_ok=True)
        (own / "warphouse.json").write_text(json.dumps({"tags": tags}) + "\n", encoding="utf-8")
        (own / "trial.json").write_text(json.dumps(document, default=str) + "\n", encoding="utf-8")


def ingest_arguments(folder: Path, name: str) -> list[str]:
    """The arguments of `warphouse` that make a run of each variant."""
    return ["ingest", str(folder), "--pattern", "{variant}/trial.json", "--run", name + "/{variant}"]
