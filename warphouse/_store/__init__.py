"""Immutable Parquet files under one commit log, and the DuckDB catalog that is derived from them."""
