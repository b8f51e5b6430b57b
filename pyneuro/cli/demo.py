"""``pyneuro demo``."""

from pathlib import Path
from typing import Annotated

import typer

from pyneuro.backends import available_backends
from pyneuro.cli import options
from pyneuro.cli.printing import print_as_written, print_json, print_scores
from pyneuro.models.decoding import continue_text
from pyneuro.training.demo import help_text, time_step, train_demo

PROMPT = "The "
SAMPLE_LENGTH = 300


def demo(
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save the run; otherwise nothing is written.")
    ] = None,
    overwrite: options.Overwrite = False,
    seed: options.Seed = 0,
    backend: options.Backend = None,
    as_json: options.Json = False,
) -> None:
    """Train a small GPT on Python's own help text, and sample from it."""
    text, seed = help_text(), seed or 0
    with options.chosen_backend(backend):
        trained = train_demo(text, seed, out, overwrite)
    pieces = continue_text(
        trained.model, trained.tokenizer, PROMPT, SAMPLE_LENGTH, temperature=0.7, seed=seed
    )
    timed_steps = (time_step(text, name) for name in available_backends())
    if as_json:
        comparison = [step._asdict() for step in timed_steps]
        print_json({**trained.results, "sample": PROMPT + "".join(pieces), "backends": comparison})
        return

    print_scores(trained.results)
    print("\nIt has read only Python's help text, and it writes:\n")
    print_as_written(PROMPT, pieces)
    print("\nOne training step of the same tiny model on each available backend:")
    for step in timed_steps:
        print(f"  {step.backend:<8} loss {step.loss:.4f} {step.seconds * 1000:10.2f} ms")
