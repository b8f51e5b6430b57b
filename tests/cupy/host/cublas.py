"""Stands in for cuBLAS. The calls pass through C with the real prototypes, and are checked."""

import ctypes
from ctypes import POINTER, c_int, c_int64, c_size_t, c_void_p

import numpy as np

from tests.cupy.host.memory import bytes_at

HANDLE = 0x7F12345678AB  # too large for an int, so that a truncated pointer shows
INVALID_VALUE = 7
FLOAT32, FLOAT64, FLOAT16, BFLOAT16 = 0, 1, 2, 14
COMPUTE_FLOAT32, COMPUTE_FLOAT64, COMPUTE_TF32 = 68, 70, 77
DTYPES = {
    FLOAT32: np.dtype("f4"),
    FLOAT64: np.dtype("f8"),
    FLOAT16: np.dtype("f2"),
    BFLOAT16: np.dtype("u2"),
}
SUPPORTED_TYPES = {  # of the factors, of the result and of the arithmetic
    *((factors, FLOAT32, COMPUTE_FLOAT32) for factors in (FLOAT32, FLOAT16, BFLOAT16)),
    (FLOAT32, FLOAT32, COMPUTE_TF32),
    (FLOAT64, FLOAT64, COMPUTE_FLOAT64),
}


class Cublas:
    def __init__(self, gpu):
        self._gpu, self._callbacks = gpu, []
        self._stream, self._workspace = 0, None
        self._owners = {}
        self._export("cublasCreate_v2", self._create, POINTER(c_void_p))
        self._export("cublasSetStream_v2", self._set_stream, c_void_p, c_void_p)
        self._export("cublasSetWorkspace_v2", self._set_workspace, c_void_p, c_void_p, c_size_t)
        sizes, matrix = [c_int64] * 3, (c_void_p, c_int, c_int64, c_int64)
        self._export(
            "cublasGemmStridedBatchedEx_64",
            self._multiply,
            *(c_void_p, c_int, c_int, *sizes, c_void_p, *matrix, *matrix, c_void_p, *matrix),
            *(c_int64, c_int, c_int),
        )

    def _export(self, name, function, *types):
        """As from a real library, the caller gets a function that knows nothing of its types."""

        def guarded(*args):
            try:
                function(*args)
            except Exception as error:
                print(f"{name}{args}: {error!r}")
                return INVALID_VALUE
            return 0

        self._callbacks.append(ctypes.CFUNCTYPE(c_int, *types)(guarded))
        address = ctypes.cast(self._callbacks[-1], c_void_p).value
        setattr(self, name, ctypes.CDLL(None)._FuncPtr(address))

    def _create(self, handle):
        self._gpu.refuse_in_capture("making a cuBLAS handle")
        handle[0] = HANDLE

    def _set_stream(self, handle, stream):
        assert handle == HANDLE
        self._stream, self._workspace = stream or 0, None

    def _set_workspace(self, handle, address, size):
        assert handle == HANDLE
        assert address % 256 == 0
        assert self._gpu.pool.holds(address, size)
        assert self._owners.setdefault(address, self._stream) == self._stream, "streams share it"
        self._workspace = address

    def _multiply(self, handle, turn_a, turn_b, m, n, k, alpha, *rest):
        a, b, beta, c, (count, compute, algorithm) = (
            rest[:4],
            rest[4:8],
            rest[8],
            rest[9:13],
            rest[13:],
        )
        assert (handle, algorithm) == (HANDLE, -1)
        assert self._workspace, "without a workspace of ours, cuBLAS allocates inside the graph"
        assert min(m, n, k, count) > 0
        assert a[1] == b[1]
        assert (a[1], c[1], compute) in SUPPORTED_TYPES
        assert a[1] != BFLOAT16 or self._gpu.properties["major"] >= 8
        dtype = DTYPES[c[1]]
        assert [bytes_at(x, dtype.itemsize).view(dtype)[0] for x in (alpha, beta)] == [1, 0]
        assert count == 1 or c[3] >= c[2] * (n - 1) + m, "the results overlap"
        shapes = [(a, m, k, turn_a), (b, k, n, turn_b), (c, m, n, 0)]
        aligned = all(address % 16 == 0 for address, *_ in (a, b, c))

        def convert(x):
            x = np.ascontiguousarray(x)
            if a[1] == BFLOAT16:
                return (x.astype(np.uint32) << 16).view(dtype)
            if compute == COMPUTE_TF32:
                return (x.view(np.int32) & -(2**13)).view(dtype)
            return x.astype(dtype)

        def work():
            self._gpu.counts["products"] += 1
            left, right, out = (self._matrices(count, *x, *rest) for x, *rest in shapes)
            assert not any(np.shares_memory(out, x) for x in (left, right))
            left, right = convert(left), convert(right)
            # cuBLAS chooses its method, and so its rounding, by the operands' alignment.
            cut = k if aligned else k // 2
            with np.errstate(all="ignore"):
                out[...] = left[..., :cut] @ right[:, :cut] + left[..., cut:] @ right[:, cut:]

        self._gpu.streams[self._stream].submit(work)

    def _matrices(self, count, address, data_type, leading, stride, rows, columns, turned):
        dtype = DTYPES[data_type]
        assert turned in (0, 1)
        rows, columns = (columns, rows) if turned else (rows, columns)
        assert leading >= rows, "the leading dimension is too small"
        assert stride >= 0
        size = dtype.itemsize * ((count - 1) * stride + (columns - 1) * leading + rows)
        assert address % dtype.itemsize == 0
        assert self._gpu.pool.holds(address, size), "a matrix lies outside the GPU's arrays"
        strides = [dtype.itemsize * step for step in (stride, 1, leading)]
        stored = np.ndarray((count, rows, columns), dtype, bytes_at(address, size), 0, strides)
        return stored.mT if turned else stored
