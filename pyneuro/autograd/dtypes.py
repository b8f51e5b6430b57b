"""The four element types, and the rules for mixing them."""

from typing import Any

import numpy as np

from pyneuro.autograd.interop import get_type_name

type DType = np.dtype[Any]
type Number = float | int

bool_: DType = np.dtype(np.bool_)
int64: DType = np.dtype(np.int64)
float32: DType = np.dtype(np.float32)
float64: DType = np.dtype(np.float64)

BY_WIDTH = (bool_, int64, float32, float64)
"""Mixing two of these gives the later one."""


def as_dtype(name: str, dtype: Any) -> DType:
    """The supported dtype that ``dtype`` stands for."""
    wanted = np.dtype(dtype)
    if wanted not in BY_WIDTH:
        raise TypeError(
            f"{name}: dtype {wanted} is not supported; pass dtype=float32, float64, int64 or bool"
        )
    return BY_WIDTH[BY_WIDTH.index(wanted)]


def promote_types(first: DType, second: DType) -> DType:
    """The dtype of a result that mixes two dtypes. Unlike in NumPy, int64 leaves float32 as is."""
    return max(first, second, key=BY_WIDTH.index)


def as_number(name: str, value: object) -> Number:
    """A Python number, from a Python or NumPy one."""
    if isinstance(value, np.generic):
        value = value.item()
    if not isinstance(value, (float, int)):
        raise TypeError(
            f"{name}: expected a number or a tensor, got {get_type_name(value)}; "
            "pyneuro.tensor() makes tensors from lists and arrays"
        )
    return value


def dtype_of_number(value: Number) -> DType:
    """The narrowest dtype of a Python number's kind."""
    if isinstance(value, float):
        return float32
    return bool_ if isinstance(value, bool) else int64


def convert_number(name: str, value: Number, dtype: DType) -> Number:
    """A Python number of the kind that an array of ``dtype`` holds."""
    if dtype.kind == "f":
        return float(value)
    if dtype.kind == "b":
        return int(value != 0)
    if not -(2**63) <= value < 2**63:
        raise RuntimeError(f"{name}: {value} does not fit in int64; use a float tensor")
    return int(value)
