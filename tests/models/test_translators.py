"""The two encoder-decoders."""

import numpy as np
import pytest

import pyneuro as pn
import pyneuro.nn.functional as F
from pyneuro.backends import observing
from pyneuro.models import Seq2Seq, TransformerTranslator
from pyneuro.models.decoding import generate
from tests.capture.counting import count_replays
from tests.nn.oracle import Log, assert_close

SOURCE = [[3, 4, 5, 2], [6, 2, 0, 0], [2, 0, 0, 0]]
TARGET = [[1, 3, 0, 0], [1, 4, 5, 3], [1, 5, 5, 0]]
MODELS = {
    "post-norm": (TransformerTranslator, {"heads": 2}),
    "pre-norm": (TransformerTranslator, {"heads": 2, "norm_first": True, "positions": "learned"}),
    "relative": (TransformerTranslator, {"heads": 2, "positions": "relative"}),
    "gru": (Seq2Seq, {}),
    "lstm": (Seq2Seq, {"kind": "lstm"}),
    "context vector": (Seq2Seq, {"attention": False}),
}
every_model = pytest.mark.parametrize("name", MODELS)


def translator(name, **changes):
    pn.manual_seed(0)
    kind, options = MODELS[name]
    return kind(7, 6, **{"layers": 2, "width": 4, "dropout": 0.0, **options, **changes})


def scrambled(model, std=0.8):
    """With weights so large that every input matters to the result."""
    for parameter in model.parameters():
        pn.nn.init.normal_(parameter, std=std)
    return model


def weights_in(torch, model):
    named = model.named_parameters()
    return {name: torch.tensor(p.detach().numpy(), requires_grad=True) for name, p in named}


def assert_same_values_and_gradients(model, weights, expected):
    logits = model(pn.tensor(SOURCE), pn.tensor(TARGET))
    assert_close(logits, expected)
    logits.sin().sum().backward()
    expected.sin().sum().backward()
    for name, parameter in model.named_parameters():
        assert_close(parameter.grad, weights[name].grad)


def in_pytorchs_names(torch, w, block, attentions):
    own = {}
    for theirs, ours in attentions.items():
        q, k, v, out = (f"{block}.{ours}.{part}" for part in ("query", "key", "value", "project"))
        own[f"{theirs}.in_proj_weight"] = torch.cat([w[f"{x}.weight"] for x in (q, k, v)])
        own[f"{theirs}.in_proj_bias"] = torch.cat([w[f"{q}.bias"], torch.ones(4), w[f"{v}.bias"]])
        own[f"{theirs}.out_proj.weight"] = w[f"{out}.weight"]
        own[f"{theirs}.out_proj.bias"] = w[f"{out}.bias"]
    names = {"linear1": "feed_forward.0", "linear2": "feed_forward.2"}
    for n, sublayer in enumerate([*attentions.values(), "feed_forward"], 1):
        names[f"norm{n}"] = f"around_{sublayer}.norm"
    for part in ("weight", "bias"):
        own |= {f"{theirs}.{part}": w[f"{block}.{ours}.{part}"] for theirs, ours in names.items()}
    return own


@pytest.mark.parametrize("norm_first", [False, True])
def test_the_transformer_equals_one_of_pytorchs_layers(backend, torch, norm_first):
    model = scrambled(translator("pre-norm", norm_first=norm_first, max_length=4).double())
    w, source = weights_in(torch, model), torch.tensor(SOURCE)

    def stack(name, side, ids, kind, attentions, *inputs):
        layer = kind(4, 2, 16, 0.0, batch_first=True, norm_first=norm_first)
        x = 2 * w[f"{side}_embedding.weight"][ids] + w[f"{side}_positions.weight"]
        for n in range(2):
            own = in_pytorchs_names(torch, w, f"{name}.{n}", attentions)
            x = torch.func.functional_call(layer, own, (x, *inputs))
        if norm_first:
            return torch.layer_norm(x, (4,), w[f"{name}_norm.weight"], w[f"{name}_norm.bias"])
        return x

    attentions = {"self_attn": "attention"}
    encoder = torch.nn.TransformerEncoderLayer
    memory = stack("encoder", "source", source, encoder, attentions, None, source == 0)
    attentions["multihead_attn"] = "cross_attention"
    masks = torch.ones(4, 4, dtype=torch.bool).triu(1), None, None, source == 0
    decoder = torch.nn.TransformerDecoderLayer
    x = stack("decoder", "target", torch.tensor(TARGET), decoder, attentions, memory, *masks)
    expected = x @ w["target_embedding.weight"].T + w["head.bias"]
    assert_same_values_and_gradients(model, w, expected)


