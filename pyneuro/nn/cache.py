"""The key-value cache: what an attention layer keeps of the tokens that it has already read.

A token's key and value never depend on later tokens, so a decoder works each out only once.
Shapes: B rows, H heads of width D, T new tokens, and S tokens in all.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pyneuro.autograd import Tensor
from pyneuro.autograd.factories import tensor
from pyneuro.backends import Array


class KeyValueCache:
    """One layer's keys and values. They have room to grow, so that old ones stay in place.

    The first to arrive are kept as they are, so training pays nothing for going through a cache.
    """

    def __init__(self) -> None:
        self.length = 0
        self._blocks: list[Tensor] = []  # the keys and the values, (B, H, room, D) each
        self._owns_blocks = False
        # The row that wrote each entry, (B, room). Entries with one writer are equal.
        self._writers = _own_rows(0, 0)

    def read(self) -> tuple[Tensor, Tensor]:
        """All the keys and all the values, (B, H, S, D) each."""
        keys, values = self._blocks
        if keys.shape[2] == self.length:
            return keys, values
        return keys.narrow(2, 0, self.length), values.narrow(2, 0, self.length)

    def extend(self, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        """Append keys and values (B, H, T, D), and ``read``."""
        self._check(keys, values)
        start, stop = self.length, self.length + keys.shape[2]
        if start == 0:
            self._blocks, self._writers = [keys, values], _own_rows(len(keys), stop)
        else:
            if stop > self._writers.shape[1]:
                self._make_room(2 * stop)  # doubling makes a move ever rarer
            for block, new in zip(self._blocks, (keys, values), strict=True):
                block.narrow(2, start, stop - start).copy_(new)
        self.length = stop
        return self.read()

    def reserve(self, count: int, room: int) -> tuple[Tensor, Tensor]:
        """Count further tokens in, and give the whole blocks (B, H, room, D), for ``Places``."""
        if room != self._writers.shape[1]:
            self._make_room(room)
        self.length += count
        keys, values = self._blocks
        return keys, values

    def select_rows(self, rows: Sequence[int]) -> None:
        """Go on with these rows, in this order. Beam search repeats some and drops others."""
        if self.length == 0:
            return
        writers = self._writers[list(rows)]
        if len(rows) > len(self._writers) or not self._owns_blocks:
            index = tensor(rows, backend=self._blocks[0].backend)
            self._blocks = [block.index_select(0, index) for block in self._blocks]
            self._owns_blocks = True
        else:
            stale = writers[:, : self.length] != self._writers[: len(rows), : self.length]
            if stale.any():
                # Beams agree on all but their last few tokens, so this is seldom much to copy.
                moved = np.flatnonzero(stale.any(axis=1)).tolist()
                self._copy_rows(
                    [rows[row] for row in moved], moved, int(stale.any(axis=0).argmax())
                )
            if len(rows) < len(self._writers):
                self._blocks = [block[: len(rows)] for block in self._blocks]
        writers[:, self.length :] = _own_rows(len(rows), 1)
        self._writers = writers

    def _copy_rows(self, sources: list[int], targets: list[int], start: int) -> None:
        """Overwrite some rows with others, from token ``start`` on."""
        taken, put = tensor([sources, targets], backend=self._blocks[0].backend)
        for block in self._blocks:
            tail = block.narrow(2, start, self.length - start)
            copies = tail.index_select(0, taken)
            tail.scatter_(0, put.view(-1, 1, 1, 1).expand_as(copies), copies)

    def _make_room(self, room: int) -> None:
        writers = _own_rows(len(self._writers), room)
        writers[:, : self.length] = self._writers[:, : self.length]
        for number, held in enumerate(self.read()):
            B, H, _, D = held.shape
            self._blocks[number] = held.new_zeros(B, H, room, D)
            self._blocks[number][:, :, : self.length] = held
        self._writers, self._owns_blocks = writers, True

    def _check(self, keys: Tensor, values: Tensor) -> None:
        for new, held in zip((keys, values), self._blocks or (keys, values), strict=True):
            agree = new.ndim == 4 and keys.shape[:3] == values.shape[:3]
            if not agree or new.shape[:2] != held.shape[:2] or new.shape[3] != held.shape[3]:
                raise RuntimeError(
                    "KeyValueCache: keys and values must be (batch, heads, time, width), and "
                    f"differ from earlier ones only in time; got {keys.shape} and {values.shape}"
                )


class Places(NamedTuple):
    """Stands in for a cache where shapes must stay the same from token to token, as in a capture.

    ``extend`` gives the whole room, so a mask must hide the part that is still empty.
    """

    keys: Tensor  # (B, H, room, D)
    values: Tensor
    places: Tensor  # (T,): where the new tokens go

    def extend(self, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        index = self.places.unsqueeze(1).expand_as(keys)
        return self.keys.scatter_(2, index, keys), self.values.scatter_(2, index, values)


def _own_rows(rows: int, room: int) -> Array:
    """The writers of entries that each row writes for itself."""
    return np.arange(rows, dtype=np.int64).repeat(room).reshape(rows, room)
