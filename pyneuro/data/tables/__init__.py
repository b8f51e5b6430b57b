"""From a spreadsheet to a matrix, in three stages.

``read_table`` finds the cells, as text. ``read_examples`` decides what each column holds. An
``Encoder``, fitted on the training rows, turns columns into standardised numbers.
"""

from pyneuro.data.tables.columns import ColumnReader, Hints
from pyneuro.data.tables.encoder import Encoder
from pyneuro.data.tables.examples import Examples, read_examples
from pyneuro.data.tables.reading import SUFFIXES, Source, read_table
from pyneuro.data.tables.series import Series, read_series
from pyneuro.data.tables.split import hold_out
from pyneuro.data.tables.table import Table
from pyneuro.data.tables.writing import write_csv

__all__ = [
    "SUFFIXES",
    "ColumnReader",
    "Encoder",
    "Examples",
    "Hints",
    "Series",
    "Source",
    "Table",
    "hold_out",
    "read_examples",
    "read_series",
    "read_table",
    "write_csv",
]
