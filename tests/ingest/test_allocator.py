"""Snapshots of PyTorch's allocator, against the counts of the allocator that wrote them."""

import gzip
import os
import pickle
import random
from pathlib import Path

import pytest
from snapshots import BACKWARD, MIB, MODULE, OPTIMIZER, START_US, Allocator, frames, snapshot, write_snapshot
from traces import memory, span, trace

from helpers import column, rows
from warphouse.errors import IngestError

TOTALS = "SELECT allocated_bytes, reserved_bytes FROM memory_events WHERE size_bytes <> 0 AND {} ORDER BY position"
HEAD = b"\x80\x04\x8c\x0ddevice_traces"


def busy(seed, **options):
    chance, gpu, alive, pending = random.Random(seed), Allocator(**options), [], []
    for _ in range(400):
        roll = chance.random()
        if roll < 0.5 or not alive:
            size = chance.randint(1, chance.choice([4000, 2 * MIB, 40 * MIB]))
            alive.append(gpu.alloc(size, stream=chance.choice([0, 0, 7]), pool=(0, int(chance.random() < 0.1))))
        elif roll < 0.85:
            gpu.free(alive.pop(chance.randrange(len(alive))))
        elif roll < 0.91:
            pending.append(alive.pop())
            gpu.free(pending[-1], pending=True)
        elif roll < 0.96 and pending:
            gpu.complete(pending.pop(0))
        else:
            gpu.empty_cache()
    return gpu


def test_totals_are_the_allocators_own_however_short_the_history(wh, run, no_derivations):
    gpus = [busy(1), busy(2, device=1), busy(3, device=3, expandable=True)]
    write_snapshot(run / "whole_rank0.pickle", *gpus)
    (run / "cut_rank1.pickle.gz").write_bytes(gzip.compress(pickle.dumps(snapshot(*gpus, max_entries=150), 2)))
    wh.ingest(run)
    assert rows(wh, "FROM problems") == []
    for gpu in gpus:
        chosen = f"device = {gpu.device} AND source_id IN (SELECT source_id FROM sources WHERE rank = %d)"
        assert rows(wh, TOTALS.format(chosen % 0)) == gpu.totals
        kept = sum(event["action"] in ("alloc", "free_requested") for event in gpu.events[-150:])
        assert rows(wh, TOTALS.format(chosen % 1)) == gpu.totals[-kept:]
    states = "SELECT is_complete, count(*) FROM memory_snapshots GROUP BY ALL ORDER BY ALL"
    assert rows(wh, states) == [(False, 3), (True, 3)]


def test_blocks_and_a_failure(wh, run, no_derivations):
    gpu = Allocator()
    gpu.alloc(12 * MIB - 1000, "/home/me/train.py(3): main", "/home/me/net.py(9): forward", MODULE)
    with gpu.annotated("step"):
        gpu.alloc(4 * MIB, "/home/me/train.py(5): main", OPTIMIZER)
    gpu.free(gpu.alloc(30 * MIB, BACKWARD, stream=7))
    gpu.alloc(5 * MIB, pool=(0, 1))
    gpu.free(gpu.alloc(2 * MIB), pending=True)
    gpu.fail(25 * MIB, "/home/me/train.py(7): main", device_free=MIB)
    wh.ingest(write_snapshot(run / "memory.pickle", gpu))
    blocks = """SELECT size_bytes, python_line, is_backward, is_optimizer, annotation, stream, end_ns - start_ns
        FROM memory_blocks ORDER BY start_position LIMIT 3"""
    assert rows(wh, blocks) == [
        (12 * MIB, "net.py(9): forward", False, False, None, 0, None),
        (4 * MIB, "train.py(5): main", False, True, "step", 0, None),
        (30 * MIB, None, True, False, None, 7, 1000),
    ]
    failure = """SELECT requested_bytes, device_free_bytes, allocated_bytes, reserved_bytes, largest_free_bytes,
        private_free_bytes, other_stream_free_bytes, pending_free_bytes, python_line FROM memory_failures"""
    assert rows(wh, failure) == [(*(MIB * n for n in (25, 1, 21, 82, 14, 15, 30, 2)), "train.py(7): main")]


def test_older_layouts(wh, run, no_derivations):
    history = [{"addr": 4096, "real_size": 1000, "frames": frames(["old.py(4): f"])}]
    blocks = [{"size": 1024, "state": "active_allocated", "history": history}]
    blocks += [{"size": 2 * MIB - 1024, "state": "inactive"}]
    segment = {"device": 0, "address": 4096, "total_size": 2 * MIB, "segment_type": "small", "blocks": blocks}
    events = [{"action": action, "addr": 5120, "size": 600} for action in ("alloc", "free_requested", "free_completed")]
    (run / "bare.pickle").write_bytes(pickle.dumps([segment], 3))
    (run / "untimed.pickle").write_bytes(pickle.dumps({"segments": [segment], "device_traces": [events]}))
    wh.ingest(run)
    peaks = "SELECT max(allocated_bytes), max(time_ns) FROM memory_events GROUP BY source_id ORDER BY ALL"
    assert rows(wh, peaks) == [(1024, None), (2048, None)]
    kept = "SELECT DISTINCT requested_bytes, python_line FROM memory_blocks WHERE end_position IS NULL"
    assert rows(wh, kept) == [(1000, "old.py(4): f")]


