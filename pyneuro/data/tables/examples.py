"""A table's columns, sorted into what to learn from and what to predict."""

import hashlib
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from pyneuro.backends import Array
from pyneuro.data.tables.columns import Column, ColumnReader, Numbers
from pyneuro.data.tables.copies import find_originals
from pyneuro.data.tables.kinds import Unused, gives_away_order, read_column
from pyneuro.data.tables.split import hold_out
from pyneuro.data.tables.table import Table, counted, listed, quote
from pyneuro.data.tables.targets import Target, read_target

MIN_ROWS = 5


@dataclass(frozen=True)
class Examples:
    """``rows`` can be learned from, since their target is known. Row i copies ``originals[i]``."""

    inputs: list[Column]
    target: Target | None
    rows: Array
    originals: Array
    notes: list[str]

    def split(self, rows: Array, seed: int, share: float = 0.2) -> tuple[Array, Array]:
        """The rows to train on and to hold out, minding the classes and the copies."""
        classes = self.target.values if self.target and self.target.classes else None
        return hold_out(rows, seed, share, classes, self.originals)

    def fingerprint(self) -> str:
        """The same for two files exactly if they hold the same data."""
        sha256 = hashlib.sha256(ascii(self.target and self.target.classes).encode())
        for column in self.inputs:
            if isinstance(column, Numbers):
                sha256.update(ascii(column.name).encode() + column.values.tobytes())
            else:
                sha256.update(ascii([column.name, column.labels]).encode() + column.codes.tobytes())
        sha256.update(b"" if self.target is None else self.target.values.tobytes())
        return sha256.hexdigest()


def read_examples(
    reader: ColumnReader, target_name: str | None, classify: bool | None = None
) -> Examples:
    """Every column but the target is an input, unless there is a reason to leave it out."""
    table = reader.table
    place = None if target_name is None else table.find(target_name)
    target = None if place is None else read_target(reader, place, classify)
    inputs, unused = [], defaultdict(list)
    for index, name in enumerate(table.names):
        if index != place:
            column = read_column(reader, index)
            if target and target.classes and gives_away_order(reader, index, column, target.values):
                column = Unused("as a row counter in a file that is sorted by class")
            if isinstance(column, Unused):
                unused[column.reason].append(name or f"column {index + 1}")
            else:
                inputs.append(column)

    numbers = [column.values for column in inputs if isinstance(column, Numbers)]
    refuse_totals(table, numbers + ([target.values] if target and not target.classes else []))
    notes = [*table.notes, *(target.notes if target else [])]
    notes += [f"Left out {listed(names, 12)}, {reason}." for reason, names in unused.items()]
    rows = np.arange(len(table))
    if target is not None and (unknown := np.isnan(target.values)).any():
        rows = rows[~unknown]
        notes.append(f"Left out {counted(unknown.sum(), 'row')} with no {quote(target.name)}.")
    if len(rows) < MIN_ROWS:
        raise ValueError(
            f"{table.source} has {counted(len(rows), 'row')} to learn from; "
            f"training and scoring need {MIN_ROWS} or more"
        )
    if not inputs:
        why = "".join(f"; left out {listed(names)}, {reason}" for reason, names in unused.items())
        raise ValueError(
            f"{table.source} has no column to learn from{why}; add some, "
            "give --numeric or --categorical, or forecast a lone series with --model ar"
        )

    values = [x.values if isinstance(x, Numbers) else x.codes for x in inputs]
    originals = find_originals(values, None if target is None else target.values, len(table))
    copies = rows[originals[rows] != rows]
    if len(rows) - len(copies) < MIN_ROWS:
        originals = np.arange(len(table))  # so few different rows are kinds of case, not copies
    elif len(copies):
        notes.append(
            f"Found {counted(len(copies), 'repeated row')}, from {table.unit} "
            f"{table.lines[copies[0]]}. A row and its copies are trained on or held out together."
        )
    return Examples(inputs, target, rows, originals, notes)


def refuse_totals(table: Table, columns: list[Array]) -> None:
    """Catch a first or last row that adds up the others, whatever it is called."""
    for row, others in ((len(table) - 1, slice(-1)), (0, slice(1, None))):
        filled = [values for values in columns if values[row] != 0 and not np.isnan(values[row])]
        sums = sum(_adds_up(values[row], values[others]) for values in filled[:20])
        blanks = (table.cells[row] == "").any()
        if sums >= (1 if blanks else 2) and 2 * sums >= len(filled[:20]):
            raise ValueError(
                f"{table.locate(table.lines[row])} holds the totals of the others; delete it"
            )


def _adds_up(total: float, values: Array) -> bool:
    values = values[~np.isnan(values)]
    stands_out = np.count_nonzero(values) > 3 and not (values == total).any()
    return bool(stands_out and abs(values.sum() - total) <= 1e-4 * abs(total))
