"""Turns the tables of an export into ours. Only what is named here is kept: an export also holds the environment."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from warphouse._intervals.arrays import factorize, first_rows, integers, map_distinct, nullable
from warphouse.ingest import Output
from warphouse.ingest._nsys import nvtx
from warphouse.ingest._nsys.rows import Rows, decoded
from warphouse.ingest._text.units import base_unit, split_unit
from warphouse.schema._arrow import coded

_VERSIONED = re.compile(r"_V\d+$")
_PREFIX = "CUPTI_ACTIVITY_KIND_"
_COPY_KINDS = dict(
    enumerate(["unknown", "HtoD", "DtoH", "HtoA", "AtoH", "AtoA", "AtoD", "DtoA", "DtoD", "HtoH", "PtoP"])
)
_COPY_KINDS |= {11: "HtoD", 12: "DtoH", 13: "DtoD"}  # Unified memory.
_RANGE_TYPES = (59, 60, 70, 71)  # Push-pop and start-end ranges, of NVTX and of NVTXT.
_ON_GPU = ("start", "end", "deviceId", "streamId", "correlationId", "globalPid")
_SYNC_KINDS = {1: "event", 2: "stream wait event", 3: "stream", 4: "context"}
_NO_ID = (0xFFFFFFFF, -1)
_PAGEABLE, _PINNED = 0, 1  # In ENUM_CUDA_MEM_KIND.
_NO_PAYLOADS = (
    "NCCL's ranges have no payloads, which give the sizes and groups of collectives. Export the report again with "
    "`nsys export --type sqlite --include-blobs=true REPORT`; an old nsys or NCCL may not have them"
)
# Events that a user asks nsys for and that no table of ours holds, by the names of their tables.
_LEFT_OUT = {
    "OS runtime calls": "OSRT_API|OSRT_FILE_ACCESS_EVENTS|SYSCALL",
    "CPU samples": "COMPOSITE_EVENTS",
    "CPU context switches": "SCHED_EVENTS",
    "GPU context switches": "GPU_CONTEXT_SWITCH_EVENTS",
    "GPU memory usage": "CUDA_GPU_MEMORY_(USAGE|POOL)_EVENTS",
    "unified memory page faults": "CUDA_UM_.*_EVENTS",
    "cuBLAS calls": "CUBLAS_EVENTS",
    "cuDNN calls": "CUDNN_EVENTS",
    "MPI calls": "MPI_.*_EVENTS",
    "OpenMP events": "OPENMP_EVENT.*",
    "OpenACC events": f"{_PREFIX}OPENACC_.*",
    "graphics calls": "(OPENGL|VULKAN|DX1[12])_(API|WORKLOAD)",
    "network metrics": "NET_.*_METRIC",
}


def _bits(ids: pa.Array, shift: int) -> pa.Array:
    """A global id packs hardware, VM, process and thread; the last two take 24 bits each."""
    return pc.bit_wise_and(pc.shift_right(ids, shift), 0xFFFFFF)


def _known(ids: pa.Array) -> pa.Array:
    ids = ids.cast(pa.int64())
    return pc.if_else(pc.is_in(ids, pa.array(_NO_ID)), None, ids)


def _timed(rows: dict[str, pa.Array]) -> dict[str, Any]:
    return {"start_ns": rows["start"], "duration_ns": pc.subtract(rows["end"], rows["start"])}


def _machine_devices(export: Rows, rows: dict[str, pa.Array]) -> pa.Array:
    """Each row's GPU as the machine numbers it, like the device table and the metrics.

    A row holds CUDA's number, which CUDA_VISIBLE_DEVICES makes differ from process to process.
    """
    of_process = {
        (gpu.get("pid"), gpu.get("cudaId")): gpu.get("gpuId") for gpu in export.listed("TARGET_INFO_CUDA_DEVICE")
    }
    # Older exports say only how the profiler's own process numbers the GPUs.
    of_profiler = {gpu.get("cuDevice"): gpu.get("id") for gpu in reversed(export.listed("TARGET_INFO_GPU"))}

    def machine_device(process: int | None, visible: int | None) -> int | None:
        if visible is None:
            return None
        return of_process.get((process, visible), of_profiler.get(visible, visible))

    process_codes, processes = factorize(_bits(rows["globalPid"], 24))
    visible_codes, visibles = factorize(rows["deviceId"])
    devices = [machine_device(process, visible) for process in processes for visible in visibles]
    return pa.array(devices, pa.int64()).take(process_codes.astype(np.int64) * len(visibles) + visible_codes)


def _stream(export: Rows, rows: dict[str, pa.Array]) -> dict[str, Any]:
    return {
        "device": _machine_devices(export, rows),
        "stream": rows["streamId"],
        "process_id": _bits(rows["globalPid"], 24),
    }


def _on_gpu(export: Rows, rows: dict[str, pa.Array]) -> dict[str, Any]:
    return _timed(rows) | _stream(export, rows)


def _thread(rows: dict[str, pa.Array]) -> dict[str, Any]:
    return {"process_id": _bits(rows["globalTid"], 24), "thread_id": _bits(rows["globalTid"], 0)}


def _on_host(rows: dict[str, pa.Array]) -> dict[str, Any]:
    return _timed(rows) | _thread(rows)


def _kernels(export: Rows, out: Output) -> None:
    shapes = {f"{prefix}_{axis}": f"{prefix}{axis.upper()}" for prefix in ("grid", "block") for axis in "xyz"}
    name = next((n for n in ("demangledName", "mangledName", "shortName") if n in export.present), "name")
    memory = ("staticSharedMemory", "dynamicSharedMemory")
    rows = export.fetch(*_ON_GPU, *shapes.values(), *memory, name, "registersPerThread")
    placed, visible = _on_gpu(export, rows), rows["deviceId"]
    out.launches(
        position=np.arange(len(rows["start"])) + export.part.first,
        native_id=rows["correlationId"],
        kernel_name=export.strings(rows[name]),
        registers=rows["registersPerThread"],
        shared_bytes=pc.add(rows[memory[0]], rows[memory[1]]),
        visible_device=pc.if_else(pc.equal(visible, placed["device"]), None, visible),
        **placed,
        **{column: rows[stored] for column, stored in shapes.items()},
    )


def _calls(export: Rows, out: Output) -> None:
    rows = export.fetch("start", "end", "globalTid", "correlationId", "nameId")
    names = map_distinct(export.strings(rows["nameId"]), _without_version)
    out.add("host_calls", name=names, correlation_id=rows["correlationId"], **_on_host(rows))


def _without_version(call: str) -> str:
    name, _, version = call.rpartition("_v")
    return name if version.isdigit() and len(version) > 3 else call


def _copies(export: Rows, out: Output) -> None:
    rows = export.fetch(*_ON_GPU, "bytes", "copyKind", "srcKind", "dstKind")
    kinds = "memset" if "MEMSET" in export.part.table else map_distinct(rows["copyKind"], _COPY_KINDS.get)
    sides = np.stack([integers(rows["srcKind"]), integers(rows["dstKind"])])
    is_pageable, is_pinned = (sides == _PAGEABLE).any(axis=0), (sides == _PINNED).any(axis=0)
    out.add(
        "copies",
        kind=kinds,
        size_bytes=rows["bytes"],
        correlation_id=rows["correlationId"],
        is_pageable=pa.array(is_pageable, mask=~(is_pageable | is_pinned)),
        **_on_gpu(export, rows),
    )


def _graphs(export: Rows, out: Output) -> None:
    rows = export.fetch(*_ON_GPU, "graphId")
    out.add("graph_launches", graph_id=rows["graphId"], correlation_id=rows["correlationId"], **_on_gpu(export, rows))


def _event(rows: dict[str, pa.Array]) -> dict[str, Any]:
    return {"event_id": _known(rows["eventId"]), "event_sync_id": _known(rows["eventSyncId"])}


def _synchronizations(export: Rows, out: Output) -> None:
    rows = export.fetch(*_ON_GPU, "syncType", "eventId", "eventSyncId")
    out.add(
        "synchronizations",
        kind=map_distinct(rows["syncType"], _SYNC_KINDS.get),
        correlation_id=rows["correlationId"],
        **_event(rows),
        **_on_gpu(export, rows) | {"stream": _known(rows["streamId"])},
    )


def _event_records(export: Rows, out: Output) -> None:
    rows = export.fetch("deviceId", "streamId", "correlationId", "globalPid", "eventId", "eventSyncId")
    out.add("event_records", correlation_id=rows["correlationId"], **_event(rows), **_stream(export, rows))


def _overhead(export: Rows, out: Output) -> None:
    rows = export.fetch("start", "end", "globalTid", "nameId")
    out.add("profiler_overhead", name=export.strings(rows["nameId"]), **_on_host(rows))


def _threads(export: Rows, out: Output) -> None:
    """An export can name every thread of the machine, and its user's other programs are private."""
    processes = [gpu.get("pid") for gpu in export.listed("TARGET_INFO_CUDA_DEVICE")]
    for table in ("TARGET_INFO_CUDA_CONTEXT_INFO", "TARGET_INFO_CUDA_STREAM"):
        processes += [row.get("processId") for row in export.listed(table)]
    named = export.fetch("globalTid", "nameId")
    uses_gpu = pc.is_in(_thread(named)["process_id"], pa.array(processes, pa.int64()))
    rows = {name: cells.filter(uses_gpu) for name, cells in named.items()}
    if len(rows["nameId"]):
        out.add("threads", name=export.strings(rows["nameId"]), **_thread(rows))


