"""Boxes joined by arrows, which is how graphs and trees are drawn."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

lazy from matplotlib.axes import Axes
lazy from matplotlib.patches import FancyArrowPatch, FancyBboxPatch
lazy from matplotlib.path import Path

from pyneuro.plots.canvas import drawing, inches
from pyneuro.plots.labels import width
from pyneuro.plots.style import GREY, INK, LETTER, LINE, TEXT

type Point = tuple[float, float]

_FONT = 11  # points
_NO_TICKS = 1.1  # axes grow by about this much into the room that ticks would have taken


def box_size(lines: Sequence[str]) -> Point:
    """The inches that a box around ``lines`` takes."""
    return 0.26 + 1.05 * LETTER * max(map(width, lines)), 0.16 + LINE * len(lines)


class Diagram:
    """A sheet measured in inches, with y running down. ``scale`` shrinks type to fit its axes."""

    # Not a dataclass, which would evaluate the annotation Axes and so import matplotlib.
    def __init__(self, ax: Axes, scale: float) -> None:
        self.ax = ax
        self.scale = scale

    def write(self, place: Point, text: str, size: float = _FONT, **style: Any) -> None:
        """Put ``text`` with its centre at ``place``."""
        look: dict[str, Any] = {"ha": "center", "va": "center", "color": INK, "zorder": 4}
        look["in_layout"] = False  # it is inside the axes, and measuring it would take time
        self.ax.text(*place, text, fontsize=size * self.scale, **(look | TEXT | style))

    def box(
        self, centre: Point, size: Point, lines: Sequence[str], fill: str, edge: str, ink: str = INK
    ) -> None:
        """A rounded box with a heading, and smaller lines under it."""
        (x, y), (across, down) = centre, size
        corner = x - across / 2, y - down / 2
        shape = "round,pad=0,rounding_size=0.08"
        self.ax.add_artist(
            FancyBboxPatch(corner, across, down, shape, fc=fill, ec=edge, lw=1.3, zorder=3)
        )
        for index, line in enumerate(lines):
            place = x, y + (index - (len(lines) - 1) / 2) * LINE
            self.write(place, line, _FONT - 1.5 if index else _FONT + 1, color=ink)

    def arrow(self, stops: Sequence[Point], sideways: bool = True, **style: Any) -> None:
        """A smooth arrow through ``stops``, which leaves each one level, or else straight down."""
        controls = [stops[0]]
        for (x0, y0), (x1, y1) in pairwise(stops):
            x, y = (x0 + x1) / 2, (y0 + y1) / 2
            controls += [(x, y0), (x, y1), (x1, y1)] if sideways else [(x0, y), (x1, y), (x1, y1)]
        path = Path(controls, [Path.MOVETO] + [Path.CURVE4] * (len(controls) - 1))
        look: dict[str, Any] = {"arrowstyle": "->", "color": GREY, "linewidth": 1.3, "zorder": 2}
        look["mutation_scale"] = 12 * self.scale
        self.ax.add_artist(FancyArrowPatch(path=path, **(look | style)))


@contextmanager
def diagram(ax: Axes | None, title: str, across: float, down: float) -> Iterator[Diagram]:
    """A sheet of ``across`` by ``down`` inches: full size on a new figure, or fitted to ``ax``."""
    scale = 1.0
    if ax is not None:
        wide, tall = inches(ax)
        scale = min(1.0, _NO_TICKS * wide / across, _NO_TICKS * tall / down)
    size = max(across + 0.3, 5.0), down + (1.0 if title else 0.6)
    with drawing(ax, title, size) as ax:
        ax.set(xlim=(-0.05, across + 0.05), ylim=(down + 0.05, -0.05), xticks=[], yticks=[])
        ax.set(aspect="equal", frame_on=False)
        yield Diagram(ax, scale)
