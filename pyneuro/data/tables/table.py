"""A table as it was written: names, cells of text, and the line that each row came from."""

import difflib
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from pyneuro import limits
from pyneuro.backends import Array

TEXT = np.dtypes.StringDType()

_BYTES_A_CELL = 60  # as text, as a number, and while it turns from one into the other


@dataclass
class Table:
    """``cells`` is (rows, columns). ``separator`` is None if the table was not a text file."""

    source: str
    header: list[str]
    cells: Array
    lines: Array
    separator: str | None = None
    notes: list[str] = field(default_factory=list)
    guessed_encoding: str | None = None

    def __len__(self) -> int:
        return len(self.cells)

    @cached_property
    def names(self) -> list[str]:
        """The header without stray spaces and line breaks."""
        return [" ".join(name.split()) for name in self.header]

    def column(self, index: int) -> Array:
        """A column's cells, without the spaces around them."""
        return np.strings.strip(self.cells[:, index])

    def has(self, name: str) -> bool:
        """Whether a column goes by this name, in any letter case."""
        return name_key(name) in self._places

    def find(self, name: str, remedy: str = "") -> int:
        """The index of the column with this name. Letter case counts only where it must."""
        alike = self._places.get(name_key(name), [])
        found = [index for index in alike if self.names[index] == name] or alike
        if len(found) > 1:
            raise ValueError(
                f"columns {found[0] + 1} and {found[1] + 1} of {self.source} are both called "
                f"{quote(name)}; rename one"
            )
        if not found:
            near = difflib.get_close_matches(name, self.names, n=1)
            advice = f"; did you mean {quote(near[0])}?" if near and not remedy else remedy
            if len(self.names) == 1:
                advice += "; columns are separated by commas, semicolons, tabs or bars"
            if self.guessed_encoding and not "".join(self.names).isascii():
                advice += f"; if {self.guessed_encoding} garbles the names, give another --encoding"
            raise ValueError(
                f"{self.source} has no column {quote(name)}, only {listed(self.names, 12)}{advice}"
            )
        return found[0]

    @property
    def unit(self) -> str:
        """What ``lines`` counts: a text file has lines, and a sheet has rows."""
        return "row" if self.separator is None else "line"

    def locate(self, line: int) -> str:
        """Where the user should look."""
        return f"{self.source}, {self.unit} {line}"

    def mistake(self, index: int, bad: Array, problem: str) -> ValueError:
        """An error about the first of a column's cells that the mask ``bad`` marks."""
        row, others = int(bad.argmax()), int(bad.sum()) - 1
        more = f" (and {others:,} more)" if others else ""
        return ValueError(
            f"{self.locate(self.lines[row])}: {quote(self.cells[row, index].strip())}{more} "
            f"in column {quote(self.names[index])} {problem}"
        )

    @cached_property
    def _places(self) -> dict[str, list[int]]:
        places = defaultdict(list)
        for index, name in enumerate(self.names):
            places[name_key(name)].append(index)
        return dict(places)


def check_size(source: str, rows: int, columns: int) -> None:
    """Refuse a table that is past the limits, or too large for this machine."""
    cells, remedy = rows * columns, "use a part of it"
    limits.COLUMNS.check(columns, source, remedy)
    limits.CELLS.check(cells, source, remedy, _BYTES_A_CELL * cells)
    limits.require_memory(f"reading {source}", remedy, host=_BYTES_A_CELL * cells)


def factorize(values: list[str]) -> tuple[Array, list[str]]:
    """Number the distinct values as they first appear: each value's number, and the values."""
    numbers = {value: number for number, value in enumerate(dict.fromkeys(values))}
    return np.fromiter(map(numbers.__getitem__, values), np.int32, len(values)), list(numbers)


def fold(text: str) -> str:
    """The same for texts that differ only in letter case, character width or spacing."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def name_key(name: str) -> str:
    """The same for names such as body_mass and Body Mass."""
    return fold(name.replace("_", " "))


def quote(text: str) -> str:
    """A user's text for a message: short, and with control characters spelled out."""
    return repr(text if len(text) <= 40 else text[:39] + "…")


def listed(texts: Iterable[str], most: int = 5) -> str:
    """The first few of some texts, quoted."""
    texts = list(texts)
    more = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(map(quote, texts[:most])) + more


def counted(count: int, noun: str) -> str:
    """Such as "1 row" or "1,200 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
