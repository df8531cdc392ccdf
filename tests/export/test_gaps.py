"""What an export does not know, or did not finish."""

import json
import shutil

import numpy as np
import pytest

import warphouse
from helpers import Finished, K, listing_text, ncu_raw, nsys, rows, write
from warphouse import tensors
from warphouse._export import folders
from warphouse.errors import IngestError, ReadError

pytestmark = pytest.mark.filterwarnings("ignore:empty channels")

RATIO = "l1tex__average_t_sectors_per_request_pipe_lsu_mem_global_op_ld.ratio"
SECTORS, REQUESTS = (f"l1tex__t_{what}_pipe_lsu_mem_global_op_ld.sum" for what in ("sectors", "requests"))
THREADS, WARPS = "smsp__thread_inst_executed_pred_on.sum", "smsp__inst_executed.sum"
COUNTERS = [
    {SECTORS: 160, REQUESTS: 10, THREADS: 300, WARPS: 10},
    {SECTORS: 160, REQUESTS: 10, RATIO: 4},
    {SECTORS: 0, REQUESTS: 0},
    {SECTORS: 160},
]
# Each kernel's listing, and its `loop` label: None where that cannot be known.
LOOPS = {
    "back": ([".L_x_0:", "FADD R0, R0, R1", "@P0 BRA `(.L_x_0)", "EXIT"], 1),
    "forward": (["@P0 BRA `(.L_x_0)", "FADD R0, R0, R1", ".L_x_0:", "EXIT", ".L_x_1:", "BRA `(.L_x_1)"], 0),
    "triton": (["FADD R0, R0, R1", "LBB0:", "FMUL R0, R0, R1", "@P0 BRA LBB0", "EXIT"], 1),
    "spin": (["LBB0:", "@P0 BRA LBB0", "EXIT"], 1),
    "lost": (["@P0 BRA `(.L_x_9)", "EXIT"], None),
    "indirect": (["BRX R2 -0x10", "EXIT"], None),
}


def listing(name, lines):
    text, pc = f"\tcode for sm_90\n\t\tFunction : {name}\n", 0
    for line in [*lines, "NOP"]:
        text += f"{line}\n" if line.endswith(":") else f"        /*{pc:04x}*/    {line} ;\n"
        pc += 0 if line.endswith(":") else 16
    return text


@pytest.fixture(scope="module")
def house(tmp_path_factory):
    root = tmp_path_factory.mktemp("gaps")
    for run in ("loops", "counted", "two"):
        (root / run).mkdir()
    nsys(root / "loops/t", [K(name, start=1000 + 100 * i, ns=100) for i, name in enumerate(LOOPS)])
    write(root / "loops/s", "".join(listing(name, lines) for name, (lines, _) in LOOPS.items()))
    nsys(root / "counted/t", [K(f"k{i}", start=1000 + 100 * i, ns=100) for i in range(len(COUNTERS))])
    ncu_raw(root / "counted/n", [K(f"k{i}", ns=100, metrics=metrics) for i, metrics in enumerate(COUNTERS)])
    nsys(root / "two/t", [K(device=0), K(device=1)])
    write(root / "two/s", listing_text(K().name, ["EXIT"]))
    opened = warphouse.open(root / "warehouse")
    opened.ingest(root / "loops", root / "counted", root / "two")
    return Finished(opened)


def test_a_loop_is_found_through_labels_and_is_unknown_without_a_target(house, tmp_path):
    sample = tensors.load(*house.export("loops", out=tmp_path, bins=len(LOOPS)))
    loop = sample["structural_names"].index("loop")
    found = zip(sample["structural"][:, loop], sample["structural_mask"][:, loop], strict=True)
    assert [value if known else None for value, known in found] == [label for _, label in LOOPS.values()]


