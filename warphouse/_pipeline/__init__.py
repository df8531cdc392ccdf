"""Ingest from end to end: find files, read them on every core, commit what was read."""
