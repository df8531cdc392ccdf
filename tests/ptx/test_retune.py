"""PTX recipes: what each rewrites, what each refuses, and the whole job with ptxas."""

import hashlib
import json

import msgspec
import pytest

from helpers import EXAMPLES, column, published_once, rows, write
from warphouse._ptx.job import transform
from warphouse._ptx.module import Module
from warphouse._ptx.recipes import Recipe, read_recipes
from warphouse.errors import RetuneError

BOUND = {"bound": "reqntid", "block": [128, 1, 1]}
LOAD, OTHER, WORK, USE = (
    "ld.shared.u32 %r1, [%r0];",
    "ld.shared.u32 %r5, [%r0+4];",
    "add.s32 %r2, %r2, 1;",
    "add.s32 %r3, %r1, 1;",
)
MMA = "mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%r6, %r7}, {%r8}, {%r8}, {%r6, %r7};"


def ptx(*body, directives="", version="8.7"):
    return f""".version {version} // .entry decoy(
.target sm_80
.address_size 64
.extern .shared .align 4 .b8 dynamic[];
.visible .entry k(.param .u64 k_out, .param .u32 k_n, .param .f32 k_x, .param .align 8 .b8 k_s[16]) {directives}
{{ .reg .b32 %r<9>; .reg .b64 %rd<9>; .reg .pred %p;
{chr(10).join(body)}
}}
"""


def rewritten(text, **fields):
    return transform(Module(text, "k.ptx"), msgspec.convert({"filename": "k", "entry": "k"} | fields, Recipe))[0]


def code(*body, **fields):
    return [each.text for each in rewritten(ptx(*body), **fields).entries["k"].statements[3:]]


def test_directives():
    text = rewritten(
        ptx("ret;", directives=".maxnreg 64"), registers=40, sharedSpilling=True, target="sm_89", **BOUND
    ).text
    assert " ".join(text.split()) == " ".join(
        ptx("ret;", directives=".maxnreg 40 .reqntid 128, 1, 1")
        .replace("sm_80", "sm_89")
        .replace("{", '{ .pragma "enable_smem_spilling";')
        .split()
    )
    assert rewritten(ptx("ret;", directives=".reqntid 128"), **BOUND).text.count("reqntid") == 1


def test_a_block_with_a_null_bound_adds_no_directive(tmp_path):
    fields = {"filename": "k", "entry": "k", "bound": None, "block": [32, 4, 1]}
    (recipe,) = read_recipes(write(tmp_path / "recipe.json", json.dumps({"kernels": [fields]})))
    module, facts = transform(Module(ptx("ret;"), "k.ptx"), recipe)
    assert (module.text, facts["launch_conditions"]) == (ptx("ret;"), {"parameters": []})


def test_folding():
    loads = ["@%p ld.param.s32 %rd1, [k_n];", "ld.param.f32 %r1, [k_x];", "ld.param.v2.u32 {%r2, %r3}, [k_s+8];"]
    folds = [{"parameter": 1, "value": -2}, {"parameter": "k_x", "value": 0.5}]
    struct = {
        "parameterBytes": 16,
        "pointerMask": 1,
        "foldedLoads": [{"offset": 12, "bytes": 4, "valueHex": "01020000"}],
    }
    assert code(*loads, fold=folds, specialization=struct) == [
        "@%p mov.b64 %rd1, 0xfffffffffffffffe;",
        "mov.b32 %r1, 0x3f000000;",
        loads[2],
        "mov.b32 %r3, 0x201;",
    ]


def test_sinking_singly_in_pairs_and_ahead():
    second, store = "add.s32 %r4, %r5, 1;", "st.global.u32 [%rd1], %r2;"
    body = [LOAD, OTHER, WORK, MMA, store, USE, second]
    assert code(*body, deferredSharedLoads=2) == [WORK, MMA, store, LOAD, USE, OTHER, second]
    assert code(*body, sinkLoads={"group": 2}) == [WORK, MMA, store, LOAD, OTHER, USE, second]
    assert code(*body, sinkLoads={"ahead": 1}) == [WORK, LOAD, OTHER, MMA, store, USE, second]


@pytest.mark.parametrize(
    "wall",
    [
        *(
            "st.shared.u32 [%r4], %r2;",
            "st.u32 [%rd1], %r2;",
            "atom.shared.add.u32 %r4, [%r4], 1;",
            "barrier.sync 0;",
            "membar.cta;",
        ),
        *(
            "label:",
            "@%p bra label;",
            "{ add.s32 %r4, %r4, 1; }",
            "cp.async.wait_all;",
            "wgmma.fence.sync.aligned;",
            "novel.op %r4;",
        ),
        *(
            "add.s32 %r0, %r0, 4;",
            "mov.b32 %r1, 0;",
            "ld.acquire.cta.global.u32 %r4, [%rd1];",
            "st.release.cta.global.u32 [%rd1], 1;",
        ),
    ],
)
def test_a_load_never_crosses(wall):
    with pytest.raises(RetuneError, match="0 shared loads"):
        code(LOAD, WORK, wall, USE, sinkLoads=True)


