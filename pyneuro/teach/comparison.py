"""``compare``: run one function on each backend, and see how well they agree and how fast."""

import copy
import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyneuro.autograd import Tensor, grad
from pyneuro.autograd.capture.pytree import is_branch, walk
from pyneuro.autograd.factories import tensor
from pyneuro.autograd.generator import get_rng_state, set_rng_state
from pyneuro.backends import Array, available_backends, find_backend, use_backend
from pyneuro.nn import Module

DEFINITION = "python"
TOLERANCE = 1e-4
"""Backends agree if no entry differs by more than this, relative to its result's largest."""

_SECONDS_OF_TIMING = 0.1
_MOST_TIMINGS = 20
_TOO_SLOW_TO_REPEAT = 1.0  # seconds


@dataclass(frozen=True, repr=False)
class Comparison:
    """Print it for the table. Each dictionary has an entry for each backend."""

    reference: str
    """The backend that the others are measured against: the definitions, unless left out."""
    differences: dict[str, float]
    """The largest difference in any result or gradient. It is ∞ if only one side is NaN."""
    seconds: dict[str, float]
    """The quickest of several runs."""
    agree: bool
    """Whether every difference is as small as rounding."""
    gradients: int
    """How many gradients were compared. With any, the times include the backward pass."""
    nans: int
    """How many of the reference's numbers are NaN."""

    def _rows(self) -> list[tuple[str, str, str, str]]:
        rows = [("backend", "largest difference", "time", "speed")]
        for name, seconds in self.seconds.items():
            difference = (
                "(reference)" if name == self.reference else f"{self.differences[name]:.2g}"
            )
            speed = self.seconds[self.reference] / seconds
            rows.append((name, difference, _duration(seconds), f"{speed:,.1f}×"))
        return rows

    def _notes(self) -> Iterator[str]:
        if self.gradients:
            yield "This covers the forward and the backward pass."
        if self.nans:
            yield f"NaN appears on {self.reference}; pn.autograd.detect_anomaly() finds its source."
        if not self.agree:
            yield "The backends disagree by more than rounding."
        elif len(self.seconds) > 1:
            yield "The backends agree, to within rounding."

    def __repr__(self) -> str:
        table = [f"{a:<8}{b:>19}{c:>11}{d:>12}" for a, b, c, d in self._rows()]
        return "\n".join([*table, *self._notes()])


def _duration(seconds: float) -> str:
    if seconds < 1e-3:
        return f"{seconds * 1e6:.1f} µs"
    return f"{seconds * 1e3:.1f} ms" if seconds < 1 else f"{seconds:.2f} s"


def compare(
    function: Callable[..., Any], *inputs: Any, backends: Sequence[str] | None = None
) -> Comparison:
    """Call ``function(*inputs)`` on each backend, and compare the results and the times.

    Tensors and modules are copied to each backend, whether they are inputs or ``function`` itself.
    If any requires a gradient, the gradients are compared too. Every run gets the same random
    numbers. For sizes that ``python`` would take minutes on, leave it out of ``backends``.
    """
    if not callable(function):
        raise TypeError("compare: the function comes first, as in compare(pn.matmul, a, b)")
    names = _chosen(backends)
    state = get_rng_state()
    results, seconds = {}, {}
    try:
        for name in names:
            with use_backend(name):
                results[name] = _Run(function, inputs, name, state)
                seconds[name] = _quickest(results[name], function, inputs, state)
    finally:
        set_rng_state(state)

    reference = results[names[0]]
    gaps = {name: _gaps(reference.values, run.values) for name, run in results.items()}
    return Comparison(
        names[0],
        {name: max(gap for gap, _ in found) for name, found in gaps.items()},
        seconds,
        all(gap <= TOLERANCE * scale for found in gaps.values() for gap, scale in found),
        reference.gradients,
        sum(int(np.isnan(values).sum()) for values in reference.values),
    )


def _chosen(backends: Sequence[str] | None) -> list[str]:
    """The backends' names, with the reference first."""
    asked = available_backends() if backends is None else backends
    asked = [asked] if isinstance(asked, str) else asked
    names = dict.fromkeys(find_backend(name).name for name in asked)
    if not names:
        raise ValueError(f"compare: backends is empty; choose from {available_backends()}")
    return sorted(names, key=lambda name: name != DEFINITION)


