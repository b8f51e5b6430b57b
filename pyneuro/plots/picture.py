"""The figure that plots return. This module imports matplotlib, so it is imported on first use."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
lazy from matplotlib import pyplot

from pyneuro.plots.style import SETTINGS, japanese_font

fontManager.addfont(japanese_font())


@contextmanager
def house_style() -> Iterator[None]:
    """Our settings, for the length of the block only."""
    with matplotlib.rc_context(SETTINGS), warnings.catch_warnings():
        # A PNG shows such a character as a box, which says as much as a warning for each would.
        warnings.filterwarnings("ignore", r"Glyph \d+ [\s\S]* missing from")
        yield


class Picture(Figure):
    """A matplotlib figure that keeps the house style, and shows itself without pyplot's help."""

    def draw(self, renderer: RendererBase) -> None:
        with house_style():  # ticks are made as late as this
            super().draw(renderer)

    def get_tightbbox(self, *args: Any, **kwargs: Any) -> Any:
        with house_style():
            return super().get_tightbbox(*args, **kwargs)

    def show(self, warn: bool = True) -> None:
        """Open a window, and wait until it is closed. In a notebook, draw below the cell."""
        pyplot.figure(self)
        with warnings.catch_warnings():
            if not warn:
                warnings.filterwarnings("ignore", ".* is non-interactive")
            pyplot.show(block=True)
        pyplot.close(self)

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        """What Jupyter displays: twice the pixels that it takes up, to be sharp on any screen."""
        png = io.BytesIO()
        self.savefig(png, format="png", dpi=200)
        return png.getvalue(), {"width": round(100 * self.get_figwidth())}
