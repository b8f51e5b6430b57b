"""The table of operations. Each case is a function of a library (pyneuro or torch) and inputs."""

import math
import operator
import zlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import pyneuro as pn
from pyneuro.autograd import ops


@dataclass(frozen=True)
class Case:
    name: str
    function: Callable
    draws: tuple
    smooth: bool  # whether finite differences apply

    def arrays(self):
        rng = np.random.default_rng(zlib.crc32(self.name.encode()))
        return [np.asarray(draw(rng)) for draw in self.draws]


CASES = []


def case(name, function, *draws, smooth=True):
    CASES.append(Case(name, function, draws, smooth))


def floats(*shape):
    return lambda rng: rng.normal(size=shape)


def positive(*shape):
    return lambda rng: rng.uniform(0.5, 2, shape)


def ints(low, high, *shape):
    return lambda rng: rng.integers(low, high, shape)


def bools(*shape):
    return lambda rng: np.array(rng.permutation(math.prod(shape)).reshape(shape) % 2 == 0)


def given(values):
    return lambda rng: np.array(values)


def method(name, draw, *args, smooth=True, **kwargs):
    """A case that calls one method with constant arguments."""
    label = f"{name}{args or ''}{kwargs or ''}{np.shape(draw(np.random.default_rng(0)))}"
    case(label, lambda m, x: getattr(x, name)(*args, **kwargs), draw, smooth=smooth)


M, CUBE, SCALAR, EMPTY = floats(3, 4), floats(2, 3, 4), floats(), floats(2, 0, 3)
INTS, MASK = ints(-5, 6, 3, 4), bools(3, 4)
TIES = given([[1.0, 3.0, 3.0], [0.0, -2.0, 0.0]])

# Arithmetic, broadcasting and promotion
PAIRS = [((3, 4), (3, 4)), ((3, 1), (4,)), ((), (2, 3)), ((2, 1, 3), (1, 2, 1)), ((0, 3), (1, 3))]
for name in ["add", "sub", "mul", "truediv", "pow", "mod", "floordiv"]:
    op, smooth = getattr(operator, name), name != "floordiv"
    if smooth:  # PyTorch has no gradient for //
        for a, b in PAIRS:
            case(f"{name} {a} {b}", lambda m, x, y, op=op: op(x, y), positive(*a), positive(*b))
        case(f"{name} by number", lambda m, x, op=op: op(x, 1.7), positive(3))
    if name not in ("mod", "floordiv"):  # nor for a number % a tensor
        case(f"{name} of number", lambda m, x, op=op: op(2, x), positive(3))
        case(f"{name} by ints", lambda m, x, y, op=op: op(x, y), positive(3), ints(1, 4, 3))
    case(f"{name} ints", lambda m, x, y, op=op: (op(x, y), op(x, 2), op(7, y)), INTS, ints(1, 4, 4))
    case(f"{name} ints by float", lambda m, x, op=op: op(x, 2.5), ints(1, 9, 4))
for name in ["eq", "ne", "lt", "le", "gt", "ge"]:
    op = getattr(operator, name)
    case(name, lambda m, x, y, op=op: (op(x, y), op(x, 1), op(0.5, x)), INTS, ints(-2, 2, 4))
    case(f"{name} 0.1", lambda m, x, op=op: op(x, 0.1), given([0.1, 0.2, 0.0, math.nan]))
for name in ["and_", "or_", "xor"]:
    op = getattr(operator, name)
    case(name, lambda m, x, y, op=op: (op(x, y), op(x, True), op(x, x[0])), MASK, INTS)
for name in ["logical_and", "logical_or", "logical_xor", "maximum", "minimum", "max", "min"]:
    case(f"{name} of two", lambda m, x, y, name=name: getattr(m, name)(x, y), M, floats(4))
for exponent in [0, 1, 2, 3, 4, 0.5, 1.5, -1, -2, -0.5]:
    method("pow", positive(4), exponent)
