"""Putting the data, the styles and the scripts into one file."""

import html
import json
from importlib.resources import files
from os import PathLike
from pathlib import Path
from string import Template

from pyneuro import disk
from pyneuro.teach.explanation import Trace
from pyneuro.teach.stepper.bars import Ranking
from pyneuro.teach.stepper.contents import contents
from pyneuro.teach.stepper.labels import Tokens
from pyneuro.teach.stepper.overview import Overview
from pyneuro.training.report_embedding import embedded_font

STYLES = ("layout", "graph", "tensors", "work", "overview")
SCRIPTS = (
    *("elements", "numbers", "position"),
    *("axes", "heatmap", "bars", "tensors", "work", "graph", "overview", "main"),
)
_SIGNATURE = b'<meta name="generator" content="pyneuro stepper">'


def save_page(
    trace: Trace,
    path: str | PathLike[str],
    *,
    tokens: Tokens | None = None,
    title: str | None = None,
    outcome: Ranking | None = None,
    overview: Overview | None = None,
    callers: bool = True,
) -> Path:
    """Write a trace as a page that works offline.

    ``tokens`` labels the heat maps. It is a list with a token for each id that the model looked
    up, or a tokenizer, or a dictionary that gives either for each of several tensors.
    ``outcome`` stays in view under the graph. ``callers`` shows the user's line for each step.
    ``overview`` adds a screen with all of a Transformer's layers.
    """
    if len(trace) == 0:
        raise ValueError("save: the trace has no steps; do some arithmetic inside `pn.explain()`")
    title = "Step by step" if title is None else title
    data = json.dumps(
        contents(trace, tokens, outcome, overview, callers),
        ensure_ascii=False,
        allow_nan=False,
        separators=(",", ":"),
    )
    page = Template(_read("page.html")).substitute(
        title=html.escape(title),
        styles="\n".join([embedded_font(title + data), *(_read(f"{name}.css") for name in STYLES)]),
        scripts="\n".join(_read(f"{name}.js") for name in SCRIPTS),
        data=data.replace("<", "\\u003c"),  # so that no text can close the element that holds it
    )
    path = Path(path)
    with disk.replace_atomically(path) as temporary:
        temporary.write_bytes(page.encode(errors="backslashreplace"))
    return path


def is_page(path: Path) -> bool:
    """Whether a file is one that ``save_page`` wrote."""
    with path.open("rb") as file:
        return _SIGNATURE in file.read(256)


def _read(name: str) -> str:
    return (files(__package__) / "web" / name).read_text("utf-8")
