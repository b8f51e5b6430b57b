"""Making tensors: from data, and filled with a pattern."""

import math
from collections.abc import Sequence
from typing import Any, TypedDict, Unpack, cast

import numpy as np

from pyneuro.autograd import raw
from pyneuro.autograd.checks import backend_of
from pyneuro.autograd.devices import DLPACK_GPU, choose_backend
from pyneuro.autograd.dtypes import (
    BY_WIDTH,
    DType,
    Number,
    as_dtype,
    as_number,
    convert_number,
    dtype_of_number,
    float32,
    float64,
    int64,
)
from pyneuro.autograd.graph import is_tensor, wrap
from pyneuro.autograd.interop import is_torch_tensor, torch_to_numpy
from pyneuro.autograd.ops.casts import to
from pyneuro.autograd.shapes import Shape, as_shape
from pyneuro.backends import Array, Backend, find_backend, run
from pyneuro.backends.observer import prevent_replay
lazy from pyneuro.autograd.tensor import Tensor

_SHARED_MEMORY_HINT = "{} shares memory with another library; call it outside, and pass the tensor"


class Options(TypedDict, total=False):
    """The keyword arguments that every factory takes. ``pin_memory`` is only a speed hint."""

    dtype: DType | None
    backend: str | None
    device: str | None
    requires_grad: bool
    pin_memory: bool


def read_options(
    name: str, options: Options, dtype: DType, backend: Backend | None = None
) -> tuple[DType, Backend]:
    """The dtype and backend that ``options`` ask for, or else the given ones."""
    for key in options:
        if key not in Options.__optional_keys__:
            raise TypeError(f"{name}() got an unexpected keyword argument {key!r}")
    asked = options.get("dtype")
    return (
        as_dtype(name, dtype if asked is None else asked),
        choose_backend(options.get("backend"), options.get("device"), backend),
    )


def allocate(name: str, size: Sequence[Any], options: Options, dtype: DType = float32) -> Tensor:
    """A new leaf whose values the caller will fill in."""
    if not size and "size" in options:  # as in zeros(size=(2, 3))
        size = (cast(dict[str, Any], options).pop("size"),)
    dtype, backend = read_options(name, options, dtype)
    out = wrap(backend.empty(as_shape(name, size), dtype), backend)
    return out.requires_grad_(options.get("requires_grad", False))


def options_like(name: str, input: Tensor, options: Options) -> Options:
    """``options``, with the dtype and backend of ``input`` wherever they are silent."""
    backend = backend_of(name, input)
    dtype, backend = read_options(name, options, input.dtype, backend)
    return {**options, "dtype": dtype, "backend": backend.name, "device": None}


def _on_host(data: Any, dtypes: set[DType]) -> Any:
    """``data`` with NumPy arrays in place of tensors. Adds the arrays' dtypes to ``dtypes``."""
    if is_tensor(data):
        data = data._backend.download(data._array, "pyneuro.tensor() of a tensor")
    elif is_torch_tensor(data):
        data = torch_to_numpy(data)
    if isinstance(data, (np.ndarray, np.generic)):
        dtypes.add(data.dtype)
    elif isinstance(data, (list, tuple)) and not set(map(type, data)) <= {float, int, bool}:
        return [_on_host(part, dtypes) for part in data]
    return data


def tensor(data: Any, **options: Unpack[Options]) -> Tensor:
    """A copy of a number, nested lists, an array or a tensor. Python's floats become float32."""
    if is_tensor(data):
        dtype, backend = read_options("tensor", options, data.dtype, data._backend)
        out = to(data.detach(), dtype=dtype, backend=backend.name, copy=True)
    else:
        dtypes: set[DType] = set()
        nested = _on_host(data, dtypes)
        try:
            values = np.asarray(nested)
        except ValueError as error:
            raise ValueError(
                "tensor: the nested lists do not form a grid; give every row the same length, "
                "or pad them with nn.utils.rnn.pad_sequence"
            ) from error
        if values.dtype.kind not in "biuf":
            raise TypeError(f"tensor: expected real numbers, got values of dtype {values.dtype}")
        found = float32 if values.dtype == float64 and float64 not in dtypes else values.dtype
        dtype, backend = read_options("tensor", options, found)
        with np.errstate(over="ignore"):  # too large for float32 is infinite, as in arithmetic
            values = values.astype(dtype, copy=False).view(dtype)
        out = wrap(backend.upload(values), backend)
    return out.requires_grad_(options.get("requires_grad", False))


