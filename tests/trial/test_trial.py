"""`trial` on a fake GPU, and its results in the warehouse."""

import json
import struct
import subprocess
import sys
from pathlib import Path

import pytest
from trial.fake_gpu import LAUNCH, FakeGpu, write_job

import warphouse
from helpers import rows
from warphouse._cli import _dispatch
from warphouse._ptx.module import Module
from warphouse._trial import bench, driver
from warphouse._trial.description import read_launch
from warphouse._trial.judging import Limits, try_job
from warphouse._trial.logged import _passed, describe_launch
from warphouse.errors import MissingDataError, UsageError, WarphouseError

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork")
ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def fake_gpu(monkeypatch):
    monkeypatch.setattr(driver, "Gpu", FakeGpu)
    monkeypatch.setattr(bench, "_WARM_UP_SECONDS", 0)


def tried(tmp_path, original, behaviour, conditions=None, seconds=10):
    """The variant's result. One that is right follows it, and must be unharmed."""
    job = write_job(tmp_path / "job", original, {"v": (behaviour, conditions or {}), "next": (original, {})})
    first, result, last = try_job(job, job / "launch.json", Limits(10, seconds))
    assert len(first.times_ns) == len(last.times_ns) == 10
    return result


@pytest.mark.parametrize(
    ("behaviour", "outputs", "note"),
    [
        ("off_by_a_bit", "wrong", "y differs, first at element 40"),
        ("skips_last", "wrong", "y differs, first at element 63"),
        ("races", "wrong", "y differs, first at element 0"),
        ("overruns", "wrong", "it writes outside y"),
        ("faults", "failed", "CUDA_ERROR_ILLEGAL_ADDRESS"),
        ("faults_late", "failed", "while it was timed: CUDA_ERROR_LAUNCH_FAILED"),
        ("dies", "failed", "its process died"),
        ("hangs", "failed", "it did not end within 1 s"),
        ("other_gpu", "identical", "its cubin is for another GPU, so its PTX was checked and not timed"),
    ],
)
def test_a_variant_that_gets_no_time(tmp_path, behaviour, outputs, note):
    result = tried(tmp_path, "plain", behaviour, seconds=1 if behaviour == "hangs" else 10)
    assert (result.outputs, result.note, result.times_ns) == (outputs, note, [])


def test_inputs_are_restored_for_a_kernel_that_updates_in_place(tmp_path):
    result = tried(tmp_path, "in_place", "in_place")
    assert (result.outputs, len(result.times_ns)) == ("identical", 10)


@pytest.mark.parametrize(
    ("original", "note"),
    [("races", "y differs between launches"), ("idle", "no buffer"), ("zeros", "only zeros"), ("nans", "mostly NaN")],
)
def test_an_original_that_proves_nothing(tmp_path, original, note):
    result = tried(tmp_path, original, original)
    assert result.outputs == "unproven"
    assert note in result.note


@pytest.mark.parametrize(
    ("conditions", "note"),
    [
        ({"reqntid": [32], "parameters": [{"parameter": "count", "offset": 0, "valueHex": "40000000"}]}, ""),
        ({"maxntid": [8, 4, 1]}, ""),
        ({"reqntid": [16, 2, 1]}, "needs the block [16, 2, 1]"),
        ({"maxntid": [31, 1, 1]}, "allows 31 threads"),
        ({"parameters": [{"parameter": "count", "offset": 1, "valueHex": "01"}]}, "01 at offset 1 of count"),
        ({"parameters": [{"parameter": "x", "offset": 4, "valueHex": "00"}]}, "holds a pointer"),
    ],
)
def test_launch_conditions(tmp_path, conditions, note):
    result = tried(tmp_path, "plain", "plain", conditions)
    assert result.outputs == ("failed" if note else "identical")
    assert note in result.note


@pytest.mark.parametrize(("original", "message"), [("faults", "ILLEGAL_ADDRESS"), ("overruns", "writes outside y")])
def test_a_failing_original_ends_the_trial(tmp_path, original, message):
    with pytest.raises(WarphouseError, match=message):
        tried(tmp_path, original, "plain")


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ([], "takes 3 arguments, and 2 are given"),
        ([{"type": "i64", "value": 1}], "argument 2 has 8 bytes, and count takes 4"),
        ([{"type": "i32", "value": 1.5}], "argument 2: .*integer"),
        ([{"type": "int", "value": 1}], "`type` must be one of"),
        ([{"type": "i32", "count": 4}], "integers need a `range`"),
        ([{"type": "f32", "count": 4, "rang": [0, 1]}], "`rang` is not one of its fields"),
        ([{"bytes": 2, "fields": [{"offset": 0, "type": "i32", "value": 1}]}], "ends beyond"),
        ([64], "must be an object"),
    ],
)
def test_a_bad_description(tmp_path, last, message):
    launch = LAUNCH | {"arguments": LAUNCH["arguments"][:2] + last}
    job = write_job(tmp_path / "job", "plain", {"v": ("plain", {})}, launch)
    with pytest.raises(UsageError, match=f"launch.json.*{message}"):
        try_job(job, job / "launch.json", Limits(10, 10))