for mode in ["floor", "trunc"]:
    case(f"div {mode}", lambda m, x, mode=mode: x.div(-2, rounding_mode=mode), INTS)
    method("div", M, 0.7, rounding_mode=mode)
case("pow at 0", lambda m, x, y: x**y, given([0.0, 0, 0]), given([0.0, 1, 2]), smooth=False)
case("alpha", lambda m, x, y: (x.add(y, alpha=2), m.sub(x, y, alpha=-0.5)), M, M)
case("fused", lambda m, x, y: (x.addcmul(x, y, value=2), x.addcdiv(x, y)), M, positive(4))
case("lerp", lambda m, x, y: x.lerp(y, 0.3), M, M)
case("bool arithmetic", lambda m, b, x: (b + b, b * b, b + 1, b * 2.0, b * x, b / 2), MASK, M)
case("not", lambda m, b, i: (~b, ~i, i.logical_not()), MASK, INTS)
case("0-d float64", lambda m, x, y: (x * y.double(), y.double() * 2), M, SCALAR)
case("mixed floats", lambda m, x, y: x.float() * y.double(), M, M, smooth=False)
case("casts", lambda m, x: ((3 * x).long(), x.bool(), x.double(), x.to(m.int64)), M)
case("ties", lambda m, x: (m.maximum(x, x.flip(1)), m.minimum(x, x.flip(1))), TIES, smooth=False)
case("clamp", lambda m, x: (x.clamp(-0.5, 0.5), x.clamp(min=0), x.clip(max=0), x.clamp(1, -1)), M)
case("clamp tensors", lambda m, x, y: x.clamp(y - 0.5, y + 0.5), M, floats(4))
case("clamp ints", lambda m, x: (x.clamp(-1, 2), x.clamp(min=0.5), x.relu()), INTS)
SPECIAL = given([0.0, 1.0, math.inf, -math.inf, math.nan])
case("special", lambda m, x: (x.isnan(), x.isinf(), x.isfinite(), x.isclose(x.flip(0))), SPECIAL)
case("isclose", lambda m, x: (x.isclose(x), x.isclose(x + 1e-7, equal_nan=True)), SPECIAL)

# Functions of one number
for name in [
    "neg", "abs", "sign", "floor", "ceil", "round", "trunc",
    "square", "exp", "sin", "relu", "sigmoid", "tanh", "clone",
]:  # fmt: skip
    method(name, M)
    case(f"{name} of ints", lambda m, x, name=name: getattr(m, name)(x), INTS)
for name in [
    "expm1", "log", "log1p", "log2", "log10",
    "sqrt", "rsqrt", "reciprocal", "cos", "erf",
]:  # fmt: skip
    method(name, positive(2, 3))
    method(name, positive())
method("tan", given([0.3, -1.0]))
method("round", M, decimals=1)

# Reductions
for draw, dims in [(CUBE, [0, -1, (0, 2), (1, 2)]), (SCALAR, [0])]:
    for name in ["sum", "mean", "amax", "amin", "logsumexp", "any", "all"]:
        for dim in dims:
            method(name, draw, dim)
        method(name, draw, dims[-1], keepdim=True)
for name in [
    "sum", "mean", "prod", "max", "min", "argmax", "argmin",
    "var", "std", "norm", "any", "all", "count_nonzero",
]:  # fmt: skip
    method(name, CUBE)
for name in ["prod", "max", "min", "argmax", "argmin", "var", "std"]:
    method(name, CUBE, 1)
    method(name, CUBE, dim=-1, keepdim=True)
for name in ["sum", "prod", "max", "argmax", "any", "all"]:
    method(name, SCALAR)
    case(f"{name} of ints", lambda m, x, name=name: getattr(x, name)(1), INTS)
for name in ["sum", "prod", "any", "all"]:
    method(name, EMPTY, 1)
    method(name, EMPTY, 0)
    case(f"{name} of bools", lambda m, x, name=name: getattr(x, name)(0), MASK)
