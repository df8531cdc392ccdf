"""Writers of small profiles in each tool's format, and shorthands for reading results."""

import csv
import io
import json
import re
import sqlite3
from collections import defaultdict
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from unittest.mock import patch

import zstandard
from lending import Lender

from warphouse import FileResult, Warehouse
from warphouse._sql import catalog
from warphouse.errors import ReadError

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "examples"
CAPTURES = ROOT / "tests" / "captures"
HOSTILE = "</script><img src=x onerror=window.hit=1>{{7*7}}'\"&<!--"


def unpacked(path):
    return zstandard.decompress(path.read_bytes())


class Finished(Warehouse):
    """A warehouse that its tests only read. Connections to it in this process share one open database.

    On a few rows, more than one thread only adds work.
    """

    def __init__(self, wh, threads=1):
        super().__init__(wh._backend.location)
        self._lender = Lender(self, threads)


def of_scenarios(folder, *scenarios):
    """A finished warehouse with a run for each function, which writes the run's files and gives it its name."""
    for scenario in scenarios:
        scenario(folder / "runs" / scenario.__name__)
    wh = Warehouse(folder / "warehouse")
    wh.ingest(*(folder / "runs").iterdir())
    return Finished(wh)


def rows(wh, sql, **parameters):
    with wh._connect() as connection:
        return connection.execute(sql, parameters or None).fetchall()


def column(wh, sql, **parameters):
    return [row[0] for row in rows(wh, sql, **parameters)]


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)  # ext4 flushes a file that is overwritten in place.
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


@dataclass
class K:
    """A kernel launch."""

    name: str = "k"
    start: int | None = None
    ns: int = 1000
    grid: int = 1
    block: int = 128
    device: int = 0
    stream: int = 7
    registers: int = 32
    shared: int = 0
    call: int | None = None  # When the host launched it.
    thread: int = 1
    build: str = "h0"
    trial: bool = False
    args: dict = field(default_factory=dict)
    metrics: dict = field(default_factory=dict)


def timed(kernels):
    """Each kernel with its start: 100 ns after the one before, unless it has its own."""
    reached = 10_000
    for kernel in kernels:
        start = reached + 100 if kernel.start is None else kernel.start
        reached = start + kernel.ns
        yield kernel, start


