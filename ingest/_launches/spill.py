"""Rows that wait on local disk until every part of their source has been read."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from warphouse.ingest._arrays import Integers, integers
from warphouse.schema._arrow import concatenate

ENDLESS = 1 << 62
SAMPLE_STEP = 256
_BATCH_ROWS = 1 << 15


class Spill(NamedTuple):
    """An Arrow file whose rows each cover an interval of keys, from column `low` to column `high`."""

    path: Path
    bounds: list[tuple[int, int]]  # Of each batch.
    sample: Integers  # Of `low`.


def write_spill(path: Path, rows: pa.Table, low: Integers, high: Integers) -> Spill:
    rows = rows.append_column("low", pa.array(low)).append_column("high", pa.array(high)).combine_chunks()
    starts = range(0, len(low), _BATCH_ROWS)
    with pa.ipc.new_file(pa.OSFile(str(path), "wb"), rows.schema) as writer:
        for start in starts:
            writer.write_table(rows.slice(start, _BATCH_ROWS))
    bounds = [(int(low[s : s + _BATCH_ROWS].min()), int(high[s : s + _BATCH_ROWS].max())) for s in starts]
    return Spill(path, bounds, np.sort(low)[::SAMPLE_STEP].copy())


def read_spills(spills: Sequence[Spill], first: int, last: int) -> pa.Table | None:
    """The rows whose interval touches first..last. Traces are nearly in order, so few batches are read."""
    pieces = []
    for spill in spills:
        wanted = [i for i, (low, high) in enumerate(spill.bounds) if low <= last and high >= first]
        if not wanted:
            continue
        with pa.OSFile(str(spill.path)) as source:
            reader = pa.ipc.open_file(source)
            for index in wanted:
                batch = pa.table(reader.get_batch(index))
                touches = (integers(batch["low"]) <= last) & (integers(batch["high"]) >= first)
                pieces.append(batch if touches.all() else batch.filter(touches))
    if not any(piece.num_rows for piece in pieces):
        return None
    return concatenate(pieces).combine_chunks()
