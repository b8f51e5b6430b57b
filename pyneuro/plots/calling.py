"""Calling a user's function or model on a grid of points, and leaving it as it was."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from pyneuro.autograd import Tensor, enable_grad, grad, no_grad
from pyneuro.autograd.dtypes import float32
from pyneuro.autograd.factories import tensor
from pyneuro.nn import Module
from pyneuro.plots.arrays import Floats, floats

type Function = Callable[[Tensor], Any]
type Functions = Function | Mapping[str, Function]


def by_name(functions: Functions) -> Mapping[str, Function]:
    """The functions of a dict, or else the one function under the name ""."""
    return functions if isinstance(functions, Mapping) else {"": functions}


def outputs(what: str, function: Function, inputs: Floats) -> Floats:
    """What ``function`` gives for ``inputs``, which it receives as a tensor."""
    with no_grad(), _evaluating(function):
        return floats(f"{what}'s result", function(_tensor_for(function, inputs)))


def curve(what: str, function: Function, x: Floats) -> Floats:
    """One result for each x. A model receives them as a column, and a function as a vector."""
    y = outputs(what, function, _as_input(function, x))
    if y.size != len(x):
        raise ValueError(
            f"{what} must give one number for each of {len(x)} inputs, but gave shape {y.shape}"
        )
    return y.reshape(-1)


def slope(what: str, function: Function, x: Floats) -> Floats:
    """dy/dx by autograd. Each y depends on its own x alone, so one pass from Σy finds them all."""
    inputs = _tensor_for(function, _as_input(function, x)).requires_grad_()
    with enable_grad(), _evaluating(function):
        y = function(inputs)
        if not isinstance(y, Tensor):
            raise TypeError(f"{what} must give a tensor to have a slope, not {type(y).__name__}")
        slopes = grad(y.sum(), inputs, allow_unused=True)[0] if y.requires_grad else None
    return np.zeros_like(x) if slopes is None else floats(what, slopes).reshape(-1)


def _as_input(function: Function, x: Floats) -> Floats:
    return x[:, None] if isinstance(function, Module) else x


def _tensor_for(function: Function, inputs: Floats) -> Tensor:
    """``inputs`` where the model's parameters are, and of their type."""
    like = next(function.parameters(), None) if isinstance(function, Module) else None
    if like is None:
        return tensor(inputs, dtype=float32)
    return tensor(inputs, dtype=like.dtype, device=like.device)


@contextmanager
def _evaluating(function: Function) -> Iterator[None]:
    """Dropout would make a model's picture ragged, and use up random numbers."""
    modules = list(function.modules()) if isinstance(function, Module) else []
    modes = [module.training for module in modules]
    for module in modules:
        module.training = False
    try:
        yield
    finally:
        for module, mode in zip(modules, modes, strict=True):
            module.training = mode
