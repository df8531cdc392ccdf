"""Runs that are small enough to work out every query's answer on paper. tests/expected holds those answers."""

import json
import os
from dataclasses import replace

import allocating_programs
import programs
import snapshots
from served import generation, server
from shaped_traces import Call, shaped_trace
from traces import ALL_REDUCE, collective, launch, memory, span, trace

from helpers import METRIC_HEADER, NCU_HEADER, K, listing_text, ncu_raw, nsys, quoted, torch, triton, write

PROCESS = 1 << 48 | 42 << 24
OCCUPANCY = "sm__warps_active.avg.pct_of_peak_sustained_active"


def timeline(folder):
    kernels = [
        K("gemm", 2000, 400, call=100),
        K("ncclAllReduce", 2200, 400, call=500, stream=8),
        K("gemm", 3000, 600, call=1100),
        K("add", 3700, 100, call=1600, thread=2),
    ]
    ranges = [("step 0", 0, 999), ("fwd", 10, 400), ("step 1", 1000, 2000), ("fwd", 1010, 1400), ("bwd", 1500, 1900)]
    on_gpu = "start, end, deviceId, streamId, correlationId, globalPid"
    script = f"""
        CREATE TABLE CUPTI_ACTIVITY_KIND_MEMCPY ({on_gpu}, bytes, copyKind);
        INSERT INTO CUPTI_ACTIVITY_KIND_MEMCPY VALUES (2550, 2750, 0, 9, 90, {PROCESS}, 64, 1);
        CREATE TABLE CUPTI_ACTIVITY_KIND_GRAPH_TRACE ({on_gpu}, graphId);
        INSERT INTO CUPTI_ACTIVITY_KIND_GRAPH_TRACE VALUES (4000, 4200, 0, 7, 91, {PROCESS}, 1);
        INSERT INTO StringIds VALUES (50, 'cudaGraphLaunch'), (51, 'cudaDeviceSynchronize');
        INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES (1950, 1960, {PROCESS | 1}, 91, 50), (2700, 2950, {PROCESS | 1}, 92, 51);"""
    nsys(folder / "t.sqlite", kernels, [(*each, 1) for each in ranges], script=script)
    torch(folder / "t.json", [K("gemm", ns=450), K("gemm", ns=650)])


def ranks(folder):
    for rank, compute in enumerate([1000, 1500, 1000]):
        torch(folder / f"{rank}.json", [K("gemm", ns=compute), K("ncclAllReduce", ns=1900 - compute)], rank=rank)


def job(folder):
    """Rank 1 computes longer in both steps, and the second all-reduce is slow as well."""
    for rank, computing in enumerate([(200, 200), (500, 300)]):
        events = []
        for step, (gemm, end) in enumerate(zip(computing, (700, 900), strict=True)):
            at = 1000 * step
            events += [span("user_annotation", f"step {step}", at, 1000), span("cpu_op", "aten::mm", at + 10, 10)]
            events += launch("gemm", at + 12, at + 100, gemm)
            events += launch(ALL_REDUCE, at + 30, at + 100 + gemm, end - 100 - gemm, collective())
        trace(folder / f"{rank}.json", events, rank, origin_us=-5000 * rank)


def pipeline(folder):
    """Two stages. Each computes and sends, and waits for the other's message in between."""
    programs = [
        [("gemm", 100, 400), ("send", 400, 450), ("recv", 450, 900)],
        [("recv", 50, 450), ("gemm", 450, 850), ("send", 850, 900)],
    ]
    for rank, program in enumerate(programs):
        events = []
        for at in (0, 1000):
            events.append(span("user_annotation", f"step {at // 1000}", at, 1000))
            for call, (name, start, end) in enumerate(program, 1):
                message = collective(name) | {"Process Group Description": "stages"}
                kernel, arguments = ("gemm", None) if name == "gemm" else ("ncclDevKernel_SendRecv", message)
                events += launch(kernel, at + 2 * call, at + start, end - start, arguments)
        trace(folder / f"{rank}.json", events, rank)


