"""The `retarget` and `async` lowerings: what they write, and what they refuse. tests/gpu runs the result."""

import json
import re
from pathlib import Path

import msgspec
import pytest

from warphouse._ptx.job import read_modules, retune, transform
from warphouse._ptx.module import Module
from warphouse._ptx.recipes import Recipe
from warphouse.errors import RetuneError

BULK = "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
COPY = f"{BULK} [%r0], [%rd0], %r1, [%r2];"
EXPECT = "mbarrier.expect_tx.relaxed.cta.shared::cta.b64 [%r2], %r1;"
ARRIVE = "mbarrier.arrive.expect_tx.release.cta.shared::cta.b64 %rd1, [%r2], %r1;"
FIRST_LINE = 7


def ptx(*body, directives="", after=""):
    return f""".version 8.7
.target sm_90a
.address_size 64
.extern .shared .align 16 .b8 tile[];
.visible .entry k(.param .u32 k_n) {directives}
{{ .reg .b32 %r<9>; .reg .b64 %rd<9>; .reg .pred %p<3>;
{chr(10).join(body)}
}}
{after}"""


def recipe(**fields):
    return msgspec.convert({"filename": "k", "entry": "k", "lowering": "async"} | fields, Recipe)


def lowered(text, **fields):
    return transform(Module(text, "k.ptx"), recipe(**fields))


def lines(*body):
    return lowered(ptx(*body))[0].text.splitlines()[FIRST_LINE - 1 : -1]


@pytest.mark.parametrize("lowering", ["retarget", "async"])
def test_the_target_is_sm_89_unless_given(lowering):
    text = ptx("ret;")
    assert lowered(text, lowering=lowering)[0].text == text.replace("sm_90a", "sm_89")
    assert lowered(text, lowering=lowering, target="sm_80")[0].text == text.replace("sm_90a", "sm_80")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("mbarrier.try_wait.shared.b64 %p0, [%r2], %rd1;", "mbarrier.test_wait.shared.b64 %p0, [%r2], %rd1;"),
        (
            "@%p1 mbarrier.try_wait.parity.acquire.cta.shared::cta.b64 %p0, [%r2], %r3, 1000;",
            "@%p1 mbarrier.test_wait.parity.shared::cta.b64 %p0, [%r2], %r3;",
        ),
        ("mbarrier.arrive.release.cta.shared.b64 _, [%r2], 1;", "mbarrier.arrive.shared.b64 _, [%r2];"),
        (
            "mbarrier.arrive.noComplete.shared.b64 %rd1, [%r2], 1;",
            "mbarrier.arrive.noComplete.shared.b64 %rd1, [%r2], 1;",
        ),
        ("mbarrier.arrive.expect_tx.shared.b64 _, [%r2], 0;", "mbarrier.arrive.shared.b64 _, [%r2];"),
        ("@!%p0 fence.release.gpu;", "@!%p0 fence.acq_rel.gpu;"),
        ("fence.acquire.sys;", "fence.acq_rel.sys;"),
        ("fence.sc.gpu;", "fence.sc.gpu;"),
        ("fence.mbarrier_init.release.cluster;", "fence.acq_rel.cta;"),
        ("fence.proxy.async.shared::cta;", ""),
        (
            "@%p0 red.global.add.noftz.v2.f16x2 [%rd0+-8], {%r0, %r1};",
            "@%p0 red.global.add.noftz.f16x2 [%rd0+-8], %r0; @%p0 red.global.add.noftz.f16x2 [%rd0+-4], %r1;",
        ),
    ],
)
def test_single_instructions(before, after):
    assert lines(before) == [after]


def test_a_count_is_dropped_only_when_it_is_always_one():
    arrival = "mbarrier.arrive.shared.b64 %rd1, [%r2], %r3;"
    assert lines("mov.u32 %r3, 1;", "L:", arrival, "bra L;")[2] == "mbarrier.arrive.shared.b64 %rd1, [%r2];"
    assert "%r3" in lines("mov.u32 %r3, 1;", "L:", arrival, "mov.u32 %r3, 2;", "bra L;")[2]
    assert "%r3" in lines("mov.u32 %r3, 2;", "@%p0 mov.u32 %r3, 1;", arrival)[2]


