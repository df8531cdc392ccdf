"""The pass without a profiler, and the tag `unprofiled_step_ms`."""

import json
import subprocess
import sys

import pytest
from traces import launch, trace

from helpers import column, write
from warphouse._record import inside
from warphouse._record.unprofiled import NoMeasureError, Series, Step, mean_step_ms, read_series
from warphouse.errors import UsageError

# An event's time is the program's `torch.now`, and waiting for one before the program's end is an error.
TORCH = """import contextlib, shutil
from types import SimpleNamespace as Has
hooks, now, has_ended = [], 0.0, False
class Profile(contextlib.nullcontext):
    def __init__(self, **options): self.enter_result = None
    def export_chrome_trace(self, out): shutil.copy("given.json", out)
class Event:
    def __init__(self, enable_timing): pass
    def record(self, stream): self.ms = now
    def synchronize(self): assert has_ended
    def elapsed_time(self, later): return later.ms - self.ms
profiler, compiler = Has(profile=Profile), Has(is_compiling=bool, disable=lambda function: function)
class Module:
    def __init__(self, *children): self.children = children
    def parameters(self): yield Has(is_cuda=True, device=0)
    def __call__(self): return [child() for child in self.children]
class CUDAGraph:
    def replay(self): pass
nn, is_grad_enabled, is_capturing = Has(Module=Module), bool, False
cuda = Has(is_initialized=lambda: True, is_current_stream_capturing=lambda: is_capturing, synchronize=bool,
           current_stream=lambda device=0: Has(device=device), Event=Event, CUDAGraph=CUDAGraph)"""
SERVE = """import torch
model, graph = torch.nn.Module(torch.nn.Module(), torch.nn.Module()), torch.cuda.CUDAGraph()
for torch.is_capturing in (False, False, False, True):
    torch.now += 5
    assert model() == [[], []]
torch.is_capturing = False
for _ in range(4):
    torch.now += 2
    graph.replay()
torch.has_ended = True"""
TRAIN = """import sys, torch
optimizers = [torch.Has(param_groups=[{"params": [torch.Has(is_cuda=True, device=0)]}]) for _ in "ab"]
for ms in [900] + [25] * (int(sys.argv[1]) - 1):
    for optimizer in optimizers:
        torch.now += ms / 2
        for hook in torch.hooks: hook(optimizer, (), {})
torch.has_ended = True"""
WARMUP, TRAINING, VALIDATION = Step("train", False, 90), Step("train", True, 10), Step("eval", True, 4)


@pytest.fixture
def record(cli, tmp_path):
    write(tmp_path / "site/torch/__init__.py", TORCH)
    hook = "import torch\nregister_optimizer_step_post_hook = torch.hooks.append"
    write(tmp_path / "site/torch/optim/optimizer.py", hook)
    write(tmp_path / "site/torch/_dynamo/eval_frame.py", "skip_code = id")
    write(tmp_path / "train.py", TRAIN)
    names = ["forward_gemm", "softmax_backward", "wgrad_gemm", "multi_tensor_apply_kernel<FusedAdamMathFunctor>"] * 8
    events = [
        event for at, name in enumerate(names) for event in launch(name, 10_000 * at + 10, 10_000 * at + 20, 5000)
    ]
    trace(tmp_path / "given.json", events)
    machine = {"PATH": str(tmp_path / "bin"), "PYTHONPATH": str(tmp_path / "site")}

    def run(updates, *options):
        tools = ["--tool", "torch", "--tool", "plain"]
        done = cli("record", "--out", "r", *tools, *options, "--", sys.executable, "train.py", updates, env=machine)
        assert done.returncode == 0, done.stderr
        return done.stderr

    return run


@pytest.mark.parametrize(
    ("updates", "options", "line", "tag"),
    [
        (8, [], "set unprofiled_step_ms=25", "25"),
        (16, [], "not set, because the program made 16 updates, but its timeline has 8 steps", None),
        (8, ["--tag", "unprofiled_step_ms=30"], "plain: skipped, because you gave the tag", "30"),
    ],
)
def test_record_sets_the_tag_only_for_the_same_steps(record, wh, tmp_path, updates, options, line, tag):
    assert line in record(updates, *options)
    assert column(wh, "SELECT tags['unprofiled_step_ms'] FROM sources") == [tag]
    assert json.loads((tmp_path / "r/warphouse.json").read_text())["tags"].get("unprofiled_step_ms") == tag


@pytest.mark.parametrize(
    ("order", "ends"), [("aaa", [0, 1, 2]), ("ddg" * 3, [2, 5, 8]), ("aaaabbbb", None), ("", None)]
)
def test_a_cycle_holds_each_optimizers_turns(tmp_path, order, ends):
    path = write(tmp_path / "updates.json", json.dumps([["optimizer", name, at, 0] for at, name in enumerate(order)]))
    if ends:
        assert read_series(path) == [Series("optimizer", ends)]
    else:
        with pytest.raises(NoMeasureError):
            read_series(path)


