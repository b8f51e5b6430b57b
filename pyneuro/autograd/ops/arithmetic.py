"""Element-wise arithmetic on two operands, which broadcast and may be plain numbers."""

from pyneuro.autograd import raw
from pyneuro.autograd.graph import Grads, is_tensor, record, record_partials, wrap
from pyneuro.autograd.ops.casts import Value, clone, promote, unwrap
from pyneuro.backends import Array, Backend, Binary, Unary, run
from pyneuro.backends.contract import Operand
lazy from pyneuro.autograd.tensor import Tensor


def _unchanged(grad: Array) -> Array:
    return grad


def _refuse_bools(name: str, a: Value, b: Value) -> None:
    if any(is_tensor(x) and x._array.dtype.kind == "b" for x in (a, b)):
        raise RuntimeError(f"{name} is not defined for bools; use ~, ^ or .float()")


def scaled(input: Value, other: Value, alpha: float) -> Value:
    """alpha · other, worked out in the dtype in which ``other`` will meet ``input``."""
    return other if alpha == 1 else promote("alpha", input, other)[2] * alpha


def add(input: Value, other: Value, *, alpha: float = 1) -> Tensor:
    """a + b. With ``alpha``, a + alpha · b."""
    backend, a, b = promote("add", input, scaled(input, other, alpha))
    out = wrap(raw.add(backend, unwrap(a), unwrap(b)), backend)
    return record_partials("add", out, (a, _unchanged, None), (b, _unchanged, None))


def sub(input: Value, other: Value, *, alpha: float = 1) -> Tensor:
    """a − b. With ``alpha``, a − alpha · b."""
    _refuse_bools("sub", input, other)
    backend, a, b = promote("sub", input, scaled(input, other, alpha))
    out = wrap(raw.sub(backend, unwrap(a), unwrap(b)), backend)

    def grad_b(grad: Array) -> Array:
        return raw.unary(backend, Unary.NEG, grad)

    return record_partials("sub", out, (a, _unchanged, None), (b, grad_b, None))


def mul(input: Value, other: Value) -> Tensor:
    """a · b."""
    backend, a, b = promote("mul", input, other)
    x, y = unwrap(a), unwrap(b)
    out = wrap(raw.mul(backend, x, y), backend)

    def grad_a(grad: Array) -> Array:
        return raw.mul(backend, grad, y)

    def grad_b(grad: Array) -> Array:
        return raw.mul(backend, grad, x)

    return record_partials("mul", out, (a, grad_a, (b,)), (b, grad_b, (a,)), fresh=True)


def div(input: Value, other: Value, *, rounding_mode: str | None = None) -> Tensor:
    """a / b, in floats unless ``rounding_mode`` is "floor" or "trunc"."""
    if rounding_mode is not None:
        return _rounded_quotient(input, other, rounding_mode)
    backend, a, b = promote("div", input, other, to_float=True)
    x, y = unwrap(a), unwrap(b)
    out = wrap(raw.div(backend, x, y), backend)

    def grad_a(grad: Array) -> Array:
        return raw.div(backend, grad, y)

    def grad_b(grad: Array) -> Array:  # −a / b², dividing twice so that b² cannot overflow
        slope = raw.div(backend, raw.div(backend, x, y), y)
        return raw.unary(backend, Unary.NEG, raw.mul(backend, grad, slope))

    return record_partials("div", out, (a, grad_a, (b,)), (b, grad_b, (a, b)), fresh=True)


def _rounded_quotient(input: Value, other: Value, rounding_mode: str) -> Tensor:
    if rounding_mode not in ("floor", "trunc"):
        raise RuntimeError(f"div: rounding_mode is None, 'floor' or 'trunc', not {rounding_mode!r}")
    floored = floor_divide(input, other)
    if rounding_mode == "floor":
        return floored
    if not floored.is_floating_point():
        return floored + ((floored < 0) & (remainder(input, other) != 0))
    backend, a, b = promote("div", input, other)
    quotient = wrap(raw.div(backend, unwrap(a), unwrap(b)), backend)
    return _flat("div", quotient.trunc(), a, b)