def loading(folder):
    """Each step of 9,024 us loads for 3,000, launches one kernel of 6,000, and waits for it."""
    events = []
    for step in range(4):
        at = 9024 * step
        events += [span("user_annotation", f"step {step}", at, 9024), span("user_annotation", "load", at, 3000)]
        events += [span("user_annotation", "forward", at + 3000, 10), span("cpu_op", "aten::mm", at + 3000, 10)]
        events += [span("python_function", "nn.Module: Linear_0", at + 3000, 10)]
        events += launch("gemm", at + 3005, at + 3009, 6000)
        events += [span("user_annotation", "log", at + 3010, 6014)]
        events += [span("cuda_runtime", "cudaDeviceSynchronize", at + 3010, 6009, {"correlation": at + 1})]
    trace(folder / "t.json", events, rank=0)


def allocating(folder):
    """1,000 bytes are there before. The peak comes in the backward pass of the second step."""
    events = [span("user_annotation", "train", 0, 300), span("user_annotation", "step 0", 1, 99)]
    events += [span("user_annotation", "step 1", 100, 100), span("user_annotation", "forward", 110, 40)]
    events += [span("user_annotation", "inner", 110, 30), span("user_annotation", "backward", 160, 30)]
    events += [*launch("gemm", 20, 30, 100), *launch("gemm", 145, 150, 10)]
    for number, at in enumerate((111, 121)):
        events += [span("python_function", f"nn.Module: Linear_{number}", at, 9)]
        events += [span("cpu_op", "aten::linear", at + 1, 7, {"Sequence number": number})]
        events += [span("cpu_op", "aten::empty", at + 2, 2)]
    node = "autograd::engine::evaluate_function: MmBackward0"
    events += [span("cpu_op", node, 165, 10, {"Sequence number": 1, "Fwd thread id": 1}, thread=2)]
    events += [memory(10, 500, 16, 1500), memory(15, -500, 16, 1000), memory(50, 100, 64, 1100)]
    events += [memory(114, 300, 16, 1400), memory(124, 300, 32, 1700), memory(130, 9000, 8, 9000, device_type=0)]
    events += [memory(155, -200, 99, 1500), memory(170, 500, 48, 2000, thread=2), memory(180, -300, 16, 1700)]
    trace(folder / "t.json", events, rank=3)


def exhausted(folder):
    """Each of four steps takes 7 ms and keeps 8 MiB. After 2 MiB of weights, 16 MiB more are refused."""
    program = allocating_programs.Program()
    for _ in range(4):
        scratch = program.allocate(4, allocating_programs.line(2))
        program.allocate(8, [*allocating_programs.line(3), ("??", 0, "at::_ops::clone::call()")])
        program.release(scratch)
    program.allocate(2, allocating_programs.WEIGHTS, hole=3)
    program.fail(16, [*allocating_programs.line(6), ("??", 0, "at::_ops::mm::call()")], device_free=1)
    program.save(folder)
    (folder / "memory.pickle").rename(folder / "rank2.pickle")


def splitting(folder):
    """Blocks of 8, 4 and 2 MiB in a segment of 20, of which the first is released."""
    gpu = snapshots.Allocator()
    first = gpu.alloc(8 << 20, "train.py(1): main")
    gpu.alloc(4 << 20, "train.py(2): main")
    gpu.free(first)
    gpu.alloc(2 << 20, "train.py(3): main")
    snapshots.write_snapshot(folder / "rank2.pickle", gpu)


def one_rank(folder):
    kernels = [K("gemm", 2000, 400, device=3, call=100), K("gemm", 3000, 500, device=3, call=1100)]
    torch(folder / "t.json", kernels, [("step 0", 0, 999, 1), ("step 1", 1000, 2000, 1)], rank=5)


