"""Module's tree, state, moves and hooks; and the containers."""

import copy
from collections import OrderedDict

import numpy as np
import pytest

import pyneuro as pn
from pyneuro import nn
from tests.nn.oracle import assert_close, check_layer, normal

pytestmark = pytest.mark.usefixtures("backend")


def tree(lib):
    """A model with one of everything: shared children, tied weights, buffers and gaps."""

    class Tree(lib.nn.Module):
        def __init__(self):
            super().__init__()
            self.embed = lib.nn.Embedding(5, 3)
            self.register_buffer("offset", lib.ones(3))
            self.scale = lib.nn.Parameter(lib.ones(3))
            self.register_buffer("order", lib.arange(3), persistent=False)
            self.register_parameter("absent", None)
            shared = lib.nn.Linear(3, 3)
            self.body = lib.nn.Sequential(shared, lib.nn.Tanh(), shared)
            self.parts = lib.nn.ModuleDict({"norms": lib.nn.ModuleList([lib.nn.LayerNorm(3)])})
            self.shifts = lib.nn.ParameterList([lib.zeros(3), lib.nn.Parameter(lib.ones(1))])
            self.head = lib.nn.Linear(3, 5, bias=False)
            self.head.weight = self.embed.weight

        def forward(self, ids):
            x = self.body(self.embed(ids) * self.scale + self.offset)[:, self.order]
            return self.head(self.parts.norms[0](x) + sum(self.shifts))

    return Tree()


def values(module):
    return {key: tensor.tolist() for key, tensor in module.state_dict().items()}


def test_tied_weights_and_shared_layers_add_their_gradients(torch):
    check_layer(torch, tree, [0, 4, 4])


@pytest.mark.parametrize(
    ("walk", "options"),
    [
        ("named_children", {}),
        ("named_modules", {}),
        ("named_modules", {"prefix": "top", "remove_duplicate": False}),
        ("named_parameters", {}),
        ("named_parameters", {"prefix": "top", "recurse": False}),
        ("named_parameters", {"remove_duplicate": False}),
        ("named_buffers", {}),
    ],
)
def test_names_come_in_pytorchs_order(torch, walk, options):
    ours, theirs = ([n for n, _ in getattr(tree(lib), walk)(**options)] for lib in (pn, torch))
    assert ours == theirs


def test_apply_visits_children_first(torch):
    ours, theirs = [], []
    tree(pn).apply(lambda module: ours.append(type(module).__name__))
    tree(torch).apply(lambda module: theirs.append(type(module).__name__))
    assert ours == theirs


def test_members_are_plain_attributes_that_stay_in_step_with_the_tables():
    layer = nn.Linear(2, 2)
    assert vars(layer)["weight"] is next(layer.parameters())
    assert not hasattr(nn.Module, "__getattr__")
    layer.bias = None
    del layer.weight
    assert list(layer.state_dict()) == []
    layer.register_buffer("count", pn.zeros(()))
    layer.count = layer.count + 1
    assert values(layer) == {"count": 1}
    layer.count = nn.Parameter(pn.ones(2))
    assert (len(list(layer.buffers())), len(list(layer.parameters()))) == (0, 1)


def test_parameter_shares_memory_and_is_a_leaf():
    data = pn.ones(2, requires_grad=True) * 2
    parameter = nn.Parameter(data)
    parameter.data.add_(1)
    assert data.tolist() == [3, 3]
    assert parameter.is_leaf
    assert type(parameter * 2) is pn.Tensor
    assert repr(parameter).startswith("Parameter containing:\ntensor([3., 3.]")


def test_train_eval_freeze_and_zero_grad():
    model = tree(pn)
    assert not any(module.training for module in model.eval().modules())
    assert all(module.training for module in model.train().modules())
    model(pn.tensor([1])).sum().backward()
    model.zero_grad(set_to_none=False)
    assert model.scale.grad.tolist() == [0, 0, 0]
    model.zero_grad()
    assert all(p.grad is None for p in model.parameters())
    assert not model.requires_grad_(False)(pn.tensor([1])).requires_grad


