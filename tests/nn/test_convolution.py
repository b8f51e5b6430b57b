"""Convolutions against PyTorch, and vector quantisation against its formulas."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import pyneuro as pn
from pyneuro import nn
from pyneuro.nn import functional as F

shapes = st.fixed_dictionaries(
    {
        "kernel_size": st.integers(1, 5),
        "stride": st.integers(1, 3),
        "padding": st.integers(0, 6),
        "dilation": st.integers(1, 3),
        "groups": st.sampled_from([1, 2]),
        "bias": st.booleans(),
    }
)


def agree(torch, name, options, shape):
    theirs = getattr(torch.nn, name)(4, 6, **options).double()
    ours = getattr(nn, name)(4, 6, **options).double()
    ours.load_state_dict({key: pn.tensor(x.numpy()) for key, x in theirs.state_dict().items()})
    assert repr(ours) == repr(theirs)
    values, found = np.random.default_rng(0).normal(size=shape), []
    for engine, layer in ((torch, theirs), (pn, ours)):
        x = engine.tensor(values, requires_grad=True)
        y = layer(x).mul_(2)
        y.view(-1).sin().sum().backward()
        found.append([y, x.grad, *(parameter.grad for parameter in layer.parameters())])
    for expected, actual in zip(*found, strict=True):
        assert actual.shape == expected.shape
        np.testing.assert_allclose(
            actual.detach().numpy(), expected.detach().numpy(), atol=1e-12, equal_nan=False
        )


@pytest.mark.parametrize("name", ["Conv1d", "ConvTranspose1d"])
def test_values_and_gradients_are_pytorchs(torch, backend, name):
    @settings(max_examples=40)
    @given(shapes, st.sampled_from([(), (1,), (3,)]), st.integers(1, 14), st.integers(0, 2))
    def check(options, batch, length, extra):
        span = options["dilation"] * (options["kernel_size"] - 1) + 1
        if name == "Conv1d":
            assume(length + 2 * options["padding"] >= span)
        else:
            assume((length - 1) * options["stride"] + span > 2 * options["padding"])
            options["output_padding"] = extra % max(options["stride"], options["dilation"])
        agree(torch, name, options, (*batch, 4, length))

    check()


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize(("padding", "taps"), [("same", 3), ("same", 4), ("valid", 2)])
def test_padding_by_name(torch, backend, padding, taps):
    agree(torch, "Conv1d", {"kernel_size": taps, "padding": padding, "dilation": 3}, (2, 4, 9))


def test_by_hand(backend):
    x, weight = pn.tensor([[1.0, 2, 3, 4]]), pn.tensor([[[1.0, -1, 2]]])
    assert F.conv1d(x, weight, padding=1).tolist() == [[3, 5, 7, -1]]
    assert F.conv_transpose1d(x[:, :2], weight, stride=2).tolist() == [[1, -1, 4, -2, 4]]
    assert F.conv1d(pn.ones(0, 1, 4), weight).shape == (0, 1, 2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nn.Conv1d(4, 6, 3)(pn.ones(2, 9, 4)), "channels come before the length"),
        (lambda: nn.Conv1d(4, 6, 3)(pn.ones(4, 2)), "spans 3 does not fit"),
        (lambda: nn.Conv1d(4, 6, 3, groups=4), "divisible"),
        (lambda: nn.Conv1d(4, 6, (3, 3)), "one integer"),
        (lambda: nn.Conv1d(4, 6, 3, 2, "same"), "stride of 1"),
        (lambda: nn.Conv1d(4, 6, 3, padding_mode="reflect"), "not supported"),
        (lambda: nn.ConvTranspose1d(4, 6, 3, output_padding=1)(pn.ones(4, 2)), "below the stride"),
        (lambda: nn.ConvTranspose1d(4, 6, 3, padding=2)(pn.ones(4, 2)), "no output"),
        (lambda: nn.VectorQuantizer(4, 3)(pn.ones(3, 2)), r"expected \(…, 3\)"),
    ],
)
def test_mistakes(call, message):
    with pytest.raises((RuntimeError, ValueError), match=message):
        call()


def two_codes(decay=0.5):
    quantizer = nn.VectorQuantizer(2, 2, decay, commitment=0.25)
    state = {"codebook": pn.tensor([[0.0, 0], [4, 4]]), "usage": pn.tensor([0.5, 0.5])}
    quantizer.load_state_dict(state)
    return quantizer


def test_the_gradient_passes_straight_through(backend):
    x = pn.tensor([[[1.0, 0], [3, 5]]], requires_grad=True)
    nearest, ids, loss = two_codes()(x)
    assert (nearest.tolist(), ids.tolist()) == ([[[0, 0], [4, 4]]], [[0, 1]])
    assert loss.item() == 0.25 * 3 / 4
    ((nearest * pn.tensor([10.0, 20])).sum() + loss).backward()
    assert x.grad.tolist() == [[[10.125, 20], [9.875, 20.125]]]


def test_codes_are_moving_averages_only_in_training(backend):
    quantizer, x = two_codes(), pn.tensor([[1.0, 0], [1, 2]])
    with pn.no_grad():
        quantizer(x)
    quantizer.eval()(x)
    assert quantizer.codebook.tolist() == [[0, 0], [4, 4]]
    quantizer.train()(x)
    assert quantizer.usage.tolist() == [0.75, 0.25]
    # (0.5 · 0.5 · (0, 0) + 0.5 · (1, 1)) / 0.75
    assert quantizer.codebook.flatten().tolist() == pytest.approx([2 / 3, 2 / 3, 4, 4])


def test_dead_codes_move_to_the_data_and_a_capture_gives_the_same_bits(fast_backend):
    def learn(wrap):
        pn.manual_seed(0)
        quantizer, centres = nn.VectorQuantizer(32, 3, decay=0.8), 50 + 10 * pn.randn(6, 3)
        step = wrap(lambda x: quantizer(x)[2])
        losses = [step(centres.repeat(20, 1) * (1 if n < 3 else -1)).item() for n in range(60)]
        return losses, quantizer.codebook.tolist()

    losses, codebook = learn(lambda step: step)
    assert max(losses[2], losses[-1]) < 1e-3 < losses[3]
    assert learn(pn.capture) == (losses, codebook)


@pytest.mark.parametrize("kind", [nn.Conv1d, nn.ConvTranspose1d])
def test_a_nan_stays_in_its_own_example_and_a_capture_gives_the_same_bits(fast_backend, kind):
    layer = kind(20, 24, 3, stride=2, padding=1)

    def step(x):
        layer.zero_grad()
        y = layer(x)
        y.square().sum().backward()
        return y, layer.weight.grad

    replayed = pn.capture(step)
    for x in pn.randn(3, 3, 20, 17):
        assert all(map(pn.equal, replayed(x), step(x), strict=True))
    x[1] = pn.nan
    assert layer(x).isnan().any(dim=2).any(dim=1).tolist() == [False, True, False]
