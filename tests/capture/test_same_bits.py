"""Recording, replay and the plain function give the same bits."""

import random
from unittest.mock import patch

import numpy as np
import pytest

import pyneuro as pn
from pyneuro import nn
from pyneuro.backends import switch
from pyneuro.backends.cython.backend import CythonBackend
from pyneuro.models import GPT
from pyneuro.nn import functional as F

CLASSES = 11


class Recurrent(nn.Module):
    def __init__(self, layer):
        super().__init__()
        self.embedding = nn.Embedding(CLASSES, 20)
        self.layer = layer(20, 70, num_layers=2, dropout=0.2, bidirectional=True, batch_first=True)
        self.head = nn.Linear(140, CLASSES)

    def forward(self, ids):
        return self.head(self.layer(self.embedding(ids))[0])


def mlp():
    layers = [nn.Embedding(CLASSES, 50)]
    for activation in (nn.ReLU, nn.Tanh, nn.GELU, nn.Sigmoid, nn.SiLU):
        layers += [nn.Linear(50, 50), activation()]
    return nn.Sequential(*layers, nn.Dropout(0.3), nn.Linear(50, CLASSES))


MODELS = {
    "mlp": mlp,
    "rnn": lambda: Recurrent(nn.RNN),
    "lstm": lambda: Recurrent(nn.LSTM),
    "gru": lambda: Recurrent(nn.GRU),
    "gpt": lambda: GPT(CLASSES, 40, 2, 3, 48, bias=True),
    "gpt with dropout": lambda: GPT(CLASSES, 40, 2, 3, 48, dropout=0.1),
}
OPTIMIZERS = {
    "adamw": lambda params: pn.optim.AdamW(params, lr=0.01),
    "sgd": lambda params: pn.optim.SGD(params, lr=0.1, momentum=0.9, dampening=0.1),
}


def train(make_model, make_optimizer, threads, wrap):
    """Train under a schedule, with clipping, three batch shapes, and spells of eval()."""
    backend = CythonBackend(threads=threads)
    with patch.dict(switch._LOADERS, cython=lambda: backend), pn.use_backend("cython"):
        pn.manual_seed(0)
        model = make_model()
        optimizer = make_optimizer(model.parameters())
        schedule = pn.optim.lr_scheduler.CosineAnnealingLR(optimizer, 24)

        @wrap
        def step(x, y):
            optimizer.zero_grad()
            logits = model(x)
            loss = F.cross_entropy(logits.view(-1, CLASSES), y.reshape(-1))
            loss.backward()
            norm = nn.utils.clip_grad_norm_(model.parameters(), 0.2)
            optimizer.step()
            return loss, norm, logits

        seen = []
        for index in range(24):
            model.train(index % 8 < 6)
            ids = pn.randint(CLASSES, [(16, 41), (5, 41), (16, 9)][index % 3])
            seen += step(ids[:, :-1], ids[:, 1:])
            seen += [p.grad.clone() for p in model.parameters()]
            schedule.step()
        return [x.detach().numpy().tobytes() for x in [*seen, *model.parameters()]]


@pytest.mark.usefixtures("fast_backend")
@pytest.mark.parametrize("optimizer", OPTIMIZERS)
@pytest.mark.parametrize("model", MODELS)
def test_training(model, optimizer, runs):
    setup = MODELS[model], OPTIMIZERS[optimizer]
    expected = train(*setup, 1, lambda step: step)
    assert train(*setup, 2, lambda step: step) == expected
    for threads in (1, 2):
        assert train(*setup, threads, pn.capture) == expected
    assert len(runs) == 2 * 6  # three shapes in two modes, so the other 18 steps were replays


def random_program(seed):
    """A function of two matrices, in which results are reused, sliced and overwritten freely."""
    choose = random.Random(seed)
    layers = [nn.Linear(6, 6, bias=choose.random() < 0.7) for _ in range(2)]
    operations = [
        lambda a, b: layers[0](a),
        lambda a, b: layers[1](a) + b,
        lambda a, b: a + layers[1](a),
        lambda a, b: F.gelu(layers[0](a)),
        lambda a, b: layers[0](layers[1](a).relu()),
        lambda a, b: layers[0](a) + b[0],
        lambda a, b: layers[0](a).T.tanh(),
        lambda a, b: (lambda z: z + z)(layers[0](a)),
        lambda a, b: (lambda z: z.sigmoid() * z)(layers[1](a)),
        lambda a, b: a.clone().add_(layers[0](b)),
        lambda a, b: a * b,
        lambda a, b: a - b.T,
        lambda a, b: a + a.sum(0),
        lambda a, b: pn.where(a > b, a, 0.5),
        lambda a, b: pn.cat([a[:, :2], b[:, 2:]], 1),
        lambda a, b: pn.cat(list(layers[0](a).chunk(3, 1))[::-1], 1),
        lambda a, b: a.sort(1).values,
        lambda a, b: a.cumsum(0),
        lambda a, b: F.dropout(a, 0.5),
        lambda a, b: pn.tensor([1.0] * 6).add_(a.detach()[0]) * b,
        lambda a, b: a.softmax(0) @ b,
    ]
    plan = [
        (choose.choice(operations), choose.randrange(2 + i), choose.randrange(2 + i))
        for i in range(8)
    ]
    returned = choose.sample(range(10), 3)
    parameters = [p for layer in layers for p in layer.parameters()]

    def program(x, y):
        values = [x, y]
        for operation, a, b in plan:
            values.append(operation(values[a], values[b]))
        total = sum(layers[0](values[i]).sum() for i in returned)
        return [values[i] for i in returned], pn.autograd.grad(total, parameters[0])

    return program


@pytest.mark.usefixtures("fast_backend")
def test_random_programs(runs):
    for seed in range(150):
        pn.manual_seed(seed)
        program = random_program(seed)
        captured = pn.capture(program)
        for call in range(3):
            results = []
            for function in (program, captured):
                pn.manual_seed(call)
                values, grads = function(pn.randn(6, 6), pn.randn(6, 12)[:, ::2].T)
                results.append([x.detach().numpy() for x in (*values, *grads)])
            for got, expected in zip(*results, strict=True):
                assert np.array_equal(got, expected), f"program {seed}, call {call}"
    assert len(runs) == 150


def test_an_expanded_view_of_a_transposed_argument_follows_the_argument(backend):
    step = pn.capture(lambda a: a.T.expand(3, 2, 2) + 1)
    assert [step(pn.full((2, 2), float(k)))[0, 0, 0].item() for k in range(4)] == [1, 2, 3, 4]
