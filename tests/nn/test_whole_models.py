"""Whole models, each written once for either engine, follow PyTorch's losses as they train."""

import gc
import tracemalloc

import numpy as np
import pytest

import pyneuro as pn
from tests.nn.oracle import normal, twins

pytestmark = pytest.mark.usefixtures("backend")

TOKENS, WIDTH, CONTEXT, BATCH = 7, 8, 5, 3


def mlp(lib):
    nn = lib.nn
    return nn.Sequential(nn.Linear(6, WIDTH), nn.ReLU(), nn.Linear(WIDTH, TOKENS))


def recurrent_model(lib, kind):
    nn = lib.nn

    class RecurrentModel(nn.Module):
        def __init__(self):
            super().__init__()
            self.embed = nn.Embedding(TOKENS, WIDTH)
            self.recurrent = getattr(nn, kind)(WIDTH, WIDTH, batch_first=True)
            self.head = nn.Linear(WIDTH, TOKENS)

        def forward(self, ids):
            return self.head(self.recurrent(self.embed(ids))[0])

    return RecurrentModel()


def gpt(lib):
    nn = lib.nn

    class Block(nn.Module):
        def __init__(self):
            super().__init__()
            self.norm = nn.LayerNorm(WIDTH)
            self.attention = nn.MultiheadAttention(WIDTH, 2, batch_first=True)
            self.feed_forward = nn.Sequential(
                nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 16), nn.GELU(), nn.Linear(16, WIDTH)
            )
            self.register_buffer("future", lib.ones(CONTEXT, CONTEXT).triu(1).bool())

        def forward(self, x):
            h = self.norm(x)
            attended, _ = self.attention(h, h, h, None, False, self.future, is_causal=True)
            x = x + attended
            return x + self.feed_forward(x)

    class GPT(nn.Module):
        def __init__(self):
            super().__init__()
            self.embed = nn.Embedding(TOKENS, WIDTH)
            self.positions = nn.Embedding(CONTEXT, WIDTH)
            self.blocks = nn.Sequential(Block(), Block(), nn.LayerNorm(WIDTH))
            self.head = nn.Linear(WIDTH, TOKENS, bias=False)
            self.head.weight = self.embed.weight

        def forward(self, ids):
            return self.head(self.blocks(self.embed(ids) + self.positions(lib.arange(CONTEXT))))

    return GPT()


MODELS = {
    "mlp": mlp,
    "rnn": lambda lib: recurrent_model(lib, "RNN"),
    "lstm": lambda lib: recurrent_model(lib, "LSTM"),
    "gru": lambda lib: recurrent_model(lib, "GRU"),
    "gpt": gpt,
}


def batches(name, dtype):
    for step in range(20):
        if name == "mlp":
            x = normal(16, 6, seed=step % 2).astype(dtype)
            yield x, x.argmax(axis=1)
        else:
            ids = np.random.default_rng(step).integers(TOKENS, size=(BATCH, CONTEXT))
            yield ids, (ids + 1) % TOKENS


def losses_in_training(lib, model, data):
    optimizer = lib.optim.AdamW(model.parameters(), lr=0.03)
    schedule = lib.optim.lr_scheduler.CosineAnnealingLR(optimizer, 30)
    losses = []
    for x, y in data:
        optimizer.zero_grad()
        logits = model(lib.tensor(x)).reshape(-1, TOKENS)
        loss = lib.nn.functional.cross_entropy(logits, lib.tensor(y).reshape(-1))
        loss.backward()
        lib.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        losses.append(loss.item())
    return losses


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-4), ("float64", 1e-9)])
@pytest.mark.parametrize("name", MODELS)
def test_twenty_steps_follow_pytorch(torch, name, dtype, tolerance):
    ours, theirs = twins(torch, MODELS[name], dtype)
    losses = losses_in_training(pn, ours, batches(name, dtype))
    expected = losses_in_training(torch, theirs, batches(name, dtype))
    np.testing.assert_allclose(losses, expected, rtol=tolerance, equal_nan=False)
    assert losses[-1] < 0.7 * losses[0]


def test_ten_thousand_steps_need_no_cycle_collector():
    model = pn.nn.Sequential(pn.nn.Linear(1, 1), pn.nn.Tanh(), pn.nn.Linear(1, 2))
    optimizer = pn.optim.Adam(model.parameters())
    x, y = pn.ones(1, 1), pn.tensor([1])

    def train(steps):
        for _ in range(steps):
            optimizer.zero_grad()
            pn.nn.functional.cross_entropy(model(x), y).backward()
            optimizer.step()

    train(10)
    gc.collect()
    gc.disable()
    try:
        objects = len(gc.get_objects())
        train(9000)
        tracemalloc.start()  # it slows Python a great deal, so it watches the last tenth
        train(1000)
        retained, _ = tracemalloc.get_traced_memory()
        assert len(gc.get_objects()) - objects < 100
        assert retained < 30_000
    finally:
        tracemalloc.stop()
        gc.enable()
