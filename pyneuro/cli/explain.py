"""``pyneuro explain``."""

from pathlib import Path
from typing import Annotated

import typer

from pyneuro.backends import get_backend
from pyneuro.cli import options
from pyneuro.cli.generate import ModelSource
from pyneuro.cli.printing import print_json
from pyneuro.data.text import without_controls
lazy from pyneuro.teach.stepper.runs import explain_run


def explain(
    run: ModelSource,
    prompt: Annotated[
        str, typer.Option(metavar="TEXT", help="The text to read, or the sentence to translate.")
    ],
    out: Annotated[Path, typer.Option(metavar="PAGE.html", help="The page to write.")],
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace --out even if it is not such a page.")
    ] = False,
    backend: options.Backend = None,
    as_json: options.Json = False,
) -> None:
    """Write a page that steps through a model's work on a prompt."""
    with options.chosen_backend(backend):
        found = explain_run(run, prompt, out, overwrite=overwrite)
        if as_json:
            print_json({"backend": get_backend(), **found})
            return
    if "translation" in found:
        print(f"Translation: {without_controls(found['translation'])}")
    print(f"The likeliest {'first' if 'translation' in found else 'next'} tokens:")
    for candidate in found["next_tokens"]:
        print(f"  {candidate['probability']:.3f}  {candidate['token']!r}")
    print(
        f"Traced {found['steps']:,} steps. Open {out} ({found['bytes'] / 1e6:.1f} MB) in a browser."
    )
