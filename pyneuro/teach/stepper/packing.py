"""The page's tables. Arrays and texts recur from step to step, so each is stored once."""

import base64
from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

type Json = dict[str, Any]


class Table[T: Hashable]:
    """Numbers the distinct items that it is given."""

    def __init__(self) -> None:
        self._numbers: dict[T, int] = {}

    def add(self, item: T) -> int:
        return self._numbers.setdefault(item, len(self._numbers))

    def items(self) -> list[T]:
        return list(self._numbers)


class Arrays:
    """Arrays as their very bytes, which keeps NaN and the infinities, as JSON would not."""

    def __init__(self) -> None:
        self._table: Table[tuple[str, bytes]] = Table()

    def add(self, values: ArrayLike) -> int:
        array = np.asarray(values)
        dtype = np.dtype("<f4" if array.dtype in (np.float32, np.bool_) else "<f8")
        return self._table.add((dtype.name, array.astype(dtype).tobytes()))

    def size(self) -> int:
        """The bytes held."""
        return sum(len(data) for _, data in self._table.items())

    def to_json(self) -> list[Json]:
        return [
            {"type": dtype, "base64": base64.b64encode(data).decode()}
            for dtype, data in self._table.items()
        ]
