"""The configurations of a sweep, and the grids and block shapes that follow them."""

import ast
import json
import sys
from unittest.mock import MagicMock

import pytest

from warphouse._reproduce import plan
from warphouse._reproduce.options import read_sweep
from warphouse._reproduce.rules import Logged
from warphouse.errors import UsageError

HEAD = "def k(a, M, N, BM: tl.constexpr, BN: tl.constexpr, MODE: tl.constexpr):\n    "
TILED = "p = tl.program_id(axis=0).to(tl.int64); tl.load(a + (p * BM + tl.arange(0, BM)) * N + tl.arange(0, BN))"
FLAT = "p = tl.program_id(0); across = tl.cdiv(N, BN); down = tl.cdiv(M, BM); tl.load(a + p // across * BM)"
PERSISTENT = "for tile in range(tl.program_id(0), tl.cdiv(M, BM), 132): tl.load(a + tile * BM)"
DESCRIBED = "m = tl.program_id(0) * BM\n    for n in range(0, N, BN): a.load([m, n])"
TEXT = '\'); import os #\n""" ../{{name}}'


def logged(grid, shape=None, **values):
    return Logged(
        {"M": 1000, "N": 256, "BM": 64, "BN": 64, "MODE": "a"} | values, [grid], {"a": shape} if shape else {}
    )


def planned(body, launches, **sweep):
    code = HEAD + body
    options = {"num_warps": 4, "num_stages": 3}
    return plan.configurations(plan.Sweep(**sweep), ast.parse(code).body[0], code, launches[0], launches, options)[1:]


@pytest.mark.parametrize(
    ("body", "launches", "constants", "grid"),
    [
        (TILED, [logged(16)], {"BM": 16}, 63),
        (TILED, [logged(16)], {"BN": 16}, 16),
        (TILED, [logged(16, N=1024), logged(2, M=100, N=1024)], {"BM": 16}, 63),
        (FLAT, [logged(64), logged(32, BM=128)], {"BM": 16}, 63 * 4),
        (PERSISTENT, [logged(132), logged(132, BM=128)], {"BM": 16}, 132),
    ],
)
def test_a_grid_that_the_log_proves(body, launches, constants, grid):
    assert planned(body, launches, constants=constants)[0]["grid"] == [grid]


@pytest.mark.parametrize(
    ("body", "launches", "tile"),
    [
        (TILED, [logged(16, N=1024)], 16),  # M and N both fit, and disagree.
        (TILED, [logged(15, M=960)], 128),  # Nothing shows which way it rounds.
        (TILED, [logged(16), logged(7, M=100)], 16),
        (TILED.replace("p * BM", "p * 2 * BM"), [logged(8)], 16),
        (FLAT, [logged(64)], 16),
        (PERSISTENT, [logged(16)], 16),
        ("helper(a, BM)\ndef helper(a, B): tl.program_id(0) * B", [logged(16)], 16),
    ],
)
def test_any_other_grid_is_asked_for(body, launches, tile):
    with pytest.raises(UsageError, match=r"does not prove the grid.*--grid"):
        planned(body, launches, constants={"BM": tile})


def test_formulas_give_what_the_log_does_not():
    (found,) = planned(FLAT, [logged(64)], constants={"BM": 16}, grid="(triton.cdiv(M, BM) * (N // BN), )")
    assert found["grid"] == [63 * 4]
    halved = [logged(16, [64, 32])]
    with pytest.raises(UsageError, match="does not prove the block shape of a"):
        planned(DESCRIBED, halved, constants={"BN": 16})
    assert planned(DESCRIBED, halved, constants={"BN": 16}, block_shapes={"a": "BM, BN // 2"})[0]["block_shapes"] == {
        "a": [64, 8]
    }


def test_the_source_tells_equal_block_sizes_apart():
    found = planned(DESCRIBED, [logged(16, [64, 64])], constants={"BM": [64, 32], "BN": 16})
    assert [(each["grid"], each["block_shapes"]["a"]) for each in found] == [([16], [64, 16]), ([32], [32, 16])]


