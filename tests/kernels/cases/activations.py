import numpy as np

from pyneuro.backends import Activation
from tests.kernels.draw import INF, NAN, WIDTHS
from tests.kernels.table import Entry

activation = Entry("activation", ulps=4)
activation_backward = Entry("activation_backward", ulps=16)


@activation.oracle
def activate(torch, kind, z, out=None):
    if kind == Activation.GELU_TANH:
        return torch.nn.functional.gelu(z, approximate="tanh")
    return getattr(torch.nn.functional, kind.name.lower())(z)


@activation.drawn
def _(draw):
    for kind in Activation:
        for shape in [draw.pick((), (0,), (2, 0)), (draw.pick(*WIDTHS),), draw.shape(), (5, 67)]:
            yield activation(kind, draw.normal(*shape, scale=3), draw.blank(*shape))


def far_values(draw):
    """The special values, except those at which z · gate(z) is ∞ · 0 or may overflow on the way."""
    z = draw.special()
    return z[~(abs(z) > 1e30)]


@activation.edges
def _(draw):
    for kind in Activation:
        z = draw.special() if kind.slope_uses_output else far_values(draw)
        yield activation(kind, z, draw.like(z))
        z = draw.normal(2, 37)
        yield activation(kind, z, z)
    for kind, z, results, within in [
        (Activation.RELU, [2, -2, 0, NAN, -INF], [2, 0, 0, NAN, 0], 0),
        (Activation.SIGMOID, [-4, -2, 0, 2, 4], [0.018, 0.119, 0.5, 0.881, 0.982], 5e-4),
        (Activation.SIGMOID, [1000, -1000], [1, 0], 0),
        (Activation.TANH, [1e-5, 50, -50], [1e-5, 1, -1], 2e-12),
        (Activation.GELU, [1, 0], [0.841345, 0], 1e-6),
        (Activation.GELU_TANH, [1, 0], [0.841192, 0], 1e-6),
        (Activation.SILU, [1, -1000], [0.731059, 0], 1e-6),
    ]:
        yield activation(kind, draw.array(z), draw.blank(len(z))).gives(within, out=results)


@activation.large
def _(draw):
    for kind, shape in [(Activation.GELU, (150_001,)), (Activation.TANH, (389, 397))]:
        yield activation(kind, draw.normal(*shape, scale=3), draw.blank(*shape))


@activation_backward.follows(activation)
def backward(draw, forward, grad=None):
    kind, z, a = forward["kind"], forward["z"], forward["out"]
    grad = draw.normal(*z.shape) if grad is None else grad
    out = draw.pick(draw.like(z), grad)
    case = activation_backward(kind, a if kind.slope_uses_output else z, grad, out)
    return forward.then(case, [(a, grad)], [(z, out)])


@activation_backward.edges
def _(draw):
    for kind in Activation:
        z = draw.special() if kind.slope_uses_output else far_values(draw)
        yield backward(draw, activation(kind, z, draw.like(z)))
    z = draw.array([0, NAN, -1, 1])
    forward = activation(Activation.RELU, z, draw.like(z))
    yield backward(draw, forward, draw.array([5, 5, NAN, INF])).gives(out=[0, 5, 0, INF])
    z = draw.array([0])
    for kind, slope in zip(Activation, [0, 0.25, 1, 0.5, 0.5, 0.5], strict=True):
        yield backward(draw, activation(kind, z, draw.like(z)), draw.array([1])).gives(out=slope)
    z = draw.array([0.25, -0.25]) * np.finfo(draw.dtype).max  # z² overflows, the slope does not
    for kind in (Activation.GELU, Activation.GELU_TANH, Activation.SILU):
        forward = activation(kind, z, draw.like(z)).unlike_pytorch()
        yield backward(draw, forward, draw.array([1, 1])).gives(out=[1, 0])
