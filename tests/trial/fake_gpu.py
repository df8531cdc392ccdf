"""A stand-in for the CUDA driver. A cubin holds the name of a behaviour of `scale(float* x, float* y, int count)`."""

import json
import math
import os
import struct
import time
from hashlib import sha256

from warphouse._trial.driver import NO_BINARY_FOR_GPU, DriverError, Kernel

PTX = """.version 8.0
.target sm_90
.address_size 64
.visible .entry scale(.param .u64 x, .param .u64 y, .param .u32 count) { ret; }
"""
LAUNCH = {
    "grid": 2,
    "block": [32],
    "arguments": [
        {"name": "x", "type": "f32", "count": 64},
        {"name": "y", "type": "f32", "count": 64},
        {"type": "i32", "value": 64},
    ],
}
# What a behaviour writes to y[i], from x[i], y[i], i and the number of earlier launches.
WRITES = {
    "off_by_a_bit": lambda x, y, i, n: 2 * x * (1 + 2**-23 * (i == 40)),
    "skips_last": lambda x, y, i, n: y if i == 63 else 2 * x,
    "races": lambda x, y, i, n: 2 * x + (n == 3),
    "in_place": lambda x, y, i, n: x + y,
    "idle": lambda x, y, i, n: y,
    "zeros": lambda x, y, i, n: 0,
    "nans": lambda x, y, i, n: math.nan if i else 1,
}
NS = {"quick": 50_000, "off_by_a_bit": 10_000}


class FakeGpu:
    name, arch = "Fake H100", "sm_90"

    def __init__(self):
        self.memory, self.launches = bytearray(256), 0

    def allocate(self, size):
        self.memory += bytes(size)
        return len(self.memory) - size

    def write(self, address, data):
        self.memory[address : address + len(data)] = data

    def read(self, address, size):
        return bytes(self.memory[address : address + size])

    def load(self, image, entry, shared_bytes):
        if image == b"other_gpu":
            raise DriverError(NO_BINARY_FOR_GPU)
        return Kernel(image.decode(), 32, 0, 0)

    def run(self, kernel, launch, arguments):
        x, y, count = struct.unpack("<QQi", b"".join(arguments))
        if kernel.handle == "faults":
            raise DriverError("CUDA_ERROR_ILLEGAL_ADDRESS")
        if kernel.handle == "dies":
            os._exit(1)
        if kernel.handle == "hangs":
            time.sleep(60)
        write = WRITES.get(kernel.handle, lambda x, y, i, n: 2 * x)
        for i in range(count + (kernel.handle == "overruns")):
            given = [struct.unpack_from("f", self.memory, at + 4 * i)[0] for at in (x, y)]
            struct.pack_into("f", self.memory, y + 4 * i, write(*given, i, self.launches))
        self.launches += 1

    def timer(self, kernel, launch, arguments, restoring, launches):
        def measure():
            if kernel.handle == "faults_late":
                raise DriverError("CUDA_ERROR_LAUNCH_FAILED")
            for copy in restoring:
                self.write(copy.target, self.read(copy.source, copy.size))
            (y,) = struct.unpack("<Q", arguments[1])
            assert self.read(y, 256) == launch.buffers[1].contents, "a launch was timed on used inputs"
            self.run(kernel, launch, arguments)
            return [NS.get(kernel.handle, 100_000) + self.launches % 7] * launches

        return measure


def write_job(job, original, variants, launch=LAUNCH):
    """`variants` maps each label to its behaviour and its launch conditions."""
    (job / "original").mkdir(parents=True)
    for stem, (behaviour, _) in {"original/k": (original, {}), **variants}.items():
        (job / f"{stem}.cubin").write_text(behaviour)
        (job / f"{stem}.ptx").write_text(PTX)
    kernels = [
        {
            "filename": f"{label}.cubin",
            "entry": "scale",
            "original": {"filename": "original/k.cubin"},
            "cubin_sha256": sha256(behaviour.encode()).hexdigest(),
            "launch_conditions": conditions,
        }
        for label, (behaviour, conditions) in variants.items()
    ]
    (job / "receipt.json").write_text(json.dumps({"kernels": kernels}))
    (job / "launch.json").write_text(json.dumps(launch))
    return job
