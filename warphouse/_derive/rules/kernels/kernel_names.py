"""Gives each name its kernel's label, which no other kernel of the run has."""

import pyarrow as pa
from duckdb import DuckDBPyConnection

from warphouse._wording.short_names import distinct_labels

_SPELLINGS = "SELECT run, list(kernel_id), list(kernel_name) FROM labelled_spellings GROUP BY run"


def build(connection: DuckDBPyConnection) -> pa.Table:
    label_of: dict[tuple[str, int], str] = {}
    for run, kernel_ids, spellings in connection.execute(_SPELLINGS).fetchall():
        labels = distinct_labels(spellings)
        for kernel_id, spelling in zip(kernel_ids, spellings, strict=True):
            label_of[run, kernel_id] = labels[spelling]
    names = connection.sql("FROM identified_names").to_arrow_table()
    kernels = zip(names["run"].to_pylist(), names["kernel_id"].to_pylist(), strict=True)
    return names.append_column("kernel_label", pa.array([label_of.get(kernel) for kernel in kernels], pa.string()))
