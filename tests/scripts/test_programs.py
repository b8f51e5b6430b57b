"""Each program gives PyTorch's numbers when only its imports are changed."""

from itertools import islice

import numpy as np
import pytest

import pyneuro as pn
from tests.scripts.programs import NAMES, load

TINY = {
    "char_gpt": {"BATCH": 2, "CONTEXT": 4, "WIDTH": 8, "HEADS": 2, "LAYERS": 1},
    "name_generator": {"BATCH": 8, "EMBEDDING": 2, "HIDDEN": 6},
    "word_lstm": {"BATCH": 2, "SPAN": 4, "WIDTH": 4, "VOCABULARY": 20},
    "digit_classifier": {"BATCH": 8, "EXAMPLES": 16, "HIDDEN": 6},
    "attention_translator": {"BATCH": 3, "LONGEST": 3, "WIDTH": 4},
}


def assert_same_run(torch, name, steps, **settings):
    torch.manual_seed(0)
    programs = [load(name, engine, DROPOUT=0.0, **settings) for engine in ("pyneuro", "torch")]
    programs[0].device, programs[1].device = pn.get_backend(), "cpu"  # whatever GPU there is
    models = ours, theirs = [program.make_model() for program in programs]
    assert isinstance(ours, pn.nn.Module)
    assert isinstance(theirs, torch.nn.Module)
    assert list(dict(ours.named_parameters())) == list(dict(theirs.named_parameters()))
    ours.load_state_dict(theirs.state_dict())
    results = [
        [*islice(program.train(model), steps), *program.report(model)]
        for program, model in zip(programs, models, strict=True)
    ]
    np.testing.assert_allclose(*results, rtol=1e-4, atol=1e-5, equal_nan=False)
    for key, expected in theirs.state_dict().items():
        actual = ours.state_dict()[key].cpu().numpy()
        np.testing.assert_allclose(actual, expected, atol=1e-3, equal_nan=False, err_msg=key)


@pytest.mark.parametrize("name", NAMES)
def test_the_losses_are_pytorchs(name, fast_backend, torch):
    assert_same_run(torch, name, steps=25)


@pytest.mark.parametrize("name", NAMES)
def test_a_tiny_version_agrees_on_every_backend(name, backend, torch):
    assert_same_run(torch, name, steps=4, **TINY[name])


@pytest.mark.parametrize("name", NAMES)
def test_it_learns_and_prints_with_dropout_on(name, fast_backend, capsys):
    losses = load(name, "pyneuro").main(steps=60)
    assert np.mean(losses[-5:]) < 0.85 * losses[0]
    assert capsys.readouterr().out.strip()
