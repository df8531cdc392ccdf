"""`record --memory`, with a stand-in for PyTorch's allocator."""

import pickle
import sys

import pytest

from helpers import K, rows, torch_text, write
from warphouse._record import command

TORCH = """import contextlib, os, types
settings = os.environ.get("PYTORCH_CUDA_ALLOC_CONF")
queued, observers, history, live = [], [], [], {}
FRAMES = [{"filename": "train.py", "line": 2, "name": "<module>"}]
BASE, SLOT, SLOTS = 1 << 40, 1 << 20, 4
class OutOfMemoryError(RuntimeError): pass
def note(action, **fields):
    history.append({"action": action, "stream": 0, "size": SLOT, "frames": FRAMES, **fields})
class Tensor:
    def __init__(self):
        while queued: queued.pop()()
        self.address = next((at for at in range(BASE, BASE + SLOTS * SLOT, SLOT) if at not in live), None)
        if self.address is None:
            note("oom", device_free=0)
            for observer in observers: observer(0, SLOT, SLOTS * SLOT, 0)
            raise OutOfMemoryError("CUDA out of memory")
        live[self.address] = True
        note("alloc", addr=self.address)
    def __del__(self):
        if live.pop(self.address, False):
            note("free_requested", addr=self.address)
            note("free_completed", addr=self.address)
def snapshot():
    blocks = [
        {"address": at, "size": SLOT, "requested_size": SLOT, "frames": FRAMES,
         "state": "active_allocated" if at in live else "inactive"}
        for at in range(BASE, BASE + SLOTS * SLOT, SLOT)]
    segment = {"device": 0, "address": BASE, "total_size": SLOTS * SLOT, "stream": 0, "segment_type": "large",
               "allocated_size": len(live) * SLOT, "active_size": len(live) * SLOT, "blocks": blocks}
    return {"segments": [segment], "device_traces": [list(history)]}
class Profile(contextlib.nullcontext):
    def __init__(self, **options): self.enter_result = None
    def export_chrome_trace(self, out): open(out, "w").write(open("given.json").read())
profiler = types.SimpleNamespace(profile=Profile)
memory = types.SimpleNamespace(_record_memory_history=lambda max_entries: None, _snapshot=snapshot)
cuda = types.SimpleNamespace(
    _lazy_call=queued.append, memory=memory, OutOfMemoryError=OutOfMemoryError, is_initialized=bool,
    get_device_properties=lambda device: types.SimpleNamespace(name="Tiny", total_memory=SLOTS * SLOT))
_C = types.SimpleNamespace(_cuda_attach_out_of_memory_observer=observers.append)"""
TORCHRUN = """import os, subprocess, sys
sys.exit(max([subprocess.call([sys.executable, sys.argv[1]], env=os.environ | {"RANK": rank}) for rank in "01"]))"""
FAILS = "kept = [torch.Tensor() for _ in range(5)]"
RETRIES = f"try: {FAILS}\nexcept torch.OutOfMemoryError: pass\nkept = torch.Tensor()"
POINTER = "warphouse query out_of_memory --param run=r"


@pytest.fixture
def record(cli, tmp_path):
    write(tmp_path / "site/torch.py", TORCH)
    write(tmp_path / "bin/torchrun", f"#!{sys.executable}\n{TORCHRUN}").chmod(0o755)
    machine = {"PATH": str(tmp_path / "bin"), "PYTHONPATH": str(tmp_path / "site")}

    def run(program, *, launcher=sys.executable, options=("--tool", "memory")):
        write(tmp_path / "train.py", program)
        return cli("record", "--out", "r", *options, "--", launcher, "train.py", env=machine)

    return run


@pytest.fixture
def without_ingest(monkeypatch):
    monkeypatch.setattr(command, "INGEST_NEEDS", ("a_missing_engine",))


def live_blocks(folder):
    """For each snapshot in the folder, how many blocks it shows as allocated."""
    found = {}
    for path in folder.glob("*.pickle"):
        (segment,) = pickle.loads(path.read_bytes())["segments"]
        found[path.name] = sum(block["state"] == "active_allocated" for block in segment["blocks"])
    return found


@pytest.mark.usefixtures("without_ingest")
@pytest.mark.parametrize(
    ("program", "ingested", "aside"),
    [
        ("kept = torch.Tensor(), torch.Tensor()", 2, {}),
        ("kept = torch.Tensor()\nraise SystemExit(0)", 1, {}),
        ("kept = torch.Tensor()\nraise ValueError", 1, {}),
        (FAILS, 4, {"memory.end.pickle": 0}),
        (RETRIES, 1, {"memory.failure.pickle": 4}),
        (f"{RETRIES}\ntorch.history.clear()", 4, {"memory.end.pickle": 1}),
    ],
    ids=["ends", "exits", "other error", "dies", "retries", "history lost the failure"],
)
def test_which_snapshot_is_ingested(record, tmp_path, program, ingested, aside):
    done = record(f"import torch\n{program}")
    assert done.returncode == 0, done.stderr
    assert live_blocks(tmp_path / "r") == {"memory.pickle": ingested}
    assert live_blocks(tmp_path / "r/.originals") == aside
    assert (POINTER in done.stderr) == bool(aside)


@pytest.mark.usefixtures("without_ingest")
def test_the_program_sets_up_the_allocator_before_torch_is_imported(record, tmp_path):
    program = """import importlib.util, os
assert importlib.util.find_spec("torch")
os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "own"
import torch
assert (torch.settings, torch.observers) == ("own", [])
kept = torch.Tensor()"""
    assert "failed" not in record(program).stderr
    assert live_blocks(tmp_path / "r") == {"memory.pickle": 1}


@pytest.mark.usefixtures("without_ingest")
def test_a_snapshot_has_the_size_of_the_gpu(record, tmp_path):
    record(f"import torch\n{FAILS}")
    snapshot = pickle.loads((tmp_path / "r/memory.pickle").read_bytes())
    assert snapshot["deviceProperties"] == [{"id": 0, "name": "Tiny", "totalGlobalMem": 4 << 20}]


def test_a_program_without_a_gpu_leaves_no_snapshot(record):
    done = record("import torch")
    assert (done.returncode, "did not use a GPU through PyTorch" in done.stderr) == (1, True)


@pytest.mark.usefixtures("without_ingest")
@pytest.mark.parametrize("options", [[], ["--memory"]])
def test_the_pass_is_added_only_on_request(record, options):
    done = record("", options=["--dry-run", *options])
    assert ("inside.py torch " in done.stdout, "inside.py memory " in done.stdout) == (True, bool(options))


@pytest.mark.usefixtures("no_derivations")
def test_the_rank_that_died_is_ingested_beside_the_traces(record, wh, tmp_path):
    write(tmp_path / "given.json", torch_text([K()]))
    program = "import os, torch\nkept = [torch.Tensor() for _ in range(5 if os.environ['RANK'] == '1' else 2)]"
    done = record(program, launcher="torchrun", options=["--tool", "torch", "--memory"])
    assert (done.returncode, POINTER in done.stderr) == (0, True), done.stderr
    assert live_blocks(tmp_path / "r") == {"memory.rank0.pickle": 2, "memory.rank1.pickle": 4}
    assert rows(wh, "SELECT rank FROM memory_failures JOIN sources USING (source_id)") == [(1,)]
