"""Functions of one number, applied to every entry. Each backward is grad · f′(x)."""

import math

from pyneuro.autograd import raw
from pyneuro.autograd.checks import backend_of
from pyneuro.autograd.graph import Grads, record, wrap
from pyneuro.autograd.ops.casts import as_float, clone
from pyneuro.backends import Array, Backend, Unary
lazy from pyneuro.autograd.tensor import Tensor


def _apply(op: Unary, input: Tensor) -> tuple[Backend, Array, Tensor]:
    """The backend, the array x, and the tensor op(x)."""
    backend, x = input._backend, input._array
    return backend, x, wrap(raw.unary(backend, op, x), backend)


def _signed(name: str, input: Tensor) -> Tensor:
    backend_of(name, input)
    if input._array.dtype.kind == "b":
        raise RuntimeError(f"{name} is not defined for bools; use ~ or .float()")
    return input


def neg(input: Tensor) -> Tensor:
    """−x."""
    backend, _, out = _apply(Unary.NEG, _signed("neg", input))

    def backward(grad: Array) -> Grads:
        return (raw.unary(backend, Unary.NEG, grad),)

    return record("neg", out, (input,), backward, fresh=True)


def abs(input: Tensor) -> Tensor:
    """|x|, with slope sign(x): 0 at the corner."""
    backend, x, out = _apply(Unary.ABS, _signed("abs", input))

    def backward(grad: Array) -> Grads:
        return (raw.mul(backend, grad, raw.unary(backend, Unary.SIGN, x)),)

    return record("abs", out, (input,), backward, saved=(input,), fresh=True)


def exp(input: Tensor) -> Tensor:
    """eˣ, which is its own slope."""
    backend, _, out = _apply(Unary.EXP, as_float("exp", input))
    y = out._array

    def backward(grad: Array) -> Grads:
        return (raw.mul(backend, grad, y),)

    return record("exp", out, (input,), backward, saved=(out,), fresh=True)


def expm1(input: Tensor) -> Tensor:
    """eˣ − 1, accurate near 0."""
    backend, _, out = _apply(Unary.EXPM1, as_float("expm1", input))
    y = out._array

    def backward(grad: Array) -> Grads:
        return (raw.mul(backend, grad, raw.add(backend, y, 1.0)),)

    return record("expm1", out, (input,), backward, saved=(out,), fresh=True)


def log(input: Tensor) -> Tensor:
    """ln x, with slope 1 / x."""
    backend, x, out = _apply(Unary.LOG, as_float("log", input))

    def backward(grad: Array) -> Grads:
        return (raw.div(backend, grad, x),)

    return record("log", out, (input,), backward, saved=(input,), fresh=True)


def log1p(input: Tensor) -> Tensor:
    """ln(1 + x), accurate near 0."""
    backend, x, out = _apply(Unary.LOG1P, as_float("log1p", input))

    def backward(grad: Array) -> Grads:
        return (raw.div(backend, grad, raw.add(backend, x, 1.0)),)

    return record("log1p", out, (input,), backward, saved=(input,), fresh=True)


def sqrt(input: Tensor) -> Tensor:
    """√x, with slope 1 / (2√x)."""
    backend, _, out = _apply(Unary.SQRT, as_float("sqrt", input))
    root = out._array

    def backward(grad: Array) -> Grads:
        return (raw.div(backend, grad, raw.mul(backend, root, 2.0)),)

    return record("sqrt", out, (input,), backward, saved=(out,), fresh=True)


def rsqrt(input: Tensor) -> Tensor:
    """y = 1 / √x, with slope −y³ / 2."""
    backend, _, root = _apply(Unary.SQRT, as_float("rsqrt", input))
    y = raw.div(backend, 1.0, root._array)
    out = wrap(y, backend)

    def backward(grad: Array) -> Grads:
        cube = raw.mul(backend, raw.mul(backend, y, y), y)
        return (raw.mul(backend, raw.mul(backend, grad, -0.5), cube),)

    return record("rsqrt", out, (input,), backward, saved=(out,), fresh=True)


