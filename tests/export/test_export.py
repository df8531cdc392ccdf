"""Trace tensors, on timelines that can be worked out by eye."""

import numpy as np
import pytest

import warphouse
from helpers import Finished, K, listing_text, ncu_raw, nsys, rows, torch, write
from warphouse.errors import MissingDataError, UsageError

pytestmark = pytest.mark.filterwarnings("ignore:empty channels")
L2 = "lts__t_sector_hit_rate.pct"


def load(folder):
    files = {"input": "tensor_input.npz", "labels": "labels.npz", "sass": "sass_modality.npz"}
    loaded = []
    for part, name in files.items():
        with np.load(folder / part / name, allow_pickle=True) as archive:
            loaded.append(dict(archive))
    return loaded


@pytest.fixture(scope="module")
def house(tmp_path_factory):
    """Each scenario is a run, with the name of the function that writes it."""
    root = tmp_path_factory.mktemp("scenarios")
    for scenario in (joined, untimed, labelled, tracks, sampled, unlabelled, ranks):
        scenario(root / scenario.__name__)
    opened = warphouse.open(tmp_path_factory.mktemp("warehouse"))
    opened.ingest(*root.iterdir())
    return Finished(opened)


def joined(run):
    nsys(run / "t", [K("a", start=1000, ns=150), K("b", start=1150, ns=50), K("c", start=1000 + 511 * 100, ns=100)])
    ncu_raw(run / "n", [K("a", metrics={L2: 20}), K("b", metrics={L2: 60})])
    write(run / "s", listing_text("b", ["FFMA R0, R1, R2, R3", "@P0 STL [R1], R0", "LDG.E R0, [R2]", "EXIT"]))


def test_arrays(house, tmp_path):
    x, _, sass = load(*house.export("joined", out=tmp_path / "out"))
    assert (x["data"].shape, x["data"].dtype) == ((24, 512), np.float32)
    assert x["time_edges_ns"].tolist() == list(range(1000, 1000 + 51_300, 100))
    assert x["data"][7, [0, 1, 2, 511]] == pytest.approx([0.2, 0.4, 0, 0])
    assert x["data_mask"][7, [0, 1, 2, 511]].tolist() == [1, 1, 0, 0]
    assert x["data"][17:, 1] == pytest.approx([0.25, 0, 0.25, 0, 0, 0.25, 0.25])
    assert x["kernel_function_index"].tolist() == [-1, 0, -1]
    assert sass["kernel_names"].tolist() == ["b"]
    assert sass["matrices"][0][1].tolist() == [0, 0, 0, 0, 0, 0, 1, 1, 1]


def untimed(run):
    ncu_raw(run / "n.csv", [K()])


def test_a_run_without_a_clock_says_what_it_lacks(house, tmp_path):
    with pytest.raises(MissingDataError, match="Nsight Systems"):
        house.export("untimed", out=tmp_path)


def test_each_timeline_has_a_folder_inside_the_output(wh, run, tmp_path):
    wh.ingest(nsys(run / "t", [K(device=0), K(device=1)]), run="../x")
    assert wh.export("../x", out=tmp_path / "out") == [tmp_path / "out" / "%2E.%2Fx" / f"device{n}" for n in (0, 1)]


def fine_names(y, key="workload_l2"):
    return [y["vocab_l2"][i] if i >= 0 else None for i in y[key]]


def labelled(run):
    names = [
        "mine(float*)",
        "my_gemm",
        "log_softmax_k",
        "k",
        "k",
        "void at::GeluKernel<4>(int)",
        "ncclAllGather",
        "column",
    ]
    ranges = [("loss_mse", 0, 15, 1), ("softmax", 18, 25, 1), ("Pooling", 28, 35, 1)]
    kernels = [K(name, start=1000 + 100 * i, ns=100, call=10 * i) for i, name in enumerate(names)]
    torch(run / "t.json", kernels, ranges, operators=[("aten::bmm", 38, 45, 1)])


