"""Adam's forerunners, which scale each weight's step by the size of its past gradients.

They have no kernel of their own, so each is written out in element-wise ones. In all of them,
``weight_decay`` first adds that multiple of θ to g, and ``foreach`` changes nothing.
"""

from collections.abc import Sequence
from typing import Any, ClassVar

from pyneuro.autograd import Tensor, raw
from pyneuro.backends import Array, Backend, Binary, Unary, run
from pyneuro.backends.contract import Operand
from pyneuro.optim.optimizer import Group, Params
from pyneuro.optim.stepping import KernelOptimizer

type Arrays = dict[str, Array]


def _in_place(backend: Backend, op: Binary, target: Array, other: Operand) -> Array:
    """target ← op(target, other)."""
    run(backend.kernels.binary, op, target, other, target)
    return target


def _blend(backend: Backend, average: Array, keep: Array, addition: Array) -> Array:
    """average ← keep · average + addition."""
    _in_place(backend, Binary.MUL, average, keep)
    return _in_place(backend, Binary.ADD, average, addition)


def _blend_square(backend: Backend, average: Array, keep: Array, share: Array, x: Array) -> Array:
    """average ← keep · average + share · x²."""
    addition = _in_place(backend, Binary.MUL, raw.mul(backend, x, share), x)
    return _blend(backend, average, keep, addition)


def _root_plus(backend: Backend, squares: Array, eps: Array) -> Array:
    """√squares + ε."""
    return _in_place(backend, Binary.ADD, raw.unary(backend, Unary.SQRT, squares), eps)


class _AdaptiveOptimizer(KernelOptimizer):
    """Steps one parameter at a time. The settings are arrays, so a captured step follows them."""

    _numbers: ClassVar[tuple[str, ...]]
    """The settings that ``_direction`` reads."""
    _decay_rate: ClassVar[str | None] = None
    """The one of them whose complement it reads as ``"share"``, worked out before rounding."""

    def _direction(self, backend: Backend, grad: Array, state: Arrays, settings: Arrays) -> Array:
        """Update the running averages, and give d for θ ← θ − lr · d."""
        raise NotImplementedError

    def _check_group(self, group: Group) -> None:
        super()._check_group(group)
        self._check_not_negative(group, "lr", "weight_decay", *self._numbers)

    def _choices(self) -> list[object]:
        return [(self._averages(group), group["weight_decay"] == 0) for group in self.param_groups]

    def _settings(self, group: Group) -> Sequence[float]:
        share = 1 - group[self._decay_rate] if self._decay_rate else 1
        return share, *(group[name] for name in ("lr", "weight_decay", *self._numbers))

    def _update(
        self, backend: Backend, group: Group, settings: Array, columns: list[Sequence[Array]]
    ) -> None:
        numbers = raw.cast(backend, settings, columns[0][0].dtype)
        names = "share", "lr", "weight_decay", *self._numbers
        named = {name: numbers[position, ...] for position, name in enumerate(names)}
        keys = "step", *self._averages(group)
        for param, grad, *arrays in zip(*columns, strict=True):
            state = dict(zip(keys, arrays, strict=True))
            if group["weight_decay"]:
                grad = raw.add(backend, grad, raw.mul(backend, param, named["weight_decay"]))
            direction = self._direction(backend, grad, state, named)
            _in_place(backend, Binary.SUB, param, raw.mul(backend, direction, named["lr"]))
            _in_place(backend, Binary.ADD, state["step"], 1)