for p in [1, 2, 3, 0.5, math.inf, -math.inf]:
    method("norm", CUBE, p, (0, 2))
for name in ["amax", "amin", "max", "min"]:
    method(name, TIES, smooth=False)
    method(name, TIES, 1, smooth=False)
method("var", CUBE, (0, 1), unbiased=False)
method("var", CUBE, False)
method("std", CUBE, 2, correction=2)
method("prod", given([[2.0, 0, 3], [0, 5, 0], [1, 2, 3]]), 1)
method("norm", given([[0.0, 0], [3, 4]]), dim=1, smooth=False)
method("std", given([2.0, 2, 2]), smooth=False)
case("sum dtype", lambda m, x: (x.sum(dtype=m.float32), x.mean(0, dtype=m.float64)), INTS)
case("logsumexp large", lambda m, x: (x + 1000).logsumexp(0) - 1000, given([1.0, 2.0]))

# Views, and copies in other arrangements
for name, *args in [
    ("reshape", 4, -1), ("reshape", (24,)), ("flatten",), ("flatten", 1), ("flatten", 0, 1),
    ("unflatten", 2, (2, -1)), ("transpose", 0, -1), ("permute", 1, 2, 0), ("movedim", 0, 2),
    ("movedim", (0, 1), (2, 0)), ("unsqueeze", -1), ("unsqueeze", 1), ("narrow", 2, 1, 2),
    ("narrow", 1, -2, 2), ("select", 1, -1), ("split", 3, 2), ("split", [1, 0, 2], 1),
    ("chunk", 3, -1), ("unbind", 1), ("contiguous",), ("repeat", 2, 1, 2), ("repeat", 2, 1, 1, 1),
    ("repeat", 1, 0, 1), ("repeat_interleave", 2, 1), ("repeat_interleave", 2), ("roll", 5),
    ("roll", (1, -1), (1, 2)), ("flip", 0, 2), ("flip", (1,)), ("tril",), ("tril", -1),
    ("triu", 1), ("topk", 2), ("topk", 2, 1, False), ("topk", 0), ("sort", 0), ("sort", -1, True),
    ("argsort", 1), ("cumsum", 0), ("cumsum", -1), ("softmax", 0), ("softmax", -1),
    ("log_softmax", 1), ("log_softmax", 2),
]:  # fmt: skip
    method(name, CUBE, *args)
for name, *args in [("flatten",), ("t",), ("softmax", 0), ("cumsum", 0), ("sort",), ("repeat", 2)]:
    method(name, SCALAR, *args)
for name, *args in [("flatten",), ("softmax", 1), ("cumsum", 1), ("chunk", 2, 1), ("flip", 1)]:
    method(name, EMPTY, *args)
for args in [(), (0,), (1,), ((0, 2),)]:
    method("squeeze", floats(1, 3, 1), *args)
method("expand", floats(3, 1), 2, -1, 4)
method("diag", floats(3))
method("diag", M)
case("cumsum of bools", lambda m, x: x.cumsum(1), MASK)
case("view", lambda m, x: x.contiguous().view(-1, 6), CUBE)
case("T", lambda m, x, y: (x.T, y.mT, x.t()), M, CUBE)
case("some parts", lambda m, x: x.chunk(4, 1)[2] * x.unbind(0)[1], M)
case("cat", lambda m, x, y: m.cat([x, y, x], -1), M, floats(3, 2))
case("cat mixed", lambda m, x, i: m.cat([m.tensor([]), x, i]), M, INTS)
case("stack", lambda m, x, y: (m.stack([x, y], 1), m.stack([x[0, 0], y[1, 1]])), M, M)