def test_labels_come_from_the_mapping_then_a_range_then_the_rules(house, tmp_path):
    _, y, _ = load(*house.export("labelled", out=tmp_path, bins=8, labels={"mine": "conv_conv1d_standard"}))
    expected = [
        "conv_conv1d_standard",
        "loss_mse",
        "softmax_log_softmax",
        "pooling_avg_pool",
        "matmul_bmm",
        "activation_gelu",
    ]
    assert fine_names(y) == [*expected, None, None]
    assert y["workload_l1"].tolist() == [1, 8, 4, 5, 0, 2, -1, -1]
    assert y["label_source_names"][y["label_source"]].tolist() == [
        "mapping",
        *["range"] * 3,
        "rule",
        "rule",
        "none",
        "none",
    ]
    assert y["label_l2_assumed"].tolist() == [0, 0, 0, 1, 0, 0, 0, 0]
    assert (y["vocab_l2"][36], len(y["vocab_l2"]), y["mask_any_kernel"].sum()) == ("softmax_softmax", 73, 8)
    with pytest.raises(UsageError, match="Did you mean 'matmul'"):
        house.export("labelled", out=tmp_path, labels={"k": "matmull"})


def tracks(run):
    compute = {
        "sm__throughput.avg.pct_of_peak_sustained_elapsed": 80,
        "gpu__compute_memory_throughput.avg.pct_of_peak_sustained_elapsed": 55,
    }
    nsys(run / "t", [K("gemm", 1000, 200), K("relu", 1150, 1, stream=8), K("relu", 1500, 100)])
    ncu_raw(run / "n", [K("gemm", ns=200, metrics=compute)])
    write(run / "s", listing_text("gemm", ["HMMA.16816 R0, R1, R2, R3", "@P0 BRA 0x0", "EXIT"]))


def test_tracks_and_segments(house, tmp_path):
    _, y, _ = load(*house.export("tracks", out=tmp_path / "out", bins=6))
    assert y["workload_l1"].tolist() == [0, 0, -1, -1, -1, 2]
    assert (y["multihot_n_active"].tolist(), y["multihot_has_overlap"]) == ([1, 2, 0, 0, 0, 1], 1)
    assert (y["segment_starts"].tolist(), y["segment_ends"].tolist()) == ([0, 1, 5], [2, 2, 6])
    assert (y["segment_id"].tolist(), y["segment_predecessor_l1"].tolist()) == ([0, 0, -1, -1, -1, 2], [-1, 0, 2])
    assert y["regime_family"].tolist() == [[1, 0, 0, 0]] * 2 + [[0, 0, 0, 1]] * 3 + [[0, 0, 0, 0]]
    assert y["mask_profiled"].tolist() == [1, 1, 0, 0, 0, 0]
    assert [y["subregime_names"][row > 0].tolist() for row in y["subregime"][1:3]] == [
        ["compute_memory_heavy"],
        ["idle_waiting"],
    ]
    assert y["structural_names"][y["structural"][0] > 0].tolist() == ["tensor_mma", "loop"]
    assert y["structural_mask"].sum(axis=1).tolist() == [17, 17, 0, 0, 0, 2]
    assert y["boundaries"] == pytest.approx(np.exp(-(np.array([2, 1, 0, 1, 1, 0]) ** 2) / 8))
    assert [segment[:3] for segment in y["gt_segments"]] == [(0, 2, 0), (1, 2, -1), (5, 6, -1)]
    assert y["attribute_flags"].shape == (3, 8)


def sampled(run):
    samples = """CREATE TABLE TARGET_INFO_GPU_METRICS (typeId, metricId, metricName);
        INSERT INTO TARGET_INFO_GPU_METRICS VALUES (256, 1, 'Load %');
        CREATE TABLE GPU_METRICS (timestamp, typeId, metricId, value);
        INSERT INTO GPU_METRICS VALUES (2050, 256, 1, 10), (2250, 256, 1, 30);"""
    nsys(run / "t", [K(start=1000, ns=100), K(start=2000, ns=400)], [("late", 1900, 1999, 1)], script=samples)


