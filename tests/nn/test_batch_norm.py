"""Batch normalisation, and the other small layers that scripts use, against PyTorch."""

import copy

import pytest

import pyneuro as pn
from pyneuro import nn
from tests.nn.oracle import assert_close, check_function, check_layer, normal, twins

OPTIONS = [
    {},
    {"momentum": None},
    {"momentum": 0.5, "eps": 0.1},
    {"affine": False},
    {"bias": False},
    {"track_running_stats": False},
]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("shape", [(5, 3), (2, 3, 4), (1, 3, 6)], ids=str)
@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_training_and_then_evaluating_match_pytorch(options, shape, dtype, backend, torch):
    def call(layer, x, y):
        trained = [layer(x), layer(y * 2 + 1)]
        statistics = [buffer.clone().to(x.dtype) for buffer in layer.buffers()]
        return *trained, layer.eval()(x), *statistics

    def build(lib):
        return lib.nn.BatchNorm1d(3, **options)

    check_layer(torch, build, normal(*shape), normal(*shape, seed=1), call=call, dtype=dtype)
    assert repr(build(pn)) == repr(build(torch))


def test_strided_and_four_dimensional_inputs(backend, torch):
    def function(lib, x, weight):
        return lib.nn.functional.batch_norm(x.transpose(1, 3), None, None, weight, training=True)

    check_function(torch, function, normal(2, 2, 4, 3), normal(3))


def test_a_large_mean_does_not_swamp_the_variance(backend):
    x = pn.tensor([[10000.0], [10001.0], [10002.0]])
    assert_close(nn.BatchNorm1d(1)(x), [[-1.224736], [0], [1.224736]])


def test_pytorchs_running_statistics_load(backend, torch):
    ours, theirs = twins(torch, lambda lib: lib.nn.BatchNorm1d(3))
    theirs(torch.tensor(normal(4, 3)))
    ours.load_state_dict(theirs.state_dict())
    assert ours.num_batches_tracked.dtype == pn.int64
    assert ours.num_batches_tracked.item() == 1
    x = normal(1, 3)
    assert_close(ours.eval()(pn.tensor(x)), theirs.eval()(torch.tensor(x)))


@pytest.mark.parametrize("momentum", [0.1, None])
def test_a_captured_step_keeps_the_same_statistics(momentum, backend):
    pn.manual_seed(0)
    eager = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4, momentum=momentum))
    models = eager, copy.deepcopy(eager)

    def stepper(model):
        optimizer = pn.optim.SGD(model.parameters(), lr=0.1)

        def step(x):
            optimizer.zero_grad()
            loss = model(x).tanh().sum()
            loss.backward()
            optimizer.step()
            return loss

        return step

    plain, captured = stepper(models[0]), pn.capture(stepper(models[1]))
    for turn in range(8):
        for model in models:
            model.train(turn != 5)
        x = pn.randn(6, 3)
        assert plain(x).item() == captured(x).item()
    assert models[1][1].num_batches_tracked.item() == 7
    for mine, other in zip(*(model.state_dict().values() for model in models), strict=True):
        assert pn.equal(mine, other)


@pytest.mark.parametrize(
    ("shape", "error", "message"),
    [
        ((1, 3), ValueError, r"more than one value.*eval\(\)"),
        ((3,), ValueError, r"expected \(N, C\)"),
        ((2, 4, 3), RuntimeError, "expected 3 channels along axis 1"),
    ],
)
def test_a_bad_batch_is_refused_and_changes_nothing(shape, error, message):
    layer = nn.BatchNorm1d(3)
    with pytest.raises(error, match=message):
        layer(pn.ones(shape))
    assert [b.tolist() for b in layer.buffers()] == [[0, 0, 0], [1, 1, 1], 0]


def test_the_small_layers(backend, torch):
    def function(lib, x):
        layers = lib.nn.Unflatten(1, (2, -1)), lib.nn.LogSigmoid(), lib.nn.functional.glu
        return [layer(x) for layer in layers]

    check_function(torch, function, normal(3, 4))
