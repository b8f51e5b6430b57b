"""Stochastic gradient descent."""

from collections.abc import Sequence

from pyneuro.backends import Array, Backend, run
from pyneuro.optim.optimizer import Group, Params
from pyneuro.optim.stepping import KernelOptimizer


class SGD(KernelOptimizer):
    """Step downhill, with a velocity v if ``momentum`` μ is not 0.

        g ← g + weight_decay · θ
        v ← μ v + (1 − dampening) g   on the first step, v ← g
        θ ← θ − lr · v                with ``nesterov``, θ ← θ − lr · (g + μ v)

    ``foreach`` and ``fused`` change nothing: a step is always one kernel call for each group.
    """

    _switch = "nesterov"

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
        *,
        foreach: bool | None = None,
        fused: bool | None = None,
    ) -> None:
        defaults = {
            "lr": lr,
            "momentum": momentum,
            "dampening": dampening,
            "weight_decay": weight_decay,
            "nesterov": nesterov,
        }
        super().__init__(params, defaults)

    def _check_group(self, group: Group) -> None:
        super()._check_group(group)
        self._check_not_negative(group, "lr", "momentum", "weight_decay")
        if group["nesterov"] and (group["momentum"] == 0 or group["dampening"] != 0):
            raise ValueError("SGD: nesterov needs a momentum above 0 and a dampening of 0")

    def _averages(self, group: Group) -> tuple[str, ...]:
        return ("momentum_buffer",) if group["momentum"] else ()

    def _settings(self, group: Group) -> Sequence[float]:
        return group["lr"], group["momentum"], group["dampening"], group["weight_decay"]

    def _update(
        self, backend: Backend, group: Group, settings: Array, columns: list[Sequence[Array]]
    ) -> None:
        params, grads, steps, *averages = columns
        velocities = averages[0] if averages else None
        run(backend.kernels.sgd_step, params, grads, velocities, steps, settings, group["nesterov"])
