"""Other libraries' arrays, however they lie in memory, give the results of contiguous ones."""

import copy
import pickle

import numpy as np
import pytest

import pyneuro as pn
import pyneuro.nn.functional as F

pytestmark = pytest.mark.usefixtures("cpu_only")


def unaligned(x):
    out = np.zeros(x.nbytes + 1, np.uint8)[1:].view(x.dtype).reshape(x.shape)
    out[...] = x
    return out


def in_records(x):
    """A field of packed records, whose strides are no multiple of an entry's size."""
    records = np.zeros(x.shape, [("value", x.dtype), ("flag", np.uint8)])
    records["value"] = x
    return records["value"]


def read_only(x):
    return np.frombuffer(x.tobytes(), x.dtype).reshape(x.shape)


LAYOUTS = {
    "transposed": np.asfortranarray,
    "sliced": lambda x: x.repeat(2, -1).repeat(3, 0)[::3, ..., ::2],
    "reversed": lambda x: np.flip(np.flip(x).copy()),
    "broadcast row": lambda x: np.broadcast_to(x[:1], x.shape),
    "broadcast column": lambda x: np.broadcast_to(x[..., :1], x.shape),
    "overlapping": lambda x: np.lib.stride_tricks.as_strided(x, strides=[x.itemsize] * x.ndim),
    "unaligned": unaligned,
    "in records": in_records,
    "read-only": read_only,
}
each_layout = pytest.mark.parametrize("layout", LAYOUTS)

N = 6
RANDOM = np.random.default_rng(0)
VALUES, IDS = RANDOM.normal(size=(N, N)).astype(np.float32), RANDOM.integers(N, size=(N, N))


def recurrent(layer, x):
    pn.manual_seed(0)
    return layer(N, N)(x[:, None], x[None, :1])[0]


def dropout(x, ids):
    pn.manual_seed(0)
    return F.dropout(x)


OPERATIONS = {
    "arithmetic": lambda x, ids: (x * x.T + ids).exp().clamp(max=9).where(ids > 1, x),
    "reductions": lambda x, ids: x.sum(0) + x.amax(1) + x.mean() + x.argmax(0) + ids.sum(1),
    "ordering": lambda x, ids: x.cumsum(1) + x.sort(0)[0] + x.topk(1)[0],
    "indexing": lambda x, ids: x[ids[0]] + x.gather(1, ids) + x.scatter_add(0, ids, x),
    "joining": lambda x, ids: pn.cat([x.reshape(-1), x[ids > 2]]),
    "matmul": lambda x, ids: x @ x + x @ x[0],
    "linear": lambda x, ids: F.gelu(F.linear(x, x, x[0])),
    "softmax": lambda x, ids: x.softmax(1) + x.log_softmax(0),
    "losses": lambda x, ids: (
        F.cross_entropy(x, ids[0], x[0].detach().abs()) + F.cross_entropy(x, ids[1])
    ),
    "norms": lambda x, ids: F.layer_norm(x, [N], x[0], x[1], 1) + F.rms_norm(x, [N], x[2]),
    "embedding": lambda x, ids: F.embedding(ids, x),
    "attention": lambda x, ids: F.scaled_dot_product_attention(x, x, x, x.detach()),
    "recurrent": lambda x, ids: recurrent(pn.nn.GRU, x) + recurrent(pn.nn.RNN, x),
    "convolution": lambda x, ids: F.max_pool1d(F.conv1d(x[None], x[:2, :, None], x[0, :2]), 2),
    "dropout": dropout,
}


def result_and_gradient(operation, x, ids, as_given):
    x.requires_grad_().grad = None
    out = operation(x, ids)
    out.backward(as_given(np.linspace(1, 2, out.numel(), dtype=np.float32).reshape(out.shape)))
    return np.append(out.detach().numpy(), x.grad.numpy())


@each_layout
def test_results_and_gradients(layout):
    values, ids = LAYOUTS[layout](VALUES), LAYOUTS[layout](IDS)
    before = values.tolist(), ids.tolist()
    shared, plain = (pn.from_numpy(values), pn.from_numpy(ids)), [*map(pn.tensor, before)]
    for name, operation in OPERATIONS.items():
        got = result_and_gradient(operation, *shared, lambda g: pn.from_numpy(read_only(g)))
        expected = result_and_gradient(operation, *plain, pn.tensor)
        np.testing.assert_allclose(got, expected, 1e-5, 1e-5, equal_nan=False, err_msg=name)
    assert (values.tolist(), ids.tolist()) == before


def test_one_captured_step_takes_them_all():
    step = pn.capture(lambda x: (x @ x).relu().sum(0))
    for make in [*LAYOUTS.values()] * 2:
        values = make(VALUES)
        expected = np.maximum(values @ values, 0).sum(0)
        assert step(pn.from_numpy(values)).tolist() == pytest.approx(expected, abs=1e-4)


@each_layout
@pytest.mark.parametrize("values", [VALUES, IDS, IDS > 2], ids=["float32", "int64", "bool"])
def test_every_way_in_and_out(layout, values, tmp_path):
    values = LAYOUTS[layout](values)
    ways_in = [pn.from_numpy, pn.as_tensor, pn.tensor]
    if layout != "in records":  # DLPack counts strides in whole entries
        ways_in.append(pn.from_dlpack)
    for x in (way(values) for way in ways_in):
        pn.save({"x": x}, tmp_path / "x")
        ways_out = [x, x.numpy(), np.from_dlpack(x), pn.load(tmp_path / "x")["x"]]
        for out in [*ways_out, copy.deepcopy(x), pickle.loads(pickle.dumps(x))]:
            assert out.tolist() == values.tolist()


def take_step(optimizer, x):
    parameter = pn.nn.Parameter(x)
    parameter.square().sum().backward()
    optimizer([parameter], lr=0.1).step()


def replay_on(x):
    step = pn.capture(lambda x: x.add_(1))
    step(pn.from_numpy(x.numpy().copy("K")))
    step(x)


WRITES = {
    "arithmetic": lambda x: x.mul_(x.T),
    "assignment": lambda x: x.__setitem__([0, 2], 3.0),
    "random": lambda x: x.normal_(generator=pn.Generator().manual_seed(0)),
    "statistics": lambda x: F.batch_norm(pn.eye(N), x[0], x[1], training=True),
    "sgd": lambda x: take_step(pn.optim.SGD, x),
    "adam": lambda x: take_step(pn.optim.Adam, x),
    "replay": replay_on,
}


@pytest.mark.parametrize("layout", ["transposed", "sliced", "reversed"])
def test_writes_reach_the_shared_array(layout):
    for name, write in WRITES.items():
        values, expected = LAYOUTS[layout](VALUES), pn.tensor(VALUES)
        write(pn.from_numpy(values))
        write(expected)
        np.testing.assert_allclose(values, expected.numpy(), 1e-6, equal_nan=False, err_msg=name)


def test_a_read_only_array_is_never_written():
    values = read_only(VALUES)
    for write in WRITES.values():
        with pytest.raises(RuntimeError, match=r"read-only array.*clone"):
            write(pn.from_numpy(values))
    x = pn.ones(N, N, requires_grad=True)
    x.grad = pn.from_numpy(values)
    x.sum().backward()
    assert np.array_equal(x.grad.numpy(), VALUES + 1)
    assert np.array_equal(values, VALUES)
