"""The table and the backends cover the contract, no more and no less."""

import inspect

import pytest

from pyneuro.backends import Kernels
from pyneuro.backends.contract import KERNEL_NAMES, get_access_modes
from pyneuro.backends.observer import kernel_name
from tests.kernels.cases import TABLE


@pytest.mark.parametrize("name", KERNEL_NAMES)
def test_every_kernel_has_cases_and_an_oracle(name):
    entry = TABLE[name]
    for dtype in entry.dtypes:
        cases = entry.cases("drawn", dtype)
        assert cases
        assert all(case.calls[-1].kernel == name for case in cases)
    assert entry.cases("edges", entry.dtypes[0])
    assert all(case.upstream for case in cases) if name.endswith("_backward") else entry.reference


@pytest.mark.parametrize("name", KERNEL_NAMES)
def test_the_definitions_take_the_contracts_parameters(python, name):
    _, *declared = inspect.signature(getattr(Kernels, name)).parameters.values()
    defined = inspect.signature(getattr(python.kernels, name)).parameters.values()
    assert [(p.name, p.annotation) for p in defined] == [(p.name, p.annotation) for p in declared]


def test_every_kernel_knows_its_name(any_backend):
    kernels = [getattr(any_backend.kernels, name) for name in KERNEL_NAMES]
    assert tuple(map(kernel_name, kernels)) == KERNEL_NAMES


def test_access_modes_are_found_through_aliases_sequences_and_unions():
    assert get_access_modes("copy") == {"x": ("read",), "out": ("written",)}
    assert get_access_modes("linear")["activated"] == ("written",)
    assert get_access_modes("sgd_step")["velocities"] == ("read", "written")
    assert all(map(get_access_modes, KERNEL_NAMES))


def test_a_kernel_without_an_output_is_an_error(monkeypatch):
    def read_only(self, x: int, /): ...

    monkeypatch.setattr(Kernels, "read_only", read_only, raising=False)
    with pytest.raises(TypeError, match="kernel read_only declares no parameter as Out"):
        get_access_modes("read_only")
