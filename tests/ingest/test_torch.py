"""The facts that a PyTorch trace gives besides its launches."""

import json

import pytest
from traces import launch, memory, span, trace

import warphouse
from helpers import Finished, column, rows
from warphouse.ingest import _limits

INPUTS = {"Input Dims": [[2, 3], []], "Input type": ["float", "Scalar"]}
EVENTS = [
    span("cpu_op", "aten::mul", 1, 1, INPUTS | {"Input Strides": [[3, 1], []], "Concrete Inputs": ["", "2"]}),
    span("cpu_op", "aten::add", 2, 1, {"Sequence number": 0, "Fwd thread id": 0}),
    span("Operator", "AddBackward0", 3, 1, {"Sequence number": 0, "Fwd thread id": 1}),
    span(
        "cpu_op",
        "triton_poi_0",
        4,
        1,
        {"kernel_file": "/k.py", "kernel_hash": "c7", "Ev Idx": 5, "Sequence number": -1},
    ),
    span("Operator", "Optimizer.step#SGD.step", 5, 1),
    span("python_function", "<built-in method mm of type object at 0x7f00>", 6, 1),
    span("python_function", "<built-in method mm of type object at 0x7f80>", 7, 1),
    span("python_function", "a.py(3): f", 8, 1),
    span("cuda_sync", "Context Sync", 9, 2, {"device": 0, "stream": 4294967295, "correlation": 3}),
    span("cuda_sync", "Stream Wait Event", 12, 1, {"device": 0, "stream": 20, "wait_on_stream": 7, "correlation": 4}),
    memory(13, 512, 1 << 47, 2048),
    memory(14, 64, 8, 64, device_type=0),
    span("gpu_user_annotation", "step", 15, 1),
    *launch("k", 16, 17, 1),
    *(span("mtia_runtime", "call", 20 + number, 1) for number in range(100)),
]
GROUP = {"pg_name": "1", "pg_desc": "mesh_tp", "backend_config": "cuda:nccl", "pg_size": 2, "ranks": [2, 3]}


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    path = trace(tmp_path_factory.mktemp("run") / "t.json", EVENTS, distributedInfo={"rank": 2, "pg_config": [GROUP]})
    opened = warphouse.open(tmp_path_factory.mktemp("warehouse"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_limits, "PART_BYTES", 3000)
        opened.ingest(path, strict=True)
    return Finished(opened)


def test_operators_keep_their_arguments(loaded):
    got = rows(loaded, "SELECT kind, sequence_number, is_backward, arguments, details FROM ranges ORDER BY start_ns")
    inputs = {"dims": [[2, 3], []], "types": ["float", "Scalar"], "strides": [[3, 1], []], "values": ["", "2"]}
    assert [(*row[:3], json.loads(row[3] or row[4] or "null")) for row in got] == [
        ("operator", None, False, inputs),
        ("operator", 0, False, None),
        ("operator", 0, True, None),
        ("operator", None, False, {"kernel_file": "/k.py", "kernel_hash": "c7"}),
        ("range", None, False, None),
    ]


def test_python_calls_lose_their_addresses(loaded):
    built_in = "<built-in method mm of type object>"
    assert column(loaded, "SELECT name FROM python_calls ORDER BY start_ns") == [built_in, built_in, "a.py(3): f"]


def test_waits_gpu_memory_and_groups(loaded):
    waits = "SELECT kind, duration_ns, stream, event_stream, correlation_id FROM synchronizations ORDER BY start_ns"
    assert rows(loaded, waits) == [("context", 2000, None, None, 3), ("stream wait event", 1000, 20, 7, 4)]
    events = "SELECT time_ns, size_bytes, address, allocated_bytes, reserved_bytes FROM memory_events"
    assert rows(loaded, events) == [(13_000, 512, 1 << 47, 2048, 4096)]
    groups = "SELECT name, description, backend, group_size, ranks FROM process_groups"
    assert rows(loaded, groups) == [("1", "mesh_tp", "cuda:nccl", 2, [2, 3])]


def test_a_category_that_is_left_out_is_named_once(loaded):
    said = [("warning", "events of the category mtia_runtime are left out")]
    assert rows(loaded, "SELECT severity, message FROM problems") == said