def test_a_ratio_comes_from_its_counters_unless_it_was_captured(house, tmp_path):
    sample = tensors.load(*house.export("counted", out=tmp_path, bins=4))
    assert sample["data"][11:13].tolist() == [[30, 0, 0, 0], [16 / 8, 4 / 8, 0, 0]]
    assert sample["data_mask"][11:13].tolist() == [[1, 0, 0, 0], [1, 1, 1, 0]]


def test_export_says_which_channels_are_empty_and_how_to_capture_them(cli, house):
    said = cli("export", "counted", "two", "--bins", 4, "--out", "o", on=house).stderr.splitlines()
    some_metrics, samples, sass, all_metrics = said
    assert some_metrics.startswith("warning: empty channels in counted: 'pipe: tensor_op_hmma', 'pipe: xu'")
    assert ",lts__t_sector_hit_rate.pct," in some_metrics
    assert "coalesce" not in some_metrics
    assert "in counted, two/device0, two/device1: 'SMs Active" in samples
    assert "--gpu-metrics-devices" in samples
    assert "in counted: 'sass_compute_fma'" in sass
    assert "in two/device0, two/device1: " in all_metrics
    assert "'gmem_coalesce_ratio'. No launch has Nsight Compute's counters" in all_metrics


def assert_refused(wh, root, snapshot, cause):
    for read in (lambda: tensors.load(snapshot), lambda: tensors.Dataset(root)):
        with pytest.raises(ReadError, match=f"half-written: .*{cause}"):
            read()
    for path in (root, snapshot / "input/tensor_input.npz"):
        with pytest.raises(IngestError, match=f"half-written: .*{cause}"):
            wh.ingest(path)


@pytest.mark.usefixtures("no_derivations")
def test_an_export_that_stops_between_snapshots_is_refused_until_it_is_repeated(house, wh, tmp_path, monkeypatch):
    out, write_npz = tmp_path / "out", folders.write_npz

    def fill_the_disk(path, arrays):
        if "device1" in path.parts:
            raise OSError("no space left")
        write_npz(path, arrays)

    with monkeypatch.context() as patch:
        patch.setattr(folders, "write_npz", fill_the_disk)
        with pytest.raises(OSError, match="no space"):
            house.export("two", out=out, bins=2)
    assert_refused(wh, out, out / "two/device0", "interrupted")
    assert rows(wh, "SELECT count(*) FROM sources") == [(0,)]
    house.export("two", out=out, bins=2)
    assert len(tensors.Dataset(out)) == 2


@pytest.mark.usefixtures("no_derivations")
def test_a_partial_copy_is_refused_and_loses_nothing_stored(house, wh, tmp_path):
    (whole,) = house.export("loops", out=tmp_path, bins=2)
    copy = shutil.copytree(whole, tmp_path / "copy")
    wh.ingest(copy)
    for lost in ("manifest.json", "labels/labels.npz"):
        (copy / lost).unlink()
        assert_refused(wh, copy, copy, f"{lost} is missing")
        shutil.copy(whole / lost, copy / lost)
    assert rows(wh, "SELECT count(*) FROM sources") == [(3,)]
    assert json.loads((whole / "manifest.json").read_text())["empty_channels"].keys() > {"hit: l2"}


@pytest.mark.usefixtures("no_derivations")
def test_sass_matrix_takes_the_named_columns_of_anyones_snapshot_without_its_padding(wh, run):
    (run / "sass").mkdir()
    dense = np.float32([[[1, 0], [0, 7]], [[1, 7], [0, 0]]])
    np.savez(run / "sass/sass_modality.npz", matrices=dense, kernel_names=["a", "b"], column_names=["control", "x"])
    wh.ingest(run)
    found = rows(
        wh,
        """SELECT kernel_name, pc, control, misc FROM sass_matrix
        JOIN (SELECT DISTINCT function_id, kernel_name FROM snapshot_sass) USING (function_id) ORDER BY ALL""",
    )
    assert found == [("a", 0, 1, None), ("a", 16, 0, None), ("b", 0, 1, None)]
