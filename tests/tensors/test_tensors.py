"""Loading, splitting and batching snapshots."""

import json
import os
import re
import subprocess
import sys

import numpy as np
import pytest

from helpers import ROOT, write
from warphouse import tensors
from warphouse.errors import ReadError, UsageError

pytestmark = pytest.mark.filterwarnings("ignore:empty channels")


def save(path, **arrays):
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savez(path, **arrays)


def snapshot(folder, level=0, kernels=((0, 39), (10, 16), (44, 46)), **more):
    data = np.full((1, 6), level, np.float32)
    save(folder / "input/tensor_input.npz", data=data, time_edges_ns=np.arange(0, 61, 10), kernels=kernels, **more)
    return folder


@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ({"kernel_function_index": [1, 0, 7]}, [1, 0, 1, 1, -1, -1]),
        ({"kernel_names": np.array(["b", "_Z1a", "a"], object)}, [1, -1, 1, 1, 0, -1]),
        ({}, [-1] * 6),
    ],
)
def test_a_long_launch_outlives_a_short_one_and_nothing_falls_back_to_function_0(tmp_path, more, expected):
    matrices = np.array([np.ones((2, 9)), np.ones((3, 9))], object)
    save(snapshot(tmp_path, **more) / "sass/sass_modality.npz", matrices=matrices, kernel_names=["a", "b"])
    sample = tensors.load(tmp_path)
    assert sample["bin_kernel_id"].tolist() == expected
    assert sample["sass_pc_mask"].tolist() == [[1, 1, 0], [1, 1, 1]]
    assert sample["sass_matrices"].sum(axis=2).tolist() == [[9, 9, 0], [9, 9, 9]]


def test_absent_parts_and_a_split_file(tmp_path):
    save(snapshot(tmp_path / "k") / "labels/labels.npz", multihot_n_active=[0, 2], vocab_l1=np.array(["x"], object))
    listed = write(tmp_path / "splits/val.json", json.dumps({"traces": [{"path": "k/input/tensor_input.npz"}]}))
    (sample,) = tensors.Dataset(listed)
    assert (sample["sass_matrices"].shape, sample["sass_pc_mask"].shape, sample["regime_family"]) == (
        (0, 0, 0),
        (0, 0),
        None,
    )
    assert (sample["mask_multilabel"].tolist(), sample["vocab_l1"]) == ([0, 1], ["x"])
    assert (sample["multihot_n_active"].tolist(), sample["multihot_n_active"].dtype) == ([0, 2], np.float32)


def test_a_pickle_runs_nothing(tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with pytest.raises(ReadError, match="Nothing was run"):
        tensors.load(snapshot(tmp_path, kernel_names=np.array([Payload()], object)))
    assert not (tmp_path / "ran").exists()


def test_splits_share_no_group_and_only_the_first_is_fitted(tmp_path):
    for i in range(8):
        folder = snapshot(tmp_path / str(i), i * i, data_mask=[[1] * 5 + [0]])
        write(folder / "manifest.json", json.dumps({"run": str(i), "tags": {"gpu": i // 2}}))
    parts = tensors.split(tensors.Dataset(tmp_path), (3, 1), by="gpu", normalise=True)
    seen, unseen = (np.array([int(folder.name) for folder in part.folders]) for part in parts)
    assert (len(seen), len(unseen), set(seen // 2) & set(unseen // 2)) == (6, 2, set())
    scaled = (unseen[0] ** 2 - np.mean(seen**2)) / np.std(seen**2)
    assert parts[1][0]["data"][0] == pytest.approx([scaled] * 5 + [0])
    with pytest.raises(UsageError, match="Did you mean 'gpu'"):
        tensors.split(tensors.Dataset(tmp_path), by="gpus")


def test_collate_pads(examples, tmp_path):
    real = tensors.load(*examples.export("layer-baseline", out=tmp_path))
    assert [key for key, value in real.items() if value is None] == []
    batch = tensors.collate([real, tensors.load(snapshot(tmp_path / "bare"))])
    assert (batch["kernels"].shape, batch["kernels"][1, 3].tolist()) == ((2, 40, 2), [-1, -1])
    assert (batch["sass_pc_mask"][1].sum(), batch["workload_l1"][1]) == (0, None)


def test_the_training_example(examples, tmp_path):
    pytest.importorskip("torch", reason="torch is not installed")
    examples.export("layer-baseline", "layer-candidate", out=tmp_path)
    done = subprocess.run([sys.executable, ROOT / "docs/scripts/train.py", tmp_path], capture_output=True, text=True)
    scores = r"1 unseen bundles: accuracy \S+ with attention, \S+ from data alone, \S+ for the majority class\n"
    assert re.fullmatch(scores, done.stdout), done.stderr


def test_kernelsights_names_follow_transforms_and_batches(tmp_path):
    save(snapshot(tmp_path, 3) / "sass/sass_modality.npz", matrices=np.ones((1, 2, 9)), kernel_names=["a"])
    transforms = [
        (None, 3),
        (tensors.Normalisation(np.array([1]), np.array([2])), 1),
        (lambda sample: sample | {"data": sample["data"] * 2}, 6),
        (lambda sample: sample | {"trace_input": sample["trace_input"] * 3}, 9),
    ]
    for transform, level in transforms:
        batch = tensors.collate(list(tensors.Dataset(tmp_path, transform)))
        assert batch["trace_input"].tolist() == batch["data"].tolist() == [[[level] * 6]]
        assert batch["sass_matrix"].tolist() == [[[[1] * 9] * 2]]
