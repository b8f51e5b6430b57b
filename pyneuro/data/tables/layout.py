"""Finding the table among a file's rows: below any title, and above any totals and footnotes."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice, pairwise

import numpy as np

from pyneuro.backends import Array
from pyneuro.data.tables.spelling import is_number
from pyneuro.data.tables.table import TEXT, Table, check_size, counted, fold, name_key, quote

type Row = tuple[int, list[str]]
"""A line number, and the cells that start on that line."""

HEAD_ROWS = 100
_CELLS_AT_ONCE = 2000  # as Python strings, cells take four times the memory and slow the collector
_MOST_FOOTNOTES = 20
_FEWEST_NAMES = 10
_TOTALS = {"total", "totals", "grand total", "sum", "合計", "総計", "計", "summe", "gesamt"}
_SUMMARIES = {
    *("average", "averages", "class average", "avg", "mean", "median", "maximum", "minimum"),
    *("平均", "平均点", "平均値", "中央値", "最高点", "最低点", "標準偏差"),
}
_NAMES_TOO = {"max", "min", "sd", "count", "highest", "lowest"}  # summaries only below another
_SUBTOTALS = ("Subtotal", "subtotal", "SUBTOTAL", "小計")


def assemble(
    rows: Iterable[Row], source: str, separator: str | None, expected: Collection[str]
) -> Table:
    """The header and the data. Whatever else is skipped gets a note, save empty rows."""
    filled = (row for row in rows if "".join(row[1]).strip())
    head = list(islice(filled, HEAD_ROWS))
    if not head:
        raise ValueError(f"{source} is empty; give a table with a header and some rows")
    wanted = set(map(name_key, expected))
    start = _find_header([cells for _, cells in head], wanted)
    line, header = head[start]
    check_size(source, 1, len(header))
    table = Table(source, header, np.empty((0, len(header)), TEXT), np.empty(0, int), separator)
    if _looks_like_data(header, wanted):
        raise ValueError(
            f"{table.locate(line)}: the table starts with numbers, such as "
            f"{quote(next(filter(is_number, header)))}; add a first row that names the columns"
        )
    if start:
        table.notes.append(
            f"Skipped {counted(start, 'row')} above the header, which is {table.unit} {line}."
        )

    usual = Counter(len(cells) for _, cells in head[start + 1 :]).most_common(1)
    short = _fill(table, chain(head[start + 1 :], filled), usual[0][0] if usual else 0)
    _drop_footer(table, short)
    _drop_interruptions(table)
    _drop_empty_margins(table)
    if not len(table):
        raise ValueError(f"{source} has a header but no rows of data; add some below it")
    if len(table.header) == 1 and (gaps := int((np.diff(table.lines) - 1).sum())):
        table.notes.append(f"Skipped {counted(gaps, 'empty row')}; for a missing value, write NA.")
    return table


def _find_header(head: list[list[str]], wanted: set[str]) -> int:
    """The first row that is not much narrower than the table, unless another has wanted names."""
    widths = [sum(bool(cell.strip()) for cell in cells) for cells in head]
    usual = sorted(widths)[-2:][0]  # the widest row might be a ragged one
    first_wide = next((i for i, width in enumerate(widths) if 2 * width > usual), 0)
    if not wanted:
        return first_wide
    # A name that recurs down the table is a category, and a row of numbers has no names.
    matches = [
        wanted.intersection(map(name_key, cells)) if _has_words(cells) else () for cells in head
    ]
    times = Counter(chain.from_iterable(matches))
    scores = [
        (sum(times[name] <= 2 for name in names), width) if 2 * width >= usual else (0, 0)
        for names, width in zip(matches, widths, strict=True)
    ]
    return scores.index(max(scores)) if max(scores)[0] else first_wide


def _has_words(cells: list[str]) -> bool:
    return not all(is_number(cell) for cell in cells[:20] if cell)


def _looks_like_data(header: list[str], wanted: set[str]) -> bool:
    numbers = list(filter(is_number, header))
    if 2 * len(numbers) < len(header) or any(
        name_key(name) in wanted and not is_number(name) for name in header
    ):
        return False
    if not all(number.strip().isdecimal() for number in numbers):
        return True
    # Columns may be named 0, 1, 2 or 2020, 2021, 2022.
    return {int(b) - int(a) for a, b in pairwise(numbers)} != {1}


def _fill(table: Table, rows: Iterator[Row], usual: int) -> dict[int, int]:
    """Store the rows. Return the lengths, by line, of those that may yet prove to be footnotes."""
    width = len(table.header)
    named = max((index + 1 for index, name in enumerate(table.names) if name), default=width)
    blocks, lines = [table.cells], [table.lines]
    short: dict[int, int] = {}
    while batch := list(islice(rows, 1 + _CELLS_AT_ONCE // width)):
        for line, cells in batch:
            if len(cells) != width:
                # Separators may trail the header, or every row. A row that stands out has
                # lost or gained a cell, and all that follows it is in the wrong column.
                if len(cells) < named and len(short) < _MOST_FOOTNOTES:
                    short[line] = len(cells)
                elif len(cells) < named:
                    raise _ragged(table, *min(short.items()))
                elif len(cells) not in (named, usual) or "".join(cells[width:]).strip():
                    raise _ragged(table, line, len(cells))
                cells[:] = (cells + [""] * width)[:width]
        numbers, block = zip(*batch, strict=True)
        check_size(table.source, len(blocks) * len(block), width)
        blocks.append(np.array(block, TEXT))
        lines.append(np.array(numbers))
    table.cells, table.lines = np.concatenate(blocks), np.concatenate(lines)
    return short


def _ragged(table: Table, line: int, length: int) -> ValueError:
    return ValueError(
        f"{table.locate(line)} has {counted(length, 'cell')}, but the "
        f"header has {len(table.header):,}; give every row a cell for each column, and put quotes "
        f"around a cell that holds {table.separator!r}"
    )


def _drop_footer(table: Table, short: dict[int, int]) -> None:
    """Drop totals and footnotes from the end. A short row that is left is a mistake."""
    end = len(table)
    for row in reversed(range(max(1, end - _MOST_FOOTNOTES), end)):
        cells = [cell.strip() for cell in table.cells[row].tolist()]
        texts = [cell for cell in cells if cell] or [""]
        label = fold(texts[0]).rstrip(":")
        if label in _TOTALS or label in _SUMMARIES:
            column = table.column(cells.index(texts[0])).tolist()
            among_names = 2 * len(set(column)) > len(column) > _FEWEST_NAMES
            if column.count(texts[0]) > 1 or not (label in _TOTALS or "" in cells or among_names):
                break  # it is a category like any other
            end = row
        elif label in _NAMES_TOO:
            continue
        elif len(cells) == 1 or len(texts) > 1 or is_number(texts[0]):
            break
        elif table.lines[row] in short or table.lines[row] > table.lines[row - 1] + 1:
            end = row  # a lone remark, which is cut short or set apart
    _drop(table, np.arange(len(table)) >= end, "of totals or remarks below the table")
    if len(table) and short and min(short) <= table.lines[-1]:
        raise _ragged(table, *min(short.items()))


def _drop_interruptions(table: Table) -> None:
    first = table.cells[:, 0]
    again = first == table.header[0]
    again[again] = (table.cells[again] == np.array(table.header, TEXT)).all(axis=1)
    _drop(table, again, "repeating the header")
    subtotals = [(table.cells[:, :2] == word).any(axis=1) for word in _SUBTOTALS]
    _drop(table, np.any(subtotals, axis=0), "of subtotals")


def _drop(table: Table, unwanted: Array, what: str) -> None:
    if unwanted.any():
        count, line = int(unwanted.sum()), table.lines[unwanted][0]
        table.notes.append(f"Skipped {counted(count, 'row')} {what}, from {table.unit} {line}.")
        table.cells, table.lines = table.cells[~unwanted], table.lines[~unwanted]


def _drop_empty_margins(table: Table) -> None:
    kept = [i for i, name in enumerate(table.names) if name or (table.column(i) != "").any()]
    if len(kept) < len(table.header):
        table.header, table.cells = [table.header[i] for i in kept], table.cells[:, kept]
        del table.names
