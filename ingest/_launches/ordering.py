"""Turns the launches that readers gave, in any order, into launch records: a window of time at a time."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from warphouse._intervals.arrays import MISSING, Integers, factorize, in_order, integers, nullable
from warphouse._intervals.spill import ENDLESS, Spill, read_spills
from warphouse._intervals.sweeping import most_at_once
from warphouse._system.parallel import in_threads
from warphouse.errors import ReadError
from warphouse.ingest._launches.grouping import Grouper
from warphouse.ingest._launches.linking import link
from warphouse.ingest._launches.range_paths import DEEPEST_PATH, PATH_SEPARATOR
from warphouse.ingest._launches.timing import clear_missing_stamps, warn_of_overruns
from warphouse.ingest._launches.unrecorded import capture_calls, graph_calls, launch_calls, unrecorded_launches
from warphouse.ingest._output import LAUNCHES, Output, Problem, launch_schema
from warphouse.schema._arrow import arrow_schema, concatenate

WINDOW_ROWS = 1 << 17
SAMPLE_STRIDE = 256  # Windows are cut by a sample of the keys.
# A window's paths of ranges are text. Where more ranges than this are open at once, windows shrink to bound its size.
_USUAL_OPEN_RANGES = 16

Columns = dict[str, Any]


@dataclass
class Waiting:
    """What one part leaves for the ordering of its source."""

    spills: dict[str, Spill] = field(default_factory=dict)
    samples: dict[str, Integers] = field(default_factory=dict)
    spellings: set[str] = field(default_factory=set)
    most_open_ranges: int = 0


def set_aside(out: Output, stem: Path) -> Waiting:
    """Move a part's launches to disk, with a narrow copy of its host calls and ranges."""
    waiting = Waiting()

    def spill(kind: str, rows: pa.Table, low: str, high: str) -> None:
        if rows.num_rows:
            waiting.spills[kind] = Spill.of(rows, low, high).written_to(stem.with_suffix(f".{kind}"))

    def spill_to_order(kind: str, rows: pa.Table, keys: Integers) -> None:
        spill(kind, rows.append_column("key", pa.array(keys)), "key", "key")
        waiting.samples[kind] = in_order(keys)[::SAMPLE_STRIDE].copy()

    clear_missing_stamps(out)
    if pieces := out._tables.pop(LAUNCHES, None):
        rows = concatenate(pieces, launch_schema())
        starts, positions = integers(rows["start_ns"]), integers(rows["position"])
        waiting.spellings = set(factorize(rows["kernel_name"])[1])
        if None in waiting.spellings or rows["position"].null_count:
            raise ReadError("a launch has no kernel name or position. Export the file again")
        warn_of_overruns(rows, out)
        keys = np.where(starts == MISSING, positions + MISSING, starts)
        spill_to_order("launches", rows, keys)
        spill("kernel_ids", rows.select(["native_id", "process_id"]), "native_id", "native_id")
    if pieces := out._tables.pop("graph_launches", None):
        rows = concatenate(pieces, arrow_schema("graph_launches")).drop_columns(["run", "source_id", "range_path"])
        starts = integers(rows["start_ns"])
        rows = rows.append_column("native_id", rows["correlation_id"]).append_column("position", rows["start_ns"])
        spill_to_order("graphs", rows.append_column("range_path", pa.nulls(len(starts), pa.string())), starts)
    if pieces := out._tables.get("host_calls"):
        rows = concatenate(pieces, arrow_schema("host_calls"))
        rows = rows.filter(pc.is_valid(rows["correlation_id"])) if rows["correlation_id"].null_count else rows
        spill("calls", rows.drop_columns(["run", "source_id"]), "correlation_id", "correlation_id")
        spill("launch_calls", launch_calls(rows), "correlation_id", "correlation_id")
        spill("graph_calls", graph_calls(rows), "correlation_id", "correlation_id")
        spill("capture_calls", capture_calls(rows), "start_ns", "start_ns")
    if pieces := out._tables.get("ranges"):
        every = concatenate(pieces, arrow_schema("ranges"))
        codes, kinds = factorize(every["kind"])
        for code, kind in enumerate(kinds):
            rows = every.select(["name", "process_id", "thread_id", "start_ns", "duration_ns"]).filter(codes == code)
            starts, lengths = integers(rows["start_ns"]), integers(rows["duration_ns"])
            # An NVTX range may never close. An operator with no duration is damage, and encloses nothing.
            ends = np.where(lengths == MISSING, ENDLESS if kind == "range" else starts, starts + lengths)
            named = {name: rows[name] for name in ("name", "process_id", "thread_id")}
            spill(kind, pa.table(named | {"start_ns": starts, "end_ns": ends}), "start_ns", "end_ns")
            if kind == "range":
                waiting.most_open_ranges = most_at_once(starts, ends)
    return waiting


