"""``generate`` and ``generate_stream``. Their arguments are named as in transformers."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple, overload

from pyneuro.autograd import Tensor, ops
from pyneuro.autograd.factories import tensor
from pyneuro.autograd.random import Generator
from pyneuro.models.decoding.beam import Rules, Search, Tree, beam_search
from pyneuro.models.decoding.request import (
    check_rules,
    chooser,
    open_reader,
    resolve_max_new_tokens,
    special_ids,
)
from pyneuro.models.decoding.single import single_path
from pyneuro.models.evaluation import evaluating
from pyneuro.nn import Module


class Generated(NamedTuple):
    """The ids and, after a beam search, each row's penalised score and each prompt's tree."""

    sequences: Tensor
    sequences_scores: Tensor | None = None
    trees: list[Tree] | None = None


@overload
def generate(
    model: Module, ids: Tensor, *, return_dict_in_generate: Literal[True], **options: Any
) -> Generated: ...
@overload
def generate(
    model: Module, ids: Tensor, *, return_dict_in_generate: Literal[False] = False, **options: Any
) -> Tensor: ...
def generate(  # type: ignore[misc]  # the overloads leave the options to this signature
    model: Module,
    ids: Tensor,
    *,
    max_new_tokens: int | None = None,
    attention_mask: Tensor | None = None,
    eos_token_id: int | Sequence[int] | None = None,
    pad_token_id: int | None = None,
    do_sample: bool = False,
    temperature: float = 1.0,
    top_k: int | None = None,
    top_p: float = 1.0,
    generator: Generator | None = None,
    num_beams: int = 1,
    length_penalty: float = 1.0,
    early_stopping: bool | Literal["never"] = False,
    num_return_sequences: int = 1,
    return_dict_in_generate: bool = False,
) -> Tensor | Generated:
    """Continue each row of ``ids`` (B, T), and return prompt and continuation together.

    For an encoder-decoder, ``ids`` is the source, and each result begins with the start token.
    ``attention_mask`` is 0 where a prompt is padded on the left. A row ends at an ``eos_token_id``
    and is filled up with ``pad_token_id``; both default to the model's attributes of those names.
    ``max_new_tokens`` defaults to a pretrained checkpoint's limit, or else 20.

    The likeliest token is taken each time, unless ``do_sample`` asks for a random draw. Then a
    ``temperature`` below 1 favours likely tokens, ``top_k`` rules out all but the k likeliest, and
    ``top_p`` all but the fewest whose probabilities reach p. ``num_beams`` asks for a beam search.

    Each prompt gives ``num_return_sequences`` rows. ``return_dict_in_generate`` gives a
    ``Generated`` in place of the ids alone.
    """
    choose = chooser(do_sample, temperature, top_k, top_p, generator)
    ends, pad = special_ids(model, eos_token_id, pad_token_id)
    max_new_tokens = resolve_max_new_tokens(model, ids, max_new_tokens)
    rules = Rules(num_beams, max_new_tokens, ends, length_penalty, early_stopping)
    check_rules(rules, do_sample, num_return_sequences)
    searches = num_beams > 1 and max_new_tokens != 0
    copies = 1 if searches else num_return_sequences
    reader = open_reader(model, ids, attention_mask, max_new_tokens, searches or bool(ends), copies)

    with evaluating(model):
        if searches:
            found = beam_search(reader, rules)
            result = _best_answers(found, reader.opening, num_return_sequences, pad)
        else:
            columns = single_path(reader, choose, max_new_tokens, ends, pad)
            result = Generated(ops.cat([reader.opening, *columns], dim=1))
    return result if return_dict_in_generate else result.sequences


def generate_stream(
    model: Module,
    ids: Tensor,
    *,
    max_new_tokens: int | None = None,
    attention_mask: Tensor | None = None,
    eos_token_id: int | Sequence[int] | None = None,
    pad_token_id: int | None = None,
    do_sample: bool = False,
    temperature: float = 1.0,
    top_k: int | None = None,
    top_p: float = 1.0,
    generator: Generator | None = None,
) -> Iterator[Tensor]:
    """As ``generate``, but yield each new column of ids, (B, 1), as soon as it is chosen.

    There are no beams here, since a beam search knows its first token only when it has finished.
    """
    choose = chooser(do_sample, temperature, top_k, top_p, generator)
    ends, pad = special_ids(model, eos_token_id, pad_token_id)
    max_new_tokens = resolve_max_new_tokens(model, ids, max_new_tokens)
    reader = open_reader(model, ids, attention_mask, max_new_tokens, bool(ends))
    return _one_at_a_time(model, single_path(reader, choose, max_new_tokens, ends, pad))


def _one_at_a_time(model: Module, columns: Iterator[Tensor]) -> Iterator[Tensor]:
    while True:
        with evaluating(model):  # left before each yield, so that the caller's code is unaffected
            column = next(columns, None)
        if column is None:
            return
        yield column


def _best_answers(searches: list[Search], opening: Tensor, count: int, pad: int) -> Generated:
    """``count`` rows for each search. If fewer texts are possible, the rest are empty and −∞."""
    rows, scores = [], []
    for search in searches:
        answers = search.answers[:count]
        missing = count - len(answers)
        rows += [search.tokens(answer) for answer in answers] + [[]] * missing
        scores += [answer.score for answer in answers] + [-math.inf] * missing
    longest = max(map(len, rows))
    new = opening.new_tensor([row + [pad] * (longest - len(row)) for row in rows])
    sequences = ops.cat([opening.repeat_interleave(count, dim=0), new], dim=1)
    trees = [search.tree for search in searches]
    return Generated(sequences, tensor(scores, backend=opening.backend), trees)
