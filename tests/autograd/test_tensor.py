"""Making, printing and copying tensors, and the errors that misuse gets."""

import copy
import pickle

import numpy as np
import pytest

import pyneuro as pn
from pyneuro.autograd import ops
from pyneuro.backends import Observer, observing

MADE = """
    m.tensor(3) ; m.tensor([1, 2.5]) ; m.tensor([True]) ; m.tensor([]) ; m.tensor([[], []]) ;
    m.tensor(range(3)) ; m.tensor(np.ones(2)) ; m.tensor([1.0, np.float64(2)]) ;
    m.tensor([m.tensor(1.5), m.tensor(2.0)]) ; m.tensor(np.arange(3, dtype="u1"), dtype=m.long) ;
    m.tensor([1.9, -1.9], dtype=m.int64) ; m.Tensor([1, 2]) ; m.Tensor() ; m.zeros(()) ;
    m.ones(2, 3, dtype=m.bool) ; m.full((2,), 7) ; m.full((2,), True) ; m.arange(0) ;
    m.arange(5, 0, -2) ; m.arange(0, 1, 0.3) ; m.arange(3, dtype=m.float64) ; m.eye(2, 3) ;
    m.eye(4, 2) ; m.eye(0) ; m.linspace(-1, 1, 5) ; m.linspace(2, 3, 1) ; m.zeros(0, 3).long() ;
    m.full_like(m.arange(2), 2.5) ; m.arange(40.0) ; m.arange(60) * 7 ; m.arange(30) / 7 - 1 ;
    m.arange(24).view(2, 3, 4) ; m.arange(2000.0).view(50, 40) ; m.tensor([1e-6, 1.0]) ;
    m.tensor([1.0, 2000.0]) ; m.tensor([0.0, -m.inf, 1.5, m.nan]) ; m.tensor([True, False]) ;
    m.ones(2, requires_grad=True) ; m.ones(17, requires_grad=True) * 2 ; m.tensor(0.5).double()
"""


@pytest.mark.parametrize("code", [code.strip() for code in MADE.split(";")])
def test_made_and_printed_as_in_pytorch(code, backend, torch):
    ours, theirs = (eval(code, {"m": library, "np": np}) for library in (pn, torch))
    np.testing.assert_allclose(ours.numpy(force=True), theirs.numpy(force=True), 1e-6, strict=True)
    assert repr(ours) == repr(theirs).replace("torch.", "pyneuro.")


def test_tensor_copies_and_from_numpy_shares(cpu_only):
    array = np.ones(2, np.float32)
    copied, shared = pn.tensor(array), pn.from_numpy(array)
    array[0] = 5
    assert (copied.tolist(), shared.tolist()) == ([1, 1], [5, 1])


def test_an_unaligned_array_is_copied(backend):
    array = np.zeros(9, np.uint8)[1:].view(np.float32)
    assert pn.from_numpy(array).numpy().flags.aligned


def test_python_protocols(backend):
    x = pn.tensor([[1.5, 2.0]])
    assert (len(x), [row.tolist() for row in x], 2 in x) == (1, [[1.5, 2]], True)
    assert (f"{x[0, 0]:.2f}", int(x[0, 0]), "abc"[pn.tensor(1)]) == ("1.50", 1, "b")
    assert np.asarray(x).tolist() == [[1.5, 2]]
    assert x not in (None, "text")
    assert len({x, x, x.detach()}) == 2


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_leaves_can_be_duplicated(duplicate, backend):
    x = pn.nn.Parameter(pn.arange(4.0).view(2, 2).T)
    twin, same = duplicate([x, x])
    x.data.zero_()
    assert twin is same
    assert (type(twin), twin.backend, twin.requires_grad) == (type(x), backend, True)
    assert (twin * 2).tolist() == [[0, 4], [2, 6]]


def test_masked_writes_need_no_host_read(backend):
    class NoHost(Observer):
        def on_host(self, what):
            raise LookupError(what)

    x = pn.arange(4.0)
    with observing(NoHost()):
        x[x > 2] = 9
        x.masked_fill_(x == 0, 7)
        with pytest.raises(LookupError, match="mask"):
            x[x > 2]
    assert x.tolist() == [7, 1, 2, 9]