class Adagrad(_AdaptiveOptimizer):
    """s ← s + g², and θ ← θ − lr / (1 + t · lr_decay) · g / (√s + ε), after t earlier steps."""

    _numbers = ("lr_decay", "eps")

    def __init__(
        self,
        params: Params,
        lr: float = 1e-2,
        lr_decay: float = 0,
        weight_decay: float = 0,
        initial_accumulator_value: float = 0,
        eps: float = 1e-10,
        foreach: bool | None = None,
    ) -> None:
        defaults = {
            "lr": lr,
            "lr_decay": lr_decay,
            "eps": eps,
            "weight_decay": weight_decay,
            "initial_accumulator_value": initial_accumulator_value,
        }
        self._check_not_negative(defaults, "initial_accumulator_value")
        super().__init__(params, defaults)

    def _averages(self, group: Group) -> tuple[str, ...]:
        return ("sum",)

    def _prepare_state(
        self, param: Tensor, state: dict[str, Any], averages: tuple[str, ...]
    ) -> None:
        is_new = state.get("sum") is None
        super()._prepare_state(param, state, averages)
        if is_new:
            state["sum"].fill_(self.defaults["initial_accumulator_value"])

    def _direction(self, backend: Backend, grad: Array, state: Arrays, settings: Arrays) -> Array:
        squares = _in_place(backend, Binary.ADD, state["sum"], raw.mul(backend, grad, grad))
        slowing = raw.add(backend, raw.mul(backend, settings["lr_decay"], state["step"]), 1.0)
        size = _root_plus(backend, squares, settings["eps"])
        return raw.div(backend, grad, _in_place(backend, Binary.MUL, size, slowing))


class RMSprop(_AdaptiveOptimizer):
    """s ← α s + (1 − α) g², and θ ← θ − lr · g / (√s + ε).

    ``centered`` takes the square of g's running mean from s. With ``momentum`` μ, the step is a
    velocity v ← μ v + g / (√s + ε).
    """

    _numbers = ("alpha", "eps", "momentum")
    _decay_rate = "alpha"

    def __init__(
        self,
        params: Params,
        lr: float = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum: float = 0,
        centered: bool = False,
        *,
        foreach: bool | None = None,
    ) -> None:
        defaults = {"lr": lr, "momentum": momentum, "alpha": alpha, "eps": eps}
        super().__init__(params, {**defaults, "centered": centered, "weight_decay": weight_decay})

    def _averages(self, group: Group) -> tuple[str, ...]:
        optional = {"momentum_buffer": group["momentum"], "grad_avg": group["centered"]}
        return "square_avg", *(name for name, wanted in optional.items() if wanted)

    def _direction(self, backend: Backend, grad: Array, state: Arrays, settings: Arrays) -> Array:
        alpha, share = settings["alpha"], settings["share"]
        spread = _blend_square(backend, state["square_avg"], alpha, share, grad)
        if "grad_avg" in state:
            mean = _blend(backend, state["grad_avg"], alpha, raw.mul(backend, grad, share))
            spread = raw.sub(backend, spread, raw.mul(backend, mean, mean))
        direction = raw.div(backend, grad, _root_plus(backend, spread, settings["eps"]))
        if "momentum_buffer" in state:
            return _blend(backend, state["momentum_buffer"], settings["momentum"], direction)
        return direction


class Adadelta(_AdaptiveOptimizer):
    """θ ← θ − lr · d, with d = g √(u + ε) / √(s + ε).

    s and u are running averages of g² and d², which keep the fraction ρ of themselves at each step.
    """

    _numbers = ("rho", "eps")
    _decay_rate = "rho"

    def __init__(
        self,
        params: Params,
        lr: float = 1.0,
        rho: float = 0.9,
        eps: float = 1e-6,
        weight_decay: float = 0,
        foreach: bool | None = None,
    ) -> None:
        super().__init__(params, {"lr": lr, "rho": rho, "eps": eps, "weight_decay": weight_decay})

    def _check_group(self, group: Group) -> None:
        super()._check_group(group)
        if group["rho"] > 1:
            raise ValueError(f"Adadelta: rho must be between 0 and 1, but got {group['rho']}")

    def _averages(self, group: Group) -> tuple[str, ...]:
        return "square_avg", "acc_delta"

    def _direction(self, backend: Backend, grad: Array, state: Arrays, settings: Arrays) -> Array:
        rho, share, eps = settings["rho"], settings["share"], settings["eps"]
        squares = _blend_square(backend, state["square_avg"], rho, share, grad)
        ratio = raw.add(backend, state["acc_delta"], eps)
        _in_place(backend, Binary.DIV, ratio, raw.add(backend, squares, eps))
        direction = _in_place(backend, Binary.MUL, raw.unary(backend, Unary.SQRT, ratio), grad)
        _blend_square(backend, state["acc_delta"], rho, share, direction)
        return direction