@pytest.mark.parametrize("convert", [lambda t: t, lambda t: t.to("python"), lambda t: t.numpy()])
def test_load_state_dict_copies_and_casts(convert, backend):
    source, model = tree(pn).double(), tree(pn)
    weight = model.embed.weight
    result = model.load_state_dict({k: convert(v) for k, v in source.state_dict().items()})
    assert repr(result) == "<All keys matched successfully>"
    assert model.embed.weight is model.head.weight is weight
    assert (weight.dtype, weight.backend) == (pn.float32, backend)
    assert values(model) == values(source)
    source.scale.data.zero_()
    assert model.scale.tolist() == [1, 1, 1]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda state: state.pop("body.0.bias"), r"missing keys: \['body.0.bias'\]"),
        (lambda state: state.update(extra=pn.ones(1)), r"unexpected keys: \['extra'\]"),
        (lambda state: state.update({"head.weight": pn.ones(3)}), r"head.weight.*\(3,\).*\(5, 3\)"),
        (lambda state: state.update({"head.weight": None}), "head.weight.*NoneType"),
        (lambda state: state.update({"head.weight": np.full((5, 3), "a")}), "real numbers"),
    ],
)
def test_a_failed_load_says_why_and_changes_nothing(change, message):
    model, state = tree(pn), tree(pn).state_dict()
    before = values(model)
    change(state)
    with pytest.raises(RuntimeError, match=message):
        model.load_state_dict(state)
    assert values(model) == before


def test_a_buffer_that_cannot_be_written_stops_the_load_before_it_starts():
    layer = nn.LayerNorm(1, bias=False)
    layer.register_buffer("repeated", pn.ones(1).expand(2))
    with pytest.raises(RuntimeError, match=r"repeated.*expanded"):
        layer.load_state_dict({"weight": pn.zeros(1), "repeated": pn.zeros(2)})
    assert layer.weight.tolist() == [1]


def test_a_loose_load_reports_the_keys_it_left():
    layer = nn.Linear(2, 1)
    result = layer.load_state_dict({"bias": np.ones(1, np.float16), "extra": 0}, strict=False)
    assert result == (["weight"], ["extra"])
    assert layer.bias.tolist() == [1]


def test_loading_between_forward_and_backward_is_noticed():
    layer = nn.Linear(2, 2)
    output = layer(pn.ones(2, requires_grad=True))
    layer.load_state_dict(nn.Linear(2, 2).state_dict())
    with pytest.raises(RuntimeError, match="modified"):
        output.sum().backward()


def test_a_move_keeps_ties_gradients_and_integers(backend):
    model = tree(pn).to("python")
    model.twin = nn.Parameter(model.scale.data)
    model.head.register_buffer("offset", model.offset)
    model(pn.tensor([1], backend="python")).sum().backward()
    before, parameters = values(model), [id(p) for p in model.parameters()]

    assert model.to(backend, pn.float64) is model
    assert values(model) == before
    assert [id(p) for p in model.parameters()] == parameters
    for tensor in (model.scale, model.scale.grad, model.offset, model(pn.tensor([1]))):
        assert (tensor.backend, tensor.dtype) == (backend, pn.float64)
    assert (model.order.backend, model.order.dtype) == (backend, pn.int64)
    assert model.head.offset is model.offset
    model.twin.data.zero_()
    assert model.scale.tolist() == [0, 0, 0]


def test_the_ways_to_name_a_move(backend):
    layer = nn.Linear(2, 2, backend="python")
    assert layer.cpu().weight.backend == "python"
    assert layer.to(backend=backend).double().float().weight.dtype == pn.float32
    assert layer.to(pn.ones(1, dtype=pn.float64, backend="python")).weight.dtype == pn.float64
    assert layer.to(device=pn.ones(1).device).weight.backend == backend


