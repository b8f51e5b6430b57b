"""One layout for everything that explains itself, as plain text and as HTML for Jupyter."""

from dataclasses import dataclass, field
from html import escape
from itertools import zip_longest

type Row = tuple[str, ...]

POSITIVE, NEGATIVE = "█", "░"  # what the bars of terms are drawn with

_BLUE, _ORANGE = "#4c78a8", "#f58518"
_MONOSPACE = "font-family:ui-monospace,Menlo,Consolas,monospace"
_CELL = "text-align:left;vertical-align:baseline;border:0;padding:1px .7em 1px 0"


@dataclass
class Section:
    """A heading, and under it some tables, each with a word in the margin."""

    heading: str
    tables: list[tuple[str, list[Row]]] = field(default_factory=list)

    def add(self, label: str, rows: list[Row]) -> None:
        if rows:
            self.tables.append((label, rows))

    def text(self) -> str:
        lines = [self.heading] if self.heading else []
        margin = max((len(label) + 2 for label, _ in self.tables if label), default=0)
        for label, rows in self.tables:
            for i, line in enumerate(_aligned(rows)):
                lines.append(f"  {'' if i else label:<{margin}}{line}".rstrip())
        return "\n".join(lines)

    def html(self) -> str:
        rows = "".join(
            f'<tr style="background:none"><td style="{_CELL};opacity:.6">{escape(label)}</td>'
            f'<td style="{_CELL}">{_html_table(rows)}</td></tr>'
            for label, rows in self.tables
        )
        return (
            '<div class="tex2jax_ignore mathjax_ignore" '  # a $ in the user's line is no formula
            f'style="margin:.7em 0;padding-left:.8em;border-left:3px solid {_BLUE}">'
            f'<b>{escape(self.heading)}</b><table style="margin:0;table-layout:auto">{rows}</table>'
            "</div>"
        )


def _aligned(rows: list[Row]) -> list[str]:
    """The columns lined up. A row's last cell may run on past its column."""
    columns = zip_longest(*(row[:-1] for row in rows), fillvalue="")
    widths = [max(map(len, column)) for column in columns]
    return [" ".join([*map(str.ljust, row[:-1], widths, strict=False), row[-1]]) for row in rows]


def _html_cell(cell: str) -> str:
    for block, colour in ((POSITIVE, _BLUE), (NEGATIVE, _ORANGE)):
        if set(cell.strip()) == {block}:
            return (
                f'<div style="width:{cell.count(block)}ch;height:.8em;background:{colour}"></div>'
            )
    return escape(cell)


def _html_table(rows: list[Row]) -> str:
    columns = max(map(len, rows))

    def cells(row: Row) -> str:
        spans = [*[1] * (len(row) - 1), columns - len(row) + 1]
        return "".join(
            f'<td colspan="{span}" style="{_CELL};white-space:pre-wrap">{_html_cell(cell)}</td>'
            for cell, span in zip(row, spans, strict=True)
        )

    body = "".join(f'<tr style="background:none">{cells(row)}</tr>' for row in rows)
    return f'<table style="margin:0;table-layout:auto;{_MONOSPACE}">{body}</table>'


class Printable:
    """Prints as text, and shows as HTML in a notebook."""

    def sections(self) -> list[Section]:
        raise NotImplementedError

    def __str__(self) -> str:
        return "\n\n".join(section.text() for section in self.sections())

    def _repr_html_(self) -> str:
        return "".join(section.html() for section in self.sections())
