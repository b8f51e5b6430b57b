"""Pictures of tensors, functions and models. Each is a matplotlib figure that needs no screen."""

from pyneuro.plots.attention import plot_attention, plot_mask
from pyneuro.plots.bars import plot_bars, plot_histogram
from pyneuro.plots.beams import plot_beam_tree
from pyneuro.plots.boundaries import plot_boundary
from pyneuro.plots.canvas import panels
from pyneuro.plots.coefficients import plot_coefficients
from pyneuro.plots.curves import plot_descent, plot_fit, plot_functions, plot_series
from pyneuro.plots.gradients import plot_gradient_norms
from pyneuro.plots.graphs import plot_graph
from pyneuro.plots.losses import plot_losses
from pyneuro.plots.matrices import plot_matrix
from pyneuro.plots.networks import plot_network
from pyneuro.plots.plane import plot_contours, plot_norms, plot_vectors
from pyneuro.plots.points import plot_codes
from pyneuro.plots.positions import plot_positions
from pyneuro.plots.predictions import plot_confusion, plot_forecast, plot_residuals

__all__ = [
    "panels",
    "plot_attention",
    "plot_bars",
    "plot_beam_tree",
    "plot_boundary",
    "plot_codes",
    "plot_coefficients",
    "plot_confusion",
    "plot_contours",
    "plot_descent",
    "plot_fit",
    "plot_forecast",
    "plot_functions",
    "plot_gradient_norms",
    "plot_graph",
    "plot_histogram",
    "plot_losses",
    "plot_mask",
    "plot_matrix",
    "plot_network",
    "plot_norms",
    "plot_positions",
    "plot_residuals",
    "plot_series",
    "plot_vectors",
]
