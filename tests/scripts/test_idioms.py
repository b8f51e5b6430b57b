"""The lines that scripts have around their models: imports, devices, printing and the like."""

import pytest

import pyneuro as pn
from tests.scripts.programs import with_pyneuro

IMPORTS = """\
import torch
import torch.nn
import torch.nn as nn
import torch.nn.functional as F
import torch.nn.init as init
import torch.nn.utils.rnn as rnn_utils
import torch.optim as optim
import torch.optim.lr_scheduler as lr_scheduler
import torch.utils.data
import torch.cuda
import torch.linalg
import torch.autograd as autograd
import torch.backends.cudnn as cudnn
from torch import nn, optim, Tensor, LongTensor, cuda, einsum, linalg, no_grad, utils
from torch.autograd import Function, grad, gradcheck
from torch.autograd.function import Function
from torch.cuda import is_available
from torch.nn import functional as F, init, Module, Parameter, BatchNorm1d
from torch.nn.init import xavier_uniform_
from torch.nn.parameter import Parameter
from torch.nn.utils import clip_grad_norm_
from torch.nn.utils.clip_grad import clip_grad_norm_
from torch.nn.utils.rnn import pack_padded_sequence
from torch.optim import Adam, RMSprop, lr_scheduler
from torch.optim.adam import Adam
from torch.optim.lr_scheduler import LambdaLR
from torch.optim.optimizer import Optimizer
from torch.optim.sgd import SGD
from torch.utils import data
from torch.utils.data.dataloader import DataLoader, default_collate
from torch.utils.data.dataset import Dataset, random_split
from torch.utils.data.sampler import SubsetRandomSampler
"""


@pytest.mark.parametrize("line", IMPORTS.splitlines())
def test_an_import_works_with_only_the_name_changed(line, torch):
    ours, theirs = {}, {}
    exec(line, theirs)
    exec(line.replace("torch", "pyneuro"), ours)
    assert {name.replace("pyneuro", "torch") for name in ours} == set(theirs)
    assert "pyneuro" in with_pyneuro(line)


def test_the_questions_about_devices_agree():
    found = pn.cuda.is_available()
    assert pn.accelerator.is_available() == found
    assert pn.accelerator.current_accelerator(check_available=True) == ("cuda" if found else None)
    assert not pn.backends.mps.is_available()
    assert not pn.cuda.is_bf16_supported()
    assert (pn.device("cuda:0").index, pn.device("cpu").index) == (0, None)
    assert pn.device("cuda", 0) == pn.device("cuda")
    with pytest.raises(ValueError, match="cuda:1"):
        pn.device("cuda", 1)


def test_the_default_device_is_the_current_backend(fast_backend):
    pn.set_default_device("python")
    assert pn.ones(1).backend == pn.get_default_device() == "python"
    assert pn.ones(1).dtype == pn.get_default_dtype()


def test_allow_tf32_is_the_matmul_precision():
    try:
        pn.backends.cuda.matmul.allow_tf32 = True
        assert pn.get_float32_matmul_precision() == "high"
    finally:
        pn.set_float32_matmul_precision("highest")
    assert not pn.backends.cuda.matmul.allow_tf32


@pytest.mark.parametrize(
    "options",
    [
        {"precision": 2},
        {"sci_mode": True},
        {"sci_mode": False},
        {"threshold": 5, "edgeitems": 2},
        {"linewidth": 40},
        {"profile": "short"},
    ],
    ids=str,
)
def test_print_options_give_pytorchs_text(options, torch):
    texts = []
    for lib in (pn, torch):
        try:
            lib.set_printoptions(**options)
            texts.append([repr(lib.arange(12) / 7 - 1.1), repr(lib.tensor([1e-5, 0.5]))])
        finally:
            lib.set_printoptions(profile="default")
    assert texts[0] == texts[1]


def test_typed_tensors_are_recognised():
    assert isinstance(pn.arange(2), pn.LongTensor)
    assert not isinstance(pn.ones(2), pn.LongTensor)
    assert pn.FloatTensor(2, 3).shape == (2, 3)
    assert pn.ones(1).type() == "pyneuro.FloatTensor"


def test_a_word_drawn_on_the_cpu_fills_a_tensor_elsewhere(backend):
    assert pn.zeros(2, dtype=pn.long).fill_(pn.tensor(3, backend="python")).tolist() == [3, 3]


def test_an_index_made_on_the_cpu_serves_on_a_gpu(backend):
    x, rows = pn.arange(4).view(2, 2), pn.tensor([1, 0], device="cpu")
    assert x[rows, pn.tensor([0, 1])].tolist() == [2, 1]
    x[rows == 1] = 7
    assert x.tolist() == [[7, 7], [2, 3]]


def test_normal_takes_tensors(backend):
    pn.manual_seed(0)
    draws = pn.normal(pn.tensor([[0.0], [10.0]]), pn.full((500,), 2.0))
    assert pn.allclose(draws.mean(1), pn.tensor([0.0, 10.0]), atol=0.3)
    assert pn.allclose(draws.std(1), pn.tensor([2.0, 2.0]), atol=0.3)
    assert pn.normal(3.0, pn.zeros(2)).tolist() == [3, 3]


