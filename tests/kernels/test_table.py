"""The table, run on every backend.

The definitions answer to worked numbers, finite differences and PyTorch. The fast backends
answer to the definitions, and to PyTorch where a case is too large for plain Python.
"""

from functools import cache, lru_cache

import numpy as np
import pytest

from pyneuro.backends import find_backend
from tests.kernels.cases import TABLE
from tests.kernels.draw import FLOAT64, FLOATS
from tests.kernels.memory import LAYOUTS, bits
from tests.kernels.running import (
    Oracle,
    Results,
    assert_results_close,
    assert_worked_numbers,
    gradient_in,
    mixed_layouts,
    name_of,
    naming,
    run,
)

ENTRIES = [(name, dtype) for name, entry in TABLE.items() for dtype in entry.dtypes]
LARGE_ENTRIES = [
    (name, dtype)
    for name, dtype in ENTRIES
    if "large" in TABLE[name].makers and dtype in (*FLOATS, TABLE[name].dtypes[0])
]

# Every array alike, and then the products' two operands in different transpositions.
LAYOUT_PLANS = [(layout,) for layout in LAYOUTS if layout != "broadcast"]
LAYOUT_PLANS += [("transposed", "contiguous"), ("contiguous", "transposed")]


def each(entries):
    # The session's scope groups an entry's tests together, whichever backend they run on.
    return pytest.mark.parametrize(("name", "dtype"), entries, ids=str, scope="session")


@cache
def defined(name, dtype, group):
    """A group of cases, each with its results by the definitions."""
    if group == "repeating":
        cases = TABLE[name].cases("drawn", dtype, repeating=True)[1::2]
    else:
        cases = TABLE[name].cases(group, dtype)
    answers = []
    for seed, case in enumerate(cases):
        layouts = ["broadcast"] if group == "repeating" else mixed_layouts(seed)
        with naming(case, layouts):
            answers.append((case, run(find_backend("python"), case, layouts)))
    return answers


def all_defined(name, dtype):
    return [
        pair for group in ("edges", "drawn", "repeating") for pair in defined(name, dtype, group)
    ]


@lru_cache(maxsize=1)
def large(torch, name, dtype):
    return [(case, Oracle(torch, case)) for case in TABLE[name].cases("large", dtype)]


def fingerprint(case, results):
    return tuple(results(array).tobytes() for array in case.compared())


@each(ENTRIES)
def test_definitions_give_the_worked_numbers_and_errors(name, dtype):
    for case, results in defined(name, dtype, "edges"):
        with naming(case):
            assert_worked_numbers(case, results)
            for array in case.written() if case.error else []:
                assert np.array_equal(bits(results(array)), bits(array)), "written before the error"


@each(ENTRIES)
def test_definitions_agree_with_pytorch(torch, name, dtype):
    for case, results in all_defined(name, dtype):
        if case.like_pytorch and not case.error:
            with naming(case):
                Oracle(torch, case).check(results)


@pytest.mark.parametrize("name", [name for name in TABLE if name.endswith("_backward")])
def test_definitions_agree_with_finite_differences(python, name):
    """Along a random direction d, (L(x + h d) − L(x − h d)) / 2h is the gradient dotted with d."""
    rng, h = np.random.default_rng(0), 1e-5

    def loss(case, x, moved):
        results = run(python, case.forward(), start=Results({id(x): np.asarray(moved)}))
        return sum((results(y) * grad).sum() for y, grad in case.upstream)

    for case, results in defined(name, FLOAT64, "drawn"):
        for x, gradient in case.gradients:
            direction = rng.normal(size=x.shape) / max(x.size, 1) ** 0.5
            rise = loss(case, x, x + h * direction) - loss(case, x, x - h * direction)
            slope = (gradient_in(results, gradient) * direction).sum()
            with naming(case, "for", name_of(case, x)):
                assert rise / (2 * h) == pytest.approx(slope, rel=1e-7, abs=1e-8)


@each(ENTRIES)
def test_fast_kernels_agree_with_the_definitions(fast, name, dtype):
    for group in ("edges", "drawn"):
        for seed, (case, expected) in enumerate(defined(name, dtype, group)):
            check_layouts(fast, case, expected, [*LAYOUT_PLANS, mixed_layouts(seed)])
    for case, expected in defined(name, dtype, "repeating"):
        check_layouts(fast, case, expected, [("broadcast",)])


def check_layouts(backend, case, expected, plans):
    approved = set()
    for layouts in plans:
        with naming(case, layouts):
            results = run(backend, case, layouts)
            if not case.error and fingerprint(case, results) not in approved:
                assert_worked_numbers(case, results)
                assert_results_close(case, results, expected)
                approved.add(fingerprint(case, results))


@each(LARGE_ENTRIES)
def test_large_cases_are_right_and_the_same_on_any_number_of_threads(
    torch, with_threads, name, dtype
):
    with_threads(1)  # skips, if it must, before the oracle is consulted
    for seed, (case, oracle) in enumerate(large(torch, name, dtype)):
        other_layouts = LAYOUT_PLANS[1 + seed % (len(LAYOUT_PLANS) - 1)]
        for layouts, thread_counts in [(("contiguous",), (2, 3)), (other_layouts, (3,))]:
            with naming(case, layouts):
                alone = run(with_threads(1), case, layouts)
                oracle.check(alone)
                assert_worked_numbers(case, alone)
                for threads in thread_counts:
                    shared = run(with_threads(threads), case, layouts)
                    same = fingerprint(case, shared) == fingerprint(case, alone)
                    assert same, f"{threads} threads gave other bits than one"


@each(LARGE_ENTRIES)
def test_large_cases_are_right_and_the_same_on_every_run(make_oracle, cuda, name, dtype):
    for seed, case in enumerate(TABLE[name].cases("large", dtype)):
        oracle = make_oracle(case)
        other_layouts = LAYOUT_PLANS[1 + seed % (len(LAYOUT_PLANS) - 1)]
        for layouts in [other_layouts, ("contiguous",)]:
            with naming(case, layouts):
                results = run(cuda, case, layouts)
                oracle.check(results)
                assert_worked_numbers(case, results)
        with naming(case):
            assert fingerprint(case, run(cuda, case)) == fingerprint(case, results)
