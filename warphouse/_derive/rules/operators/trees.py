"""Makes each source's tree of operators and its Python stacks, and finds where in them each launch was made."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection

from warphouse._derive.rules.common.lanes import STRETCH_ROWS, run_file, split, stretches
from warphouse._derive.rules.operators import python_stacks
from warphouse._derive.rules.operators.nests import Frames, Indices, Process
from warphouse._intervals.arrays import distinct_rows, flat, integers, known, nullable
from warphouse._intervals.nesting import outer_first
from warphouse.schema._arrow import arrow_schema, coded
from warphouse.schema._arrow import build as build_table

_TABLES = ("_operators", "_operator_arguments", "_stacks", "_stack_spans", "_call_sites")
_DESCRIBED = """SELECT source_id, list(process_id ORDER BY process_id) FROM described JOIN units USING (source_id)
    GROUP BY run, source_id ORDER BY run, source_id"""
# There may be millions, so they hold no text.
_OPERATORS = """SELECT source_id, process_id, thread_id, start_ns, duration_ns, sequence_number, is_backward,
    hash(name, arguments, details) AS text_id FROM ranges
    WHERE kind = 'operator' AND start_ns IS NOT NULL AND NOT _is_annotation(name)"""
_FRAMES = (
    "SELECT source_id, process_id, thread_id, start_ns, duration_ns, name FROM python_calls WHERE start_ns IS NOT NULL"
)
_CALLS = "SELECT source_id, process_id, thread_id, start_ns, correlation_id, launches, kernel_ns FROM launching_calls"

Columns = dict[str, Any]
Parted = defaultdict[int | None, pa.Table]  # Rows by their source or their process.


def build(connection: DuckDBPyConnection) -> Iterator[dict[str, pa.Table]]:
    yield {table: arrow_schema(table).empty_table() for table in _TABLES}
    sources = connection.execute(_DESCRIBED).fetchall()
    if not sources:
        return
    for stage in ("operator_texts", "launching_calls"):
        run_file(connection, Path(__file__).with_name(f"{stage}.sql"))

    def pieces(query: str) -> pa.RecordBatchReader:
        return connection.sql(query).to_arrow_reader(STRETCH_ROWS)

    called = pieces("SELECT DISTINCT source_id, name, arguments FROM operator_texts").read_all()
    yield {"_operator_arguments": build_table(arrow_schema("_operator_arguments"), _columns(called))}
    # Each is read once for all the sources, since planning a statement takes longer than a small source does.
    texts = _parted(pieces("FROM operator_texts").read_all(), "source_id")
    operators = _parted(pieces(_OPERATORS).read_all(), "source_id")
    frames = _parted(_with_coded_names(pieces(_FRAMES)), "source_id")
    calls = _parted(pieces(_CALLS).read_all(), "source_id")
    for source_id, process_ids in sources:
        own_texts = texts[source_id].combine_chunks()
        by_process = _numbered(operators, source_id, own_texts)
        for table, columns in _of_source(process_ids, by_process, frames[source_id], calls[source_id], own_texts):
            yield {table: build_table(arrow_schema(table), columns | {"source_id": source_id})}


def _columns(rows: pa.Table) -> Columns:
    return dict(zip(rows.column_names, rows.columns, strict=True))


def _parted(rows: pa.Table, column: str) -> Parted:
    return defaultdict(rows.drop_columns(column).schema.empty_table, split(rows, column))


def _of_source(
    process_ids: list[int | None], operators: Parted, frames: pa.Table, calls: pa.Table, texts: pa.Table
) -> Iterator[tuple[str, Columns]]:
    frames_of, calls_of = _parted(frames, "process_id"), _parted(calls, "process_id")
    stacks: dict[int, python_stacks.Stack] = {}
    for process_id in process_ids:
        tree = _Tree(operators[process_id], Frames(frames_of[process_id], stacks), calls_of[process_id], texts)
        for table, columns in tree.results(python_stacks.as_table(stacks)):
            yield table, columns | {"process_id": process_id}
    yield "_stacks", _columns(python_stacks.as_table(stacks))


def _with_coded_names(frames: pa.RecordBatchReader) -> pa.Table:
    """The names of frames are long, and repeat."""
    place = frames.schema.get_field_index("name")
    pieces = (pa.table(piece) for piece in chain(frames, [frames.schema.empty_table()]))
    return pa.concat_tables(piece.set_column(place, "name", piece["name"].dictionary_encode()) for piece in pieces)


def _numbered(by_source: Parted, source_id: int, texts: pa.Table) -> Parted:
    """Each process's operators in order of start. Of those with equal times, the file lists the outer one first."""
    columns = _columns(by_source[source_id])
    del by_source[source_id]  # Each column is let go as soon as it has been put in order.
    columns["text_row"] = pc.index_in(columns.pop("text_id"), flat(texts["text_id"]))
    order = outer_first(
        integers(columns["start_ns"]), integers(columns["start_ns"]) + integers(columns["duration_ns"], -1)
    )
    ordered = {name: flat(columns.pop(name)).take(order) for name in list(columns)}
    operators = pa.table(ordered | {"operator_id": np.arange(len(order)) + source_id + 1})
    return _parted(operators, "process_id")


