"""What a query's `-- needs:` line can name: the rows that show a run has it, and the capture that supplies it."""

from typing import NamedTuple


class Need(NamedTuple):
    what: str
    rows: str
    remedy: str


_NSYS = "Capture with `nsys profile -t cuda,nvtx --export sqlite COMMAND`, or with the PyTorch profiler"

NEEDS = {
    "launches": Need("kernel launches", "FROM _sources WHERE launch_count > 0", _NSYS),
}
