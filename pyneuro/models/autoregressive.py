"""An autoregressive forecaster: a linear regression of a series on its own past."""

from typing import Unpack

from pyneuro.autograd import Tensor, no_grad, ops
from pyneuro.autograd.checks import backend_of
from pyneuro.models.fitting import Fit
from pyneuro.models.ridge import Ridge
from pyneuro.nn import Module
from pyneuro.nn.checks import check_sizes
from pyneuro.nn.layer import Placement


class Autoregressive(Module):
    """ŷ_t = b + w_1 y_{t−1} + … + w_p y_{t−p}, where p is ``lags``."""

    def __init__(self, lags: int, alpha: float = 0.0, **placement: Unpack[Placement]) -> None:
        super().__init__()
        if lags < 1:
            raise ValueError(f"Autoregressive: lags is {lags}; give 1 or more")
        self.lags = lags
        self.regression = Ridge(lags, alpha, **placement)

    def forward(self, past: Tensor) -> Tensor:
        """Windows (N, lags), the latest value first, to the value (N,) that follows each."""
        following: Tensor = self.regression(past)
        return following

    def examples(self, series: Tensor) -> tuple[Tensor, Tensor]:
        """Every window of a series (T,), as (T − lags, lags), and the value that follows each."""
        self._check(series, self.lags + 1)
        past = [series[self.lags - lag : -lag] for lag in range(1, self.lags + 1)]
        return ops.stack(past, dim=1), series[self.lags :]

    def fit(self, series: Tensor) -> Fit:
        """Minimise the squared error of forecasting one step ahead, plus α ‖w‖²."""
        return self.regression.fit(*self.examples(series))

    def forecast(self, series: Tensor, steps: int) -> Tensor:
        """The ``steps`` values after the series. Each forecast is the next one's latest value."""
        self._check(series, self.lags)
        check_sizes("Autoregressive.forecast", 0, steps=steps)
        with no_grad():
            window = series[-self.lags :].flip(0).to(dtype=self.regression.weight.dtype)
            future = window.new_empty(steps)
            for step in range(steps):
                following = self(window[None])  # (1,)
                future[step] = following[0]
                window = ops.cat([following, window[:-1]])
        return future

    def _check(self, series: Tensor, needed: int) -> None:
        backend_of("Autoregressive", series)
        if series.ndim != 1 or len(series) < needed:
            raise ValueError(
                f"Autoregressive: got a series of shape {series.shape}; "
                f"with {self.lags} lags, give one of shape (time,) with {needed} values or more"
            )
