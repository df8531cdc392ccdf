"""What the CUDA compiler writes: PTX, cubins and SASS listings."""

from warphouse.ingest import Tool

TOOL = Tool("compiler", "CUDA compiler", priority=70, has_clock=False)
VERSION = 5  # Of its readers. Raise it when one of them gives other rows for the same bytes.
