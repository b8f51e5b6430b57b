"""What the commands write on standard output. It is all plain text, never markup."""

import io
import json
import sys
from collections.abc import Iterable, Mapping
from typing import Any

from pyneuro.data.text import without_controls


def print_json(fields: Mapping[str, Any]) -> None:
    """One object on one line, in ASCII, so that it survives any terminal's encoding."""
    print(json.dumps(fields))


def keep_every_character() -> None:
    """Write UTF-8 to files and pipes, even on Windows, and escapes for what a terminal lacks."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        encoding = sys.stdout.encoding if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")


def print_as_written(prompt: str, pieces: Iterable[str]) -> None:
    """Show a text piece by piece, while the rest is still being made."""
    print(prompt, end="", flush=True)
    for piece in pieces:
        print(without_controls(piece), end="", flush=True)
    print()


def print_length(results: Mapping[str, Any]) -> None:
    """How long the training was."""
    steps = results["steps"]
    print(f"Trained for {steps:,} step{'s' * (steps != 1)} in {results['seconds']:.1f} s.")


def print_scores(results: Mapping[str, Any]) -> None:
    """A trained model's loss beside the baselines'."""
    print_length(results)
    if results["best_step"] < results["steps"]:
        print(f"Kept the weights of step {results['best_step']:,}: later ones validated worse.")
    print(f"Loss on held-out text, in nats a {results['unit']} (lower is better):")
    scores = {**results["baselines"], results["model"]: results["val_loss"]}
    for name, loss in scores.items():
        print(f"  {name:<11} {loss:.4f}")
    if results.get("bleu") is not None:
        print("BLEU on held-out sentences (higher is better):")
        print(f"  {'copying':<11} {results['copy_bleu']:.1f}")
        print(f"  {results['model']:<11} {results['bleu']:.1f}")
