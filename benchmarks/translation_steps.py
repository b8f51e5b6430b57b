"""The training steps of ``pyneuro train`` on sentence pairs, and the same steps in PyTorch."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np

import pyneuro as pn
from pyneuro.data import SentenceTokenizer, WordTokenizer, read_text
from pyneuro.data.pairs import pair_up
from pyneuro.training.loop import MOST_SHAPES, make_train_step
from pyneuro.training.translation.settings import default_settings
from pyneuro.training.translation.task import Examples, Translation


def corpus():
    """The English and Japanese of PYNEURO_TEST_DATA, or else made-up pairs of similar sizes."""
    if folder := os.environ.get("PYNEURO_TEST_DATA"):
        files = (Path(folder) / "enja" / f"train.{side}" for side in ("en", "ja"))
        return pair_up(*(read_text(file).text for file in files)).pairs
    random = np.random.default_rng(0)

    def sentence(length):
        return " ".join(f"w{word}" for word in random.zipf(1.3, length) % 6000)

    lengths = random.integers(4, 13, 20_000)
    return [(sentence(n), sentence(n + random.integers(7))) for n in lengths]


class Steps:
    """The first ``count`` batches of a default run, each with its own lengths."""

    def __init__(self, model, count, **changes):
        pairs = corpus()
        settings = default_settings(model, len(pairs)).changed(changes)
        self.architecture, self.recipe = settings.architecture, settings.recipe
        sides = (" " + "\n ".join(side) for side in zip(*pairs, strict=True))
        source, target = (SentenceTokenizer(WordTokenizer(side)) for side in sides)
        self.vocabularies = source.vocab_size, target.vocab_size
        examples = Examples(pairs, source, target, self.recipe)
        self.task = Translation(examples, examples, self.architecture.label_smoothing)
        self.batches = [examples.batch(step) for step in range(count)]

    def make_call(self, engine, dropout=True):
        """A function that takes a step on each batch, and gives the losses."""
        architecture = self.architecture if dropout else replace(self.architecture, dropout=0.0)
        pn.manual_seed(0)
        model = architecture.build(*self.vocabularies)
        if engine in ("torch", "compiled"):
            return self._make_torch_call(architecture, model.state_dict(), engine == "compiled")
        step = make_train_step(model, self.task, self.recipe.make_optimizer(model), 1.0)
        if engine == "captured":
            step = pn.capture(step, most_recordings=MOST_SHAPES)
        return lambda: [step(*batch).item() for batch in self.batches]

    def flops(self):
        """Of the products with weights, in a mean step. Attention's own add about 1%."""
        width, layers = self.architecture.width, self.architecture.layers
        if self.architecture.model == "transformer":
            per_source = per_target = 14 * layers * width**2
        else:
            per_source, per_target = 13 * width**2, 8 * width**2
        per_target += width * self.vocabularies[1]
        return np.mean(
            [6 * (per_source * x.numel() + per_target * y.numel()) for x, y in self.batches]
        )

    def _make_torch_call(self, architecture, weights, compiled):
        import torch
        import translation_models

        kind = translation_models.Transformer if architecture.heads else translation_models.Seq2Seq
        model, recipe = kind(*self.vocabularies, architecture), self.recipe
        model.load_state_dict(
            {name: torch.tensor(value.numpy()) for name, value in weights.items()}
        )
        parameters = list(model.parameters())
        groups = [
            {"params": [p for p in parameters if p.ndim > 1], "weight_decay": recipe.weight_decay},
            {"params": [p for p in parameters if p.ndim < 2], "weight_decay": 0.0},
        ]
        optimizer = torch.optim.AdamW(groups, recipe.lr, (recipe.beta1, recipe.beta2), fused=True)
        batches = [[torch.tensor(side.numpy()) for side in batch] for batch in self.batches]

        def loss_of(source, target):
            logits = model(source, torch.nn.functional.pad(target[:, :-1], (1, 0), value=1))
            return torch.nn.functional.cross_entropy(
                logits.flatten(0, 1),
                target.flatten(),
                ignore_index=0,
                label_smoothing=architecture.label_smoothing,
            )

        if compiled:
            loss_of = torch.compile(loss_of, dynamic=True)

        def step(source, target):
            optimizer.zero_grad()
            loss = loss_of(source, target)
            loss.backward()
            torch.nn.utils.clip_grad_norm_(parameters, 1.0)
            optimizer.step()
            return loss.item()

        return lambda: [step(*batch) for batch in batches]
