"""A table's rows, with what a model made of each."""

from dataclasses import dataclass
from typing import Any, TextIO

import numpy as np

from pyneuro.backends import Array
from pyneuro.data.tables import Table, write_csv
from pyneuro.data.tables.table import TEXT, factorize, fold
from pyneuro.data.text import without_controls

_DIGITS = "{:.10g}"  # more would show rounding that differs from one backend to the next


@dataclass(frozen=True)
class Predictions:
    """``columns`` has ``prediction`` and any others: labels, or numbers with NaN for none."""

    table: Table
    columns: dict[str, Array]
    notes: list[str]

    def tolist(self, column: str = "prediction") -> list[Any]:
        """One value for each row: a label, a number, or None."""
        values = self.columns[column]
        if values.dtype != TEXT:
            values = np.where(np.isnan(values), np.array(None), values)
        listed: list[Any] = values.tolist()
        return listed

    def write_csv(self, file: TextIO) -> None:
        """The rows as they were written, and then the new columns."""
        added = np.column_stack([_spelled(values) for values in self.columns.values()])
        write_csv(
            file,
            [*self._own_header(), *map(without_controls, self.columns)],
            self.table.cells,
            added,
        )

    def _own_header(self) -> list[str]:
        """The table's header, in which a name like one of ours makes way."""
        ours, header = set(map(fold, self.columns)), []
        for name in self.table.header:
            if fold(name) in ours:
                while fold(name) in ours or self.table.has(name):
                    name = f"earlier {name.strip()}"
            header.append(name)
        return header


def _spelled(values: Array) -> Array:
    if values.dtype == TEXT:  # a label comes from the run, which may be a stranger's
        codes, labels = factorize(values.tolist())
        spelled: Array = np.array(list(map(without_controls, labels)), TEXT)[codes]
        return spelled
    texts = np.array(list(map(_DIGITS.format, values.tolist())), TEXT)
    texts[np.isnan(values)] = ""
    return texts
