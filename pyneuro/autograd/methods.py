"""Which function each of a tensor's methods and operators is: ``x.sum(0)`` is ``sum(x, 0)``."""

from collections.abc import Callable

from pyneuro.autograd import factories, random, typed
from pyneuro.autograd.ops import (
    activations,
    arithmetic,
    casts,
    counting,
    diagonals,
    elementwise,
    indexing,
    inplace,
    joining,
    logic,
    masking,
    ordering,
    reductions,
    shorthands,
    statistics,
    subscripts,
    views,
)
from pyneuro.autograd.ops.casts import Value
from pyneuro.autograd.ops.inplace import in_place, reshaping
from pyneuro.autograd.ops.matmul import bmm, dot, matmul, mm, mv, outer
from pyneuro.autograd.ops.softmax import log_softmax, softmax
lazy from pyneuro.autograd.tensor import Tensor


def _reflected(operation: Callable[[Value, Value], Tensor]) -> Callable[[Tensor, Value], Tensor]:
    """The method for ``2 - x``, which Python calls with the operands swapped."""
    return lambda self, other: operation(other, self)


class TensorMethods:
    """The functions that ``Tensor`` has as methods. Each takes the tensor as its first argument."""

    __slots__ = ()

    to = casts.to
    type = typed.type_
    clone = casts.clone
    contiguous = casts.contiguous

    new = typed.new
    new_tensor = factories.new_tensor
    new_empty = factories.new_empty
    new_zeros = factories.new_zeros
    new_ones = factories.new_ones
    new_full = factories.new_full

    view = views.view
    reshape = views.reshape
    flatten = views.flatten
    unflatten = views.unflatten
    squeeze = views.squeeze
    unsqueeze = views.unsqueeze
    permute = views.permute
    transpose = swapaxes = swapdims = views.transpose
    t = views.t
    movedim = moveaxis = views.movedim
    expand = broadcast_to = views.expand
    select = views.select
    narrow = views.narrow
    split = views.split
    chunk = views.chunk
    unbind = views.unbind
    diagonal = diagonals.diagonal
    squeeze_ = reshaping(views.squeeze)
    unsqueeze_ = reshaping(views.unsqueeze)
    transpose_ = reshaping(views.transpose)
    t_ = reshaping(views.t)

    __getitem__ = subscripts.getitem
    __setitem__ = subscripts.setitem
    gather = indexing.gather
    scatter = indexing.scatter
    scatter_ = indexing.scatter_
    scatter_add = indexing.scatter_add
    scatter_add_ = indexing.scatter_add_
    index_select = indexing.index_select
    index_add = indexing.index_add
    index_add_ = indexing.index_add_
    nonzero = indexing.nonzero
    masked_select = shorthands.masked_select
    index_fill = shorthands.index_fill
    unfold = views.unfold

    masked_fill = masking.masked_fill
    tril = masking.tril
    triu = masking.triu
    diag = masking.diag
    trace = diagonals.trace
    nan_to_num = shorthands.nan_to_num

    repeat = joining.repeat
    repeat_interleave = joining.repeat_interleave
    tile = shorthands.tile
    roll = joining.roll
    flip = joining.flip

    add = __add__ = __radd__ = arithmetic.add
    sub = subtract = __sub__ = arithmetic.sub
    mul = multiply = __mul__ = __rmul__ = arithmetic.mul
    div = divide = true_divide = __truediv__ = arithmetic.div
    floor_divide = __floordiv__ = arithmetic.floor_divide
    remainder = __mod__ = arithmetic.remainder
    pow = __pow__ = arithmetic.pow
    __rsub__ = _reflected(arithmetic.sub)
    __rtruediv__ = _reflected(arithmetic.div)
    __rfloordiv__ = _reflected(arithmetic.floor_divide)
    __rmod__ = _reflected(arithmetic.remainder)
    __rpow__ = _reflected(arithmetic.pow)
    maximum = arithmetic.maximum
    minimum = arithmetic.minimum
    clamp = clip = arithmetic.clamp
    clamp_min = arithmetic.clamp_min
    clamp_max = arithmetic.clamp_max
    addcmul = arithmetic.addcmul
    addcdiv = arithmetic.addcdiv
    lerp = arithmetic.lerp

    neg = __neg__ = elementwise.neg
    abs = __abs__ = elementwise.abs
    sign = elementwise.sign
    exp = elementwise.exp
    expm1 = elementwise.expm1
    log = elementwise.log
    log1p = elementwise.log1p
    log2 = elementwise.log2
    log10 = elementwise.log10
    sqrt = elementwise.sqrt
    rsqrt = elementwise.rsqrt
    square = elementwise.square
    reciprocal = elementwise.reciprocal
    sin = elementwise.sin
    cos = elementwise.cos
    tan = elementwise.tan
    erf = elementwise.erf
    floor = elementwise.floor
    ceil = elementwise.ceil
    round = elementwise.round
    trunc = elementwise.trunc

    relu = activations.relu
    sigmoid = activations.sigmoid
    tanh = activations.tanh
    softmax = softmax
    log_softmax = log_softmax

    eq = logic.eq
    ne = logic.ne
    lt = __lt__ = logic.lt
    le = __le__ = logic.le
    gt = __gt__ = logic.gt
    ge = __ge__ = logic.ge
    bitwise_and = __and__ = __rand__ = logic.bitwise_and
    bitwise_or = __or__ = __ror__ = logic.bitwise_or
    bitwise_xor = __xor__ = __rxor__ = logic.bitwise_xor
    bitwise_not = __invert__ = logic.bitwise_not
    logical_and = logic.logical_and
    logical_or = logic.logical_or
    logical_xor = logic.logical_xor
    logical_not = logic.logical_not
    isnan = logic.isnan
    isinf = logic.isinf
    isfinite = logic.isfinite
    isclose = logic.isclose
    allclose = logic.allclose
    equal = logic.equal

    sum = reductions.sum
    mean = reductions.mean
    prod = reductions.prod
    max = reductions.max
    min = reductions.min
    amax = reductions.amax
    amin = reductions.amin
    argmax = reductions.argmax
    argmin = reductions.argmin
    any = reductions.any
    all = reductions.all
    count_nonzero = reductions.count_nonzero
    var = statistics.var
    std = statistics.std
    logsumexp = statistics.logsumexp
    norm = statistics.norm

    topk = ordering.topk
    sort = ordering.sort
    argsort = ordering.argsort
    cumsum = ordering.cumsum
    cumprod = shorthands.cumprod
    diff = shorthands.diff
    median = counting.median
    unique = counting.unique
    bincount = counting.bincount
    histc = counting.histc
    histogram = counting.histogram

    matmul = __matmul__ = matmul
    mm = mm
    bmm = bmm
    mv = mv
    dot = dot
    outer = outer
    addmm = shorthands.addmm
    baddbmm = shorthands.baddbmm

    multinomial = random.multinomial
    bernoulli = random.bernoulli
    uniform_ = random.uniform_
    normal_ = random.normal_

    copy_ = inplace.copy_
    fill_ = inplace.fill_
    zero_ = inplace.zero_
    add_ = __iadd__ = inplace.add_
    sub_ = __isub__ = inplace.sub_
    mul_ = __imul__ = inplace.mul_
    div_ = __itruediv__ = inplace.div_
    floor_divide_ = __ifloordiv__ = in_place(arithmetic.floor_divide)
    remainder_ = __imod__ = in_place(arithmetic.remainder)
    pow_ = __ipow__ = in_place(arithmetic.pow)
    bitwise_and_ = __iand__ = in_place(logic.bitwise_and)
    bitwise_or_ = __ior__ = in_place(logic.bitwise_or)
    bitwise_xor_ = __ixor__ = in_place(logic.bitwise_xor)
    clamp_ = clip_ = in_place(arithmetic.clamp)
    clamp_min_ = in_place(arithmetic.clamp_min)
    clamp_max_ = in_place(arithmetic.clamp_max)
    addcmul_ = in_place(arithmetic.addcmul)
    addcdiv_ = in_place(arithmetic.addcdiv)
    lerp_ = in_place(arithmetic.lerp)
    masked_fill_ = in_place(masking.masked_fill)
    index_fill_ = in_place(shorthands.index_fill)
    fill_diagonal_ = diagonals.fill_diagonal_
    tril_ = in_place(masking.tril)
    triu_ = in_place(masking.triu)
    neg_ = in_place(elementwise.neg)
    abs_ = in_place(elementwise.abs)
    sign_ = in_place(elementwise.sign)
    exp_ = in_place(elementwise.exp)
    log_ = in_place(elementwise.log)
    square_ = in_place(elementwise.square)
    sqrt_ = in_place(elementwise.sqrt)
    floor_ = in_place(elementwise.floor)
    ceil_ = in_place(elementwise.ceil)
    round_ = in_place(elementwise.round)
    relu_ = in_place(activations.relu)
    sigmoid_ = in_place(activations.sigmoid)
    tanh_ = in_place(activations.tanh)