def reciprocal(input: Tensor) -> Tensor:
    """y = 1 / x, with slope −y²."""
    backend = backend_of("reciprocal", input)
    y = raw.div(backend, 1.0, as_float("reciprocal", input)._array)
    out = wrap(y, backend)

    def backward(grad: Array) -> Grads:
        slope = raw.unary(backend, Unary.NEG, raw.mul(backend, y, y))
        return (raw.mul(backend, grad, slope),)

    return record("reciprocal", out, (input,), backward, saved=(out,), fresh=True)


def sin(input: Tensor) -> Tensor:
    """sin x, with slope cos x."""
    backend, x, out = _apply(Unary.SIN, as_float("sin", input))

    def backward(grad: Array) -> Grads:
        return (raw.mul(backend, grad, raw.unary(backend, Unary.COS, x)),)

    return record("sin", out, (input,), backward, saved=(input,), fresh=True)


def cos(input: Tensor) -> Tensor:
    """cos x, with slope −sin x."""
    backend, x, out = _apply(Unary.COS, as_float("cos", input))

    def backward(grad: Array) -> Grads:
        slope = raw.unary(backend, Unary.NEG, raw.unary(backend, Unary.SIN, x))
        return (raw.mul(backend, grad, slope),)

    return record("cos", out, (input,), backward, saved=(input,), fresh=True)


def tan(input: Tensor) -> Tensor:
    """y = sin x / cos x, with slope 1 + y²."""
    backend, x, sine = _apply(Unary.SIN, as_float("tan", input))
    y = raw.div(backend, sine._array, raw.unary(backend, Unary.COS, x))
    out = wrap(y, backend)

    def backward(grad: Array) -> Grads:
        return (raw.mul(backend, grad, raw.add(backend, raw.mul(backend, y, y), 1.0)),)

    return record("tan", out, (input,), backward, saved=(out,), fresh=True)


def erf(input: Tensor) -> Tensor:
    """The error function, with slope (2 / √π) exp(−x²)."""
    backend, x, out = _apply(Unary.ERF, as_float("erf", input))

    def backward(grad: Array) -> Grads:
        bell = raw.unary(backend, Unary.EXP, raw.unary(backend, Unary.NEG, raw.mul(backend, x, x)))
        return (raw.mul(backend, grad, raw.mul(backend, bell, 2 / math.sqrt(math.pi))),)

    return record("erf", out, (input,), backward, saved=(input,), fresh=True)


def _staircase(name: str, op: Unary, input: Tensor) -> Tensor:
    """A function that is flat between its jumps, so that its gradient is zero."""
    backend, _, out = _apply(op, input)

    def backward(grad: Array) -> Grads:
        return (raw.full(backend, grad.shape, 0, grad.dtype),)

    return record(name, out, (input,), backward, fresh=True)


def _to_whole(name: str, op: Unary, input: Tensor) -> Tensor:
    has_fractions = _signed(name, input).is_floating_point()
    return _staircase(name, op, input) if has_fractions else clone(input)


def sign(input: Tensor) -> Tensor:
    """−1, 0 or 1."""
    backend_of("sign", input)
    return _staircase("sign", Unary.SIGN, input)


def floor(input: Tensor) -> Tensor:
    """⌊x⌋."""
    return _to_whole("floor", Unary.FLOOR, input)


def ceil(input: Tensor) -> Tensor:
    """⌈x⌉."""
    return _to_whole("ceil", Unary.CEIL, input)


def round(input: Tensor, *, decimals: int = 0) -> Tensor:
    """The nearest number with that many decimals; halves go to the even neighbour."""
    if decimals == 0:
        return _to_whole("round", Unary.ROUND, input)
    return round(input * 10.0**decimals) / 10.0**decimals


# These are built from the ones above, so the chain rule finds their gradients.


def trunc(input: Tensor) -> Tensor:
    """x without its fraction."""
    return floor(input).where(input >= 0, ceil(input))


def square(input: Tensor) -> Tensor:
    """x²."""
    return input**2


def log2(input: Tensor) -> Tensor:
    """The logarithm to base 2."""
    return _log_to_base(as_float("log2", input), 2)


def log10(input: Tensor) -> Tensor:
    """The logarithm to base 10."""
    return _log_to_base(as_float("log10", input), 10)


def _log_to_base(input: Tensor, base: int) -> Tensor:
    # In float32, ln 1000 / ln 10 falls short of 3.
    return (log(input.double()) / math.log(base)).to(input.dtype)
