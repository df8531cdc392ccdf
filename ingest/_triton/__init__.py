"""Triton's structured log, as tritonparse writes it."""

from warphouse.ingest import Tool

TOOL = Tool(
    "tritonparse",
    "Triton",
    priority=50,
    has_clock=False,
    adds=("builds",),
    splits_captures=True,
    exports=("tritonparse",),
)
VERSION = 4  # Of its readers. Raise it when one of them gives other rows for the same bytes.
