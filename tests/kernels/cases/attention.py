import numpy as np

from tests.kernels.cases.random import drop
from tests.kernels.draw import INF, NAN
from tests.kernels.memory import Strides
from tests.kernels.table import Entry

attention = Entry("attention", ulps=16, strides=Strides.DENSE_ROWS)
attention_backward = Entry("attention_backward", ulps=32, strides=Strides.DENSE_ROWS)

# (B, H, T, S, D, E). A tile is about 48 queries by 64 to 256 keys.
EMPTY_SIZES = [(*(2,) * axis, 0, *(2,) * (5 - axis)) for axis in range(6)]
SMALL_SIZES = [
    (1, 1, 1, 1, 1, 1),
    (2, 3, 5, 5, 4, 4),
    (2, 2, 1, 37, 16, 16),
    (1, 2, 2, 9, 33, 7),
    (3, 1, 7, 3, 3, 17),
    (1, 2, 6, 16, 8, 32),
    (1, 1, 13, 17, 65, 65),
]
TILED_SIZES = [
    (1, 1, 47, 63, 2, 3),
    (1, 1, 48, 64, 4, 2),
    (1, 2, 49, 65, 3, 2),
    (1, 1, 97, 31, 2, 5),
    (1, 1, 7, 129, 5, 9),
    (1, 1, 1, 521, 8, 8),
    (1, 1, 5, 256, 2, 2),
    (1, 1, 13, 257, 3, 2),
]


def attend(draw, q, k, v, mask=None, diagonal=None, scale=1.0, p=0.0):
    out, memo = draw.blank(*q.shape[:3], v.shape[3]), draw.blank(*q.shape[:3], 2)
    key = draw.key() if p else None
    return attention(q, k, v, mask, diagonal, scale, p, key, out, memo).leaving("memo")


def random_mask(draw, *shape):
    """Offsets and holes. Some queries see no key, and some only the last few."""
    mask = np.where(draw.integers(0, 4, *shape) == 0, draw.array(-INF), draw.normal(*shape))
    if not draw.repeating:
        mask[:, :, 1::5] = -INF
        mask[:, :, 2::5, :-2] = -INF
    return mask


def random_attention(draw, size, masked=False, diagonal=None, p=0.0):
    b, h, t, s, d, e = size
    q, k, v = draw.normal(b, h, t, d), draw.normal(b, h, s, d), draw.normal(b, h, s, e)
    mask = random_mask(draw, b, h, t, s) if masked else None
    return attend(draw, q, k, v, mask, diagonal, max(d, 1) ** -0.5, p)


def one_head(draw, q, k, v, mask=None, **options):
    mask = None if mask is None else draw.array([[mask]])
    return attend(draw, *(draw.array([[matrix]]) for matrix in (q, k, v)), mask, **options)


@attention.oracle
def _(torch, q, k, v, mask, diagonal, scale, p, key, out, memo):
    shape = (*q.shape[:3], k.shape[2])
    mask = torch.zeros(shape, dtype=q.dtype) if mask is None else mask
    if diagonal is not None:
        mask = mask.masked_fill(~torch.ones(shape[2:], dtype=torch.bool).tril(diagonal), -INF)
    if key is None and q.numel() and v.numel():
        return torch.nn.functional.scaled_dot_product_attention(q, k, v, mask, scale=scale), None
    blind = mask.isneginf().all(-1, keepdim=True)
    weights = (scale * q @ k.mT + mask).masked_fill(blind, 0).softmax(-1).masked_fill(blind, 0)
    return (weights if key is None else drop(torch, weights, p, key)) @ v, None