# Masks and indices
case("where", lambda m, c, x, y: m.where(c, x, y), MASK, floats(4), floats(3, 1))
case("where numbers", lambda m, c, x: (m.where(c, x, 0), m.where(c, 1, 2), x.where(c, 2)), MASK, M)
case("masked_fill", lambda m, c, x, v: (x.masked_fill(c, 2), x.masked_fill(c, v)), MASK, M, SCALAR)
case("other dtypes", lambda m, c, i: (c.tril(), i.triu(), c.masked_fill(c.flip(0), 1)), MASK, INTS)
case("nonzero", lambda m, c: (c.nonzero(), *m.where(c), c[0, 0].nonzero()), MASK)
case("gather", lambda m, x, i: (x.gather(1, i), x.gather(0, i)), M, ints(0, 3, 2, 4))
case("index_select", lambda m, x, i: x.index_select(1, i), CUBE, ints(0, 3, 5))
case("scatter", lambda m, x, i, s: x.scatter(1, i, s), M, given([[3, 0], [1, 2]]), floats(2, 2))
case("scatter number", lambda m, x, i: x.scatter(0, i, 2.0), M, ints(0, 3, 1, 4))
case("scatter_add", lambda m, x, i, s: x.scatter_add(0, i, s), M, ints(0, 3, 5, 4), floats(5, 4))
case("index_add", lambda m, x, i, s: x.clone().index_add_(0, i, s), M, given([1, 1]), floats(2, 4))

KEYS = """
    1 ; -1, 2, 0 ; ... ; None ; () ; 1:, ::2 ; ..., None, 1:3 ; :, 5: ; -9:9, -1 ; True ; [] ;
    [1, 0] ; :, [2, -3] ; [0, 1], [2, 0] ; [0, 1], :, [3, -1] ; :, [[0], [2]], [1, 3] ;
    0, :, [1, 2] ; None, [1], ..., [2] ; [True, False] ; i ; :, i ; i, None, i ; ..., i[0] ;
    :, mask ; 1, mask ; i[:1], mask ; x > 0 ; :, mask[:, 0], 1: ; mask[:2, 0], :, i[:1]
"""


def assign(x, key, value):
    y = x * 1
    y[key] = value
    return y


for text in map(str.strip, KEYS.split(";")):
    key = eval(f"lambda x, i, mask: np.s_[{text}]")
    draws = CUBE, given([-1, 0]), MASK
    case(f"x[{text}]", lambda m, x, *rest, key=key: x[key(x, *rest)], *draws)
    case(f"x[{text}] = 2", lambda m, x, *rest, key=key: assign(x, key(x, *rest), 2), *draws)
    case(
        f"x[{text}] = tensor",
        lambda m, x, *rest, key=key: assign(x, key(x, *rest), x[key(x, *rest)].sin()),
        *draws,
    )
case("repeated index", lambda m, x, i: x[i], M, ints(-3, 3, 2, 4))
case("0-d mask", lambda m, x: (x[x == x], x[x != x]), SCALAR)
case("assign broadcast", lambda m, x, v: assign(x, [0, 2], v), M, floats(1, 1, 4))
case("assign 0-d under mask", lambda m, x, c, v: assign(x, c, v), M, MASK, SCALAR)
case("assign to transposed", lambda m, x, c, v: assign(x.T, c.T, v), M, MASK, floats(6))

# In place
for name in ["add_", "sub_", "mul_", "div_", "pow_", "copy_"]:
    for where, part in [("whole", lambda y: y), ("view", lambda y: y.T[1:].T[:, ::2])]:

        def update(m, x, other, name=name, part=part):
            y = x * 1
            earlier = y[1]
            getattr(part(y), name)(other)
            return y, earlier

        case(f"{name} {where}", update, positive(3, 4), positive(3, 1))
for name, *args in [
    ("zero_",), ("fill_", 2), ("relu_",), ("exp_",), ("tanh_",), ("clamp_", -0.5, 0.5), ("neg_",),
]:  # fmt: skip
    case(name, lambda m, x, name=name, args=args: getattr((x * 1)[1:], name)(*args), M)
case("masked_fill_", lambda m, x, c: (x * 1).masked_fill_(c, 3), M, MASK)
case("into a constant", lambda m, x: assign(m.zeros(4, 4, dtype=x.dtype), np.s_[1:], x), M)