def _wrap_external(array: Array, backend: Backend) -> Tensor:
    out = wrap(array, backend)
    out._version.external = array
    return out


def from_numpy(array: Array, **options: Unpack[Options]) -> Tensor:
    """A tensor in the memory of a NumPy array, unless it must convert, align or move it."""
    if not isinstance(array, np.ndarray):
        raise TypeError(f"from_numpy: expected a NumPy array, got {type(array).__name__}")
    dtype, backend = read_options("from_numpy", options, array.dtype)
    if dtype != array.dtype or not array.flags.aligned:
        return tensor(array, **options)
    prevent_replay(_SHARED_MEMORY_HINT.format("from_numpy"))
    out = _wrap_external(backend.adopt(array.view(dtype, np.ndarray)), backend)
    return out.requires_grad_(options.get("requires_grad", False))


def from_dlpack(source: Any) -> Tensor:
    """A tensor that shares the memory of a CuPy, PyTorch or NumPy array, on the same device."""
    if not hasattr(source, "__dlpack_device__"):
        raise TypeError(
            f"from_dlpack: expected an array with a __dlpack__ method, got {type(source).__name__}"
        )
    backend = find_backend("cuda" if source.__dlpack_device__()[0] in DLPACK_GPU else "cpu")
    prevent_replay(_SHARED_MEMORY_HINT.format("from_dlpack"))
    array = backend.from_dlpack(source)
    if array.dtype not in BY_WIDTH:
        raise TypeError(
            f"from_dlpack: dtype {array.dtype} is not supported; "
            "convert the array to float32, float64, int64 or bool first"
        )
    if backend.on_gpu:
        return _wrap_external(array, backend)
    return from_numpy(array, backend=backend.name)


def as_tensor(data: Any, dtype: DType | None = None, **options: Any) -> Tensor:
    """``data`` as a tensor, without a copy where that is possible. A tensor keeps its history."""
    if is_tensor(data):
        requires_grad = options.pop("requires_grad", False)
        out = to(data, dtype=dtype, **options)
        return out.requires_grad_() if requires_grad else out
    if is_torch_tensor(data):
        data = torch_to_numpy(data)
    make = from_numpy if isinstance(data, np.ndarray) else tensor
    return make(data, dtype=dtype, **options)


def _filled(name: str, size: Sequence[Any], value: Number, options: Options) -> Tensor:
    out = allocate(name, size, options, dtype_of_number(value))
    run(out._backend.kernels.copy, convert_number(name, value, out.dtype), out._array)
    return out


def _plain_number(name: str, value: Number | Tensor) -> Number:
    return as_number(name, value.item() if is_tensor(value) else value)


def empty(*size: int | Sequence[int], **options: Unpack[Options]) -> Tensor:
    """A tensor whose values are whatever its memory happened to hold."""
    return allocate("empty", size, options)


def zeros(*size: int | Sequence[int], **options: Unpack[Options]) -> Tensor:
    """A tensor of zeros."""
    return _filled("zeros", size, 0.0, options)


def ones(*size: int | Sequence[int], **options: Unpack[Options]) -> Tensor:
    """A tensor of ones."""
    return _filled("ones", size, 1.0, options)


def full(size: Sequence[int], fill_value: Number | Tensor, **options: Unpack[Options]) -> Tensor:
    """A tensor with one value throughout, whose kind gives the default dtype."""
    return _filled("full", (size,), _plain_number("full", fill_value), options)