def test_windows_channels_and_samples(cli, house, tmp_path):
    channels = write(tmp_path / "c.sql", "SELECT 'load' AS name, 'sample' AS kind, 'Load %' AS source, 10 AS divisor")
    options = [
        "--out",
        "o",
        "--bins",
        4,
        "--channels",
        channels,
        "--labels",
        write(tmp_path / "l.csv", "name,class\nla*,loss_mse\n"),
    ]
    for window in ("late", "2000:2400"):
        cli("export", "sampled", *options, "--window", window, on=house)
        x, y, _ = load(tmp_path / "o" / "sampled")
        assert (x["data"].tolist(), x["data_provenance"].tolist()) == ([[1, 2, 3, 0]], [[1, 2, 1, 0]])
        assert (x["kernels"].tolist(), fine_names(y)) == ([[2000, 2400]], ["loss_mse"] * 4)


def assert_same(a, b):
    if isinstance(a, tuple) or getattr(a, "dtype", None) == np.dtype(object):
        assert type(a) is type(b)
        for pair in zip(a, b, strict=True):
            assert_same(*pair)
    else:
        np.testing.assert_array_equal(a, b, strict=True)


def unlabelled(run):
    nsys(run / "t", [K()])


@pytest.mark.parametrize("source", ["layer-baseline", "unlabelled"])
def test_export_ingest_export(examples, house, wh, tmp_path, source):
    origin = house if source == "unlabelled" else examples
    first, again = (origin.export(source, out=tmp_path / name)[0] for name in "ab")
    assert all(path.read_bytes() == (again / path.relative_to(first)).read_bytes() for path in first.rglob("*.*"))
    wh.ingest(first, run="copy")
    for before, after in zip(load(first), load(*wh.export("copy", out=tmp_path)), strict=True):
        assert before.keys() == after.keys()
        for key in before:
            assert_same(before[key], after[key])
    if origin is examples:
        matrix = "SELECT * EXCLUDE (run) FROM sass_matrix WHERE run = '{}' ORDER BY ALL"
        assert rows(wh, matrix.format("copy")) == rows(examples, matrix.format("layer-baseline"))


def test_the_example_loops_for_241_bins_and_fills_every_channel(examples, tmp_path):
    x, y, _ = load(*examples.export("layer-baseline", out=tmp_path))
    loop = y["structural_names"].tolist().index("loop")
    assert y["structural"][:, loop].sum() == 241
    assert y["structural_mask"][:, loop].tolist() == y["mask_any_kernel"].tolist()
    assert x["data_mask"].any(axis=1).all()


LAST_KERNELS = {"relu": "activation", "softmax": "softmax", "dropout": "other"}


def ranks(run):
    """Each rank has four bins of 100 ns. A product fills the first, and another kernel the last."""
    for rank, name in enumerate(LAST_KERNELS):
        origin = 1000 * (rank + 1)
        torch(run / f"{rank}.json", [K("gemm", origin, 100), K(name, origin + 300, 100)], rank=rank)


@pytest.mark.parametrize("batch_rows", [1, 13, 1000])
def test_timelines_that_are_binned_together_stay_apart(house, tmp_path, monkeypatch, batch_rows):
    monkeypatch.setattr("warphouse._export.batches.BATCH_ROWS", batch_rows)
    folders = house.export("ranks", out=tmp_path / "out", bins=4)
    for rank, (folder, (name, family)) in enumerate(zip(folders, LAST_KERNELS.items(), strict=True)):
        x, labels, _ = load(folder)
        assert x["time_edges_ns"].tolist() == [1000 * (rank + 1) + 100 * edge for edge in range(5)]
        assert x["kernel_names"].tolist() == ["gemm", name]
        assert labels["segment_id"].tolist() == [0, -1, -1, 1]
        assert labels["segment_predecessor_l1"].tolist() == [-1, 0]
        assert labels["vocab_l1"][labels["workload_l1"][[0, 3]]].tolist() == ["matmul", family]
        assert labels["multihot_n_active"].tolist() == [1, 0, 0, 1]
        assert labels["boundaries"] == pytest.approx(np.exp(-np.array([1, 0, 1, 0]) / 8))
