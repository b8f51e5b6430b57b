"""A sample of the random programs. ``python -m tests.differential`` runs any number."""

import pytest

from tests.conftest import require
from tests.differential.engines import Backend, PyTorch
from tests.differential.search import reports
from tests.differential.tally import Tally


def check(seeds, followers=(), capturing=()):
    tally = Tally()
    report = next(reports(seeds, followers, capturing, tally), None)
    print(tally)
    assert report is None, f"\n{report}"
    assert not tally.find_exceeded_caps()
    return tally


@pytest.mark.parametrize(("name", "programs"), [("python", 700), ("cupy", 300)])
def test_a_backend_agrees_with_cython(name, programs):
    require("cython")
    require(name)
    check(range(programs), followers=[Backend(name)])


def test_pytorch_agrees(torch):
    check(range(1000, 2200), followers=[PyTorch(torch)])


@pytest.mark.parametrize(("name", "programs"), [("python", 50), ("cython", 600), ("cupy", 150)])
def test_capture_gives_the_same_bits(name, programs):
    require(name)
    tally = check(range(3000, 3000 + programs), capturing=[Backend(name)])
    assert name == "python" or tally.replays > programs / 2
