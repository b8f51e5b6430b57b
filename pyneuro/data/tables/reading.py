"""Opening a table: a CSV or TSV file, an Excel workbook, or a pandas DataFrame."""

from collections.abc import Collection
from pathlib import Path

import numpy as np
lazy from pandas import DataFrame

from pyneuro.data.tables.delimited import split_rows
from pyneuro.data.tables.layout import assemble
from pyneuro.data.tables.table import TEXT, Table, check_size
from pyneuro.data.tables.workbook import read_sheet, spell
from pyneuro.data.text import read_text

type Source = str | Path | DataFrame

_WORKBOOKS = (".xlsx", ".xlsm")
_UNREADABLE = (".xls", ".xlsb", ".ods", ".numbers", ".parquet")
SUFFIXES = (".csv", ".tsv", *_WORKBOOKS, *_UNREADABLE)
"""The endings of files that are surely tables. Any other is read as CSV, if it is asked to be."""


def read_table(
    source: Source,
    expected: Collection[str] = (),
    *,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Table:
    """Read a table's cells as text. ``expected`` column names help to find its sheet and header."""
    suffix = Path(source).suffix.lower() if isinstance(source, str | Path) else None
    if sheet is not None and suffix not in _WORKBOOKS:
        raise ValueError("only an xlsx workbook has sheets; leave --sheet out")
    if encoding is not None and suffix in (None, *_WORKBOOKS):
        raise ValueError("only a text file has an encoding to choose; leave --encoding out")
    if not isinstance(source, str | Path):
        return _from_frame(source)
    if suffix in _UNREADABLE:
        raise ValueError(f"{source} cannot be read as it is; save it as .xlsx or .csv")
    if suffix in _WORKBOOKS:
        rows, name = read_sheet(Path(source), sheet, expected)
        return assemble(rows, name, None, expected)

    text, found = read_text(source, encoding)
    rows, separator = split_rows(text, str(source))
    table = assemble(rows, str(source), separator, expected)
    if encoding is None and not found.startswith("utf"):
        table.guessed_encoding, name = found, Path(source).name
        table.notes.insert(0, f"Read {name} as {found}; if that is wrong, give --encoding.")
    return table


def _from_frame(frame: DataFrame) -> Table:
    if not isinstance(frame, DataFrame):
        raise TypeError(f"read_table: got {type(frame).__name__}; give a path or a DataFrame")
    if frame.empty:
        raise ValueError("the DataFrame is empty; give one with some rows and columns")
    check_size("the DataFrame", *frame.shape)
    values = frame.astype(object).where(frame.notna(), None).to_numpy()
    cells = np.asarray(np.frompyfunc(spell, 1, 1)(values), TEXT)
    return Table("the DataFrame", list(map(str, frame.columns)), cells, np.arange(len(frame)))