def _nightly(folder, day, tile, alone_ns, blip_ns):
    nsys(folder / "t.sqlite", [tile, K("blip", ns=blip_ns)] * 2)
    ncu_raw(folder / "raw.csv", [replace(tile, ns=alone_ns)] * 2)
    triton(folder / "log.ndjson", [tile] * 2)
    for path in folder.iterdir():
        os.utime(path, (day * 86_400, day * 86_400))


def before(folder):
    _nightly(folder, 1, K("tile", ns=100_000, metrics={OCCUPANCY: 50}), 110_000, 1000)


def after(folder):
    products = [f"{opcode}.16816 R0, R2, R4, R0" for opcode in ("IMMA", "HMMA", "HMMA")]
    write(folder / "tile.sass", listing_text("tile", [*products, "STL [R1], R0", "EXIT"]))
    tile = K("tile", ns=150_000, block=256, registers=40, build="h2", metrics={OCCUPANCY: 25})
    _nightly(folder, 2, tile, 132_000, 1100)


def _counters(compute, memory, occupancy, register_limit, tensor, ideal, **stalls):
    stalls = {f"unused{i}": 0 for i in range(10)} | {"wait": 0, "long_scoreboard": 0} | stalls
    return {
        "sm__throughput.avg.pct_of_peak_sustained_elapsed": compute,
        "gpu__compute_memory_throughput.avg.pct_of_peak_sustained_elapsed": memory,
        OCCUPANCY: occupancy,
        "launch__occupancy_limit_registers": register_limit,
        "launch__occupancy_limit_warps": 8,
        "sm__maximum_warps_per_active_cycle_pct": occupancy + 15,
        "launch__waves_per_multiprocessor": compute / 20,
        "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum": ideal,
        "l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum": 5,
        "sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_active": tensor,
        "memory_l2_theoretical_sectors_global": 100,
        "memory_l2_theoretical_sectors_global_ideal": ideal,
        "memory_l1_wavefronts_shared": 200,
        "memory_l1_wavefronts_shared_ideal": 100 + ideal,
    } | {f"smsp__average_warps_issue_stalled_{name}_per_issue_active.ratio": n for name, n in stalls.items()}


ROOFLINE = {
    "lts__throughput.avg.pct_of_peak_sustained_elapsed": 90,
    "gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed": 50,
    "smsp__sass_thread_inst_executed_op_ffma_pred_on.sum": 1000,
    "sm__sass_thread_inst_executed_op_ffma_pred_on.sum.peak_sustained": 4,
    "sm__cycles_elapsed.avg.per_second": 10**9,
    "dram__bytes.sum": 4000,
    "dram__bytes.sum.peak_sustained": 4,
    "dram__cycles_elapsed.avg.per_second": 10**9,
}


def profiled(folder):
    kernels = [
        K("a", ns=3000, metrics=_counters(80, 20, 50, 2, 40, 50, long_scoreboard=3, wait=1)),
        K("a", ns=1000, grid=2, metrics=_counters(40, 60, 10, 2, 0, 100, wait=4)),
        K("b", ns=2000, metrics=_counters(10, 90, 80, 8, 1, 100, long_scoreboard=2) | ROOFLINE),
        K("d", ns=1200, metrics=_counters(30, 30, 5, 16, 10, 25, wait=1)),
    ]
    nsys(folder / "t.sqlite", [*kernels, K("c", ns=800)])
    ncu_raw(folder / "raw.csv", kernels)
    page = [
        ["File Path", "/k.cu"],
        ["Function Name", "a"],
        ["Line No", "Source", "Address", "Source", "# Samples", "Instructions Executed", "stall_long_sb", "stall_wait"],
        [1, "x = *p;", "-", "-", 9, 10, 9, 0],
        ["", "", "0x0000", "LDG.E R0, [R2]", 9, 10, 9, 0],
        [2, "y = f(x);", "-", "-", 80, 80, 45, 35],
        ["", "", "0x0010", "STL [R1], R0", 20, 30, 0, 20],
        ["", "", "0x0020", "LDL R3, [R1]", 60, 30, 45, 15],
        ["", "", "0x0030", "LDL R4, [R1]", 0, 20, 0, 0],
        [3, "}", "-", "-", 11, 10, 0, 11],
        ["", "", "0x0040", "EXIT", 11, 10, 0, 11],
    ]
    write(folder / "source.csv", quoted(page))