@pytest.mark.parametrize(
    ("text", "fields", "message"),
    [
        (ptx("ret;", "setmaxnreg.inc.sync.aligned.u32 232;"), {"registers": 64}, "line 8: k: .*setmaxnreg"),
        (ptx(directives=".maxntid 128, 1, 1"), BOUND, "conflicts"),
        (ptx(), {"sharedSpilling": True}, "needs a block bound"),
        (ptx(version="8.6"), BOUND | {"sharedSpilling": True}, "8.7"),
        (ptx("mov.u32 %r1, dynamic;"), BOUND | {"sharedSpilling": True}, "line 7: .*dynamic shared"),
        (ptx("call.uni f, ();"), BOUND | {"sharedSpilling": True}, "a call"),
        (
            ptx("ld.param.u64 %rd1, [k_out];", "add.s64 %rd2, %rd1, 8;", "st.u32 [%rd2], 0;"),
            {"fold": [{"parameter": 0, "value": 0}]},
            "pointer",
        ),
        (ptx("mov.u64 %rd1, k_s;"), {"fold": [{"parameter": 3, "valueHex": "00"}]}, "address of k_s"),
        (ptx("ld.param.u32 %r1, [k_n];"), {"fold": [{"parameter": 1, "valueHex": "00"}]}, "both folded and other"),
        (ptx(), {"fold": [{"parameter": 1, "value": 2**32}]}, "does not fit"),
        (ptx(), {"fold": [{"parameter": 1, "value": 1}]}, "nothing to fold"),
        (ptx(), {"parameterBytes": 24}, "24 bytes"),
        (ptx(LOAD, WORK, USE), {"deferredSharedLoads": 2}, "expects 2"),
        (ptx(LOAD.replace("ld.", "ld.volatile."), WORK, USE), {"sinkLoads": True}, "0 shared loads"),
        (ptx("@%p ldmatrix.sync.aligned.m8n8.x1.b16 {%r1}, [%rd0];", WORK, USE), {"sinkLoads": True}, "0 shared loads"),
        (ptx("{"), {}, "does not close"),
    ],
)
def test_refusals(text, fields, message):
    with pytest.raises(RetuneError, match=message):
        rewritten(text, **fields)


def recipe(path, entry, **variants):
    kernels = [{"filename": f"{name}.cubin", "entry": entry} | fields for name, fields in variants.items()]
    return write(path, json.dumps({"schemaVersion": 1, "kernels": kernels}))


def test_a_compilation_is_retuned_and_compared_in_sql(cli, wh, tmp_path):
    wh.ingest(EXAMPLES / "layer-baseline" / "triton.ndjson.zst")
    (digest,) = column(wh, "SELECT compilation_hash FROM compilations WHERE kernel_name = 'attention_fwd'")
    recipes = recipe(tmp_path / "r.json", "attention_fwd", capped={"registers": 32}, same={})
    with published_once(wh):
        assert cli("retune", digest[:8], "--recipe", recipes, "--out", "job").returncode == 0
    capped, same = json.loads((tmp_path / "job/receipt.json").read_text())["kernels"]
    assert (capped["effect"], same["effect"], capped["registers"]) == ("changed", "no effect", 32)
    assert capped["cubin_sha256"] == hashlib.sha256((tmp_path / "job/capped.cubin").read_bytes()).hexdigest()
    sql = "SELECT registers, spill_instructions > 0 FROM functions WHERE list_contains(runs, $run)"
    assert rows(wh, sql, run="job/capped") == [(32, True)]
    assert rows(wh, sql, run="job/original") == [(capped["original"]["registers"], False)]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"pairing": "qvk"}, "Invalid enum value 'qvk'"),
        ({"bound": "reqntid", "block": None}, "needs the three sizes"),
        ({"copies": 2}, 'need "lowering": "async"'),
        ({"registrs": 1}, "unknown field `registrs`"),
        ({"filename": "../x.cubin"}, "filename"),
        ({"entry": "kk"}, "Did you mean 'k'"),
        ({"target": "sm_1"}, "ptxas cannot"),
    ],
)
def test_one_bad_recipe_stops_the_job_before_anything_is_written(cli, tmp_path, fields, message):
    done = cli(
        "retune",
        write(tmp_path / "k.ptx", ptx("ret;")),
        "--recipe",
        recipe(tmp_path / "r.json", "k", a={}, b=fields),
        "--out",
        "job",
    )
    assert (done.returncode, message in done.stderr) == (1, True), done.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["k.ptx", "r.json"]


def test_a_pragma_that_ptxas_only_warns_of_is_a_failure(cli, tmp_path):
    script = "#!/bin/sh\necho \"ptxas kernel.ptx, line 7; warning : Pragma 'mma_throughput' unsupported\" >&2\n"
    write(tmp_path / "bin/ptxas", script).chmod(0o755)
    recipes = recipe(tmp_path / "r.json", "k", a={"mmaThroughput": True})
    done = cli(
        "retune",
        write(tmp_path / "k.ptx", ptx("ret;")),
        "--recipe",
        recipes,
        "--out",
        "job",
        env={"PATH": str(tmp_path / "bin")},
    )
    assert (done.returncode, "mma_throughput" in done.stderr, (tmp_path / "job").exists()) == (1, True, False)
