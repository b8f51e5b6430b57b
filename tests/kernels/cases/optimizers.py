import itertools

import numpy as np

from tests.kernels.draw import FLOAT64, INF, INT64, NAN, WIDTHS
from tests.kernels.memory import Strides
from tests.kernels.table import Entry

sgd_step = Entry("sgd_step", ulps=4, strides=Strides.CONTIGUOUS)
adam_step = Entry("adam_step", ulps=4, strides=Strides.CONTIGUOUS)
clip_norm = Entry("clip_norm", ulps=8, relative=True, strides=Strides.CONTIGUOUS)

LARGE_SHAPES = [(389, 397), (3,), (65_537,), (), (129, 33)]


def parameter_shapes(draw):
    return [draw.shape(), (draw.pick(*WIDTHS),), draw.pick((), (0,), (1,))]


def normals(draw, shapes, **options):
    return [draw.normal(*shape, **options) for shape in shapes]


def step_counts(draw, shapes):
    """Parameters that sat out some steps have counts of their own."""
    return [draw.array(draw.pick(0, 0, 1, 7, 5000), INT64) for _ in shapes]


def stepped(torch, optimizer, params, grads, states, **settings):
    """Take one step of a PyTorch optimizer from the given states, which it updates."""
    params = [param.clone() for param in params]
    optimizer = optimizer(params, **settings)
    for param, grad, state in zip(params, grads, states, strict=True):
        param.grad, optimizer.state[param] = grad, state
    optimizer.step()
    return params


def sgd_case(draw, shapes, momentum, dampening, decay, nesterov):
    velocities = normals(draw, shapes) if momentum else None
    settings = draw.array([0.1, momentum, dampening, decay], FLOAT64)
    params, grads = normals(draw, shapes), normals(draw, shapes)
    return sgd_step(params, grads, velocities, step_counts(draw, shapes), settings, nesterov)


@sgd_step.oracle
def _(torch, params, grads, velocities, steps, settings, nesterov):
    named = dict(
        zip(("lr", "momentum", "dampening", "weight_decay"), settings.tolist(), strict=True)
    )
    states = [{} for _ in params]
    for state, velocity, step in zip(states, velocities or [], steps, strict=False):
        if step > 0:
            state["momentum_buffer"] = velocity.clone()
    params = stepped(torch, torch.optim.SGD, params, grads, states, nesterov=nesterov, **named)
    return params, [state.get("momentum_buffer") for state in states], [n + 1 for n in steps]


@sgd_step.drawn
def _(draw):
    styles = [(0, 0, False), (0, 0.3, False), (0.9, 0, False), (0.9, 0.3, False), (0.9, 0, True)]
    for (momentum, dampening, nesterov), decay in itertools.product(styles, (0, 0.1)):
        yield sgd_case(draw, parameter_shapes(draw), momentum, dampening, decay, nesterov)


@sgd_step.edges
def _(draw):
    settings = draw.array([0.1, 0.9, 0.5, 0], FLOAT64)
    params, grads, velocities = ([draw.array([x]), draw.array([x])] for x in (1, 2, 10))
    steps = [draw.array(0, INT64), draw.array(3, INT64)]
    case = sgd_step(params, grads, velocities, steps, settings, False)
    yield case.gives(params=[0.8, 0], velocities=[2, 10], steps=[1, 4])
    params, grads = [draw.array([1, 1])], [draw.array([NAN, INF])]
    case = sgd_step(params, grads, None, steps[:1], draw.array([0.1, 0, 0, 0], FLOAT64), False)
    yield case.gives(params=[[NAN, -INF]])
    yield sgd_step([], [], None, [], settings, False).unlike_pytorch()


@sgd_step.large
def _(draw):
    yield sgd_case(draw, LARGE_SHAPES, 0.9, 0, 0.1, True)


def adam_case(draw, shapes, betas, decay, decoupled):
    params, grads, means = (normals(draw, shapes, scale=scale) for scale in (1, 1, 0.3))
    squares = [np.array(x * x) for x in normals(draw, shapes, shift=1, scale=0.3)]
    settings = draw.array([0.1, *betas, draw.pick(1e-8, 0.1), decay], FLOAT64)
    return adam_step(params, grads, means, squares, step_counts(draw, shapes), settings, decoupled)


def first_adam_step(draw, grad, eps=1e-8):
    params, means, squares = ([draw.array([x] * len(grad))] for x in (1, 0, 0))
    settings = draw.array([0.01, 0.9, 0.999, eps, 0], FLOAT64)
    steps = [draw.array(0, INT64)]
    return adam_step(params, [draw.array(grad)], means, squares, steps, settings, False)


@adam_step.oracle
def _(torch, params, grads, means, squares, steps, settings, decoupled):
    lr, beta1, beta2, eps, decay = settings.tolist()
    means, squares = [m.clone() for m in means], [v.clone() for v in squares]
    states = [
        {"exp_avg": m, "exp_avg_sq": v, "step": n.double()}
        for m, v, n in zip(means, squares, steps, strict=True)
    ]
    optimizer = torch.optim.AdamW if decoupled else torch.optim.Adam
    named = {"lr": lr, "betas": (beta1, beta2), "eps": eps, "weight_decay": decay}
    params = stepped(torch, optimizer, params, grads, states, **named)
    return params, means, squares, [n + 1 for n in steps]


@adam_step.drawn
def _(draw):
    for options in itertools.product([(0.9, 0.999), (0.0, 0.5)], (0, 0.1), (False, True)):
        yield adam_case(draw, parameter_shapes(draw), *options)


@adam_step.edges
def _(draw):
    case = first_adam_step(draw, [1e-3, -1, 1e6, 0])  # a step of lr, whatever the gradient's scale
    yield case.gives(params=[[0.99, 1.01, 0.99, 1]], steps=[1])
    yield first_adam_step(draw, [NAN, INF, 1]).gives(params=[[NAN, NAN, 0.99]])
    yield first_adam_step(draw, [0, 1], eps=0).gives(params=[[NAN, 0.99]])


@adam_step.large
def _(draw):
    yield adam_case(draw, LARGE_SHAPES, (0.9, 0.99), 0.1, True)


@clip_norm.oracle
def _(torch, grads, limit, norm):
    params = [torch.zeros_like(grad) for grad in grads]
    for param, grad in zip(params, grads, strict=True):
        param.grad = grad.clone()
    norm = torch.nn.utils.clip_grad_norm_(params, limit)
    return [param.grad for param in params], norm


@clip_norm.drawn
def _(draw):
    for limit in (0.0, 0.5, 1.0, 3.0, 1000.0, INF):
        yield clip_norm(normals(draw, parameter_shapes(draw)), limit, draw.blank())


@clip_norm.edges
def _(draw):
    def clipped(*grads):
        return clip_norm([draw.array([grad]) for grad in grads], 1.0, draw.blank())

    yield clipped(3, 4).gives(grads=[0.6, 0.8], norm=5)
    yield clipped(0.3, 0.4).gives(0, grads=[0.3, 0.4])
    yield clipped(0, 0).gives(0, grads=[0, 0], norm=0)
    yield clipped().gives(norm=0)
    yield clipped(1, NAN, 0).gives(grads=[NAN] * 3, norm=NAN)
    yield clipped(1, INF).gives(grads=[0, NAN], norm=INF)
    for size in (1e20, 1e200 if draw.dtype == FLOAT64 else 1e36):
        yield clipped(3 * size, 4 * size).gives(grads=[0.6, 0.8]).unlike_pytorch()


@clip_norm.large
def _(draw):
    yield clip_norm(normals(draw, LARGE_SHAPES), 1.0, draw.blank())
