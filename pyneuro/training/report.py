"""The report of a run: one HTML file, with no script, that asks the network for nothing."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from importlib.resources import files
from numbers import Integral, Real
from string import Template

lazy from matplotlib.figure import Figure

from pyneuro.plots.labels import number, printable
from pyneuro.training.report_embedding import embedded_font, inline_svg

_ROWS = 1000  # of one table or list; the page says how many more there were
_PIXELS_AN_INCH = 100


class Report:
    """A page built section by section. Whatever it is given is shown as text, never as markup.

    A section with an empty heading continues the one before it.
    """

    def __init__(self, title: str, summary: str = "") -> None:
        self.title = title
        self.summary = summary
        self._sections: list[str] = []

    def facts(self, heading: str, mapping: Mapping[str, object]) -> None:
        """Add names with their values."""
        pairs = (
            f"<div>{_element('dt', name)}{_element('dd', _shown(value))}</div>"
            for name, value in mapping.items()
        )
        self._add(heading, "<dl>\n" + "\n".join(pairs) + "\n</dl>")

    def table(
        self,
        heading: str,
        header: Sequence[object],
        rows: Iterable[Sequence[object]],
        caption: str = "",
    ) -> None:
        """Add a table. Columns that hold only numbers are aligned to the right."""
        every_row = list(rows)
        shown = every_row[:_ROWS]
        for row in shown:
            if len(row) != len(header):
                raise ValueError(
                    f"Report.table: each row needs {len(header)} cells, as in the header, "
                    f"but one has {len(row)}"
                )
        kinds = [_kind([row[column] for row in shown]) for column in range(len(header))]

        def line(tag: str, cells: Sequence[object]) -> str:
            parts = (_element(tag, _shown(x), kind) for x, kind in zip(cells, kinds, strict=True))
            return f"<tr>{''.join(parts)}</tr>\n"

        body = "".join(line("td", row) for row in shown)
        table = f"<table>\n<thead>{line('th', header)}</thead>\n<tbody>\n{body}</tbody>\n</table>"
        self._add(heading, f'<div class="scroll">{table}</div>', caption, len(every_row))

    def figure(self, heading: str, figure: Figure, caption: str = "") -> None:
        """Add a picture. Its words stay words, which a browser can draw in any script."""
        svg = inline_svg(figure, prefix=f"figure{len(self._sections)}-")
        style = f"max-width: {figure.get_figwidth() * _PIXELS_AN_INCH:.0f}px"
        described = f'role="img" aria-label="{escape(printable(heading or caption))}"'
        self._add(heading, f'<figure {described} style="{style}">\n{svg}</figure>', caption)

    def text(self, heading: str, text: str) -> None:
        """Add text, such as a model's sample, with its spaces and line breaks kept."""
        # A browser drops the newline that comes first in a <pre>, so give it one to drop.
        self._add(heading, _element("pre", "\n" + text.replace("\r\n", "\n")))

    def notes(self, heading: str, lines: Iterable[str]) -> None:
        """Add a list of remarks, unless there are none."""
        if remarks := list(lines):
            items = "\n".join(_element("li", remark) for remark in remarks[:_ROWS])
            self._add(heading, f"<ul>\n{items}\n</ul>", count=len(remarks))

    def html(self) -> str:
        """The whole page, to be saved as UTF-8."""
        folder = files("pyneuro.training")
        title = escape(printable(self.title))
        summary = _element("p", self.summary, "summary") if self.summary else ""
        sections = "\n".join(self._sections)
        style = (folder / "report.css").read_text("utf-8")
        return Template((folder / "report_page.html").read_text("utf-8")).substitute(
            title=title,
            summary=summary,
            sections=sections,
            style=style + embedded_font(title + summary + sections),
        )

    def _add(self, heading: str, content: str, caption: str = "", count: int = 0) -> None:
        if count > _ROWS:
            caption = f"{caption} The first {_ROWS:,} of {count:,} are shown.".strip()
        parts = [
            "<section>",
            _element("h2", heading) if heading else "",
            _element("p", caption, "caption") if caption else "",
            content,
            "</section>",
        ]
        self._sections.append("\n".join(filter(None, parts)))


def _element(tag: str, text: object, kind: str = "") -> str:
    opening = f'{tag} class="{kind}"' if kind else tag
    return f"<{opening}>{escape(printable(text))}</{tag}>"


def _kind(column: Sequence[object]) -> str:
    values = [value for value in column if value is not None]
    numeric = all(isinstance(value, Real) and not isinstance(value, bool) for value in values)
    return "number" if values and numeric else ""


def _shown(value: object) -> str:
    if value is None:
        return "–"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return f"{int(value):,}".replace("-", "−")
    return number(float(value), digits=4) if isinstance(value, Real) else str(value)