@pytest.mark.parametrize(
    ("sweep", "message"),
    [
        ({"constants": {"M": 5}}, "no constant M to set. It has BM, BN, MODE"),
        ({"constants": {"BM": "12B"}}, "BM is 64 in the log"),
        ({"constants": {"BM": []}}, "is empty"),
        ({"constants": {"BM": 64}}, "already has BM=64"),
        ({"warps": 3}, "powers of two"),
        ({"grid": "16"}, "needs other constants"),
        ({"warps": 8, "grid": "M // BM"}, r"gives \[15\] for the logged launch"),
        ({"warps": 8, "grid": "__import__('os').getpid()"}, "is not allowed"),
        ({"warps": 8, "block_shapes": {"b": "BM"}}, "b is not a tensor descriptor"),
    ],
)
def test_bad_settings_are_named(sweep, message):
    with pytest.raises(UsageError, match=message):
        planned(TILED, [logged(16)], **sweep)


def test_text_stays_text_and_names_no_other_folder():
    found = planned(TILED, [logged(16)], constants={"MODE": [TEXT, TEXT.replace("#", "!")]})
    assert found[0]["settings"] == {"MODE": TEXT}
    assert len({each["label"] for each in found if "/" not in each["label"]}) == 2


def test_lists_as_they_are_typed():
    sweep = read_sweep(["BM = 64, 128,", "BM=256", "MODE=ieee,true"], ["4,8"], [], None, ["a=BM, BK"])
    assert sweep == plan.Sweep({"BM": [64, 128, 256], "MODE": ["ieee", True]}, [4, 8], None, None, {"a": "BM, BK"})


def test_a_real_sweep_skips_what_fails_and_times_only_what_is_right(examples, monkeypatch, tmp_path):

    script = examples.reproduce("layer-candidate", "tiled_gemm", 4, constants={"BM": [32, 64, 128]}, warps=8)
    # Without torch, a checker that calls BM=64 wrong takes the real one's place.
    checker = "Checker = lambda *_: checker"
    script = script.replace("    sweep('tiled_gemm'", f"    {checker}\n    sweep('tiled_gemm'")
    mock, grids = MagicMock(), {}
    build = MagicMock(n_regs=200, n_spills=3)
    build.metadata = MagicMock(num_warps=8, shared=0, target=MagicMock(warp_size=32, backend="cuda", arch=90))

    def launch(grid, given):
        if given["BM"] == 32:
            raise RuntimeError("out of resource")
        grids[given["BM"]] = (grid, given["num_warps"])
        return build

    mock.jit.return_value.__getitem__ = lambda _, grid: lambda **given: launch(grid, given)
    mock.cuda.get_device_name.return_value = "GPU"
    mock.cuda.Event.return_value.elapsed_time.return_value = 0.5
    for name in ("torch", "triton", "triton.language"):
        monkeypatch.setitem(sys.modules, name, mock)
    monkeypatch.setattr(sys, "argv", ["gemm.py", "--out", str(tmp_path / "out"), "--rounds", "2"])
    verdicts = MagicMock(doubt="", check=lambda bound: ("wrong" if bound.args[0]["BM"] == 64 else "close", ""))
    exec(script, scope := {"__name__": __name__, "checker": verdicts})
    scope["repro_tensor"] = mock
    scope["repro_sweep"]()
    assert grids == {256: ((16, 32), 4), 128: ((32, 32), 8), 64: ((64, 32), 8)}
    found = {path.parent.name: json.loads(path.read_text()) for path in (tmp_path / "out").glob("*/trial.json")}
    assert {label: (each["outputs"], each["times_ns"], each["local_bytes"]) for label, each in found.items()} == {
        "original": ("original", [500_000] * 2, 12),
        "BM32-warps8": ("failed", [], None),
        "BM64-warps8": ("wrong", [], 12),
        "BM128-warps8": ("close", [500_000] * 2, 12),
    }
