"""Builds each run's graph, and says where in the program each of its edges is."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection

from warphouse._derive.rules.common.lanes import split
from warphouse._intervals.arrays import MISSING, Integers, flat, integers, known, nullable
from warphouse._intervals.spans import Spans
from warphouse._model.periods import Periods
from warphouse._model.phases import Phases
from warphouse._model.replay.building import Edge, Sample, Wait, Work, build_edges
from warphouse._model.replay.graph import Role, in_order

_PAUSE_NS = 1_000_000  # A profiler does not slow the host where it records nothing for this long.
_INPUTS = {
    "work": """SELECT process, is_sampled, work_id, call_ns, coalesce(returned_ns, call_ns) AS returned_ns,
        stream_number AS stream, device, start_ns, start_ns + duration_ns AS end_ns, collective_id
        FROM work ORDER BY work_id""",
    "waits": """SELECT s.process, start_ns, start_ns + duration_ns AS end_ns, kind, device, waiting_stream,
        awaited_stream, awaited_call_ns
        FROM _waits AS w JOIN sampled AS s ON w.source_id = s.source_id AND coalesce(w.process_id = s.process_id, true)
        WHERE start_ns >= first_ns AND start_ns < last_ns AND duration_ns IS NOT NULL ORDER BY start_ns, end_ns""",
    "calls": "SELECT process, start_ns, duration_ns, name LIKE '%EventRecord%' AS is_record FROM calls ORDER BY start_ns",
    "host": "FROM host ORDER BY start_ns",
}
_NUMBER, _TEXT, _FLAG = pa.int64(), pa.string(), pa.bool_()
_EDGES = pa.schema(
    {"run": _TEXT, "wraps": _FLAG, "role_name": _TEXT}
    | dict.fromkeys(["edge", "source_node", "target_node", "role", "process", "process_key"], _NUMBER)
    | dict.fromkeys(["work_id", "start_ns", "weight_ns", "unexplained_ns"], _NUMBER)
)
_PIECES = pa.schema(
    dict.fromkeys(["run", "phase", "operator_name"], _TEXT)
    | dict.fromkeys(["edge", "time_ns", "stack_id"], _NUMBER)
    | dict.fromkeys(["is_pause", "is_loading"], _FLAG)
)


def build(connection: DuckDBPyConnection) -> Iterator[dict[str, pa.Table]]:
    yield {"edges": _EDGES.empty_table(), "pieces": _PIECES.empty_table()}
    whole = {name: connection.sql(query).to_arrow_table() for name, query in _INPUTS.items()}
    by_process = {name: split(rows, "process") for name, rows in whole.items()}
    sampled = connection.sql("FROM sampled ORDER BY rank, process").to_arrow_table()
    for run, processes in split(sampled, "run").items():
        inputs = [
            row | {name: by_process[name].get(row["process"], rows[:0]) for name, rows in whole.items()}
            for row in processes.to_pylist()
        ]
        yield from _of_run(run, inputs)


def _of_run(run: str, processes: list[dict[str, Any]]) -> Iterator[dict[str, pa.Table]]:
    edges, nodes = build_edges([_sample(each) for each in processes])
    columns = dict(zip(Edge._fields, map(pa.array, zip(*edges, strict=True)), strict=True))
    sources, targets, is_forward = (
        integers(columns["source"]),
        integers(columns["target"]),
        integers(columns["wraps"]) == 0,
    )
    numbers = in_order(sources[is_forward], targets[is_forward], nodes)
    if numbers is None:
        return
    rows = pa.table(columns | {"source_node": numbers[sources], "target_node": numbers[targets]})
    rows = rows.sort_by("target_node").append_column("edge", pa.array(np.arange(len(edges))))
    rows = rows.append_column("process_key", pa.array([each["process"] for each in processes]).take(rows["process"]))
    rows = rows.append_column("role_name", pa.array([role.name.lower() for role in Role]).take(rows["role"]))
    yield {"edges": rows.append_column("run", pa.repeat(run, len(rows))).select(_EDGES.names).cast(_EDGES)}
    for number, own in split(rows, "process").items():
        pieces = _pieces(own, processes[number])
        yield {
            "pieces": pa.table(pieces | {"run": pa.repeat(run, len(pieces["edge"]))})
            .select(_PIECES.names)
            .cast(_PIECES)
        }


def _sample(process: dict[str, Any]) -> Sample:
    streams: dict[tuple[int | None, int], int] = {}
    work, carried_ends = [], dict[int, int]()
    for row in process["work"].to_pylist():
        row["stream"] = streams.setdefault((row["device"], row["stream"]), len(streams))
        if row["is_sampled"]:
            work.append(Work._make(row[name] for name in Work._fields))
        elif row["call_ns"] is not None or row["start_ns"] <= process["first_ns"] or not work:
            carried_ends[row["stream"]] = max(carried_ends.get(row["stream"], MISSING), row["end_ns"])

    def stream_of(row: dict[str, Any], name: str) -> int | None:
        """A stream that did no work here has the code -1."""
        fitting = [code for (_, stream), code in streams.items() if stream == row[name]]
        return None if row[name] is None else streams.get((row["device"], row[name]), (fitting or [-1])[0])

    waits = [
        Wait._make((row | {name: stream_of(row, name) for name in Wait._fields[3:5]})[name] for name in Wait._fields)
        for row in process["waits"].to_pylist()
    ]
    records = process["calls"].filter(process["calls"]["is_record"])["start_ns"].to_pylist()
    return Sample(process["first_ns"], process["last_ns"], work, waits, records, carried_ends)


def _pieces(edges: pa.Table, process: dict[str, Any]) -> dict[str, Any]:
    """The host's edges, cut wherever the program's place changes, and every other edge whole."""
    operators, frames, named = (
        Spans(process["host"].filter(pc.equal(process["host"]["kind"], kind)))
        for kind in ("operator", "frame", "phase")
    )
    calls = Spans(process["calls"])
    events = np.sort(np.concatenate([calls.starts, calls.ends, operators.starts, operators.ends]))
    cuts = np.unique(np.concatenate([events, frames.starts, frames.ends, named.starts, named.ends]))
    is_host = integers(edges["role"]) == Role.HOST
    rows, times, lengths = _cut(integers(edges["host_ns"]), integers(edges["weight_ns"]), is_host, cuts)

    events = np.concatenate([[process["first_ns"]], events, [process["last_ns"]]])
    following = np.clip(np.searchsorted(events[1:-1], times, side="right") + 1, 1, len(events) - 1)
    phases = Phases(Periods("phase", named.starts, named.ends, flat(named.rows["name"])))
    codes, open_operators = phases.at(times), operators.innermost(times)
    stack_ids = operators.column_at("stack_id", open_operators)
    return {
        "edge": integers(edges["edge"])[rows],
        "time_ns": lengths,
        "phase": phases.names(codes),
        "operator_name": flat(operators.rows["name"]).take(nullable(open_operators, open_operators >= 0)),
        "stack_id": known(
            np.where(stack_ids == MISSING, frames.column_at("stack_id", frames.innermost(times)), stack_ids)
        ),
        "is_pause": is_host[rows] & (events[following] - events[following - 1] >= _PAUSE_NS),
        "is_loading": phases.is_loading[codes],
    }


def _cut(
    starts: Integers, lengths: Integers, is_cut: np.ndarray, cuts: Integers
) -> tuple[Integers, Integers, Integers]:
    """Each piece's row, start and length."""
    firsts = np.searchsorted(cuts, starts, side="right")
    counts = 1 + np.maximum(np.searchsorted(cuts, starts + lengths) - firsts, 0) * is_cut
    rows = np.repeat(np.arange(len(starts)), counts)
    places = np.arange(len(rows)) - np.repeat(np.cumsum(counts) - counts, counts)
    padded = np.append(cuts, 0)
    piece_starts = np.where(places == 0, starts[rows], padded[firsts[rows] + places - 1])
    piece_ends = np.where(places == counts[rows] - 1, (starts + lengths)[rows], padded[firsts[rows] + places])
    return rows, piece_starts, piece_ends - piece_starts
