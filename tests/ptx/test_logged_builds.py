"""A logged Triton build beside the cubins that retune makes of it."""

import json

import pytest

import warphouse
from helpers import EXAMPLES, Finished, column, listing_text, published_once, rows, write
from warphouse._ptx.logged_names import LoggedBuild, resolve
from warphouse._ptx.module import Module
from warphouse._ptx.recipes import Fold
from warphouse.errors import RetuneError

LAYER = EXAMPLES / "layer-candidate"


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    root = tmp_path_factory.mktemp("job")
    wh = warphouse.open(root / "warehouse")
    wh.ingest(LAYER / "triton.ndjson.zst", LAYER / "torch.pt.trace.json.zst", run="logged")
    (digest,) = column(wh, "SELECT compilation_hash FROM compilations WHERE kernel_name = 'row_softmax'")
    variants = {
        "roomy": {"registers": 255},
        "named": {"fold": [{"parameter": "cols", "value": 1024}]},
        "numbered": {"fold": [{"parameter": 2, "value": 1024}]},
    }
    kernels = [{"filename": name, "entry": "row_softmax"} | fields for name, fields in variants.items()]
    with published_once(wh):
        receipt = wh.retune(digest, recipe=write(root / "r.json", json.dumps({"kernels": kernels})), out=root / "job")
    return Finished(wh), {each["filename"]: each for each in receipt["kernels"]}


def test_fold_takes_a_logged_name(job):
    named, numbered = job[1]["named"], job[1]["numbered"]
    assert (named["ptx_sha256"], named["effect"]) == (numbered["ptx_sha256"], "changed")


def test_other_bytes_with_the_same_instructions_are_no_effect(job):
    wh, roomy = job[0], job[1]["roomy"]
    assert roomy["cubin_sha256"] != roomy["original"]["cubin_sha256"]
    assert wh.sass_diff("job/original", "job/roomy", "row_softmax", context=0).rows() == []
    assert roomy["effect"] == "no effect"


def test_a_build_has_the_registers_that_its_launches_were_recorded_with(job):
    sql = "SELECT registers FROM functions WHERE kernel_name = 'tiled_gemm'"
    assert column(job[0], sql) == [255]


def test_spills_shows_the_registers_of_a_listing_that_nothing_launched(wh, tmp_path):
    listing = '.section .text.k,"ax"\n.sectioninfo @"SHI_REGISTERS=40"\n/*0000*/ STL [R1], R4 ;\n/*0010*/ BRA 0x10 ;\n'
    wh.ingest(write(tmp_path / "k.sass", listing), run="r")
    assert wh.query("spills", run="r").select("registers").rows() == [(40,)]


def test_annotations_make_no_other_body(wh, tmp_path):
    plain = ["STL [R1+0x8], R4", "LDL R4, [R1+0x8]", "LDG.E R0, desc[UR4][R2.64]", "@P0 BRA 0x10", "EXIT", "NOP"]
    notes = ['   (*"SpillRefill"*)', ' (*"Other, note"*)', " &req={0,1} &wr=0x2 ?trans1", ' (*"X"*)', "", " ?WAIT1"]
    annotated = [text + note for text, note in zip(plain, notes, strict=True)]
    files = [write(tmp_path / f"{run}.sass", listing_text("k", code)) for run, code in [("a", plain), ("b", annotated)]]
    wh.ingest(*files)
    wh.ingest(*files, run="both")
    assert rows(wh, "SELECT count(*) FROM functions") == [(1,)]
    assert len(wh.query("spills", run="both").rows()) == 1
    # The stored text keeps its annotations, as that of earlier releases does.
    assert any("SpillRefill" in text for text in column(wh, "SELECT text FROM _instructions"))
    for ignore_registers in (False, True):
        assert wh.sass_diff("a", "b", "k", context=0, ignore_registers=ignore_registers).rows() == []


ENTRY = Module(
    ".version 8.7\n.target sm_80\n.address_size 64\n.entry k(.param .u64 p0, .param .u32 p1, .param .u64 p2) { ret; }",
    "k.ptx",
).entries["k"]
SOURCE = "@triton.jit\ndef k(x, stride, BLOCK: tl.constexpr, n):\n    pass"
NAMED, NUMBERED = (f"tt.func public @k(%{x}: !tt.ptr<f32>, %{n}: i32) {{" for x, n in [("x", "n"), ("arg0", "arg1")])


@pytest.mark.parametrize("ttir", [NAMED, NUMBERED])
def test_constants_take_no_place_among_the_parameters(ttir):
    build = LoggedBuild(ttir, SOURCE, ["stride", "BLOCK"])
    assert resolve(Fold("n"), build, ENTRY).parameter == 1
    with pytest.raises(RetuneError, match="stride is already a constant"):
        resolve(Fold("stride"), build, ENTRY)
    with pytest.raises(RetuneError, match="no parameter 'm', only x, n"):
        resolve(Fold("m"), build, ENTRY)


def test_a_name_is_not_guessed_where_the_counts_disagree():
    assert resolve(Fold("stride"), LoggedBuild(NUMBERED, SOURCE, ["BLOCK"]), ENTRY).parameter == "stride"