@pytest.mark.parametrize("where", ["backend", "device"])
def test_every_layer_takes_a_placement(where, backend):
    sizes = {"Linear": (2, 2), "Embedding": (2, 2), "MultiheadAttention": (2, 1)}
    sizes |= dict.fromkeys(["RNN", "GRU", "LSTM", "RNNCell", "GRUCell", "LSTMCell"], (2, 2))
    sizes |= dict.fromkeys(["LayerNorm", "RMSNorm", "RelativePositionBias"], (2,))
    sizes |= dict.fromkeys(["TransformerEncoderLayer", "TransformerDecoderLayer"], (2, 1, 2))
    sizes |= {"Transformer": (2, 1, 1, 1, 2), "LearnedPositions": (2, 2)}
    sizes |= {"Conv1d": (2, 2, 2), "ConvTranspose1d": (2, 2, 2), "VectorQuantizer": (2, 2)}
    sizes |= {"BatchNorm1d": (2,)}
    bare = {"SinusoidalPositions": (2,), "Unflatten": (0, (1, 1))}  # these hold no tensors
    bare |= {name: (2,) for name in nn.__all__ if name.endswith("Pool1d")}
    with pn.use_backend("python"):
        sizes |= {"Sequential": (nn.Linear(2, 2),), "NLLLoss": (pn.ones(2),)}
        sizes["TransformerEncoder"] = nn.TransformerEncoderLayer(2, 1, 2), 1
        sizes["TransformerDecoder"] = nn.TransformerDecoderLayer(2, 1, 2), 1
        names = {name for name in nn.__all__ if name[0].isupper()}
        for name in names - {"Module", "Parameter", "RNNBase", "KeyValueCache"}:
            layer = getattr(nn, name)(
                *(sizes | bare).get(name, ()), **{where: backend}, dtype=pn.float64
            )
            found = {(t.backend, t.dtype) for t in layer.state_dict().values()}
            counts = {(backend, pn.int64)} if name == "BatchNorm1d" else set()
            assert found == ({(backend, pn.float64)} | counts if name in sizes else set())


def test_deepcopy_is_independent_and_still_tied():
    model = tree(pn)
    model.scale.requires_grad_(False)
    twin = copy.deepcopy(model)
    assert values(twin) == values(model)
    assert twin.head.weight is twin.embed.weight is dict(twin.named_parameters())["embed.weight"]
    assert isinstance(twin.scale, nn.Parameter)
    assert not twin.scale.requires_grad
    twin.scale.data.zero_()
    assert model.scale.tolist() == [1, 1, 1]


def test_a_copied_model_starts_without_gradients(torch):
    def gradient_of_copy(lib):
        layer = lib.nn.Linear(2, 1)
        layer(lib.ones(2)).backward()
        twin = copy.deepcopy(layer)
        twin(lib.ones(2)).backward()
        return twin.weight.grad.tolist(), layer.weight.grad.tolist()

    assert gradient_of_copy(pn) == gradient_of_copy(torch) == ([[1, 1]], [[1, 1]])


@pytest.mark.parametrize("kind", [nn.Linear, nn.Conv1d])
def test_resetting_leaves_the_parameters_of_a_subclass_alone(kind):
    layer = kind(2, 2, 1)
    layer.gain = nn.Parameter(pn.ones(2))
    layer.reset_parameters()
    assert layer.gain.tolist() == [1, 1]


def test_a_tensors_hook_can_last_for_a_with_block():
    x = pn.ones(1, requires_grad=True)
    with x.register_hook(lambda grad: 10 * grad):
        x.sum().backward()
    x.sum().backward()
    assert x.grad.tolist() == [11]


def test_hooks_see_and_replace_values_until_removed():
    layer, x, seen = nn.ReLU(), pn.tensor([-1.0, 2.0]), []
    before = layer.register_forward_pre_hook(lambda module, args: -args[0])
    layer.register_forward_hook(lambda module, args, output: seen.append(output.tolist()))
    with layer.register_forward_hook(lambda module, args, output: output * 10):
        assert layer(x).tolist() == [10, 0]
    before.remove()
    assert layer(x).tolist() == [0, 2]
    assert seen == [[1, 0], [0, 2]]


def test_repr_nests(torch):
    def build(lib):
        inner = lib.nn.Sequential(lib.nn.Embedding(3, 2, 0), lib.nn.ReLU(inplace=True))
        return lib.nn.ModuleDict({"inner": inner, "loss": lib.nn.MSELoss()})

    assert repr(build(pn)) == repr(build(torch))