@pytest.mark.parametrize("attention", [True, False])
def test_seq2seq_equals_pytorchs_gru_on_each_row_alone(backend, torch, attention):
    model = scrambled(translator("gru", layers=1, attention=attention).double())
    w = weights_in(torch, model)

    def scan(name, x, start=None):
        own = {key.split(".")[1]: value for key, value in w.items() if key.startswith(name)}
        return torch.func.functional_call(torch.nn.GRU(4, 4), own, (x, start))[0]

    rows = []
    for source, target in zip(SOURCE, TARGET, strict=True):
        x = 2 * w["source_embedding.weight"][[token for token in source if token]]
        rightward, leftward = scan("rightward", x), scan("leftward", x.flip(0)).flip(0)
        context, memory = rightward[-1] + leftward[0], x + rightward + leftward
        start = torch.tanh(w["bridge.weight"] @ context + w["bridge.bias"])
        h = scan("decoder", 2 * w["target_embedding.weight"][target], start[None])
        if attention:
            weights = (h @ w["key.weight"] @ memory.T / 2).softmax(-1)
            context = weights @ memory
            assert_close(
                model.alignments(pn.tensor([source]), pn.tensor([target]))[0, :, : len(x)], weights
            )
        joined = h @ w["from_state.weight"].T + context @ w["from_context.weight"].T
        features = torch.tanh(joined + w["from_state.bias"])
        rows.append(features @ w["target_embedding.weight"].T + w["head.bias"])
    assert_same_values_and_gradients(model, w, torch.stack(rows))


@every_model
def test_a_row_depends_on_neither_its_padding_nor_its_future(backend, name):
    model = scrambled(translator(name))
    logits = model(pn.tensor(SOURCE), pn.tensor(TARGET))
    for row, source in enumerate(SOURCE):
        words = pn.tensor([[token for token in source if token]])
        assert_close(model(words, pn.tensor([TARGET[row][:2]]))[0], logits[row, :2])


@every_model
def test_the_order_of_the_source_matters(backend, name):
    logits = scrambled(translator(name))(pn.tensor([[3, 4, 2], [4, 3, 2]]), pn.tensor([[1], [1]]))
    assert (logits[0] - logits[1]).abs().max() > 1e-4


@every_model
@pytest.mark.parametrize("sizes", [[1, 1, 1, 1], [1, 3], [2, 2]])
def test_decoding_in_chunks_gives_the_uncached_logits(backend, name, sizes):
    model, source, target = scrambled(translator(name)), pn.tensor(SOURCE), pn.tensor(TARGET)
    with pn.no_grad():
        state = model.read_source(source)
        chunks = [model.read_target(chunk, state) for chunk in target.split(sizes, dim=1)]
        assert_close(model.head(pn.cat(chunks, dim=1)), model(source, target))


@every_model
def test_alignments_are_shares_of_the_real_words(backend, name):
    model = translator(name)
    weights = model.alignments(pn.tensor(SOURCE), pn.tensor(TARGET)[:, :3])
    if name == "context vector":
        assert weights is None
    else:
        assert_close(weights.sum(-1), np.ones((3, 3)))
        assert (weights > 0).equal((pn.tensor(SOURCE) != 0)[:, None].expand(3, 3, 4))


def training_step(model, lr=0.01):
    optimizer = pn.optim.Adam(model.parameters(), lr=lr)

    def step(source, target):
        optimizer.zero_grad()
        logits = model(source, target[:, :-1])
        loss = F.cross_entropy(logits.flatten(0, 1), target[:, 1:].flatten(), ignore_index=0)
        loss.backward()
        optimizer.step()
        return loss

    return step


