"""``pyneuro translate``."""

from pathlib import Path
from typing import Annotated

import typer

from pyneuro.backends import get_backend
from pyneuro.cli import options
from pyneuro.cli.printing import print_json
from pyneuro.cli.reading import read_aloud
from pyneuro.data.pairs import split_lines
from pyneuro.data.text import without_controls
from pyneuro.training import load_translator
from pyneuro.training.translation.translator import BEAMS


def translate(
    run: Annotated[Path, typer.Argument(metavar="DIR", help="A folder that train has saved to.")],
    file: Annotated[Path, typer.Argument(metavar="FILE", help="One sentence on each line.")],
    beams: Annotated[
        int | None,
        typer.Option(min=1, metavar="B", help=f"By default {BEAMS}."),
    ] = None,
    greedy: Annotated[bool, typer.Option("--greedy", help="The same as one beam.")] = False,
    encoding: options.Encoding = None,
    backend: options.Backend = None,
    as_json: options.Json = False,
) -> None:
    """Translate a file: one line out for each line in."""
    if greedy and beams is not None:
        raise ValueError("--greedy is one beam; leave out --greedy or --beams")
    beams = 1 if greedy else beams or BEAMS
    with options.chosen_backend(backend):
        translator = load_translator(run)
        lines = split_lines(read_aloud(file, encoding).text)
        translations = translator.translate_stream(lines, beams)
        if as_json:
            print_json({"backend": get_backend(), "beams": beams, "translations": [*translations]})
            return
        for translation in translations:
            print(without_controls(translation))
