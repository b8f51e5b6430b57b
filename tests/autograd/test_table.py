"""Every operation of the table, against PyTorch and against finite differences."""

import numpy as np
import pytest

import pyneuro as pn
from tests.autograd.table import CASES

TOLERANCES = {np.float32: 2e-5, np.float64: 1e-10}


def spread_out(array):
    """The same values, with gaps between them and the axes stored in reverse order."""
    room = np.zeros((*array.shape[::-1], 2), array.dtype)[..., 0].T
    room[...] = array
    return room


def inputs_for(library, case, dtype, layout=np.array):
    arrays = [layout(a.astype(dtype) if a.dtype.kind == "f" else a) for a in case.arrays()]
    return [library.from_numpy(a).requires_grad_(a.dtype.kind == "f") for a in arrays]


def results_of(library, case, inputs):
    result = case.function(library, *inputs)
    return list(result) if isinstance(result, tuple) else [result]


def values_and_gradients(library, case, dtype, layout):
    inputs = inputs_for(library, case, dtype, layout)
    outputs = results_of(library, case, inputs)
    rng = np.random.default_rng(0)
    tracked = [out for out in outputs if out.requires_grad]
    seeds = [layout(rng.normal(size=out.shape).astype(np.float32)) for out in tracked]
    seeds = [library.from_numpy(s).to(out.dtype) for s, out in zip(seeds, tracked, strict=True)]
    if tracked:
        library.autograd.backward(tracked, seeds)
    tensors = [*outputs, *inputs, *(x.grad for x in inputs)]
    return [None if x is None else (x.detach().numpy(), x.requires_grad) for x in tensors]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_matches_pytorch(case, backend, torch):
    for dtype, layout in [(np.float32, np.array), (np.float64, spread_out)]:
        ours = values_and_gradients(pn, case, dtype, layout)
        theirs = values_and_gradients(torch, case, dtype, np.array)
        assert [x is None for x in ours] == [x is None for x in theirs]
        for (actual, tracked), (expected, should_track) in zip(
            filter(None, ours), filter(None, theirs), strict=True
        ):
            assert tracked == should_track
            coarse = np.float32 in (dtype, expected.dtype) or "mixed floats" in case.name
            tolerance = TOLERANCES[np.float32 if coarse else np.float64]
            # NaN is acceptable only in the inputs that were given one.
            has_nan = any(np.isnan(array).any() for array in case.arrays())
            np.testing.assert_allclose(
                actual, expected, tolerance, tolerance, equal_nan=has_nan, strict=True
            )


def is_differentiable(case):
    with pn.use_backend("python"):
        outputs = results_of(pn, case, inputs_for(pn, case, np.float64))
    return case.smooth and any(out.requires_grad for out in outputs)


@pytest.mark.parametrize("case", list(filter(is_differentiable, CASES)), ids=lambda case: case.name)
def test_matches_finite_differences(case, backend):
    inputs = inputs_for(pn, case, np.float64)
    assert pn.autograd.gradcheck(lambda *xs: results_of(pn, case, xs), inputs, atol=1e-6, rtol=1e-6)