def test_events_that_do_not_lead_to_the_end_state_are_skipped(wh, run, no_derivations):
    gpu = Allocator()
    gpu.free(gpu.alloc(30 * MIB))
    del gpu.events[-2:]
    gpu.alloc(512)
    wh.ingest(write_snapshot(run / "memory.pickle", gpu))
    assert "the first 2 of GPU 0's 4 events" in column(wh, "SELECT message FROM problems")[0]
    assert rows(wh, TOTALS.format("true")) == [(512, 32 * MIB)]


def test_anything_but_plain_data_is_refused_and_nothing_runs(wh, run, no_derivations, monkeypatch):
    class Call:
        def __reduce__(self):
            return os.mkdir, (str(run / "ran"),)

    doubled = b")\x94" + b"".join(b"h%ch%c\x86\x94" % (level, level) for level in range(90))
    files = {
        "class": (pickle.dumps({"device_traces": [], "segments": Call()}), "mkdir'"),
        "old_class": (pickle.dumps({"device_traces": [], "segments": Call()}, 2), "mkdir'"),
        "other": (pickle.dumps(Call()), "no snapshot"),
        "cut": (pickle.dumps(snapshot(busy(1)))[:-500], "cut short"),
        "deep": (HEAD + b"(" * 1000, "levels deep"),
        "memo": (HEAD + b"r\xff\xff\xff\x7f.", "out of order"),
        "key": (HEAD + doubled + b"}h\x5aNs.", "a key is neither"),
        "lists": (HEAD + b"]" * (2 * MIB), "WARPHOUSE_MAX_BYTES"),
        "shared": (pickle.dumps({"segments": [], "device_traces": [busy(1).events] * 1000}), "by reference"),
    }
    monkeypatch.setenv("WARPHOUSE_MAX_BYTES", str(10 * MIB))
    for name, (content, _) in files.items():
        (run / name).write_bytes(content)
    with pytest.raises(IngestError) as refusal:
        wh.ingest(*run.iterdir())
    said = {Path(file.path).name: (file.status, file.message) for file in refusal.value.summary.files}
    for name, (_, words) in files.items():
        assert said[name][0] == "refused" and words in said[name][1]
    assert not (run / "ran").exists()


@pytest.fixture
def training():
    gpu = Allocator()
    gpu.alloc(12 * MIB, "train.py(3): main")
    activation = gpu.alloc(30 * MIB, "train.py(8): main", MODULE)
    gpu.free(activation)
    return gpu, activation


def test_a_trace_and_an_earlier_snapshot_add_to_the_peak_and_count_once(wh, run, training):
    gpu, activation = training
    write_snapshot(run / "earlier.pickle", gpu)
    gpu.alloc(512, "train.py(9): main")
    write_snapshot(run / "later.pickle", gpu)
    events = [span("cpu_op", "aten::linear", START_US + 3, 2), memory(START_US + 4, 30 * MIB, activation, 42 * MIB)]
    trace(run / "trace.json", events, origin_us=START_US)
    wh.ingest(run)
    assert rows(wh, "SELECT kind, size_bytes, python_line, operator_name FROM memory_peak('run')") == [
        ("peak", 42 * MIB, "train.py(8): main", "aten::linear"),
        ("held", 30 * MIB, "train.py(8): main", "aten::linear"),
        ("held", 12 * MIB, "train.py(3): main", None),
    ]


def test_the_size_of_the_gpu_that_record_adds_tells_who_holds_its_memory(wh, run):
    gpu = Allocator()
    gpu.alloc(100 * MIB, "train.py(1): main")
    gpu.fail(50 * MIB, "train.py(2): main")
    gpus = {"deviceProperties": [{"id": 0, "name": "H100", "totalGlobalMem": 80_000 * MIB}]}
    (run / "m.pickle").write_bytes(pickle.dumps(snapshot(gpu) | gpus))
    wh.ingest(run)
    assert wh.query("out_of_memory")["cause"].to_list() == ["outside PyTorch"]


def test_a_leak_s_rate_is_that_of_one_step(wh, run):
    gpu = Allocator()
    for _ in range(8):
        temporary = gpu.alloc(100 * MIB, "train.py(10): main")
        gpu.alloc(40 * MIB, "train.py(11): main")
        gpu.free(temporary)
    write_snapshot(run / "m.pickle", gpu)
    wh.ingest(run)
    assert wh.query("memory_leaks")["bytes_per_step"].to_list() == [40 * MIB]
