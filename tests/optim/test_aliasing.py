"""Optimisers and gradient clipping, on parameters and gradients that overlap in memory."""

import numpy as np
import pytest

import pyneuro as pn
from pyneuro import nn, optim
from pyneuro.autograd.memory import find_overlapping
from pyneuro.backends import observing
from tests.nn.oracle import Log, assert_close, normal

pytestmark = pytest.mark.usefixtures("backend")

OPTIMIZERS = {
    "SGD": {"momentum": 0.9},
    "Adam": {},
    "AdamW": {},
    "RMSprop": {"momentum": 0.5},
    "Adagrad": {},
    "Adadelta": {},
}
ALIASES = {
    "transposed": lambda x: [x, x.t()],
    "transposed first": lambda x: [x.t(), x],
    "same": lambda x: [x, x],
    "shifted": lambda x: [x[:3], x[1:], x[2]],
    "crossing": lambda x: [x[:, 1], x[::2], x[:, 1:3]],
    "disjoint": lambda x: [x[:2], x[2:]],
}


def test_transposed_tied_weight_keeps_its_update():
    encoder, decoder = nn.Linear(2, 3, bias=False), nn.Linear(3, 2, bias=False)
    nn.init.zeros_(encoder.weight)
    decoder.weight = nn.Parameter(encoder.weight.t())
    encoder.weight.grad, decoder.weight.grad = pn.ones(3, 2), pn.zeros(2, 3)
    optim.SGD([encoder.weight, decoder.weight], lr=0.1).step()
    assert_close(decoder.weight, np.full((2, 3), -0.1))


def train_aliases(lib, name, alias, wrap_step=lambda step: step):
    storage = lib.tensor(normal(4, 4))
    params = [lib.nn.Parameter(x) for x in (*ALIASES[alias](storage), lib.ones(2).double())]
    optimizer = getattr(lib.optim, name)(params, lr=0.1, weight_decay=0.3, **OPTIMIZERS[name])

    @wrap_step
    def step():
        optimizer.zero_grad()
        sum(((param - index) ** 2).sum() for index, param in enumerate(params)).backward()
        lib.nn.utils.clip_grad_norm_(params, 2.0)
        optimizer.step()

    for _ in range(5):
        step()
    return storage


@pytest.mark.parametrize("alias", ALIASES)
@pytest.mark.parametrize("name", OPTIMIZERS)
def test_aliased_parameters_match_pytorch_captured_or_not(torch, name, alias):
    uncaptured = train_aliases(pn, name, alias)
    assert_close(uncaptured, train_aliases(torch, name, alias))
    assert train_aliases(pn, name, alias, pn.capture).tolist() == uncaptured.tolist()


@pytest.mark.parametrize("share", [pn.from_numpy, pn.from_dlpack])
def test_aliases_made_outside_pyneuro_keep_their_updates(cpu_only, share):
    storage = np.zeros((2, 3), np.float32)
    params = [nn.Parameter(share(storage)), nn.Parameter(share(storage.T))]
    params[0].grad, params[1].grad = pn.ones(2, 3), pn.full((3, 2), 2.0)
    optim.SGD(params, lr=1).step()
    assert storage.tolist() == [[-3] * 3] * 2


def test_gradient_in_a_parameters_memory_is_read_in_order():
    storage = pn.tensor([1.0, 2.0, 4.0])
    first, second = nn.Parameter(storage[1:]), nn.Parameter(pn.zeros(2))
    first.grad, second.grad = storage[:2], storage[1:]
    optim.SGD([first, second], lr=1).step()
    assert (storage.tolist(), second.tolist()) == ([1, 1, 2], [-1, -2])


def test_only_overlapping_parameters_get_a_kernel_call_of_their_own():
    storage = pn.zeros(8)
    params = [nn.Parameter(x) for x in (storage[:2], storage[2:5], storage[4:6], storage[6:])]
    for param in params:
        param.grad = pn.ones_like(param)
    with observing(log := Log()):
        optim.SGD(params, lr=1).step()
    assert log.kernels == ["sgd_step"] * 3
    assert storage.tolist() == [-1, -1, -1, -1, -2, -1, -1, -1]


def test_find_overlapping_sees_ranges_inside_a_longer_one():
    x = pn.zeros(10)
    assert find_overlapping([x[1:2], x[8:], x[:7], x[5:6], x[3:3], x.clone()]) == {0, 2, 3}


@pytest.mark.parametrize(("norm_type", "expected_norm"), [(2, 5), (1, 9)])
def test_clipping_scales_shared_gradient_memory_once(norm_type, expected_norm):
    storage = pn.tensor([1.0, 2.0, 4.0])
    params = [nn.Parameter(pn.zeros(2)), nn.Parameter(pn.zeros(2))]
    params[0].grad, params[1].grad = storage[:2], storage[1:]
    assert_close(nn.utils.clip_grad_norm_(params, 1.0, norm_type), expected_norm)
    assert_close(storage, np.array([1, 2, 4]) / expected_norm)
