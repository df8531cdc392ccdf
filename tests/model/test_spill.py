"""Rows that wait in memory or on disk, and spans that are looked up at rising times, against plain loops."""

import random

import numpy as np
import pyarrow as pa
import pytest

from warphouse._intervals.spans import Spans
from warphouse._intervals.spill import Spill, read_spills


@pytest.mark.parametrize("longest", [3, 2000])  # Short rows give a window a few slices, and long ones very many.
def test_a_window_has_the_rows_that_touch_it_with_every_column(tmp_path, longest):
    choose = random.Random(0)
    rows = [{"low": low, "high": low + choose.randrange(longest), "name": None} for low in range(5000)]
    rows[2500]["high"] = None
    rows[4000]["name"] = "only in the second spill"
    table = pa.Table.from_pylist(rows)
    held = [Spill.of(part, "low", "high") for part in (table[:3000], table[3000:])]
    written = [spill.written_to(tmp_path / str(number)) for number, spill in enumerate(held)]
    for first, last in ((0, 0), (2400, 2600), (2999, 4100), (-5, 9000)):
        touching = [row for row in rows if row["high"] is not None and row["low"] <= last and row["high"] >= first]
        for spills in (held, written):
            found = read_spills(spills, first, last)
            assert (found.schema, found.to_pylist()) == (table.schema, touching)
    assert read_spills(written, 8000, 9000) is None


def test_only_the_innermost_span_s_flag_counts():
    choose = random.Random(0)
    starts = choose.sample(range(400), 60)
    spans = [{"start_ns": at, "duration_ns": choose.choice([0, 4, 25]), "flag": at % 3 == 0} for at in starts]
    times = np.arange(-2, 440)
    open_at = [[span for span in spans if 0 <= time - span["start_ns"] < span["duration_ns"]] for time in times]
    flagged = [bool(each) and max(each, key=lambda span: span["start_ns"])["flag"] for each in open_at]
    assert flagged != [any(span["flag"] for span in each) for each in open_at]
    looked_up = Spans(pa.Table.from_pylist(spans))
    assert looked_up.is_any_open(times).tolist() == list(map(bool, open_at))
    assert looked_up.is_innermost_flagged("flag", times).tolist() == flagged
