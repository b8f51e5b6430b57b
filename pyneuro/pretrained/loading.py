"""``from_pretrained``: from a name to a model and its tokenizer."""

import os
from pathlib import Path

from pyneuro.backends.switch import find_backend, use_backend
from pyneuro.data import PretrainedTokenizer
from pyneuro.models import GPT, T5
from pyneuro.pretrained import gpt2, t5
from pyneuro.pretrained.config import Config
from pyneuro.pretrained.files import CONFIG, GENERATION, TOKENIZER, TOKENIZER_CONFIG, Folder, locate
from pyneuro.pretrained.generation import check_decoding, set_length_limits, set_token_ids
from pyneuro.pretrained.vocabulary import read_tokenizer
from pyneuro.pretrained.weights import Weights

_FAMILIES = {"gpt2": gpt2, "t5": t5}


def from_pretrained(
    source: str | os.PathLike[str], *, backend: str | None = None, plain_decoding: bool = False
) -> tuple[GPT | T5, PretrainedTokenizer]:
    """A GPT-2 or T5 from a folder or a hub name, in float32 and eval mode, and its tokenizer.

    A checkpoint may ask for ways of decoding that ``generate`` lacks, such as a penalty on
    repeats. That is an error, unless ``plain_decoding`` says to do without them.
    """
    if Path(source, "run.json").exists() and not Path(source, CONFIG).exists():
        raise ValueError(f"{source} is a run; open it with pyneuro.training.load_language_model")
    return load_checkpoint(locate(source), backend, plain_decoding)


def load_checkpoint(
    folder: Folder, backend: str | None = None, plain_decoding: bool = False
) -> tuple[GPT | T5, PretrainedTokenizer]:
    """``from_pretrained``, once the checkpoint has been found."""
    backend = find_backend(backend).name
    config = read_config(folder)
    family = _FAMILIES[config.fields["model_type"]]
    decoding = folder.settings(GENERATION) or Config(family.TOKEN_IDS | config.fields, config.title)
    if not plain_decoding:
        check_decoding(decoding)
    # The weights come last: a cached model is taken to be whole once they are there.
    for filename in (TOKENIZER_CONFIG, TOKENIZER):
        folder.find(filename)
    try:
        with use_backend(backend):  # whose memory the weights must fit in
            weights = Weights(folder.name, folder.weight_files())
            model: GPT | T5 = family.load(config, weights, backend)
    except OverflowError as error:
        raise ValueError(f"{config.title} is absurd: {error}; get the file again") from None

    if isinstance(model, T5):  # which cannot read or write without its padding and start
        given = {name: value for name, value in decoding.fields.items() if value is not None}
        in_config = {name: config.fields.get(name) or usual for name, usual in t5.TOKEN_IDS.items()}
        decoding = Config(in_config | {"eos_token_id": None} | given, decoding.title)
    vocab_size = model.head.out_features
    set_token_ids(model, decoding)
    set_length_limits(model, decoding)
    fillers = [*decoding.token_ids("pad_token_id"), *decoding.token_ids("eos_token_id"), 0]
    pad = next(index for index in fillers if index < vocab_size)
    tokenizer = read_tokenizer(folder, vocab_size, pad, "right" if family is t5 else "left")
    return model.eval(), tokenizer


def read_config(folder: Folder) -> Config:
    """The checkpoint's config, if it is of a family that we can run."""
    config = Config.read(folder.require(CONFIG), f"{CONFIG} of {folder.name}")
    known = _FAMILIES[config.choice("model_type", "", _FAMILIES)].ARCHITECTURES
    if any(name not in known for name in config.get("architectures", list, [])):
        raise config.refusal("architectures", known[0])
    config.insist(quantization_config=None, auto_map=None)  # the latter names a model's own code
    config.choice("pruned_heads", None, [None, {}])
    return config
