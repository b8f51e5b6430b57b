"""Batches of sequences of unequal length: padded to a rectangle, or packed without gaps.

    rows, longest first    padded (T, B)    packed data    batch_sizes
    a b c                  a d f            a d f b e c    3 2 1
    d e                    b e 0
    f                      c 0 0

Packing reads the padded batch step by step and leaves out the padding. The rows are sorted, so
those that are still going at a step are always the first few.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from pyneuro.autograd import Tensor, ops
from pyneuro.autograd.checks import backend_of
from pyneuro.autograd.factories import tensor
from pyneuro.backends import Array
from pyneuro.nn.checks import check_choice

__all__ = [
    "PackedSequence",
    "pack_padded_sequence",
    "pack_sequence",
    "pad_packed_sequence",
    "pad_sequence",
    "unpack_sequence",
    "unpad_sequence",
]


class _Fields(NamedTuple):
    data: Tensor
    batch_sizes: Tensor
    sorted_indices: Tensor | None
    unsorted_indices: Tensor | None


class PackedSequence(_Fields):
    """``data`` holds the tokens, and ``batch_sizes``, on the CPU, how many each step has.

    Sorted row i is the caller's row ``sorted_indices[i]``, and ``unsorted_indices`` leads back.
    Both are None if the rows came sorted.
    """

    __slots__ = ()

    def __new__(
        cls,
        data: Tensor,
        batch_sizes: Tensor,
        sorted_indices: Tensor | None = None,
        unsorted_indices: Tensor | None = None,
    ) -> Self:
        if unsorted_indices is None and sorted_indices is not None:
            unsorted_indices = ops.argsort(sorted_indices)
        return super().__new__(cls, data, batch_sizes, sorted_indices, unsorted_indices)

    def to(self, *args: Any, **kwargs: Any) -> Self:
        """Move or cast the data, as ``Tensor.to`` does. The two orders follow it."""
        data = self.data.to(*args, **kwargs)
        orders = [None if order is None else order.to(data.device) for order in self[2:]]
        return type(self)(data, self.batch_sizes, *orders)

    def cpu(self) -> Self:
        """``to("cpu")``."""
        return self.to("cpu")

    def cuda(self) -> Self:
        """``to("cuda")``."""
        return self.to("cuda")

    def float(self) -> Self:
        """The same sequences in float32."""
        return self._replace(data=self.data.float())

    def double(self) -> Self:
        """The same sequences in float64."""
        return self._replace(data=self.data.double())


class Layout:
    """Where each token of a packed batch belongs. It is worked out on the host."""

    def __init__(self, batch_sizes: Array) -> None:
        self.batch_sizes = batch_sizes
        self.starts = np.concatenate([[0], np.cumsum(batch_sizes)])  # of each step, in the data
        self.lengths = _count_above(batch_sizes)  # of each sorted row
        self.steps = np.repeat(np.arange(len(batch_sizes)), batch_sizes)  # of each token
        self.rows = np.arange(len(self.steps)) - self.starts[self.steps]  # of each token

    @classmethod
    def of(cls, packed: PackedSequence) -> Self:
        """The layout of a batch that is already packed."""
        if not isinstance(packed, PackedSequence):
            raise TypeError(f"expected a PackedSequence, but got a {type(packed).__name__}")
        sizes = _on_host("PackedSequence", packed.batch_sizes)
        if sizes.min() < 1 or (np.diff(sizes) > 0).any() or sizes.sum() != len(packed.data):
            raise RuntimeError(
                "PackedSequence: batch_sizes must be positive, never rise, and sum to the "
                f"{len(packed.data)} rows of the data, but got {sizes}"
            )
        return cls(sizes)


def _count_above(falling: Array) -> Array:
    """How many entries exceed 0, 1, 2, … This turns lengths into batch sizes, and back."""
    return np.searchsorted(-falling, -np.arange(falling[0]))


def _on_host(caller: str, counts: Tensor | Sequence[int]) -> Array:
    array = np.asarray(counts.tolist() if isinstance(counts, Tensor) else counts)
    if array.ndim != 1 or array.size == 0 or array.dtype.kind not in "iuf" or (array % 1).any():
        raise RuntimeError(f"{caller}: expected a list of one or more whole numbers, got {array}")
    return array.astype(np.int64)


def _rows_at(x: Tensor, places: Array) -> Tensor:
    return ops.index_select(x, 0, tensor(places, device=x.device))


def _lay_out(
    data: Tensor, steps: Array, rows: Array, size: tuple[int, int], batch_first: bool, fill: float
) -> Tensor:
    """A padded batch of ``size`` (T, B), with each token of ``data`` at its step and row."""
    places = np.full(size[::-1] if batch_first else size, len(data))  # just past the tokens
    places[(rows, steps) if batch_first else (steps, rows)] = np.arange(len(data))
    with_padding = ops.cat([data, data.new_full((1, *data.shape[1:]), fill)])
    return _rows_at(with_padding, places.ravel()).view(*places.shape, *data.shape[1:])


def _sorted_layout(caller: str, lengths: Array, enforce_sorted: bool) -> tuple[Layout, Array]:
    """The layout for these lengths, and the order of the rows in it."""
    if lengths.min() < 1:
        raise RuntimeError(
            f"{caller}: row {lengths.argmin()} has length {lengths.min()}; each needs at least 1"
        )
    if enforce_sorted and (np.diff(lengths) > 0).any():
        raise RuntimeError(
            f"{caller}: the lengths {lengths} are not sorted, longest first; "
            "sort the rows or pass enforce_sorted=False"
        )
    order = np.argsort(-lengths, kind="stable")
    return Layout(_count_above(lengths[order])), order


def _packed(data: Tensor, layout: Layout, order: Array, enforce_sorted: bool) -> PackedSequence:
    sorted_indices = None if enforce_sorted else tensor(order, device=data.device)
    return PackedSequence(data, tensor(layout.batch_sizes, device="cpu"), sorted_indices)


def _joined(caller: str, sequences: Iterable[Tensor]) -> tuple[Tensor, Array]:
    """The sequences end to end, and their lengths."""
    rows = list(sequences)
    if not rows:
        raise RuntimeError(f"{caller}: expected at least one sequence, but got none")
    backend_of(caller, *rows)
    for row in rows:
        if row.ndim == 0 or row.shape[1:] != rows[0].shape[1:]:
            raise RuntimeError(
                f"{caller}: the sequences need a first axis, and may differ only along it, "
                f"but got the shapes {rows[0].shape} and {row.shape}"
            )
    return ops.cat(rows), np.array([len(row) for row in rows])


def pad_sequence(
    sequences: Iterable[Tensor],
    batch_first: bool = False,
    padding_value: float = 0.0,
    padding_side: str = "right",
) -> Tensor:
    """B tensors (length, …) as one of shape (T, B, …), or (B, T, …), where T is the longest."""
    check_choice("pad_sequence", "padding_side", padding_side, ("right", "left"))
    data, lengths = _joined("pad_sequence", sequences)
    longest, rows = int(lengths.max()), np.repeat(np.arange(len(lengths)), lengths)
    from_end = np.arange(len(data)) - np.cumsum(lengths)[rows]  # −1 for a row's last token
    steps = from_end + (lengths[rows] if padding_side == "right" else longest)
    return _lay_out(data, steps, rows, (longest, len(lengths)), batch_first, padding_value)


def unpad_sequence(
    padded_sequences: Tensor, lengths: Tensor | Sequence[int], batch_first: bool = False
) -> list[Tensor]:
    """Undo ``pad_sequence``."""
    counts = _lengths_in("unpad_sequence", padded_sequences, lengths, batch_first)
    rows = padded_sequences.unbind(0 if batch_first else 1)
    return [row[:count].clone() for row, count in zip(rows, counts.tolist(), strict=True)]


def _lengths_in(
    caller: str, padded: Tensor, lengths: Tensor | Sequence[int], batch_first: bool
) -> Array:
    """The lengths, once they are known to fit a padded batch."""
    backend_of(caller, padded)
    counts = _on_host(caller, lengths)
    time, batch = (1, 0) if batch_first else (0, 1)
    fits = padded.ndim >= 2 and len(counts) == padded.shape[batch]
    if not fits or counts.min() < 0 or counts.max() > padded.shape[time]:
        axes = "batch, time" if batch_first else "time, batch"
        raise RuntimeError(
            f"{caller}: an input of shape {padded.shape}, read as ({axes}, …), does not fit "
            f"{len(counts)} lengths from {counts.min()} to {counts.max()}"
        )
    return counts


def pack_padded_sequence(
    input: Tensor,
    lengths: Tensor | Sequence[int],
    batch_first: bool = False,
    enforce_sorted: bool = True,
) -> PackedSequence:
    """Pack (T, B, …), or (B, T, …). With ``enforce_sorted=False`` the rows may be in any order."""
    counts = _lengths_in("pack_padded_sequence", input, lengths, batch_first)
    layout, order = _sorted_layout("pack_padded_sequence", counts, enforce_sorted)
    steps, rows = layout.steps, order[layout.rows]
    outer, inner = (rows, steps) if batch_first else (steps, rows)
    data = _rows_at(input.flatten(0, 1), outer * input.shape[1] + inner)
    return _packed(data, layout, order, enforce_sorted)


def pad_packed_sequence(
    sequence: PackedSequence,
    batch_first: bool = False,
    padding_value: float = 0.0,
    total_length: int | None = None,
) -> tuple[Tensor, Tensor]:
    """Undo ``pack_padded_sequence``: the padded batch, and its lengths on the CPU."""
    layout = Layout.of(sequence)
    longest, order = len(layout.batch_sizes), _order_of(sequence, layout)
    if total_length is not None and total_length < longest:
        raise ValueError(
            f"pad_packed_sequence: total_length={total_length} is below the longest row's {longest}"
        )
    size, rows = (total_length or longest, len(order)), order[layout.rows]
    padded = _lay_out(sequence.data, layout.steps, rows, size, batch_first, padding_value)
    return padded, tensor(layout.lengths[np.argsort(order)], device="cpu")


def _order_of(packed: PackedSequence, layout: Layout) -> Array:
    if packed.sorted_indices is None:
        return np.arange(len(layout.lengths))
    return _on_host("PackedSequence", packed.sorted_indices)


def pack_sequence(sequences: Iterable[Tensor], enforce_sorted: bool = True) -> PackedSequence:
    """Pack a list of tensors (length, …), without ever padding them."""
    joined, lengths = _joined("pack_sequence", sequences)
    layout, order = _sorted_layout("pack_sequence", lengths, enforce_sorted)
    row_starts = np.cumsum(lengths) - lengths
    data = _rows_at(joined, row_starts[order[layout.rows]] + layout.steps)
    return _packed(data, layout, order, enforce_sorted)


def unpack_sequence(packed_sequences: PackedSequence) -> list[Tensor]:
    """Undo ``pack_sequence``."""
    layout = Layout.of(packed_sequences)
    rows = _order_of(packed_sequences, layout)[layout.rows]
    joined = _rows_at(packed_sequences.data, np.argsort(rows, kind="stable"))
    return list(joined.split(np.bincount(rows).tolist()))
