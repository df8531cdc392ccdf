"""Chooses what the report's timeline carries: single bars where they fit, and bins elsewhere."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, NamedTuple

from warphouse._report.timeline_gpus import align, give_titles, largest_offset_ns, leader_of, spread
from warphouse._report.timeline_tables import Row, define, sql_of, store
from warphouse._sql.results import cursor, dicts

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

Window = tuple[int, int]

_MOST_BYTES = 1_000_000
_MOST_BARS = 50_000
_MOST_GPUS = 16
_GPUS_AT_FIRST = 4
_MOST_STREAMS = 6
_MOST_THREADS = 2
_DEEPEST_RANGE = 3
_LONGEST_NAME = 120
_LONGEST_BARS = 100  # Each lane sends its longest bars singly, wherever they are.
_MOST_BINS = 600  # In each of three stretches: before the opening view, in it, and after it.
_BINS_OF_ALL_LANES = 10_000
_PERIODS = ("requests", "steps", "micro-batches", "passes")
_LANES = (*_PERIODS, "path", "ranges", "operators", "calls", "idle", "stream")  # From the top down.
_NEEDED_FIRST = (*_PERIODS, "stream", "idle", "path", "ranges", "operators", "calls")
_LANE_TITLES = {"calls": "API calls", "idle": "GPU idle", "path": "critical path"}


class Timeline(NamedTuple):
    drawn: Row  # What timeline.js reads.
    names: list[tuple[str, str]]  # The kind and the name that a bar's number stands for.
    gpu_count: int
    shares_clock: bool
    offset_ns: int | None  # The most by which clocks were moved to agree.

    @property
    def kernel_names(self) -> set[str]:
        return {name for kind, name in self.names if kind == "kernel"}


@dataclass
class _Lane:
    gpu: int
    kind: str
    title: str
    tracks: list[Row]
    singly: Window = (0, 0)  # Every bar that touches this stretch is sent on its own.
    bars: list[int] = field(default_factory=list)  # Threes: start after the last start, length, name.
    bins: list[int] = field(default_factory=list)  # Threes: bin, busy time, name.
    steps: list[int] = field(default_factory=list)  # In a lane of steps, the number of each bar.
    parts: list[list[int]] = field(default_factory=list)  # For each bar that is a gap, twos: reason, time.

    def count(self, key: str) -> int:
        return sum(track[key] for track in self.tracks)


def _store_gpus(connection: DuckDBPyConnection, gpus: list[Row]) -> None:
    wide = dict.fromkeys(("source_id", "process_id", "from_ns", "to_ns", "origin_ns"), "BIGINT")
    store(connection, "gpus", gpus, gpu="INTEGER", rank="INTEGER", device="INTEGER", **wide)


def _lanes_of(gpu: int, kind: str, tracks: list[Row]) -> list[_Lane]:
    if kind == "stream":
        busiest = sorted(tracks, key=lambda track: -track["total_ns"])[:_MOST_STREAMS]
        rest = [track for track in tracks if track not in busiest]
        lanes = [
            _Lane(gpu, kind, f"stream {track['track']}" if track["track"] >= 0 else "stream", [track])
            for track in tracks
            if track in busiest
        ]
        return lanes + [_Lane(gpu, kind, f"{len(rest)} more", rest)] * bool(rest)
    bars: Counter[int] = Counter()
    for track in tracks:
        bars[track["track"]] += track["bars"]
    threads = [thread for thread, _ in bars.most_common(_MOST_THREADS)]
    title = _LANE_TITLES.get(kind, kind)
    return [
        _Lane(gpu, kind, title, [track])
        for track in tracks
        if track["track"] in threads and track["depth"] <= _DEEPEST_RANGE
    ]


def _lanes(tracks: list[Row]) -> list[_Lane]:
    grouped = defaultdict(list)
    for track in tracks:
        grouped[track["gpu"], _LANES.index(track["lane"])].append(track)
    return [lane for (gpu, kind), own in sorted(grouped.items()) for lane in _lanes_of(gpu, _LANES[kind], own)]


def _share_out(lanes: list[_Lane], bars: int, opening: Window, end_ns: int, leader: int) -> None:
    """Spends the bars on the opening view first, and then on the rest of the run."""

    def urgency(lane: _Lane) -> tuple[bool, bool, int, int]:
        # Links lead to steps, so those of every GPU come first.
        return lane.kind != "steps", lane.gpu != leader, _NEEDED_FIRST.index(lane.kind), lane.count("bars")

    ordered = sorted(lanes, key=urgency)
    for lane in ordered:
        fits = lane.count("opening_bars") <= bars
        lane.singly = opening if fits else (0, 0)
        bars -= lane.count("opening_bars") * fits
    for lane in ordered:
        further = lane.count("bars") - lane.count("opening_bars")
        if lane.singly == opening and further <= bars:
            lane.singly = (0, end_ns)
            bars -= further


def _cut_bins(connection: DuckDBPyConnection, opening: Window, end_ns: int, count: int) -> list[int]:
    """Defines the table drawn_bins and the macro drawn_bin(time), and returns the bins' edges."""
    edges: list[int] = []
    cases = []
    for since, until in pairwise(sorted({0, *opening, end_ns})):
        width = -((since - until) // count)
        cases.append(f"WHEN at_ns < {until} THEN {len(edges)} + (greatest(at_ns, 0) - {since}) // {width}")
        edges += range(since, until, width)
    cursor(
        connection, f"CREATE OR REPLACE TEMP MACRO drawn_bin(at_ns) AS CASE {' '.join(cases)} ELSE {len(edges) - 1} END"
    )
    edges.append(end_ns)
    bins = [{"bin": i, "from_ns": since, "to_ns": until} for i, (since, until) in enumerate(pairwise(edges))]
    store(connection, "bins", bins, bin="BIGINT", from_ns="BIGINT", to_ns="BIGINT")
    return edges


def _fill(connection: DuckDBPyConnection, lanes: list[_Lane], longest: int) -> list[tuple[str, str]]:
    """Fetches each lane's bars and bins, and returns the names that they number."""
    tracks = []
    for number, lane in enumerate(lanes):
        lengths = sorted((ns for track in lane.tracks for ns in track["longest_ns"]), reverse=True)
        over_ns = lengths[longest - 1] if len(lengths) >= longest else 0
        choice = {"lane_id": number, "from_ns": lane.singly[0], "to_ns": lane.singly[1], "over_ns": over_ns}
        tracks += [track | choice for track in lane.tracks]
        lane.bars, lane.bins, lane.steps = [], [], []
    wide = dict.fromkeys(("track", "from_ns", "to_ns", "over_ns"), "BIGINT")
    store(connection, "tracks", tracks, lane_id="INTEGER", gpu="INTEGER", lane="VARCHAR", depth="INTEGER", **wide)
    define(connection, "VIEW", "placed")
    numbers: dict[tuple[str, str], int] = {}

    def number_of(kind: str, name: str | None) -> int:
        text = name or "unnamed"
        return numbers.setdefault((kind, text if kind == "kernel" else text[:_LONGEST_NAME]), len(numbers))

    reached = [0] * len(lanes)
    singles = "SELECT * EXCLUDE (is_single) FROM drawn_placed WHERE is_single ORDER BY lane_id, start_ns, end_ns, name"
    for lane_id, kind, name, start_ns, end_ns, step in cursor(connection, singles).fetchall():
        lanes[lane_id].bars += [start_ns - reached[lane_id], end_ns - start_ns, number_of(kind, name)]
        reached[lane_id] = start_ns
        if step is not None:
            lanes[lane_id].steps.append(step)
    if any(len(lane.bars) // 3 < lane.count("bars") for lane in lanes):
        for lane_id, bin_number, busy_ns, kind, name in cursor(connection, sql_of("bins")).fetchall():
            lanes[lane_id].bins += [bin_number, busy_ns, number_of(kind, name)]
    return list(numbers)


def _explain_gaps(connection: DuckDBPyConnection, lanes: list[_Lane]) -> list[tuple[str | None, str | None]]:
    """Fetches the parts of each gap that is a bar, and returns the causes and places that they number."""
    numbers: dict[tuple[str | None, str | None], int] = {}
    parts: dict[tuple[int, int], list[int]] = defaultdict(list)
    for lane_id, start_ns, cause, place, ns in cursor(connection, sql_of("gap_parts")).fetchall():
        reason = cause, place and place[:_LONGEST_NAME]
        parts[lane_id, start_ns] += [numbers.setdefault(reason, len(numbers)), ns]
    for lane_id, lane in enumerate(lanes):
        if lane.kind == "idle":
            lane.parts = [parts[lane_id, start_ns] for start_ns in accumulate(lane.bars[::3])]
    return list(numbers)


def _marked_gpus(connection: DuckDBPyConnection, gpus: list[Row], at_first: list[Row]) -> list[Row]:
    """Each GPU as the page needs it, with its longest gap and the stretches that steady figures leave out."""
    marked = [
        {"title": gpu["title"], "rank": gpu["rank"], "shown": gpu in at_first, "longest_gap": None, "left_out": []}
        for gpu in gpus
    ]
    for gpu, start_ns, end_ns in cursor(connection, "FROM drawn_longest_gaps").fetchall():
        marked[gpu]["longest_gap"] = start_ns, end_ns
    for gpu, start_ns, end_ns in cursor(connection, sql_of("left_out")).fetchall():
        marked[gpu]["left_out"].append((start_ns, end_ns))
    return marked


def _chosen_gpus(connection: DuckDBPyConnection, run: str, every_gpu: list[Row], leader: Row) -> list[Row]:
    """Where not all GPUs fit, the leader and the one with the longest gap are among those that do."""
    if len(every_gpu) <= _MOST_GPUS:
        return every_gpu
    kept = [leader]
    for found in dicts(connection, sql_of("longest_gap_gpu"), {"run": run}):
        kept += [gpu for gpu in every_gpu if found.items() <= gpu.items()]
    return spread(every_gpu, kept, _MOST_GPUS)


def _counters(connection: DuckDBPyConnection, run: str, bins: int) -> list[Row]:
    found = dicts(connection, "FROM _counters WHERE run = $run LIMIT 1", {"run": run})
    values: dict[tuple[int, str], list[int]] = defaultdict(lambda: [-1] * bins)  # -1 is not measured.
    for row in dicts(connection, sql_of("counters"), {"run": run, "has_counters": bool(found)}):
        values[row["gpu"], row["counter"]][row["bin"]] = round(row["value"])
    return [{"gpu": gpu, "kind": "counter", "title": title, "values": own} for (gpu, title), own in values.items()]


def fetch_timeline(connection: DuckDBPyConnection, run: str, stragglers: list[Row]) -> Timeline | None:
    """None if the run has no timed GPU work. Leaves temporary tables named drawn_* in the connection."""
    every_gpu = dicts(connection, sql_of("gpus"), {"run": run})
    if not every_gpu:
        return None
    give_titles(every_gpu)
    leader = leader_of(every_gpu, stragglers)
    gpus = _chosen_gpus(connection, run, every_gpu, leader)
    for number, gpu in enumerate(gpus):
        gpu |= {"gpu": number, "origin_ns": 0}
    _store_gpus(connection, gpus)
    cursor(connection, "SET VARIABLE drawn_run = $run", {"run": run})
    for name in ("steps", "path"):
        define(connection, "TABLE", name)
    steps = dicts(connection, sql_of("steady_step"), {"run": run, "leader": leader["gpu"]})
    shares_clock = align(gpus, steps)
    _store_gpus(connection, gpus)

    end_ns = max(gpu["to_ns"] - gpu["origin_ns"] for gpu in gpus)
    starts = [step["start_ns"] - gpus[step["gpu"]]["origin_ns"] for step in steps]
    ends = [start + step["wall_ns"] for start, step in zip(starts, steps, strict=True)]
    opening = min(starts, default=0), max(ends, default=end_ns)
    cursor(connection, "SET VARIABLE drawn_end_ns = $end_ns::BIGINT", {"end_ns": end_ns})
    define(connection, "VIEW", "work")
    for name in ("idle", "gaps", "longest_gaps", "ranges", "periods"):
        define(connection, "TABLE", name)
    define(connection, "VIEW", "spans")
    lanes = _lanes(
        dicts(connection, sql_of("tracks"), {"from_ns": opening[0], "to_ns": opening[1], "longest": _LONGEST_BARS})
    )

    at_first = spread(gpus, [leader], _GPUS_AT_FIRST)
    drawn: Row = {
        "gpus": _marked_gpus(connection, gpus, at_first),
        "step": steps[0]["step"] if steps else None,
        "opening": opening,
    }
    bars, bins = _MOST_BARS, min(_MOST_BINS, _BINS_OF_ALL_LANES // len(lanes))
    while True:
        _share_out(lanes, bars, opening, end_ns, leader["gpu"])
        drawn["edges"] = _cut_bins(connection, opening, end_ns, bins)
        names = _fill(connection, lanes, min(bins, _LONGEST_BARS))
        drawn["reasons"] = _explain_gaps(connection, lanes)
        drawn["lanes"] = [
            {key: getattr(lane, key) for key in ("gpu", "kind", "title", "bars", "bins", "steps", "parts")}
            for lane in lanes
        ]
        drawn["lanes"] += _counters(connection, run, len(drawn["edges"]) - 1)
        carried = [drawn, [(kind, name[:_LONGEST_NAME]) for kind, name in names]]
        if len(json.dumps(carried, separators=(",", ":"))) <= _MOST_BYTES or bins == 1:
            return Timeline(drawn, names, len(every_gpu), shares_clock, largest_offset_ns(gpus))
        bars, bins = bars // 2, max(bins * 2 // 3, 1)
