"""Single operations, each written once in the API that pyneuro and PyTorch share."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Ids:
    """Stands for an int64 input with values below ``limit``."""

    shape: tuple
    limit: int


@dataclass(frozen=True)
class Operation:
    """``function(engine, *tensors)``. With ``backward``, its gradients are timed too."""

    function: Callable
    inputs: tuple
    backward: bool = False
    flops: float = 0
    random: bool = False  # engines draw different numbers, so only the results' sizes compare

    def arrays(self, dtype):
        generator = np.random.default_rng(0)
        return [
            generator.integers(spec.limit, size=spec.shape)
            if isinstance(spec, Ids)
            else generator.standard_normal(spec).astype(dtype)
            for spec in self.inputs
        ]

    def make_call(self, engine, dtype="float32"):
        tensors = [engine.tensor(array) for array in self.arrays(dtype)]
        if not self.backward:
            return lambda: self.function(engine, *tensors)
        leaves = [tensor.requires_grad_() for tensor in tensors if tensor.is_floating_point()]
        shape = tuple(self.function(engine, *tensors).shape)
        grad = engine.tensor(upstream_gradient(shape, dtype))
        return lambda: engine.autograd.grad(self.function(engine, *tensors), leaves, grad)[0]


def upstream_gradient(shape, dtype):
    return np.random.default_rng(1).standard_normal(shape).astype(dtype)


def matmul(m, k, n, layout="nn"):
    """``layout`` says of each operand whether it is stored as it is (n) or transposed (t)."""
    a_turned, b_turned = (letter == "t" for letter in layout)
    return Operation(
        lambda e, a, b: (a.T if a_turned else a) @ (b.T if b_turned else b),
        ((k, m) if a_turned else (m, k), (n, k) if b_turned else (k, n)),
        flops=2 * m * k * n,
    )


def softmax(rows, columns):
    return Operation(lambda e, x: e.softmax(x, -1), ((rows, columns),))


def attention(batch, heads, length, width):
    """Causal, with its backward pass: two products and then four, over half of the scores."""
    shape = (batch, heads, length, width)
    return Operation(
        lambda e, q, k, v: e.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True),
        (shape, shape, shape),
        backward=True,
        flops=6 * math.prod(shape) * length,
    )


def parse_kernel(text):
    """Such as ``matmul:64x64x64:nt``, ``softmax:768x64`` or ``attention:12x4x64x32``."""
    name, sizes, *layout = text.split(":")
    make = {"matmul": matmul, "softmax": softmax, "attention": attention}[name]
    return make(*map(int, sizes.split("x")), *layout)


SQUARE = [f"{n}x{n}x{n}" for n in (64, 256, 1024, 2048)]
SKINNY_AND_ODD = ["333x777x555", "1x768x3072", "8x1024x1024", "2048x256x65", "4096x16x16"]
KERNELS = [
    *(
        f"matmul:{size}:{turn}"
        for size in SQUARE + SKINNY_AND_ODD
        for turn in ("nn", "nt", "tn", "tt")
    ),
    *(f"softmax:{size}" for size in ("768x64", "4096x1024", "64x50257")),
    *(f"attention:{size}" for size in ("12x4x64x32", "1x8x1024x64")),
]


def clip(engine, *grads):
    holders = [grad.detach().requires_grad_() for grad in grads]
    for holder, grad in zip(holders, grads, strict=True):
        holder.grad = grad * 2
    return engine.nn.utils.clip_grad_norm_(holders, 1.0)


def everyday(rows, columns):
    """The operations around the hot kernels, on a matrix of this size."""
    x, row, column = (rows, columns), (columns,), (rows, 1)
    ids, classes = Ids((rows,), rows), Ids((rows,), columns)

    def of(function, *inputs, **options):
        return Operation(function, inputs or (x,), **options)

    def differentiated(function, *inputs):
        return of(lambda e, *args: function(e.nn.functional, *args), *inputs, backward=True)

    return {
        "add": of(lambda e, a, b: a + b, x, x),
        "add-row": of(lambda e, a, b: a + b, x, row),
        "mul-column": of(lambda e, a, b: a * b, x, column),
        "mul-number": of(lambda e, a: a * 0.5),
        "add-transposed": of(lambda e, a, b: a + b.T, x, x[::-1]),
        "square": of(lambda e, a: a**2),
        "power": of(lambda e, a: a.abs() ** 1.7),
        "exp": of(lambda e, a: a.exp()),
        "log": of(lambda e, a: a.abs().log()),
        "sin": of(lambda e, a: a.sin()),
        "clamp": of(lambda e, a: a.clamp(-1, 1)),
        "compare": of(lambda e, a: (a > 0) & (a < 1)),
        "where": of(lambda e, a, b: e.where(a > 0, a, b), x, x),
        "masked-fill": of(lambda e, a: a.masked_fill(a > 0, 0.0)),
        "tril": of(lambda e, a: a.tril()),
        "transpose": of(lambda e, a: a.T.contiguous()),
        "cat-0": of(lambda e, a, b: e.cat([a, b], 0), x, x),
        "cat-1": of(lambda e, a, b: e.cat([a, b], 1), x, x),
        "stack-last": of(lambda e, a, b: e.stack([a, b], -1), x, x),
        "sum": of(lambda e, a: a.sum()),
        "sum-0": of(lambda e, a: a.sum(0)),
        "sum-1": of(lambda e, a: a.sum(1)),
        "mean-1": of(lambda e, a: a.mean(1)),
        "var-1": of(lambda e, a: a.var(1)),
        "max-0": of(lambda e, a: a.max(0).values),
        "max-1": of(lambda e, a: a.max(1).values),
        "argmax-1": of(lambda e, a: a.argmax(1)),
        "cumsum": of(lambda e, a: a.cumsum(1)),
        "topk": of(lambda e, a: a.topk(3).values),
        "sort": of(lambda e, a: a.sort().values),
        "slice": of(lambda e, a: a[1:, ::2], backward=True),
        "index-rows": of(lambda e, a, i: a[i], x, ids, backward=True),
        "index-pairs": of(lambda e, a, i, j: a[i, j], x, ids, classes),
        "index-mask": of(lambda e, a: a[a > 0]),
        "gather": of(lambda e, a, i: a.gather(1, i), x, Ids(x, columns), backward=True),
        "embedding": differentiated(lambda F, a, i: F.embedding(i, a), x, ids),
        "relu": differentiated(lambda F, a: F.relu(a)),
        "gelu": differentiated(lambda F, a: F.gelu(a)),
        "tanh": of(lambda e, a: a.tanh(), backward=True),
        "softmax-0": differentiated(lambda F, a: F.softmax(a, 0)),
        "log-softmax": differentiated(lambda F, a: F.log_softmax(a, 1)),
        "layer-norm": differentiated(lambda F, a, w, b: F.layer_norm(a, row, w, b), x, row, row),
        "cross-entropy": differentiated(lambda F, a, y: F.cross_entropy(a, y), x, classes),
        "mse": differentiated(lambda F, a, b: F.mse_loss(a, b), x, x),
        "dropout": of(lambda e, a: e.nn.functional.dropout(a, 0.1), backward=True, random=True),
        "randn": of(lambda e, a: e.randn_like(a), random=True),
        "multinomial": of(lambda e, a: e.multinomial(a.abs(), 1), random=True),
        "clip": of(clip, x, x, row),
    }


def parse_everyday(text):
    """Such as ``topk:768x130``."""
    name, sizes = text.split(":")
    return everyday(*map(int, sizes.split("x")))[name]


EVERYDAY = [f"{name}:{size}" for size in ("768x130", "2000x1000") for name in everyday(1, 1)]
