"""MultiheadAttention against PyTorch."""

import math

import numpy as np
import pytest

import pyneuro as pn
from pyneuro import nn
from pyneuro.backends import observing
from tests.nn.oracle import Log, assert_close, check_layer, normal

pytestmark = pytest.mark.usefixtures("backend")
both_paths = pytest.mark.parametrize("need_weights", [True, False])

B, T, S, E, H = 3, 4, 5, 6, 2
FUTURE = np.triu(np.ones((T, S), bool), 1)
PADDING = np.arange(S) >= np.array([[5], [2], [4]])
MASKS = {
    "none": {},
    "bool": {"attn_mask": FUTURE},
    "float": {"attn_mask": normal(T, S)},
    "each head": {"attn_mask": normal(B * H, T, S)},
    "padding": {"key_padding_mask": PADDING},
    "float padding": {"key_padding_mask": normal(B, S), "attn_mask": normal(B * H, T, S)},
    "both": {"attn_mask": FUTURE, "key_padding_mask": PADDING},
}


def attention(*args, **options):
    return lambda lib: lib.nn.MultiheadAttention(E, H, *args, **options)


@both_paths
@pytest.mark.parametrize("shape", [(B, T, E), (T, E)])
@pytest.mark.parametrize("options", [{}, {"batch_first": True}, {"bias": False}], ids=str)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_self_attention(torch, need_weights, shape, options, dtype):
    def call(layer, x):
        return layer(x, x, x, need_weights=need_weights)

    check_layer(torch, attention(**options), normal(*shape), call=call, dtype=dtype)


@both_paths
@pytest.mark.parametrize(("kdim", "vdim"), [(E, E), (3, 7)])
@pytest.mark.parametrize("masks", MASKS)
def test_cross_attention_with_masks(torch, need_weights, kdim, vdim, masks):
    def call(layer, q, k, v, *given):
        given = dict(zip(MASKS[masks], given, strict=True))
        return layer(q, k, v, need_weights=need_weights, average_attn_weights=False, **given)

    inputs = normal(T, B, E), normal(S, B, kdim, seed=1), normal(S, B, vdim, seed=2)
    check_layer(torch, attention(kdim=kdim, vdim=vdim), *inputs, *MASKS[masks].values(), call=call)


@both_paths
def test_unbatched_masks(torch, need_weights):
    def call(layer, q, memory, padding, mask):
        return layer(q, memory, memory, padding, need_weights, mask, False)

    masks = PADDING[2], np.stack([FUTURE, np.zeros_like(FUTURE)])
    check_layer(torch, attention(batch_first=True), normal(T, E), normal(S, E), *masks, call=call)


@both_paths
@pytest.mark.parametrize("padded", [False, True])
@pytest.mark.parametrize("with_mask", [False, True])
def test_is_causal(torch, need_weights, padded, with_mask):
    def call(layer, q, memory, padding, mask):
        mask = mask if with_mask or isinstance(layer, torch.nn.Module) else None
        padding = padding if padded else None
        return layer(q, memory, memory, padding, need_weights, mask, is_causal=True)

    inputs = normal(B, T, E), normal(B, S, E), PADDING, FUTURE
    check_layer(torch, attention(batch_first=True), *inputs, call=call)


@pytest.mark.parametrize(("need_weights", "padded"), [(True, False), (True, True), (False, True)])
def test_is_causal_keeps_the_biases_in_a_mask_wherever_pytorch_does(torch, need_weights, padded):
    def call(layer, q, memory, padding, mask):
        padding = padding.detach() if padded else None
        return layer(q, memory, memory, padding, need_weights, mask.detach(), is_causal=True)

    masks = np.where(PADDING, -math.inf, 0), np.where(FUTURE, -math.inf, normal(T, S))
    inputs = normal(B, T, E), normal(B, S, E), *masks
    check_layer(torch, attention(batch_first=True), *inputs, call=call)


@pytest.mark.parametrize("batch_first", [False, True])
def test_causal_self_attention_is_one_projection_and_one_unmasked_kernel(batch_first):
    layer, x = nn.MultiheadAttention(E, H, batch_first=batch_first), pn.randn(T, T, E)
    mask = pn.ones(T, T).triu(1).bool()
    with observing(log := Log()):
        layer(x, x, x, need_weights=False, attn_mask=mask, is_causal=True)
    assert log.kernels == ["linear", "attention", "linear"]
    assert log.calls[1][1][3] is None


@both_paths
@pytest.mark.parametrize("forbidden", [True, -math.inf])
def test_a_wholly_masked_row_gives_zeros_and_no_gradient(need_weights, forbidden):
    layer = nn.MultiheadAttention(E, H, batch_first=True)
    x = pn.randn(2, T, E, requires_grad=True)
    padding = pn.tensor([[forbidden] * T, [type(forbidden)()] * T])
    output, weights = layer(x, x, x, padding, need_weights)
    output.sum().backward()
    assert_close(output[0], np.zeros((T, E)))
    assert_close(x.grad[0], np.zeros((T, E)))
    assert all(np.isfinite(p.grad.numpy()).all() for p in layer.parameters())
    if need_weights:
        assert_close(weights.sum(dim=-1), [[0] * T, [1] * T])


def test_both_paths_drop_the_same_weights_and_only_in_training():
    layer, x = nn.MultiheadAttention(E, H, dropout=0.5), pn.randn(T, B, E)
    pn.manual_seed(1)
    output, weights = layer(x, x, x, average_attn_weights=False)
    pn.manual_seed(1)
    assert_close(layer(x, x, x, need_weights=False)[0], output)
    assert 0.3 < (weights == 0).float().mean().item() < 0.7
    assert_close(layer.eval()(x, x, x)[1].sum(dim=-1), np.ones((B, T)))


def test_mistakes_are_explained():
    layer, x = nn.MultiheadAttention(E, H), pn.ones(T, B, E)
    with pytest.raises(ValueError, match="6 must be divisible by num_heads 4"):
        nn.MultiheadAttention(E, 4)
    with pytest.raises(ValueError, match="add_bias_kv=True is not supported"):
        nn.MultiheadAttention(E, H, add_bias_kv=True)
    for key, value in [(x[:, :1], x[:, :1]), (x, x[:2]), (x[0], x[0]), (x[..., :2], x)]:
        with pytest.raises(RuntimeError, match=r"expected query \(T, B, 6\).*got \(4, 3, 6\)"):
            layer(x, key, value)
    with pytest.raises(RuntimeError, match=r"key_padding_mask of shape \(3, 4\).*\(4, 3\)"):
        layer(x, x, x, key_padding_mask=pn.ones(T, B).bool())
    with pytest.raises(RuntimeError, match=r"attn_mask of shape \(4, 4\) or \(6, 4, 4\)"):
        layer(x, x, x, attn_mask=pn.ones(B, T, T))
    with pytest.raises(TypeError, match="bools or floats"):
        layer(x, x, x, attn_mask=pn.ones(T, T).long())
