"""``DataParallel`` in a user's own loop."""

import re
from pathlib import Path

import pytest

import pyneuro as pn
from pyneuro import nn
from pyneuro.training import DataParallel
from tests.kernels.conftest import host_backend, load
from tests.parallel.conftest import ROOT

LOOPS = Path(__file__).with_name("loops.py")


def run_loops(mpiexec, *names):
    result = mpiexec(2, LOOPS, *names).result()
    assert (result.status, tuple(result.out.split())) == (0, names), result.err


def test_two_ranks(mpiexec):
    steps = ["one_processs_steps", "captured", "on_python"]
    oddities = ["unused_and_frozen_parameters", "buffers_and_own_batches", "unlike_models"]
    run_loops(mpiexec, *steps, *oddities, "uneven_steps")


def test_gradients_travel_by_way_of_the_host(mpiexec):
    load(host_backend)
    run_loops(mpiexec, "on_the_host_harness")


def test_an_exception_on_one_rank_stops_the_others(mpiexec):
    script = """if True:
        import pyneuro as pn
        parallel = pn.training.DataParallel(pn.nn.Linear(1, 1))
        1 / parallel.rank
        parallel.average_gradients(pn.ones(()))"""
    result = mpiexec(2, "-c", script).result()
    assert result.status != 0
    assert "rank 0 failed: division by zero" in result.err


def test_the_manuals_example_gives_the_same_loss_on_one_rank_and_two(mpiexec):
    page = (ROOT / "docs/parallel.md").read_text("utf-8")
    (script,) = re.findall(r"^```python\n(.*?)^```", page, re.S | re.M)
    one, two = (float(mpiexec(n, "-c", script).result().out.split()[-1]) for n in (1, 2))
    assert two == pytest.approx(one, abs=1e-4)


def test_alone_it_changes_nothing():
    model = nn.Linear(2, 1)
    parallel, x = DataParallel(model), pn.randn(3, 2)
    (rows,) = parallel.share(x)
    loss = model(rows).mean()
    loss.backward()
    gradient = model.weight.grad
    assert (parallel.rank, parallel.size, parallel.average_gradients(loss)) == (0, 1, loss.item())
    assert pn.equal(rows, x)
    assert model.weight.grad is gradient


def test_mistakes_are_named():
    parallel = DataParallel(nn.Linear(2, 1))
    with pytest.raises(ValueError, match=r"same rows.*\(3, 2\), \(4,\)"):
        parallel.share(pn.ones(3, 2), pn.ones(4))
    with pytest.raises(ValueError, match="terms must be 0 or more"):
        parallel.average_gradients(pn.ones(()), terms=-1)
    with pytest.raises(RuntimeError, match="captured"):
        pn.capture(lambda x: parallel.average_gradients(x.sum()))(pn.ones(2))