def _ranges(export: Rows, out: Output) -> None:
    events = export.fetch("start", "end", "globalTid", "domainId", "eventType", texts=("text",))
    is_range = pc.is_in(events["eventType"], pa.array(_RANGE_TYPES))
    rows = {name: cells.filter(is_range) for name, cells in events.items()}
    if not len(rows["start"]):
        return
    names = map_distinct(rows["text"], decoded)
    columns = nvtx.classified(names, rows["globalTid"], rows["start"])
    is_nccl = _is_nccl(export, rows, names)
    if pc.any(is_nccl).as_py():
        columns["kind"] = pc.if_else(is_nccl, "operator", columns["kind"].cast(pa.string()))
        columns["details"] = _payloads(export, pc.if_else(is_nccl, pc.indices_nonzero(is_range), None))
        is_sized = _matches(names, nvtx.NCCL_TRANSFER)
        if pc.any(is_sized).as_py() and not pc.any(pc.and_(is_sized, pc.is_valid(columns["details"]))).as_py():
            out.problem(_NO_PAYLOADS, severity="warning")
    out.add("ranges", **columns, **_on_host(rows))


def _matches(names: pa.DictionaryArray, pattern: str) -> pa.Array:
    return pc.match_substring_regex(names.dictionary, pattern).take(names.indices)


