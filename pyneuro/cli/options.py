"""The options that several commands share."""

from contextlib import AbstractContextManager
from typing import Annotated, Any

import typer

from pyneuro.backends import get_backend, use_backend

MAX_SEED = 2**63 - 1

Backend = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="python, cython or cupy; by default cython."),
]
Encoding = Annotated[
    str | None, typer.Option(metavar="NAME", help="The file's encoding; by default, detected.")
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object on standard output.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace the run that --out holds.")]
Seed = Annotated[
    int | None,
    typer.Option(min=0, max=MAX_SEED, metavar="N", help="The same seed gives the same result."),
]


def count(meaning: str) -> Any:
    """An option that takes a whole number above 0. The limits say how large it may be."""
    return typer.Option(min=1, metavar="N", help=meaning)


def chosen_backend(name: str | None) -> AbstractContextManager[None]:
    """Work on the backend that ``--backend`` names, or else on the default one."""
    return use_backend(get_backend() if name is None else name)
