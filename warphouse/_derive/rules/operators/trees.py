"""Makes each source's tree of operators and its Python stacks, and finds where in them each launch was made."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection

from warphouse._derive.rules.common.lanes import run_file, split
from warphouse._derive.rules.operators import python_stacks
from warphouse._derive.rules.operators.nests import Process
from warphouse.ingest._arrays import MISSING, Integers, distinct_rows, flat, integers, nullable
from warphouse.ingest._launches.nesting import outer_first
from warphouse.schema._arrow import arrow_schema, coded
from warphouse.schema._arrow import build as build_table

_TABLES = ("_operators", "_stacks", "_stack_spans", "_call_sites")
_PIECE_ROWS = 1 << 17
_DESCRIBED = """SELECT source_id, list(process_id ORDER BY process_id) FROM described JOIN units USING (source_id)
    GROUP BY run, source_id ORDER BY run, source_id"""
_FRAMES = "SELECT thread_id, start_ns, duration_ns, name FROM python_calls"
_CALLS = "SELECT thread_id, start_ns, correlation_id, launches, kernel_ns FROM launching_calls"

Columns = dict[str, Any]


def build(connection: DuckDBPyConnection) -> Iterator[dict[str, pa.Table]]:
    yield {table: arrow_schema(table).empty_table() for table in _TABLES}
    sources = connection.execute(_DESCRIBED).fetchall()
    if sources:
        for step in ("operator_texts", "launching_calls"):
            run_file(connection, Path(__file__).with_name(f"{step}.sql"))
    for source_id, process_ids in sources:
        for table, columns in _of_source(connection, source_id, process_ids):
            yield {table: build_table(arrow_schema(table), columns | {"source_id": source_id})}


def _of_source(
    connection: DuckDBPyConnection, source_id: int, process_ids: list[int | None]
) -> Iterator[tuple[str, Columns]]:
    def rows(query: str, condition: str = "true") -> pa.Table:
        return connection.sql(f"{query} WHERE source_id = {source_id} AND {condition}").to_arrow_table()

    texts = rows("FROM operator_texts").combine_chunks()
    operators = _numbered(rows("SELECT * EXCLUDE (source_id) FROM listed_operators"), source_id, texts)
    by_process, none = split(operators, "process_id"), operators.schema.empty_table()
    stacks: dict[int, python_stacks.Stack] = {}
    for process_id in process_ids:
        own = f"process_id IS NOT DISTINCT FROM {'NULL' if process_id is None else process_id}"
        operators = by_process.get(process_id, none)
        process = Process(operators, rows(_FRAMES, f"{own} AND start_ns IS NOT NULL"), stacks)
        tree = _Tree(process, operators, texts)
        for table, columns in tree.results(rows(_CALLS, own), python_stacks.as_table(stacks)):
            yield table, columns | {"process_id": process_id}
    found = python_stacks.as_table(stacks)
    yield "_stacks", {name: found[name] for name in found.column_names}


def _numbered(listed: pa.Table, source_id: int, texts: pa.Table) -> pa.Table:
    """In order of start, with their ids. Of operators with equal times, the file lists the outer one first."""
    starts = integers(listed["start_ns"])
    order = outer_first(starts, starts + integers(listed["duration_ns"], -1))
    text_rows = pc.index_in(listed["text_id"], flat(texts["text_id"]))
    ordered = listed.drop_columns("text_id").append_column("text_row", text_rows).take(order)
    return ordered.append_column("operator_id", pa.array(np.arange(len(order)) + source_id + 1))


def _known(values: Integers) -> pa.Array:
    return nullable(values, values != MISSING)


class _Tree:
    """The rows to store for one process."""

    def __init__(self, process: Process, operators: pa.Table, texts: pa.Table) -> None:
        self._process, self._operators, self._texts = process, operators, texts
        self._ids = np.append(integers(operators["operator_id"]), MISSING)
        self._text_rows = np.append(integers(operators["text_row"]), -1)
        # What each operator launched itself, and how many of its calls have a time for that.
        self._launches, self._kernel_ns, self._timed = np.zeros((3, len(self._ids)), np.int64)

    def results(self, calls: pa.Table, stacks: pa.Table) -> Iterator[tuple[str, Columns]]:
        for thread, spans in self._process.frames.items():
            times = {"start_ns": spans.starts, "duration_ns": spans.ends - spans.starts}
            yield "_stack_spans", {"thread_id": thread, "stack_id": self._process.frame_stacks[thread], **times}
        for thread, own_calls in split(calls, "thread_id").items():
            yield "_call_sites", self._sites(thread, own_calls, stacks)
        for first in range(0, len(self._operators), _PIECE_ROWS):
            yield "_operators", self._described(slice(first, min(first + _PIECE_ROWS, len(self._operators))))

    def _text(self, column: str, indices: Integers | slice) -> pa.Array:
        rows = self._text_rows[indices]
        codes, firsts = distinct_rows(rows)
        return coded(codes, flat(self._texts[column]).take(nullable(rows[firsts], rows[firsts] >= 0)))

    def _sites(self, thread: int, calls: pa.Table, stacks: pa.Table) -> Columns:
        """Also counts each call's launches for its operator."""
        indices, stack_ids = self._process.sites(thread, integers(calls["start_ns"]))
        np.add.at(self._launches, indices, integers(calls["launches"], 0))
        np.add.at(self._kernel_ns, indices, integers(calls["kernel_ns"], 0))
        np.add.at(self._timed, indices, integers(pc.is_valid(calls["kernel_ns"])))
        is_inside = indices >= 0
        return {
            "correlation_id": calls["correlation_id"],
            "operator_id": _known(self._ids[indices]),
            "operator_name": self._text("name", indices),
            "is_backward": pa.array(self._process.is_backward[indices], mask=~is_inside),
            "work_id": self._texts["work_id"].take(nullable(self._text_rows[indices], is_inside)),
            "stack_id": _known(stack_ids),
            "place_id": stacks["place_id"].take(pc.index_in(stack_ids, flat(stacks["stack_id"]))),
        }

    def _described(self, piece: slice) -> Columns:
        process, launches = self._process, self._launches[piece]
        given = ("operator_id", "start_ns", "duration_ns", "thread_id", "sequence_number")
        return {
            **{name: self._operators[name][piece] for name in given},
            **{name: self._text(name, piece) for name in ("name", "arguments", "details")},
            "parent_id": _known(self._ids[process.parents[piece]]),
            "is_backward": process.is_backward[piece],
            "forward_id": _known(self._ids[process.forwards[piece]]),
            "stack_id": _known(process.stack_ids[piece]),
            "launches": launches,
            "kernel_ns": nullable(self._kernel_ns[piece], (launches == 0) | (self._timed[piece] > 0)),
        }
