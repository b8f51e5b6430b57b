"""What the optimisers share: gathering a whole group of parameters for one update."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from numbers import Real
from typing import Any, ClassVar

from pyneuro.autograd import Tensor, enable_grad
from pyneuro.autograd.dtypes import DType, float64, int64
from pyneuro.autograd.factories import zeros
from pyneuro.autograd.memory import find_overlapping
from pyneuro.autograd.shapes import Shape
from pyneuro.backends import Array, Backend, observing
from pyneuro.backends.observer import current_observer
from pyneuro.backends.views import is_writable
from pyneuro.optim.optimizer import Group, Optimizer

_UNSUPPORTED = ("amsgrad", "maximize", "capturable", "differentiable")


class KernelOptimizer(Optimizer):
    """Gathers the arrays for a kernel, and keeps each parameter's state fit for it.

    The state is a count, ``"step"``, and some running averages shaped like the parameter.
    """

    _switch: ClassVar[str]
    """The name of the setting that the kernel takes as a flag."""

    def _averages(self, group: Group) -> tuple[str, ...]:
        """The names of the running averages that this group's settings call for."""
        raise NotImplementedError

    def _settings(self, group: Group) -> Sequence[float]:
        """The group's numbers, in the order in which the kernel takes them."""
        raise NotImplementedError

    def _update(
        self, backend: Backend, group: Group, settings: Array, columns: list[Sequence[Array]]
    ) -> None:
        """Call the kernel. ``columns`` are the parameters, gradients, counts and each average."""
        raise NotImplementedError

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Move each parameter that has a gradient. ``closure`` recomputes and returns the loss."""
        loss = None
        if closure is not None:
            with enable_grad():
                loss = closure()
        for group in self.param_groups:
            for params, grads in _split_into_calls(group["params"]):
                self._step_together(group, params, grads)
        if observer := current_observer.get():
            self._declare_parameters()
            observer.on_reliance([self.state, *self.state.values()], self._choices)
        return loss

    def _choices(self) -> list[object]:
        """The settings that decide which kernel call a step is. The numbers are not among them."""
        return [(self._averages(group), group[self._switch]) for group in self.param_groups]

    def _step_together(self, group: Group, params: list[Tensor], grads: list[Tensor]) -> None:
        """Step parameters of one backend and dtype, which do not overlap in memory."""
        backend, dtype, averages = params[0]._backend, params[0].dtype, self._averages(group)
        rows = []
        indirect = []  # parameters that the kernel cannot write, each with a copy that it can
        for param, grad in zip(params, grads, strict=True):
            values = param._array
            if not (values.flags.c_contiguous and is_writable(values)):
                indirect.append((param, param.detach().clone()))
                values = indirect[-1][1]._array
            shape = values.shape
            if not _fits(grad, backend, dtype, shape):
                self._check_shape("gradient", grad, param)
                grad = grad.detach().to(param).contiguous()
            rows.append([values, grad._array, *self._state_arrays(param, averages, dtype, shape)])
            param._version.count += 1

        settings = backend.live(lambda: self._settings(group), float64)
        self._update(backend, group, settings, list(zip(*rows, strict=True)))
        for param, stepped in indirect:
            param.detach().copy_(stepped)

    def _state_arrays(
        self, param: Tensor, averages: tuple[str, ...], dtype: DType, shape: Shape
    ) -> list[Array]:
        """The count and then the averages, made or moved first if need be."""
        state, backend = self.state[param], param._backend
        count = state.get("step")
        if count is not None and count._backend is backend and count._array.dtype == int64:
            arrays = [count._array]
            for name in averages:
                average = state.get(name)
                if average is None or not _fits(average, backend, dtype, shape):
                    break
                arrays.append(average._array)
            else:
                return arrays
        with observing(None):  # set-up happens once: a recorded step must not repeat it
            self._prepare_state(param, state, averages)
        return [state[name]._array for name in ("step", *averages)]

    def _prepare_state(
        self, param: Tensor, state: dict[str, Any], averages: tuple[str, ...]
    ) -> None:
        """Start the state at zero, or let it follow a parameter that has moved."""
        if any(state.get(name) is None for name in ("step", *averages)):
            state["step"] = zeros((), dtype=int64, device=param.device)
            for name in averages:
                state[name] = zeros(param.shape, dtype=param.dtype, device=param.device)
        state["step"] = state["step"].to(param.device, int64)
        for name in averages:
            self._check_shape(name, state[name], param)
            state[name] = state[name].to(param).contiguous()

    def _loaded_state(self, param: Tensor, saved: Mapping[str, Any]) -> dict[str, Any]:
        state = super()._loaded_state(param, {k: v for k, v in saved.items() if k != "step"})
        for name, average in state.items():
            if average is not None:
                self._check_shape(name, average, param)
        # PyTorch's Adam counts in a float. Its SGD keeps no count, but has state only after a step.
        state["step"] = zeros((), dtype=int64, device=param.device)
        state["step"].fill_(int(saved.get("step", 1)))
        return state

    def _check_shape(self, name: str, other: Tensor, param: Tensor) -> None:
        if other.shape != param.shape:
            raise ValueError(
                f"{type(self).__name__}: a parameter has shape {param.shape}, "
                f"but its {name} has shape {other.shape}"
            )

    def _check_group(self, group: Group) -> None:
        for option in _UNSUPPORTED:
            if group.get(option):
                raise ValueError(f"{type(self).__name__}: {option}=True is not supported")

    def _check_not_negative(self, group: Group, *names: str) -> None:
        for name in names:
            if not (isinstance(group[name], Real) and group[name] >= 0):
                raise ValueError(
                    f"{type(self).__name__}: {name} must be a number that is not negative, "
                    f"but got {group[name]!r}"
                )


def _split_into_calls(all_params: list[Tensor]) -> Iterator[tuple[list[Tensor], list[Tensor]]]:
    """Yield the parameters and gradients of each kernel call: usually one call for them all.

    A kernel updates its parameters concurrently, so one that overlaps another parameter or a
    gradient gets a call of its own. Those calls are in order, and each sees the earlier updates.
    """
    params, grads = [], []
    for param in all_params:
        if (grad := param.grad) is not None:
            params.append(param)
            grads.append(grad)
    overlapping = find_overlapping(params + grads)
    if not overlapping and len({(p._backend, p._array.dtype) for p in params}) == 1:
        yield params, grads
        return
    calls: dict[tuple[Backend, DType], tuple[list[Tensor], list[Tensor]]] = {}
    for index, (param, grad) in enumerate(zip(params, grads, strict=True)):
        if index in overlapping or len(params) + index in overlapping:
            yield [param], [grad.detach().clone() if find_overlapping([param, grad]) else grad]
        else:
            call = calls.setdefault((param._backend, param.dtype), ([], []))
            call[0].append(param)
            call[1].append(grad)
    yield from calls.values()


def _fits(other: Tensor, backend: Backend, dtype: DType, shape: Shape) -> bool:
    """Whether a kernel can read ``other`` beside a contiguous parameter with these properties."""
    array = other._array
    return (
        other._backend is backend
        and (array.dtype is dtype or array.dtype == dtype)  # the first test is much faster
        and array.shape == shape
        and array.flags.c_contiguous
    )
