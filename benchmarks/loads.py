"""Made-up programs that grow in the directions that real ones do: names, counters, grids, ranks and stacks."""

import csv
import json
from collections.abc import Iterator
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

from grow import seed

_PER_STEP = 200
_LAUNCH_US = 50
_START_US = 1_000_000
_GRIDS = 4
_ALL_REDUCE = "ncclDevKernel_AllReduce_Sum_bf16_RING_LL(ncclDevKernelArgsStorage<4096ul>)"


class Launch(NamedTuple):
    name: str
    operator: str
    grid: int
    duration_ns: int
    block: int = 128
    shared_bytes: int = 0


def _kernel_name(number: int) -> str:
    if number % 20 == 19:
        return _ALL_REDUCE
    functor = f"at::native::op{number}_kernel_cuda(at::TensorIteratorBase&)::{{lambda(c10::BFloat16)#1}}"
    return f"void at::native::vectorized_elementwise_kernel<4, {functor}, std::array<char*, 2ul> >(int, {functor})"


def program(count: int, names: int, salt: int = 0) -> list[Launch]:
    chance, launches = Random(salt), []
    for place in range(count):
        kernel, grid = place % names, place // names % _GRIDS + 1
        duration_ns = round((2000 + 7 * kernel) * chance.uniform(0.97, 1.03))
        launches.append(Launch(_kernel_name(kernel), f"aten::op{kernel % 200}", grid, duration_ns))
    return launches


def _span(category: str, name: str, start: float, length: float, arguments: dict[str, Any]) -> dict[str, Any]:
    return {"ph": "X", "cat": category, "name": name, "pid": 1, "tid": 1, "ts": start, "dur": length, "args": arguments}


def _events(launches: list[Launch], depth: int, per_step: int) -> Iterator[dict[str, Any]]:
    for place, launch in enumerate(launches):
        at = _START_US + place * _LAUNCH_US
        if place % per_step == 0:
            yield _span("user_annotation", f"ProfilerStep#{place // per_step}", at, per_step * _LAUNCH_US - 1, {})
        for level in range(depth):
            frame = f"torch/nn/modules/module.py({1500 + level}): _call_impl"
            yield _span(
                "python_function", frame, at + level / 100, 30 - level / 50, {"Python id": place * depth + level}
            )
        yield _span(
            "cpu_op", launch.operator, at + 5, 15, {"Input Dims": [[launch.grid, 4096]], "Input type": ["float"]}
        )
        yield _span("cuda_runtime", "cudaLaunchKernel", at + 6, 5, {"correlation": place + 1})
        on_gpu = {"device": 0, "stream": 7, "correlation": place + 1, "registers per thread": 32}
        shape = {"shared memory": launch.shared_bytes, "grid": [launch.grid, 1, 1], "block": [launch.block, 1, 1]}
        yield _span("kernel", launch.name, at + 12, launch.duration_ns / 1000, on_gpu | shape)


def torch_trace(path: Path, launches: list[Launch], rank: int = 0, depth: int = 0, per_step: int = _PER_STEP) -> None:
    """`depth` is the number of Python frames around each launch."""
    path.parent.mkdir(parents=True, exist_ok=True)
    header = {"schemaVersion": 1, "distributedInfo": {"rank": rank}, "baseTimeNanoseconds": 1790857026 * 10**9}
    with path.open("w") as out:
        separator = json.dumps(header)[:-1] + ', "traceEvents": [\n'
        for event in _events(launches, depth, per_step):
            out.write(separator + json.dumps(event))
            separator = ",\n"
        out.write("\n]}\n")


def full_counters(path: Path, launches: list[Launch]) -> None:
    """A raw page of `ncu --set full` for these launches."""
    header, units, *real = csv.reader(seed("ncu_raw.csv").decode().splitlines())
    with path.open("w") as out:
        writer = csv.writer(out, quoting=csv.QUOTE_ALL, lineterminator="\n")
        writer.writerows([header, units])
        unit_ns = {"ns": 1, "us": 1e3, "ms": 1e6}[units[header.index("gpu__time_duration.sum")]]
        for place, launch in enumerate(launches):
            own: dict[str, object] = {"ID": place, "Kernel Name": launch.name, "launch__registers_per_thread": 32}
            own |= {"Grid Size": f"({launch.grid}, 1, 1)", "Block Size": "(128, 1, 1)"}
            own |= {"launch__grid_size": launch.grid, "launch__block_size": 128}
            own |= {f"launch__grid_dim_{axis}": size for axis, size in zip("xyz", (launch.grid, 1, 1), strict=True)}
            own |= {f"launch__block_dim_{axis}": size for axis, size in zip("xyz", (128, 1, 1), strict=True)}
            own |= {f"launch__shared_mem_per_block_{kind}": 0 for kind in ("static", "dynamic")}
            own["gpu__time_duration.sum"] = f"{1.2 * launch.duration_ns / unit_ns:.6f}"
            cells = zip(header, real[place % len(real)], strict=True)
            writer.writerow("" if "Push/Pop" in name else own.get(name, cell) for name, cell in cells)


def many_grids(folder: Path, count: int) -> None:
    """A Triton log and a timeline, in which each launch of one kernel has a grid of its own."""
    events = [json.loads(line) for line in seed("triton.ndjson").splitlines()]
    launch = next(event for event in events if event["event_type"] == "launch")
    built = launch["compilation_metadata"]
    compilations = (event for event in events if event["event_type"] == "compilation")
    compilation = next(event for event in compilations if event["payload"]["metadata"]["hash"] == built["hash"])
    grids = range(1, count + 1)
    timed = [Launch(launch["name"], "op", grid, 5000, 32 * built["num_warps"], built["shared"]) for grid in grids]
    torch_trace(folder / "trace.json", timed)
    with (folder / "triton.ndjson").open("w") as out:
        for event in [compilation, *(launch | {"grid": [grid]} for grid in grids)]:
            out.write(json.dumps(event, separators=(",", ":")) + "\n")
