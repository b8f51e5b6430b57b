"""Reading one sheet of an Excel workbook as rows of text."""

import datetime
import re
import warnings
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

lazy from openpyxl import load_workbook

from pyneuro import limits
from pyneuro.data.tables.layout import HEAD_ROWS, Row
from pyneuro.data.tables.table import check_size, fold, listed, name_key, quote
from pyneuro.data.text import check_file_size, standardize

_LIKE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, SyntaxError, TypeError)


def read_sheet(
    path: Path, sheet: str | None, expected: Collection[str]
) -> tuple[Iterator[Row], str]:
    """The rows of the named sheet, or else of the only one that can be meant, and its name."""
    with _open(path, formulas=True) as book:
        title = _choose(book, path, sheet, expected)
        source = f"{path} (sheet {quote(title)})" if len(book.sheetnames) > 1 else str(path)
        rows = _read(book[title], source)

    formulas = [(i, j) for i, row in enumerate(rows) for j, x in enumerate(row) if x[:1] == "="]
    if formulas:
        with _open(path, formulas=False) as book:
            rows = _read(book[title], source)
        if not any(j < len(rows[i]) and rows[i][j] for i, j in formulas):
            raise ValueError(
                f"{source}, row {formulas[0][0] + 1}: a formula was never worked out; "
                "open the file in a spreadsheet program and save it again"
            )
    width = max(map(len, rows), default=0)
    check_size(source, sum(map(bool, rows)), width)
    padded = (row and row + [""] * (width - len(row)) for row in rows)
    return enumerate(padded, start=1), source


def spell(value: object) -> str:
    """A typed cell as text that can be read in only one way."""
    if value is None:
        return ""
    if isinstance(value, float):
        text = repr(float(value)).removesuffix(".0")
        return text + "0" if _LIKE_THOUSANDS.fullmatch(text) else text
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return standardize(str(value))


@contextmanager
def _open(path: Path, formulas: bool) -> Iterator[Any]:
    if not path.is_file():
        raise FileNotFoundError(f"there is no file {path}; check the path")
    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(part.file_size for part in archive.infolist())
        check_file_size(unpacked, f"{path}, once unpacked,", "save it as CSV")
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # of styles that it would not keep
            with closing(load_workbook(path, read_only=True, data_only=not formulas)) as book:
                yield book
    except _DAMAGE as error:
        raise ValueError(
            f"{path} is not an xlsx workbook, or is damaged or has a password ({error}); "
            "save it again as .xlsx or .csv"
        ) from None


def _choose(book: Any, path: Path, sheet: str | None, expected: Collection[str]) -> str:
    titles: list[str] = [each.title for each in book.worksheets]
    if sheet is not None:
        for title in titles:
            if fold(title) == fold(sheet):
                return title
        raise ValueError(f"{path} has no sheet {quote(sheet)}; give one of {listed(titles, 12)}")

    wanted = set(map(name_key, expected))

    def likeness(title: str) -> tuple[bool, int, bool, bool]:
        head = [row for row in _read(book[title], str(path), HEAD_ROWS) if row]
        found = wanted & {name_key(cell) for row in head for cell in row}
        several_columns = sum(sum(map(bool, row)) > 1 for row in head) > 1
        return book[title].sheet_state == "visible", len(found), several_columns, len(head) > 1

    scores = {title: likeness(title) for title in titles}
    best = [title for title in titles if scores[title] == max(scores.values())]
    if len(best) != 1:
        raise ValueError(f"{path} has the sheets {listed(titles, 12)}; choose one with --sheet")
    return best[0]


def _read(sheet: Any, source: str, most: int | None = None) -> list[list[str]]:
    sheet.reset_dimensions()  # some programs write a wrong size, which would cut the table short
    rows: list[list[str]] = []
    width = filled = visited = characters = 0
    for values in islice(sheet.iter_rows(values_only=True), most):
        row = [spell(value if _is_plain(value) else "=") for value in values]
        while row and not row[-1]:  # cells that are only coloured
            row.pop()
        rows.append(row)
        width, filled = max(width, len(row)), filled + bool(row)
        # A few bytes can name a far row or column, or repeat a long text that is stored once.
        visited, characters = visited + len(values), characters + sum(map(len, row))
        limits.SHEET_ROWS.check(len(rows), source, "save it as CSV")
        limits.FILE_BYTES.check(characters, f"the text of {source}", "use a part of it")
        limits.CELLS.check(max(visited, filled * width), source, "use a part of it")
    return rows


def _is_plain(value: object) -> bool:
    """False for the objects in which openpyxl wraps array formulas."""
    return not type(value).__module__.startswith("openpyxl")
