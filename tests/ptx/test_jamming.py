"""Unroll and jam: equal values by symbolic execution, half the shared loads, and each refusal."""

import itertools
import json
import random
import re
from pathlib import Path

import msgspec
import pytest
import symbolic

from helpers import write
from warphouse._ptx.job import retune, transform
from warphouse._ptx.module import Module
from warphouse._ptx.recipes import Recipe, read_recipes
from warphouse.errors import RetuneError

FFN = (Path(__file__).parent / "ffn.ptx").read_text()  # nvcc -arch=sm_89 -ptx tests/gpu/ffn.cu
LOAD, USE = "ld.shared.u32 %r1, [%r0];", "xor.b32 %r2, %r2, %r1;"
COUNT = "add.s32 %i, %i, 1; setp.lt.s32 %p, %i, 4;"
MMA = "mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%r4, %r5}, {%r1}, {%i}, {%r4, %r5};"


def loop(*body, before="", count=COUNT, back="@%p bra L;", after=""):
    starts = " ".join(f"add.s32 %r{n}, seed, {n};" for n in range(6))
    stores = " ".join(f"st.global.u32 [%rd], %r{n};" for n in range(6))
    return f""".version 8.7
.target sm_89
.address_size 64
.visible .entry k(.param .u64 k_out, .param .u32 k_n)
{{ .reg .b32 %r<6>, %i, %n, seed; .reg .b64 %rd; .reg .pred %p, %q; .reg .b8 %byte;
ld.param.u64 %rd, [k_out]; ld.param.u32 %n, [k_n]; ld.global.u32 seed, [%rd]; {starts} mov.u32 %i, 0;
{before}
L:
{chr(10).join(body)}
{count}
{back}
OUT: {after}
{stores} st.global.u32 [%rd], %i; ret;
}}
"""


def jammed(text, entry="k", **fields):
    recipe = msgspec.convert({"filename": "k", "entry": entry} | (fields or {"unrollAndJam": True}), Recipe)
    module, facts = transform(Module(text, "k.ptx"), recipe)
    return module.text, facts["jammed_loops"]


def shared_loads(opcodes):
    return sum(opcode.startswith(("ld.shared", "ldmatrix")) for opcode in opcodes)


def line_of(text, part):
    return text[: text.index(part)].count("\n") + 1


@pytest.mark.parametrize(
    ("entry", "pairing", "label", "before", "after"),
    [("ffn", "ffn256", "$L__BB0_4:", 128, 64), ("boundary", "boundary256", "$L__BB1_7:", 2 * 128 + 16, 2 * 64 + 16)],
)
def test_compiled_kernels_store_the_same_with_half_the_loads(entry, pairing, label, before, after):
    text, facts = jammed(FFN, entry, pairing=pairing)
    (expected, old), (found, new) = (symbolic.run(each, entry, boundary_param_3=2) for each in (FFN, text))
    assert found == expected
    assert (shared_loads(old), shared_loads(new)) == (before, after)
    assert facts == [
        {"line": line_of(FFN, label), "iterations_before": 4, "shared_loads_before": 128, "shared_loads_after": 64}
    ]
    assert text.count("\n") == FFN.count("\n")
    # Each step's four loads feed 32 MMAs. Then each slice's tail activates and multiplies.
    order = [opcode[:3] for opcode in new if re.match(r"mma|ld\.shared::cta|cvt\.rn", opcode)]
    runs = [(kind, len(list(run))) for kind, run in itertools.groupby(order)]
    assert runs[:20] == [("ld.", 4), ("mma", 32)] * 8 + [("cvt", 32), ("mma", 16)] * 2


def test_the_evaluator_sees_a_change_in_an_accumulators_order():
    other = MMA.replace("{%i}", "{%r2}")
    assert symbolic.run(loop(LOAD, MMA, other), "k")[0] != symbolic.run(loop(LOAD, other, MMA), "k")[0]


@pytest.mark.parametrize(
    "text",
    [
        loop(LOAD, MMA, MMA),
        loop(USE, LOAD),
        loop("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r1}, [%r0];", MMA),
        loop("add.s32 %r3, %r0, 16;", LOAD.replace("%r0", "%r3"), USE),
        loop(LOAD, "setp.eq.s32 %q, %i, 1; @%q mov.b32 %r3, %r2;", USE),
        loop(LOAD, "{ .reg .b32 %r0; not.b32 %r0, %r2; xor.b32 %r2, %r0, %r1; }"),
        loop(LOAD, "mov.b32 %r3, %r4; mov.b32 %r4, %r2; xor.b32 %r2, %r3, %r1;"),
        loop(LOAD, "DEBUG:", "add.rn.f32 %r2, %r2, %r3; mul.f32 %r3, %r1, %r2;"),
        loop(LOAD, USE, back="@!%p bra OUT; bra.uni L;"),
        loop(LOAD, USE, count="sub.s32 %i, %i, 32; setp.eq.s32 %p, %i, -192;", back="@!%p bra L;"),
        loop(LOAD, USE, before="{ .reg .b32 %i; mov.u32 %i, 1; }"),
    ],
    ids=range(11),
)
def test_other_shapes(text):
    (expected, old), (found, new) = (symbolic.run(each, "k") for each in (text, jammed(text)[0]))
    assert found == expected
    assert shared_loads(old) == 2 * shared_loads(new) > 0


