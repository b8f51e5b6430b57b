"""The checks that many operations make on their arguments."""

from pyneuro.autograd.dtypes import DType
from pyneuro.autograd.graph import is_tensor
from pyneuro.autograd.interop import get_type_name
from pyneuro.autograd.shapes import Shape
from pyneuro.backends import Backend
lazy from pyneuro.autograd.tensor import Tensor


def _not_a_tensor(name: str, value: object) -> TypeError:
    return TypeError(
        f"{name}: expected a tensor, got {get_type_name(value)}; pyneuro.tensor() makes one"
    )


def backend_of(name: str, first: Tensor, *others: Tensor | None) -> Backend:
    """The one backend that all these tensors are on."""
    try:
        backend = first._backend
    except AttributeError:
        raise _not_a_tensor(name, first) from None
    for other in others:
        if other is not None and getattr(other, "_backend", None) is not backend:
            if not is_tensor(other):
                raise _not_a_tensor(name, other)
            raise RuntimeError(
                f"{name}: got tensors on two backends, {backend.name} and {other.backend}; "
                f"move one, for example with .to({backend.name!r})"
            )
    return backend


def float_backend_of(name: str, first: Tensor, *others: Tensor | None) -> Backend:
    """``backend_of`` for tensors that must also share a float dtype."""
    backend = backend_of(name, first, *others)
    dtype = first._array.dtype
    if dtype.kind != "f":
        raise RuntimeError(f"{name}: expected a float tensor, got {dtype}; convert with .float()")
    for other in others:
        if other is not None and other._array.dtype != dtype:
            raise RuntimeError(
                f"{name}: got dtypes {dtype} and {other.dtype}, which must be the same; "
                "convert with .float() or .double()"
            )
    return backend


def check_dtype(name: str, role: str, tensor: Tensor, dtype: DType) -> None:
    """Raise unless the argument called ``role`` has this dtype."""
    if tensor._array.dtype != dtype:
        raise RuntimeError(
            f"{name}: {role} must be {dtype}, got {tensor.dtype}; convert with .to(pyneuro.{dtype})"
        )


def check_shape(name: str, role: str, tensor: Tensor | None, shape: Shape) -> None:
    """Raise unless the argument called ``role`` is absent or has this shape."""
    if tensor is not None and tensor._array.shape != shape:
        raise RuntimeError(f"{name}: {role} must have shape {shape}, got {tensor.shape}")


def check_probability(name: str, role: str, value: float) -> None:
    """Raise unless the argument called ``role`` is between 0 and 1."""
    if not 0 <= value <= 1:
        raise ValueError(f"{name}: {role} must be between 0 and 1, got {value}")


def check_gradient(name: str, grad: Tensor, tensor: Tensor) -> None:
    """Raise unless ``grad`` could be the gradient of ``tensor``."""
    backend_of(name, tensor, grad)
    check_shape(name, "the gradient", grad, tensor._array.shape)
    check_dtype(name, "the gradient", grad, tensor._array.dtype)
