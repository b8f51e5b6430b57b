"""A captured function's arguments and results: tensors, perhaps inside tuples, lists and dicts."""

from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from pyneuro.autograd.capture.allowlist import IMMUTABLE_TYPES
from pyneuro.autograd.tensor import Tensor

# Any other kind of dict may have behaviour that a copy would lack, so it counts as an object.
_DICTS = (dict, OrderedDict)
_SCALAR_TYPES = IMMUTABLE_TYPES - {object}


def map_tensors(tree: Any, change: Callable[[Tensor], Any]) -> Any:
    """The same tree, with each tensor changed, from left to right."""
    if isinstance(tree, Tensor):
        return change(tree)
    if type(tree) in _DICTS:
        changed = {key: map_tensors(item, change) for key, item in tree.items()}
        return changed if type(tree) is dict else OrderedDict(changed)
    if is_branch(tree):
        make = getattr(tree, "_make", type(tree))  # a named tuple has _make
        return make([map_tensors(item, change) for item in tree])
    return tree


def is_branch(node: object) -> bool:
    """Whether this is one of the containers that trees are made of."""
    if isinstance(node, tuple | list):
        return not getattr(node, "__dict__", None)  # a subclass's attributes are not in the tree
    return type(node) in _DICTS


def walk(tree: Any) -> Iterator[Any]:
    """Every container in a tree, and everything that they hold."""
    yield tree
    if is_branch(tree):
        for item in tree.values() if isinstance(tree, dict) else tree:
            yield from walk(item)


def build_key(
    items: Iterable[Any], inputs: dict[int, Tensor], objects: list[object]
) -> list[object]:
    """Return what arguments must have in common to share a recording.

    Adds to ``inputs``, by id, each tensor that another of the same layout can replace in a replay.
    Adds to ``objects`` what the key compares by identity, such as a tensor that requires grad.
    """
    key: list[object] = []
    for item in items:
        cls = type(item)
        if cls is Tensor and not (
            item._requires_grad or (item._base is not None and item.requires_grad)
        ):
            if id(item) in inputs:  # the step may test `query is key`
                key += Tensor, list(inputs).index(id(item))
            else:
                array, inputs[id(item)] = item._array, item
                key += array.shape, array.strides, array.dtype, item._backend
        elif cls in _SCALAR_TYPES:
            key += cls, repr(item)  # so 0.0 differs from −0.0, and NaN equals itself
        elif cls in _DICTS:
            key += cls, len(item), *build_key([*item, *item.values()], inputs, objects)
        elif is_branch(item):
            key += cls, len(item), *build_key(item, inputs, objects)
            objects.append(cls)
        elif isinstance(item, np.ndarray):
            raise TypeError("a captured function takes tensors, not NumPy arrays; use pn.tensor")
        else:
            key += object, id(item)
            objects.append(item)
    return key
