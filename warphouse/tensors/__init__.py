"""From exported snapshots to training batches. Only `collate_torch` needs torch."""

from warphouse.tensors._batches import Dataset, Normalisation, collate, collate_torch, split
from warphouse.tensors._sample import load

__all__ = ["Dataset", "Normalisation", "collate", "collate_torch", "load", "split"]
