"""Runs a command under each profiler. Only the standard library may be imported: a GPU host may have no more."""
