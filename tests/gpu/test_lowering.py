"""The `async` lowering on a GPU of sm_90 or later, with no query engine: pytest --noconftest -m gpu -s THIS_FILE

The driver compiles the lowered sm_89 PTX for the GPU at hand, which shows its meaning but not its speed on sm_89.
Kernels run in a child process with a time limit, because a wrong barrier hangs.
"""

import hashlib
import itertools
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.gpu
ORIGINAL = Path(__file__).parents[1] / "ptx" / "bulk.ptx"
COPYING = ("library", "elected", "announced")
KERNELS = (*COPYING, "reduced")
BLOCKS, SECONDS = 8, 40
# Bytes in a tile, threads in a block, and barrier phases.
CASES = list(itertools.product((16, 48, 512, 1024, 4112, 16384), (1, 7, 32, 33, 100, 256), (1, 2, 3, 7)))
FEW_CASES = [(16, 1, 1), (512, 7, 2), (1024, 100, 3)]


def launch_all(path, kernels, cases):
    """For each kernel, the hash of its output in each case, and in how many cases a copy came out wrong."""
    import cupy
    import numpy

    module, random = cupy.RawModule(path=path), numpy.random.default_rng(0)
    hashes, wrong = {kernel: [] for kernel in kernels}, dict.fromkeys(kernels, 0)
    for kernel, (size, threads, phases) in itertools.product(kernels, cases):
        # Random bits include NaNs and subnormal numbers.
        given, before = random.integers(1 << 32, size=(2, BLOCKS * phases, size // 4), dtype=numpy.uint32)
        source, out = cupy.asarray(given), cupy.asarray(before)
        module.get_function(kernel)((BLOCKS,), (threads,), (source, out, numpy.uint32(size), numpy.uint32(phases)))
        after = out.get()
        assert not numpy.array_equal(after, before)
        hashes[kernel].append(hashlib.sha256(after.tobytes()).hexdigest())
        wrong[kernel] += kernel in COPYING and not numpy.array_equal(after, given[:, ::-1])
    return {"hashes": hashes, "wrong": wrong}


def run(path, kernels=KERNELS, cases=CASES, tool=None):
    command = [sys.executable, __file__, json.dumps([str(path), kernels, cases])]
    if tool:
        command = ["compute-sanitizer", "--tool", tool, "--error-exitcode=1", "--show-backtrace=no", *command]
    done = subprocess.run(command, capture_output=True, text=True, timeout=SECONDS, check=False)
    assert done.returncode == 0, done.stdout[:400] or done.stderr
    return json.loads(re.search(r"^\{.*\}$", done.stdout, re.MULTILINE)[0])


@pytest.fixture(scope="module")
def lowered(tmp_path_factory):
    from warphouse._ptx.job import read_modules, retune
    from warphouse._ptx.recipes import Recipe

    out = tmp_path_factory.mktemp("lowered")
    receipt = retune(read_modules(ORIGINAL), [Recipe("lowered.cubin", "library", lowering="async")], out)
    assert receipt["kernels"][0]["target"] == "sm_89"
    return out / "lowered.ptx"


def test_outputs_are_bit_identical(lowered):
    result = run(lowered)
    assert result == run(ORIGINAL)
    assert not any(result["wrong"].values())


def test_a_mutant_without_the_arrival_is_caught(lowered):
    mutant = lowered.with_name("mutant.ptx")
    mutant.write_text(re.sub(r"cp\.async\.mbarrier\.arrive[^;]*;", "", lowered.read_text()))
    wrong = run(mutant)["wrong"]
    print("wrong of", len(CASES), wrong)
    assert all(wrong[kernel] for kernel in COPYING)


def test_racecheck_finds_nothing(lowered):
    assert not any(run(lowered, cases=FEW_CASES, tool="racecheck")["wrong"].values())


def test_synccheck_finds_nothing(lowered):
    """synccheck also faults the asynchronous arrival in nvcc's own code for sm_89, so a plain wait stands in for it."""
    waiting = lowered.with_name("waiting.ptx")
    waiting.write_text(re.sub(r"cp\.async\.mbarrier\.arrive[^;]*;", "cp.async.wait_all;", lowered.read_text()))
    assert not any(run(waiting, cases=FEW_CASES, tool="synccheck")["wrong"].values())


if __name__ == "__main__":
    print(json.dumps(launch_all(*json.loads(sys.argv[1]))))
