"""Files of profilers that no reader takes, and how to get one that a reader does."""

import re
from typing import BinaryIO

from warphouse.ingest._text.decoding import read_head

_HEAD_BYTES = 1 << 20
_SQLITE = rb"\ASQLite format 3\0"
_NEXT_CELL = rb"""["']?[ \t,;|]+["']?"""  # In a CSV, a spreadsheet's copy of it, or a text table.
_NSYS = "`nsys profile -t cuda,nvtx --export sqlite COMMAND`"
_CHROME_TRACE = "`profiler.export_chrome_trace('trace.json')`"

# Each pattern matches what the tool writes, and not its mere name in a script or a note.
_KNOWN = (
    (
        _SQLITE + rb"(?s:.*)\bCUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL\b",
        f"it is a database of nvprof or the Visual Profiler, which is not read. Profile with {_NSYS}",
    ),
    (
        rb"==\d+== (?:NVPROF is profiling|Profiling result:|Metric result:|Event result:)"
        rb"|Time\(%\)" + _NEXT_CELL.join([b"", b"Time", b"Calls", b"Avg", b"Min", b"Max", b"Name"]),
        f"it is the output of nvprof, which is not read. Profile with {_NSYS}, or with `ncu --csv COMMAND` for metrics",
    ),
    (
        _NEXT_CELL.join([b"Start", b"Duration", b"Grid (?:X|Size)"]),
        f"it is a GPU trace of nvprof, which is not read. Profile with {_NSYS}",
    ),
    (
        _NEXT_CELL.join([b"Invocations", b"Metric Name", b"Metric Description"]),
        "it is a table of nvprof's metrics, which is not read. Profile with `ncu --csv COMMAND`",
    ),
    (
        _NEXT_CELL.join([b"Name", b"Self CPU (?:total )?%", b"Self CPU"]),
        "it is the table of PyTorch's key_averages(), which has no launches and counts a kernel's time under its "
        f"operator too. Save the profile with {_CHROME_TRACE}",
    ),
    (
        rb"\A\x80[\x02-\x05][\x95c}\]]",
        "it is a pickle, but no snapshot of PyTorch's allocator. Nothing was run. Save one with "
        "`torch.cuda.memory._dump_snapshot(PATH)`",
    ),
)
_PATTERNS = [(re.compile(pattern, re.IGNORECASE), advice) for pattern, advice in _KNOWN]

_PERFETTO = (
    "it is a Perfetto protobuf trace, which is not read. Ingest the profiler's own file: from rocprofv3, that of "
    "`--output-format rocpd`, `csv` or `json`; from JAX, the .xplane.pb"
)
_VARINT = rb"[\x80-\xff]{0,9}[\x00-\x7f]"
_PACKET = re.compile(rb"\n(" + _VARINT + rb")")
_SEQUENCE_ID = re.compile(rb"\x50" + _VARINT)  # Field 10 of a packet, which says who wrote it.
_CONTROL_CODE = re.compile(rb"[\x00-\x08]")
_PACKETS_CHECKED = 3

# How the CSV headers of Nsight Compute, Nsight Systems and AMD's profilers begin.
_HEADER_OPENING = re.compile(
    rb'"?(?:ID"?,"?Process|Process ID"?,"?Process|(?:Start|Time) ?\((?:%|[num]?s)\),|Kind"?,"?(?:Agent|Direction)'
    rb'|Domain"?,"?Function|(?:Correlation|Dispatch|GPU|Node)_I[Dd]"?,|Index"?,"?KernelName|Name"?,"?Calls)'
)


def ends_in_header(text: bytes) -> bool:
    """Whether a file stops within a profiler's header row, too early for its reader to know it."""
    return bool(_HEADER_OPENING.match(text, text.rfind(b"\n") + 1))


def _is_perfetto(head: bytes) -> bool:
    """It has no magic number. It is a chain of packets, each in field 1 of the trace."""
    end = 0
    for _ in range(_PACKETS_CHECKED):
        packet = _PACKET.match(head, end)
        if not packet:
            return False
        length = sum((byte & 0x7F) << (7 * index) for index, byte in enumerate(packet[1]))
        end = min(packet.end() + length, len(head))
    return bool(_SEQUENCE_ID.search(head, 0, end) and _CONTROL_CODE.search(head, 0, end))


def advice(stream: BinaryIO) -> str | None:
    """What a file is and what to ingest instead, if it is a known one. Ask only once every reader has declined it."""
    stream.seek(0)
    head = read_head(stream, _HEAD_BYTES)
    if _is_perfetto(head):
        return _PERFETTO
    return next((message for pattern, message in _PATTERNS if pattern.search(head)), None)
