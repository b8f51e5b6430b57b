"""Turning columns into a matrix of standardised numbers, the same way in training and after it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np

from pyneuro import limits
from pyneuro.backends import Array
from pyneuro.data.records import entry
from pyneuro.data.tables.categories import Categories, category_key
from pyneuro.data.tables.columns import Column, ColumnReader, Format, Numbers
from pyneuro.data.tables.dates import is_date_format
from pyneuro.data.tables.table import quote

_ALWAYS_KEPT, _FEWEST_ROWS = 100, 10  # past the hundred commonest, a category needs ten rows
_VALUES_AT_ONCE = 10_000_000


@dataclass(frozen=True)
class NumberInput:
    """One feature, (x − mean) / scale. A missing x is taken to be the mean."""

    name: str
    format: Format
    mean: float
    scale: float

    width = 1

    def __post_init__(self) -> None:
        if self.scale <= 0:
            raise ValueError(f"column {quote(self.name)} cannot have the scale {self.scale}")
        if isinstance(self.format, str) and not is_date_format(self.format):
            raise ValueError(f"{quote(self.format)} is not a format of dates")

    @classmethod
    def fit(cls, column: Numbers, rows: Array) -> Self | None:
        """None if the column does not vary in these rows."""
        known = column.values[rows]
        known = known[~np.isnan(known)]
        if not len(known) or known.min() == known.max():
            return None
        scale = float(np.sqrt(known.var() * len(known) / len(rows)))
        return cls(column.name, column.format, float(known.mean()), scale) if scale else None

    @property
    def features(self) -> list[str]:
        return [self.name]

    def align(self, column: Column) -> Array:
        """Each row's number, or NaN."""
        assert isinstance(column, Numbers)
        return column.values

    def fill(self, out: Array, values: Array) -> None:
        """Write the feature into ``out`` (N, 1)."""
        out[:, 0] = np.where(np.isnan(values), 0.0, (values - self.mean) / self.scale)


@dataclass(frozen=True)
class CategoryInput:
    """A standardised 0-or-1 feature for each label. Any other label is taken to be the mean.

    With two labels, the first one's feature would only mirror the second's, so it has none.
    """

    name: str
    labels: list[str]
    means: list[float]
    scales: list[float]

    def __post_init__(self) -> None:
        name, count = f"column {quote(self.name)}", len(self.labels)
        limits.CATEGORIES.check(count, name, "keep the commonest")
        if not 2 <= count == len(self.means) == len(self.scales) or min(self.scales) <= 0:
            raise ValueError(f"{name} needs two categories or more, each with a mean and a scale")

    @classmethod
    def fit(cls, column: Categories, rows: Array, most: int, scaled: bool) -> Self | None:
        """None if the column does not vary in these rows."""
        counts = np.bincount(column.codes[rows], minlength=len(column.labels))
        commonest = np.argsort(-counts, kind="stable")[:most]
        needed = np.where(np.arange(len(commonest)) < _ALWAYS_KEPT, 1, _FEWEST_ROWS)
        kept = np.sort(commonest[counts[commonest] >= needed])
        if len(kept) < 2:
            return None
        means = counts[kept] / counts[kept].sum()
        scales = np.sqrt(counts[kept] * (1 - means) / len(rows)) if scaled else np.ones(len(kept))
        return cls(column.name, [column.labels[i] for i in kept], means.tolist(), scales.tolist())

    @property
    def width(self) -> int:
        return len(self.labels) - self._first

    @property
    def features(self) -> list[str]:
        return [f"{self.name}={label}" for label in self.labels[self._first :]]

    def align(self, column: Column) -> Array:
        """Each row's place among the labels, or −1."""
        assert isinstance(column, Categories)
        places = {category_key(label): place for place, label in enumerate(self.labels)}
        return np.array([places.get(category_key(x), -1) for x in column.labels])[column.codes]

    def fill(self, out: Array, places: Array) -> None:
        """Write the features into ``out`` (N, features)."""
        indicators = (np.eye(len(self.labels)) - self.means) / self.scales
        rows = np.vstack([indicators, np.zeros(len(self.labels))])  # the last is for −1
        out[:] = rows[:, self._first :][places]

    @property
    def _first(self) -> int:
        return 1 if len(self.labels) == 2 else 0


class Encoder:
    """The columns that a model reads, with all that was learned of them from its training rows."""

    def __init__(self, inputs: Sequence[NumberInput | CategoryInput]) -> None:
        self.inputs = list(inputs)
        self.width = sum(each.width for each in inputs)

    @property
    def features(self) -> list[str]:
        """The name of each of the matrix's ``width`` columns."""
        return [feature for each in self.inputs for feature in each.features]

    @classmethod
    def fit(cls, columns: Sequence[Column], rows: Array, scale_categories: bool = True) -> Self:
        """Learn means, scales and categories from ``rows`` alone. Constant columns are dropped."""
        texts = sum(isinstance(column, Categories) for column in columns)
        share = limits.INDICATORS.most // (len(rows) * max(texts, 1))
        most = min(limits.CATEGORIES.most, max(2, share))
        fitted = [
            NumberInput.fit(column, rows)
            if isinstance(column, Numbers)
            else CategoryInput.fit(column, rows, most, scale_categories)
            for column in columns
        ]
        if not any(fitted):
            raise ValueError("no column varies in the training rows; add columns or rows")
        return cls([each for each in fitted if each])

    def read(self, reader: ColumnReader) -> list[Column]:
        """The model's columns from another table, wherever they stand in it."""
        table = reader.table
        places = [table.find(each.name, "; the model needs it") for each in self.inputs]
        if len(set(places)) < len(places):
            raise ValueError(
                f"the model has columns whose names are spelled almost alike, and {table.source} "
                "lacks one of them; name the columns exactly as in training"
            )
        pairs = list(zip(places, self.inputs, strict=True))
        numbers = reader.as_trained({i: x.format for i, x in pairs if isinstance(x, NumberInput)})
        return [
            replace(numbers.get(place) or reader.categories(place), name=each.name)
            for place, each in pairs
        ]

    def encode(self, columns: Sequence[Column], rows: Array, dtype: type = np.float64) -> Array:
        """The matrix (rows, features)."""
        matrix: Array = np.empty((len(rows), self.width), dtype)
        done = 0
        for block in self.blocks(columns, rows):
            matrix[done : done + len(block)] = block
            done += len(block)
        return matrix

    def blocks(self, columns: Sequence[Column], rows: Array) -> Iterator[Array]:
        """The same matrix in float64, some rows at a time."""
        named = {column.name: column for column in columns}
        aligned = [each.align(named[each.name]) for each in self.inputs]
        ends = np.cumsum([each.width for each in self.inputs]).tolist()
        size = 1 + _VALUES_AT_ONCE // self.width
        for first in range(0, len(rows), size):
            some = rows[first : first + size]
            block = np.empty((len(some), self.width), order="F")
            for each, values, start, end in zip(
                self.inputs, aligned, [0, *ends], ends, strict=False
            ):
                each.fill(block[:, start:end], values[some])
            yield block

    def to_record(self) -> dict[str, Any]:
        """Plain values, for JSON."""
        return {"inputs": [asdict(each) for each in self.inputs]}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        """The reverse of ``to_record``."""
        if not (inputs := entry(record, "inputs", list[NumberInput | CategoryInput])):
            raise ValueError("the model reads no column")
        return cls(inputs)
