"""The backend: CuPy's arrays, and the contract's kernels on them."""

import ctypes
import weakref
from collections.abc import Callable, Sequence
from functools import cached_property
from types import SimpleNamespace
from typing import Any, cast

import numpy as np

from pyneuro.backends.base import Backend
from pyneuro.backends.contract import KERNEL_NAMES, Array, Kernels
from pyneuro.backends.cupy import (
    activations,
    attention,
    elementwise,
    embedding,
    indexing,
    linear,
    loading,
    losses,
    matmul,
    normalization,
    optimizers,
    ordering,
    random,
    recurrent,
    reductions,
    softmax,
)
from pyneuro.backends.cupy.cublas import Lane
from pyneuro.backends.cupy.device import Device
from pyneuro.backends.cupy.faults import Faults
from pyneuro.backends.cupy.graph import STREAM_COUNT, Arena, GraphProgram
from pyneuro.backends.cupy.plan import Kernel
from pyneuro.backends.cupy.transfer import Transfer, storing
from pyneuro.backends.observer import host_step
from pyneuro.backends.program import Program, Script

_TOPICS = (
    *(activations, attention, elementwise, embedding, indexing, linear, losses, matmul),
    *(normalization, optimizers, ordering, random, recurrent, reductions, softmax),
)
_PLANNERS = {
    name: getattr(topic, name) for topic in _TOPICS for name in KERNEL_NAMES if hasattr(topic, name)
}


class CupyBackend(Backend):
    """``cupy`` is the module, and ``open_cublas`` gives the library."""

    on_gpu = True
    alignment = 256
    arena_reuse_delay = 6

    def __init__(self, cupy: Any, open_cublas: Callable[[], ctypes.CDLL]) -> None:
        self.array_type = cupy.ndarray
        properties = loading.find_gpu(cupy.cuda.runtime)
        library = open_cublas()
        try:
            self.device = Device(cupy, library, properties)
            self.faults = Faults(self.device)
            self.transfer = Transfer(self.device)  # which also shows that NVRTC works
        except MemoryError:
            raise loading.out_of_memory() from None
        except (RuntimeError, OSError, ImportError, cupy.cuda.compiler.CompileException) as error:
            cause = loading.first_line(error)
            raise loading.unavailable(f"cannot start ({cause}): {loading.INSTALL}") from error
        self.device_memory = self.device.memory
        kernels = {name: Kernel(self, planner) for name, planner in _PLANNERS.items()}
        super().__init__("cupy", cast(Kernels, SimpleNamespace(**kernels)), self.device.empty)
        self._arena: Callable[[], Arena | None] = lambda: None

    def details(self) -> dict[str, str | int]:
        device = self.device
        return {
            "GPU": device.name,
            "compute capability": "{}.{}".format(*device.capability),
            "memory": f"{device.memory / 2**30:.1f} GiB",
            "CuPy": device.cupy.__version__,
        }

    def upload(self, values: Array) -> Array:
        array = self.empty(values.shape, values.dtype)
        self.device.write(array, values)
        return self._fresh_on_each_replay(array)

    adopt = upload

    def download(self, array: Array, what: str) -> Array:
        host_step(what)
        if not array.flags.c_contiguous:
            scattered, array = array, self.empty(array.shape, array.dtype)
            self.kernels.copy(scattered, array)
        values = self.device.read(array)
        self.faults.check()
        return values

    def synchronize(self) -> None:
        host_step("waiting for the GPU")
        self.faults.check()

    def index_that_means(self, message: str) -> int:
        return self.faults.index_that_means(message)

    def from_dlpack(self, source: Any) -> Array:
        if (number := source.__dlpack_device__()[1]) != 0:
            raise ValueError(f"from_dlpack: the array is on GPU {number}; pyneuro uses GPU 0")
        cupy = self.device.cupy
        array: Array = cupy.from_dlpack(source)  # after which CuPy's current stream may use it
        self.device.stream.wait_event(cupy.cuda.get_current_stream().record())
        return array

    def to_dlpack(self, array: Array, options: dict[str, Any]) -> Any:
        self.faults.check()  # the other library could not raise a kernel's pending error
        # CuPy makes the other library wait for the current stream.
        return self.device.on_our_stream(array.__dlpack__, **options)

    def _filled(self, values: Sequence[float], dtype: np.dtype[Any]) -> Array:
        array = self.empty((len(values),), dtype)
        self.transfer(storing(array, values))
        return array

    def program(self, script: Script) -> Program:
        programs: dict[str, Program] = {}

        def replay(slots: list[Array]) -> None:
            if self.matmul_precision not in programs:  # each precision has its own launches
                programs[self.matmul_precision] = GraphProgram(self, script)
            programs[self.matmul_precision](slots)

        return replay

    def arena(self) -> Arena:
        """The one that the living programs share, or a new one."""
        arena = self._arena() or Arena(self.device)
        self._arena = weakref.ref(arena)
        return arena

    @cached_property
    def capture_lanes(self) -> list[Lane]:
        """Non-blocking, so that another thread's use of the default stream spoils no capture."""
        stream = self.device.cupy.cuda.Stream
        return [self.device.new_lane(stream(non_blocking=True)) for _ in range(STREAM_COUNT)]