MISTAKES = [
    ("x + x.T", RuntimeError, r"add: shapes \(2, 3\) and \(3, 2\)"),
    ("x @ x", RuntimeError, r"matmul: shapes \(2, 3\) and \(2, 3\)"),
    ("x @ x.T.double()", RuntimeError, r"matmul.*float32, got float64"),
    ("x[0].add_(x)", RuntimeError, r"add_: shape \(2, 3\) does not broadcast to \(3,\)"),
    ("x.long().add_(0.5)", RuntimeError, r"add_.*float32.*int64"),
    ("x.long().div_(2)", RuntimeError, r"div_.*float32.*int64"),
    ("x.long().fill_(pn.inf)", RuntimeError, "does not fit in int64"),
    ("x.view(4, -1)", RuntimeError, r"view: shape \(4, -1\).*\(2, 3\)"),
    ("x.T.view(6)", RuntimeError, "use reshape"),
    ("x.expand(4, 3)", RuntimeError, r"expand: \(2, 3\).*\(4, 3\)"),
    ("x.sum(2)", IndexError, "sum: dim 2 is out of range"),
    ("x.sum((0, -2))", RuntimeError, "twice"),
    ("x[:0].max()", IndexError, "no entries"),
    ("x.long().mean()", RuntimeError, r"mean.*\.float\(\)"),
    ("x.split([1, 1], 1)", RuntimeError, "split.*size 3"),
    ("x.topk(4)", RuntimeError, "k is 4.* 3 entries"),
    ("pn.cat([x, x.T])", RuntimeError, r"cat: shapes \(2, 3\) and \(3, 2\)"),
    ("pn.stack([x, x[0]])", RuntimeError, r"stack.*\(2, 3\) and \(3,\)"),
    ("x[0, 0, 0]", IndexError, "too many indices"),
    ("x[x[0] > 0]", IndexError, r"mask of shape \(3,\)"),
    ("x[[0, 1], [0, 1, 2]]", IndexError, "do not broadcast"),
    ("x[x]", IndexError, "int64 or bool"),
    ("x[::-1]", ValueError, "flip"),
    ("x.gather(1, pn.zeros(3, 1).long())", RuntimeError, r"gather.*\(2, 3\)"),
    ("x.masked_fill(x, 0)", RuntimeError, "mask must be bool"),
    ("1 - (x > 0)", RuntimeError, "~"),
    ("bool(x)", RuntimeError, r"shape \(2, 3\) is not a single value"),
    ("x + [1, 2, 3]", TypeError, "got list"),
    ("pn.exp(1.0)", TypeError, "exp: expected a tensor"),
    ("pn.tensor(['a'])", TypeError, "real numbers"),
    ("pn.tensor(np.ones(2, 'i4'))", TypeError, "int32 is not supported"),
    ("x.to(np.float16)", TypeError, "float16 is not supported"),
    ("pn.zeros(2, layout='sparse')", TypeError, "layout"),
    ("pn.zeros(-1)", RuntimeError, "negative"),
    ("pn.zeros([1] * 13)", RuntimeError, "at most 12 axes"),
    ("x[(None,) * 11]", RuntimeError, "at most 12 axes"),
    ("pn.arange(0, 3, -1)", RuntimeError, "never lead"),
    ("x.long().requires_grad_()", RuntimeError, "only float.*write 2.0 for 2"),
    ("pn.tensor([[1, 2], [3]])", ValueError, "give every row the same length"),
    ("pn.capture(x)", TypeError, "capture: expected a function, got Tensor"),
    ("x.sum().backward()", RuntimeError, "does not require grad"),
    ("x.requires_grad_().backward()", RuntimeError, "scalar"),
    ("x.requires_grad_().sum().backward(create_graph=True)", NotImplementedError, "create_graph"),
    ("x.requires_grad_().numpy()", RuntimeError, "detach"),
    ("ops.linear(x, x.T)", RuntimeError, r"linear.*\(2, 3\).*\(3, 2\)"),
    ("ops.layer_norm(x, 2)", RuntimeError, r"layer_norm.*\(2, 3\).*\(2,\)"),
    ("ops.scaled_dot_product_attention(x, x.T, x)", RuntimeError, r"\(2, 3\), \(3, 2\)"),
    ("ops.gru_layer(x[None], x, x, x)", RuntimeError, r"gru: weight_ih .* \(9, 3\)"),
]


@pytest.mark.parametrize(("code", "error", "message"), MISTAKES, ids=[m[0] for m in MISTAKES])
def test_mistakes_get_clear_errors(code, error, message, backend):
    with pytest.raises(error, match=message):
        eval(code, {"pn": pn, "np": np, "ops": ops, "x": pn.ones(2, 3)})