@attention.drawn
def _(draw):
    for size in EMPTY_SIZES:
        yield random_attention(draw, size, draw.pick(True, False), draw.pick(None, 0))
    for size in SMALL_SIZES + TILED_SIZES:
        queries, keys = size[2:4]
        yield random_attention(draw, size, diagonal=draw.pick(None, 0, keys - queries))
        diagonal = draw.pick(None, None, keys - queries, -2, keys // 2, keys + 3)
        yield random_attention(
            draw, size, draw.pick(True, True, False), diagonal, draw.pick(0, 0.3)
        )
    yield random_attention(draw, (2, 2, 9, 9, 4, 4), True, 0, 0.5)
    for diagonal in (None, -1, 0, 20):  # a lone query has a strategy of its own
        yield random_attention(draw, (1, 2, 1, 35, 19, 70), True, diagonal)


def awkward(draw):
    """Cases with known outputs, whose backward passes are also worth a run."""
    q, k, v = [[1, 0], [0, 1]], [[1, 0], [0, 1]], [[10], [20]]
    yield one_head(draw, q, k, v).gives(1e-5, out=[[12.689414], [17.310586]])
    yield one_head(draw, q, k, v, diagonal=0).gives(1e-5, out=[[10], [17.310586]])
    yield one_head(draw, q, k, v, diagonal=-1).gives(out=[[0], [10]])
    yield one_head(draw, q, k, v, [[-INF, -INF], [-INF, 0]]).gives(out=[[0], [20]])
    yield one_head(draw, q, k, v, p=1.0).gives(out=0)
    yield one_head(draw, q, k, v, scale=1e4).gives(out=[[10], [20]])
    yield one_head(draw, q, k, v, scale=-1e4).gives(out=[[20], [10]])
    yield one_head(draw, q, k, v, scale=0.0, diagonal=0).gives(out=[[10], [15]])
    lone, keys = np.eye(1, 16), np.eye(2, 16)
    yield one_head(draw, lone, keys, v, scale=1e9 / 3).gives(out=[[10]])
    yield one_head(draw, lone, keys, v, [[-INF, -INF]]).gives(out=[[0]])
    # A mask of the most negative float hides a key, but a row of nothing else is a tie.
    lowest = np.finfo(draw.dtype).min
    tied = one_head(draw, q, k, v, [[0, lowest], [lowest, lowest]]).gives(out=[[10], [15]])
    yield tied.unlike_pytorch()  # whose backward pass loses the row's sum beside such a peak


@attention.edges
def _(draw):
    yield from awkward(draw)
    q, k, v = [[1, 0], [NAN, 1]], [[1, 0], [1, 0]], [[10], [20]]
    yield one_head(draw, q, k, v).gives(out=[[15], [NAN]]).unlike_pytorch()
    yield one_head(draw, k, q, v).gives(out=NAN).unlike_pytorch()
    yield one_head(draw, k, q, v, diagonal=0).gives(out=[[10], [NAN]]).unlike_pytorch()


@attention.large
def _(draw):
    yield random_attention(draw, (6, 4, 64, 64, 32, 32), diagonal=0)
    yield random_attention(draw, (1, 1, 307, 307, 16, 24), diagonal=0, p=0.1)
    yield random_attention(draw, (1, 3, 101, 521, 19, 16), masked=True)
    yield random_attention(draw, (4, 4, 1, 521, 64, 64), diagonal=520)


@attention_backward.follows(attention)
def backward(draw, forward):
    inputs = [forward[name] for name in "qkv"]
    grad = draw.normal(*forward["out"].shape)
    grads = [draw.like(array) for array in inputs]
    case = attention_backward(*forward.calls[-1].args.values(), grad, *grads)
    return forward.then(case, [(forward["out"], grad)], zip(inputs, grads, strict=True))


@attention_backward.edges
def _(draw):
    for forward in awkward(draw):
        yield backward(draw, forward)
    q, k, v = (draw.normal(1, 2, 7, 5) for _ in "qkv")
    for blind in [{"mask": np.full((1, 2, 7, 7), -INF, draw.dtype)}, {"diagonal": -7}]:
        case = backward(draw, attend(draw, q, k, v, **blind))
        yield case.gives(0, out=0, grad_q=0, grad_k=0, grad_v=0)
