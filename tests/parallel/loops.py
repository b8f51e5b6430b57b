"""Users' own loops, which every rank runs. Each asserts what it should find: loops.py NAME..."""

import copy
import sys
import warnings

import numpy as np
import pytest

import pyneuro as pn
from pyneuro import nn
from pyneuro.nn import functional as F
from pyneuro.training import DataParallel
from pyneuro.training.parallel import RankStopped
from pyneuro.training.parallel.job import join

job = join()


def flat(tensors):
    return np.concatenate([x.detach().numpy().ravel() for x in tensors])


def assert_same_on_every_rank(tensors):
    first, *others = job.gather(flat(tensors).tobytes())
    assert others == [first] * (job.size - 1)


def one_processs_steps(backend="cython", captured=False):
    pn.manual_seed(job.rank)  # only rank 0's weights count
    with pn.use_backend(backend):
        model = nn.Sequential(nn.Linear(3, 6), nn.Tanh(), nn.Dropout(0.3), nn.Linear(6, 2))
        parallel = DataParallel(model)
        alone = copy.deepcopy(model)
        pn.manual_seed(7)
        batches = [(pn.randn(rows, 3), pn.randint(2, (rows,))) for rows in [5, 1, 8] * 3]

    def backward(model, x, y):
        model.zero_grad()
        loss = F.cross_entropy(model(x), y)
        loss.backward()
        return loss.detach()

    def train(model, step):
        pn.manual_seed(8)
        optimizer, losses = pn.optim.Adam(model.parameters(), lr=0.05), []
        for x, y in batches:
            losses.append(step(x, y))
            optimizer.step()
        return losses

    own = pn.capture(backward) if captured else backward
    shared = train(model, lambda *xy: parallel.average_gradients(own(model, *parallel.share(*xy))))
    pn.autograd.generator.default_generator.place_in_batch = 0, 1
    expected = train(alone, lambda x, y: backward(alone, x, y).item())
    assert shared == pytest.approx(expected, abs=1e-5)
    assert flat(model.parameters()) == pytest.approx(flat(alone.parameters()), abs=1e-5)
    assert_same_on_every_rank(model.parameters())


def captured():
    one_processs_steps(captured=True)


def on_python():
    one_processs_steps("python")


def on_the_host_harness():
    from pyneuro.backends import switch
    from tests.cupy.host import host_backend

    backend = host_backend()
    switch._LOADERS["cupy"] = lambda: backend
    one_processs_steps("cupy", captured=True)


def unused_and_frozen_parameters():
    model = nn.ParameterList([nn.Parameter(pn.ones(2)) for _ in range(4)])
    parallel = DataParallel(model)
    everyone, one, nobody, thawed = model
    for frozen in (True, False):
        model.zero_grad()
        thawed.requires_grad_(not frozen)
        loss = (everyone + thawed).sum() + (3 * one.sum() if job.rank == 1 else 0)
        loss.backward()
        assert parallel.average_gradients(loss, terms=[3, 1][job.rank]) == 4 + 6 / 4
        assert (everyone.grad.tolist(), one.grad.tolist()) == ([1, 1], [0.75, 0.75])
        assert nobody.grad is None
        assert thawed.grad is None if frozen else thawed.grad.tolist() == [1, 1]


def buffers_and_own_batches():
    model = nn.Sequential(nn.Dropout(0.5), nn.BatchNorm1d(50))
    parallel = DataParallel(model)
    pn.manual_seed(0)
    out = model(pn.ones(4, 50))
    assert len(set(job.gather(flat([out]).tobytes()))) == job.size  # each has masks of its own
    loss = out.square().mean()
    loss.backward()
    parallel.average_gradients(loss)
    assert model[1].running_mean.sum() > 0
    assert_same_on_every_rank([*model.buffers(), model[1].weight.grad])


def unlike_models():
    with pytest.raises(ValueError, match=r"weight is .*\(1, 2\).* rank 0 and .*\(2, 2\).* rank 1"):
        DataParallel(nn.Linear(2, 1 + job.rank))


def uneven_steps():
    model = nn.Linear(1, 1)
    parallel = DataParallel(model)
    if job.rank == 1:
        sys.exit()
    with pytest.raises(RankStopped, match="rank 1 ended"):
        parallel.average_gradients(model(pn.ones(1)).sum())


if __name__ == "__main__":
    warnings.simplefilter("error", UserWarning)
    for name in sys.argv[1:]:
        globals()[name]()
        if job.rank == 0:
            print(name)
