"""Says what bounds a step: the part that has most of its critical path."""

import numpy as np
import pyarrow as pa

from warphouse._intervals.arrays import Floats
from warphouse._model.replay.graph import Role
from warphouse._model.replay.predicting import Replay

_WORK_PARTS = {"communication": "communication", "copy": "copies"}  # All other work is compute.


def bound_of(replay: Replay, waited: Floats, labels: pa.Table) -> str:
    """`waited` is the path's time on each edge, and `labels` has each place's `category`."""
    categories = dict(zip(labels["label_id"].to_pylist(), labels["category"].to_pylist(), strict=True))
    edge_labels = dict(zip(replay.costs.edges.tolist(), replay.costs.labels.tolist(), strict=True))
    parts = dict.fromkeys(["compute", "host", "communication", "copies", "latency"], 0.0)
    for edge in np.flatnonzero(waited).tolist():
        role = replay.graph.roles[edge]
        if role == Role.RUN:
            parts[_WORK_PARTS.get(categories[edge_labels[edge]], "compute")] += waited[edge]
        else:
            parts["host" if role in (Role.HOST, Role.BLOCK, Role.SYNC) else "latency"] += waited[edge]
    return max(parts, key=parts.__getitem__)
