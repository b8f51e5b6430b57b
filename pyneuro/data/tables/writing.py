"""Writing a table as CSV that is safe to open in a spreadsheet."""

import csv
from collections.abc import Sequence
from typing import TextIO

import numpy as np

from pyneuro.backends import Array
from pyneuro.data.tables.numerals import Survey
from pyneuro.data.tables.table import TEXT

_FORMULA_STARTS = "=+-@＝＋－＠"
_CELLS_AT_ONCE = 100_000


def write_csv(file: TextIO, header: Sequence[str], *parts: Array) -> None:
    """Write blocks of text cells, each (rows, columns), side by side under a header."""
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(_as_text(np.array(header, TEXT)).tolist())
    size = 1 + _CELLS_AT_ONCE // len(header)
    for first in range(0, len(parts[0]), size):
        block = np.concatenate([part[first : first + size] for part in parts], axis=1)
        writer.writerows(_as_text(block).tolist())


def _as_text(cells: Array) -> Array:
    """Put a ' before each cell that a spreadsheet would run as a formula. −5 is no formula."""
    bare = np.strings.strip(cells)
    risky = np.isin(bare.astype("U1"), list(_FORMULA_STARTS))
    if risky.any():
        suspects = bare[risky]
        harmless = Survey(suspects).where(lambda each: each.marks or each.missing)
        risky[risky] = ~harmless & (np.strings.str_len(suspects) > 1)
        cells[risky] = np.strings.add("'", cells[risky])
    return cells
