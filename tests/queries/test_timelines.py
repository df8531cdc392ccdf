"""The timeline queries sort only some launches. Here they meet a count of every tick of a random timeline."""

import random
from collections import Counter
from itertools import pairwise

import pytest

import warphouse
from helpers import Finished, K, nsys, rows

TICK = 10_000
PROCESS = 1 << 48 | 42 << 24
DEVICES = range(6)
NAMES = {"compute": "gemm", "communication": "ncclDevKernel_AllReduce_Sum_f32_RING_LL"}
KINDS = {"compute": 12, "communication": 3, "copy": 1, "graph": 1}


def random_work():
    """(kind, device, stream, start, end) in ticks. Each GPU is less crowded than the one before."""
    rng = random.Random(5)
    for device in DEVICES:
        start = 1
        for kind in rng.choices(list(KINDS), list(KINDS.values()), k=300):
            start += rng.choice([0, rng.randrange(2 + 8 * device), rng.randrange(2 + 16 * device)])
            length = rng.randrange(150 if rng.random() < 0.05 else 12)
            yield kind, device, rng.choice([7, 7, 8, 9]), start, start + length


WORK = list(random_work())
# Of uneven lengths.
STEPS = [(start * TICK, end * TICK) for start, end in pairwise([20, 50, 90, 120, 900, 930, 1000, 4000])]


def ticks(work, *kinds):
    return {tick for kind, _, _, start, end in work if kind in kinds for tick in range(start, end)}


def on(device):
    return [each for each in WORK if each[1] == device]


@pytest.fixture(scope="module")
def wh(tmp_path_factory):
    kernels = []
    script = """
        CREATE TABLE CUPTI_ACTIVITY_KIND_MEMCPY (start, end, deviceId, streamId, globalPid, copyKind);
        CREATE TABLE CUPTI_ACTIVITY_KIND_GRAPH_TRACE (start, end, deviceId, streamId, globalPid, graphId);"""
    for kind, device, stream, start, end in WORK:
        if kind in NAMES:
            times = {"start": start * TICK, "ns": (end - start) * TICK, "call": start * TICK}
            kernels.append(K(NAMES[kind], **times, device=device, stream=stream))
        else:
            table = "MEMCPY" if kind == "copy" else "GRAPH_TRACE"
            values = (start * TICK, end * TICK, device, stream, PROCESS, 1)
            script += f"INSERT INTO CUPTI_ACTIVITY_KIND_{table} VALUES {values};"
    ranges = [(f"step {number}", start, end, 1) for number, (start, end) in enumerate(STEPS)]
    wh = warphouse.open(tmp_path_factory.mktemp("warehouse"))
    wh.ingest(nsys(tmp_path_factory.mktemp("files") / "t.sqlite", kernels, ranges, script=script), run="r")
    return Finished(wh)


def test_time_breakdown_counts_each_tick_once(wh):
    expected = []
    for device in DEVICES:
        work = on(device)
        compute, talk, copy = ticks(work, "compute", "graph"), ticks(work, "communication"), ticks(work, "copy")
        span = max(end for *_, end in work) - work[0][3]
        parts = map(len, (compute, talk, talk - compute, copy, copy - compute - talk))
        idle = span - len(compute | talk | copy)
        expected.append((device, *(count * TICK for count in (span, *parts, idle))))
    assert rows(wh, "SELECT * EXCLUDE (rank, idle_pct) FROM time_breakdown('r')") == expected


def test_stream_overlap_counts_the_ticks_that_streams_share(wh):
    expected = []
    for device in DEVICES:
        work = {stream: [w for w in on(device) if w[2] == stream and w[0] != "copy"] for stream in (7, 8, 9)}
        busy = {stream: ticks(work[stream], *KINDS) for stream in work}
        running = Counter(tick for each in busy.values() for tick in each)
        for stream in work:
            shared = sum(running[tick] > 1 for tick in busy[stream])
            expected.append((device, stream, len(work[stream]), len(busy[stream]) * TICK, shared * TICK))
    assert rows(wh, "SELECT * EXCLUDE (rank, overlap_pct) FROM stream_overlap('r')") == expected


@pytest.mark.parametrize("limit", [0, 1, 20, 200, 5000])
def test_idle_gaps_are_the_longest_that_no_work_touches(wh, limit):
    gaps = []
    for device in DEVICES:
        busy = ticks(on(device), *KINDS)
        edges = sorted({edge for *_, start, end in on(device) for edge in (start, end)})
        gaps += [((end - start) * TICK, start * TICK) for start, end in pairwise(edges) if start not in busy]
    gaps.sort(key=lambda gap: (-gap[0], gap[1]))
    assert rows(wh, f"SELECT idle_ns, start_ns FROM idle_gaps('r', {limit})") == gaps[:limit]


def test_step_times_counts_the_kernels_launched_inside_each_range(wh):
    launches = Counter(
        (device, step)
        for kind, device, _, call, _ in WORK
        for step, (start, end) in enumerate(STEPS)
        if kind in NAMES and start <= call * TICK < end
    )
    expected = [(*key, count) for key, count in sorted(launches.items())]
    assert rows(wh, "SELECT device, step, launches FROM step_times('r')") == expected
