"""Opening a language model: a run's, or a pretrained one."""

import os
from pathlib import Path

from pyneuro.data import Tokenizer
from pyneuro.data.records import entry
from pyneuro.data.tokenizers import tokenizer_from_record
from pyneuro.nn import Module
from pyneuro.pretrained import from_pretrained
from pyneuro.pretrained.files import CONFIG
from pyneuro.training.language import tuning
from pyneuro.training.language.settings import Architecture
from pyneuro.training.opening import open_run


def load_language_model(path: str | Path) -> tuple[Module, Tokenizer]:
    """A run folder's model, on the current backend and ready to generate, and its tokenizer."""
    with open_run(path, "text") as stored:
        tokenizer = tokenizer_from_record(stored.record["tokenizer"])
        architecture = entry(stored.record, "architecture", Architecture)
        if architecture.pretrained:
            return tuning.rebuild(stored, architecture, tokenizer), tokenizer
        return stored.model(architecture, lambda each: each.build(tokenizer.vocab_size)), tokenizer


def open_language_model(source: str | Path) -> tuple[Module, Tokenizer]:
    """The model and tokenizer of a run folder, a pretrained model's folder, or a hub name."""
    if is_run(source):
        return load_language_model(source)
    return from_pretrained(source, plain_decoding=True)  # the commands' options say how to decode


def is_run(source: str | Path) -> bool:
    """Whether to open this as a run. A folder with neither kind of model gets a run's errors."""
    path = Path(source)
    has_record, has_config = (os.path.lexists(path / name) for name in ("run.json", CONFIG))
    return has_record or (path.is_dir() and not has_config)
