"""Checking what ``generate`` is asked for, before any work is done."""

import math
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from numbers import Integral

from pyneuro import limits
from pyneuro.autograd import Tensor
from pyneuro.autograd.dtypes import int64
from pyneuro.autograd.random import Generator
from pyneuro.models.decoding.beam import Rules
from pyneuro.models.decoding.choice import greedy, sample
from pyneuro.models.decoding.reader import Reader, context_of
from pyneuro.nn import Module
from pyneuro.nn.checks import check_choice, check_sizes

DEFAULT_NEW_TOKENS = 20
MAX_LENGTH_PENALTY = 30  # far past any use, and length ^ penalty still fits in a float


def chooser(
    do_sample: bool,
    temperature: float,
    top_k: int | None,
    top_p: float,
    generator: Generator | None,
) -> Callable[[Tensor], Tensor]:
    """The function that picks each token."""
    if not 0 <= temperature < math.inf:
        raise ValueError(f"generate: temperature is {temperature}; give a number of 0 or more")
    if top_k is not None and not (isinstance(top_k, Integral) and top_k >= 1):
        raise ValueError(f"generate: top_k is {top_k}; give 1 or more, or None for every token")
    if not 0 <= top_p <= 1:
        raise ValueError(f"generate: top_p is {top_p}; give a probability, from 0 to 1")
    if do_sample:
        return partial(
            sample, temperature=temperature, top_k=top_k, top_p=top_p, generator=generator
        )
    if temperature not in (0, 1) or top_k is not None or top_p != 1:
        raise ValueError(
            "generate: temperature, top_k and top_p shape a random draw; add do_sample=True"
        )
    return greedy


def check_rules(rules: Rules, do_sample: bool, answers: int) -> None:
    """The beams, the draw and the number of ``answers`` for each prompt must fit together."""
    check_sizes("generate", 1, num_beams=rules.width, num_return_sequences=answers)
    check_choice("generate", "early_stopping", rules.early_stopping, (False, True, "never"))
    limits.BEAMS.check(rules.width, "generate: the search", "give a smaller num_beams")
    if not abs(rules.length_penalty) <= MAX_LENGTH_PENALTY:
        raise ValueError(
            f"generate: length_penalty is {rules.length_penalty}; "
            f"give a number from −{MAX_LENGTH_PENALTY} to {MAX_LENGTH_PENALTY}, usually 0 to 2"
        )
    if do_sample and rules.width > 1:
        raise ValueError("generate: beam search draws nothing at random; leave out do_sample")
    if rules.width == 1 and (rules.length_penalty != 1 or rules.early_stopping):
        raise ValueError(
            "generate: length_penalty and early_stopping steer beam search; add num_beams"
        )
    if not do_sample and answers > rules.width:
        raise ValueError(
            f"generate: {answers} sequences for each prompt need do_sample=True, "
            f"or num_beams of at least {answers}"
        )


def special_ids(
    model: Module, eos_token_id: int | Sequence[int] | None, pad_token_id: int | None
) -> tuple[set[int], int]:
    """The ids that end a text, and the one that fills its row. The model's are the defaults."""
    if eos_token_id is None:
        eos_token_id = getattr(model, "eos_token_id", None)
    if pad_token_id is None:
        pad_token_id = getattr(model, "pad_token_id", None)
    if isinstance(eos_token_id, Sequence):
        ends = list(eos_token_id)
    else:
        ends = [] if eos_token_id is None else [eos_token_id]
    for end in ends:
        check_sizes("generate", 0, eos_token_id=end)
    if pad_token_id is None:
        return set(ends), ends[0] if ends else 0
    check_sizes("generate", -(2**63), pad_token_id=pad_token_id)
    return set(ends), pad_token_id


def resolve_max_new_tokens(model: Module, ids: Tensor, max_new_tokens: int | None) -> int:
    """The argument, or else the model's ``max_new_tokens``, or else its ``max_total_tokens``."""
    if max_new_tokens is None:
        max_new_tokens = getattr(model, "max_new_tokens", None)
    if max_new_tokens is not None:
        return max_new_tokens
    max_total_tokens: int | None = getattr(model, "max_total_tokens", None)
    if max_total_tokens is None:
        return DEFAULT_NEW_TOKENS
    _check_prompts(model, ids)
    prefix_length = 1 if hasattr(model, "read_source") else ids.shape[1]  # 1: the start token
    if prefix_length >= max_total_tokens:
        raise ValueError(
            f"generate: the prompt has {prefix_length:,} tokens, and the checkpoint's "
            f"max_length={max_total_tokens:,} includes the prompt; pass max_new_tokens"
        )
    return max_total_tokens - prefix_length


def open_reader(
    model: Module, ids: Tensor, mask: Tensor | None, count: int, selects: bool, copies: int = 1
) -> Reader:
    """A reader of ``copies`` of each prompt, which will go on for ``count`` tokens."""
    _check_prompts(model, ids)
    if not isinstance(count, Integral) or count < 0:
        raise ValueError(f"generate: max_new_tokens is {count}; give a whole number, 0 or more")
    is_token, longest = None, ids.shape[1]
    has_source = hasattr(model, "read_source")
    if mask is not None:
        is_token = _checked_mask(mask, ids, padded_on="right" if has_source else "left")
        longest = is_token.sum(dim=1).amax().item()
        if has_source:  # an encoder-decoder knows its padding by the id
            ids = ids.masked_fill(~is_token, getattr(model, "pad_token_id", 0))
        if has_source or is_token.all():
            is_token = None
    context = context_of(model)
    if context is not None and longest > context:
        warnings.warn(
            f"the prompt has {longest:,} tokens, and the model sees only the last {context:,}",
            stacklevel=3,
        )
    if copies > 1:
        ids = ids.repeat_interleave(copies, dim=0)
        is_token = None if is_token is None else is_token.repeat_interleave(copies, dim=0)
    return Reader(model, ids, is_token, selects)


def _check_prompts(model: object, ids: object) -> None:
    if not isinstance(model, Module):
        raise TypeError(f"generate: the model must be an nn.Module, not a {type(model).__name__}")
    if not isinstance(ids, Tensor) or ids.dtype != int64:
        got = f"a {ids.dtype} tensor" if isinstance(ids, Tensor) else f"a {type(ids).__name__}"
        raise TypeError(
            f"generate: got {got}; give ids such as pn.tensor([tokenizer.encode(text)])"
        )
    if ids.ndim != 2 or ids.numel() == 0:
        raise ValueError(
            f"generate: got ids of shape {ids.shape}; "
            "give (batch, time) with at least one token to continue from"
        )


def _checked_mask(mask: Tensor, ids: Tensor, padded_on: str) -> Tensor:
    """The mask as bools."""
    if not isinstance(mask, Tensor) or mask.shape != ids.shape:
        got = f"shape {mask.shape}" if isinstance(mask, Tensor) else f"a {type(mask).__name__}"
        raise ValueError(
            f"generate: attention_mask must be a tensor of the ids' shape, {ids.shape}; got {got}"
        )
    is_token = mask.bool()
    rising = is_token if padded_on == "left" else is_token.flip(1)
    if not (rising[:, -1].all() and (rising[:, 1:] >= rising[:, :-1]).all()):
        raise ValueError(
            "generate: each row of attention_mask must be 1 at one or more tokens, "
            f"and 0 only at padding on their {padded_on}"
        )
    return is_token
