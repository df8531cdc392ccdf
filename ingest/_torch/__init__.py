"""The PyTorch profiler."""

from warphouse.ingest import Tool

TOOL = Tool("torch", "PyTorch profiler", priority=20, adds=("operators",))
VERSION = 8  # Of its readers. Raise it when one of them gives other rows for the same bytes.
