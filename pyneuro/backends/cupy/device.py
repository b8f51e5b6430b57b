"""The GPU: its limits, its memory, and the kernels compiled for it.

All work goes to CUDA's default stream, as CuPy's and PyTorch's does, and so happens in order.
"""

import ctypes
import math
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from pyneuro.backends.contract import Array
from pyneuro.backends.cupy.cublas import Blas, Lane
from pyneuro.backends.cupy.sources import BOOL, OPTIONS, Variant

_SHARED_WITHOUT_ASKING = 48 * 1024


class Device:
    def __init__(self, cupy: Any, cublas: ctypes.CDLL, properties: dict[str, Any]) -> None:
        self.cupy = cupy
        self.name: str = properties["name"].decode()
        self.capability: tuple[int, int] = properties["major"], properties["minor"]
        self.has_bfloat16 = self.capability >= (8, 0)
        self.memory: int = properties["totalGlobalMem"]
        self.multiprocessors: int = properties["multiProcessorCount"]
        self.shared_memory: int = properties["sharedMemPerBlockOptin"]
        self.cooperates = bool(properties["cooperativeLaunch"])

        self.lock = threading.RLock()
        """Launches that share argument blocks, cuBLAS or the arena must not be interleaved."""
        self.pool = cupy.get_default_memory_pool()
        self.blas = Blas(cublas)
        self.stream = cupy.cuda.Stream.null
        self.lane = self.new_lane(self.stream)
        self._kernels: dict[tuple[Variant, str, bool], Any] = {}

    def new_lane(self, stream: Any) -> Lane:
        """cuBLAS chooses its method by the room that it has, so every lane gets the same."""
        size = (32 if self.capability >= (9, 0) else 4) * 2**20  # as its manual recommends
        return Lane(stream, self.empty((size,), BOOL))

    def kernel(self, variant: Variant, name: str, shared: int, cooperative: bool) -> Any:
        """A function of a source, ready to launch. CuPy keeps what NVRTC compiles on disk."""
        kernel = self._kernels.get((variant, name, cooperative))
        if kernel is None:
            kernel = self.cupy.RawKernel(
                variant.text(), f"{name}_kernel", OPTIONS, enable_cooperative_groups=cooperative
            )
            kernel.compile()
            self._kernels[variant, name, cooperative] = kernel
        if shared > _SHARED_WITHOUT_ASKING:
            kernel.max_dynamic_shared_size_bytes = self.shared_memory
        return kernel

    def on_our_stream(self, function: Callable[..., Any], *args: Any, **options: Any) -> Any:
        """Call CuPy with our stream as its current one, whichever the user has chosen."""
        theirs = self.cupy.cuda.get_current_stream()
        if theirs is self.stream:
            return function(*args, **options)
        self.stream.use()  # a `with` block would end by forgetting their own call of `use`
        try:
            return function(*args, **options)
        finally:
            theirs.use()

    def empty(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
        size = math.prod(shape) * dtype.itemsize
        try:
            if size <= self.memory:  # CuPy's own product of the sizes could overflow
                # The pool lends the current stream's blocks, which that stream may still be using.
                array: Array = self.on_our_stream(self.cupy.empty, shape, dtype)
                return array
        except MemoryError:
            pass
        raise MemoryError(
            f"the GPU has no room for a {dtype} array of shape {shape} ({size / 2**20:,.0f} MiB): "
            f"of its {self.memory / 2**20:,.0f} MiB, this program's arrays take "
            f"{self.pool.used_bytes() / 2**20:,.0f}; use a smaller batch or model"
        )

    def write(self, target: Any, values: Array) -> None:
        """Fill a contiguous array. ``values`` may be changed as soon as this returns."""
        if values.size:
            # CUDA reads ordinary memory at once, but pinned memory only when the GPU gets to it.
            values = np.array(values, order="C")
            runtime = self.cupy.cuda.runtime
            kind, stream = runtime.memcpyHostToDevice, self.stream.ptr
            runtime.memcpyAsync(target.data.ptr, values.ctypes.data, values.nbytes, kind, stream)

    def read(self, source: Any) -> Array:
        """A contiguous array's values, once all earlier work is done."""
        values = np.empty(source.shape, source.dtype)
        if values.size:
            runtime = self.cupy.cuda.runtime
            kind, stream = runtime.memcpyDeviceToHost, self.stream.ptr
            runtime.memcpyAsync(values.ctypes.data, source.data.ptr, values.nbytes, kind, stream)
        self.stream.synchronize()
        return values
