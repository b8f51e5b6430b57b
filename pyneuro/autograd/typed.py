"""PyTorch's older way to name a dtype: ``LongTensor([1, 2])`` and ``x.type(LongTensor)``."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

from pyneuro.autograd import dtypes, factories
from pyneuro.autograd.graph import is_tensor
lazy from pyneuro.autograd.tensor import Tensor


def _are_sizes(items: tuple[Any, ...]) -> bool:
    return bool(items) and all(isinstance(item, Integral) for item in items)


def values_or_shape(data: tuple[Any, ...], **options: Any) -> Tensor:
    """A tensor of one argument's values or, if the arguments are integers, zeros of that shape."""
    if _are_sizes(data):
        return factories.zeros(*data, **options)
    if len(data) == 1 and isinstance(data[0], tuple) and _are_sizes(data[0]):
        # PyTorch tells x.shape from other tuples by its type, but here it is a plain one.
        raise TypeError(
            f"{data[0]} could be a shape or values; use zeros(shape) or new_zeros(shape) for the "
            "one, and a list for the other"
        )
    return factories.tensor(*(data or ([],)), **options)


@dataclass(frozen=True)
class TensorType:
    """Makes tensors of one dtype, and lets ``isinstance`` recognise them."""

    name: str
    dtype: dtypes.DType

    def __call__(self, *data: Any) -> Tensor:
        return values_or_shape(data, dtype=self.dtype)

    def __instancecheck__(self, value: object) -> bool:
        return is_tensor(value) and value.dtype == self.dtype


BoolTensor = TensorType("BoolTensor", dtypes.bool_)
LongTensor = TensorType("LongTensor", dtypes.int64)
FloatTensor = TensorType("FloatTensor", dtypes.float32)
DoubleTensor = TensorType("DoubleTensor", dtypes.float64)
_BY_DTYPE = {kind.dtype: kind for kind in (BoolTensor, LongTensor, FloatTensor, DoubleTensor)}


def type_(
    input: Tensor, dtype: dtypes.DType | TensorType | str | None = None, non_blocking: bool = False
) -> Any:
    """``input`` in another dtype; or, given none, the name of its own, which this takes too."""
    if dtype is None:
        return f"pyneuro.{'cuda.' if input.is_cuda else ''}{_BY_DTYPE[input.dtype].name}"
    if isinstance(dtype, str):
        for kind in _BY_DTYPE.values():
            if dtype.endswith(f".{kind.name}"):
                return input.to("cuda" if ".cuda." in dtype else "cpu", kind.dtype)
        raise ValueError(f"type: {dtype!r} is not supported; pass float32, float64, int64 or bool")
    return input.to(dtype.dtype if isinstance(dtype, TensorType) else dtype)


def new(input: Tensor, *data: Any) -> Tensor:
    """``Tensor(...)``, with the dtype and backend of ``input``."""
    return values_or_shape(data, dtype=input.dtype, device=input.device)