def test_random_bodies():
    forms = ["xor.b32 R, R, R;", "mov.b32 R, R;", "@%q not.b32 R, R;", "ld.global.u32 R, [R];", "ld.shared.u32 R, [R];"]
    forms += ["setp.lt.s32 %q, %i, 1;", "xor.b32 R, R, %i;", MMA.replace("%i", "R"), "xor.b32 R, %r1, R;"]
    choose = random.Random(0).choice
    for _ in range(150):
        body = [re.sub("R", lambda _: f"%r{choose('2345')}", choose(forms)) for _ in range(10)]
        body.insert(choose([0, 0, 5]), LOAD)
        text = loop(*body, before="setp.eq.s32 %q, %i, 0;")
        assert symbolic.run(jammed(text)[0], "k")[0] == symbolic.run(text, "k")[0], text


def test_a_folded_parameter_gives_the_trip_count():
    text = loop(LOAD, USE, count=COUNT.replace("4", "%n"))
    new, _ = jammed(text, unrollAndJam=True, fold=[{"parameter": "k_n", "value": 6}])
    assert symbolic.run(new, "k")[0] == symbolic.run(text, "k", k_n=6)[0]


def test_a_line_chooses_one_loop():
    text = loop(LOAD, USE, after=f"\nM: {LOAD} bar.sync 0; @%p bra M;")
    with pytest.raises(RetuneError, match=r"bar\.sync"):
        jammed(text)
    assert [each["line"] for each in jammed(text, unrollAndJam={"line": 8})[1]] == [8]
    with pytest.raises(RetuneError, match="no loop with its label on line 9"):
        jammed(text, unrollAndJam={"line": 9})


def test_each_copy_keeps_its_source_line():
    text, _ = jammed(loop(".loc 1 10 0", LOAD, ".loc 1 11 0", USE, ".loc 1 12 0", "not.b32 %r2, %r2;", ".loc 1 13 0"))
    found, line = [], None
    for statement in Module(text, "k.ptx").entries["k"].statements:
        if statement.text.startswith(".loc"):
            line = int(statement.text.split()[2])
        elif statement.operation in ("xor", "not", "bra"):
            found.append((statement.operation, line))
    assert sorted(found) == [("bra", 13), ("not", 12), ("not", 12), ("xor", 11), ("xor", 11)]


WALLS = [
    "st.shared.u32 [%r0], %r2;", "st.global.u32 [%rd+4], %r2;", "bar.sync 0;", "fence.acq_rel.gpu;", "call f;",
    "atom.shared.add.u32 %r3, [%r0], 1;", "ld.volatile.shared.u32 %r3, [%r0];", "add.cc.u32 %r3, %r3, 1;",
    "shfl.sync.bfly.b32 %r3, %r2, 1, 31, -1;", "@%q bra OUT;", "cp.async.wait_all;", "novel.b32 %r3, %r2;",
]  # fmt: skip


@pytest.mark.parametrize(
    ("text", "at", "reason"),
    [
        *((loop(LOAD, wall, USE), wall, "cannot be reordered") for wall in WALLS),
        (loop(USE), ".entry", "no loop loads from shared memory"),
        (loop(LOAD, "mov.u32 %r3, %clock;"), "%clock", "may change at any time"),
        (loop(LOAD, "cvt.u8.u32 %byte, %r1;"), "cvt.u8", "is a .b8 register"),
        (loop(LOAD, ".reg .b32 late;"), "late", "declaration"),
        (loop(LOAD, "{ .reg .b32 t; add.s32 t, t, 1; }"), "t, t", "read before it is written"),
        (loop(LOAD, "MID:", USE, before="@%q bra MID;"), "MID:", "one basic block"),
        (loop(LOAD, USE, before="@%q bra L;"), "L:", "another way in"),
        (loop(LOAD, USE, before="{", back="} @%p bra L;"), "bra L", "different scopes"),
        (loop(LOAD, USE, before="mov.u32 %i, 1;"), "bra L", "trip count is 3"),
        (loop(LOAD, USE, count=COUNT.replace("4", "%n")), "bra L", "not a proven constant"),
        (loop(LOAD, USE, before="@%q mov.u32 %i, 2;"), "bra L", "not a proven constant"),
        (loop(LOAD, USE, before="OUTER:", after="@%q bra OUTER;"), "bra L", "not a proven constant"),
        (loop(LOAD, USE, count="@%q " + COUNT), "bra L", "not a proven constant"),
        (loop(LOAD, USE, back="bra L;"), "bra L", "not a proven constant"),
        (loop(LOAD, USE, count="setp.eq.s32 %p, %i, 0;"), "bra L", "does not end"),
        (loop(LOAD, USE, "add.s32 %r0, %r0, 4;"), LOAD, "another value in each iteration"),
        (loop("ld.shared.u32 %r3, [seed];", LOAD, MMA, "not.b32 %r0, %r0;"), LOAD, "another value in each iteration"),
        (loop(LOAD, "add.f32 %r2, %r2, %r3;", "mul.f32 %r3, %r1, %r2;"), "add.f32", "could fuse"),
        (jammed(loop(LOAD, USE))[0], "L:", "already jammed"),
    ],
    ids=lambda value: "" if "\n" in value else value,
)
def test_refusals(text, at, reason):
    with pytest.raises(RetuneError, match=rf"k\.ptx: line {line_of(text, at)}: k: .*{re.escape(reason)}"):
        jammed(text)


def test_ptxas_accepts_the_result(tmp_path):
    recipes = [{"filename": "ffn.cubin", "entry": "ffn", "pairing": "ffn256", "sinkLoads": True}]
    path = write(tmp_path / "recipe.json", json.dumps({"kernels": recipes}))
    alone = FFN[: FFN.index(".visible .entry boundary")]
    (kernel,) = retune([Module(alone, "ffn.ptx")], read_recipes(path), tmp_path / "out")["kernels"]
    assert (kernel["effect"], kernel["warnings"]) == ("changed", [])
