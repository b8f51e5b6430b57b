"""Decoding from text to text."""

from collections.abc import Iterator

from pyneuro.autograd import Tensor
from pyneuro.autograd.factories import tensor
from pyneuro.autograd.random import Generator
from pyneuro.data import Tokenizer
from pyneuro.models.decoding.generation import generate, generate_stream
from pyneuro.nn import Module


def continue_text(
    model: Module,
    tokenizer: Tokenizer,
    prompt: str,
    tokens: int,
    temperature: float = 1.0,
    top_k: int | None = None,
    seed: int = 0,
    top_p: float = 1.0,
) -> Iterator[str]:
    """Sample what follows ``prompt``, piece by piece. An empty prompt is the start of a line."""
    columns = generate_stream(
        model,
        _prompt_ids(model, tokenizer, prompt),
        max_new_tokens=tokens,
        do_sample=True,
        temperature=temperature,
        top_k=top_k,
        top_p=top_p,
        generator=Generator().manual_seed(seed),
    )
    return tokenizer.decode_stream(column.item() for column in columns)


def search_text(model: Module, tokenizer: Tokenizer, prompt: str, tokens: int, beams: int) -> str:
    """The likeliest continuation of ``prompt`` that a beam search finds."""
    ids = _prompt_ids(model, tokenizer, prompt)
    found = generate(model, ids, max_new_tokens=tokens, num_beams=beams)
    return tokenizer.decode(found[0, ids.shape[1] :].tolist())


def _prompt_ids(model: Module, tokenizer: Tokenizer, prompt: str) -> Tensor:
    if not prompt and tokenizer.unknown("\n"):
        raise ValueError(
            "the prompt is empty, and the training text had no line break to start after; "
            "give a --prompt"
        )
    return tensor([tokenizer.encode(prompt or "\n")], backend=next(model.parameters()).backend)
