"""The Transformer's layers and stacks, against PyTorch."""

import numpy as np
import pytest

import pyneuro as pn
from pyneuro.backends import observing
from tests.nn.oracle import Log, assert_close, check_layer, normal

pytestmark = pytest.mark.filterwarnings("ignore:enable_nested_tensor")

FORMS = [
    {},
    {"norm_first": True, "activation": "gelu"},
    {"batch_first": True, "bias": False, "layer_norm_eps": 0.1},
]
SOURCE_PADDING = np.array([[False] * 4, [False, False, True, True]])
TARGET_PADDING = np.array([[False, False, True], [False] * 3])
FUTURE = np.triu(np.ones((3, 3), bool), 1)


def vectors(length, form):
    return normal(2, length, 6) if form.get("batch_first") else normal(length, 2, 6)


@pytest.mark.parametrize("form", FORMS)
def test_encoder_layer(backend, torch, form):
    check_layer(
        torch,
        lambda lib: lib.nn.TransformerEncoderLayer(6, 2, 5, 0.0, **form),
        vectors(4, form),
        np.eye(4, k=1, dtype=bool),
        SOURCE_PADDING,
    )


@pytest.mark.parametrize("form", FORMS)
def test_decoder_layer(backend, torch, form):
    check_layer(
        torch,
        lambda lib: lib.nn.TransformerDecoderLayer(6, 3, 5, 0.0, **form),
        vectors(3, form),
        vectors(4, form),
        FUTURE,
        normal(3, 4),
        TARGET_PADDING,
    )


@pytest.mark.parametrize("hint", [None, True])
@pytest.mark.parametrize("form", FORMS)
def test_transformer(backend, torch, form, hint):
    def call(model, source, target, future, source_padding, target_padding):
        return model(
            source,
            target,
            tgt_mask=future,
            src_key_padding_mask=source_padding,
            tgt_key_padding_mask=target_padding,
            memory_key_padding_mask=source_padding,
            tgt_is_causal=hint,
        )

    check_layer(
        torch,
        lambda lib: lib.nn.Transformer(6, 2, 2, 2, 5, 0.0, **form),
        *(vectors(4, form), vectors(3, form), FUTURE, SOURCE_PADDING, TARGET_PADDING),
        call=call,
    )


def test_custom_parts_an_activation_module_and_one_sequence(backend, torch):
    def build(lib):
        nn = lib.nn
        layer = nn.TransformerEncoderLayer(6, 2, 5, 0.0, nn.Tanh())
        encoder = nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)
        decoder = nn.TransformerDecoder(nn.TransformerDecoderLayer(6, 1, 4, 0.0, lib.sigmoid), 1)
        return nn.Transformer(6, custom_encoder=encoder, custom_decoder=decoder)

    check_layer(torch, build, normal(4, 6), normal(3, 6), dtype="float32")


def test_a_stack_holds_separate_copies():
    first, second = pn.nn.TransformerEncoder(pn.nn.TransformerEncoderLayer(4, 2, 4), 2).layers
    assert first.linear1.weight is not second.linear1.weight
    assert first.linear1.weight.equal(second.linear1.weight)


def test_initial_weights_have_pytorchs_spread(fast_backend, torch):
    torch.manual_seed(0)
    pn.manual_seed(0)
    theirs = torch.nn.Transformer(64, 2, 1, 1, 128).state_dict()
    for name, ours in pn.nn.Transformer(64, 2, 1, 1, 128).state_dict().items():
        assert ours.abs().max().item() == pytest.approx(theirs[name].abs().max().item(), rel=0.1)


def test_the_causal_mask(backend, torch):
    mask = pn.nn.Transformer.generate_square_subsequent_mask(3, dtype=pn.float64)
    assert_close(mask, torch.nn.Transformer.generate_square_subsequent_mask(3, dtype=torch.float64))


def test_dropout_acts_in_each_place_and_only_in_training(backend):
    layer, x = pn.nn.TransformerDecoderLayer(4, 2, 4, 0.5), pn.ones(3, 2, 4)
    with observing(log := Log()):
        layer(x, x)
    assert log.kernels.count("dropout") == 4
    assert layer.self_attn.dropout == layer.multihead_attn.dropout == 0.5
    assert layer.eval()(x, x).equal(layer(x, x))


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda: pn.nn.Transformer(4, 2, activation="swish"), ValueError, "'relu' or 'gelu'"),
        (lambda: pn.nn.TransformerEncoderLayer(5, 2), ValueError, "divisible"),
        (
            lambda: pn.nn.Transformer(4, 2, 1, 1, 4)(pn.ones(3, 2, 4), pn.ones(3, 1, 4)),
            RuntimeError,
            r"\(3, 1, 4\), \(3, 2, 4\)",
        ),
    ],
)
def test_mistakes_are_explained(mistake, error, message):
    with pytest.raises(error, match=message):
        mistake()


TRAILING_PADDING = [[False, False, True], [False, True, True]]


@pytest.mark.filterwarnings("ignore:.*nested.tensor")
@pytest.mark.parametrize(
    "case",
    [
        {},
        {"norm": True},
        {"activation": "gelu"},
        {"grad": True},
        {"grad": True, "frozen": True},
        {"training": True},
        {"nested": False},
        {"mask": True},
        {"padding": [[False, True, False], [False, True, True]]},
        {"nhead": 1},
        {"norm_first": True},
    ],
    ids=str,
)
def test_encoder_output_at_padding_matches_pytorch(torch, case):
    def build(lib):
        options = {"nhead": 2} | {
            k: case[k] for k in ("nhead", "norm_first", "activation") if k in case
        }
        layer = lib.nn.TransformerEncoderLayer(
            4, dim_feedforward=3, dropout=0.0, batch_first=True, **options
        )
        norm = lib.nn.Linear(4, 4) if "norm" in case else None
        encoder = lib.nn.TransformerEncoder(layer, 2, norm, case.get("nested", True))
        return encoder.train("training" in case).requires_grad_("frozen" not in case)

    def encode(lib, encoder):
        mask = lib.zeros(3, 3, dtype=lib.bool) if "mask" in case else None
        padding = lib.tensor(case.get("padding", TRAILING_PADDING))
        with lib.set_grad_enabled("grad" in case):
            return encoder(lib.tensor(normal(2, 3, 4)).float(), mask, padding)

    encoder, oracle = build(pn), build(torch)
    encoder.load_state_dict(oracle.state_dict())
    assert_close(encode(pn, encoder), encode(torch, oracle))
