"""What `warphouse trial` and the sweeps of `reproduce` measure."""

from warphouse.ingest import Tool

TOOL = Tool("trial", "warphouse trial", priority=35, has_clock=False)
VERSION = 1  # Of its readers. Raise it when one of them gives other rows for the same bytes.
