"""Datasets: collections of examples, and ways to split and join them."""

import math
import warnings
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain, pairwise
from numbers import Integral
from typing import Any

from pyneuro.autograd import Tensor
from pyneuro.autograd.checks import backend_of
from pyneuro.autograd.factories import as_tensor
from pyneuro.autograd.generator import Generator
from pyneuro.autograd.interop import is_torch_tensor
from pyneuro.utils.data.shuffling import next_key, permutation


class Dataset[T]:
    """Examples by position. A subclass defines ``__getitem__`` and ``__len__``."""

    def __getitem__(self, index: Any) -> T:
        raise NotImplementedError(f"{type(self).__name__} must define __getitem__")

    def __add__(self, other: Any) -> Dataset[T]:
        return ConcatDataset([self, other])


def get_examples(dataset: Any, indices: Sequence[Any]) -> list[Any]:
    """Fetch a batch with ``dataset.__getitems__`` if that is defined, or else one by one."""
    if callable(getattr(dataset, "__getitems__", None)):
        examples: list[Any] = dataset.__getitems__(indices)
        return examples
    return [dataset[index] for index in indices]


class IterableDataset[T](Dataset[T]):
    """Examples that can only be read in turn, as from a stream. A subclass defines ``__iter__``."""

    def __iter__(self) -> Iterator[T]:
        raise NotImplementedError(f"{type(self).__name__} must define __iter__")

    def __add__(self, other: Any) -> Dataset[T]:
        return ChainDataset([self, other])


class TensorDataset(Dataset[tuple[Tensor, ...]]):
    """Example i is row i of each tensor."""

    def __init__(self, *tensors: Tensor) -> None:
        tensors = tuple(as_tensor(x) if is_torch_tensor(x) else x for x in tensors)
        for tensor in tensors:
            backend_of("TensorDataset", tensor)
        if len({tensor.shape[:1] for tensor in tensors}) != 1 or tensors[0].ndim == 0:
            raise ValueError(
                "TensorDataset: expected one or more tensors with the same number of rows, "
                f"but got the shapes {[tensor.shape for tensor in tensors]}"
            )
        self.tensors = tensors

    def __getitem__(self, index: Any) -> tuple[Tensor, ...]:
        return tuple(tensor[index] for tensor in self.tensors)

    def __len__(self) -> int:
        return len(self.tensors[0])


class Subset[T](Dataset[T]):
    """The examples of ``dataset`` at ``indices``, which are not copied."""

    def __init__(self, dataset: Dataset[T], indices: Sequence[int] | Tensor) -> None:
        self.dataset = dataset
        self.indices = as_tensor(indices) if is_torch_tensor(indices) else indices

    def __getitem__(self, index: Any) -> T:
        if isinstance(index, list):
            return self.dataset[[int(self.indices[place]) for place in index]]
        return self.dataset[self.indices[index]]

    def __getitems__(self, indices: list[int]) -> list[T]:
        """The examples of one batch, from the dataset's own ``__getitems__`` if it has one."""
        cls = type(self)
        if cls.__getitem__ is not Subset.__getitem__ and cls.__getitems__ is Subset.__getitems__:
            return [self[index] for index in indices]  # the subclass may transform each example
        dataset_indices = [self.indices[index] for index in indices]
        return get_examples(self.dataset, dataset_indices)

    def __len__(self) -> int:
        return len(self.indices)


class ConcatDataset[T](Dataset[T]):
    """Several datasets, end to end."""

    def __init__(self, datasets: Iterable[Any]) -> None:
        self.datasets: list[Any] = list(datasets)
        if not self.datasets:
            raise ValueError("ConcatDataset: expected at least one dataset, but got none")
        if any(isinstance(dataset, IterableDataset) for dataset in self.datasets):
            raise TypeError("ConcatDataset: an IterableDataset has no positions; use ChainDataset")
        self.cumulative_sizes = self.cumsum(self.datasets)

    @staticmethod
    def cumsum(sequence: Iterable[Any]) -> list[int]:
        """The index at which each dataset of ``sequence`` ends."""
        return list(accumulate(map(len, sequence)))

    def __getitem__(self, index: int) -> T:
        if not -len(self) <= index < len(self):
            raise IndexError(f"ConcatDataset: {index} is out of range for {len(self)} examples")
        index = int(index) % len(self)
        part = bisect_right(self.cumulative_sizes, index)
        before = self.cumulative_sizes[part - 1] if part else 0
        example: T = self.datasets[part][index - before]
        return example

    def __len__(self) -> int:
        return self.cumulative_sizes[-1]


class ChainDataset[T](IterableDataset[T]):
    """Several iterable datasets, one after another."""

    def __init__(self, datasets: Iterable[Any]) -> None:
        self.datasets: list[Any] = list(datasets)
        if not all(isinstance(dataset, IterableDataset) for dataset in self.datasets):
            raise TypeError("ChainDataset: each part must be an IterableDataset; see ConcatDataset")

    def __iter__(self) -> Iterator[T]:
        return chain.from_iterable(self.datasets)

    def __len__(self) -> int:
        return sum(map(len, self.datasets))


def random_split(
    dataset: Any, lengths: Sequence[float], generator: Generator | None = None
) -> list[Subset[Any]]:
    """Deal the examples into random parts. ``lengths`` are counts, or fractions of the whole."""
    total = len(dataset)
    if all(isinstance(length, Integral) for length in lengths) and sum(lengths) == total:
        counts = [int(length) for length in lengths]
    elif math.isclose(sum(lengths), 1):
        counts = [math.floor(total * fraction) for fraction in lengths]
        for turn in range(total - sum(counts)):  # what rounding left over goes round the parts
            counts[turn % len(counts)] += 1
        if 0 in counts:
            warnings.warn(f"random_split: part {counts.index(0)} is empty", stacklevel=2)
    else:
        raise ValueError(
            f"random_split: expected counts that sum to {total}, or fractions that sum to 1, "
            f"but got {list(lengths)}"
        )
    if any(length < 0 for length in lengths):
        raise ValueError(f"random_split: a length cannot be negative, but got {list(lengths)}")
    order = permutation(next_key(generator), total).tolist()
    edges = accumulate(counts, initial=0)
    return [Subset(dataset, order[start:stop]) for start, stop in pairwise(edges)]