def listed(folder):
    write(folder / "a.sass", listing_text("a", ["LDG.E R0, [R2]", "FADD R0, R0, R0", "EXIT"]))


def advised(folder):
    nsys(folder / "t.sqlite", [K("k", ns=4000)])
    rule = ["Rule Name", "Rule Type", "Rule Description", "Estimated Speedup Type", "Estimated Speedup"]
    launch = [0, 7, "k", 7, "(128, 1, 1)", "(1, 1, 1)", 0, "9.0", "Section"]
    body = [
        ["Duration", "ns", 5000, "", "", "", "", ""],
        ["", "", "", "Pipes", "OPT", "Use more pipes.", "local", 90],
        ["", "", "", "Coalescing", "OPT", "Coalesce.", "global", 25],
        ["", "", "", "Roofline", "INF", "Just so you know.", "", ""],
    ]
    write(folder / "details.csv", quoted([NCU_HEADER + METRIC_HEADER + rule, *(launch + row for row in body)]))


CODE = {
    "k.ttir": '#loc1 = loc("/k.py":11:4)\n%0 = tt.load loc(#loc1)\n%1 = arith.addf loc(#loc4)\n'
    '#loc2 = loc("/lib.py":5:0)\n#loc3 = loc("/k.py":12:4)\n#loc4 = loc(callsite(#loc2 at #loc3))\n',
    "k.ptx": '.loc 1 11 4\nld.global.f32 %r1;\n.loc 2 5 0 // lib.py:5:0 @[ k.py:12:4 ]\nadd.f32 %r2;\n.file 1 "/k.py"\n.file 2 "/lib.py"\n',
    "k.amdgcn": '.file 1 "/k.py"\n.loc 1 11 4\nglobal_load_dword v0\n',
    "k.sass": 'Function:k\n//## File "/k.py", line 11\n/*0000*/ LDG.E R0, [R2] ;\n//## File "/lib.py", line 5\n'
    '//## File ".nv_debug_ptx_txt", line 4\n/*0010*/ EXIT ;\n',
}