class _Run:
    """One timed call on fresh copies, since the function may change what it is given."""

    def __init__(
        self, function: Callable[..., Any], inputs: tuple[Any, ...], backend: str, state: Tensor
    ) -> None:
        self.backend = backend
        function, inputs, leaves = _copied(function, inputs, backend)
        set_rng_state(state)
        start = _clock()
        outputs = self._outputs(function, inputs)
        self.seconds = _clock() - start

        grads = [leaf.grad for leaf in leaves]  # the function may have called backward itself
        ends = [x for x in outputs if isinstance(x, Tensor) and x.requires_grad]
        if leaves and ends and all(g is None for g in grads):
            seeds = [_seed(end) for end in ends]
            start = _clock()
            grads = list(grad(ends, leaves, seeds, allow_unused=True))
            self.seconds += _clock() - start
        found = [g for g in grads if g is not None]
        self.gradients = len(found)
        self.values = [_on_host(x) for x in (*outputs, *found)]
        if not self.values:
            raise TypeError("compare: the function returned nothing to compare; return a tensor")

    def _outputs(self, function: Callable[..., Any], inputs: tuple[Any, ...]) -> list[Any]:
        advice = (
            "compare can move only what it is given. Pass every tensor and module as an input, "
            "as in compare(lambda model, x: model(x), model, x)"
        )
        try:
            result = function(*inputs)
        except RuntimeError as error:
            if "backend" in str(error):
                error.add_note(advice)
            raise
        outputs = [x for x in walk(result) if x is not None and not is_branch(x)]
        for x in outputs:
            if isinstance(x, Tensor) and x.backend != self.backend:
                raise ValueError(f"compare: the run on {self.backend} used {x.backend}. {advice}")
        return outputs


def _copied(
    function: Callable[..., Any], inputs: tuple[Any, ...], backend: str
) -> tuple[Callable[..., Any], tuple[Any, ...], list[Tensor]]:
    """The function and its inputs on a backend, and those of their tensors that want gradients."""
    owner = getattr(function, "__self__", function)  # model.features belongs to model
    movable = [owner, *walk(inputs)]
    copies: dict[int, Any] = {}  # deepcopy takes these for copies that it has made already
    leaves = []
    for item in movable:
        for original in item.parameters() if isinstance(item, Module) else [item]:
            if isinstance(original, Tensor) and id(original) not in copies:
                moved = original.detach().to(backend, copy=True)
                twin = copy.deepcopy(original) if original.is_leaf else moved.detach()
                twin.grad, twin.data = None, moved
                copies[id(original)] = twin.requires_grad_(original.requires_grad)
                leaves += [twin] if twin.requires_grad else []
    for item in movable:
        if isinstance(item, Module):
            copy.deepcopy(item, copies).to(backend)  # for its buffers
    if isinstance(owner, Module | Tensor):
        function = copy.deepcopy(function, copies)
    return function, copy.deepcopy(inputs, copies), leaves


def _seed(output: Tensor) -> Tensor:
    """An uneven gradient to send back. Under all ones, a softmax would pass on only zeros."""
    values = np.cos(np.arange(output.numel())).reshape(output.shape)
    return tensor(values, dtype=output.dtype)


def _clock() -> float:
    find_backend().synchronize()  # a GPU works in the background
    return time.perf_counter()


def _on_host(value: Any) -> Array:
    values = value.detach().numpy(force=True) if isinstance(value, Tensor) else np.asarray(value)
    if values.dtype.kind not in "biuf":
        raise TypeError(
            f"compare: cannot compare a result of type {type(value).__name__}; "
            "return tensors or numbers, alone or in tuples, lists and dicts"
        )
    return values.astype(np.float64)


def _quickest(
    warm_up: _Run, function: Callable[..., Any], inputs: tuple[Any, ...], state: Tensor
) -> float:
    if warm_up.backend == DEFINITION and warm_up.seconds > _TOO_SLOW_TO_REPEAT:
        return warm_up.seconds  # plain loops have nothing to compile or to warm up
    times: list[float] = []
    deadline = time.perf_counter() + _SECONDS_OF_TIMING
    while not times or (len(times) < _MOST_TIMINGS and time.perf_counter() < deadline):
        times.append(_Run(function, inputs, warm_up.backend, state).seconds)
    return min(times)


def _gaps(expected: list[Array], actual: list[Array]) -> list[tuple[float, float]]:
    """For each result, its largest difference and the size against which to judge that."""
    if [x.shape for x in expected] != [x.shape for x in actual]:
        return [(math.inf, 1.0)]
    gaps = []
    for a, b in zip(expected, actual, strict=True):
        differ = (a != b) & ~(np.isnan(a) & np.isnan(b))
        gap = float(np.abs(a[differ] - b[differ]).max(initial=0))
        scale = float(np.abs(a[np.isfinite(a)]).max(initial=1))
        gaps.append((math.inf if math.isnan(gap) else gap, scale))
    return gaps
