"""The PyTorch profiler's Chrome trace."""

from collections import defaultdict

from warphouse.ingest import Input, Output, Reader, Span
from warphouse.ingest._text.json import has_key
from warphouse.ingest._text.trace_events import EventReader, add_clock, is_trace, split_events
from warphouse.ingest._torch import TOOL, VERSION, gpu, host, job
from warphouse.ingest._torch.events import Event, merged_ranks

_OWN_KEYS = ("schemaVersion", "deviceProperties", "correlation")
_OWN_CATEGORIES = rb'"(?:cpu_op|user_annotation|python_function|cuda_runtime|xpu_runtime|Kernel|Operator)"'
_KINDS = {
    "kernel": "kernel",
    "Kernel": "kernel",
    "cuda_runtime": "call",
    "cuda_driver": "call",
    "xpu_runtime": "call",
    "xpu_driver": "call",
    "privateuse1_runtime": "call",
    "privateuse1_driver": "call",
    "Runtime": "call",
    "cpu_op": "operator",
    "Operator": "operator",
    "user_annotation": "range",
    "gpu_memcpy": "copy",
    "gpu_memset": "copy",
    "Memcpy": "copy",
    "Memset": "copy",
    "python_function": "python",
    "cuda_sync": "synchronization",
    "overhead": "overhead",
}
# These repeat what is kept, or only mark the span of the trace.
_REDUNDANT = ("gpu_user_annotation", "external_correlation", "Trace")
_MERGED = (
    "it is merged from several ranks, so launches whose process is unclear have no rank and no ranges. "
    "If the run has each rank's own trace, those count in its place"
)


def _by_kind(reader: EventReader[Event]) -> defaultdict[str | None, list[Event]]:
    kinds: defaultdict[str | None, list[Event]] = defaultdict(list)
    for _, events in reader:
        for event in events:
            if event.name == "[memory]":  # An instant from Kineto, and a complete event from the Python exporter.
                kinds["memory"].append(event)
            elif event.name == "[OutOfMemory]":
                kinds["failure"].append(event)
            elif event.ph == "X":
                kinds[_KINDS.get(event.cat or "")].append(event)
            elif event.name == "thread_name":
                kinds["thread"].append(event)
        kinds["last"] = events[-1:] or kinds["last"]  # Of any phase, since a part may hold only flow arrows.
    return kinds


def _is_merged(kinds: dict[str | None, list[Event]]) -> bool:
    """PyTorch profiles one process, and labels none with a rank."""
    if len({event.pid for event in kinds["call"]}) > 1:
        return True
    return any(merged_ranks(events[-1:]) for events in kinds.values())


class TorchTrace(Reader):
    format = "torch-trace"
    tool = TOOL
    version = VERSION

    def recognises(self, head: bytes) -> bool:
        if not is_trace(head):
            return False
        return any(has_key(head, key) for key in _OWN_KEYS) or has_key(head, "cat", _OWN_CATEGORIES)

    def split(self, file: Input) -> list[Span]:
        return split_events(file)

    def read(self, file: Input, part: Span, out: Output) -> None:
        reader = EventReader(Event, file, part, out)
        kinds = _by_kind(reader)
        if is_merged := _is_merged(kinds):
            out.problem(_MERGED, severity="warning")
        if part.end >= file.size:
            job.add_job(file, is_merged, out)
            job.add_devices(file, out)
            add_clock(file, out)
        if kinds["kernel"]:
            gpu.add_kernels(kinds["kernel"], part.start, reader, out)
            job.add_labelled_ranks(kinds["kernel"], out)
        gpu.add_calls(kinds["call"], reader, out)
        gpu.add_copies(kinds["copy"], reader, out)
        gpu.add_synchronizations(kinds["synchronization"], reader, out)
        host.add_ranges(kinds["range"], kinds["operator"], reader, out)
        host.add_python_calls(kinds["python"], reader, out)
        host.add_memory(kinds["memory"], part.start, reader, out)
        if kinds["failure"]:
            host.add_failures(kinds["failure"], reader, out)
        host.add_overhead(kinds["overhead"], reader, out)
        host.add_threads(kinds["thread"], reader, out)
        for category in sorted({event.cat or "" for event in kinds[None]}.difference(_REDUNDANT)):
            what = f"of the category {category[:60]}" if category else "without a category"
            out.problem(f"events {what} are left out", severity="warning")


READERS = [TorchTrace()]