class _Tree:
    """The rows to store for one process."""

    def __init__(self, operators: pa.Table, frames: Frames, calls: pa.Table, texts: pa.Table) -> None:
        self._operators, self._frames, self._calls, self._texts = operators, frames, calls, texts
        self._process = Process(operators, frames, calls)

    def results(self, stacks: pa.Table) -> Iterator[tuple[str, Columns]]:
        frames = self._frames
        for piece in stretches(len(frames.starts)):
            times = {"start_ns": frames.starts[piece], "duration_ns": frames.durations[piece]}
            yield (
                "_stack_spans",
                {"thread_id": known(frames.threads[piece]), "stack_id": frames.stack_ids[piece], **times},
            )
        for piece in stretches(len(self._calls)):
            yield "_call_sites", self._sites(piece, stacks)
        for piece in stretches(len(self._operators)):
            yield "_operators", self._described(piece) | self._launched(piece)

    def _of(self, column: str, indices: Indices) -> pa.Array:
        return flat(self._operators[column]).take(nullable(indices, indices >= 0))

    def _text(self, column: str, text_rows: pa.Array) -> pa.Array:
        codes, firsts = distinct_rows(integers(text_rows))
        return coded(codes, flat(self._texts[column]).take(text_rows.take(firsts)))

    def _sites(self, piece: slice, stacks: pa.Table) -> Columns:
        callers, stack_ids = self._process.callers[piece], self._process.call_stacks[piece]
        text_rows = self._of("text_row", callers)
        return {
            "correlation_id": self._calls["correlation_id"][piece],
            "operator_id": self._of("operator_id", callers),
            "operator_name": self._text("name", text_rows),
            "is_backward": pa.array(self._process.is_backward[callers], mask=callers < 0),
            "work_id": self._texts["work_id"].take(text_rows),
            "stack_id": known(stack_ids),
            "place_id": stacks["place_id"].take(pc.index_in(stack_ids, flat(stacks["stack_id"]))),
        }

    def _described(self, piece: slice) -> Columns:
        process, text_rows = self._process, flat(self._operators["text_row"][piece])
        given = ("operator_id", "start_ns", "duration_ns", "thread_id", "sequence_number")
        return {
            **{name: self._operators[name][piece] for name in given},
            **{name: self._text(name, text_rows) for name in ("name", "arguments", "details")},
            "parent_id": self._of("operator_id", process.parents[piece]),
            "is_backward": process.is_backward[piece],
            "forward_id": self._of("operator_id", process.forwards[piece]),
            "stack_id": known(process.stacks(piece)),
        }

    def _launched(self, piece: slice) -> Columns:
        """What each operator launched itself. Its time is unknown if that of all its launches is."""
        callers = self._process.callers
        is_own = (callers >= piece.start) & (callers < piece.stop)
        calls, places = self._calls.select(["launches", "kernel_ns"]).filter(is_own), callers[is_own] - piece.start
        launches, kernel_ns, timed = np.zeros((3, piece.stop - piece.start), np.int64)
        np.add.at(launches, places, integers(calls["launches"], 0))
        np.add.at(kernel_ns, places, integers(calls["kernel_ns"], 0))
        np.add.at(timed, places, integers(pc.is_valid(calls["kernel_ns"])))
        return {"launches": launches, "kernel_ns": nullable(kernel_ns, (launches == 0) | (timed > 0))}
