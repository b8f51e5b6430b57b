"""Copies, and changes of dtype or backend."""

from pyneuro.autograd import raw
from pyneuro.autograd.checks import backend_of
from pyneuro.autograd.devices import choose_backend
from pyneuro.autograd.dtypes import (
    DType,
    Number,
    as_dtype,
    as_number,
    convert_number,
    dtype_of_number,
    float32,
    float64,
    promote_types,
)
from pyneuro.autograd.graph import Grads, is_tensor, record, wrap
from pyneuro.backends import Array, Backend
from pyneuro.backends.contract import Operand
lazy from pyneuro.autograd.tensor import Tensor

type Value = Tensor | Number


def clone(input: Tensor) -> Tensor:
    """A contiguous copy, through which gradients flow."""
    backend = backend_of("clone", input)
    out = raw.copy(backend, input._array)

    def backward(grad: Array) -> Grads:
        return (grad,)

    return record("clone", wrap(out, backend), (input,), backward)


def contiguous(input: Tensor) -> Tensor:
    """``input`` in C order: itself if it is so already, or else a copy."""
    return input if input._array.flags.c_contiguous else clone(input)


def cast(input: Tensor, dtype: DType) -> Tensor:
    """``input`` in a supported dtype: itself if it has that one."""
    backend, old_dtype = input._backend, input._array.dtype
    if dtype == old_dtype:
        return input
    out = wrap(raw.cast(backend, input._array, dtype), backend)

    def backward(grad: Array) -> Grads:
        return (raw.cast(backend, grad, old_dtype),)

    return record("to_copy", out, (input,), backward, fresh=True) if dtype.kind == "f" else out


def as_float(name: str, input: Tensor) -> Tensor:
    """``input`` itself if it holds floats, or else its values in float32."""
    backend_of(name, input)
    return input if input._array.dtype.kind == "f" else cast(input, float32)


def move(input: Tensor, destination: Backend) -> Tensor:
    """``input`` on a backend: itself if it is there already."""
    origin = input._backend
    if destination is origin:
        return input
    out = destination.upload(origin.download(input._array, "a move to another backend"))

    def backward(grad: Array) -> Grads:
        return (origin.upload(destination.download(grad, "a move to another backend")),)

    return record("to_copy", wrap(out, destination), (input,), backward, fresh=True)


def to(
    input: Tensor,
    *targets: str | DType | Tensor | None,
    dtype: DType | None = None,
    backend: str | None = None,
    device: str | None = None,
    non_blocking: bool = False,
    copy: bool = False,
) -> Tensor:
    """``input`` with another dtype, backend or both; a tensor as the target stands for its own."""
    for target in targets:
        if is_tensor(target):
            dtype, device = target.dtype, target.backend
        elif isinstance(target, str):
            device = target
        elif target is not None:
            dtype = target
    out = move(input, choose_backend(backend, device, input._backend))
    if dtype is not None:
        out = cast(out, as_dtype("to", dtype))
    return clone(out) if copy and out is input else out


def result_type(a: Value, b: Value) -> DType:
    """The dtype in which two values meet.

    It is the wider of the two, except that neither a number nor a 0-d tensor widens float32 data.
    """
    first, second = (x.dtype if is_tensor(x) else dtype_of_number(x) for x in (a, b))
    if is_tensor(a) and is_tensor(b) and {first, second} == {float32, float64}:
        narrow, wide = (a, b) if first == float32 else (b, a)
        return float32 if wide.ndim == 0 < narrow.ndim else float64
    return promote_types(first, second)


def convert(name: str, value: Value, dtype: DType) -> Value:
    """A tensor cast to ``dtype``, or a number of that kind."""
    if is_tensor(value):
        return cast(value, dtype)
    return convert_number(name, as_number(name, value), dtype)


def promote(name: str, a: Value, b: Value, to_float: bool = False) -> tuple[Backend, Value, Value]:
    """The backend of two operands, and the operands in their common dtype."""
    if is_tensor(a):
        backend, dtype = a._backend, a._array.dtype
        if is_tensor(b):
            agree = b._backend is backend and b._array.dtype == dtype
            if agree and (dtype.kind == "f" or not to_float):
                return backend, a, b
            backend_of(name, a, b)
        else:
            b = as_number(name, b)
            if dtype.kind == "f":
                return backend, a, float(b)
    elif is_tensor(b):
        backend, a = b._backend, as_number(name, a)
    else:
        raise TypeError(f"{name}: expected a tensor, got {type(a).__name__} and {type(b).__name__}")
    dtype = promote_types(result_type(a, b), float32) if to_float else result_type(a, b)
    return backend, convert(name, a, dtype), convert(name, b, dtype)


def unwrap(value: Value) -> Operand:
    """What a kernel takes: a tensor's array, or the number itself."""
    return value._array if is_tensor(value) else value
