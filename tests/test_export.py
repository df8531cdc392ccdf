"""Trace tensors, on a timeline of four bins that can be worked out by eye."""

import numpy as np
import pytest

from helpers import K, listing_text, ncu_raw, nsys, write
from warphouse.errors import MissingDataError

L2 = "lts__t_sector_hit_rate.pct"


def load(folder):
    files = {"input": "tensor_input.npz", "sass": "sass_modality.npz"}
    loaded = []
    for part, name in files.items():
        with np.load(folder / part / name, allow_pickle=True) as archive:
            loaded.append(dict(archive))
    return loaded


def test_arrays(wh, run, tmp_path):
    nsys(run / "t", [K("a", start=1000, ns=150), K("b", start=1150, ns=50), K("c", start=1000 + 511 * 100, ns=100)])
    ncu_raw(run / "n", [K("a", metrics={L2: 20}), K("b", metrics={L2: 60})])
    write(run / "s", listing_text("b", ["FFMA R0, R1, R2, R3", "@P0 STL [R1], R0", "LDG.E R0, [R2]", "EXIT"]))
    wh.ingest(run)
    x, sass = load(*wh.export("run", out=tmp_path / "out"))
    assert (x["data"].shape, x["data"].dtype) == ((24, 512), np.float32)
    assert x["time_edges_ns"].tolist() == list(range(1000, 1000 + 51_300, 100))
    assert x["data"][7, [0, 1, 2, 511]] == pytest.approx([0.2, 0.4, 0, 0])
    assert x["data_mask"][7, [0, 1, 2, 511]].tolist() == [1, 1, 0, 0]
    assert x["data"][17:, 1] == pytest.approx([0.25, 0, 0.25, 0, 0, 0.25, 0.25])
    assert x["kernel_function_index"].tolist() == [-1, 0, -1]
    assert sass["kernel_names"].tolist() == ["b"]
    assert sass["matrices"][0][1].tolist() == [0, 0, 0, 0, 0, 0, 1, 1, 1]


def test_a_run_without_a_clock_says_what_it_lacks(wh, run, tmp_path):
    wh.ingest(ncu_raw(run / "n.csv", [K()]))
    with pytest.raises(MissingDataError, match="Nsight Systems"):
        wh.export("n", out=tmp_path)


def test_each_timeline_has_a_folder_inside_the_output(wh, run, tmp_path):
    wh.ingest(nsys(run / "t", [K(device=0), K(device=1)]), run="../x")
    assert wh.export("../x", out=tmp_path / "out") == [tmp_path / "out" / "%2E.%2Fx" / f"device{n}" for n in (0, 1)]