def nsys(path, kernels, ranges=(), pid=42, script=""):
    """`ranges` are (name, start, end, thread)."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    names = {
        name: index for index, name in enumerate(dict.fromkeys(["cudaLaunchKernel_v7000", *(k.name for k in kernels)]))
    }
    process = 1 << 48 | pid << 24
    with closing(sqlite3.connect(path)) as db:
        db.executescript("""PRAGMA synchronous = OFF; BEGIN;
            CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value TEXT);
            CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (start, end, deviceId, streamId, correlationId, globalPid,
                demangledName, registersPerThread, gridX, gridY, gridZ, blockX, blockY, blockZ, staticSharedMemory,
                dynamicSharedMemory);
            CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME (start, end, globalTid, correlationId, nameId);
            CREATE TABLE NVTX_EVENTS (start, end, eventType, text, globalTid, textId); COMMIT;""")
        db.executemany("INSERT INTO StringIds VALUES (?, ?)", [(index, name) for name, index in names.items()])
        for number, (k, start) in enumerate(timed(kernels), 1):
            values = (
                start,
                start + k.ns,
                k.device,
                k.stream,
                number,
                process,
                names[k.name],
                k.registers,
                k.grid,
                k.block,
                k.shared,
            )
            db.execute("INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES (?,?,?,?,?,?,?,?,?,1,1,?,1,1,0,?)", values)
            call = start - 50 if k.call is None else k.call
            db.execute(
                "INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES (?,?,?,?,0)",
                (call, call + 10, process | k.thread, number),
            )
        for name, start, end, thread in ranges:
            db.execute("INSERT INTO NVTX_EVENTS VALUES (?,?,59,?,?,NULL)", (start, end, name, process | thread))
        db.commit()
        db.executescript(script)
    return path


def quoted(table):
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL, lineterminator="\n").writerows(table)
    return text.getvalue()


NCU_HEADER = ["ID", "Process ID", "Kernel Name", "Stream", "Block Size", "Grid Size", "Device", "CC"]
METRIC_HEADER = ["Section Name", "Metric Name", "Metric Unit", "Metric Value"]


def _identity(number, k, pid):
    return [number, pid, k.name, k.stream, f"({k.block}, 1, 1)", f"({k.grid}, 1, 1)", k.device, "9.0"]


def ncu_raw(path, kernels, pid=7):
    names = list(dict.fromkeys(name for k in kernels for name in k.metrics))
    header = [*NCU_HEADER, "gpu__time_duration.sum", "launch__registers_per_thread", *names]
    units = [*[""] * len(NCU_HEADER), "ns", "register/thread", *("%" * ("pct" in name) for name in names)]
    body = [
        [*_identity(i, k, pid), k.ns, k.registers, *(k.metrics.get(n, "") for n in names)]
        for i, k in enumerate(kernels)
    ]
    return write(path, quoted([header, units, *body]))


def details_text(metrics, kernels=None, pid=7):
    """`metrics` are (label, unit, value), the same for every launch."""
    body = [[*_identity(i, k, pid), "Section", *metric] for i, k in enumerate(kernels or [K()]) for metric in metrics]
    return quoted([NCU_HEADER + METRIC_HEADER, *body])


def microseconds(ns):
    return f"{ns // 1000}.{ns % 1000:03}" if ns >= 0 else str(ns / 1000)


def torch_text(kernels, ranges=(), rank=None, operators=()):
    def event(category, name, start, ns, pid, tid, **args):
        head = json.dumps({"ph": "X", "cat": category, "name": name, "pid": pid, "tid": tid})[:-1]
        return f'{head}, "ts": {microseconds(start)}, "dur": {microseconds(ns)}, "args": {json.dumps(args)}}}'

    events = [event("user_annotation", name, start, end - start, 42, thread) for name, start, end, thread in ranges]
    events += [event("cpu_op", name, start, end - start, 42, thread) for name, start, end, thread in operators]
    for number, (k, start) in enumerate(timed(kernels), 1):
        events.append(
            event(
                "cuda_runtime",
                "cudaLaunchKernel",
                start - 50 if k.call is None else k.call,
                10,
                42,
                k.thread,
                correlation=number,
            )
        )
        sizes = {
            "grid": [k.grid, 1, 1],
            "block": [k.block, 1, 1],
            "registers per thread": k.registers,
            "shared memory": k.shared,
        }
        events.append(
            event(
                "kernel",
                k.name,
                start,
                k.ns,
                k.device,
                k.stream,
                device=k.device,
                stream=k.stream,
                correlation=number,
                **sizes,
            )
        )
    distributed = "" if rank is None else f'"distributedInfo": {{"rank": {rank}}}, '
    return f'{{"schemaVersion": 1, {distributed}"traceEvents": [\n' + ",\n".join(events) + "\n]}\n"


def torch(path, *arguments, **options):
    return write(path, torch_text(*arguments, **options))


def proton_text(kernels):
    streams = {}
    for k, start in timed(kernels):
        event = {"args": {"call_stack": ["ROOT", "step", k.name]}, "cat": "kernel", "dur": k.ns / 1000, "name": k.name}
        streams.setdefault(k.stream, []).append(event | {"ph": "X", "tid": k.stream, "ts": start / 1000})
    return "".join(json.dumps({"displayTimeUnit": "us", "traceEvents": events}) + "\n" for events in streams.values())


def triton_text(kernels, builds=()):
    """`builds` are the payloads of compilation events."""
    events = [{"event_type": "compilation", "pid": 5, "stack": [], "payload": payload} for payload in builds]
    for k in kernels:
        frame = (
            {"filename": "/triton/runtime/autotuner.py", "name": "_bench"}
            if k.trial
            else {"filename": "a.py", "name": "f"}
        )
        metadata = {"hash": k.build, "num_warps": k.block // 32, "shared": k.shared, "name": k.name, "num_stages": 3}
        event = {"event_type": "launch", "pid": 5, "name": k.name, "stream": 0, "grid": [k.grid], "stack": [frame]}
        events.append(event | {"compilation_metadata": metadata, "extracted_args": k.args})
    return "".join(json.dumps(event) + "\n" for event in events)


def triton(path, *arguments, **options):
    return write(path, triton_text(*arguments, **options))


def listing_text(name, instructions, arch="sm_90"):
    lines = [
        f"        /*{16 * i:04x}*/    {text} ;   /* 0x0000000000007918 */"
        for i, text in enumerate([*instructions, "NOP"])
    ]
    return f"\tcode for {arch}\n\t\tFunction : {name}\n" + "\n".join(lines) + "\n\t\t..........\n"


def code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)


@contextmanager
def derive_little():
    """Builds only the first derivation. That is enough for a test of storage, and several times as quick."""
    from warphouse._derive import building, registry

    registry.macros_called()  # It is cached, and later tests need the macros of every derivation.
    few = registry.DERIVATIONS[:1]
    registry.versioned_names.cache_clear()
    try:
        with patch.object(registry, "DERIVATIONS", few), patch.object(building, "DERIVATIONS", few):
            yield
    finally:
        registry.versioned_names.cache_clear()


@contextmanager
def derive_nothing():
    """Enough for a test that reads only facts. The first command that writes afterwards derives everything."""
    with patch("warphouse._derive.current._build", return_value=[]):
        yield


@contextmanager
def published_once(wh):
    """For a set-up of several commands. It derives the tables and writes the catalog only after the last one."""
    with patch.object(catalog, "publish"):
        yield
    log = wh._log()
    log.refresh()
    catalog.publish(log)


def read_alone(path):
    """The rows that one file gives, without a warehouse around it. Raises ReadError if it is refused."""
    from warphouse._pipeline import discovery, survey, tasks

    surveyed = survey.survey(discovery.discover([str(path)], "r", {}, None)[0], None)
    if isinstance(surveyed, FileResult):
        raise ReadError(surveyed.message)
    read = tasks.load(tasks.Job(surveyed.numbered(1), surveyed.reading, None, False, 1 << 24), None)
    return defaultdict(
        list, {table: [row for piece in pieces for row in piece.to_pylist()] for table, pieces in read.small.items()}
    )
