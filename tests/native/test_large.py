"""Offsets and counts past 2³¹ entries."""

import math
import mmap
import sys
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

import pyneuro as pn
import pyneuro.nn.functional as F
from pyneuro.backends import Backend, find_backend
from pyneuro.backends.machine import free_memory
from tests.kernels.cases import TABLE
from tests.kernels.memory import Strides
from tests.kernels.running import assert_results_close, naming, run
from tests.kernels.table import map_arrays, parameters

pytestmark = pytest.mark.usefixtures("fast_backend")

MAP_NORESERVE = 0x4000  # Linux's flag for addresses that have no memory until they are touched


def spread_out(x, axis):
    """A copy whose two ends along an axis lie over 2³² entries apart."""
    moved = np.ascontiguousarray(np.moveaxis(x, axis, 0))
    step = (2**32 // (len(moved) - 1) + moved.size) * x.itemsize
    flags = mmap.MAP_PRIVATE | MAP_NORESERVE
    memory = mmap.mmap(-1, step * (len(moved) - 1) + moved.nbytes, flags)
    far = np.ndarray(moved.shape, x.dtype, memory, 0, (step, *moved.strides[1:]))
    far[...] = moved
    return np.moveaxis(far, 0, axis)


def call_far_apart(name, turn, *args):
    """Call a kernel on spread-out copies of its arrays. Which axis is spread goes by turns."""
    copies = {}

    def far(x, strides):
        free = {Strides.ANY: x.ndim, Strides.DENSE_ROWS: x.ndim - 1}.get(strides, 0)
        axes = [axis for axis in range(free) if x.shape[axis] > 1 and x.size]
        if id(x) not in copies:
            copies[id(x)] = x, spread_out(x, axes[turn % len(axes)]) if axes else x
        return copies[id(x)][1]

    allowed = map(TABLE[name].strides_of, parameters(name))
    args = [map_arrays(partial(far, strides=s), arg) for arg, s in zip(args, allowed, strict=True)]
    getattr(find_backend().kernels, name)(*args)
    for x, copy in copies.values():
        if x.flags.writeable:
            x[...] = copy


@pytest.mark.skipif(sys.platform != "linux", reason="it needs Linux")
@pytest.mark.parametrize("name", TABLE)
def test_every_kernel_reaches_entries_that_lie_far_apart(name):
    for turn, case in enumerate(TABLE[name].cases("drawn", TABLE[name].dtypes[0])[:12]):
        kernels = SimpleNamespace(**{each: partial(call_far_apart, each, turn) for each in TABLE})
        with naming(case):
            got = run(Backend("far apart", kernels), case)
            assert_results_close(case, got, run(find_backend(), case))


def test_a_broadcast_tensor_counts_past_the_limit():
    x = pn.ones(1).expand(2**31 + 2**10)
    assert x.numel() == x.sum().item() == 2**31 + 2**10


ROWS, WIDTH = 2**21 + 2, 2**10
SIZE = ROWS * WIDTH


@pytest.fixture
def room():
    if free_memory() < 6 * SIZE:
        pytest.skip("it needs 13 GB of free memory")


@pytest.mark.slow
@pytest.mark.usefixtures("room")
def test_real_tensors_past_the_limit():
    """There is room for only one at a time, so the results replace it."""
    x = pn.zeros(SIZE)
    x[-3] = 5
    x.add_(1)
    assert x[-4:].tolist() == [1, 6, 1, 1]
    assert (x.argmax().item(), x.max().item()) == (SIZE - 3, 6)
    assert x.sum().item() == pytest.approx(SIZE, rel=1e-7)
    assert (x > 1).nonzero().tolist() == [[SIZE - 3]]
    assert x[pn.tensor([SIZE - 3, -3, 0])].tolist() == [6, 6, 1]

    x = x.view(ROWS, WIDTH)
    assert x.sum(0)[-4:].tolist() == [ROWS, ROWS + 5, ROWS, ROWS]
    assert x.argmax(0)[-3].item() == ROWS - 1
    assert (x @ pn.ones(WIDTH))[-2:].tolist() == [WIDTH, WIDTH + 5]
    assert (x.T @ pn.ones(ROWS, 5))[-3].tolist() == [ROWS + 5] * 5
    assert F.embedding(pn.tensor(ROWS - 1), x)[-3].item() == 6
    losses = F.cross_entropy(x, pn.zeros(ROWS, dtype=pn.int64), reduction="none")
    assert losses[-1].item() == pytest.approx(math.log(WIDTH - 1 + math.exp(5)))
    del x

    row = pn.linspace(0, 1, WIDTH)
    for operation in (
        lambda x: x.softmax(1),
        lambda x: F.layer_norm(x, [WIDTH]),
        lambda x: x[:, :2] @ row.expand(2, WIDTH),
        lambda x: F.gelu(x),
        lambda x: x.cumsum(1),
    ):
        last = operation(row.expand(ROWS, WIDTH))[-1].tolist()
        assert last == pytest.approx(operation(row[None])[0].tolist())


@pytest.mark.slow
@pytest.mark.usefixtures("room")
def test_contiguous_kernels_past_the_limit():
    weights = pn.empty(SIZE).numpy()
    kernels, norm = find_backend().kernels, np.zeros((), np.float32)
    for fill in kernels.normal, kernels.uniform:
        weights[-(2**11) :] = np.nan
        fill(np.array([1]), weights)
        assert weights[-(2**11) :].std() == pytest.approx(weights[: 2**20].std(), rel=0.1)
    last = weights[-5:].copy()
    kernels.clip_norm([weights], 1.0, norm)
    assert norm == pytest.approx(math.sqrt(SIZE / 3), rel=1e-3)
    assert weights[-5:] == pytest.approx(last / norm)
    settings = np.array([0.5, 0, 0, 0])  # a step of half the gradient, which is the weights
    kernels.sgd_step([weights], [weights], None, [np.zeros((), np.int64)], settings, False)
    assert weights[-5:] == pytest.approx(last / norm / 2)
