"""A short pass over every CUDA kernel and every method, for compute-sanitizer to watch."""

import pytest

import pyneuro as pn
from tests.cupy import test_precision, test_strategies
from tests.cupy.test_precision import half  # noqa: F401
from tests.kernels import memory
from tests.kernels.cases import TABLE
from tests.kernels.draw import FLOAT32, Draw
from tests.kernels.running import CythonOracle, naming, run


@pytest.fixture
def check_case(gpu, monkeypatch):
    monkeypatch.setattr(memory, "GUARD_BYTES", 0)  # so that a stray access leaves its allocation

    def check(case):
        with naming(case):
            CythonOracle(case).check(run(pn.backends.find_backend(gpu), case))

    return check


@pytest.mark.parametrize("name", TABLE)
def test_drawn_cases(check_case, name):
    cases = TABLE[name].cases("drawn", TABLE[name].dtypes[0])
    for case in cases[:: max(1, len(cases) // 8)]:
        check_case(case)


@pytest.mark.parametrize("name", ["attention", "sorting", "scatter", "other"])
def test_methods_for_large_sizes(check_case, name):
    for case in getattr(test_strategies, f"{name}_cases")(Draw(0, FLOAT32)):
        check_case(case)


@pytest.mark.parametrize("cell", test_strategies.CELLS)
def test_cooperative_scans(check_case, cell):
    draw, (make_forward, add_backward) = Draw(1, FLOAT32), test_strategies.CELLS[cell]
    check_case(add_backward(draw, make_forward(draw, 3, 32, 256)))


@pytest.mark.parametrize("cuda", ["cupy"], indirect=True)
def test_tensor_cores(cuda, half):  # noqa: F811
    test_precision.test_factors_are_rounded_and_sums_are_not(half, 1)
    if half == "bfloat16":
        test_precision.test_attention_on_tensor_cores(cuda, half, 65, 70, 20, {"is_causal": True})