def empty_like(input: Tensor, **options: Unpack[Options]) -> Tensor:
    """``empty`` with the shape, dtype and backend of ``input``."""
    return new_empty(input, input.shape, **options)


def zeros_like(input: Tensor, **options: Unpack[Options]) -> Tensor:
    """``zeros`` with the shape, dtype and backend of ``input``."""
    return new_zeros(input, input.shape, **options)


def ones_like(input: Tensor, **options: Unpack[Options]) -> Tensor:
    """``ones`` with the shape, dtype and backend of ``input``."""
    return new_ones(input, input.shape, **options)


def full_like(input: Tensor, fill_value: Number | Tensor, **options: Unpack[Options]) -> Tensor:
    """``full`` with the shape, dtype and backend of ``input``."""
    return new_full(input, input.shape, fill_value, **options)


def new_tensor(input: Tensor, data: Any, **options: Unpack[Options]) -> Tensor:
    """``tensor`` with the dtype and backend of ``input``."""
    return tensor(data, **options_like("new_tensor", input, options))


def new_empty(input: Tensor, *size: int | Sequence[int], **options: Unpack[Options]) -> Tensor:
    """``empty`` with the dtype and backend of ``input``."""
    return empty(*size, **options_like("empty", input, options))


def new_zeros(input: Tensor, *size: int | Sequence[int], **options: Unpack[Options]) -> Tensor:
    """``zeros`` with the dtype and backend of ``input``."""
    return zeros(*size, **options_like("zeros", input, options))


def new_ones(input: Tensor, *size: int | Sequence[int], **options: Unpack[Options]) -> Tensor:
    """``ones`` with the dtype and backend of ``input``."""
    return ones(*size, **options_like("ones", input, options))


def new_full(
    input: Tensor, size: Shape, fill_value: Number | Tensor, **options: Unpack[Options]
) -> Tensor:
    """``full`` with the dtype and backend of ``input``."""
    return full(size, fill_value, **options_like("full", input, options))


def arange(
    start: Number | Tensor = 0,
    end: Number | Tensor | None = None,
    step: Number | Tensor = 1,
    **options: Unpack[Options],
) -> Tensor:
    """start, start + step, … up to but not including ``end``. ``arange(n)`` starts at 0."""
    given = (0, start, step) if end is None else (start, end, step)
    first, stop, stride = (_plain_number("arange", value) for value in given)
    if stride == 0 or not 0 <= (stop - first) / stride < math.inf:
        raise RuntimeError(f"arange: steps of {stride} never lead from {first} to {stop}")
    whole = all(isinstance(value, int) for value in (first, stop, stride))
    count = -((first - stop) // stride) if whole else math.ceil((stop - first) / stride)
    out = allocate("arange", (count,), options, int64 if whole else float32)
    run(out._backend.kernels.arange, first, stride, out._array)
    return out


def linspace(
    start: Number | Tensor, end: Number | Tensor, steps: int, **options: Unpack[Options]
) -> Tensor:
    """``steps`` evenly spaced numbers from ``start`` to ``end``, both included."""
    first, last = (float(_plain_number("linspace", value)) for value in (start, end))
    out = allocate("linspace", (steps,), options)
    kernels = out._backend.kernels
    run(kernels.arange, first, (last - first) / max(steps - 1, 1), out._array)
    if steps > 1:
        run(kernels.copy, last, out._array[-1:])  # exactly, whatever the rounding on the way
    return out


def eye(n: int, m: int | None = None, **options: Unpack[Options]) -> Tensor:
    """An n × m matrix with ones on its diagonal."""
    m = n if m is None else m
    out = _filled("eye", (n, m), 0.0, options)
    diagonal = raw.along(out._array.reshape(n * m), 0, slice(0, m * m, m + 1))
    run(out._backend.kernels.copy, 1, diagonal)
    return out
