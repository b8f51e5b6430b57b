"""The demo: a small GPT on the text of Python's own help, and one step on every backend."""

import re
import time
from pathlib import Path
from typing import NamedTuple
lazy from pydoc_data.topics import topics

from pyneuro.autograd.random import manual_seed
from pyneuro.backends import get_backend, use_backend
from pyneuro.training.language.settings import Architecture
from pyneuro.training.language.task import NextToken
from pyneuro.training.language.training import Trained, fit
from pyneuro.training.loop import make_train_step
from pyneuro.training.recipe import Recipe
from pyneuro.training.run import Run, digest
from pyneuro.training.settings import Settings

# The minutes are a ceiling for slow machines; on others the steps run out first.
SMALL = Settings(
    Architecture("gpt", context=48, layers=3, width=96, heads=3, tie_embeddings=True),
    Recipe(steps=2000, minutes=0.3, batch_size=16, lr=4e-3),
)
TINY = Settings(
    Architecture("gpt", context=8, layers=1, width=16, heads=2),  # this narrow, tied learns slowly
    Recipe(steps=1000, minutes=0.8, batch_size=8, lr=7e-3, warmup=30),
)


class TimedStep(NamedTuple):
    """One training step on one backend."""

    backend: str
    loss: float
    seconds: float


def help_text() -> str:
    """What ``help()`` shows for Python's keywords and topics: English that every Python has."""
    paragraphs = [part.strip("\n") for topic in topics.values() for part in topic.split("\n\n")]
    prose = [part for part in paragraphs if not re.search(r"[-=*~]{4}", part)]  # no tables or rules
    # Topics quote each other at length, and a repeat would leak into the held-out part.
    return "\n\n".join(dict.fromkeys(prose))


def train_demo(text: str, seed: int, out: Path | None, overwrite: bool) -> Trained:
    """Train a GPT of the size that the current backend can manage while the user watches."""
    slow = get_backend() == "python"
    settings, quick_size, final_size = (TINY, 256, 4096) if slow else (SMALL, 3072, len(text))
    with Run("text", settings, {"seed": seed}, digest(text), out, overwrite=overwrite) as run:
        return fit(run, NextToken(text, run.settings, None, quick_size, final_size))


def time_step(text: str, backend: str) -> TimedStep:
    """Time the tiny model's second step, whose loss depends on all of the first step's work."""
    with use_backend(backend):
        task = NextToken(text, TINY)
        manual_seed(TINY.recipe.seed)
        model = TINY.architecture.build(task.tokenizer.vocab_size)
        optimizer = TINY.recipe.make_optimizer(model)
        train_step = make_train_step(model, task, optimizer, TINY.recipe.clip)
        train_step(*task.batch(0)).item()
        x, y = task.batch(1)
        started = time.perf_counter()
        loss = train_step(x, y).item()
        return TimedStep(backend, loss, time.perf_counter() - started)
