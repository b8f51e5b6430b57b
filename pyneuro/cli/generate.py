"""``pyneuro generate``."""

import secrets
import warnings
from collections.abc import Iterator
from typing import Annotated

import typer

from pyneuro.autograd.factories import tensor
from pyneuro.backends import get_backend
from pyneuro.cli import options
from pyneuro.cli.printing import print_as_written, print_json
from pyneuro.data import Tokenizer, standardize
from pyneuro.models import decoding
from pyneuro.models.decoding import continue_text, search_text
from pyneuro.models.decoding.request import special_ids
from pyneuro.models.encoder_decoder import EncoderDecoder
from pyneuro.nn import Module
from pyneuro.training.language import open_language_model
from pyneuro.training.memory import check_decoding

ModelSource = Annotated[
    str,
    typer.Argument(
        metavar="DIR|HUB_NAME",
        help="A folder that train has saved to, or a pretrained model's folder or hub name.",
    ),
]


def generate(
    source: ModelSource,
    prompt: Annotated[str, typer.Option(metavar="TEXT", help="The text to continue.")] = "",
    tokens: Annotated[int, typer.Option(min=0, metavar="N", help="Tokens to add.")] = 500,
    temperature: Annotated[
        float | None,
        typer.Option(min=0, metavar="X", help="Lower is safer, higher is wilder; by default 0.8."),
    ] = None,
    top_k: Annotated[
        int | None, typer.Option(min=1, metavar="K", help="Draw only from the K likeliest.")
    ] = None,
    top_p: Annotated[
        float | None,
        typer.Option(min=0, max=1, metavar="P", help="Draw only from the likeliest that sum to P."),
    ] = None,
    greedy: Annotated[bool, typer.Option("--greedy", help="Always take the likeliest.")] = False,
    beams: Annotated[
        int | None,
        typer.Option(min=1, metavar="B", help="Search for the likeliest, B at a time."),
    ] = None,
    seed: options.Seed = None,
    backend: options.Backend = None,
    as_json: options.Json = False,
) -> None:
    """Continue a prompt with a trained model. T5 answers it instead."""
    if greedy and beams is not None:
        raise ValueError("--greedy is a search with one beam; leave out either it or --beams")
    if (greedy or beams) and (temperature, top_k, top_p) != (None, None, None):
        raise ValueError(
            f"{'--greedy' if greedy else '--beams'} draws nothing at random; "
            "leave out --temperature, --top-k and --top-p"
        )
    prompt = standardize(prompt)
    if temperature is None:
        temperature = 0.0 if greedy else 0.8
    if seed is None:
        seed = secrets.randbits(32)

    with options.chosen_backend(backend):
        model, tokenizer = open_language_model(source)
        answers = isinstance(model, EncoderDecoder)
        if answers and not prompt.strip():
            raise ValueError(f"{source} answers a text, such as 'summarize: …'; give a --prompt")
        with warnings.catch_warnings(action="ignore"):  # decoding itself tells of unknown tokens
            check_decoding(model, 1, beams or 1, len(tokenizer.encode(prompt)), tokens)
        if beams is None:
            top_p = 1.0 if top_p is None else top_p
            pieces = continue_text(
                model, tokenizer, prompt, tokens, temperature, top_k, seed, top_p
            )
        elif answers:
            ids = tensor([tokenizer.encode(prompt)])
            found = decoding.generate(model, ids, max_new_tokens=tokens, num_beams=beams)
            pieces = iter([tokenizer.decode(found[0].tolist())])
        else:
            pieces = iter([search_text(model, tokenizer, prompt, tokens, beams)])
        pieces, opening = _without_end(pieces, model, tokenizer), "" if answers else prompt
        if as_json:
            completion = "".join(pieces)
            texts = {"prompt": prompt, "completion": completion, "text": opening + completion}
            print_json({"backend": get_backend(), "seed": seed, "tokens": tokens, **texts})
        else:
            print_as_written(opening, pieces)


def _without_end(pieces: Iterator[str], model: Module, tokenizer: Tokenizer) -> Iterator[str]:
    """A model may stop early, with a token such as <|endoftext|> that is no part of its text."""
    ends = [end for end in special_ids(model, None, None)[0] if end < tokenizer.vocab_size]
    for piece in pieces:
        for end in ends:
            piece = piece.removesuffix(tokenizer.decode([end]))
        yield piece
