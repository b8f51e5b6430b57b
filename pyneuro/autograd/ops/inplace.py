"""Operations that overwrite a tensor. Their names end in an underscore."""

from collections.abc import Callable
from typing import Any, Concatenate

from pyneuro.autograd import raw
from pyneuro.autograd.checks import backend_of
from pyneuro.autograd.dtypes import float32, int64, promote_types
from pyneuro.autograd.grad_mode import is_grad_enabled
from pyneuro.autograd.graph import UNTRACKED, Grads, catch_up, is_tensor, needs_grad, record_write
from pyneuro.autograd.interop import is_torch_tensor
from pyneuro.autograd.memory import apart_from, has_internal_overlap, is_same_view
from pyneuro.autograd.ops.arithmetic import add, div, mul, scaled, sub
from pyneuro.autograd.ops.casts import Value, clone, convert, move
from pyneuro.autograd.shapes import check_broadcasts_to
from pyneuro.backends import Array, Binary, run
from pyneuro.backends.contract import Operand
from pyneuro.backends.views import is_writable
lazy from pyneuro.autograd.factories import tensor
lazy from pyneuro.autograd.tensor import Tensor


def begin_write(name: str, target: Tensor, source: object) -> None:
    """Check that ``target`` may be overwritten from ``source``, and count the write."""
    array = target._array
    if not array.flags.c_contiguous and has_internal_overlap(array.shape, array.strides):
        raise RuntimeError(
            f"{name}: the tensor is expanded or unfolded, so more than one of its elements refers "
            "to a single memory location; write to a clone() of it"
        )
    if not is_writable(array):
        raise RuntimeError(f"{name}: the tensor shares a read-only array; write to a clone() of it")
    if target._base is not None:
        catch_up(target, target._base)  # which may find that it is no longer a view
    base = target if target._base is None else target._base
    if base._node is None and base._requires_grad and is_grad_enabled():
        raise RuntimeError(
            f"{name}: a leaf tensor that requires grad, or a view of one, cannot be changed by an "
            "in-place operation; do it inside `with no_grad():`"
        )
    if target._base_node is UNTRACKED and any(map(needs_grad, (target, source, base))):
        raise RuntimeError(
            f"{name}: this view was made inside no_grad, so gradients cannot follow a write to "
            "it; make the view and change it in the same mode, or change a clone() of it"
        )
    target._version.count += 1


def _readable(name: str, source: Value, target: Tensor) -> Operand:
    """``source`` in a form that an element-wise kernel can read while it writes ``target``."""
    if not is_tensor(source):
        return source
    backend, x, out = backend_of(name, target, source), source._array, target._array
    if x.shape != out.shape and x.ndim:
        check_broadcasts_to(name, x.shape, out.shape)
    if source._version is target._version and is_same_view(x, out):
        return x
    return apart_from(backend, x, out)


def overwrite(name: str, target: Tensor, source: Value, is_update: bool = False) -> Tensor:
    """target = source, broadcast and cast. In an update, ``source`` was made from ``target``."""
    backend = backend_of(name, target)
    source = convert(name, source, target.dtype)
    values = _readable(name, source, target)
    begin_write(name, target, source)
    run(backend.kernels.copy, values, target._array)
    source_shape = source.shape if is_tensor(source) and needs_grad(source) else None
    old_needs_zeros = needs_grad(target) and not is_update

    def backward(grad: Array) -> Grads:
        grad_old = raw.full(backend, grad.shape, 0, grad.dtype) if old_needs_zeros else None
        return grad_old, None if source_shape is None else raw.sum_to(backend, grad, source_shape)

    return record_write(name, target, source, backward)


def copy_(input: Tensor, src: Value, non_blocking: bool = False) -> Tensor:
    """Take the values of ``src``, from any backend and dtype, or from PyTorch."""
    if is_torch_tensor(src):
        src = tensor(src, dtype=input.dtype, backend=input.backend)
    return overwrite("copy_", input, move(src, input._backend) if is_tensor(src) else src)


def fill_(input: Tensor, value: Value) -> Tensor:
    """Set every entry to one value, which as in ``copy_`` may be on any backend."""
    if is_tensor(value) and value.ndim:
        raise RuntimeError(f"fill_: value must be a number or 0-d, got shape {value.shape}")
    return overwrite("fill_", input, move(value, input._backend) if is_tensor(value) else value)


