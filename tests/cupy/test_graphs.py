"""A captured step is a CUDA graph."""

import gc

import pytest

import pyneuro as pn
from pyneuro import nn
from pyneuro.backends.cupy import graph
from pyneuro.nn import functional as F


def test_a_training_step_is_one_graph_and_never_waits(host):
    model = nn.Sequential(nn.Embedding(5, 4), nn.Dropout(), nn.Linear(4, 5))
    optimizer = pn.optim.Adam(model.parameters())

    @pn.capture
    def step(ids):
        optimizer.zero_grad()
        loss = F.cross_entropy(model(ids), ids)
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        return loss

    losses = [step(pn.tensor([k % 5, 1])) for k in range(6)]
    counts = host.device.cupy.counts
    assert (counts["waits"], counts["captures"], counts["graph launches"]) == (0, 1, 5)
    assert len({loss.item() for loss in losses}) == 6


def test_live_values_reach_their_own_step_when_the_host_runs_ahead(cuda):
    weight = pn.zeros(1, requires_grad=True)
    optimizer = pn.optim.SGD([weight], lr=0.0)

    @pn.capture
    def step():
        weight.grad = -pn.ones(1)
        optimizer.step()
        return weight.detach(), [pn.rand(1) for _ in range(30)]

    pn.manual_seed(0)
    results = []
    for rate in range(50):
        optimizer.param_groups[0]["lr"] = float(rate)
        results.append(step())
    assert [w.item() for w, _ in results] == [n * (n + 1) / 2 for n in range(50)]
    pn.manual_seed(0)
    expected = pn.cat([pn.rand(1) for _ in range(50 * 30)])
    assert pn.equal(pn.cat([draw for _, draws in results for draw in draws]), expected)


def test_inputs_that_share_memory_with_what_the_step_writes(cuda, runs):
    state = pn.zeros(4)

    @pn.capture
    def step(written, read):
        written += 1
        state.add_(10)
        return read * 1

    a, b = pn.zeros(4), pn.zeros(4)
    calls = [(a, b), (a, a), (b, a), (a, state), (state, state), (a, b)]
    assert [step(*call)[0].item() for call in calls] == [0, 2, 2, 40, 51, 1]
    assert (a[0].item(), len(runs)) == (4, 4)  # one for each pattern of identical tensors


def test_a_large_input_is_read_where_it_lies(host, monkeypatch):
    monkeypatch.setattr(graph, "LARGEST_COPY", 100)
    step, data = pn.capture(lambda x: x.sum()), pn.arange(600).view(20, 30)
    for row in [*range(20), 19, 19]:
        assert step(data[row]).item() == 900 * row + 435
    assert host.device.cupy.counts["captures"] == 19


def test_empty_and_unused_tensors(cuda):
    step = pn.capture(lambda x, unused: (x + 1, x.sum()))
    for _ in range(3):
        empty, total = step(pn.ones(0, 3), pn.ones(2, backend="python"))
        assert (empty.shape, total.item()) == ((0, 3), 0)
    nothing = pn.capture(lambda x: x + 1)
    assert [nothing(pn.ones(0)).shape for _ in range(3)] == [(0,)] * 3


def test_recordings_share_an_arena_that_goes_with_them(host):
    pool, step = host.device.pool, pn.capture(lambda n: pn.ones(n).softmax(0).sum())
    host.capture_lanes  # noqa: B018  # made once, and kept
    before = pool.used_bytes()
    for n in [*range(1000, 11_000, 1000)] * 3:
        assert step(n).item() == pytest.approx(1)
    assert pool.used_bytes() - before < 3 * 4 * 10_000
    del step
    gc.collect()
    assert pool.used_bytes() == before


@pytest.mark.usefixtures("fast_backend")
def test_a_step_on_both_cpu_and_gpu_runs_each_time(cuda):
    count = pn.zeros(1, backend="cython")

    @pn.capture
    def step(x):
        count.add_(1)
        return x * 2

    assert [step(pn.full((1,), k, backend="cupy")).item() for k in range(4)] == [0, 2, 4, 6]
    assert count.item() == 4


def test_tf32_is_off_until_asked_for_and_reaches_a_graph(cuda):
    x, eye = pn.full((1024, 1024), 1 + 2**-14), pn.eye(1024)
    step = pn.capture(lambda a: (a @ eye)[0, 0])
    assert pn.get_float32_matmul_precision() == "highest"
    assert [step(x).item() for _ in range(2)] == [1 + 2**-14] * 2
    pn.set_float32_matmul_precision("high")
    try:
        rounds = cuda.device.capability >= (8, 0) or cuda.device.name == "host harness"
        assert step(x).item() == (x @ eye)[0, 0].item() == (1 if rounds else 1 + 2**-14)
    finally:
        pn.set_float32_matmul_precision("highest")
    assert step(x).item() == 1 + 2**-14
    with pytest.raises(ValueError, match="'highest', 'high' or 'medium'"):
        pn.set_float32_matmul_precision("low")