def test_a_copy_becomes_a_loop_and_then_holds_the_barrier():
    copy, expect = lines(f"@!%p0 {COPY}", f"@!%p0 {EXPECT}")
    assert re.fullmatch(
        r"\{ @%p0 bra .*cp\.async\.cg.*, 16;.*cp\.async\.mbarrier\.arrive\.shared\.b64 \[%r2\];.*", copy
    )
    assert expect == ""


def test_an_early_arrival_moves_after_the_last_copy():
    total = "mbarrier.arrive.expect_tx.shared.b64 %rd1, [%r2], %r3;"
    wait = "mbarrier.test_wait.shared.b64 %p0, [%r2], %rd1;"
    _, early, first, last, _ = lines("shl.b32 %r3, %r1, 1;", total, COPY, COPY, wait)
    assert early == ""
    assert last == first + " mbarrier.arrive.shared.b64 %rd1, [%r2];"
    assert lines(COPY, ARRIVE)[1] == "mbarrier.arrive.shared::cta.b64 %rd1, [%r2];"


@pytest.mark.parametrize(
    ("body", "line", "reason"),
    [
        ([COPY], 0, "cannot prove.*end of the kernel"),
        ([EXPECT], 0, "cannot prove"),
        ([COPY, COPY, EXPECT], 0, "cannot prove"),
        ([COPY, EXPECT.replace("%r2", "%r2+8")], 0, "cannot prove"),
        ([COPY, f"@%p0 {EXPECT}"], 0, "cannot prove"),
        ([f"@%p0 {COPY}", f"@!%p0 {EXPECT}"], 0, "cannot prove"),
        ([f"@%p0 {COPY}", "setp.eq.u32 %p0, %r4, 0;", f"@%p0 {EXPECT}"], 0, "cannot prove"),
        ([COPY, "add.u32 %r1, %r1, 16;", EXPECT], 0, "cannot prove"),
        ([COPY, "{ .reg .b32 %r1;", EXPECT, "}"], 0, "cannot prove"),
        (
            ["mov.u32 %r3, %r1;", "L:", COPY, EXPECT.replace("%r1", "%r3"), "add.u32 %r1, %r1, 16;", "bra L;"],
            2,
            "prove",
        ),
        ([EXPECT, "bar.sync 0;", COPY], 0, "`bar.sync` on line 8"),
        ([EXPECT, "mbarrier.arrive.shared.b64 _, [%r2];", COPY], 0, "`mbarrier.arrive.shared.b64` on line 8"),
        ([EXPECT, "st.shared.u32 [%r4], 1;", COPY], 0, "`st.shared.u32` on line 8"),
        ([EXPECT, "ld.volatile.shared.u32 %r5, [%r4];", COPY], 0, "`ld.volatile.shared.u32` on line 8"),
        ([EXPECT, "L:", COPY, "@%p0 bra L;"], 0, "`L:` on line 8"),
        ([ARRIVE, "mov.b64 %rd2, %rd1;", COPY], 0, "must move after its copies"),
        ([ARRIVE, "mov.b32 %r3, %r2;", "add.u32 %r2, %r2, 8;", COPY.replace("%r2", "%r3")], 0, "must move after"),
        ([COPY, EXPECT, "mbarrier.pending_count.b64 %r3, %rd1;"], 2, "pending count"),
        ([COPY.replace("%r0", "%r0+4*4"), EXPECT], 0, "cannot read the address"),
        ([f"{BULK} [%r0], [%rd0];"], 0, "too few operands"),
        ([COPY.replace("bulk", "bulk.tensor.1d")], 0, "a tensor copy"),
        ([COPY.replace("bytes", "bytes.multicast::cluster")], 0, "a multicast copy"),
        (["cp.async.bulk.global.shared::cta.bulk_group [%rd0], [%r0], 16;"], 0, "other than a copy from global"),
        (["cp.reduce.async.bulk.global.shared::cta.bulk_group.add.u32 [%rd0], [%r0], 16;"], 0, "other than a copy"),
        (["mapa.u64 %rd0, %rd0, 1;"], 0, "clusters"),
        (["mov.u32 %r0, %cluster_ctarank;"], 0, "clusters"),
        (["barrier.cluster.arrive;"], 0, "clusters"),
        (["mbarrier.arrive.release.cluster.shared::cluster.b64 _, [%r2];"], 0, "clusters"),
        (["mbarrier.complete_tx.shared.b64 [%r2], 16;"], 0, "another way to complete"),
        ([ARRIVE.replace("arrive", "arrive_drop"), COPY], 0, "arrive_drop"),
        (["wgmma.fence.sync.aligned;"], 0, "`wgmma`"),
        (["fence.proxy.tensormap::generic.release.gpu;"], 0, "proxy fence"),
        (["red.global.max.noftz.v2.f16x2 [%rd0], {%r0, %r1};"], 0, "other than a sum"),
        (["red.global.add.noftz.v2.bf16x2 [%rd0], {%r0, %r1};"], 0, "other than a sum"),
        (["atom.global.add.v2.f32 {%r0, %r1}, [%rd0], {%r0, %r1};"], 0, "vector `atom`"),
    ],
)
def test_refusals_name_their_line(body, line, reason):
    with pytest.raises(RetuneError, match=rf"k\.ptx: line {FIRST_LINE + line}: k: .*{reason}"):
        lines(*body)


