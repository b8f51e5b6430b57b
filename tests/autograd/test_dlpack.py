"""Sharing memory with other libraries on the CPU. tests/cupy/ does so on a GPU."""

import numpy as np
import pytest

import pyneuro as pn


def test_memory_is_shared_both_ways(torch):
    theirs = torch.arange(6.0).view(2, 3).T
    ours = pn.from_dlpack(theirs)
    ours *= 2
    torch.from_dlpack(ours).add_(1)
    np.from_dlpack(ours[0])[1] = 0
    assert ours.tolist() == theirs.tolist() == [[1, 0], [3, 9], [5, 11]]


def test_what_cannot_be_shared():
    with pytest.raises(BufferError, match="detach"):
        np.from_dlpack(pn.ones(1, requires_grad=True))
    with pytest.raises(TypeError, match="float16 is not supported"):
        pn.from_dlpack(np.ones(1, np.float16))
    with pytest.raises(TypeError, match="got list"):
        pn.from_dlpack([1])
    with pytest.raises(pn.CaptureError, match="another library"):
        pn.capture(lambda x: np.from_dlpack(x))(pn.ones(1))
