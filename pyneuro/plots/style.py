"""The house style: large type, and colours that colour-blind readers can tell apart."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

# Okabe and Ito's palette, with a darker yellow that shows on a projector.
COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333", "#a39a1c")
BLUE, ORANGE, GREEN = COLORS[:3]
MARKERS = "os^DvPX*"  # so that colour is never the only clue
INK, GREY, PALE = "#1f2328", "#656d76", "#e3e6ea"
MISSING = "#c4c8cd"  # for NaN, and for whatever is masked or set aside
AMOUNTS, SIGNED = "Blues", "RdBu"  # colour maps. Everywhere, blue is positive.

SIZE = (6.4, 4.0)  # inches
SMALL = 10  # points, for notes and for the numbers in a matrix
LETTER, LINE = 0.09, 0.19  # the inches that a tick label takes for a letter, and for a line
FONTS = ["DejaVu Sans", "IPAexGothic"]  # each character comes from the first font that has it

TEXT: dict[str, Any] = {"fontfamily": FONTS, "parse_math": False, "usetex": False}
"""The properties of any text that a user chose: "$x$" in a name is no formula."""

SETTINGS: dict[Any, Any] = {
    "font.family": FONTS,
    "font.size": 12,
    "text.color": INK,
    "text.usetex": False,
    "figure.facecolor": "white",
    "figure.constrained_layout.w_pad": 0.08,
    "figure.constrained_layout.h_pad": 0.06,
    "axes.facecolor": "white",
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.grid": False,
    "axes.titlesize": 13,
    "axes.titley": 1.0,  # a fixed height spares each drawing a search for the best one
    "axes.titlepad": 9,
    "axes.formatter.useoffset": False,
    "grid.color": PALE,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "xtick.labelsize": 11,
    "ytick.labelsize": 11,
    "lines.linewidth": 2.2,
    "lines.markersize": 5.5,
    "legend.fontsize": 11,
    "legend.edgecolor": "none",
    "legend.framealpha": 0.85,
}


def color(index: int) -> str:
    """The colour of series ``index``."""
    return COLORS[index % len(COLORS)]


def line_style(index: int) -> dict[str, Any]:
    """The colour of line ``index``, and dashes for when the colours have run out."""
    dashes = ("-", "--", ":", "-.")
    return {"color": color(index), "linestyle": dashes[index // len(COLORS) % len(dashes)]}


def japanese_font() -> Path:
    """The font file in matplotlib-fontja. Importing that package would restyle the user's plots."""
    package = find_spec("matplotlib_fontja")
    if package is None or package.origin is None:
        raise ModuleNotFoundError("plots need their font: pip install matplotlib-fontja")
    return Path(package.origin).parent / "fonts" / "ipaexg.ttf"
