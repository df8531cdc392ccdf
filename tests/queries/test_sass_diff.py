import json

import pytest

import warphouse
from helpers import Finished, listing_text, write
from warphouse.errors import UsageError

LOOP = ["LDG.E R0, [R2]", "FADD R1, R1, R0", "IADD3 R2, R2, 0x4, RZ", "ISETP.NE.AND P0, PT, R2, R3, PT"]
TAIL = ["STG.E [R4], R1", "EXIT"]
BUILDS = {
    "base": ["S2R R2, SR_TID.X", *LOOP, "@P0 BRA 0x10", *TAIL],
    "shifted": ["CS2R R6, SRZ", "S2R R2, SR_TID.X", *LOOP, "@P0 BRA 0x20", *TAIL],
    "retargeted": ["S2R R2, SR_TID.X", *LOOP, "@P0 BRA 0x20", *TAIL],
    "unrolled": ["FFMA R0, R1, R2, R0"] * 40 + TAIL,
    "edited": ["FFMA R4, R5, R6, R4"] * 5 + ["FMUL R4, R5, R6"] + ["FFMA R4, R5, R6, R4"] * 34 + TAIL,
    "renumbered": [
        text.replace("R1", "R9").replace("P0", "P3").replace("0x4", "0x8")
        for text in ["S2R R2, SR_TID.X", *LOOP, "@P0 BRA 0x10", *TAIL]
    ],
}


@pytest.fixture(scope="module")
def builds(tmp_path_factory):
    root = tmp_path_factory.mktemp("builds")
    opened = warphouse.open(root / "warehouse")
    opened.ingest(*(write(root / f"{run}.sass", listing_text("total", code)) for run, code in BUILDS.items()))
    return Finished(opened)


@pytest.mark.parametrize(
    ("base", "new", "ignore_registers", "expected"),
    [
        ("base", "base", False, []),
        ("base", "shifted", False, [("added", None, 0)]),
        ("shifted", "base", False, [("removed", 0, None)]),
        ("base", "retargeted", False, [("changed", 0x50, 0x50)]),
        ("base", "renumbered", False, [("changed", pc, pc) for pc in (0x20, 0x30, 0x40, 0x50, 0x60)]),
        ("unrolled", "edited", True, [("removed", 0x50, None), ("added", None, 0x50)]),
        ("base", "renumbered", True, [("changed", 0x30, 0x30)]),
    ],
)
def test_differences(builds, base, new, ignore_registers, expected):
    rows = builds.sass_diff(base, new, "total", context=0, ignore_registers=ignore_registers)
    assert rows.select("mark", "base_pc", "new_pc").rows() == expected


def test_context(cli, builds):
    done = cli("sass-diff", "base", "retargeted", "total", "--context", 1, "--format", "json", on=builds)
    assert [(row["mark"], row["new_text"]) for row in json.loads(done.stdout)] == [
        ("same", LOOP[-1]),
        ("changed", "@P0 BRA 0x20"),
        ("same", TAIL[0]),
    ]


def test_all_rows_give_back_both_listings(builds):
    rows = builds.sass_diff("shifted", "renumbered", "total", context=None)
    assert rows["base_text"].drop_nulls().to_list() == BUILDS["shifted"]
    assert rows["new_text"].drop_nulls().to_list() == BUILDS["renumbered"]


def test_a_mistyped_kernel(builds):
    with pytest.raises(UsageError, match="Did you mean 'total'"):
        builds.sass_diff("base", "shifted", "totl")
