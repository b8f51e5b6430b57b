"""The GPT and the recurrent language model."""

import math

import numpy as np
import pytest

import pyneuro as pn
from pyneuro.models import GPT, RecurrentLM

IDS = [[1, 4, 2, 0, 3], [2, 2, 6, 1, 5]]
KINDS = ["gpt", "rnn", "lstm", "gru"]


def tiny(kind, **options):
    pn.manual_seed(0)
    if kind == "gpt":
        return GPT(7, context=5, layers=2, heads=2, width=8, **options)
    return RecurrentLM(7, kind, layers=2, width=6, **options)


def logits_of(model, ids):
    return model(pn.tensor(ids)).detach().numpy()


def gpt_by_torch(torch, weights, ids, gelu):
    """The same GPT, from PyTorch's own pre-norm encoder layer."""
    names = {
        "self_attn.in_proj_": "attention.qkv.",
        "self_attn.out_proj.": "attention.project.",
        "linear1.": "expand.",
        "linear2.": "project.",
        "norm1.": "attention_norm.",
        "norm2.": "mlp_norm.",
    }
    layer = torch.nn.TransformerEncoderLayer(
        8, 2, 32, 0.0, torch.nn.GELU(gelu), batch_first=True, norm_first=True
    )
    mask = torch.nn.Transformer.generate_square_subsequent_mask(5)
    x = weights["token_embedding.weight"][ids] + weights["position_embedding.weight"]
    for block in range(2):
        own = {
            theirs + part: weights[f"blocks.{block}.{ours}{part}"]
            for theirs, ours in names.items()
            for part in ("weight", "bias")
        }
        x = torch.func.functional_call(layer, own, (x, mask))
    x = torch.layer_norm(x, (8,), weights["final_norm.weight"], weights["final_norm.bias"])
    return x @ weights["token_embedding.weight"].T


@pytest.mark.parametrize("gelu", ["none", "tanh"])
def test_gpt_has_the_logits_and_gradients_of_pytorchs_layers(backend, torch, gelu):
    model = tiny("gpt", bias=True, gelu=gelu)
    for parameter in model.parameters():
        pn.nn.init.normal_(parameter, std=0.7)  # large enough to tell the two GELUs apart
    weights = {
        name: torch.tensor(p.detach().numpy(), requires_grad=True)
        for name, p in model.named_parameters()
    }
    expected = gpt_by_torch(torch, weights, torch.tensor(IDS), gelu)
    logits = model(pn.tensor(IDS))
    np.testing.assert_allclose(logits.detach().numpy(), expected.detach().numpy(), atol=2e-5)
    logits.mean().backward()
    expected.mean().backward()
    for name, p in model.named_parameters():
        np.testing.assert_allclose(p.grad.numpy(), weights[name].grad.numpy(), atol=1e-5)


def test_the_default_gpt_has_gpt2s_initialisation(fast_backend):
    pn.manual_seed(0)
    model = GPT(65)
    assert sum(p.numel() for p in model.parameters()) == 804_096
    assert model.head.weight is model.token_embedding.weight
    for name, parameter in model.named_parameters():
        values = parameter.detach().numpy()
        if "norm" in name:
            assert (values == 1).all()
        else:
            expected = 0.02 / math.sqrt(8) if "project" in name else 0.02
            assert values.std() == pytest.approx(expected, rel=0.05)


def test_gpt_options():
    model = tiny("gpt", bias=True, tie_embeddings=False)
    assert model.head.weight is not model.token_embedding.weight
    assert not model.blocks[0].expand.bias.detach().numpy().any()


@pytest.mark.parametrize("kind", KINDS)
def test_the_future_never_changes_the_past(backend, kind):
    model = tiny(kind)
    before, after = logits_of(model, [[1, 4, 2, 0, 3]]), logits_of(model, [[1, 4, 2, 6, 6]])
    assert before.shape == (1, 5, 7)
    assert (before[:, :3] == after[:, :3]).all()
    assert (before[:, 3:] != after[:, 3:]).all()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("sizes", [[3, 2], [1, 4], [1, 1, 2, 1]])
def test_reading_in_pieces_equals_reading_at_once(backend, kind, sizes):
    model, state = tiny(kind), None
    expected = logits_of(model, IDS)[:, np.cumsum(sizes) - 1]
    for number, piece in enumerate(pn.tensor(IDS).split(sizes, dim=1)):
        logits, state = model.predict_next(piece, state)
        assert logits.detach().numpy() == pytest.approx(expected[:, number], abs=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_dropout_acts_only_in_training(backend, kind):
    model = tiny(kind, dropout=0.5)
    assert (logits_of(model, IDS) != logits_of(model, IDS)).any()
    assert (logits_of(model.eval(), IDS) == logits_of(tiny(kind), IDS)).all()


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_can_live_on_another_backend_than_the_current(fast_backend, kind):
    logits = tiny(kind, backend="python")(pn.tensor(IDS, backend="python"))
    assert logits.backend == "python"
    assert logits.detach().numpy() == pytest.approx(logits_of(tiny(kind), IDS), abs=1e-5)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: GPT(7, width=10, heads=4), "width of 10 .* 4 heads"),
        (lambda: tiny("gpt")(pn.tensor([[0] * 6])), r"\(1, 6\).*context, 5"),
        (lambda: tiny("gru")(pn.tensor([0])), r"\(1,\); give \(batch, time\)"),
        (lambda: RecurrentLM(7, "cnn"), "'cnn' is not supported; use 'rnn', 'lstm' or 'gru'"),
    ],
)
def test_mistakes_are_explained(mistake, message):
    with pytest.raises(ValueError, match=message):
        mistake()


@pytest.mark.parametrize("tokens", [slice(2, 5), slice(0, 3)], ids=["left", "right"])
def test_masked_padding_changes_no_gpt_logit_or_gradient(backend, tokens):
    model, ids, mask = tiny("gpt"), pn.tensor(IDS[:1]), pn.zeros(1, 5)
    mask[:, tokens] = 1
    results = []
    for logits in model(ids, attention_mask=mask)[:, tokens], model(ids[:, tokens]):
        gradients = pn.autograd.grad(logits.square().sum(), list(model.parameters()))
        results.append(pn.cat([each.flatten() for each in (logits, *gradients)]).tolist())
    np.testing.assert_allclose(*results, atol=1e-5, equal_nan=False)
    with pytest.raises(ValueError, match=r"attention_mask has shape \(5,\)"):
        model(ids, mask[0])
