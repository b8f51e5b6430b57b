"""Matrix products by cuBLAS, called directly since CuPy's own products refuse to be captured.

cuBLAS is column-major, so it sees each of our matrices transposed. It is therefore asked for
Cᵀ = Bᵀ Aᵀ, which leaves C row-major.
"""

import ctypes
from collections.abc import Sequence
from ctypes import c_int, c_int64, c_size_t, c_void_p
from typing import Any, NamedTuple

import numpy as np

from pyneuro.backends.base import Backend
from pyneuro.backends.cupy.sources import BFLOAT16, FLOAT16, FLOAT32, FLOAT64, FLOATS
from pyneuro.backends.cupy.view import View

# The values of cuBLAS's enums.
_ALLOC_FAILED = 3
_DATA_TYPES = {FLOAT32: 0, FLOAT64: 1, FLOAT16: 2, BFLOAT16: 14}
_COMPUTE_TYPES = {FLOAT32: 68, FLOAT64: 70}
_COMPUTE_TF32 = 77
_DEFAULT_ALGORITHM = -1

_ONE_AND_ZERO = {dtype: np.array([1, 0], dtype) for dtype in FLOATS}


class Lane(NamedTuple):
    """A stream, and the workspace that cuBLAS uses on it."""

    stream: Any
    workspace: Any


class Stored(NamedTuple):
    """A batch of matrices, as cuBLAS takes them."""

    view: View
    transposed: bool
    row_step: int
    batch_step: int

    @property
    def T(self) -> Stored:
        return self._replace(view=self.view.T, transposed=not self.transposed)


def _check_status(status: int, name: str) -> None:
    if status == _ALLOC_FAILED:
        raise MemoryError("the GPU has too little memory for cuBLAS; use a smaller batch or model")
    if status:
        raise RuntimeError(f"cuBLAS: {name} failed with status {status}")


class Blas:
    """A handle of our own, whose settings no other library changes."""

    def __init__(self, library: ctypes.CDLL) -> None:
        self._library = library
        self.handle = c_void_p()
        self._call("cublasCreate_v2", ctypes.byref(self.handle))
        self._lane: Lane | None = None
        matrix = c_void_p, c_int, c_int64, c_int64  # address, dtype, row step and batch step
        self.gemm = library.cublasGemmStridedBatchedEx_64
        self.gemm.argtypes = [
            *(c_void_p, c_int, c_int, c_int64, c_int64, c_int64),
            *(c_void_p, *matrix, *matrix, c_void_p, *matrix),
            *(c_int64, c_int, c_int),
        ]

    def _call(self, name: str, *args: Any) -> None:
        _check_status(getattr(self._library, name)(*args), name)

    def set_lane(self, lane: Lane) -> None:
        if lane is not self._lane:
            self._lane = None
            self._call("cublasSetStream_v2", self.handle, c_void_p(lane.stream.ptr))
            workspace = c_void_p(lane.workspace.data.ptr), c_size_t(lane.workspace.nbytes)
            self._call("cublasSetWorkspace_v2", self.handle, *workspace)  # a new stream resets it
            self._lane = lane


class Product:
    """One step of a plan: out = a b, for a batch of ``count``. Sums have the dtype of ``out``."""

    cooperative = False

    def __init__(self, blas: Blas, count: int, a: Stored, b: Stored, out: Stored) -> None:
        (m, k), n, dtype = a.view.shape[-2:], b.view.shape[-1], out.view.dtype
        allows_tf32 = a.view.dtype == FLOAT32 and Backend.matmul_precision != "highest"
        self._blas = blas
        self.inputs, self.outputs = [a.view, b.view], [out.view]

        def describe(x: Stored) -> list[Any]:
            return [x.view, _DATA_TYPES[x.view.dtype], x.row_step, x.batch_step]

        one = _ONE_AND_ZERO[dtype].ctypes.data
        self._args = [
            *(blas.handle, int(b.transposed), int(a.transposed), n, m, k),
            *(one, *describe(b), *describe(a), one + dtype.itemsize, *describe(out)),
            *(count, _COMPUTE_TF32 if allows_tf32 else _COMPUTE_TYPES[dtype], _DEFAULT_ALGORITHM),
        ]
        self._views = [(i, arg) for i, arg in enumerate(self._args) if isinstance(arg, View)]

    def __call__(self, addresses: Sequence[int], lane: Lane) -> None:
        for i, view in self._views:
            self._args[i] = addresses[view.slot] + view.offset
        self._blas.set_lane(lane)
        _check_status(self._blas.gemm(*self._args), "a matrix product")