def test_random_fills(backend):
    pn.manual_seed(0)
    assert 0.15 < pn.empty(500).bernoulli_(0.2).mean() < 0.25
    assert pn.empty(200, dtype=pn.long).random_(3).unique().tolist() == [0, 1, 2]
    assert pn.empty(200).random_(-1, 1).unique().tolist() == [-1, 0]


def test_members_by_path_and_shared_memory():
    model = pn.nn.Sequential(pn.nn.Linear(2, 2), pn.nn.Linear(2, 2), pn.nn.BatchNorm1d(2))
    model[1].weight = model[0].weight
    assert model.get_submodule("1") is model[1]
    assert model.get_parameter("1.weight").data_ptr() == model[0].weight.data.data_ptr()
    assert model[1].bias.data_ptr() != model[0].bias.data_ptr()
    assert model.get_buffer("2.running_var").nbytes == 8
    with pytest.raises(AttributeError, match=r"no parameter '1\.gain'"):
        model.get_parameter("1.gain")


def test_a_recurrent_layer_names_its_weights(torch):
    ours, theirs = (lib.nn.GRU(2, 2, 2, bidirectional=True) for lib in (pn, torch))
    assert ours._flat_weights_names == theirs._flat_weights_names


@pytest.mark.parametrize("replacement", [True, False])
def test_an_endless_sampler_draws_as_it_goes(replacement):
    rows = pn.utils.data.TensorDataset(pn.arange(5))
    sampler = pn.utils.data.RandomSampler(rows, replacement, num_samples=10**10)
    (batch,) = next(iter(pn.utils.data.DataLoader(rows, 8192, sampler=sampler)))
    assert batch.unique().tolist() == [0, 1, 2, 3, 4]
    assert not pn.equal(batch[:4096], batch[4096:])


def test_a_checkpoint_loads_with_pytorchs_arguments(tmp_path):
    pn.save({"weight": pn.ones(2)}, tmp_path / "model.pth")
    for weights_only in (True, False):
        state = pn.load(tmp_path / "model.pth", pn.device("cpu"), weights_only=weights_only)
        assert state["weight"].tolist() == [1, 1]


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("pn.einsum('ij,jk', x)", "needs 2 tensors"),
        ("pn.einsum('ij,jk', x, x)", "'j' has two sizes, 3 and 2"),
        ("pn.einsum('ijk', x)", "does not name the axes"),
        ("pn.einsum('ij->k', x)", "must use letters"),
        ("pn.einsum('ij->ii', x)", "once each"),
        ("pn.einsum('i1', x)", "must be letters"),
        ("pn.einsum('ii', x)", "equal sizes"),
        ("pn.einsum(x, [0, 1])", "expected an equation"),
        ("x.sum(dim=0, axis=1)", "axis"),
        ("x.diagonal(0, 1, 1)", "two axes"),
        ("x.unfold(1, 4, 1)", "size ≤ 3"),
        ("pn.histogram(x / 0)", "finite range"),
        ("pn.histogram(x, pn.tensor([1.0, 0.0]))", "ascending"),
        ("pn.bincount(pn.tensor([-1]))", "negative"),
        ("x.new(x.shape)", "new_zeros"),
        ("pn.Tensor(x.shape)", "shape or values"),
        ("pn.FloatTensor(x.size())", "shape or values"),
        ("x.repeat_interleave(pn.tensor([1, -1]), 0)", "negative"),
        ("pn.normal(x, -x)", "cannot be negative"),
        ("pn.normal(0, 1)", "and a size"),
        ("x.type('torch.HalfTensor')", "not supported"),
        ("x.requires_grad_().unsqueeze_(0)", r"x = x\.unsqueeze"),
        ("x[2]", "index 2 is out of bounds for axis 0"),
        ("x[0, 0, 0]", "too many indices"),
        ("x[pn.tensor([0]), pn.tensor([3])]", "3"),
    ],
)
def test_mistakes_are_named(code, message):
    with pytest.raises((RuntimeError, TypeError, ValueError, IndexError), match=message):
        exec(code, {"pn": pn, "x": pn.ones(2, 3)})


@pytest.mark.parametrize("largest", [True, False])
@pytest.mark.parametrize("dtype", [pn.float32, pn.float64, pn.int64])
def test_the_best_few_of_many_are_the_first_in_order(largest, dtype, fast_backend):
    pn.manual_seed(0)
    x = pn.randint(-40, 40, (20, 251), dtype=dtype)  # large enough to be folded, and full of ties
    if x.is_floating_point():
        x[3, 7], x[4, 250], x[5], x[6, 9] = pn.nan, pn.inf, pn.nan, -pn.inf
    expected = x.to("python").argsort(descending=largest)
    for k in (1, 2, 31):
        assert x.topk(k, largest=largest).indices.tolist() == expected[:, :k].tolist()
