"""What the built-in layers share: ``backend=``, ``device=`` and ``dtype=``, and new weights."""

import math
from collections.abc import Iterable
from typing import Any, ClassVar, Self, TypedDict, Unpack

from pyneuro.autograd import Tensor
from pyneuro.autograd.dtypes import DType
from pyneuro.autograd.factories import empty
from pyneuro.nn import init
from pyneuro.nn.module import Module
from pyneuro.nn.moving import check_placement
from pyneuro.nn.parameter import Parameter


class Placement(TypedDict, total=False):
    """Where a layer's tensors live. The defaults are the current backend and float32."""

    backend: Any
    device: Any
    dtype: DType | None


class Layer(Module):
    """A module whose constructor ends with a ``Placement``.

    A layer without tensors works on whatever it is given. It takes the same three arguments, so
    that a model can pass them to all of its parts alike.
    """

    _tensor_settings: ClassVar[int] = 0
    """How many of the constructor's first arguments may be tensors."""

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        """Catch ``nn.ReLU(x)``, written for ``nn.ReLU()(x)``. A subclass may take what it likes."""
        given = [arg for arg in args[cls._tensor_settings :] if isinstance(arg, Tensor)]
        if any(tensor.ndim for tensor in given) and cls.__module__.startswith("pyneuro.nn."):
            raise TypeError(
                f"{cls.__name__}: got a tensor among the layer's settings; first make the layer, "
                f"layer = nn.{cls.__name__}(…), and then call layer(…) on tensors"
            )
        return super().__new__(cls)

    def __init__(self, **placement: Unpack[Placement]) -> None:
        super().__init__()
        if unknown := sorted(placement.keys() - Placement.__optional_keys__):
            raise TypeError(f"{type(self).__name__}: the argument {unknown[0]!r} is not supported")
        if placement:
            check_placement(type(self).__name__, **placement)


def new_parameter(*shape: int, **placement: Unpack[Placement]) -> Parameter:
    """A parameter whose values the layer's ``reset_parameters`` has yet to set."""
    return Parameter(empty(shape, **placement))


def draw_weights(parameters: Iterable[Tensor | None], fan_in: int) -> None:
    """Draw from U(−1/√fan_in, 1/√fan_in), so that a weighted sum does not grow with its terms."""
    bound = 1 / math.sqrt(fan_in) if fan_in else 0.0
    for parameter in parameters:
        if parameter is not None:
            init.uniform_(parameter, -bound, bound)