@pytest.mark.parametrize(("before", "after"), [([], []), ([-500], []), ([], [900])])
def test_warm_up_and_validation_are_left_out_wherever_an_extra_update_is(before, after):
    steps = [WARMUP, WARMUP, *[TRAINING] * 3, VALIDATION, *[TRAINING] * 4]
    updates = Series("optimizer", [*before, 0, 80, 86, 92, 98, 108, 114, 120, 126, *after])
    assert mean_step_ms([updates], steps, "train") == 6


@pytest.mark.parametrize(
    ("steps", "gap_ms", "reason"),
    [
        ([TRAINING, VALIDATION] * 6, 6, "fewer than 3"),
        ([TRAINING] * 6, 12, "the two runs differ"),
        ([*[TRAINING] * 5, VALIDATION, Step("train", True, 40)], 6, "not like the other"),
    ],
)
def test_steps_that_do_not_fit_give_no_time(steps, gap_ms, reason):
    with pytest.raises(NoMeasureError, match=reason):
        mean_step_ms([Series("optimizer", [gap_ms * at for at in range(6)])], steps, "train")


@pytest.mark.usefixtures("record")
def test_only_outermost_calls_and_replays_outside_a_capture_are_marked(tmp_path):
    command = [sys.executable, inside.__file__, "plain", tmp_path / "marks.json", "-c", SERVE]
    subprocess.run(command, env={"PYTHONPATH": str(tmp_path / "site")}, check=True)
    found = [(series.what, series.ends_ms) for series in read_series(tmp_path / "marks.json")]
    assert found == [("graph", [17, 19, 21, 23]), ("module", [0, 5, 10])]


PREFILL, DECODE = Step("prefill", True, 30), Step("decode", True, 10)
REPLAY = DECODE._replace(has_graph=True)
REQUESTS = [PREFILL, DECODE, DECODE, DECODE] * 2
CALLS = Series("module", [20, 30, 34, 38, 90, 100, 104, 108])


@pytest.mark.parametrize(
    ("steps", "series"),
    [
        (REQUESTS, [CALLS]),
        (REQUESTS, [Series("module", range(50)), Series("module", [30, 34, 38, 100, 104, 108])]),
        ([DECODE] * 3 + [REPLAY] * 4, [Series("graph", [50, 54, 58, 62]), Series("module", [0, 9, 18])]),
    ],
)
def test_decoding_is_timed_without_prefills_or_eager_warm_up(steps, series):
    assert mean_step_ms(series, steps, "decode") == 4


@pytest.mark.parametrize(
    ("steps", "series", "reason"),
    [
        (REQUESTS, [Series("module", range(16))], "16 calls of a module, but its timeline has 8"),
        (REQUESTS, [CALLS._replace(what="graph")], "8 replays of a graph, but its timeline has 0"),
        (REQUESTS, [CALLS._replace(what="optimizer")], "no module or graph"),
        (REQUESTS, [CALLS._replace(marking_ms=1)], "itself took 1 ms"),
        (REQUESTS, [CALLS, Series("module", range(8))], "several ways"),
        ([PREFILL, DECODE, DECODE, DECODE._replace(wall_ms=40)] * 2, [CALLS], "not like the other"),
        # The end of the last step lies after its mark.
        ([PREFILL, *[DECODE] * 10, DECODE._replace(wall_ms=30)], [Series("module", range(12))], "not like the other"),
    ],
)
def test_calls_and_replays_that_do_not_fit_give_no_time(steps, series, reason):
    with pytest.raises(NoMeasureError, match=reason):
        mean_step_ms(series, steps, "decode")


@pytest.mark.usefixtures("few_derivations")
def test_only_a_positive_number_is_a_time(wh, run, cli):
    trace(run / "a.json", launch("k", 10, 20, 50))
    wh.ingest(run, tags={"unprofiled_step_ms": 2.45e1})
    before = wh._log().head_version()
    causes = {
        "has a comma": ["24,5", "1,200.5"],
        "has a unit": ["24.5ms", "900 µs"],
        "not a positive": ["0", "-3", "1e999"],
        "not a number": ["", "nan", "inf", "1_0"],
    }
    for cause, values in causes.items():
        for value in values:
            with pytest.raises(UsageError, match=cause):
                wh.tag("run", {"unprofiled_step_ms": value})
    write(run / "warphouse.json", '{"tags": {"unprofiled_step_ms": "24,5"}}')
    with pytest.raises(UsageError, match="has a comma"):
        wh.ingest(run)
    assert "has a unit" in cli("record", "--out", "r", "--tag", "unprofiled_step_ms=3s", "--", sys.executable).stderr
    assert wh._log().head_version() == before