def _windows(samples: Sequence[Integers], most_open_ranges: int) -> list[tuple[int, int]]:
    """The first and the last key of each."""
    sample = np.sort(np.concatenate(samples))
    crowding = max(min(most_open_ranges, DEEPEST_PATH) // _USUAL_OPEN_RANGES, 1)
    stride = max(WINDOW_ROWS // crowding // SAMPLE_STRIDE, 1)
    edges = [MISSING, *sorted(set(sample[stride::stride].tolist())), ENDLESS]
    return [(first, after - 1) for first, after in pairwise(edges)]


def _gaps(launches: pa.Table, reach: dict[Any, int]) -> pa.Array:
    """Time since the device's earlier launches all ended. `reach` carries their end from window to window."""
    starts, lengths = integers(launches["start_ns"]), integers(launches["duration_ns"])
    timed = (starts != MISSING) & (lengths != MISSING)
    before = np.full(len(starts), MISSING)
    codes, devices = factorize(launches["device"])
    for code, device in enumerate(devices):
        if len(rows := np.flatnonzero(timed & (codes == code))):
            ends = np.maximum.accumulate(np.append(reach.get(device, MISSING), starts[rows] + lengths[rows]))
            before[rows], reach[device] = ends[:-1], int(ends[-1])
    return nullable(starts - before, before != MISSING)


class Ordering:
    """Makes a source's launch records and graph launches, and what `_sources` says of them."""

    def __init__(self, parts: Sequence[Waiting], tool: str, new_output: Callable[[], Output], threads: int) -> None:
        self._tool, self._new_output, self._threads = tool, new_output, threads
        self._spills: defaultdict[str, list[Spill]] = defaultdict(list)
        for kind, spill in (item for part in parts for item in part.spills.items()):
            self._spills[kind].append(spill)
        self._samples = [part.samples for part in parts]
        self._most_open_ranges = max((part.most_open_ranges for part in parts), default=0)
        self._grouper = Grouper(new_output()._source_id, set().union(*(part.spellings for part in parts)))
        self._count, self._rounding_ns = 0, 0.0
        self._totals: list[int] = []
        self._edges: list[int] = []  # The first start and the last end of each window.

    def problems(self) -> list[Problem]:
        """What shows only in all the parts together."""
        return unrecorded_launches(self._spills, self._tool)

    def windows(self) -> Iterator[Output]:
        """The rows of each window, in order."""
        for graphs, linked in self._in_order("graphs", partial(link, spills=self._spills)):
            given = {name: graphs[name] for name in arrow_schema("graph_launches").names[2:-2]}
            paths = pc.split_pattern(linked["range_path"].cast(pa.string()), PATH_SEPARATOR)
            out = self._new_output()
            out.add("graph_launches", **given, call_start_ns=linked.get("call_start_ns"), range_path=paths)
            yield out
        reach: dict[Any, int] = {}
        for launches, described in self._in_order("launches", self._describe):
            given = {name: launches[name] for name in launch_schema().names if name not in ("position", "rounding_ns")}
            seq = np.arange(self._count, self._count + launches.num_rows)
            out = self._new_output()
            out.add("_launch_records", **given | described, tool=self._tool, seq=seq, gap_ns=_gaps(launches, reach))
            self._add_up(launches)
            yield out

    def _in_order(self, kind: str, describe: Callable[[pa.Table], Columns]) -> Iterator[tuple[pa.Table, Columns]]:
        """Each window's rows, with the columns that `describe` gives them. Windows are described side by side."""

        def described(window: tuple[int, int]) -> tuple[pa.Table, Columns] | None:
            if (rows := read_spills(self._spills[kind], *window)) is None:
                return None
            keys = integers(rows["key"])
            if not (np.diff(keys) > 0).all():
                rows = rows.take(np.lexsort((integers(rows["position"]), keys)))
            return rows, describe(rows)

        if samples := [each[kind] for each in self._samples if kind in each]:
            yield from filter(None, in_threads(described, _windows(samples, self._most_open_ranges), self._threads))

    def _describe(self, launches: pa.Table) -> Columns:
        ids = self._new_output().record_id(integers(launches["position"]))
        if not np.diff(in_order(ids)).all():
            raise ReadError("the rows of one launch lie far apart. Sort the file by ID, or export it again")
        return self._grouper.add(launches) | link(launches, self._spills) | {"record_id": ids}

    def _add_up(self, launches: pa.Table) -> None:
        self._count += launches.num_rows
        self._rounding_ns += pc.sum(launches["rounding_ns"]).as_py() or 0
        if (total := pc.sum(launches["duration_ns"]).as_py()) is not None:
            self._totals.append(total)
        starts, lengths = integers(launches["start_ns"]), integers(launches["duration_ns"])
        if (timed := (starts != MISSING) & (lengths != MISSING)).any():
            self._edges += [int(starts[timed].min()), int((starts + np.maximum(lengths, 1))[timed].max())]

    def described(self) -> Columns:
        """The columns of `_sources`, once every window has been taken."""
        if not self._count:
            return {"launch_count": 0}
        return {
            "launch_count": self._count,
            "duration_ns": sum(self._totals) if self._totals else None,
            "rounding_ns": self._rounding_ns,
            "start_ns": min(self._edges, default=None),
            "end_ns": max(self._edges, default=None),
            "process_ids": sorted(self._grouper.process_ids) or None,
        }
