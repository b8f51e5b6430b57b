"""What every plot shares: its figure, title, axis names, legend and note."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, cast

lazy from matplotlib.artist import Artist
lazy from matplotlib.axes import Axes
lazy from matplotlib.cm import ScalarMappable
lazy from matplotlib.figure import Figure
lazy from matplotlib.lines import Line2D
lazy from matplotlib.ticker import FixedLocator, LogLocator, MaxNLocator, NullFormatter

from pyneuro.plots.labels import label, number, width, wrapped
from pyneuro.plots.style import GREY, LETTER, SIZE, SMALL, TEXT
lazy from pyneuro.plots.picture import Picture, house_style

type Entries = list[tuple[Artist, str]]

_LETTERS_AN_INCH = 9  # at the size of a title
_LEGEND_ENTRIES = 12


def panels(
    columns: int = 2,
    rows: int = 1,
    *,
    title: str = "",
    size: tuple[float, float] = (5.0, 4.0),
) -> tuple[Figure, list[Axes]]:
    """A figure and its axes, row by row, each of ``size`` inches, to pass to plots as ``ax=``."""
    if columns < 1 or rows < 1:
        raise ValueError(f"panels: needs at least 1 column and 1 row, but got {columns} and {rows}")
    with house_style():
        figure = Picture(figsize=(columns * size[0], rows * size[1]), dpi=120, layout="constrained")
        axes = list(figure.subplots(rows, columns, squeeze=False).flat)
        if title:
            room = int(figure.get_figwidth() * _LETTERS_AN_INCH * 0.9)
            figure.suptitle(wrapped(title, room), fontsize=14, **TEXT)
    return figure, axes


@contextmanager
def drawing(ax: Axes | None, title: str, size: tuple[float, float] = SIZE) -> Iterator[Axes]:
    """Draw in the house style, on ``ax`` or else on a new figure of ``size`` inches."""
    if ax is None:
        _, (ax,) = panels(1, size=size)
    with house_style():
        yield ax
        if title:
            ax.set_title(wrapped(title, int(inches(ax)[0] * _LETTERS_AN_INCH)), **TEXT)


def figure_of(ax: Axes) -> Figure:
    """The whole figure that ``ax`` is in."""
    return cast("Figure", ax.get_figure(root=True))


def inches(ax: Axes) -> tuple[float, float]:
    """Roughly the width and height that ``ax`` will have once its figure is laid out."""
    figure = figure_of(ax)
    across, up = ax.get_position(original=True).size * figure.get_size_inches()
    beside = [] if (key := ax.get_legend()) is None or key.get_frame_on() else [key.get_texts()]
    if isinstance(ax.yaxis.get_major_locator(), FixedLocator):
        beside.append(ax.get_yticklabels())
    names = sum(max((width(text.get_text()) for text in texts), default=0) for texts in beside)
    # Names use up the margins, which are about a quarter of the width, and then the axes' own room.
    return max(1.0, min(across, 1.29 * across - 0.6 - LETTER * names)), up


def name_axes(ax: Axes, x: str, y: str, *, grid: bool = True) -> None:
    """Say what each axis measures."""
    across, up = inches(ax)
    ax.set_xlabel(label(x, int(across * 11)), **TEXT)
    ax.set_ylabel(label(y, int(up * 12)), **TEXT)
    ax.grid(grid)


def count_along_x(ax: Axes) -> None:
    """Put the ticks of the x axis at whole numbers only."""
    ax.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    ax.xaxis.set_major_formatter(lambda value, _: number(value, 6))


def log_scale(ax: Axes, which: str) -> None:
    """Make axis "x" or "y" logarithmic, with ticks as Python would write them: 1e−6, 0.01, 100."""
    axis = ax.xaxis if which == "x" else ax.yaxis
    set_scale = ax.set_xscale if which == "x" else ax.set_yscale
    if not axis.get_data_interval()[1] > 0:  # nothing has a logarithm, so any range will do
        ax.set(**{f"{which}lim": (0.1, 10)})
    set_scale("log", nonpositive="mask" if which == "y" else "clip")  # bars start from 0
    ax.autoscale_view()
    low, high = sorted(axis.get_view_interval())
    if high < 5 * low:  # powers of ten alone would be too few
        axis.set_major_locator(MaxNLocator(4))
    elif high < 100 * low:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    elif which == "x":  # side by side, fewer numbers fit
        axis.set_major_locator(LogLocator(numticks=6))
    axis.set_major_formatter(lambda value, _: number(value))
    axis.set_minor_formatter(NullFormatter())


def legend(ax: Axes, entries: Sequence[tuple[Artist, str]], where: str = "best") -> None:
    """A key to the artists that have a name: where it hides least, "beside" them or "above"."""
    entries = [(artist, name) for artist, name in entries if name]
    if not entries:
        return
    if (earlier := ax.get_legend()) is not None:  # another plot was drawn on these axes
        pairs = zip(earlier.legend_handles, earlier.get_texts(), strict=True)
        entries = [(artist, text.get_text()) for artist, text in pairs if artist] + entries
    if len(entries) > _LEGEND_ENTRIES:
        rest = f"and {len(entries) - _LEGEND_ENTRIES + 1:,} more"
        entries = [*entries[: _LEGEND_ENTRIES - 1], (Line2D([], [], linestyle=""), rest)]
    beside = where == "beside" or len(entries) > 6
    place: dict[str, Any] = {"loc": "best"}
    if beside:
        place = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}
    elif where == "above":
        low, high = ax.get_ylim()
        ax.set_ylim(low, high + 0.15 * (high - low))
        place = {"loc": "upper center", "ncols": len(entries), "borderaxespad": 0}
    # The names go in afterwards, since matplotlib reads meaning into a leading underscore.
    key = ax.legend([artist for artist, _ in entries], [""] * len(entries), **place)
    for text, (_, name) in zip(key.get_texts(), entries, strict=True):
        text.set(text=label(name, 20 if beside else int(inches(ax)[0] * 9)), **TEXT)


def color_bar(ax: Axes, colored: ScalarMappable, name: str = "") -> None:
    """A key to the colours of an image or of points."""
    bar = figure_of(ax).colorbar(colored, cax=ax.inset_axes((1.03, 0, 0.035, 1)))
    bar.outline.set_visible(False)
    bar.set_label(label(name, 30), **TEXT)


def note(ax: Axes, *remarks: str) -> None:
    """Small print under the axes, which owns up to whatever was thinned or left out."""
    if said := list(dict.fromkeys(filter(None, remarks))):
        room = max(40, int(inches(ax)[0] * 13))
        ax.annotate(
            wrapped(("; " if len("; ".join(said)) <= room else "\n").join(said), room),
            (0.5, 0),
            xycoords=("axes fraction", ax.xaxis.label),
            xytext=(0, -5),
            textcoords="offset points",
            ha="center",
            va="top",
            color=GREY,
            fontsize=SMALL,
            **TEXT,
        )
