"""Writes a script that repeats one Triton launch. Text from a log is parsed, never run."""