def _flat(name: str, out: Tensor, a: Value, b: Value) -> Tensor:
    """Record a result that is flat between its jumps."""
    backend = out._backend

    def zeros(grad: Array) -> Array:
        return raw.full(backend, grad.shape, 0, grad.dtype)

    return record_partials(name, out, (a, zeros, None), (b, zeros, None))


def _divide_whole(backend: Backend, op: Binary, x: Operand, y: Operand) -> Array:
    return raw.binary(backend, op, raw.rounded_like(x, y), raw.rounded_like(y, x))


def floor_divide(input: Value, other: Value) -> Tensor:
    """⌊a / b⌋."""
    backend, a, b = promote("floor_divide", input, other)
    _refuse_bools("floor_divide", a, b)
    out = wrap(_divide_whole(backend, Binary.FLOOR_DIVIDE, unwrap(a), unwrap(b)), backend)
    return _flat("floor_divide", out, a, b)


def remainder(input: Value, other: Value) -> Tensor:
    """a − ⌊a / b⌋ · b, which has the sign of b."""
    backend, a, b = promote("remainder", input, other)
    _refuse_bools("remainder", a, b)
    x, y = unwrap(a), unwrap(b)
    out = wrap(_divide_whole(backend, Binary.REMAINDER, x, y), backend)

    def grad_b(grad: Array) -> Array:
        quotient = _divide_whole(backend, Binary.FLOOR_DIVIDE, x, y)
        return raw.unary(backend, Unary.NEG, raw.mul(backend, grad, quotient))

    return record_partials("remainder", out, (a, _unchanged, None), (b, grad_b, (a, b)))


def _power(backend: Backend, x: Array, n: float) -> Array:
    """xⁿ, by cheap kernels where the exponent allows. For n = 1 it is ``x`` itself."""
    if n == 0:
        return raw.full(backend, x.shape, 1, x.dtype)
    if n in (1, 2, 3):
        return x if n == 1 else raw.mul(backend, _power(backend, x, n - 1), x)
    if n == 0.5:
        return raw.unary(backend, Unary.SQRT, x)
    if n in (-0.5, -1, -2):
        return raw.div(backend, 1.0, _power(backend, x, -n))
    return raw.binary(backend, Binary.POW, x, n)


def _pow_by_number(input: Tensor, n: float) -> Tensor:
    backend, x = input._backend, input._array
    if n < 0 and x.dtype.kind != "f":
        raise RuntimeError(f"pow: integers cannot be raised to the power {n}; use .float()")
    if n == 1:
        return clone(input)
    out = wrap(_power(backend, x, n), backend)

    def backward(grad: Array) -> Grads:
        if n == 0:  # n · xⁿ⁻¹ would be 0 · ∞ at x = 0
            return (raw.full(backend, grad.shape, 0, grad.dtype),)
        return (raw.mul(backend, grad, raw.mul(backend, _power(backend, x, n - 1), n)),)

    return record("pow", out, (input,), backward, saved=(input,), fresh=True)


def pow(input: Value, exponent: Value) -> Tensor:
    """aᵇ, with slopes b · aᵇ⁻¹ and aᵇ · ln a."""
    backend, a, b = promote("pow", input, exponent)
    if not is_tensor(b):
        assert is_tensor(a)
        return _pow_by_number(a, b)
    x, y = unwrap(a), b._array
    power = raw.binary(backend, Binary.POW, x, y)
    out = wrap(power, backend)

    def grad_a(grad: Array) -> Array:
        constant = raw.compare(backend, Binary.EQ, y, 0)
        lower = raw.binary(backend, Binary.POW, x, raw.sub(backend, y, 1.0))
        slope = raw.mul(backend, y, raw.zero_where(backend, constant, lower))
        return raw.zero_where(backend, constant, raw.mul(backend, grad, slope))

    def grad_b(grad: Array) -> Array:
        base = raw.full(backend, (), x, grad.dtype) if isinstance(x, (float, int)) else x
        is_zero = raw.compare(backend, Binary.EQ, base, 0)
        constant = raw.mul(backend, is_zero, raw.compare(backend, Binary.GE, y, 0))
        log_base = raw.zero_where(backend, constant, raw.unary(backend, Unary.LOG, base))
        return raw.mul(backend, grad, raw.mul(backend, power, log_base))

    return record_partials("pow", out, (a, grad_a, (a, b)), (b, grad_b, (a, b, out)), fresh=True)


