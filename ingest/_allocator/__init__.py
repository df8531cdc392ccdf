"""Snapshots of PyTorch's caching allocator."""

from warphouse.ingest import Tool

TOOL = Tool("allocator", "PyTorch allocator snapshot", priority=65, has_clock=False)
VERSION = 1  # Of its readers. Raise it when one of them gives other rows for the same bytes.