def tuned(folder):
    source = "def k(x, n, stream_count, BLOCK: tl.constexpr):\n    v = tl.load(x)\n    helper(v)\n"
    builds = [
        {
            "metadata": {
                "hash": digest,
                "name": "k",
                "num_warps": warps,
                "num_stages": 3,
                "src_constants": {"(3,)": block},
            },
            "python_source": {"file_path": "/k.py", "start_line": 10, "code": source},
            "file_content": CODE if digest == "h0" else {},
        }
        for digest, warps, block in (("h0", 4, 64), ("h1", 8, 128))
    ]
    kernels = [
        K(
            "k",
            build=f"h{min(i // 2, 1)}",
            block=128 if i < 2 else 256,
            trial=i < 3,
            args={
                "x": {"type": "tensor", "dtype": "torch.float32", "shape": [2, 4], "data_ptr": hex(16 * (i % 2))},
                "n": {"type": "int", "value": n},
                "stream_count": {"type": "int", "value": i // 4},
            },
        )
        for i, n in enumerate([8, 8, 8, 16, 8])
    ]
    triton(folder / "log.ndjson", kernels, builds)


def timed_trials(folder):
    """The one candidate has a spill, and its launches take 700, 900 and 700."""
    sass = "Function:t\n/*0000*/ STL [R1], R0 ;\n/*0010*/ EXIT ;\n"
    build = {"metadata": {"hash": "h9", "name": "t"}, "file_content": {"t.sass": sass}}
    launches = [K("t", build="h9", trial=trial, args={"n": {"type": "int", "value": 8}}) for trial in (True, False)]
    triton(folder / "log.ndjson", launches, [build])
    nsys(folder / "timeline.sqlite", [K("t", ns=ns, registers=40) for ns in (700, 900, 700)])


def kept_graph(folder):
    """Each of five passes keeps what both layers of the model saved."""
    gpu, calling = snapshots.Allocator(), ("train.py(15): validate", snapshots.MODULE)
    for _ in range(5):
        batch = gpu.alloc(snapshots.MIB, "train.py(14): validate")
        for line, size in ((8, 40), (9, 20)):
            gpu.alloc(size * snapshots.MIB, *calling, f"net.py({line}): forward")
        gpu.free(batch)
    snapshots.write_snapshot(folder / "m.pickle", gpu)


def sampled(folder):
    source = {"file_path": "/k.py", "start_line": 10, "code": "def k(x):\n    v = tl.load(x)\n"}
    triton(folder / "log.ndjson", [K("k")], [{"metadata": {"hash": "h3", "name": "k"}, "python_source": source}])
    page = [
        ["File Path", "/k.py"],
        ["Function Name", "k"],
        ["Line No", "Source", "Address", "Source", "# Samples"],
        [11, "", "-", "-", 9],
        ["", "", "0x0000", "EXIT", 9],
    ]
    write(folder / "source.csv", quoted(page))


def sweep(folder):
    whole = {"kernel": 100, "setup": 5, "tile-mgmt": 5, "mask": 4, "sample": 10, "store": 6}
    for bsz, scopes in ((1, whole), (2, {name: n for name, n in whole.items() if name != "mask"}), (10, None)):
        ncu_raw(
            folder / f"ncu/bsz{bsz}/fused.csv", [K("fused_mm_sample", ns=10_000 * bsz), K("pick", ns=1000)], pid=bsz
        )
        if scopes:
            lane = {"cat": "fused_mm_sample", "ph": "X", "pid": "fused_mm_sample Core0 CTA0", "tid": "warp 0", "ts": 0}
            events = [lane | {"name": name, "dur": cycles} for name, cycles in scopes.items()]
            write(folder / f"proton/bsz{bsz}/kernel.json", json.dumps({"displayTimeUnit": "ns", "traceEvents": events}))
    ncu_raw(folder / "ncu/bsz1/naive.csv", [K("nvjet_x", ns=6000), K("softmax", ns=3000)], pid=99)


def shaped(folder):
    """Three steps on an H100, of which the first is warm-up. Each multiplies matrices and adds a row."""
    product = ("aten::mm", "c10::BFloat16", [[1000, 1000], [1000, 1000]])
    addition = ("aten::add", "float", [[1000, 1000], [1000]])
    calls, steps = [], []
    for number, (start, product_ns) in enumerate([(0, 80_000), (100_000, 4000), (120_000, 4000)]):
        steps.append((f"ProfilerStep#{number}", start, start + product_ns + 16_000))
        calls += [Call(*product, start=start + 100, ns=product_ns)]
        calls += [Call(*addition, start=start + product_ns + 2000, ns=6000)]
    shaped_trace(folder / "trace.json", calls, steps)


def beyond_peak(folder):
    """An operator that moves twice the bytes that an H100's memory can."""
    shaped_trace(folder / "trace.json", [Call("aten::fill_", "float", [[1_675_000]], ns=1000)])


def miscounted(folder):
    """A kernel whose counters put it at 125% of its arithmetic peak."""
    arithmetic = {"smsp__sass_thread_inst_executed_op_ffma_pred_on.sum": 10_000}
    ncu_raw(folder / "raw.csv", [K("a", ns=2000, metrics=_counters(125, 50, 80, 8, 1, 100) | ROOFLINE | arithmetic)])


def lighter(folder):
    """A snapshot that keeps only its last event."""
    gpu = snapshots.Allocator()
    gpu.alloc(20 * snapshots.MIB, "train.py(10): main")
    snapshots.write_snapshot(folder / "memory.pickle", gpu, max_entries=1)


def heavier(folder):
    """The line of `lighter` has moved and holds more, and then a request fails."""
    gpu = snapshots.Allocator()
    gpu.alloc(30 * snapshots.MIB, "train.py(12): main")
    gpu.fail(40 * snapshots.MIB, "train.py(13): main")
    snapshots.write_snapshot(folder / "memory.pickle", gpu)


def reshaped(folder, ns=8000, kernel="k"):
    call = Call("aten::mm", "c10::BFloat16", [[2000, 1000], [1000, 1000]], start=100, ns=ns, kernel=kernel)
    shaped_trace(folder / "trace.json", [call], [("ProfilerStep#0", 0, 20_000)])


def swapped(folder):
    reshaped(folder, 12_000, "other")


def fusable(folder):
    """In each of two steps: three short kernels 100 ns apart, a long one, and only two short ones."""
    kernels, ranges, events = [], [], []
    for number, at in enumerate((0, 100_000)):
        times = [(100, 1000), (1200, 2000), (3300, 1000), (5000, 50_000), (56_000, 1000), (58_000, 1000)]
        kernels += [K(f"k{i}", at + start, ns, call=at + start - 50) for i, (start, ns) in enumerate(times)]
        ranges += [(f"step {number}", at, at + 100_000, 1), ("forward", at, at + 90_000, 1)]
        events += [programs.span("python_function", "nn.Module: Norm_0", at, at + 90_000)]
    programs.trace(folder / "t.json", kernels, ranges, events, rank=1)


def starved(folder):
    kernels = [K("a", 1000, 100, call=900), K("b", 2100, 100, call=2050), K("c", 2600, 100, call=2550)]
    ranges = [("step 0", 800, 1150, 1), ("step 1", 1150, 2800, 1), ("load", 1200, 2000, 1), ("poll", 1300, 1900, 2)]
    operators = [("aten::stack", 1300, 1700, 1), ("aten::stack", 1400, 1600, 1)]
    operators += [("aten::add", 2210, 2350, 1), ("aten::add", 2400, 2560, 1)]
    torch(folder / "t.json", kernels, ranges, operators=operators)


def load(wh, root):
    fusable(root / "fusable")
    programs.model(root / "model", rank=2)
    for writer in (
        timeline,
        ranks,
        job,
        allocating,
        splitting,
        one_rank,
        before,
        after,
        profiled,
        listed,
        advised,
        tuned,
        kept_graph,
        timed_trials,
        sampled,
        sweep,
        shaped,
        beyond_peak,
        miscounted,
        reshaped,
        swapped,
        lighter,
        heavier,
        server,
        generation,
        pipeline,
        loading,
    ):
        writer(root / writer.__name__)
    starved(root / "starved")
    wh.ingest(*(path for path in root.iterdir() if path.name != "sweep"))
    exhausted(root / "exhausted")
    wh.ingest(root / "exhausted", pattern="rank{rank}.*")
    wh.ingest(root / "sweep", pattern="*/bsz{bsz}/{method}.*")
    for day, (name, ns) in enumerate({"f0-1": 9900, "f0-2": 10_100, "a1-1": 19_800, "a1-2": 20_200}.items()):
        path = root / "commits" / f"{name}.json"
        steps = [("ProfilerStep#0", 0, ns), ("ProfilerStep#1", ns, 2 * ns)]
        shaped_trace(path, [Call("aten::add", "float", [[8], [8]], start=at + 10, ns=50) for at in (0, ns)], steps)
        os.utime(path, (day * 86_400, day * 86_400))
    wh.ingest(root / "commits", pattern="{commit}-{repeat}.*", run="{commit}-{repeat}")
    for version, ns in ((10, 30_000), (9, 20_000)):
        path = nsys(root / f"v{version}.sqlite", [K("drift", ns=ns)] * 2 + [K(f"only_in_{version}", ns=version)])
        wh.ingest(path, tags={"version": version})
