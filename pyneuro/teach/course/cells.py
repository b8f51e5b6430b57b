"""A percent-format script as cells: ``# %%`` starts code, and ``# %% [markdown]`` starts prose.

jupytext reads the same format, but it is optional, and the terminal must work without it.
"""

import re
from typing import NamedTuple

_MARKER = re.compile(r"^# ?%%(?=\s|$)(.*)$", re.MULTILINE)


class Cell(NamedTuple):
    is_prose: bool
    text: str
    """Markdown without its comment signs, or code."""
    line: int
    """Where the text starts in the script, counting from 1."""

    @property
    def starts_part(self) -> bool:
        return self.is_prose and self.text.startswith("## ")


def split_cells(source: str) -> list[Cell]:
    """The cells that are not empty. Whatever comes before the first marker is code."""
    pieces = ["", *_MARKER.split(source)]  # a marker's options and its cell's body, in turns
    cells = []
    line = 1
    for options, body in zip(pieces[::2], pieces[1::2], strict=True):
        text = body.lstrip("\n").rstrip()
        first_line = line + len(body) - len(body.lstrip("\n"))
        line += body.count("\n")
        is_prose = "[markdown]" in options and _is_all_comments(text)
        if is_prose:
            text = re.sub(r"^# ?", "", text, flags=re.MULTILINE)
        if text:
            cells.append(Cell(is_prose, text, first_line))
    return cells


def _is_all_comments(text: str) -> bool:
    """Python would run a line of code that a student typed among the prose, so we must too."""
    return all(line.startswith("#") or not line.strip() for line in text.splitlines())
