"""Readers of profiler files. They know files, not storage. The names here are what an outside reader needs."""

from warphouse.ingest._input import Input, Span
from warphouse.ingest._output import Output
from warphouse.ingest._reader import Reader

__all__ = ["Input", "Output", "Reader", "Span"]
