"""Turning a list of examples into one batch."""

import copy
from collections.abc import Mapping, MutableMapping, Sequence
from typing import Any

import numpy as np

from pyneuro.autograd import Tensor, ops
from pyneuro.autograd.dtypes import bool_, float32, float64, int64
from pyneuro.autograd.factories import tensor
from pyneuro.autograd.interop import is_torch_tensor, torch_to_numpy


def default_collate(batch: Sequence[Any]) -> Any:
    """Stack tensors, arrays or numbers along a new first axis. Strings stay as they are.

    Examples that are tuples, lists or dictionaries are collated field by field.
    """
    if len(batch) == 0:
        raise ValueError("default_collate: expected at least one example, but got none")
    first = batch[0]
    if isinstance(first, str | bytes):
        return batch
    if is_torch_tensor(first):
        return default_collate([torch_to_numpy(example) for example in batch])
    if isinstance(first, Tensor | np.ndarray):
        _check_alike("shapes", [example.shape for example in batch])
        return ops.stack(list(batch)) if isinstance(first, Tensor) else _from_arrays(batch)
    if isinstance(first, np.generic):
        return _from_arrays(batch)
    if isinstance(first, int | float):
        return tensor(list(batch), dtype=float64 if isinstance(first, float) else None)
    if isinstance(first, Mapping):
        _check_alike("keys", [set(example) for example in batch])
        return _like(first, {key: default_collate([one[key] for one in batch]) for key in first})
    if isinstance(first, Sequence):
        _check_alike("lengths", [len(example) for example in batch])
        return _like(first, [default_collate(field) for field in zip(*batch, strict=True)])
    raise TypeError(
        f"default_collate: cannot make a batch of {type(first).__name__}; return tensors, arrays, "
        "numbers or strings, alone or in tuples and dictionaries, or pass a collate_fn"
    )


def default_convert(data: Any) -> Any:
    """One example with its NumPy arrays and PyTorch tensors converted, for ``batch_size=None``."""
    if is_torch_tensor(data):
        return tensor(data)
    if isinstance(data, np.ndarray | np.generic) and data.dtype.kind in "biuf":
        return tensor(data)
    if isinstance(data, Mapping):
        return _like(data, {key: default_convert(value) for key, value in data.items()})
    if isinstance(data, list | tuple):
        return _like(data, [default_convert(field) for field in data])
    return data


def _from_arrays(batch: Sequence[Any]) -> Tensor:
    array = np.array(batch)
    if array.dtype not in (float32, float64, int64, bool_):
        raise TypeError(
            f"default_collate: the examples hold {array.dtype}, which no tensor can; "
            "have the dataset convert them with astype to float32, float64, int64 or bool"
        )
    return tensor(array)


def _like(example: Any, fields: Any) -> Any:
    """``fields`` in the example's own kind of container, if that has names for them."""
    if hasattr(example, "_fields"):
        return type(example)(*fields)
    if isinstance(example, MutableMapping):
        twin = copy.copy(example)
        twin.update(fields)
        return twin
    return fields


def _check_alike(what: str, values: list[Any]) -> None:
    for value in values:
        if value != values[0]:
            raise RuntimeError(
                f"default_collate: the examples of a batch need equal {what}, but got {values[0]} "
                f"and {value}; pass a collate_fn, which can pad them with pad_sequence"
            )
