"""Tables of dispatches that give the grid as one number, with a row or a column for each counter."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from warphouse._intervals.arrays import Integers, factorize, integers
from warphouse.ingest import Input, Output
from warphouse.ingest._rocprofv3 import records
from warphouse.ingest._rocprofv3.cells import Cells, Layout, Stretch
from warphouse.schema._arrow import coded

_NAME = ("kernel_name", "kernelname")
_DISPATCH = ("dispatch_id", "index")
_DISPATCH_BITS = 30  # A process id has up to 22 more, and a `record_id` has room for 52.
# The columns of a wide table that are no counters. Each further pass repeats some, with its number.
_DESCRIPTIVE = re.compile(
    r"(index|kernel_?name|(dispatch|kernel|gpu|queue|correlation|process|thread|stream|agent)[-_]id|queue[-_]index"
    r"|pid|tid|grd|wgr|lds|scr|(arch_|accum_)?[vs]gpr(_count)?|fbar|sig|obj|(grid|workgroup|wave|scratch)_size"
    r"|lds_(per_workgroup|block_size)|scratch_per_workitem|(dispatch|begin|end|complete|duration)ns"
    r"|(start|end)_timestamp|xcc_index|guid|node|unnamed: \d+|)([_.]\d+)?"
)
# Columns that people add in a spreadsheet. No counter has such a name.
_ADDED = re.compile(r".*[ (].*|(duration|time|elapsed)(_?[num]?s)?|(note|comment|remark)s?")
Devices = Callable[[Cells], pa.Array]


def _add_launches(cells: Cells, positions: Integers, devices: Devices, *, has_clock: bool) -> None:
    workgroup = cells.integers("workgroup_size", "wgr")
    starts, ends = cells.nanoseconds("start_timestamp", "beginns"), cells.nanoseconds("end_timestamp", "endns")
    vector = cells.integers("vgpr_count", "arch_vgpr", "vgpr")
    cells.out.launches(
        cells.locate,
        position=positions,
        native_id=cells.integers(*_DISPATCH),
        kernel_name=records.kernel_names(cells.text(*_NAME)),
        device=devices(cells),
        stream=cells.integers("stream_id", "queue_id", "queue-id"),
        process_id=cells.integers("process_id", "pid"),
        grid_size=records.blocks(cells.integers("grid_size", "grd"), workgroup),
        block_size=workgroup,
        registers=records.registers(vector, cells.integers("accum_vgpr_count", "accum_vgpr")),
        **records.times(starts, ends, has_clock=has_clock),
    )


def _is_counter(key: str) -> bool:
    return not (_DESCRIPTIVE.fullmatch(key) or _ADDED.fullmatch(key))


def read_wide(cells: Cells, devices: Devices) -> None:
    header = cells.stretch.header
    counters = [index for index, key in enumerate(header.keys) if _is_counter(key)]
    cells = cells.with_text_in(*_NAME)
    _add_launches(cells, cells.positions(), devices, has_clock=not counters)
    if counters and len(cells):
        codes = np.repeat(np.arange(len(counters), dtype=np.int32), len(cells))
        names = coded(codes, [header.cells[index] for index in counters])
        records.add_counters(cells.out, np.tile(cells.positions(), len(counters)), names, cells.numbers(counters))


class LongPart(NamedTuple):
    stretch: Stretch
    begun: Integers  # The positions of its dispatches that an earlier part holds too.


def _placed(cells: Cells) -> tuple[Cells, Integers]:
    """The usable rows of a long table, and the position of each one's dispatch."""
    cells = cells.with_text_in(*_NAME).with_text_in("counter_name")
    dispatches = cells.integers(*_DISPATCH)
    cells, known = cells.without(dispatches.is_null(), "has no dispatch id"), dispatches.drop_null()
    # rocprof-compute's passes are processes that share the dispatch ids, but it names that column `PID`.
    return cells, (integers(cells.integers("process_id"), 0) << _DISPATCH_BITS) + integers(known)


def split_long(file: Input, layout: Layout) -> list[LongPart]:
    """The rows of one dispatch may lie anywhere, so a first reading finds the part that begins each."""
    stretches, parts, seen = layout.stretches(file), [], np.empty(0, np.int64)
    if len(stretches) == 1:
        return [LongPart(stretches[0], seen)]
    for stretch in stretches:
        own = np.unique(_placed(stretch.read(file, Output("", 0)))[1])
        is_begun = np.isin(own, seen, assume_unique=True)
        parts.append(LongPart(stretch, own[is_begun]))
        seen = np.append(seen, own[~is_begun])
    return parts


def read_long(file: Input, part: LongPart, out: Output, devices: Devices) -> None:
    """A dispatch's first row describes it. Where several passes share a table, that gives the first one's duration."""
    cells, positions = _placed(part.stretch.read(file, out))
    if not len(cells):
        return
    distinct, firsts, owners = np.unique(positions, return_index=True, return_inverse=True)
    is_new = ~np.isin(distinct, part.begun)
    _add_launches(cells.take(firsts[is_new]), distinct[is_new], devices, has_clock=False)

    kernels = factorize(cells.text(*_NAME))[0]
    is_foreign = kernels != kernels[firsts][owners]
    cells = cells.without(is_foreign, "names another kernel than the first row of its dispatch")
    values = cells.numbers([part.stretch.header.keys.index("counter_value")])
    records.add_counters(out, positions[~is_foreign], cells.text("counter_name"), values)
