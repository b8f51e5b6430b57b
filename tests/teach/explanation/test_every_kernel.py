"""Every kernel of the contract can be explained, and the explained value is the kernel's."""

import gc
import weakref
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

import pyneuro as pn
from pyneuro.backends import find_backend, observing, run
from pyneuro.backends.contract import KERNEL_NAMES
from pyneuro.teach.explanation.slices import job_for
from pyneuro.teach.explanation.working import work
from tests.kernels import running
from tests.kernels.cases import TABLE
from tests.kernels.table import arrays_in

CASES_OF_EACH_KIND = 5
MOST_ENTRIES = 3000


def observed(name):
    """A backend whose kernels are called as the engine calls them."""
    real = find_backend(name)
    kernels = {kernel: partial(run, getattr(real.kernels, kernel)) for kernel in KERNEL_NAMES}
    upload = observing(None)(real.upload)  # bit for bit, so that the poison around arrays survives
    return SimpleNamespace(
        kernels=SimpleNamespace(**kernels), upload=upload, download=real.download
    )


def size_of(case):
    return sum(array.size for arg in case.calls[-1].args.values() for array in arrays_in(arg))


def some_cases(kernel, random):
    for dtype in TABLE[kernel].dtypes:
        for group in ("drawn", "edges"):
            cases = TABLE[kernel].cases(group, dtype)
            cases = [case for case in cases if not case.error and size_of(case) <= MOST_ENTRIES]
            for i in random.permutation(len(cases))[:CASES_OF_EACH_KIND]:
                yield cases[i]


def explained(step, output, index):
    why = step.why(output, index)
    if step.is_bookkeeping:  # why looks straight through a copy, so put it to work directly
        return work(step, job_for(step.entry(output, index))).value
    assert why.step is step
    assert why.agrees, str(why)
    return why.recomputed


@pytest.mark.parametrize("kernel", KERNEL_NAMES)
def test_the_explained_value_is_the_kernels(kernel, backend):
    random, checked = np.random.default_rng(0), 0
    for seed, case in enumerate(some_cases(kernel, random)):
        with running.naming(case):
            with pn.explain() as trace:
                running.run(observed(backend), case, running.mixed_layouts(seed))
            step = trace.calls[-1]
            assert step.kernel == kernel
            for output, value in list(step.outputs.items())[:8]:
                if value.array.size == 0:
                    continue
                expected = value.array.astype(float if value.array.dtype.kind == "f" else object)
                for _ in range(2):
                    index = tuple(random.integers(value.array.shape).tolist())
                    number = explained(step, output, index)
                    if kernel != "copy" or value.array.dtype == np.asarray(number).dtype:
                        expected[index] = number
                        checked += 1
                running.assert_close(output, value.array, expected, max(case.ulps, 1), False)
    assert checked >= 4


@pytest.mark.parametrize("kernel", KERNEL_NAMES)
def test_a_step_prints_and_has_a_formula_a_source_and_a_walk(kernel):
    for case in list(some_cases(kernel, np.random.default_rng(1)))[::2]:
        with running.naming(case):
            with pn.explain() as trace:
                running.run(observed("python"), case)
            step = trace.calls[-1]
            assert step.title in str(step)
            assert step.formula
            assert step.source.startswith("def ")
            if any(value.array.size for value in step.results):
                assert str(step.why()).startswith("Why is ")
                moments = step.walk(limit=20)
                assert 0 < len(moments) <= 20
                for moment in moments:
                    lines = moment.definition.source.splitlines()
                    assert 0 <= moment.line - moment.definition.first_line < len(lines)


def test_the_arithmetic_of_an_answer_is_freed_with_it():
    def worksheets(kernel):
        for case in list(some_cases(kernel, np.random.default_rng(1)))[:3]:
            with pn.explain() as trace:
                running.run(observed("python"), case)
            step = trace.calls[-1]
            for value in step.results:
                if value.array.size:
                    yield weakref.ref(work(step, job_for(step.entry(value.argument))).sheet)

    sheets = {kernel: list(worksheets(kernel)) for kernel in KERNEL_NAMES}
    gc.collect()
    assert sum(map(len, sheets.values())) > len(KERNEL_NAMES)
    assert [kernel for kernel in sheets if any(sheet() for sheet in sheets[kernel])] == []
