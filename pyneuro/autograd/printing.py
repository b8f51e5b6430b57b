"""How a tensor prints: PyTorch's layout."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from pyneuro.autograd.dtypes import float32, float64
from pyneuro.backends import Array, get_backend
lazy from pyneuro.autograd.tensor import Tensor

_PREFIX = "tensor("
_DEFAULTS: dict[str, Any] = {
    "precision": 4,
    "threshold": 1000,
    "edgeitems": 3,
    "linewidth": 80,
    "sci_mode": None,
}
_PROFILES = {
    "default": _DEFAULTS,
    "short": {**_DEFAULTS, "precision": 2, "edgeitems": 2},
    "full": {**_DEFAULTS, "threshold": math.inf},
}
_options = dict(_DEFAULTS)


def set_printoptions(
    precision: int | None = None,
    threshold: float | None = None,
    edgeitems: int | None = None,
    linewidth: int | None = None,
    profile: str | None = None,
    sci_mode: bool | None = None,
) -> None:
    """Choose how tensors print. One of over ``threshold`` entries shows ``edgeitems`` at each end.

    ``profile`` sets all four numbers. ``sci_mode`` forces or forbids the notation 1.0e-04.
    """
    if profile is not None and profile not in _PROFILES:
        raise ValueError(f"set_printoptions: profile is one of {list(_PROFILES)}, not {profile!r}")
    numbers = zip(_DEFAULTS, (precision, threshold, edgeitems, linewidth), strict=False)
    given = {name: value for name, value in numbers if value is not None}
    if any(value < 0 for value in given.values()):
        raise ValueError(f"set_printoptions: the numbers cannot be negative, got {given}")
    _options.update({**_PROFILES.get(profile or "", {}), **given, "sci_mode": sci_mode})


def _entry_format(values: Array) -> Callable[[Any], str]:
    """One notation and one width for all the entries, so that they line up."""
    numbers = values.reshape(-1).tolist()
    if values.dtype.kind != "f":
        width = max(len(str(number)) for number in numbers)
        return lambda number: str(number).rjust(width)

    telling = [number for number in numbers if number != 0 and math.isfinite(number)]
    sizes = [abs(number) for number in telling] or [1.0]
    scientific, digits = _options["sci_mode"], _options["precision"]
    if scientific is None:
        scientific = max(sizes) > 1000 * min(sizes) or max(sizes) > 1e8 or min(sizes) < 1e-4
    if scientific:
        notation = f".{digits}e"
    else:
        notation = "#.0f" if all(size.is_integer() for size in sizes) else f".{digits}f"
    width = max((len(format(number, notation)) for number in telling), default=1)
    return lambda number: format(number, notation).rjust(width)


def _entries(values: Array) -> str:
    shown, ends = values, _options["edgeitems"]
    if values.size > _options["threshold"]:
        for axis, size in enumerate(values.shape):
            if size > 2 * ends:
                shown = shown.take(range(-ends, ends), axis)
    text = np.array2string(
        values,
        max_line_width=_options["linewidth"] + 1,
        separator=", ",
        prefix=_PREFIX,
        formatter={"all": _entry_format(shown)},
        threshold=_options["threshold"],
        edgeitems=ends,
    )
    return text.replace(", ...,", ",  ...,")


def describe(tensor: Tensor) -> str:
    """The values, and then whatever they do not reveal."""
    values = tensor._backend.download(tensor._array, "printing a tensor")
    notes = []
    if tensor.backend != get_backend():
        notes.append(f"backend={tensor.backend!r}")
    if values.size == 0 and values.ndim != 1:
        notes.append(f"size={values.shape}")
    if values.dtype == float64 or (values.size == 0 and values.dtype != float32):
        notes.append(f"dtype=pyneuro.{values.dtype}")
    if tensor.grad_fn is not None:
        notes.append(f"grad_fn={tensor.grad_fn}")
    elif tensor.requires_grad:
        notes.append("requires_grad=True")

    text = _PREFIX + (_entries(values) if values.size else "[]")
    for note in notes:
        fits = len(text.rpartition("\n")[2]) + len(note) + 4 <= _options["linewidth"]
        text += f", {note}" if fits else f",\n{' ' * len(_PREFIX)}{note}"
    return text + ")"
