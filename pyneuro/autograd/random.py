"""Random tensors. One seed gives the same numbers on every backend."""

import math
from collections.abc import Sequence
from typing import Unpack

from pyneuro.autograd import raw
from pyneuro.autograd.checks import float_backend_of
from pyneuro.autograd.dtypes import float64, int64
from pyneuro.autograd.factories import Options, allocate, options_like
from pyneuro.autograd.generator import (
    Generator,
    default_generator,
    draw_key,
    get_rng_state,
    initial_seed,
    manual_seed,
    seed,
    set_rng_state,
)
from pyneuro.autograd.graph import is_tensor, standalone, wrap
from pyneuro.autograd.ops.casts import Value
from pyneuro.autograd.ops.inplace import copy_
from pyneuro.autograd.shapes import as_ints, broadcast_shapes
from pyneuro.backends import Array, Backend, Binary, Reduction, run
lazy from pyneuro.autograd.tensor import Tensor

__all__ = [
    "Generator",
    "bernoulli",
    "default_generator",
    "get_rng_state",
    "initial_seed",
    "manual_seed",
    "multinomial",
    "normal",
    "rand",
    "rand_like",
    "randint",
    "randint_like",
    "randn",
    "randn_like",
    "randperm",
    "seed",
    "set_rng_state",
]


def rand(
    *size: int | Sequence[int], generator: Generator | None = None, **options: Unpack[Options]
) -> Tensor:
    """Numbers spread evenly over [0, 1)."""
    out = allocate("rand", size, options)
    backend = float_backend_of("rand", out)
    run(backend.kernels.uniform, draw_key(backend, generator), out._array)
    return out


def randn(
    *size: int | Sequence[int], generator: Generator | None = None, **options: Unpack[Options]
) -> Tensor:
    """Numbers from the normal distribution with mean 0 and variance 1."""
    out = allocate("randn", size, options)
    backend = float_backend_of("randn", out)
    run(backend.kernels.normal, draw_key(backend, generator), out._array)
    return out