def zero_(input: Tensor) -> Tensor:
    """Set every entry to 0."""
    return overwrite("zero_", input, 0)


def _update(name: str, target: Tensor, result: Tensor) -> Tensor:
    widest = promote_types(result.dtype, target.dtype)
    if widest != target.dtype and target.dtype != float32:
        raise RuntimeError(
            f"{name}: a result of dtype {result.dtype} cannot be stored in a tensor of dtype "
            f"{target.dtype}; use the form that makes a new tensor"
        )
    return overwrite(name, target, result, is_update=True)


def in_place[**P](
    operation: Callable[Concatenate[Tensor, P], Tensor],
) -> Callable[Concatenate[Tensor, P], Tensor]:
    """The in-place form of an operation: work it out as usual, and then overwrite the input."""
    name = f"{operation.__name__}_"

    def method(target: Tensor, /, *args: P.args, **kwargs: P.kwargs) -> Tensor:
        is_recorded = any(map(needs_grad, (target, *args, *kwargs.values())))

        def preserved(value: Any) -> Any:  # the backward pass may need what is about to be lost
            at_risk = is_recorded and is_tensor(value) and value._version is target._version
            return clone(value) if at_risk else value

        keywords = {key: preserved(value) for key, value in kwargs.items()}
        return _update(
            name, target, operation(preserved(target), *map(preserved, args), **keywords)
        )

    method.__name__, method.__doc__ = name, f"``{operation.__name__}``, in place."
    return method


def _is_plain(target: Tensor, other: Value) -> bool:
    """Whether one kernel call can do an update: it is on floats, and nothing is recorded."""
    dtype = target._array.dtype
    if is_tensor(other) and (other._array.dtype != dtype or needs_grad(other)):
        return False
    return dtype.kind == "f" and not needs_grad(target)


def _apply_plainly(name: str, op: Binary, target: Tensor, other: Value) -> Tensor:
    out = target._array
    values = _readable(name, other if is_tensor(other) else convert(name, other, out.dtype), target)
    begin_write(name, target, None)
    run(target._backend.kernels.binary, op, out, values, out)
    return target


def add_(input: Tensor, other: Value, *, alpha: float = 1) -> Tensor:
    """input += other. With ``alpha``, input += alpha · other."""
    if _is_plain(input, other):
        return _apply_plainly("add_", Binary.ADD, input, scaled(input, other, alpha))
    if type(other) is type(alpha) is int and input.dtype == int64:  # a counter
        return _apply_plainly("add_", Binary.ADD, input, other * alpha)
    return _update("add_", input, add(input, other, alpha=alpha))


def sub_(input: Tensor, other: Value, *, alpha: float = 1) -> Tensor:
    """input −= other. With ``alpha``, input −= alpha · other."""
    if _is_plain(input, other):
        return _apply_plainly("sub_", Binary.SUB, input, scaled(input, other, alpha))
    return _update("sub_", input, sub(input, other, alpha=alpha))


def mul_(input: Tensor, other: Value) -> Tensor:
    """input *= other."""
    if _is_plain(input, other):
        return _apply_plainly("mul_", Binary.MUL, input, other)
    return in_place(mul)(input, other)


def div_(input: Tensor, other: Value, *, rounding_mode: str | None = None) -> Tensor:
    """input /= other."""
    if rounding_mode is None and _is_plain(input, other):
        return _apply_plainly("div_", Binary.DIV, input, other)
    return in_place(div)(input, other, rounding_mode=rounding_mode)


def reshaping[**P](
    view: Callable[Concatenate[Tensor, P], Tensor],
) -> Callable[Concatenate[Tensor, P], Tensor]:
    """The form of a view, such as ``unsqueeze_``, that changes the tensor's own shape."""
    name = f"{view.__name__}_"

    def method(target: Tensor, /, *args: P.args, **kwargs: P.kwargs) -> Tensor:
        if target.requires_grad:
            raise RuntimeError(
                f"{name}: a tensor that requires grad cannot change its shape in place; "
                f"write x = x.{view.__name__}(...)"
            )
        target._array = view(target, *args, **kwargs)._array
        return target

    method.__name__, method.__doc__ = name, f"``{view.__name__}``, in place."
    return method
