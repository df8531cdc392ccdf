"""Reads one bundle, ours or anyone's."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warphouse._export.npz import Arrays
from warphouse.errors import ReadError, UsageError
from warphouse.ingest._bundle.files import plain
from warphouse.ingest._bundle.folders import FILES, fault
from warphouse.ingest._bundle.npz import load_npz

Sample = dict[str, Any]
ALIASES = {"trace_input": "data", "sass_matrix": "sass_matrices"}  # The names in KernelSight's own loader.
_IDS = (
    *("workload_l1", "workload_l2", "multihot_has_overlap", "segment_id", "label_source"),
    *("segment_starts", "segment_ends", "segment_label_l1", "segment_label_l2", "segment_label_source"),
    *("segment_predecessor_l1", "segment_predecessor_l2", "segment_position", "segment_spatial_state"),
    *("l2_parent_l1", "subregime_family_idx"),
)
_FLOATS = (
    "multihot_n_active",
    *("workload_l1_multihot", "workload_l2_multihot", "mask_labeled", "mask_any_kernel", "mask_profiled"),
    *(
        "regime_family",
        "subregime",
        "structural",
        "structural_mask",
        "boundaries",
        "attribute_flags",
        "label_l2_assumed",
    ),
)
_LISTS = (
    *("vocab_l1", "vocab_l2", "spatial_state_vocab", "segment_kernel_names", "attribute_flag_names"),
    *("regime_family_names", "subregime_names", "structural_names", "label_source_names", "gt_segments"),
)


def _read(path: Path) -> Arrays:
    try:
        return {key: plain(array) for key, array in load_npz(path).items()} if path.exists() else {}
    except ReadError as error:
        raise ReadError(f"{path}: {error}") from None


def _cast(arrays: Arrays, key: str, dtype: type) -> NDArray[Any] | None:
    return arrays[key].astype(dtype) if key in arrays else None


def _listed(arrays: Arrays, key: str) -> list[Any] | None:
    return arrays[key].tolist() if key in arrays else None


def _owners(kernels: NDArray[Any], edges: NDArray[Any]) -> NDArray[np.int64]:
    """Of the launches that run at each bin's centre, the one that started last."""
    centres, owners = edges[:-1] + np.diff(edges) // 2, np.full(len(edges) - 1, -1, np.int64)
    first, end = np.searchsorted(centres, kernels[:, 0]), np.searchsorted(centres, kernels[:, 1], "right")
    covering = np.flatnonzero(first < end)
    for launch in covering[np.argsort(kernels[covering, 0], kind="stable")]:
        owners[first[launch] : end[launch]] = launch
    return owners


def _functions(sample: Sample) -> NDArray[np.int64]:
    """Each launch's SASS function, or -1."""
    count, names, index = len(sample["kernels"]), sample["sass_kernel_names"], sample["kernel_function_index"]
    if index is not None and len(index) == count:
        return np.where((index >= 0) & (index < len(sample["sass_matrices"])), index, -1)
    places = {name: place for place, name in enumerate(names) if names.count(name) == 1}
    launched = sample["kernel_names"] if len(sample["kernel_names"] or ()) == count else [None] * count
    return np.array([places.get(name, -1) for name in launched or ()], np.int64)


def pad(arrays: list[NDArray[Any]], fill: int = 0) -> NDArray[Any]:
    """Stacks arrays of different shapes, each at the start of every axis."""
    stacked = np.full(
        (len(arrays), *np.max([each.shape for each in arrays], axis=0).astype(int)), fill, arrays[0].dtype
    )
    for index, each in enumerate(arrays):
        stacked[index, ...][tuple(slice(size) for size in each.shape)] = each
    return stacked


def _sass(arrays: Arrays) -> Sample:
    matrices = [np.asarray(matrix, np.float32) for matrix in arrays.get("matrices", ())]
    return {
        "sass_matrices": pad(matrices) if matrices else np.zeros((0, 0, 0), np.float32),
        "sass_pc_mask": pad([np.ones(len(m), np.float32) for m in matrices])
        if matrices
        else np.zeros((0, 0), np.float32),
        "sass_kernel_names": _listed(arrays, "kernel_names") or [],
        "sass_column_names": _listed(arrays, "column_names") or [],
    }


def load(path: str | os.PathLike[str]) -> Sample:
    """One bundle, from its folder or its tensor_input.npz. A label that it lacks is None. No pickle runs code."""
    folder = Path(path).parent.parent if Path(path).is_file() else Path(path)
    if message := fault(folder):
        raise ReadError(message)
    inputs, labels = _read(folder / FILES["input"]), _read(folder / FILES["labels"])
    if missing := {"data", "time_edges_ns"} - inputs.keys():
        raise UsageError(
            f"{folder / FILES['input']} is missing, or has no {min(missing)}. `warphouse export` writes one"
        )
    sample: Sample = {
        "path": str(folder),
        "data": inputs["data"].astype(np.float32),
        "data_mask": _cast(inputs, "data_mask", np.float32),
        "data_provenance": _cast(inputs, "data_provenance", np.int64),
        "counter_names": _listed(inputs, "counter_names"),
        "time_edges_ns": inputs["time_edges_ns"].astype(np.int64),
        "kernels": inputs.get("kernels", np.zeros(0)).astype(np.int64).reshape(-1, 2),
        "kernel_names": _listed(inputs, "kernel_names"),
        "kernel_function_index": _cast(inputs, "kernel_function_index", np.int64),
        **_sass(_read(folder / FILES["sass"])),
        **{key: _cast(labels, key, np.int64) for key in _IDS},
        **{key: _cast(labels, key, np.float32) for key in _FLOATS},
        **{key: _listed(labels, key) for key in _LISTS},
    }
    active, sample["mask_any"] = sample["multihot_n_active"], sample["mask_any_kernel"]
    sample["mask_multilabel"] = None if active is None else (active > 0).astype(np.float32)
    sample["bin_kernel_id"] = np.append(_functions(sample), -1)[_owners(sample["kernels"], sample["time_edges_ns"])]
    return sample | {alias: sample[key] for alias, key in ALIASES.items()}
