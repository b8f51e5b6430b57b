"""How the convex models find their one best set of weights. All of it works in float64."""

from pyneuro.models.fitting.convex import ConvergenceWarning, ConvexModel, Fit

__all__ = ["ConvergenceWarning", "ConvexModel", "Fit"]
