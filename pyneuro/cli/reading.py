"""Reading the user's file, and saying so when its encoding was a guess."""

from pathlib import Path

from pyneuro.data import TextFile, read_text
from pyneuro.training.progress import note


def read_aloud(file: Path, encoding: str | None) -> TextFile:
    """As ``read_text``."""
    source = read_text(file, encoding)
    if encoding is None and not source.encoding.startswith("utf"):
        note(f"Reading {file} as {source.encoding}; if that is wrong, give --encoding")
    return source