def randint(
    low: int = 0,
    high: int | Sequence[int] | None = None,
    size: Sequence[int] | None = None,
    *,
    generator: Generator | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Integers from ``low`` up to but not including ``high``. ``randint(n, size)`` starts at 0."""
    if size is None and isinstance(high, Sequence):
        high, size = None, high
    if size is None:
        raise TypeError("randint: the size is missing; for example, randint(0, 10, (3,))")
    low, high = as_ints("randint", (0, low) if high is None else (low, high))
    if not -(2**63) <= low < high < 2**63:
        raise RuntimeError(f"randint: expected int64 bounds with low < high, got {low} and {high}")
    out = allocate("randint", (size,), options, int64)
    backend = out._backend
    drawn = out._array if out.dtype == int64 else backend.empty(out.shape, int64)
    run(backend.kernels.integers, draw_key(backend, generator), low, high, drawn)
    if drawn is not out._array:
        run(backend.kernels.copy, drawn, out._array)
    return out


def _fractions(backend: Backend, shape: tuple[int, ...], generator: Generator | None) -> Array:
    return rand(shape, generator=generator, dtype=float64, backend=backend.name)._array


def randperm(n: int, *, generator: Generator | None = None, **options: Unpack[Options]) -> Tensor:
    """The integers below ``n``, shuffled by sorting a random number for each."""
    out = allocate("randperm", (n,), options, int64)
    backend = out._backend
    order = backend.empty((1, n), int64)
    run(backend.kernels.top_k, _fractions(backend, (1, n), generator), False, order)
    run(backend.kernels.copy, order[0], out._array)
    return out


def rand_like(
    input: Tensor, *, generator: Generator | None = None, **options: Unpack[Options]
) -> Tensor:
    """``rand`` with the shape, dtype and backend of ``input``."""
    return rand(input.shape, generator=generator, **options_like("rand", input, options))


def randn_like(
    input: Tensor, *, generator: Generator | None = None, **options: Unpack[Options]
) -> Tensor:
    """``randn`` with the shape, dtype and backend of ``input``."""
    return randn(input.shape, generator=generator, **options_like("randn", input, options))


def randint_like(
    input: Tensor,
    low: int = 0,
    high: int | None = None,
    *,
    generator: Generator | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """``randint`` with the shape, dtype and backend of ``input``."""
    options = options_like("randint", input, options)
    return randint(low, high, input.shape, generator=generator, **options)


def _stretch(draws: Tensor, scale: float, shift: float) -> Tensor:
    """draws · scale + shift, in the same memory."""
    kernels, array = draws._backend.kernels, draws._array
    run(kernels.binary, Binary.MUL, array, float(scale), array)
    run(kernels.binary, Binary.ADD, array, float(shift), array)
    return draws


def normal(
    mean: Value = 0.0,
    std: Value = 1.0,
    size: Sequence[int] | None = None,
    *,
    generator: Generator | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Numbers from the normal distribution with this mean and standard deviation.

    Either may be a tensor, which then gives the shape. No gradient flows back to it.
    """
    if not ((std >= 0).all() if is_tensor(std) else std >= 0):
        raise RuntimeError(f"normal: std cannot be negative, got {std}")
    if not is_tensor(mean) and not is_tensor(std) and size is not None:
        return _stretch(randn(size, generator=generator, **options), std, mean)
    tensors = [x for x in (mean, std) if is_tensor(x)]
    if not tensors or size is not None or options:
        raise TypeError("normal: give two numbers and a size, or else only a tensor mean or std")
    shape = broadcast_shapes("normal", tensors[0].shape, tensors[-1].shape)
    return (randn_like(tensors[0].expand(shape), generator=generator) * std + mean).detach()


def normal_(
    input: Tensor, mean: float = 0.0, std: float = 1.0, *, generator: Generator | None = None
) -> Tensor:
    """Fill ``input`` from a normal distribution."""
    options = options_like("normal_", input, {})
    return copy_(input, normal(mean, std, input.shape, generator=generator, **options))


def uniform_(
    input: Tensor, a: float = 0.0, b: float = 1.0, /, *, generator: Generator | None = None
) -> Tensor:
    """Fill ``input`` with numbers spread evenly from ``a`` to ``b``."""
    if not a <= b:
        raise RuntimeError(f"uniform_: the lower bound {a} must not exceed the upper bound {b}")
    return copy_(input, _stretch(rand_like(input, generator=generator), b - a, a))


def bernoulli(input: Tensor, *, generator: Generator | None = None) -> Tensor:
    """1 with each probability in ``input``, and otherwise 0."""
    float_backend_of("bernoulli", input)
    if not ((input >= 0) & (input <= 1)).all():
        raise RuntimeError("bernoulli: every probability must be between 0 and 1")
    return (rand_like(input, generator=generator) < input).to(input.dtype)


def _check_weights(weights: Tensor, needed: int) -> None:
    backend, x = weights._backend, weights._array
    lowest = raw.reduce(backend, Reduction.MIN, x, (0, 1)) if x.size else None
    totals = backend.download(raw.reduce(backend, Reduction.SUM, x, (1,)), "multinomial")
    is_negative = lowest is not None and backend.download(lowest, "multinomial").item() < 0
    if is_negative or not (totals < math.inf).all():
        raise RuntimeError("multinomial: the weights must be finite and not negative")
    if not (totals > 0 if needed == 1 else (weights > 0).sum(-1) >= needed).all():
        raise RuntimeError(f"multinomial: each row needs at least {needed} positive weight(s)")


def multinomial(
    input: Tensor,
    num_samples: int,
    replacement: bool = False,
    *,
    generator: Generator | None = None,
) -> Tensor:
    """Draw positions from each row, in proportion to the weights there."""
    backend = float_backend_of("multinomial", input)
    if input.ndim not in (1, 2) or num_samples < 1:
        raise RuntimeError(
            "multinomial: expected a vector or matrix of weights and at least one sample, "
            f"got shape {input.shape} and num_samples={num_samples}"
        )
    weights = wrap(raw.cast(backend, raw.rows(backend, input._array), float64), backend)
    _check_weights(weights, 1 if replacement else num_samples)
    if replacement or num_samples == 1:
        # Lay the weights end to end, and see in which one a random point falls.
        edges = weights.cumsum(-1)._array
        fractions = _fractions(backend, (len(weights), num_samples), generator)
        picks = wrap(backend.empty(fractions.shape, int64), backend)
        points = raw.mul(backend, fractions, edges[:, -1:])
        run(backend.kernels.search_sorted, edges, points, picks._array)
    else:
        # A race: each position takes an exponential time, divided by its weight, to arrive.
        times = -wrap(_fractions(backend, weights.shape, generator), backend).log()
        picks = (weights / times).topk(num_samples).indices
    return standalone(picks.view(*input.shape[:-1], num_samples))
