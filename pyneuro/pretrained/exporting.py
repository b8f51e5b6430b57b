"""Writing a GPT in Hugging Face's format, as a member of the GPT-2 family."""

import json
import os
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
lazy from safetensors import SafetensorError
lazy from safetensors.numpy import save_file

from pyneuro import disk
from pyneuro.backends import Array
from pyneuro.data import Tokenizer
from pyneuro.models import GPT
from pyneuro.nn import Module
from pyneuro.pretrained import gpt2
from pyneuro.pretrained.files import CONFIG, GENERATION, TOKENIZER, TOKENIZER_CONFIG, WEIGHTS
from pyneuro.pretrained.generation import LENGTH_LIMITS, TOKEN_IDS

_FILES = (WEIGHTS, TOKENIZER, TOKENIZER_CONFIG, GENERATION, CONFIG)
_STALE = ("added_tokens.json", "special_tokens_map.json")  # transformers would read them as ours


def export(
    model: Module, tokenizer: Tokenizer, folder: str | os.PathLike[str], *, overwrite: bool = False
) -> None:
    """Write a folder that transformers' AutoModelForCausalLM and AutoTokenizer can load."""
    if type(model) is not GPT:
        raise ValueError(
            f"export: transformers has no counterpart of this {type(model).__name__}; "
            "only a GPT can be exported"
        )
    folder, config = Path(folder), gpt2.describe(model).fields
    if tokenizer.vocab_size > config["vocab_size"]:
        raise ValueError(
            f"export: the tokenizer has {tokenizer.vocab_size:,} tokens and the model "
            f"{config['vocab_size']:,}; give the tokenizer that it was trained with"
        )
    _check_free(folder, overwrite)
    arrays, coder = _arrays(model), tokenizer.to_coder()
    ids = {name: config[name] for name in TOKEN_IDS if config.get(name) is not None}
    lengths = {
        field: getattr(model, name) for field, name in LENGTH_LIMITS.items() if hasattr(model, name)
    }
    settings = {
        CONFIG: config,
        GENERATION: ids | lengths,
        TOKENIZER_CONFIG: _tokenizer_settings(coder, ids, model.context),
    }
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # All is written before anything is replaced, so a full disk leaves an old export whole.
        with tempfile.TemporaryDirectory(prefix=".pyneuro-", dir=folder) as name:
            drafts = Path(name)
            (drafts / TOKENIZER).write_text(coder.to_str(), "utf-8")
            for filename, fields in settings.items():
                (drafts / filename).write_text(json.dumps(fields, indent=2) + "\n", "ascii")
            save_file(arrays, drafts / WEIGHTS, {"format": "pt"})
            disk.set_mode(drafts / WEIGHTS, (drafts / CONFIG).stat().st_mode)  # it starts private
            for filename in _STALE:
                (folder / filename).unlink(missing_ok=True)
            for filename in _FILES:
                (drafts / filename).replace(folder / filename)
    except (OSError, SafetensorError) as error:
        raise OSError(
            f"cannot export to {folder}: {getattr(error, 'strerror', None) or error}; "
            "give a folder that you can write to, on a disk with room"
        ) from error


def _check_free(folder: Path, overwrite: bool) -> None:
    taken = [name for name in (*_FILES, *_STALE) if os.path.lexists(folder / name)]
    if taken and not overwrite:
        raise FileExistsError(
            f"{folder / taken[0]} would be lost; choose another folder, or add --overwrite "
            "(overwrite=True in Python)"
        )


def _arrays(model: GPT) -> dict[str, Array]:
    """The weights under GPT-2's names. GPT-2 always has biases, so ones we lack are zeros."""
    parameters, sources = dict(model.named_parameters()), gpt2.sources(len(model.blocks))
    if extra := parameters.keys() - sources.keys():
        raise ValueError(f"export: GPT-2 has no place for the parameter {min(extra)}")
    arrays = {}
    for ours, (theirs, transposed) in sources.items():
        if ours in parameters:
            values = parameters[ours].detach().cpu().numpy()
        elif ours.endswith("bias"):
            values = np.zeros(len(parameters[ours.removesuffix("bias") + "weight"]))
        else:  # a tied head
            continue
        name = theirs if ours == "head.weight" else gpt2.PREFIX + theirs
        arrays[name] = np.ascontiguousarray(values.T if transposed else values, np.float32)
    return arrays


def _tokenizer_settings(coder: Any, ids: dict[str, Any], context: int) -> dict[str, Any]:
    settings = {
        "tokenizer_class": "PreTrainedTokenizerFast",  # which follows tokenizer.json to the letter
        "add_prefix_space": getattr(coder.pre_tokenizer, "add_prefix_space", False),
        "clean_up_tokenization_spaces": False,
        "model_input_names": ["input_ids", "attention_mask"],
        "model_max_length": context,
        "padding_side": "left",
    }
    # Naming an ordinary token here would make it special, and change how texts are cut.
    special = coder.get_added_tokens_decoder()
    for name, index in ids.items():
        if isinstance(index, int) and index in special:
            settings[name.removesuffix("_id")] = special[index].content
    return settings