def test_a_struct_with_pointers(tmp_path):
    (tmp_path / "ids.bin").write_bytes(struct.pack("<2i", 5, 6))
    fields = [
        {"offset": 0, "type": "bf16", "value": 1.5},
        {"offset": 8, "type": "i32", "file": "ids.bin"},
        {"offset": 16, "type": "u8", "count": 500, "range": [3, 4]},
    ]
    description = json.dumps(LAUNCH | {"arguments": [{"bytes": 24, "fields": fields}]})
    (tmp_path / "l.json").write_text(description, encoding="utf-8-sig")
    launch = read_launch(tmp_path / "l.json", "k")
    assert launch.arguments[0].placed([1000, 2000]) == struct.pack("<H6xQQ", 0x3FC0, 1000, 2000)
    assert [set(buffer.contents) for buffer in launch.buffers] == [{0, 5, 6}, {3, 4}]


def test_nothing_calls_a_wrong_variant_faster(tmp_path, capsys):
    job = write_job(tmp_path / "job", "plain", {"good": ("quick", {}), "bad": ("quick", {})})
    command = ["trial", str(job), "--warehouse", str(tmp_path / "wh")]
    assert _dispatch(command) == 0
    (job / "bad.cubin").write_text("off_by_a_bit")  # A second trial must take back the times of the first.
    capsys.readouterr()
    assert _dispatch(command) == 1
    lines = {line.split()[0]: line for line in capsys.readouterr().out.splitlines()}
    assert "50.0 µs  0.500×" in lines["good"]
    assert "wrong" in lines["bad"] and "×" not in lines["bad"] and "not the one in the receipt" in lines["bad"]

    wh = warphouse.open(tmp_path / "wh")
    timed = "SELECT run, count(*), round(avg(duration_ns), -3) FROM launches GROUP BY run ORDER BY run"
    assert rows(wh, timed) == [("job/good", 20, 50_000), ("job/original", 20, 100_000)]
    assert rows(wh, "SELECT verdict FROM compare('job/original', 'job/good')") == [("faster",)]
    assert ("faster",) not in rows(wh, "SELECT verdict FROM compare('job/original', 'job/bad')")
    for side in ("job/bad", "trial=job"):
        with pytest.raises(MissingDataError, match="marked job/bad as wrong"):
            wh.compare("job/original", side, fail_above=5)
    with pytest.raises(MissingDataError, match="marked job/bad as wrong"):
        _dispatch(["report", "job/original", "job/bad", "--output", str(tmp_path / "r.html"), *command[2:]])
    trend = "SELECT tag_value FROM trend(tag := 'variant', kernel := 'scale') WHERE median_ns IS NOT NULL ORDER BY 1"
    assert rows(wh, trend) == [("good",), ("original",)]


def test_the_command_needs_only_the_standard_library():
    done = subprocess.run([sys.executable, "-S", "-m", "warphouse", "trial", "-h"], cwd=ROOT, capture_output=True)
    assert done.stdout.startswith(b"usage: warphouse trial")


def test_a_logged_launch_is_described(wh, tmp_path):
    wh.ingest(ROOT / "examples/layer-baseline/triton.ndjson.zst")
    ((ptx,),) = rows(wh, "SELECT content FROM artifacts WHERE kind = 'ptx' AND compilation_hash LIKE '1b48b47bda%'")
    with wh._connect() as connection:
        describe_launch(connection, "1b48b47bda", Module(ptx, "").entries["attention_fwd"], tmp_path)
    described = json.loads((tmp_path / "launch.json").read_text())
    assert [described[key] for key in ("grid", "block", "sharedBytes")] == [[128, 32], [128], 36864]
    given = [each.get("tensor") or (each["type"], each["value"]) for each in described["arguments"]]
    assert given == ["q", "k", "v", "out", ("u32", 2048), ("f32", 0.125), ("u64", 0), ("u64", 0)]
    assert "(storages[3], torch.bfloat16, [32, 2048, 64]" in (tmp_path / "tensors.py").read_text()


def test_arguments_that_were_compiled_in_are_not_passed():
    constants = json.dumps({"(1,)": 1, "(3,)": None, "(4,)": 64})
    assert _passed(constants, ["x", "stride", "count", "bias", "BLOCK"]) == ["x", "count"]
