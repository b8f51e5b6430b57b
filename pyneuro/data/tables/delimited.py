"""Splitting a text into rows of cells, at commas, semicolons, tabs or bars.

This uses ``csv`` and not pandas, which fills a short row with empty cells and counts no lines.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from pyneuro.data.tables.layout import HEAD_ROWS, Row
from pyneuro.data.tables.spelling import is_number
from pyneuro.data.tables.table import check_size

_SEPARATORS = "\t;,|"  # the earlier wins a tie, since commas also occur inside numbers
_NO_SEPARATOR = "\x1f"
_DECLARED = re.compile(r'"?sep=(.)"?\n', re.IGNORECASE)  # a first line that Excel obeys


def split_rows(text: str, source: str) -> tuple[Iterator[Row], str]:
    """The rows with their line numbers, and the separator."""
    if declared := _DECLARED.match(text):
        separator, text = declared[1], text[declared.end() - 1 :]
    else:
        separator = _find_separator(list(islice(filter(str.strip, _lines(text)), HEAD_ROWS)))
    lines = text.count("\n") + 1
    check_size(source, lines, text.count(separator) // lines + 1)
    return _rows(text, separator, source), separator


def _lines(text: str) -> Iterator[str]:
    return map(re.Match.group, re.finditer(r".*\n|.+", text))  # one at a time, to spare memory


def _find_separator(lines: list[str]) -> str:
    """The separator that gives the most lines the same number of cells."""

    def agreement(separator: str) -> int:
        widths: Counter[int] = Counter()
        with suppress(csv.Error):  # the wrong separator can make a cell too long
            rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
            widths.update(len(row) for row in rows if len(row) > 1)
        return max(widths.values(), default=0)

    best = max(_SEPARATORS, key=agreement)
    numbers = all(is_number(line.strip(' "\n')) for line in lines[1:] if best in line)
    return _NO_SEPARATOR if best not in lines[0] and numbers else best


def _rows(text: str, separator: str, source: str) -> Iterator[Row]:
    reader = csv.reader(_lines(text), delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(
            f"{source}, line {line}: a cell is badly quoted or too long ({error}); put a cell "
            'that holds " between quotes, and double each " inside it'
        ) from None
