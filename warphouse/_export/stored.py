"""Writes ingested snapshots out again, array for array."""

import os
from collections import defaultdict
from pathlib import Path, PurePath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warphouse._export.npz import FILES, objects, write_npz
from warphouse._export.session import Session
from warphouse._export.timelines import folder_name


def _array(row: dict[str, Any]) -> NDArray[Any]:
    values = row["integers"] or row["floats"] or row["texts"] or []
    return np.array(values, np.int64 if row["integers"] else row["dtype"]).astype(row["dtype"]).reshape(row["shape"])


def _ragged(rows: list[dict[str, Any]]) -> NDArray[Any]:
    items: defaultdict[int, list[Any]] = defaultdict(list)
    for row in rows:
        items[row["item"]].append(_array(row) if row["shape"] else _array(row).item())
    tupled = {row["item"] for row in rows if row["field"] is not None}
    return objects([tuple(fields) if item in tupled else fields[0] for item, fields in items.items()])


def export_stored(session: Session, run: str, out: Path) -> list[Path]:
    """Several snapshots keep their places relative to each other."""
    files = session.rows(
        "SELECT DISTINCT snapshot, source_id, format FROM _snapshot_items WHERE run = $run ORDER BY ALL", run=run
    )
    root = os.path.commonpath([file["snapshot"] for file in files]) if files else ""
    folders = []
    for file in files:
        folder = out.joinpath(*map(folder_name, (run, *PurePath(file["snapshot"]).relative_to(root).parts)))
        keys: defaultdict[str, list[dict[str, Any]]] = defaultdict(list)
        listing = "FROM snapshot_arrays WHERE run = $run AND source_id = $source ORDER BY item, field"
        for row in session.rows(listing, run=run, source=file["source_id"]):
            keys[row["key"]].append(row)
        arrays = {key: _array(rows[0]) if rows[0]["item"] is None else _ragged(rows) for key, rows in keys.items()}
        write_npz(folder / FILES[file["format"].removeprefix("snapshot-")], arrays)
        session.write_manifest(
            folder,
            run=run,
            tags=session.rows("SELECT tags FROM _sources WHERE source_id = $id", id=file["source_id"])[0]["tags"],
        )
        folders.append(folder)
    return list(dict.fromkeys(folders))
