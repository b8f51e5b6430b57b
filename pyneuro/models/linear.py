"""Linear regression, by least squares."""

from typing import Unpack

from pyneuro.models.ridge import Ridge
from pyneuro.nn.layer import Placement


class LinearRegression(Ridge):
    """ŷ = w·x + b, from rows (N, F) to predictions (N,). ``fit`` minimises Σ (y − ŷ)².

    That is ridge regression with no penalty. Where columns repeat one another or outnumber the
    rows, many w are equally good, and ``fit`` gives the shortest.
    """

    def __init__(self, features: int, **placement: Unpack[Placement]) -> None:
        super().__init__(features, alpha=0.0, **placement)
