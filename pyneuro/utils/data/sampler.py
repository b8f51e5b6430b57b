"""Samplers choose which examples come, and in what order. They yield positions, not data."""

from collections.abc import Iterable, Iterator, Sequence, Sized
from itertools import islice

from pyneuro.autograd import Tensor
from pyneuro.autograd.dtypes import float64
from pyneuro.autograd.factories import as_tensor
from pyneuro.autograd.generator import Generator
from pyneuro.autograd.random import multinomial
from pyneuro.nn.checks import check_choice, check_sizes
from pyneuro.utils.data.shuffling import next_key, permutation, stream

_PIECE = 4096


class Sampler[T]:
    """A subclass defines ``__iter__``, which is called once an epoch, and usually ``__len__``."""

    def __iter__(self) -> Iterator[T]:
        raise NotImplementedError(f"{type(self).__name__} must define __iter__")


class SequentialSampler(Sampler[int]):
    """0, 1, 2, …"""

    def __init__(self, data_source: Sized) -> None:
        self.data_source = data_source

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))

    def __len__(self) -> int:
        return len(self.data_source)


class RandomSampler(Sampler[int]):
    """A new shuffle each epoch or, with ``replacement``, independent draws.

    Without replacement, no example comes again until all the others have come.
    """

    def __init__(
        self,
        data_source: Sized,
        replacement: bool = False,
        num_samples: int | None = None,
        generator: Generator | None = None,
    ) -> None:
        check_choice("RandomSampler", "replacement", replacement, (False, True))
        if len(data_source) == 0:
            raise ValueError("RandomSampler: the dataset is empty, so there is nothing to draw")
        if num_samples is not None:
            check_sizes("RandomSampler", 1, num_samples=num_samples)
        self.data_source = data_source
        self.replacement = replacement
        self._num_samples = num_samples
        self.generator = generator

    @property
    def num_samples(self) -> int:
        """The length of an epoch, which by default follows the dataset's."""
        return len(self.data_source) if self._num_samples is None else self._num_samples

    def __iter__(self) -> Iterator[int]:
        size, wanted = len(self.data_source), self.num_samples
        # A piece at a time, because scripts ask for 10¹⁰ samples to get an endless loader.
        if self.replacement:
            key = next_key(self.generator)
            for start in range(0, wanted, _PIECE):
                yield from (stream(key, min(_PIECE, wanted - start), start) % size).tolist()
        else:
            for start in range(0, wanted, size):
                yield from permutation(next_key(self.generator), size)[: wanted - start].tolist()

    def __len__(self) -> int:
        return self.num_samples


class SubsetRandomSampler(Sampler[int]):
    """The given positions, in a new order each epoch."""

    def __init__(self, indices: Sequence[int] | Tensor, generator: Generator | None = None) -> None:
        self.indices = indices
        self.generator = generator

    def __iter__(self) -> Iterator[int]:
        indices = self.indices.tolist() if isinstance(self.indices, Tensor) else self.indices
        order = permutation(next_key(self.generator), len(indices))
        return iter([indices[place] for place in order.tolist()])

    def __len__(self) -> int:
        return len(self.indices)


class WeightedRandomSampler(Sampler[int]):
    """``num_samples`` positions, each drawn in proportion to its weight."""

    def __init__(
        self,
        weights: Sequence[float] | Tensor,
        num_samples: int,
        replacement: bool = True,
        generator: Generator | None = None,
    ) -> None:
        check_sizes("WeightedRandomSampler", 1, num_samples=num_samples)
        check_choice("WeightedRandomSampler", "replacement", replacement, (False, True))
        self.weights = as_tensor(weights, dtype=float64)
        if self.weights.ndim != 1:
            raise ValueError(
                "WeightedRandomSampler: expected one weight for each example, "
                f"but got the shape {self.weights.shape}"
            )
        self.num_samples = num_samples
        self.replacement = replacement
        self.generator = generator

    def __iter__(self) -> Iterator[int]:
        picks = multinomial(self.weights, len(self), self.replacement, generator=self.generator)
        yield from picks.tolist()

    def __len__(self) -> int:
        return self.num_samples


class BatchSampler(Sampler[list[int]]):
    """Another sampler's positions, ``batch_size`` at a time.

    The last batch may be smaller, unless ``drop_last`` leaves it out.
    """

    def __init__(self, sampler: Iterable[int], batch_size: int, drop_last: bool) -> None:
        check_sizes("BatchSampler", 1, batch_size=batch_size)
        check_choice("BatchSampler", "drop_last", drop_last, (False, True))
        self.sampler = sampler
        self.batch_size = batch_size
        self.drop_last = drop_last

    def __iter__(self) -> Iterator[list[int]]:
        positions = iter(self.sampler)
        least = self.batch_size if self.drop_last else 1
        while len(batch := list(islice(positions, self.batch_size))) >= least:
            yield batch

    def __len__(self) -> int:
        whole, rest = divmod(len(self.sampler), self.batch_size)  # type: ignore[arg-type]
        return whole + 1 if rest and not self.drop_last else whole
