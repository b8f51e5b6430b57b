"""Whole models give the other backends' losses, and the same bits captured as eager."""

import numpy as np
import pytest

import pyneuro as pn
from pyneuro import nn
from pyneuro.models import GPT
from pyneuro.nn import functional as F
from tests.capture.test_same_bits import random_program

CLASSES, WIDTH = 7, 8


class Recurrent(nn.Module):
    def __init__(self, layer):
        super().__init__()
        self.embedding = nn.Embedding(CLASSES, 4)
        self.layer = layer(4, 5, bidirectional=True, batch_first=True)
        self.head = nn.Linear(10, CLASSES)

    def forward(self, ids):
        return self.head(self.layer(self.embedding(ids))[0])


def mlp():
    layers = [nn.Embedding(CLASSES, WIDTH), nn.RMSNorm(WIDTH)]
    for activation in (nn.ReLU, nn.Tanh, nn.GELU, nn.SiLU):
        layers += [nn.Linear(WIDTH, WIDTH), activation()]
    return nn.Sequential(*layers, nn.Dropout(0.3), nn.Linear(WIDTH, CLASSES))


MODELS = {
    "mlp": mlp,
    "rnn": lambda: Recurrent(nn.RNN),
    "lstm": lambda: Recurrent(nn.LSTM),
    "gru": lambda: Recurrent(nn.GRU),
    "gpt": lambda: GPT(CLASSES, 5, 1, 2, WIDTH, dropout=0.1, bias=True),
}


def train(make_model, backend, wrap=lambda step: step):
    """Twenty losses, under a schedule and with clipping, and then the weights."""
    with pn.use_backend(backend):
        pn.manual_seed(0)
        model = make_model()
        optimizer = pn.optim.AdamW(model.parameters(), lr=0.01, eps=1e-4)
        schedule = pn.optim.lr_scheduler.CosineAnnealingLR(optimizer, 20)

        @wrap
        def step(x, y):
            optimizer.zero_grad()
            loss = F.cross_entropy(model(x).reshape(-1, CLASSES), y.reshape(-1))
            loss.backward()
            nn.utils.clip_grad_norm_(model.parameters(), 0.2)
            optimizer.step()
            return loss

        losses = []
        for index in range(20):
            ids = pn.randint(CLASSES, (2 + index % 2, 6))
            losses.append(step(ids[:, :-1], ids[:, 1:]).detach())
            schedule.step()
        return [x.detach().numpy() for x in (pn.stack(losses), *model.parameters())]


@pytest.mark.usefixtures("fast_backend")
@pytest.mark.parametrize("model", MODELS)
def test_twenty_steps(cuda, model, runs):
    eager = train(MODELS[model], "cupy")
    for other in ("python", "cython"):
        np.testing.assert_allclose(eager[0], train(MODELS[model], other)[0], 1e-5, equal_nan=False)
    captured = train(MODELS[model], "cupy", pn.capture)
    assert [x.tobytes() for x in captured] == [x.tobytes() for x in eager]
    assert len(runs) == 2


def test_random_programs(cuda, runs):
    for seed in range(25):
        pn.manual_seed(seed)
        program = random_program(seed)
        captured = pn.capture(program)
        for call in range(3):
            results = []
            for function in (program, captured):
                pn.manual_seed(call)
                shifted = pn.randn(38)[call : call + 36].view(6, 6)
                values, grads = function(shifted, pn.randn(6, 12)[:, ::2].T)
                results.append([x.detach().numpy() for x in (*values, *grads)])
            for got, expected in zip(*results, strict=True):
                assert np.array_equal(got, expected), f"program {seed}, call {call}"
    assert len(runs) == 25


@pytest.mark.usefixtures("fast_backend")
@pytest.mark.parametrize("model", ["gpt", "lstm"])
def test_a_run_trained_on_cupy_generates_on_cython(cuda, cli, training, tmp_path, model):
    options = "--model", model, "--steps", 6, "--json"
    results = cli(*training, *options, "--backend", "cupy").json
    expected = cli(*training, *options, "--backend", "cython", "--out", tmp_path / "cpu").json
    assert results["backend"] == "cupy"
    assert results["val_loss"] == pytest.approx(expected["val_loss"], rel=1e-4)
    prompt = "generate", tmp_path / "run", "--prompt", "the", "--tokens", 9, "--seed", 0
    text = cli(*prompt, "--backend", "cython").out
    assert text.startswith("the")
    assert len(text) >= 12
    assert cli(*prompt, "--backend", "cupy").out == text


@pytest.mark.slow
def test_gpt_on_shakespeare(gpu, fast_backend, cli, real_data, tmp_path):
    text = real_data / "text/shakespeare.txt"
    loss = cli("train", text, "--out", tmp_path, "--backend", gpu, "--json").json["val_loss"]
    assert loss <= 1.92
    verse = cli("generate", tmp_path, "--prompt", "ROMEO:", "--seed", 0, "--backend", "cython").out
    assert verse.startswith("ROMEO:\n")
    assert verse.count("\n") >= 8
    print(f"The validation loss is {loss:.4f}")
