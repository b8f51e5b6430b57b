"""Fine-tuning: starting a run from a pretrained model, and rebuilding that run's model."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pyneuro.autograd.factories import empty
from pyneuro.data import Tokenizer
from pyneuro.data.records import entry
from pyneuro.models import GPT
from pyneuro.pretrained import gpt2
from pyneuro.pretrained.config import Config
from pyneuro.pretrained.files import locate
from pyneuro.pretrained.generation import set_token_ids
from pyneuro.pretrained.loading import load_checkpoint, read_config
from pyneuro.training.language.settings import Architecture
from pyneuro.training.opening import Stored
from pyneuro.training.recipe import Recipe
from pyneuro.training.run_folder import RunFolder
from pyneuro.training.settings import Settings, flag

VALIDATIONS = 5  # in a run; each costs as much as several steps
VALIDATION_TOKENS = 8192

_RECIPE = Recipe(steps=200, batch_size=4, lr=1e-4, warmup=20, weight_decay=0.01)
_CONTEXT = 128
_PASSES = 3  # over a short text, after which the model mostly memorises it
_FEWEST_STEPS = 10
_BYTES_A_TOKEN = 3.5  # roughly
_FIXED = ("model", "layers", "width", "heads", "tie_embeddings", "tokenizer", "vocabulary")


def starting_point(
    text: str, options: Mapping[str, Any]
) -> tuple[GPT, Tokenizer, Settings[Architecture]]:
    """The model that ``options["pretrained"]`` names, its tokenizer, and default settings."""
    name = options["pretrained"]
    for fixed in _FIXED:
        if fixed in options and options[fixed] != "gpt":
            raise ValueError(f"--from brings its own model and tokenizer; leave {flag(fixed)} out")
    if RunFolder(name).record_path.exists():
        raise ValueError(f"{name} is a run; write it out with `pyneuro export`, and give that")
    folder = locate(name)
    if (family := read_config(folder).fields["model_type"]) != "gpt2":
        raise ValueError(
            f"{name} is a {family}, which does not continue a text; "
            "give --from a GPT-2, such as distilbert/distilgpt2"
        )
    model, tokenizer = load_checkpoint(folder, plain_decoding=True)
    assert isinstance(model, GPT)
    if options.get("context", 1) > model.context:
        raise ValueError(f"{name} sees {model.context:,} tokens; give a --context of at most that")

    sizes = gpt2.describe(model).fields
    architecture = Architecture(
        "gpt",
        options.get("context", min(_CONTEXT, model.context)),
        sizes["n_layer"],
        sizes["n_embd"],
        sizes["n_head"],
        options.get("dropout", sizes["resid_pdrop"]),
        sizes["tie_word_embeddings"],
        "subword",
    )
    if "dropout" in options:
        gpt2.set_dropout(model, *[architecture.dropout] * 3)
    tokens = len(text.encode(errors="replace")) / _BYTES_A_TOKEN
    a_step = architecture.context * options.get("batch_size", _RECIPE.batch_size)
    steps = min(_RECIPE.steps or 0, max(_FEWEST_STEPS, round(_PASSES * tokens / max(a_step, 1))))
    return model, tokenizer, Settings(architecture, replace(_RECIPE, steps=steps))


def stored_name(source: str | Path) -> str:
    """A run is passed around, and need not show the folders of its author's machine."""
    return Path(source).name if Path(source).is_absolute() else str(source)


def outline(config: Mapping[str, Any], architecture: Architecture) -> GPT:
    """The model of a run's ``config``, without values, and as deep as ``architecture`` says."""
    return gpt2.outline(Config({**config, "n_layer": architecture.layers}, "its config"))


def rebuild(stored: Stored, architecture: Architecture, tokenizer: Tokenizer) -> GPT:
    """A fine-tuned run's model."""
    config = entry(stored.record, "config", dict)

    def unfilled(sizes: Architecture) -> GPT:
        model = outline(config, sizes)
        for parameter in model.parameters():
            parameter.data = empty(parameter.shape)
        return model

    model = stored.model(architecture, unfilled)
    if tokenizer.vocab_size != model.head.out_features or architecture.context > model.context:
        raise ValueError("its tokenizer or its context is not its model's")
    set_token_ids(model, Config(config, "its config"))
    return model