def test_refusals_outside_the_body():
    with pytest.raises(RetuneError, match=r"line 5: k: a use of clusters"):
        lowered(ptx("ret;", directives=".reqnctapercluster 2, 1, 1"))
    with pytest.raises(RetuneError, match=r"line 9: .*device function"):
        lowered(ptx("ret;", after=f".func f() {{ {EXPECT} }}"))


@pytest.mark.parametrize(("field", "wrong"), [("copies", 0), ("copies", 2), ("reductions", 1)])
def test_counts_are_checked(field, wrong):
    with pytest.raises(RetuneError, match=f"`{field}` is {wrong}, but it has"):
        lowered(ptx(COPY, EXPECT), **{field: wrong})


def test_rarer_forms_assemble_and_a_kernel_that_cannot_be_lowered_is_dropped(tmp_path):
    text = ptx(
        "elect.sync %r4|%p0, 0xffffffff;",
        "{ .reg .b64 state; @%p0 mbarrier.arrive.expect_tx.shared.b64 state, [tile+1024], 0x400; }",
        "$L__tmp1:",
        f"@%p0 {BULK}.L2::cache_hint [tile], [%rd0+16],\n512, [tile+1024], %rd2;",
        f"@%p0 {BULK} [%rd3+512], [%rd0], 512, [tile+1024];",
        "@!%p0 mbarrier.arrive_drop.shared.b64 _, [tile+1024], 3;",
        after=".visible .entry other() { wgmma.fence.sync.aligned; }",
    )
    (kernel,) = retune([Module(text, "k.ptx")], [recipe(copies=2, reductions=0)], tmp_path)["kernels"]
    assert kernel["lowered"] == {"copies": 2, "reductions": 0, "dropped_entries": ["other"]}
    assert (tmp_path / "k.ptx").read_text().count("\n") == text.count("\n")


def test_what_nvcc_wrote_assembles_for_sm_89_only_when_lowered(tmp_path):
    modules = read_modules(Path(__file__).with_name("bulk.ptx"))
    with pytest.raises(RetuneError, match=r"bulk\.ptx, line \d+; error .* requires \.target sm_90"):
        retune(modules, [recipe(entry="reduced", lowering="retarget")], tmp_path)
    retune(modules, [recipe(entry="announced", copies=2)], tmp_path)
    (kernel,) = json.loads((tmp_path / "receipt.json").read_text())["kernels"]
    assert (kernel["target"], kernel["lowered"]["dropped_entries"]) == ("sm_89", [])
    assert lowered(modules[0].text, entry="reduced")[1]["lowered"]["reductions"] == 3
