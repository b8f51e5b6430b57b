"""Stands in for the module ``cupy``. It has only what the backend may use."""

import ctypes
import itertools
import threading
from collections import Counter
from contextvars import ContextVar
from functools import partial
from types import SimpleNamespace

import cupy
import numpy as np

from tests.cupy.host import compiler
from tests.cupy.host.memory import Pool
from tests.cupy.host.streams import Event, Stream

# A T4's limits. With few multiprocessors, small problems are split as large ones would be.
SMALL_GPU = {
    "name": b"host harness",
    "major": 7,
    "minor": 5,
    "totalGlobalMem": 2**30,
    "multiProcessorCount": 5,
    "sharedMemPerBlockOptin": 64 * 1024,
    "cooperativeLaunch": 1,
}


class Cupy:
    """``edit`` may change a source before it is built. The rest overrule ``SMALL_GPU``."""

    ndarray = cupy.ndarray
    __version__ = cupy.__version__

    def __init__(self, edit=str, **properties):
        self.properties = SMALL_GPU | properties
        self.edit = edit
        self.pool = Pool(self.properties["totalGlobalMem"])
        self.counts = Counter()
        """Of each kernel's runs, and of waits, captures and graph launches."""
        self.turns = itertools.count()
        """Each launch takes the next, which sets the order in which its threads run."""
        self.capture, self.capturing_thread, self.streams = None, None, {}

        new_stream = partial(Stream, self)
        new_stream.null = Stream(self, null=True)
        users = new_stream(non_blocking=True)
        self.current_stream = ContextVar("stream", default=users)
        """As if the user had chosen one for their own work in CuPy."""
        self.RawKernel = partial(RawKernel, self)
        self.cuda = SimpleNamespace(
            Stream=new_stream,
            Event=Event,
            get_current_stream=self.current_stream.get,
            runtime=Runtime(self),
            compiler=cupy.cuda.compiler,
        )

    def refuse_in_capture(self, what):
        """CuPy captures in CUDA's relaxed mode, which leaves the other threads free."""
        capturing = self.capturing_thread == threading.get_ident()
        assert not capturing, f"{what} is not allowed while a stream captures"

    def empty(self, shape, dtype):
        self.refuse_in_capture("allocating")
        assert self.current_stream.get().ptr == 0, "the block may be another stream's"
        return self.pool.empty(shape, dtype)

    def get_default_memory_pool(self):
        return self.pool


class Runtime:
    CUDARuntimeError = cupy.cuda.runtime.CUDARuntimeError
    memcpyHostToDevice = cupy.cuda.runtime.memcpyHostToDevice
    memcpyDeviceToHost = cupy.cuda.runtime.memcpyDeviceToHost

    def __init__(self, gpu):
        self._gpu = gpu

    def getDeviceCount(self):
        return 1

    def getDevice(self):
        return 0

    def getDeviceProperties(self, device):
        return self._gpu.properties

    def memGetInfo(self):
        return self._gpu.pool.capacity - self._gpu.pool.used_bytes(), self._gpu.pool.capacity

    def memcpyAsync(self, dst, src, size, kind, stream):
        self._gpu.refuse_in_capture("a copy to or from the host")
        pool, to_device = self._gpu.pool, kind == self.memcpyHostToDevice
        assert (pool.holds(dst, size), pool.holds(src, size)) == (to_device, not to_device)
        arrive = partial(ctypes.memmove, dst, ctypes.string_at(src, size), size)
        if to_device:
            arrive()
        else:  # the host has no right to the values until it has waited
            self._gpu.streams[stream].pending.append(arrive)


class RawKernel:
    def __init__(self, gpu, code, name, options=(), *, enable_cooperative_groups=False):
        assert code.isascii()
        assert "--fmad=false" in options, "the host build fuses no products, so the GPU's must not"
        self._gpu, self._code, self._name = gpu, code, name
        self._cooperative = enable_cooperative_groups
        self.max_dynamic_shared_size_bytes = 48 * 1024

    def compile(self):
        self._gpu.refuse_in_capture("loading a kernel")
        self._entry = compiler.EntryPoint.in_dll(
            compiler.library(self._gpu.edit(self._code)), self._name
        )

    def __call__(self, grid, block, args, *, shared_mem=0, stream=None):
        (blocks,), (threads,), (arguments,) = grid, block, args
        entry, limits = self._entry, self._gpu.properties
        assert type(blocks) is type(threads) is type(shared_mem) is int
        assert type(arguments) is np.ndarray
        assert arguments.size == 1
        assert arguments.nbytes == entry.argument_size <= 4096, f"{self._name}'s arguments"
        assert 0 < blocks < 2**31
        assert 0 < threads <= entry.most_threads <= 1024
        assert threads % 32 == 0
        assert shared_mem <= self.max_dynamic_shared_size_bytes <= limits["sharedMemPerBlockOptin"]
        if self._cooperative:
            assert limits["cooperativeLaunch"]
            assert blocks <= limits["multiProcessorCount"]
        stream.submit(partial(self._run, arguments.tobytes(), blocks, threads, shared_mem))

    def _run(self, *launch):
        self._gpu.counts[self._name] += 1
        turn = next(self._gpu.turns)
        complaint = compiler.scheduler()(self._entry, *launch, self._cooperative, turn)
        assert complaint is None, f"{self._name}: {complaint.decode()}"
