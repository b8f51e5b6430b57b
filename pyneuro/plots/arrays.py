"""Tensors, arrays and lists as NumPy arrays, checked before anything is drawn."""

from collections.abc import Mapping, Sized
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyneuro.autograd import Tensor

type Values = Tensor | ArrayLike | list[Any] | tuple[Any, ...]
type Floats = NDArray[np.float64]


def on_host(values: object) -> Any:
    """``values`` with every tensor in it, from any backend, replaced by its numbers."""
    if isinstance(values, Tensor):
        return values.numpy(force=True)
    if isinstance(values, list | tuple):
        return [value if type(value) is float else on_host(value) for value in values]
    return values


def floats(what: str, values: object, *dims: int, empty: bool = False) -> Floats:
    """``values`` as an array with one of ``dims`` axes. ``what`` names them in an error.

    A single column, which is what a model with one output gives, counts as a vector.
    """
    try:
        array = np.asarray(on_host(values), dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{what} must be numbers, in rows of equal length: {error}") from None
    if dims == (1,) and array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if dims and array.ndim not in dims:
        wanted = " or ".join(f"{count}-D" for count in dims)
        raise ValueError(f"{what} must be {wanted}, but got shape {array.shape}")
    if array.size == 0 and not empty:
        raise ValueError(f"{what} must hold at least one number, but got shape {array.shape}")
    return array


def check_length(what: str, values: Sized, length: int) -> None:
    """Refuse ``values`` unless there are ``length`` of them."""
    if len(values) != length:
        raise ValueError(f"{what} must have {length} entries, but got {len(values)}")


def names_for(what: str, names: object, length: int) -> list[str]:
    """``length`` names as strings. With none given, they count from 0."""
    if names is None:
        return [str(index) for index in range(length)]
    texts = [str(name) for name in on_host(names)]
    check_length(what, texts, length)
    return texts


def largest(values: Floats) -> float:
    """The largest finite magnitude, to scale colours and widths by; 1 if there is none above 0."""
    return float(np.abs(values[np.isfinite(values)]).max(initial=0)) or 1.0


def named(what: str, values: object, *dims: int) -> dict[str, Floats]:
    """Each series of a dict under its name, or else the one series under the name ""."""
    if not isinstance(values, Mapping):
        return {"": floats(what, values, *dims)}
    if not values:
        raise ValueError(f"{what} must hold at least one series, but got an empty dict")
    return {str(name): floats(f"{what}[{name!r}]", values[name], *dims) for name in values}


def extent(values: Floats, margin: float = 0.0) -> tuple[float, float]:
    """The range of the finite ``values``, widened at each end by a share of itself."""
    finite = values[np.isfinite(values)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
    room = margin * (high - low) if low < high else max(1.0, 0.1 * abs(low))
    return low - room, high + room


def limits(what: str, given: tuple[float, float]) -> tuple[float, float]:
    """A range that the user chose."""
    low, high = map(float, given)
    if not -np.inf < low < high < np.inf:
        raise ValueError(f"{what} must be finite and increasing, but got {low} and {high}")
    return low, high