def losses_of(name, wrap=lambda step: step):
    step = wrap(training_step(translator(name, dropout=0.1)))
    sources = [SOURCE, SOURCE[::-1], SOURCE[1:] + SOURCE[:1], SOURCE]  # the padding moves
    return [step(pn.tensor(source), pn.tensor(TARGET)).item() for source in sources]


@every_model
def test_captured_equals_eager_and_the_backends_agree(fast_backend, name):
    eager = losses_of(name)
    assert losses_of(name, pn.capture) == eager
    with pn.use_backend("python"):
        assert losses_of(name) == pytest.approx(eager, rel=1e-3)


@every_model
def test_a_captured_step_is_replayed(fast_backend, name):
    step = pn.capture(training_step(translator(name)))
    with count_replays() as replays:
        for source in [SOURCE, SOURCE[::-1]] * 4:
            step(pn.tensor(source), pn.tensor(TARGET))
    assert len(replays) == 7


@pytest.mark.parametrize("name", ["post-norm", "gru"])
def test_training_stores_no_attention_weights(fast_backend, name):
    with observing(log := Log()):
        training_step(translator(name))(pn.tensor(SOURCE), pn.tensor(TARGET))
    assert "attention_backward" in log.kernels
    assert "softmax" not in log.kernels


@every_model
def test_it_learns_to_reverse_its_source(fast_backend, name):
    words = [[a, b, c][:n] for a in (3, 4, 5) for b in (3, 4, 5) for c in (3, 4, 5) for n in (2, 3)]
    source = pn.tensor([[*row, 2, 0][:4] for row in words])
    target = pn.tensor([[1, *row[::-1], 2, 0][:5] for row in words])
    model = translator(name, layers=1, width=32)
    step = pn.capture(training_step(model, lr=0.005))
    for _ in range(300):
        step(source, target)
    assert generate(model, source).tolist() == target.tolist()
    assert generate(model, source, num_beams=3).tolist() == target.tolist()


def test_attention_copies_a_sentence_that_one_vector_cannot_hold(fast_backend):
    def final_loss(attention):
        pn.manual_seed(0)
        step = pn.capture(training_step(Seq2Seq(23, 23, width=24, attention=attention, dropout=0)))
        for _ in range(800):
            source = pn.randint(3, 23, (32, 12))
            loss = step(source, F.pad(source, (1, 0), value=1))
        return loss.item()

    assert final_loss(True) < 0.2
    assert final_loss(False) > 1


@pytest.mark.parametrize("name", ["post-norm", "relative", "gru"])
def test_sentences_may_be_long(fast_backend, name):
    ids = pn.full((1, 1500), 3)
    assert translator(name, layers=1)(ids, ids).isfinite().all()


@every_model
def test_a_model_can_live_on_another_backend_than_the_current(fast_backend, name):
    expected = generate(translator(name), pn.tensor(SOURCE), max_new_tokens=3, num_beams=2)
    model, source = translator(name, backend="python"), pn.tensor(SOURCE, backend="python")
    found = generate(model, source, max_new_tokens=3, num_beams=2)
    assert (found.backend, found.tolist()) == ("python", expected.tolist())


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: translator("post-norm", heads=3), "width of 4 .* 3 heads"),
        (lambda: translator("post-norm", positions="rotary"), "'learned' or 'relative'"),
        (lambda: translator("gru", kind="cnn"), "'lstm' or 'gru'"),
        (lambda: translator("gru")(pn.tensor(SOURCE), pn.tensor([[1]])), r"\(3, 4\) .* \(1, 1\)"),
        (
            lambda: translator("pre-norm", max_length=3)(pn.tensor(SOURCE), pn.tensor(TARGET)),
            "has 4 tokens, and only 3",
        ),
    ],
)
def test_mistakes_are_explained(mistake, message):
    with pytest.raises(ValueError, match=message):
        mistake()
