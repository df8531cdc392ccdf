"""Writes allocator snapshots, from a small allocator that follows PyTorch's rules.

gpu = Allocator()
weights = gpu.alloc(30 * MIB, "train.py(10): main")
with gpu.annotated("Optimizer.step#AdamW.step"):
    gpu.alloc(30 * MIB, "train.py(20): main", OPTIMIZER)
gpu.free(weights)
gpu.fail(900 * MIB, "train.py(30): main", device_free=5 * MIB)
write_snapshot(tmp_path / "memory.pickle", gpu)

Frames are given outermost first. Each event takes a microsecond.
"""

import pickle
import re
from contextlib import contextmanager

MIB = 1 << 20
START_US = 1_700_000_000_000_000
LIBRARY = "/venv/lib/python3.12/site-packages/"
OPTIMIZER = f"{LIBRARY}torch/optim/adam.py(180): _init_group"
MODULE = f"{LIBRARY}torch/nn/modules/linear.py(125): forward"
BACKWARD = "??(0): torch::autograd::Engine::evaluate_function(std::shared_ptr<torch::autograd::GraphTask>&)"


def frames(lines):
    parts = [re.fullmatch(r"(.*?)\((\d+)\): (.*)", line).groups() for line in reversed(lines)]
    return [{"filename": file, "line": int(line), "name": name} for file, line, name in parts]


def round_up(size, step):
    return -(-size // step) * step


class Allocator:
    """One GPU. `totals` has the allocated and reserved bytes after each allocation and release."""

    def __init__(self, device=0, expandable=False):
        self.device, self.expandable = device, expandable
        self.segments, self.events, self.annotations, self.totals = [], [], [], []
        self.now_us = START_US
        self._next_address = 1 << 40

    @property
    def allocated(self):
        return sum(b["size"] for s in self.segments for b in s["blocks"] if b["state"] == "active_allocated")

    @property
    def reserved(self):
        return sum(segment["total_size"] for segment in self.segments)

    def _event(self, action, size, stream, stack=(), **fields):
        self.now_us += 1
        event = {"action": action, **fields, "size": size, "stream": stream, "time_us": self.now_us}
        self.events.append(event | {"frames": frames(stack)})

    def _reserve(self, size, kind, own):
        is_small = kind["segment_type"] == "small"
        if self.expandable:
            total = round_up(size, 2 * MIB if is_small else 20 * MIB)
        else:
            total = 2 * MIB if is_small else 20 * MIB if size < 10 * MIB else round_up(size, 2 * MIB)
        if not (self.expandable and own):
            fields = {"device": self.device, "address": self._next_address, "total_size": 0, "blocks": []}
            own = [fields | kind | {"is_expandable": self.expandable}]
            self.segments += own
            self._next_address += 1 << 38 if self.expandable else total
        segment = own[0]
        address = segment["address"] + segment["total_size"]
        segment["total_size"] += total
        segment["blocks"].append({"address": address, "size": total, "state": "inactive"})
        self._merge(segment)
        self._event("segment_map" if self.expandable else "segment_alloc", total, kind["stream"], addr=address)
        return segment, segment["blocks"][-1]

    def _merge(self, segment):
        merged = []
        for block in segment["blocks"]:
            if merged and merged[-1]["state"] == block["state"] == "inactive":
                merged[-1]["size"] += block["size"]
            else:
                merged.append(block)
        segment["blocks"] = merged

    def alloc(self, requested, *stack, stream=0, pool=(0, 0)):
        """Returns the block's address."""
        size = round_up(requested, 512)
        kind = {"stream": stream, "segment_type": "small" if size <= MIB else "large", "segment_pool_id": pool}
        own = [segment for segment in self.segments if kind.items() <= segment.items()]
        fitting = [(s, b) for s in own for b in s["blocks"] if b["state"] == "inactive" and b["size"] >= size]
        segment, block = min(fitting, key=lambda fit: fit[1]["size"]) if fitting else self._reserve(size, kind, own)
        left = block["size"] - size
        if left > (0 if size <= MIB or self.expandable else MIB):
            rest = {"address": block["address"] + size, "size": left, "state": "inactive"}
            segment["blocks"].insert(segment["blocks"].index(block) + 1, rest)
            block["size"] = size
        block.update(state="active_allocated", requested_size=requested, frames=frames(stack))
        self._event("alloc", requested, stream, stack, addr=block["address"])
        self.totals.append((self.allocated, self.reserved))
        return block["address"]

    def _find(self, address):
        return next((s, b) for s in self.segments for b in s["blocks"] if b["address"] == address)

    def free(self, address, pending=False):
        """With `pending`, another stream still uses the block, until `complete`."""
        segment, block = self._find(address)
        block["state"] = "active_pending_free"
        self._event("free_requested", block["requested_size"], segment["stream"], addr=address)
        self.totals.append((self.allocated, self.reserved))
        if not pending:
            self.complete(address)

    def complete(self, address):
        segment, block = self._find(address)
        self._event("free_completed", block["requested_size"], segment["stream"], addr=address)
        block.update(state="inactive", frames=[])
        self._merge(segment)

    def empty_cache(self):
        for segment in list(self.segments):
            if [block["state"] for block in segment["blocks"]] == ["inactive"]:
                self.segments.remove(segment)
                action = "segment_unmap" if self.expandable else "segment_free"
                self._event(action, segment["total_size"], segment["stream"], addr=segment["address"])

    def fail(self, requested, *stack, device_free=0, stream=0):
        self._event("oom", requested, stream, stack, device_free=device_free)

    @contextmanager
    def annotated(self, name):
        self._mark("START", name)
        yield
        self._mark("END", name)

    def _mark(self, stage, name):
        self.now_us += 1
        self.annotations.append({"stage": stage, "name": name, "device": self.device, "time_us": self.now_us})


def snapshot(*gpus, max_entries=None, **settings):
    """The data of a snapshot. `max_entries` keeps only the last events, and 0 keeps none."""
    traces = [[] for _ in range(1 + max(gpu.device for gpu in gpus))]
    for gpu in gpus:
        traces[gpu.device] = gpu.events[0 if max_entries is None else max(len(gpu.events) - max_entries, 0) :]
    defaults = {"PYTORCH_CUDA_ALLOC_CONF": "", "max_split_size": -1, "expandable_segments": gpus[0].expandable}
    return {
        "segments": [segment for gpu in gpus for segment in gpu.segments],
        "device_traces": traces,
        "allocator_settings": defaults | settings,
        "external_annotations": [mark for gpu in gpus for mark in gpu.annotations],
    }


def write_snapshot(path, *gpus, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(pickle.dumps(snapshot(*gpus, **options)))
    return path