def _pick(name: str, op: Binary, input: Value, other: Value) -> Tensor:
    """The larger or smaller operand. In a tie each gets half of the gradient."""
    backend, a, b = promote(name, input, other)
    x, y = unwrap(a), unwrap(b)
    out = wrap(raw.binary(backend, op, x, y), backend)
    loses = Binary.LT if op == Binary.MAXIMUM else Binary.GT

    def if_picked(grad: Array, mine: Operand, theirs: Operand) -> Array:
        grad = raw.zero_where(backend, raw.compare(backend, loses, mine, theirs), grad)
        tied = raw.compare(backend, Binary.EQ, mine, theirs)
        return raw.where(backend, tied, raw.mul(backend, grad, 0.5), grad, grad.dtype)

    def grad_a(grad: Array) -> Array:
        return if_picked(grad, x, y)

    def grad_b(grad: Array) -> Array:
        return if_picked(grad, y, x)

    return record_partials(name, out, (a, grad_a, (a, b)), (b, grad_b, (a, b)), fresh=True)


def maximum(input: Tensor, other: Tensor) -> Tensor:
    """The larger of each pair."""
    return _pick("maximum", Binary.MAXIMUM, input, other)


def minimum(input: Tensor, other: Tensor) -> Tensor:
    """The smaller of each pair."""
    return _pick("minimum", Binary.MINIMUM, input, other)


def _bounded(op: Binary, within: Binary, input: Tensor, bound: Value) -> Tensor:
    """At x = bound the derivative is 0 for a number, and split equally with a tensor."""
    if is_tensor(bound):
        return _pick("clamp", op, input, bound)
    backend, a, b = promote("clamp", input, bound)
    x, y = unwrap(a), unwrap(b)
    out = wrap(raw.binary(backend, op, x, y), backend)

    def backward(grad: Array) -> Grads:
        return (raw.where(backend, raw.compare(backend, within, x, y), grad, 0, grad.dtype),)

    return record("clamp", out, (a,), backward, saved=(a,), fresh=True)


def clamp_min(input: Tensor, min: Value) -> Tensor:
    """``input``, raised to ``min`` where it is lower."""
    return _bounded(Binary.MAXIMUM, Binary.GT, input, min)


def clamp_max(input: Tensor, max: Value) -> Tensor:
    """``input``, lowered to ``max`` where it is higher."""
    return _bounded(Binary.MINIMUM, Binary.LT, input, max)


def clamp(input: Tensor, min: Value | None = None, max: Value | None = None) -> Tensor:
    """``input``, held between the bounds."""
    if min is None and max is None:
        raise RuntimeError("clamp: give min, max or both")
    if min is None or max is None or is_tensor(min) or is_tensor(max):
        out = input if min is None else clamp_min(input, min)
        return out if max is None else clamp_max(out, max)
    backend, a, low = promote("clamp", input, min)
    _, a, high = promote("clamp", a, max)
    assert is_tensor(a)
    x, lowest, highest = a._array, unwrap(low), unwrap(high)
    y = backend.empty(x.shape, x.dtype)
    run(backend.kernels.clamp, x, lowest, highest, y)

    def backward(grad: Array) -> Grads:
        above = raw.compare(backend, Binary.GT, x, lowest)
        inside = raw.binary(backend, Binary.AND, above, raw.compare(backend, Binary.LT, x, highest))
        return (raw.where(backend, inside, grad, 0, grad.dtype),)

    return record("clamp", wrap(y, backend), (a,), backward, saved=(a,), fresh=True)


def addcmul(input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: float = 1) -> Tensor:
    """input + value · tensor1 · tensor2."""
    return add(input, mul(tensor1, tensor2), alpha=value)


def addcdiv(input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: float = 1) -> Tensor:
    """input + value · tensor1 / tensor2."""
    return add(input, div(tensor1, tensor2), alpha=value)


def lerp(input: Tensor, end: Tensor, weight: Value) -> Tensor:
    """The point that is the fraction ``weight`` of the way from ``input`` to ``end``."""
    return add(input, mul(sub(end, input), weight))
