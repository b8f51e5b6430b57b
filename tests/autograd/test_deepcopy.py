"""``copy.deepcopy`` of tensors that share memory."""

import copy

import numpy as np
import pytest

import pyneuro as pn

pytestmark = pytest.mark.usefixtures("backend")

VIEWS = {
    "base and slice": lambda lib, x: (x, x[:2]),
    "slice first": lambda lib, x: (x[1:, 2], x),
    "no base": lambda lib, x: (x[:2], x.t()[1:], x[1, 1]),
    "detached": lambda lib, x: (x.detach(), x.view(-1)),
    "expanded": lambda lib, x: (x[0], x[0].expand(2, 4), x[:0]),
    "parameter": lambda lib, x: (x, lib.nn.Parameter(x[:2])),
}


@pytest.mark.parametrize("views", VIEWS)
def test_copies_share_memory_as_in_pytorch(torch, views):
    def write_to_copy(lib):
        x = lib.arange(12.0).view(3, 4)
        copies = copy.deepcopy(VIEWS[views](lib, x))
        copies[0].add_(100)
        return [tensor.tolist() for tensor in (x, *copies)]

    assert write_to_copy(pn) == write_to_copy(torch)


def test_copies_of_a_strided_numpy_array_share_memory(cpu_only):
    array = np.arange(12.0).reshape(3, 4)
    x = pn.from_numpy(array[::-1, 1::2])
    base, row = copy.deepcopy((x, x[0]))
    row.zero_()
    assert (base.tolist(), array[2, 1]) == ([[0, 0], [5, 7], [1, 3]], 9)


def test_write_through_a_copied_view_invalidates_a_saved_tensor():
    x = pn.ones(2)
    base, view = copy.deepcopy((x, x[:1]))
    loss = (base * pn.ones(2, requires_grad=True)).sum()
    view.zero_()
    with pytest.raises(RuntimeError, match="modified"):
        loss.backward()
