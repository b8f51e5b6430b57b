"""Adam (Kingma and Ba, 2015) and AdamW (Loshchilov and Hutter, 2019)."""

from collections.abc import Mapping, Sequence
from typing import Any

from pyneuro.backends import Array, Backend, run
from pyneuro.optim.optimizer import Group, Params
from pyneuro.optim.stepping import KernelOptimizer


class Adam(KernelOptimizer):
    """Give each entry a step of its own size, from running averages of g and g².

        g ← g + weight_decay · θ
        m ← β₁ m + (1 − β₁) g     m̂ = m / (1 − β₁ᵗ)
        v ← β₂ v + (1 − β₂) g²    v̂ = v / (1 − β₂ᵗ)
        θ ← θ − lr · m̂ / (√v̂ + ε)

    m and v start at 0, which the divisions correct for. ``foreach`` and ``fused`` change nothing:
    a step is always one kernel call for each group.
    """

    _switch = "decoupled_weight_decay"

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
        *,
        foreach: bool | None = None,
        fused: bool | None = None,
        decoupled_weight_decay: bool = False,
    ) -> None:
        defaults = {
            "lr": lr,
            "betas": betas,
            "eps": eps,
            "weight_decay": weight_decay,
            "amsgrad": amsgrad,
            "decoupled_weight_decay": decoupled_weight_decay,
        }
        super().__init__(params, defaults)

    def _check_group(self, group: Group) -> None:
        super()._check_group(group)
        self._check_not_negative(group, "lr", "eps", "weight_decay")
        betas = group["betas"]
        if not (isinstance(betas, Sequence) and len(betas) == 2 and all(0 <= b < 1 for b in betas)):
            raise ValueError(
                f"{type(self).__name__}: betas must be two numbers in [0, 1), but got {betas!r}"
            )

    def _averages(self, group: Group) -> tuple[str, ...]:
        return "exp_avg", "exp_avg_sq"

    def _settings(self, group: Group) -> Sequence[float]:
        return group["lr"], *group["betas"], group["eps"], group["weight_decay"]

    def _update(
        self, backend: Backend, group: Group, settings: Array, columns: list[Sequence[Array]]
    ) -> None:
        params, grads, steps, means, squares = columns
        decoupled = group["decoupled_weight_decay"]
        run(backend.kernels.adam_step, params, grads, means, squares, steps, settings, decoupled)


class AdamW(Adam):
    """Adam, with the decay kept out of the averages: θ ← (1 − lr · weight_decay) θ comes first.

    In Adam the decay is part of g, so dividing by √v̂ weakens it where gradients are large.
    """

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
        *,
        foreach: bool | None = None,
        fused: bool | None = None,
    ) -> None:
        super().__init__(params, lr, betas, eps, weight_decay, amsgrad, decoupled_weight_decay=True)

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Take a saved state, and stay AdamW even if that state is Adam's."""
        super().load_state_dict(state_dict)
        for group in self.param_groups:
            group["decoupled_weight_decay"] = True
