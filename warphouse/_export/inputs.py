"""tensor_input.npz and sass_modality.npz, from a timeline's rows."""

from typing import NamedTuple

import numpy as np

from warphouse._export import arrays
from warphouse._export.batches import Binned
from warphouse._export.npz import Arrays, objects
from warphouse._export.session import Session
from warphouse.errors import UsageError
from warphouse.schema._definitions import views

SASS_TABLE_VERSION = 1


class Channel(NamedTuple):
    kind: str
    source: str | None  # The first of its sources.


def define_channels(session: Session, sql: str) -> dict[str, Channel]:
    session.run(
        "CREATE OR REPLACE TEMP TABLE channels AS SELECT row_number() OVER () AS place, name::VARCHAR AS name, kind, source, "
        f"divisor::DOUBLE AS divisor FROM ({sql.strip().removesuffix(';')}\n)"
    )
    wrong = "name IS NULL OR NOT coalesce(kind IN ('metric', 'sample', 'sass') AND divisor <> 0, false)"
    if session.rows(
        f"FROM channels WHERE {wrong} OR kind <> (SELECT min(kind) FROM channels c WHERE c.name = channels.name)"
    ):
        raise UsageError(
            "each channel needs a name, one kind (metric, sample or sass), a source and a divisor that is not 0"
        )
    listed = session.rows(
        "SELECT name, min(kind) AS kind, arg_min(source, place) AS source FROM channels GROUP BY name ORDER BY min(place)"
    )
    return {row["name"]: Channel(row["kind"], row["source"]) for row in listed}


def time_edges(binned: Binned) -> np.typing.NDArray[np.int64]:
    return np.append(binned.edges["start_ns"].to_numpy(), binned.edges["end_ns"][-1].as_py())


def input_arrays(binned: Binned, channels: list[str]) -> Arrays:
    cells, launches, bins = binned.cells, binned.launches, binned.edges.num_rows
    dense = arrays.pivot(
        cells, {"name": channels, "bin": range(bins)}, arrays.matrix(cells, ["value", "provenance"], {}, 0), 0
    )
    numbers = arrays.matrix(launches, ["start_ns", "end_ns", "function_index"], {}, -1, "int64").values
    return {
        "counter_names": arrays.labels(channels),
        "data": np.ascontiguousarray(dense.values[..., 0]),
        "data_mask": np.ascontiguousarray(dense.mask[..., 0]),
        "data_provenance": dense.values[..., 1].astype(np.uint8),
        "time_edges_ns": time_edges(binned),
        "kernels": np.ascontiguousarray(numbers[:, :2]),
        "kernel_names": arrays.labels(launches["kernel_name"].to_pylist()),
        "kernel_function_index": np.ascontiguousarray(numbers[:, 2]),
    }


def sass_arrays(binned: Binned) -> Arrays:
    columns = [column.name for column in views()["sass_matrix"].columns[3:]]
    names, rows = binned.functions["kernel_name"].to_pylist(), binned.instructions
    values = arrays.matrix(rows, columns, {}, 0).values
    ends = np.searchsorted(rows["function_index"].to_numpy(), np.arange(len(names) + 1))
    return {
        "matrices": objects([values[ends[index] : ends[index + 1]].copy() for index in range(len(names))]),
        "kernel_names": arrays.labels(names),
        "column_names": arrays.labels(columns),
        "table_version": np.array(SASS_TABLE_VERSION),
        "function_ids": np.array(binned.functions["function_id"].to_pylist(), np.int64),
    }
