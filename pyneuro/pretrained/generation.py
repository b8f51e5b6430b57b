"""What a checkpoint says about decoding: its special ids, its length, and how to choose tokens."""

import warnings
from collections.abc import Mapping

from pyneuro import limits
from pyneuro.nn import Module
from pyneuro.pretrained.config import Config

TOKEN_IDS = ("bos_token_id", "eos_token_id", "pad_token_id", "decoder_start_token_id")

# The fields that limit the length, each with the model's attribute that ``generate`` reads.
LENGTH_LIMITS = {"max_new_tokens": "max_new_tokens", "max_length": "max_total_tokens"}

# Each with the value at which it does nothing. These are arguments of ``generate`` too:
_ARGUMENTS = {
    "do_sample": False,
    "temperature": 1,
    "top_k": 50,
    "top_p": 1,
    "num_beams": 1,
    "length_penalty": 1,
    "early_stopping": False,
    "num_return_sequences": 1,
}
# and these are rules that it does not have.
_RULES = {
    **dict.fromkeys(["repetition_penalty", "encoder_repetition_penalty", "typical_p"], 1),
    **dict.fromkeys(["num_beam_groups", "guidance_scale"], 1),
    **dict.fromkeys(["no_repeat_ngram_size", "encoder_no_repeat_ngram_size"], 0),
    **dict.fromkeys(["min_length", "min_new_tokens", "penalty_alpha", "diversity_penalty"], 0),
    **dict.fromkeys(["min_p", "top_h", "epsilon_cutoff", "eta_cutoff"], 0),
    **dict.fromkeys(["forced_bos_token_id", "forced_eos_token_id", "forced_decoder_ids"]),
    **dict.fromkeys(["bad_words_ids", "force_words_ids", "sequence_bias", "stop_strings"]),
    **dict.fromkeys(["suppress_tokens", "begin_suppress_tokens", "constraints", "dola_layers"]),
    **dict.fromkeys(["exponential_decay_length_penalty", "watermarking_config", "max_time"]),
    "token_healing": False,
}


def check_decoding(config: Config) -> None:
    """Say so if transformers would decode otherwise than ``generate`` does by default."""
    if rules := _changed(config, _RULES):
        raise ValueError(
            f"{config.title} asks for {rules}, which generate cannot do; "
            "add plain_decoding=True to from_pretrained to decode without"
        )
    if arguments := _changed(config, _ARGUMENTS):
        warnings.warn(
            f"{config.title} suggests {arguments}; generate does that only if you pass it",
            stacklevel=4,
        )


def _changed(config: Config, neutral: Mapping[str, object]) -> str:
    given = {name: config.fields.get(name) for name in neutral}
    changed = [name for name, value in given.items() if value not in (None, [], neutral[name])]
    return ", ".join(f"{name}={given[name]!r:.100}" for name in changed)


def set_token_ids(model: Module, config: Config) -> None:
    """Put the special ids where ``generate`` looks for them."""
    for name in TOKEN_IDS:
        ids = config.token_ids(name)
        if len(ids) > 1 and name != "eos_token_id":
            raise config.refusal(name, "a single id")
        setattr(model, name, ids[0] if len(ids) == 1 else ids or None)


def set_length_limits(model: Module, config: Config) -> None:
    """Make the checkpoint's ``max_new_tokens`` and ``max_length`` the defaults of ``generate``."""
    for field, attribute in LENGTH_LIMITS.items():
        if config.fields.get(field) is not None:
            setattr(model, attribute, config.size(field, 1, limits.NEW_TOKENS.most))
