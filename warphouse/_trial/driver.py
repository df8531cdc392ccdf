"""The few calls of the CUDA driver that a trial needs, through ctypes."""

import ctypes
from collections.abc import Callable, Sequence
from ctypes import byref, c_char_p, c_float, c_int, c_size_t, c_uint64, c_void_p
from typing import Any, NamedTuple

from warphouse._trial.launch import Launch
from warphouse.errors import MissingExtraError

# Constants of cuda.h.
_MAJOR, _MINOR = 75, 76
_STATIC_SHARED_BYTES, _LOCAL_BYTES, _REGISTERS, _MOST_DYNAMIC_SHARED_BYTES = 1, 3, 4, 8
_RECORD_IN_GRAPH = 1
NO_BINARY_FOR_GPU = "CUDA_ERROR_NO_BINARY_FOR_GPU"
_NS_PER_MS = 1e6


class DriverError(Exception):
    """Its text is the driver's name for the error. After a fault, the process can use the GPU no more."""


class Kernel(NamedTuple):
    handle: Any
    registers: int
    local_bytes: int
    static_shared_bytes: int


class Copy(NamedTuple):
    target: int
    source: int
    size: int


class Gpu:
    """The first visible GPU. It frees nothing, since each process that uses it is short-lived."""

    def __init__(self) -> None:
        try:
            self._library = ctypes.CDLL("libcuda.so.1")
            self._call("cuInit", 0)
        except (OSError, DriverError) as error:
            raise MissingExtraError(f"no NVIDIA GPU can be used ({error}). Copy the job to a host with one") from None
        device = self._made(c_int, "cuDeviceGet", 0)
        self._call("cuCtxSetCurrent", self._made(c_void_p, "cuDevicePrimaryCtxRetain", device))
        self._stream = self._made(c_void_p, "cuStreamCreate", 0)
        name = ctypes.create_string_buffer(256)
        self._call("cuDeviceGetName", name, len(name), device)
        major, minor = (self._made(c_int, "cuDeviceGetAttribute", key, device).value for key in (_MAJOR, _MINOR))
        self.name, self.arch = name.value.decode(), f"sm_{major}{minor}"

    def _call(self, function: str, *arguments: Any) -> None:
        if status := getattr(self._library, function)(*arguments):
            name = c_char_p()
            self._library.cuGetErrorName(status, byref(name))
            raise DriverError(name.value.decode() if name.value else f"CUDA error {status}")

    def _made(self, kind: Any, function: str, *arguments: Any) -> Any:
        """Calls a function whose first parameter receives its result."""
        result = kind()
        self._call(function, byref(result), *arguments)
        return result

    def allocate(self, size: int) -> int:
        return int(self._made(c_uint64, "cuMemAlloc_v2", c_size_t(size)).value)

    def write(self, address: int, data: bytes) -> None:
        self._call("cuMemcpyHtoD_v2", c_uint64(address), data, c_size_t(len(data)))

    def read(self, address: int, size: int) -> bytes:
        data = ctypes.create_string_buffer(size)
        self._call("cuMemcpyDtoH_v2", data, c_uint64(address), c_size_t(size))
        return data.raw

    def load(self, image: bytes, entry: str, shared_bytes: int) -> Kernel:
        """`image` is a cubin or PTX."""
        module = self._made(c_void_p, "cuModuleLoadData", image)
        handle = self._made(c_void_p, "cuModuleGetFunction", module, entry.encode())
        if shared_bytes:  # A kernel gets over 48 KiB only if it asks.
            self._call("cuFuncSetAttribute", handle, _MOST_DYNAMIC_SHARED_BYTES, shared_bytes)
        keys = (_REGISTERS, _LOCAL_BYTES, _STATIC_SHARED_BYTES)
        return Kernel(handle, *(self._made(c_int, "cuFuncGetAttribute", key, handle).value for key in keys))

    def _enqueue(self, kernel: Kernel, launch: Launch, arguments: Sequence[bytes]) -> None:
        places = (c_char_p * len(arguments))(*arguments)
        shape = (*launch.grid, *launch.block, launch.shared_bytes)
        self._call("cuLaunchKernel", kernel.handle, *shape, self._stream, places, None)

    def run(self, kernel: Kernel, launch: Launch, arguments: Sequence[bytes]) -> None:
        self._enqueue(kernel, launch, arguments)
        self._call("cuCtxSynchronize")

    def _mark(self) -> c_void_p:
        event: c_void_p = self._made(c_void_p, "cuEventCreate", 0)
        self._call("cuEventRecordWithFlags", event, self._stream, _RECORD_IN_GRAPH)
        return event

    def timer(
        self, kernel: Kernel, launch: Launch, arguments: Sequence[bytes], restoring: Sequence[Copy], launches: int
    ) -> Callable[[], list[float]]:
        """A function that launches the kernel that often, each time after the copies, and gives the nanoseconds of each.

        The launches and the events around them are one CUDA graph, so the GPU never waits for the host between them.
        """
        graph, marks = c_void_p(), []
        self._call("cuStreamBeginCapture_v2", self._stream, 0)
        for _ in range(launches):
            for copy in restoring:
                places = c_uint64(copy.target), c_uint64(copy.source)
                self._call("cuMemcpyDtoDAsync_v2", *places, c_size_t(copy.size), self._stream)
            start = self._mark()
            self._enqueue(kernel, launch, arguments)
            marks.append((start, self._mark()))
        self._call("cuStreamEndCapture", self._stream, byref(graph))
        runnable = self._made(c_void_p, "cuGraphInstantiateWithFlags", graph, c_uint64(0))

        def measure() -> list[float]:
            self._call("cuGraphLaunch", runnable, self._stream)
            self._call("cuCtxSynchronize")
            return [self._made(c_float, "cuEventElapsedTime", *pair).value * _NS_PER_MS for pair in marks]

        return measure
