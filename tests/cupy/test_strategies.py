"""The sizes at which the backend changes its method, and which the table does not reach."""

import mmap

import numpy as np
import pytest

import pyneuro as pn
from pyneuro.autograd.graph import wrap
from pyneuro.backends import Binary, Reduction
from pyneuro.backends.cupy.scan import best_split
from pyneuro.nn import functional as F
from tests.cupy.host import host_backend
from tests.kernels.cases import (
    attention,
    elementwise,
    embedding,
    indexing,
    matmul,
    normalization,
    optimizers,
    ordering,
    recurrent,
    reductions,
)
from tests.kernels.conftest import load
from tests.kernels.draw import BOOL, FLOAT32, FLOAT64, INT64, Draw
from tests.kernels.running import mixed_layouts, naming, run

T4 = {"multiProcessorCount": 40}
H100 = {"multiProcessorCount": 132, "sharedMemPerBlockOptin": 227 * 1024, "major": 9, "minor": 0}
CELLS = {
    "rnn": (recurrent.tanh_rnn_case, recurrent.through_rnn),
    "lstm": (recurrent.lstm_case, recurrent.through_lstm),
    "gru": (recurrent.gru_case, recurrent.through_gru),
}


def check(make_oracle, backend, case, seed=0):
    oracle = make_oracle(case)
    for layouts in (["contiguous"], mixed_layouts(seed)):
        with naming(case, layouts):
            oracle.check(run(backend, case, layouts))


def attention_cases(draw):
    """Tall tiles need a block for each multiprocessor. Wide heads take several tiles."""
    sizes = [(3, 2, 131, 150, 12, 20), (1, 2, 20, 70, 130, 68), (1, 1, 70, 20, 8, 132)]
    for size in sizes:
        for options in [(False, 0), (True, None, 0.2), (True, -3)]:
            forward = attention.random_attention(draw, size, *options)
            forward["v"][...] *= (size[-1] / 8) ** -0.5  # keeps sums over the width near 1
            yield attention.backward(draw, forward)
    yield attention.backward(
        draw, attention.random_attention(draw, (10, 15, 65, 64, 4, 4), False, 0)
    )


def sorting_cases(draw):
    for n, k in [(1025, 1025), (5000, 5000), (5000, 3), (9001, 1500)]:
        ties = draw.integers(0, 99, 2, n, dtype=draw.dtype)
        yield ordering.top_k_case(draw, ties, k, draw.pick(True, False))
    for n in (1025, 20_011):
        yield ordering.cumsum_case(draw, draw.integers(-9, 9, 2, n, dtype=draw.dtype))
        mask = draw.numbers(n, dtype=BOOL)
        yield indexing.nonzero(mask, draw.blank(mask.sum(), dtype=INT64))


def scatter_cases(draw):
    for size in (1, 5, 3000):
        index, start = draw.integers(-size, size, 2, 2500, 1), draw.integers(0, 9, 2, size, 3)
        values = draw.integers(0, 9, 2, 2500, 3, dtype=draw.dtype)
        yield indexing.scatter(values, 1, index.repeat(3, 2), True, True, start.astype(draw.dtype))
    ids, table = draw.integers(0, 7, 1100), draw.normal(9000, 2)
    grad = draw.integers(0, 9, 1100, 2, dtype=draw.dtype)
    forward = embedding.embedding(table, ids, draw.like(grad))
    backward = embedding.embedding_backward(ids, 3, grad, draw.like(table))
    counted = np.where(ids[:, None] == 3, 0, grad)
    yield forward.then(backward, [(forward["out"], counted)], [(table, backward["out"])])