@pytest.mark.parametrize("kind", ["Sequential", "ModuleList"])
def test_list_operations(torch, kind):
    def edited(lib):
        layers = [lib.nn.Linear(1, width) for width in range(1, 9)]
        box = (
            lib.nn.ModuleList(layers[:3])
            if kind == "ModuleList"
            else lib.nn.Sequential(*layers[:3])
        )
        box.append(layers[3])
        box.extend(layers[4:6])
        box.insert(1, layers[6])
        box[-1] = layers[7]
        del box[0]
        popped = box.pop(2)
        shapes = [[(k, tuple(v.shape)) for k, v in b.state_dict().items()] for b in (box, box[1:4])]
        return shapes, len(box), popped.out_features, box[-2].out_features

    assert edited(pn) == edited(torch)


def test_appending_to_a_slice_replaces_nothing():
    tail = nn.Sequential(nn.ReLU(), nn.Tanh())[1:].append(nn.Sigmoid())
    assert [type(layer) for layer in tail] == [nn.Tanh, nn.Sigmoid]


def test_sequential_with_names(torch):
    def build(lib):
        return lib.nn.Sequential(OrderedDict(first=lib.nn.Linear(3, 2), then=lib.nn.Tanh()))

    check_layer(torch, build, normal(4, 3))
    model = build(pn)
    assert model.first is model[0]


def test_module_dict():
    box = nn.ModuleDict([("b", nn.ReLU()), ("a", nn.Tanh())])
    box["c"] = nn.Sigmoid()
    del box["b"]
    assert (list(box), len(box), "b" in box, hasattr(box, "b")) == (["a", "c"], 2, False, False)
    assert list(box.items()) == list(zip(box.keys(), box.values(), strict=True))
    assert_close(box["c"](pn.zeros(1)), [0.5])
    box.clear()
    assert list(box.children()) == []


class Forgetful(nn.Module):
    def __init__(self):
        self.layer = nn.ReLU()


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (Forgetful, AttributeError, r"super\(\).__init__\(\)"),
        (lambda: nn.ModuleList()(1), NotImplementedError, "ModuleList has no forward"),
        (lambda: setattr(nn.Linear(1, 1), "weight", pn.ones(1)), TypeError, "must be a Parameter"),
        (lambda: nn.Parameter([1.0]), TypeError, "tensor first"),
        (lambda: nn.Sequential([nn.ReLU()]), TypeError, "holds modules"),
        (lambda: nn.Sequential(nn.ReLU), TypeError, "holds modules"),
        (lambda: nn.Sequential(nn.ReLU())[1], IndexError, "index 1"),
        (lambda: nn.ModuleDict({"a.b": nn.ReLU()}), KeyError, "dot"),
        (lambda: nn.ModuleDict({"keys": nn.ReLU()}), KeyError, "already has"),
        (lambda: nn.ReLU().train("eval"), ValueError, "True or False"),
        (lambda: nn.Linear(1, 1).to("gpu"), ValueError, "unknown backend"),
        (lambda: nn.Linear(1, 1).to(pn.int64), TypeError, "float32 or float64"),
        (lambda: nn.Linear(1, 1).to("python", backend="cython"), TypeError, "one backend"),
        (lambda: nn.Linear(1, 1).load_state_dict("model.pt"), TypeError, "dictionary"),
    ],
)
def test_mistakes_are_explained(mistake, error, message):
    with pytest.raises(error, match=message):
        mistake()


def test_move_keeps_views_of_one_weight_tied(backend):
    model = nn.Sequential(nn.Linear(2, 3), nn.Linear(3, 2), backend="python")
    model[1].weight = nn.Parameter(model[0].weight.t())
    model.register_buffer("row", model[0].weight.detach()[1])
    before = values(model)
    assert values(model.to(backend, pn.float64).to(backend)) == before
    model[0].weight.data.copy_(pn.arange(6).view(3, 2))
    assert (model[1].weight.tolist(), model.row.tolist()) == ([[0, 2, 4], [1, 3, 5]], [2, 3])
