"""The private members and methods of PyTorch's Module that scripts write to and override."""

import copy
import gc
import operator
import pickle
import weakref
from collections import OrderedDict

import pytest

import pyneuro as pn
from pyneuro import nn
from tests.nn.oracle import check_layer, normal

pytestmark = pytest.mark.usefixtures("backend")

TABLE_EDITS = {
    "setitem": lambda model, layer: operator.setitem(model._modules, "fc", layer),
    "update": lambda model, layer: model._modules.update(fc=layer, head=layer),
    "union": lambda model, layer: operator.ior(model._modules, {"fc": layer}),
    "setdefault": lambda model, layer: [
        model._modules.setdefault(k, layer) for k in ("fc", "head")
    ],
    "delitem": lambda model, layer: operator.delitem(model._modules, "fc"),
    "pop": lambda model, layer: (model._modules.pop("fc"), model._modules.pop("training", None)),
    "popitem": lambda model, layer: model._modules.popitem(),
    "clear": lambda model, layer: model._modules.clear(),
    "assign": lambda model, layer: setattr(model, "_modules", OrderedDict(head=layer)),
}
COPIERS = {
    "original": lambda model: model,
    "copy": copy.copy,
    "deepcopy": copy.deepcopy,
    "pickle": lambda model: pickle.loads(pickle.dumps(model)),
}


@pytest.mark.parametrize("copier", COPIERS)
@pytest.mark.parametrize("edit", TABLE_EDITS)
def test_edit_of_modules_table_matches_pytorch(torch, edit, copier):
    def describe_edited(lib):
        original = lib.nn.Module()
        original.fc = lib.nn.Linear(1, 1)
        model = COPIERS[copier](original)
        TABLE_EDITS[edit](model, lib.nn.Linear(1, 2))
        widths = [getattr(model, k).out_features for k in ("fc", "head") if hasattr(model, k)]
        return widths, [(k, tuple(p.shape)) for k, p in model.named_parameters()], model.training

    assert describe_edited(pn) == describe_edited(torch)


def test_edits_of_tensor_tables_reach_forward():
    layer, weight = nn.Linear(1, 1), pn.ones(1, 1, requires_grad=True)
    layer._parameters["weight"] = weight * 3
    layer._buffers["bias"] = pn.ones(1)
    del layer._parameters["bias"]
    output = layer(pn.ones(1))
    output.backward()
    assert (output.item(), weight.grad.item()) == (4, 3)


def test_module_is_freed_without_the_garbage_collector():
    gc.disable()
    try:
        weight = weakref.ref(nn.Linear(1, 1).weight)
        assert weight() is None
    finally:
        gc.enable()


def build_model(lib, value):
    """Each child saves a Python value through a different method."""

    class ExtraState(lib.nn.Linear):
        def get_extra_state(self):
            return {"value": self.value}

        def set_extra_state(self, state):
            self.value = state["value"]

    class CustomLoad(lib.nn.Linear):
        _version = 3

        def _load_from_state_dict(self, state_dict, prefix, local_metadata, *args):
            self.value = state_dict.pop(prefix + "value", None)
            if prefix + "old_bias" in state_dict:
                state_dict[prefix + "bias"] = state_dict.pop(prefix + "old_bias")
            super()._load_from_state_dict(state_dict, prefix, local_metadata, *args)
            self.loaded = local_metadata.get("version"), self.bias.item()

    class CustomSave(CustomLoad):
        def _save_to_state_dict(self, destination, prefix, keep_vars):
            super()._save_to_state_dict(destination, prefix, keep_vars)
            destination[prefix + "value"] = self.value

    class CustomStateDict(CustomLoad):
        def state_dict(self, *args, **kwargs):
            state = super().state_dict(*args, **kwargs)
            state[kwargs["prefix"] + "value"] = self.value
            return state

    model = lib.nn.Sequential(ExtraState(1, 1), CustomSave(1, 1), CustomStateDict(1, 1))
    for child in model:
        child.value = value
        lib.nn.init.constant_(child.bias, value)
    return model


def test_state_overrides_match_pytorch(torch):
    def transfer_state(lib):
        state, target = build_model(lib, 7).state_dict(), build_model(lib, 0)
        state["1.old_bias"] = state.pop("1.bias")
        result = target.load_state_dict(state)
        return list(state), tuple(result), [child.value for child in target], target[1].loaded

    assert transfer_state(pn) == transfer_state(torch)
    assert transfer_state(pn)[2:] == ([7, 7, 7], (3, 7))


def test_extra_state_and_versions_survive_a_file(tmp_path):
    pn.save({"model": build_model(pn, 7).state_dict()}, tmp_path / "state")
    target = build_model(pn, 0)
    target.load_state_dict(pn.load(tmp_path / "state")["model"])
    assert ([child.value for child in target], target[1].loaded) == ([7, 7, 7], (3, 7))


def test_incompatible_extra_state_keys_match_pytorch(torch):
    def load_mismatched(lib):
        plain, extended = lib.nn.Sequential(lib.nn.Linear(1, 1)), build_model(lib, 0)[:1]
        pairs = (plain, extended), (extended, plain)
        return [tuple(a.load_state_dict(b.state_dict(), strict=False)) for a, b in pairs]

    expected = [([], ["0._extra_state"]), (["0._extra_state"], [])]
    assert load_mismatched(pn) == load_mismatched(torch) == expected


def test_failed_load_with_overrides_is_rolled_back():
    state, target = build_model(pn, 7).state_dict(), build_model(pn, 0)
    state["2.weight"] = pn.ones(5)
    with pytest.raises(RuntimeError, match=r"2\.weight: size mismatch"):
        target.load_state_dict(state)
    assert ([child.bias.item() for child in target], target[0].value) == ([0, 0, 0], 0)


def test_apply_override_converts_other_tensors():
    class Cached(nn.Linear):
        def _apply(self, fn):
            self.cache = fn(self.cache)
            return super()._apply(fn)

    layer = Cached(1, 1)
    layer.cache = pn.ones(1)
    nn.Sequential(layer).double()
    assert layer.cache.dtype == layer.weight.dtype == pn.float64


def test_conv_forward_override_is_called():
    class Negated(nn.Conv1d):
        def _conv_forward(self, input, weight, bias):
            return super()._conv_forward(input, -weight, None)

    layer = Negated(1, 1, 1)
    assert layer(pn.ones(1, 1)).item() == -layer.weight.item()


@pytest.mark.parametrize("norm_first", [False, True])
@pytest.mark.parametrize(
    ("kind", "block"),
    [
        *(("Encoder", block) for block in ("_sa_block", "_ff_block")),
        *(("Decoder", block) for block in ("_sa_block", "_mha_block", "_ff_block")),
    ],
)
def test_transformer_block_override_matches_pytorch(torch, kind, block, norm_first):
    def build(lib):
        base = getattr(lib.nn, f"Transformer{kind}Layer")

        def triple_block(self, *args, **kwargs):
            return 3 * getattr(base, block)(self, *args, **kwargs)

        return type("Layer", (base,), {block: triple_block})(4, 2, 3, 0.0, norm_first=norm_first)

    inputs = [normal(3, 2, 4), normal(2, 2, 4)]
    check_layer(torch, build, *inputs[: 1 if kind == "Encoder" else 2])
