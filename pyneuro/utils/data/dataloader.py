"""The loader: a sampler names the examples, the dataset gives them, and they are collated."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from pyneuro.autograd import Tensor, raw
from pyneuro.autograd.dtypes import int64
from pyneuro.autograd.generator import Generator
from pyneuro.autograd.graph import wrap
from pyneuro.autograd.ops.indexing import gather_array
from pyneuro.backends import Array, host_step
from pyneuro.nn.checks import check_sizes
from pyneuro.utils.data.collating import default_collate, default_convert
from pyneuro.utils.data.dataset import Dataset, IterableDataset, Subset, TensorDataset, get_examples
from pyneuro.utils.data.sampler import BatchSampler, RandomSampler, SequentialSampler

Fetch = Callable[[Any], Any]
_FIXED = ("dataset", "batch_size", "drop_last", "sampler", "batch_sampler")


class DataLoader[T]:
    """Each pass over it is one epoch of batches.

    The order comes from ``shuffle``, ``sampler`` or ``batch_sampler``; an ``IterableDataset`` has
    its own. ``batch_size=None`` gives the examples one by one. Everything is loaded in this
    process, so ``num_workers`` and the other hints about speed change nothing.
    """

    def __init__(
        self,
        dataset: Dataset[T] | Sequence[T],
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Iterable[Any] | None = None,
        batch_sampler: Iterable[Any] | None = None,
        num_workers: int = 0,
        collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        *,
        generator: Generator | None = None,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
    ) -> None:
        if not (hasattr(dataset, "__getitem__") or hasattr(dataset, "__getitems__")):
            raise TypeError(
                f"DataLoader: a {type(dataset).__name__} has no positions to draw; "
                "give a Dataset or a list, or for a stream an IterableDataset"
            )
        check_sizes("DataLoader", 0, num_workers=num_workers)
        _check_one_of(
            "sets the order",
            shuffle=shuffle,
            sampler=sampler is not None,
            batch_sampler=batch_sampler is not None,
            IterableDataset=isinstance(dataset, IterableDataset),
        )
        _check_one_of(
            "forms the batches",
            batch_size=batch_size != 1 or drop_last,
            batch_sampler=batch_sampler is not None,
        )
        if batch_size is None and drop_last:
            raise ValueError("DataLoader: with batch_size=None there is no last batch to drop")
        if batch_size is not None:
            check_sizes("DataLoader", 1, batch_size=batch_size)

        self.dataset: Any = dataset
        self.batch_size = batch_size if batch_sampler is None else None
        self.drop_last = drop_last
        self.generator = generator
        self.num_workers = num_workers
        self.pin_memory = pin_memory
        self.collate_fn = collate_fn or (default_convert if batch_size is None else default_collate)
        self.sampler = self._default_sampler(bool(shuffle)) if sampler is None else sampler
        if self.batch_size is not None:
            batch_sampler = BatchSampler(self.sampler, self.batch_size, drop_last)
        self.batch_sampler = batch_sampler

    def __setattr__(self, name: str, value: Any) -> None:
        # The samplers are made from these, and would go on without the new value.
        if name in _FIXED and "batch_sampler" in vars(self):
            raise ValueError(f"DataLoader: {name} cannot be changed; make a new DataLoader")
        super().__setattr__(name, value)

    def _default_sampler(self, shuffle: bool) -> Iterable[Any]:
        if isinstance(self.dataset, IterableDataset):
            return self.dataset  # it yields the examples themselves, where others yield positions
        if shuffle:
            return RandomSampler(self.dataset, generator=self.generator)
        return SequentialSampler(self.dataset)

    def _requests(self) -> Any:
        return self.sampler if self.batch_sampler is None else self.batch_sampler

    def __len__(self) -> int:
        return len(self._requests())

    def __iter__(self) -> _Epoch:
        return _Epoch(self._requests(), self._fetcher())

    def _fetcher(self) -> Fetch:
        """The function from what a sampler yields to what the loader yields."""
        dataset, collate = self.dataset, self.collate_fn
        if isinstance(dataset, IterableDataset):
            return collate
        if self.batch_sampler is None:
            return lambda position: collate(dataset[position])
        if collate is default_collate and (gather := _gatherer(dataset)):
            return lambda positions: gather(_as_array(positions))
        return lambda positions: collate(get_examples(dataset, positions))


class _Epoch(Iterator[Any]):
    def __init__(self, requests: Any, fetch: Fetch) -> None:
        self._requests, self._remaining, self._fetch = requests, iter(requests), fetch

    def __next__(self) -> Any:
        host_step("fetching a batch")
        return self._fetch(next(self._remaining))

    def __len__(self) -> int:
        return len(self._requests)


def _check_one_of(job: str, **given: object) -> None:
    names = [name for name, is_given in given.items() if is_given]
    if len(names) > 1:
        raise ValueError(f"DataLoader: each of {' and '.join(names)} {job}, so use only one")


def _gatherer(dataset: Any) -> Callable[[Array], list[Tensor]] | None:
    """A way to take a whole batch from each tensor at once, if the examples are plain rows.

    A subclass that overrides ``__getitem__`` or ``__getitems__`` may change them, so it has none.
    """
    batch_getter = getattr(dataset, "__getitems__", None)
    if batch_getter and getattr(batch_getter, "__func__", None) is not Subset.__getitems__:
        return None
    getter = getattr(type(dataset), "__getitem__", None)
    if getter is TensorDataset.__getitem__:
        return lambda rows: [_rows_of(x, rows) for x in dataset.tensors]
    if getter is Subset.__getitem__ and (gather := _gatherer(dataset.dataset)):
        places = _as_array(dataset.indices)
        return lambda rows: gather(places[rows])
    return None


def _as_array(positions: Sequence[int] | Tensor) -> Array:
    array = np.asarray(positions.tolist() if isinstance(positions, Tensor) else positions)
    if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
        raise TypeError(f"DataLoader: expected a list of integer positions, but got {positions}")
    return array.astype(int64, copy=False)


def _rows_of(x: Tensor, rows: Array) -> Tensor:
    """``x[rows]``. Data seldom needs a gradient, and then the kernel alone is much quicker."""
    backend, index = x._backend, x._backend.upload(rows)
    if x.requires_grad:
        return x[wrap(index, backend)]
    column = index.reshape(len(rows), *[1] * (x.ndim - 1))
    every_entry = raw.expand(column, (len(rows), *x.shape[1:]))
    return wrap(gather_array(backend, x._array, 0, every_entry, True), backend)
