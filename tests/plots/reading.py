"""Reading back what a figure shows."""

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text


def drawn(figure):
    FigureCanvasAgg(figure).draw()
    return figure


def texts(figure):
    return [text.get_text() for text in figure.findobj(Text) if text.get_text()]


def says(figure, words):
    return any(words in text.replace("\n", " ") for text in texts(figure))


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def ticks(axis):
    return [text.get_text() for text in axis.get_ticklabels()]


def cells(ax):
    return np.ma.filled(ax.images[0].get_array(), np.nan)


def bar_lengths(ax):
    return [bar.get_width() for bar in ax.patches]