# Products
for a, b in [
    ((3, 4), (4, 2)), ((4,), (4,)), ((4,), (4, 2)), ((3, 4), (4,)), ((2, 3, 4), (4, 2)),
    ((3, 4), (2, 4, 2)), ((2, 1, 3, 2), (3, 2, 2)), ((4,), (2, 4, 3)), ((2, 3, 4), (4,)),
    ((2, 0), (0, 3)), ((0, 2, 3), (3, 2)),
]:  # fmt: skip
    case(f"{a} @ {b}", lambda m, x, y: x @ y, floats(*a), floats(*b))
case("ints @", lambda m, x: x @ x.T, INTS)
case("products", lambda m, x, v: (x.mm(x.T), x.mv(v), v.dot(v), m.outer(v, v)), M, floats(4))
case("bmm", lambda m, x: m.bmm(x, x.mT), CUBE)


# The operations that have kernels of their own
def functional(m):
    return ops if m is pn else m.nn.functional


def layer(label, name, *draws, **options):
    case(label, lambda m, *inputs: getattr(functional(m), name)(*inputs, **options), *draws)


for shape in [(4,), (3, 4), (2, 3, 4), (0, 4)]:
    layer(f"linear {shape}", "linear", floats(*shape), floats(2, 4), floats(2))
layer("linear without bias", "linear", M, floats(2, 4))
layer("gelu", "gelu", M)
layer("gelu tanh", "gelu", M, approximate="tanh")
layer("silu", "silu", M)
layer("embedding", "embedding", ints(0, 3, 2, 4), M)
layer("embedding of one id", "embedding", ints(0, 3), M)
layer("layer_norm plain", "layer_norm", CUBE, normalized_shape=(4,))
layer("rms_norm plain", "rms_norm", CUBE, normalized_shape=(4,))
case("layer_norm", lambda m, x, w, b: functional(m).layer_norm(x, (3, 4), w, b), CUBE, M, M)
case("rms_norm", lambda m, x, w: functional(m).rms_norm(x, (4,), w, 0.1), CUBE, floats(4))
case("padding", lambda m, i, w: functional(m).embedding(i, w, -1), given([2, 0]), M, smooth=False)

for reduction in ["mean", "sum", "none"]:

    def cross_entropy(m, logits, labels, reduction=reduction):
        loss = ops.class_cross_entropy if m is pn else m.nn.functional.cross_entropy
        return loss(logits, labels, ignore_index=1, label_smoothing=0.1, reduction=reduction)

    case(f"cross_entropy {reduction}", cross_entropy, M, given([3, 1, 0]))

ATTENTION = "scaled_dot_product_attention"
QKV = floats(2, 2, 3, 2), floats(2, 2, 4, 2), floats(2, 2, 4, 3)
layer("attention", ATTENTION, *QKV, scale=0.4)
layer("attention causal", ATTENTION, *QKV, is_causal=True)
layer("attention bool mask", ATTENTION, *QKV, bools(2, 1, 3, 4))
layer("attention mask of queries", ATTENTION, *QKV, given([[True], [False], [True]]))
layer("attention learned mask", ATTENTION, *QKV, M)
for q, k in [((), ()), ((2,), (2,)), ((2, 2), (1, 1)), ((2, 1, 2), (2, 1))]:
    layer(f"attention {q} {k}", ATTENTION, floats(*q, 2, 3), floats(*k, 2, 3), floats(*k, 2, 1))
case(
    "attention float mask",
    lambda m, q, k, v, i: getattr(functional(m), ATTENTION)(q, k, v, i.to(q.dtype)),
    *QKV,
    INTS,
)


