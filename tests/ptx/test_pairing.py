"""The pairings that sink loads: on kernels that nvcc compiled from tests/gpu/pairs.cu, and each refusal."""

import re
from pathlib import Path

import msgspec
import pytest

from helpers import published_once
from warphouse._ptx.job import transform
from warphouse._ptx.module import Module
from warphouse._ptx.recipes import Recipe
from warphouse.errors import RetuneError

FIRST_LINE = 6
LOADS = [f"ld.shared.u32 %r{n}, [%a{n}];" for n in range(4)]
ADDRESSES = [f"add.s32 %a{n}, %base, {4 * n};" for n in range(4)]
MMAS = [
    f"mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {{%c0, %c1}}, {{%r{n}}}, {{%b}}, {{%c0, %c1}};" for n in range(4)
]


def paired(text, entry="k", pairing="qkv"):
    recipe = msgspec.convert({"filename": "k", "entry": entry, "pairing": pairing}, Recipe)
    module, facts = transform(Module(text, "k.ptx"), recipe)
    return texts(module, entry), facts


def texts(module, entry):
    return [" ".join(each.text.split()) for each in module.entries[entry].statements]


def code(*body):
    return paired(".version 8.7\n.target sm_80\n.address_size 64\n.entry k()\n{\n" + "\n".join(body) + "\n}")[0]


@pytest.mark.parametrize(
    ("entry", "pairing", "mmas"), [("qkv", "qkv", 96), ("inp_proj", "InpProj512", 64), ("out_proj", "OutProj512", 64)]
)
def test_each_quarter_of_the_mmas_follows_its_own_two_loads_and_their_addresses(entry, pairing, mmas):
    text = Path(__file__).with_name("pairs.ptx").read_text()
    before = texts(Module(text, "k.ptx"), entry)
    after, facts = paired(text, entry, pairing)
    assert (sorted(after), facts["paired_loads"]) == (sorted(before), 8)
    assert [each for each in after if "mma" in each] == [each for each in before if "mma" in each]
    shape = "".join("M" if "mma" in each else "L" if re.match(r"ld(.shared|matrix)", each) else "." for each in after)
    assert shape.replace(".", "") == ("LL" + "M" * (mmas // 4)) * 4
    for load in re.finditer("L", shape):
        address = re.search(r"\[(%r\d+)\]", after[load.start()])[1]
        assert after[load.start() - 1].split()[1] == f"{address},"


def test_pairs_follow_the_order_of_use():
    moved = code(*LOADS, MMAS[3], MMAS[0], MMAS[2], MMAS[1])
    assert moved == [LOADS[0], LOADS[3], MMAS[3], MMAS[0], LOADS[1], LOADS[2], MMAS[2], MMAS[1]]


def test_an_odd_fragment_goes_alone_and_a_load_of_b_stays():
    load_b = "ld.shared.u32 %b, [%base];"
    assert code(load_b, *LOADS[:3], *MMAS[:3]) == [load_b, *LOADS[:2], *MMAS[:2], LOADS[2], MMAS[2]]


def test_address_arithmetic_travels():
    first, second = ([*ADDRESSES[n : n + 2], *LOADS[n : n + 2], *MMAS[n : n + 2]] for n in (0, 2))
    assert code(*ADDRESSES, *LOADS, *MMAS) == first + second


@pytest.mark.parametrize(
    ("address", "between"),
    [
        ("add.s32 %a3, %base, 12;", "add.s32 %base, %base, 16;"),
        ("add.s32 %a3, %base, 12;", "st.global.u32 [%out], %a3;"),
        ("add.s32 %a3, %base, 12;", "loop:"),
        ("add.s32 %a3, %a3, 12;", "mov.b32 %x, 0;"),
        ("add.cc.s32 %a3, %base, 12;", "mov.b32 %x, 0;"),
        ("@%p add.s32 %a3, %base, 12;", "mov.b32 %x, 0;"),
        ("mov.u32 %a3, %clock;", "mov.b32 %x, 0;"),
        ("ld.global.u32 %a3, [%out];", "mov.b32 %x, 0;"),
    ],
)
def test_address_arithmetic_stays(address, between):
    assert code(address, between, *LOADS, *MMAS) == [address, between, *LOADS[:2], *MMAS[:2], *LOADS[2:], *MMAS[2:]]


@pytest.mark.parametrize(
    "wall",
    [
        "st.shared.u32 [%base], 0;",
        "st.u32 [%out], 0;",
        "barrier.sync 0;",
        "cp.async.wait_all;",
        "@%p bra done;",
        "again:",
        "novel.op %x;",
        "add.s32 %a2, %a2, 4;",
        "mov.b32 %r2, 0;",
    ],
)
def test_a_load_that_cannot_reach_its_mma_is_refused_by_line(wall):
    message = f"line {FIRST_LINE + 6}: k: the load on line {FIRST_LINE + 2} cannot safely move past `{wall}`"
    with pytest.raises(RetuneError, match=re.escape(message)):
        code(*LOADS, *MMAS[:2], wall, *MMAS[2:])


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (["ld.volatile.shared.u32 %r3, [%a3];", *LOADS[:3], *MMAS], "line 6: k: only a plain"),
        ([*LOADS[:3], "@%p ldmatrix.sync.aligned.m8n8.x1.b16 {%r3}, [%a3];", *MMAS], "line 9: k: only a plain"),
        ([*LOADS[:2], *MMAS[:2], *LOADS[2:], *MMAS[2:]], "line 6: k: .*paired already"),
        (MMAS, "line 4: k: .*nothing to pair"),
    ],
)
def test_other_refusals(body, message):
    with pytest.raises(RetuneError, match=message):
        code(*body)


def test_each_entry_s_original_has_its_code_in_the_run_that_a_trial_times(wh, tmp_path):
    recipes = [{"filename": entry, "entry": entry, "registers": 64} for entry in ("inp_proj", "out_proj")]
    (tmp_path / "recipe.json").write_bytes(msgspec.json.encode({"kernels": recipes}))
    with published_once(wh):
        wh.retune(Path(__file__).with_name("pairs.ptx"), recipe=tmp_path / "recipe.json", out=tmp_path / "job")
    assert set(wh.sass_diff("job/original-2", "job/out_proj", "out_proj")["mark"]) > {"same"}
