"""``pyneuro export``."""

from pathlib import Path
from typing import Annotated

import typer

from pyneuro import pretrained
from pyneuro.backends import get_backend
from pyneuro.cli import options
from pyneuro.cli.printing import print_json
from pyneuro.training import load_language_model
from pyneuro.training.memory import count_parameters


def export(
    run: Annotated[Path, typer.Argument(metavar="DIR", help="A folder that train has saved to.")],
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="The folder to write.")],
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace the model that --out holds.")
    ] = False,
    backend: options.Backend = None,
    as_json: options.Json = False,
) -> None:
    """Write a trained GPT in Hugging Face's format, for transformers to load."""
    with options.chosen_backend(backend):
        model, tokenizer = load_language_model(run)
        pretrained.export(model, tokenizer, out, overwrite=overwrite)
        parameters = count_parameters(model)
        if as_json:
            print_json({"backend": get_backend(), "out": str(out), "parameters": parameters})
        else:
            print(f"Wrote a GPT with {parameters:,} parameters, and its tokenizer, to {out}.")