def recurrent(kind, reverse, used):
    def run(m, x, *rest):
        count = 2 if kind == "lstm" else 1
        starts, weights = rest[:count], rest[count:]
        if m is pn:
            name, _, nonlinearity = kind.partition("_")
            options = {"nonlinearity": nonlinearity} if nonlinearity else {}
            return getattr(ops, f"{name}_layer")(x, *rest, reverse=reverse, **options)[used]
        state = [s[None] for s in starts] if kind == "lstm" else starts[0][None]
        steps = x.flip(0) if reverse else x
        has_biases = len(weights) == 4
        outputs, *ends = getattr(m, kind)(
            steps, state, weights, has_biases, 1, 0, True, False, False
        )
        return (outputs.flip(0) if reverse else outputs, *(end[0] for end in ends))[used]

    return run


for kind, gates in [("rnn_tanh", 1), ("rnn_relu", 1), ("gru", 3), ("lstm", 4)]:
    draws = [floats(3, 2, 3), *[floats(2, 2)] * (2 if kind == "lstm" else 1)]
    draws += [floats(2 * gates, 3), floats(2 * gates, 2)]
    biases = [floats(2 * gates)] * 2
    case(kind, recurrent(kind, False, slice(None)), *draws, *biases)
    case(f"{kind} reversed", recurrent(kind, True, slice(None)), *draws, *biases)
    case(f"{kind} outputs only", recurrent(kind, True, 0), *draws)
    case(f"{kind} end only", recurrent(kind, False, -1), *draws)


# NumPy's keywords, einsum, diagonals, counting and the shorthands
for name in ["sum", "mean", "amax", "argmax", "var", "std", "logsumexp", "prod", "max", "median"]:
    method(name, CUBE, axis=1, keepdims=True)
case("cat axis", lambda m, x, y: (m.cat([x, y], axis=1), m.stack([x, y], axis=-1)), M, M)
for equation, *shapes in [
    ("ik,kj->ij", (2, 3), (3, 4)),
    ("bhqd, bhkd -> bhqk", (2, 2, 3, 2), (2, 2, 4, 2)),
    ("ji", (2, 3)),
    ("ii", (3, 3)),
    ("iji->ji", (3, 2, 3)),
    ("iii->i", (2, 2, 2)),
    ("ij->", (2, 3)),
    ("i,j", (2,), (3,)),
    ("i,i", (3,), (3,)),
    ("aB,Bc,cA", (2, 3), (3, 2), (2, 4)),
    ("bi,oij,bj->bo", (2, 3), (4, 3, 2), (2, 2)),
    ("...ij,...jk->...ik", (2, 1, 2, 3), (3, 3, 2)),
    ("i...,i->...", (3, 2, 2), (3,)),
    ("...i,i->i", (2, 3), (3,)),
    ("ij,ij->ij", (1, 3), (2, 3)),
    ("ij,kj->k", (2, 1), (3, 4)),
    ("ij,jk", (2, 0), (0, 3)),
    (",i->i", (), (3,)),
]:
    draws = [floats(*shape) for shape in shapes]
    case(f"einsum {equation}", lambda m, *xs, equation=equation: m.einsum(equation, *xs), *draws)
case("einsum of a list of ints", lambda m, x, y: m.einsum("ij,kj", [x, y]), INTS, INTS)
for arguments in [(), (1,), (-2,), (9,), (0, 2, 0), (1, -1, 1)]:
    method("diagonal", CUBE, *arguments)
