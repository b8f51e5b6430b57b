"""Einstein's notation: name each axis with a letter, and sum over those that the result lacks.

Tensors are multiplied two at a time from the left, each pair as one batched matrix product.
"""

import math
import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from pyneuro.autograd.checks import backend_of, check_dtype
from pyneuro.autograd.graph import is_tensor, standalone
from pyneuro.autograd.ops.diagonals import diagonal
lazy from pyneuro.autograd.tensor import Tensor

_TERM = re.compile(r"([a-zA-Z]*)(\.\.\.)?([a-zA-Z]*)")


class _Named(NamedTuple):
    """A tensor with a name for each axis. Those under ``...`` are numbered from the right."""

    tensor: Tensor
    names: list[str]

    def sizes(self, names: Sequence[str]) -> list[int]:
        return [self.tensor.shape[self.names.index(name)] for name in names]

    def ordered(self, names: Sequence[str]) -> Tensor:
        return self.tensor.permute([self.names.index(name) for name in names])

    def grouped(self, *groups: list[str]) -> Tensor:
        """The tensor with one axis for each group of names."""
        tensor = self.ordered([name for group in groups for name in group])
        return tensor.reshape([math.prod(self.sizes(group)) for group in groups])

    def keeping(self, needed: Collection[str]) -> _Named:
        """The sum over every axis that is not needed."""
        axes = [axis for axis, name in enumerate(self.names) if name not in needed]
        names = [name for name in self.names if name in needed]
        return _Named(self.tensor.sum(axes), names) if axes else self


def einsum(equation: str, *operands: Tensor | Sequence[Tensor]) -> Tensor:
    """``einsum("ik,kj->ij", a, b)`` is c_ij = Σ_k a_ik b_kj. ``...`` stands for any other axes.

    Without ``->``, the result has the letters that appear once, in alphabetical order.
    """
    tensors = [x for item in operands for x in (item if isinstance(item, Sequence) else [item])]
    if not isinstance(equation, str) or not tensors or not all(map(is_tensor, tensors)):
        raise TypeError("einsum: expected an equation such as 'ik,kj->ij', and then its tensors")
    backend_of("einsum", *tensors)
    left, arrow, right = equation.replace(" ", "").partition("->")
    terms = left.split(",")
    if len(terms) != len(tensors):
        raise RuntimeError(f"einsum: {equation!r} needs {len(terms)} tensors, got {len(tensors)}")
    inputs = []
    for term, tensor in zip(terms, tensors, strict=True):
        check_dtype("einsum", "each tensor, like the first,", tensor, tensors[0].dtype)
        inputs.append(_named(term, tensor))
    sizes = _sizes(inputs)
    if not arrow:
        right = "..." + "".join(sorted(x for x in sizes if x.isalpha() and left.count(x) == 1))
    wanted = _names(right, sum(name.isdigit() for name in sizes))
    if len(set(wanted)) < len(wanted) or not set(wanted) <= set(sizes):
        raise RuntimeError(f"einsum: the result {right!r} must use letters of {left!r}, once each")

    result, *rest = (_Named(x.expand([sizes[n] for n in names]), names) for x, names in inputs)
    for position, operand in enumerate(rest, 1):
        later = (name for other in rest[position:] for name in other.names)
        result = _contract(result, operand, {*wanted, *later})
    out = result.keeping(wanted).ordered(wanted)
    return standalone(out) if rest else out


def _names(term: str, unnamed: int) -> list[str]:
    parts = _TERM.fullmatch(term)
    if parts is None:
        raise RuntimeError(f"einsum: {term!r} must be letters, with at most one ... among them")
    before, dots, after = parts.groups()
    return [*before, *map(str, range(unnamed if dots else 0, 0, -1)), *after]


def _named(term: str, tensor: Tensor) -> _Named:
    """Name the axes. A letter that is used twice takes the diagonal."""
    names = _names(term, tensor.ndim - len(term.replace("...", "")))
    if len(names) != tensor.ndim:
        raise RuntimeError(f"einsum: {term!r} does not name the axes of shape {tensor.shape}")
    for name in list(names):
        if names.count(name) > 1:
            first, second, *_ = (axis for axis, other in enumerate(names) if other == name)
            if tensor.shape[first] != tensor.shape[second]:
                raise RuntimeError(f"einsum: {term!r} needs equal sizes, got shape {tensor.shape}")
            tensor = diagonal(tensor, 0, first, second)
            names = [*names[:first], *names[first + 1 : second], *names[second + 1 :], name]
    return _Named(tensor, names)


def _sizes(inputs: list[_Named]) -> dict[str, int]:
    """The size that goes with each name. A size of 1 broadcasts."""
    sizes: dict[str, int] = {}
    for tensor, names in inputs:
        for name, size in zip(names, tensor.shape, strict=True):
            if sizes.get(name, 1) == 1:
                sizes[name] = size
            elif size not in (1, sizes[name]):
                label = name if name.isalpha() else "..."
                raise RuntimeError(f"einsum: {label!r} has two sizes, {sizes[name]} and {size}")
    return sizes


def _contract(a: _Named, b: _Named, needed: set[str]) -> _Named:
    """(batch, rows, summed) @ (batch, summed, columns) → (batch, rows, columns)."""
    a, b = a.keeping({*needed, *b.names}), b.keeping({*needed, *a.names})
    batch = [name for name in a.names if name in b.names and name in needed]
    summed = [name for name in a.names if name in b.names and name not in needed]
    rows = [name for name in a.names if name not in b.names]
    columns = [name for name in b.names if name not in a.names]
    left, right = a.grouped(batch, rows, summed), b.grouped(batch, summed, columns)
    product = left @ right if summed else left * right
    return _Named(product.reshape(a.sizes(batch + rows) + b.sizes(columns)), batch + rows + columns)
