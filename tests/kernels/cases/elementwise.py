import numpy as np

from pyneuro.backends import Binary, Unary
from pyneuro.backends.contract import MAX_DIMS
from tests.kernels.draw import BOOL, EVERY_DTYPE, FLOAT32, FLOAT64, INF, INT64, NAN, WIDTHS
from tests.kernels.table import Entry

copy = Entry("copy", dtypes=EVERY_DTYPE)
unary = Entry("unary", ulps=4, relative=True, dtypes=EVERY_DTYPE)
binary = Entry("binary", relative=True, dtypes=EVERY_DTYPE)
where = Entry("where", dtypes=EVERY_DTYPE)
clamp = Entry("clamp", dtypes=(FLOAT32, FLOAT64, INT64))

ODD_SHAPES = [(), (0,), (3, 0, 2), (1, 1), (2, 1) * (MAX_DIMS // 2)]
LARGE_SHAPES = [(300_007,), (521, 523)]
BITWISE = (Binary.AND, Binary.OR, Binary.XOR)
DIVISIONS = (Binary.FLOOR_DIVIDE, Binary.REMAINDER)


def narrower(draw, shape):
    """A shape that broadcasts to the given one."""
    return [draw.pick(size, size, 1) for size in shape[draw.pick(0, 0, 1, 2) :]]


def as_tensors(torch, out, *operands):
    """The operands, in the type of the arithmetic and the shape of the output."""
    tensors = [torch.as_tensor(np.asarray(operand)) for operand in operands]
    floats = out.dtype.kind == "f" or any(t.is_floating_point() for t in tensors)
    return [t.to(torch.float64 if floats else torch.int64).expand(out.shape) for t in tensors]


def converted(torch, result, out):
    return result.to(getattr(torch, out.dtype.name))


@copy.oracle
def _(torch, x, out):
    return converted(torch, *as_tensors(torch, out, x), out)


@copy.drawn
def _(draw):
    for shape in ODD_SHAPES + [(n,) for n in WIDTHS[::2]] + [(37, 41), (2, 33, 3, 17)]:
        yield copy(draw.numbers(*shape), draw.blank(*shape))
    for dtype in EVERY_DTYPE:
        shape = draw.shape()
        yield copy(draw.numbers(*shape), draw.blank(*shape, dtype=dtype))
        yield copy(draw.numbers(*narrower(draw, shape)), draw.blank(*shape, dtype=dtype))
    for number in (0, -7, 2.75, True):
        yield copy(number, draw.blank(*draw.shape()))
    x = draw.numbers(3, 17)
    yield copy(x, x)


@copy.edges
def _(draw):
    x = draw.special()
    for dtype in {draw.dtype, FLOAT32, FLOAT64, BOOL}:
        yield copy(x, draw.blank(len(x), dtype=dtype))
    if draw.is_float:
        halves = draw.array([-2.9, -0.5, 0.5, 2.9])
        yield copy(halves, draw.blank(4, dtype=INT64)).gives(out=[-2, 0, 0, 2])
        yield copy(draw.array([0, NAN, 0.1]), draw.blank(3, dtype=BOOL)).gives(out=[0, 1, 1])
        yield copy(x, draw.blank(len(x), dtype=INT64)).leaving("out")  # any value, but no crash
        yield copy(-1e300, draw.blank(2, dtype=FLOAT32)).gives(out=-INF)
        subnormal = np.finfo(draw.dtype).tiny / 4
        yield copy(draw.array([subnormal] * 19), draw.blank(19)).gives(0, out=subnormal)
    if draw.dtype == INT64:
        yield copy(2**62 + 1, draw.blank(3)).gives(out=2**62 + 1)


@copy.large
def _(draw):
    for shape in LARGE_SHAPES:
        yield copy(draw.numbers(*shape), draw.blank(*shape))
    yield copy(draw.numbers(523, dtype=INT64), draw.blank(521, 523))


def unary_ops(draw):
    """Each operator that takes the dtype, and the dtype of its result."""
    if draw.is_float:
        return [(op, draw.dtype) for op in Unary if op != Unary.NOT]
    exact = [op for op in Unary if op <= Unary.NOT] if draw.dtype == INT64 else [Unary.ABS]
    return [(op, draw.dtype) for op in exact] + [(Unary.SQRT, FLOAT32), (Unary.EXP, FLOAT64)]


@unary.oracle
def _(torch, op, x, out):
    function = torch.bitwise_not if op == Unary.NOT else getattr(torch, op.name.lower())
    return converted(torch, function(*as_tensors(torch, out, x)), out)


@unary.drawn
def _(draw):
    for op, dtype in unary_ops(draw):
        shape = draw.shape()
        yield unary(op, draw.numbers(*shape), draw.blank(*shape, dtype=dtype))
        yield unary(op, draw.numbers(*narrower(draw, shape)), draw.blank(*shape, dtype=dtype))
        if dtype == draw.dtype:
            x = draw.numbers(draw.pick(*WIDTHS))
            yield unary(op, x, x)
    for shape in ODD_SHAPES:
        yield unary(Unary.ABS, draw.numbers(*shape), draw.blank(*shape))


@unary.edges
def _(draw):
    x = draw.special()
    for op, dtype in unary_ops(draw):
        yield unary(op, x, draw.blank(len(x), dtype=dtype))
    if draw.is_float:
        for op, values, results in [
            (Unary.EXP, [1000, -1000, 0, 1], [INF, 0, 1, 2.718282]),
            (Unary.LOG, [0, -1, 1, 0.5], [-INF, NAN, 0, -0.693147]),
            (Unary.SQRT, [-1, 9, INF], [NAN, 3, INF]),
            (Unary.SIGN, [NAN, -3, 0, INF], [0, -1, 0, 1]),
            (Unary.ROUND, [0.5, 1.5, 2.5, -2.5, 0.49999997, 8388609], [0, 2, 2, -2, 0, 8388609]),
        ]:
            yield unary(op, draw.array(values), draw.blank(len(values))).gives(out=results)


@unary.large
def _(draw):
    for op, shape in zip((Unary.EXP, Unary.SIN), LARGE_SHAPES, strict=True):
        yield unary(op, draw.numbers(*shape), draw.blank(*shape))


def binary_ops(dtype):
    if dtype == BOOL:
        return [op for op in Binary if op not in (Binary.SUB, Binary.POW, *DIVISIONS)]
    return [op for op in Binary if dtype == INT64 or op not in BITWISE]


def binary_case(draw, op, a, b, dtype=None, in_place=False):
    """The case with the usual output, and without an integer division by zero."""
    dtype = dtype or draw.dtype
    if op in DIVISIONS and dtype == INT64 and isinstance(b, np.ndarray):
        b = np.where(b == 0, 5, b)
    if op >= Binary.EQ:
        dtype = BOOL
    elif op == Binary.DIV and dtype.kind != "f":
        dtype = FLOAT32
    out = draw.blank(*np.broadcast_shapes(np.shape(a), np.shape(b)), dtype=dtype)
    if in_place and a.dtype == dtype:
        out = a
    return binary(op, a, b, out).within(2 if op in (Binary.POW, Binary.DIV, *DIVISIONS) else 0)


@binary.oracle
def _(torch, op, a, b, out):
    name = f"bitwise_{op.name}" if op in BITWISE else op.name
    return converted(torch, getattr(torch, name.lower())(*as_tensors(torch, out, a, b)), out)


@binary.drawn
def _(draw):
    number = {"f": 1.5, "i": 3, "b": True}[draw.dtype.kind]
    for op in binary_ops(draw.dtype):
        shape = draw.shape()
        a, b = draw.numbers(*shape), draw.numbers(*shape)
        yield binary_case(draw, op, a, b, in_place=draw.pick(True, False))
        yield binary_case(draw, op, *(draw.numbers(*narrower(draw, shape)) for _ in "ab"))
        yield binary_case(draw, op, *draw.pick((a, number), (number, b)))
    for shape in ODD_SHAPES:
        yield binary_case(draw, Binary.MUL, draw.numbers(*shape), draw.numbers(*shape))
    for other in EVERY_DTYPE:
        a, b = draw.numbers(3, 19), draw.numbers(3, 19, dtype=other)
        widest = next(d for d in (FLOAT64, FLOAT32, INT64, BOOL) if d in (draw.dtype, other))
        yield binary_case(draw, Binary.ADD, a, b, widest)
        yield binary_case(draw, Binary.LT, b, a, widest)
    x = draw.numbers(2, 35)
    yield binary(Binary.MUL, x, x, x)
    yield binary(Binary.MUL, x, 0.5, draw.blank(2, 35, dtype=FLOAT32))
    yield binary(Binary.GT, x, 0.5, draw.blank(2, 35, dtype=BOOL))
    if draw.is_float:
        for exponent in (2, 3, -1, 0, 1, 0.5, -0.5, -2.0):
            yield binary_case(draw, Binary.POW, x, exponent)


@binary.edges
def _(draw):
    x = draw.special()
    for op in binary_ops(draw.dtype):
        case = binary_case(draw, op, x[:, None], x[None, :])
        # PyTorch traps on −2⁶³ // −1, and its remainder is NaN once the quotient overflows.
        yield case.unlike_pytorch() if op in DIVISIONS else case
    if draw.is_float:
        for op, a, b, results in [
            (Binary.DIV, [1, -1, 0, 1], [0, 0, 0, -0.0], [INF, -INF, NAN, -INF]),
            (Binary.POW, [-8, 0, NAN, -2, -0.0], [1 / 3, 0, 0, 3, -1], [NAN, 1, 1, -8, -INF]),
            (Binary.POW, [-10, -10, 10], [1001, 1000, 1000], [-INF, INF, INF]),
            (Binary.MUL, [NAN, INF], [0, 0], [NAN, NAN]),
            (Binary.MAXIMUM, [NAN, 1, 1], [1, NAN, 2], [NAN, NAN, 2]),
            (Binary.MINIMUM, [NAN, 1, 1], [1, NAN, 2], [NAN, NAN, 1]),
            (Binary.FLOOR_DIVIDE, [-7, 7, 1, 0, -1], [2, -2, 0, 0, INF], [-4, -4, INF, NAN, -1]),
            (Binary.REMAINDER, [-7, 7, 1, INF, 1], [2, -2, 0, 2, INF], [1, -1, NAN, NAN, 1]),
        ]:
            yield binary_case(draw, op, draw.array(a), draw.array(b)).gives(out=results)
    if draw.dtype == INT64:
        for op, a, b, results in [
            (Binary.ADD, [2**63 - 1, 2**53], [1, 1], [-(2**63), 2**53 + 1]),
            (Binary.POW, [2, 1, -1, -1, 2, 3], [-1, -5, -3, -2, 64, 3], [0, 1, -1, 1, 0, 27]),
            (Binary.FLOOR_DIVIDE, [-7, 7], [2, -2], [-4, -4]),
            (Binary.REMAINDER, [-7, 7], [2, -2], [1, -1]),
        ]:
            yield binary_case(draw, op, draw.array(a), draw.array(b)).gives(out=results)
        for op in DIVISIONS:
            for divisor in (0, draw.array([1, 0])):
                yield binary(op, draw.array([4, 5]), divisor, draw.blank(2)).raises(
                    ZeroDivisionError
                )


@binary.large
def _(draw):
    yield binary_case(draw, Binary.ADD, draw.numbers(300_007), draw.numbers(300_007), in_place=True)
    yield binary_case(draw, Binary.DIV, draw.numbers(521, 523), draw.numbers(521, 1))
    yield binary_case(draw, Binary.LE, draw.numbers(523), draw.numbers(521, 523))


@where.oracle
def _(torch, condition, a, b, out):
    return converted(torch, torch.where(condition, *as_tensors(torch, out, a, b)), out)


@where.drawn
def _(draw):
    for shape in ODD_SHAPES + [draw.shape() for _ in range(10)]:
        condition = draw.numbers(*narrower(draw, shape), dtype=BOOL)
        a = draw.pick(draw.numbers(*shape), draw.numbers(*narrower(draw, shape)), 1)
        b = draw.pick(draw.numbers(*shape), draw.numbers(*shape, dtype=BOOL), 0)
        yield where(condition, a, b, draw.blank(*shape))
    x = draw.numbers(3, 33)
    yield where(draw.numbers(3, 33, dtype=BOOL), 0, x, x)


@where.edges
def _(draw):
    x = draw.special()
    yield where(draw.array([[True], [False]], BOOL), x, x[::-1].copy(), draw.blank(2, len(x)))
    if draw.is_float:  # the side that is not chosen leaves no trace
        condition = draw.array([True, False], BOOL)
        yield where(condition, -INF, draw.array([NAN, 2]), draw.blank(2)).gives(out=[-INF, 2])


@where.large
def _(draw):
    condition = draw.numbers(521, 523, dtype=BOOL)
    yield where(condition, draw.numbers(521, 523), -1.0, draw.blank(521, 523))


@clamp.oracle
def _(torch, x, low, high, out):
    return converted(torch, torch.clamp(*as_tensors(torch, out, x, low, high)), out)


@clamp.drawn
def _(draw):
    for shape in ODD_SHAPES + [draw.shape() for _ in range(10)]:
        low, high = (draw.pick(draw.numbers(*narrower(draw, shape)), n) for n in (-1, 1))
        yield clamp(draw.numbers(*shape), low, high, draw.blank(*shape))


@clamp.edges
def _(draw):
    x = draw.special()
    yield clamp(x, x[:, None].copy(), x[::-1].copy(), draw.blank(len(x), len(x)))
    yield clamp(draw.array([-5, 1, 5]), 0, 2, draw.blank(3)).gives(out=[0, 1, 2])
    yield clamp(draw.array([-5, 1, 5]), 2, 0, draw.blank(3)).gives(out=[0, 0, 0])


@clamp.large
def _(draw):
    yield clamp(draw.numbers(521, 523), draw.numbers(521, 1), 1.0, draw.blank(521, 523))