method("trace", M)
case("fill_diagonal_", lambda m, x: (x * 2).fill_diagonal_(7), M)
case("addmm", lambda m, b, x, y: m.addmm(b, x, y, beta=2, alpha=3), floats(2), M, floats(4, 2))
case("baddbmm", lambda m, b, x: m.baddbmm(b, x, x.mT, beta=0), floats(3, 3), CUBE)
method("nan_to_num", given([1.0, math.nan, math.inf, -math.inf]), 2.0, 3.0, -4.0, smooth=False)
method("cumprod", given([[2.0, 0.0, 3.0, 0.5, -1.0], [1.5, 2.0, 0.0, 0.0, 4.0]]), 1)
method("cumprod", INTS, 0)
case("var_mean", lambda m, x: (*m.var_mean(x, 1, keepdim=True), *m.var_mean(x, False)), M)
case("logspace", lambda m: m.logspace(-3, 0, 4))
case("masked_select", lambda m, x, mask: m.masked_select(x, mask), CUBE, MASK)
case("index_fill", lambda m, x, i: x.index_fill(1, i, 9.0), CUBE, given([0, -1]))
case("index_fill_", lambda m, x, i: (x + 1).index_fill_(0, i, 9.0), M, given([2]))
method("unfold", CUBE, 1, 2, 1)
method("unfold", floats(7), 0, 3, 2)
case("hstack", lambda m, x: (m.hstack([x, x]), m.hstack([x[0], x[1]]), m.vstack([x, x[0]])), M)
method("tile", M, (2,))
for order in ["ij", "xy"]:
    case(f"meshgrid {order}", lambda m, x, o=order: m.meshgrid(x[0], x[:, 0], indexing=o), M)
method("median", M)
method("median", TIES, smooth=False)
method("median", M, 1)
method("median", given([[1.0, math.nan, 0.0], [3.0, 1.0, 2.0]]), 1, smooth=False)
case("unique", lambda m, x: (m.unique(x), *x.unique(return_inverse=True, return_counts=True)), INTS)
case("bincount", lambda m, x: (m.bincount(x), x.bincount(x.double(), 9)), ints(0, 5, 12))
case("histc", lambda m, x: (m.histc(x.detach(), 4), m.histc(x.detach(), 3, -1, 1)), M)
for options in [{}, {"density": True}, {"range": (-1, 1)}]:
    case(
        f"histogram {options}",
        lambda m, x, options=options: tuple(m.histogram(x.detach(), 5, **options)),
        CUBE,
    )
case(
    "histogram between edges",
    lambda m, x, edges: m.histogram(x.detach(), edges.detach()).hist,
    TIES,
    given([-1.0, 1.0, 3.0]),
)
case("histogram of one value", lambda m, x: tuple(m.histogram(x.detach(), 2)), given([2.0, 2.0]))
case("unsqueeze_", lambda m, x: x.clone().unsqueeze_(0).transpose_(0, 2).squeeze_().t_(), INTS)
case("type", lambda m, x: (x.type(m.LongTensor), x.type(m.bool), x.type(x.type())), M)
case("new", lambda m, x: (x.new([1, 2]), x.new(2, 3).zero_(), m.LongTensor([[1], [2]])), M)
case("size keyword", lambda m: (m.zeros(size=(2, 3)), m.ones(size=[1]), m.rand(size=(2,)) < 1))
case("counter", lambda m, x: x.clone().add_(3).add_(2, alpha=-4), INTS)
case("rows of a transpose", lambda m, x, i: x.transpose(0, 1)[i], CUBE, ints(-3, 3, 2, 3))
case("pairs", lambda m, x, i, j: x[i, j], CUBE, ints(-2, 2, 5, 1), ints(-3, 3, 4))
for offset in [1, -2]:
    case(f"diag {offset}", lambda m, x, k=offset: (m.diag(x, k), m.diag(x[0], k)), M)
for counts in [[2, 0, 1], [0, 0, 3], [1, 2, 0], [0, 0, 0], [2]]:
    case(f"repeats {counts}", lambda m, x, n: x.repeat_interleave(n, 0), M, given(counts))
case("index_add", lambda m, x, i, y: m.index_add(x, 0, i, y), M, given([2, 0, 2]), M)
case("diff", lambda m, x, mask: (m.diff(x), x.diff(2, 0), x.diff(9), mask.diff()), M, MASK)
case("other names", lambda m, x: m.subtract(m.multiply(x, x), m.true_divide(x, 2)).square_(), M)
method("topk", given([[1.0, math.nan, 3.0], [0.0, 2.0, -1.0]]), 1, smooth=False)
method("topk", CUBE, 1, 1)