def _is_nccl(export: Rows, rows: dict[str, pa.Array], names: pa.Array) -> pa.Array:
    is_nccl = _matches(names, nvtx.NCCL_CALL)
    if not pc.any(pc.not_equal(rows["domainId"], 0)).as_py():
        return is_nccl
    # Each process numbers its own domains.
    domains = [thread >> 24 << 24 | domain for thread, domain in export.domains_named(b"NCCL")]
    keys = integers(rows["globalTid"], 0) >> 24 << 24 | integers(rows["domainId"], 0)
    return pc.or_(is_nccl, pa.array(np.isin(keys, domains)))


def _payloads(export: Rows, indices: pa.Array) -> pa.Array:
    schemas = defaultdict(list)
    for entry in export.listed("NVTX_PAYLOAD_SCHEMA_ENTRIES"):
        schemas[entry["domainId"], entry["schemaId"]].append(entry)
    stored = export.fetch(texts=("jsonText", "binaryData"))

    def payload(index: int) -> str | None:
        return nvtx.payload(stored["jsonText"][index].as_py(), stored["binaryData"][index].as_py(), schemas)

    return map_distinct(indices, payload)


def _samples(export: Rows, out: Output) -> None:
    rows = export.fetch("timestamp", "typeId", "metricId", "value")
    known = {(row["typeId"], row["metricId"]): row["metricName"] for row in export.listed("TARGET_INFO_GPU_METRICS")}
    kinds, metrics = integers(rows["typeId"]), integers(rows["metricId"])
    codes, distinct = factorize(factorize(rows["typeId"])[0].astype(np.int64) << 32 | metrics)
    first = first_rows(codes, len(distinct))
    names = [
        known.get((kind, metric), f"metric {metric}")
        for kind, metric in zip(kinds[first].tolist(), metrics[first].tolist(), strict=True)
    ]
    units = ["%" if "%" in name else base_unit(split_unit(name)[1])[0] if "Hz" in name else None for name in names]
    values = rows["value"].cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    # Clocks are labelled MHz but stored in Hz, as 32 bits that turn negative above 2.1 GHz.
    values = np.where(np.array([unit == "hz" for unit in units])[codes] & (values < 0), values + 2.0**32, values)
    out.add(
        "counter_samples",
        device=kinds & 0xFF,
        name=coded(codes, names),
        time_ns=rows["timestamp"],
        value=nullable(values, ~np.isnan(values)),
        unit=coded(codes, units),
    )