def other_cases(draw):
    many = [(draw.pick(0, 1, 5, 1025),) for _ in range(131)]
    yield optimizers.adam_case(draw, many, (0.9, 0.99), 0.1, False)
    yield optimizers.sgd_case(draw, many, 0.9, 0, 0.1, True)
    yield optimizers.clip_norm(optimizers.normals(draw, many), 1.0, draw.blank())
    yield normalization.through_layer_norm(
        draw, normalization.layer_case(draw, draw.normal(3, 1500))
    )
    yield matmul.random_product(draw, 300, 270, 290)
    yield matmul.random_product(draw, 3, 4, 5, (2, 3, 2), (3, 1))
    yield reductions.arg_case(draw, Reduction.MIN, draw.integers(0, 5, 2, 40_000, 3))
    yield elementwise.binary_case(
        draw, Binary.ADD, draw.numbers(*[2] * 12), draw.numbers(*[2, 1] * 6)
    )


@pytest.mark.parametrize("dtype", [FLOAT32, FLOAT64], ids=str)
@pytest.mark.parametrize("cases", [attention_cases, sorting_cases, scatter_cases, other_cases])
def test_other_methods_agree_with_the_oracle(make_oracle, cuda, cases, dtype):
    for seed, case in enumerate(cases(Draw(0, dtype))):
        check(make_oracle, cuda, case, seed)


@pytest.mark.parametrize("cell", CELLS)
@pytest.mark.parametrize(
    ("limits", "size", "kernel"),
    [
        pytest.param({}, (3, 77, 20), "scan", id="several tiles"),
        pytest.param({}, (3, 200, 5), "round", id="a large batch"),
        pytest.param({"cooperativeLaunch": 0}, (3, 2, 140), "round", id="no cooperative launch"),
        pytest.param(T4, (2, 32, 256), "scan", id="T4"),
        pytest.param(H100, (2, 32, 256), "scan", id="H100"),
    ],
)
@pytest.mark.requires("host-harness")
def test_scans_within_a_gpus_limits(make_oracle, cell, limits, size, kernel):
    backend, draw, (make, extend) = load(host_backend, **limits), Draw(1, FLOAT32), CELLS[cell]
    check(make_oracle, backend, extend(draw, make(draw, *size)))
    ran = {name for name in backend.device.cupy.counts if "ward_" in name}
    assert ran == {f"forward_{kernel}_kernel", f"backward_{kernel}_kernel"}


@pytest.mark.parametrize("cell", CELLS)
def test_scans_of_classroom_size(make_oracle, gpu, cell):
    draw, (make, extend) = Draw(1, FLOAT32), CELLS[cell]
    for size in [(20, 32, 128), (20, 32, 256), (3, 5000, 16), (3, 2, 2000)]:
        check(make_oracle, pn.backends.find_backend(gpu), extend(draw, make(draw, *size)))


@pytest.mark.requires("host-harness")
def test_a_small_rnn_needs_no_barrier_between_blocks():
    device = load(host_backend, **H100).device
    assert best_split(device, 32, 128, 1, 1, 4)[:4] == (1, 128, 1, 1)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x * 2 + x.T.sum(0, keepdim=True).T,
        lambda x: x.softmax(1) + F.layer_norm(x, (4,)) + x.cumsum(1) + x.sort(1).values,
        lambda x: F.embedding(pn.tensor([2, 0]), x) + x[[2, 1]],
        lambda x: x @ x.T,
        lambda x: F.cross_entropy(x, pn.tensor([0, 1, 2])),
        lambda x: F.scaled_dot_product_attention(*[x[None, None]] * 3),
    ],
)
def test_rows_more_than_2_to_the_32_entries_apart(host, function, monkeypatch):
    cupy, step = pytest.importorskip("cupy"), 2**32 + 4
    no_reserve = 0x4000  # only the pages that are touched take up memory
    pages = mmap.mmap(-1, 8 * step + 16, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | no_reserve)
    memory = cupy.cuda.UnownedMemory(np.frombuffer(pages).ctypes.data, len(pages), pages, 0)
    spread = cupy.ndarray((3, 4), FLOAT32, cupy.cuda.MemoryPointer(memory, 0), (4 * step, 4))
    x, far_apart = pn.randn(3, 4), wrap(spread, host)
    pool = host.device.pool
    in_pool = pool.holds
    monkeypatch.setattr(pool, "holds", lambda at, size: at == memory.ptr or in_pool(at, size))
    assert pn.equal(function(far_apart.copy_(x)), function(x))
