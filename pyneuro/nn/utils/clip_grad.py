"""Limiting gradients between ``backward`` and the optimiser's step, so that none explodes."""

import math
import warnings
from collections.abc import Iterable
from types import GeneratorType
from typing import Any

from pyneuro.autograd import Tensor, ops
from pyneuro.autograd.factories import zeros
from pyneuro.autograd.graph import wrap
from pyneuro.autograd.memory import find_overlapping
from pyneuro.backends import run
from pyneuro.backends.views import is_writable


def clip_grad_norm_(
    parameters: Tensor | Iterable[Tensor],
    max_norm: float,
    norm_type: float = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor:
    """g ← g · min(1, max_norm / (‖g‖ + 1e-6)), where g is all the gradients as one vector.

    The direction is kept. Returns ‖g‖ from before the clipping, as a 0-d tensor.
    """
    max_norm, norm_type = float(max_norm), float(norm_type)
    if not (max_norm >= 0 and norm_type > 0):
        raise ValueError(
            "clip_grad_norm_: expected max_norm ≥ 0 and norm_type > 0, "
            f"but got {max_norm} and {norm_type}"
        )
    grads = _gradients("clip_grad_norm_", parameters)
    if not grads:
        return zeros(())
    if error_if_nonfinite and not math.isfinite(_norm(grads, norm_type).item()):
        raise RuntimeError("clip_grad_norm_: the gradients' norm is non-finite (NaN or infinite)")
    overlapping = find_overlapping(grads)
    if norm_type == 2 and not overlapping and _fit_one_kernel(grads):
        return _clip_by_kernel(grads, max_norm)

    norm = _norm(grads, norm_type)
    scale = (max_norm / (norm + 1e-6)).clamp(max=1.0)
    # Shared memory must be scaled once, so those products are all computed before any write.
    products = {index: grads[index] * scale.to(grads[index]) for index in sorted(overlapping)}
    for index, grad in enumerate(grads):
        if index in products:
            grad.copy_(products[index])
        else:
            grad.mul_(scale.to(grad))
    return norm.to(grads[0].dtype)


def clip_grad_value_(
    parameters: Tensor | Iterable[Tensor], clip_value: float, foreach: bool | None = None
) -> None:
    """Clamp each entry of each gradient to [−clip_value, clip_value]."""
    if not clip_value >= 0:
        raise ValueError(f"clip_grad_value_: expected clip_value ≥ 0, but got {clip_value}")
    for grad in _gradients("clip_grad_value_", parameters):
        grad.clamp_(-clip_value, clip_value)


def _gradients(caller: str, parameters: Tensor | Iterable[Tensor]) -> list[Tensor]:
    is_many = isinstance(parameters, Iterable) and not isinstance(parameters, Tensor)
    listed: list[Any] = list(parameters) if is_many else [parameters]
    unique = {id(x): x.grad for x in listed if isinstance(x, Tensor)}
    if len(unique) < len(listed) and not all(isinstance(x, Tensor) for x in listed):
        raise TypeError(
            f"{caller}: expected model.parameters() or other tensors, "
            f"but got a {type(parameters).__name__}"
        )
    if not listed and isinstance(parameters, GeneratorType):
        warnings.warn("nothing was clipped: the generator of parameters is used up", stacklevel=3)
    return [grad for grad in unique.values() if grad is not None]


def _fit_one_kernel(grads: list[Tensor]) -> bool:
    backend, dtype = grads[0]._backend, grads[0].dtype
    for grad in grads:
        array = grad._array
        if grad._backend is not backend or array.dtype != dtype:
            return False
        if not (array.flags.c_contiguous and is_writable(array)):
            return False
    return True


def _clip_by_kernel(grads: list[Tensor], max_norm: float) -> Tensor:
    backend = grads[0]._backend
    norm = backend.empty((), grads[0].dtype)
    run(backend.kernels.clip_norm, [grad._array for grad in grads], max_norm, norm)
    for grad in grads:
        grad._version.count += 1
    return wrap(norm, backend)


def _norm(grads: list[Tensor], p: float) -> Tensor:
    """‖g‖_p in float64, where the powers of float32 gradients have room."""
    device = grads[0].device
    norms = [grad.double().norm(p).to(device) for grad in grads if grad.numel()]
    return ops.stack(norms).norm(p) if norms else zeros((), device=device)