def _clock(export: Rows, out: Output) -> None:
    origins = (session.get("utcEpochNs") for session in export.listed("TARGET_INFO_SESSION_START_TIME"))
    hosts = (row.get("value") for row in export.listed("TARGET_INFO_SYSTEM_ENV") if row.get("name") == "Hostname")
    out.set_clock(next((origin for origin in origins if isinstance(origin, int)), None), next(hosts, None))


def _mpi_ranks(export: Rows, out: Output) -> None:
    rows = export.fetch("globalTid", "rank")
    out.process_ranks(process_id=_thread(rows)["process_id"], rank=rows["rank"], origin="MPI")


def _devices(export: Rows, out: Output) -> None:
    for gpu in export.listed(export.part.table):
        out.devices(
            device=gpu.get("id"),
            name=gpu.get("name"),
            arch=(gpu.get("computeMajor") and f"sm_{gpu['computeMajor']}{gpu.get('computeMinor') or 0}") or None,
            sm_count=gpu.get("smCount"),
            memory_bytes=gpu.get("totalMemory"),
            bandwidth_bytes_per_s=gpu.get("memoryBandwidth"),
            clock_hz=gpu.get("clockRate"),
        )


_TABLES: dict[str, Callable[[Rows, Output], None]] = {
    f"{_PREFIX}KERNEL": _kernels,
    f"{_PREFIX}RUNTIME": _calls,
    f"{_PREFIX}DRIVER": _calls,
    f"{_PREFIX}MEMCPY": _copies,
    f"{_PREFIX}MEMSET": _copies,
    f"{_PREFIX}GRAPH_TRACE": _graphs,
    f"{_PREFIX}SYNCHRONIZATION": _synchronizations,
    f"{_PREFIX}CUDA_EVENT": _event_records,
    f"{_PREFIX}OVERHEAD": _overhead,
    "PROFILER_OVERHEAD": _overhead,
    "ThreadNames": _threads,
    "NVTX_EVENTS": _ranges,
    "GPU_METRICS": _samples,
    "TARGET_INFO_GPU": _devices,
    "MPI_RANKS": _mpi_ranks,
}


def _without_suffix(table: str) -> str:
    return _VERSIONED.sub("", table)


def chosen_tables(filled: Iterable[str]) -> list[str]:
    """Which of the tables with rows to read. Of `NVTX_EVENTS` and `NVTX_EVENTS_V2`, the newer stands for both."""
    newest = {_without_suffix(table): table for table in sorted(filled, key=lambda table: (len(table), table))}
    return [newest[table] for table in _TABLES if table in newest]


def is_known(table: str) -> bool:
    return _without_suffix(table) in _TABLES


def is_read_whole(table: str) -> bool:
    return table.startswith("TARGET_INFO_")


def read_events(export: Rows, out: Output) -> None:
    _TABLES[_without_suffix(export.part.table)](export, out)
    if export.part.is_first:
        _clock(export, out)
        _say_what_is_left_out(export, out)


def _say_what_is_left_out(export: Rows, out: Output) -> None:
    tables, counts = export.tables(), {}
    for events, pattern in _LEFT_OUT.items():
        counts[events] = sum(export.count(table) for table in tables if re.fullmatch(pattern, _without_suffix(table)))
    if any(_VERSIONED.search(table) for table in tables):
        known = {table: count for table in tables if is_known(table) and (count := export.count(table))}
        counts |= {f"the older table {table}": known[table] for table in sorted(known.keys() - chosen_tables(known))}
    if found := [f"{events} ({count:,})" for events, count in counts.items() if count]:
        out.problem(f"left out {', '.join(found)}; Nsight Systems shows them", severity="warning")
