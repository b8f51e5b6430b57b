"""Tracing a saved run or a pretrained model on one prompt, for ``pyneuro explain``."""

import tempfile
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pyneuro import limits
from pyneuro.autograd import Tensor, no_grad, set_grad_enabled
from pyneuro.autograd.factories import tensor
from pyneuro.data import START, SentenceTokenizer, Tokenizer, standardize
from pyneuro.data.pairs import tidy
from pyneuro.data.tokenizers.base import name_characters
from pyneuro.models import GPT, T5
from pyneuro.models.decoding import generate
from pyneuro.nn import Module
from pyneuro.nn import functional as F
from pyneuro.teach.explanation import Trace, explain
from pyneuro.teach.stepper.bars import Ranking
from pyneuro.teach.stepper.labels import Tokens, visible
from pyneuro.teach.stepper.overview import Lens, Overview
from pyneuro.teach.stepper.page import is_page, save_page
from pyneuro.training import RunFolder, load_translator
from pyneuro.training.language import open_language_model
from pyneuro.training.language.loading import is_run
from pyneuro.training.memory import count_parameters

_LARGE = 30_000_000  # weights
_BEST = 5
_NO_TARGET = -100  # cross_entropy's ignore_index
_TITLE_LENGTH = 120


@dataclass(frozen=True)
class Traced:
    """A model's forward and backward pass on a prompt, and what came of it."""

    trace: Trace
    title: str
    tokens: Tokens
    best: Ranking
    facts: dict[str, Any]
    overview: Overview | None = None


def explain_run(
    run: str | Path, prompt: str, out: Path, *, overwrite: bool = False
) -> dict[str, Any]:
    """Write the page of a run's model on a prompt. Gives what it found, as plain values."""
    task = RunFolder(run).task() if is_run(run) else "text"
    if task not in ("text", "pairs"):
        raise ValueError(
            f"the run in {run} was trained on a {task}, so it reads no prompt; "
            "step through it from Python, with pn.explain() and trace.save()"
        )
    _check_destination(out, overwrite)
    prompt = standardize(prompt)
    traced = _trace_text(run, prompt) if task == "text" else _trace_translator(run, prompt)
    title = traced.title[:_TITLE_LENGTH]
    save_page(
        traced.trace,
        out,
        tokens=traced.tokens,
        title=title,
        outcome=traced.best,
        overview=traced.overview,
        callers=False,
    )
    best = zip(traced.best.labels, traced.best.values, strict=True)
    return {
        "out": str(out),
        "bytes": out.stat().st_size,
        "steps": len(traced.trace),
        "prompt": prompt,
        **traced.facts,
        "next_tokens": [{"token": token, "probability": p} for token, p in best],
    }


def _trace_text(source: str | Path, prompt: str) -> Traced:
    model, tokenizer = open_language_model(source)
    if isinstance(model, T5):
        return _trace_t5(model, tokenizer, prompt)
    is_large = count_parameters(model) > _LARGE or not is_run(source)
    return _trace_language_model(model, tokenizer, prompt, is_large)


def _trace_language_model(
    model: Module, tokenizer: Tokenizer, prompt: str, is_large: bool
) -> Traced:
    """The loss is that of predicting each of the prompt's tokens from those before it.

    A large model's page begins with the overview, and has no backward pass.
    """
    read = tokenizer.encode(prompt)
    most = (limits.PAGE_TOKENS_IF_LARGE if is_large else limits.PAGE_TOKENS).most
    _check_length(len(read), min(getattr(model, "context", None) or most, most))
    _check_room(model, len(read), backward=not is_large)
    ids, following = tensor([read]), [*read[1:], _NO_TARGET]
    if len(read) == 1:  # nothing follows it, so the model's own guess stands in
        with no_grad():
            following = [int(model(ids)[0, 0].argmax().item())]
    targets = tensor(following)

    lens = Lens(model, len(read) - 1) if isinstance(model, GPT) else None
    watching = lens.watching() if lens else nullcontext()
    with watching, set_grad_enabled(not is_large), _trace_for(model) as trace:
        logits = model(ids)
        if not is_large:
            loss = F.cross_entropy(logits[0], targets)
            loss.backward()
    if is_large:
        loss = F.cross_entropy(logits[0], targets)

    title = f"{type(model).__name__} reads “{_on_one_line(prompt)}”"
    best = _likeliest("Likeliest next tokens", logits[0, -1], tokenizer)
    facts = {"tokens": list(map(tokenizer.token, read)), "loss": loss.item()}
    overview = replace(lens.overview(trace, logits, tokenizer), opens=is_large) if lens else None
    return Traced(trace, title, {ids: tokenizer, logits: tokenizer}, best, facts, overview)


def _trace_t5(model: T5, tokenizer: Tokenizer, prompt: str) -> Traced:
    """The model answers first. The page is its forward pass on the prompt and that answer."""
    read, most = tokenizer.encode(prompt), limits.PAGE_TOKENS_IF_LARGE.most
    _check_length(len(read) if prompt.strip() else 0, most)
    _check_room(model, len(read) + most, backward=False)
    source = tensor([read])
    (written,) = generate(model, source, max_new_tokens=most).tolist()
    target, answer, lens = tensor([written[:-1]]), tokenizer.decode(written), Lens(model, 0)

    with lens.watching(), no_grad(), _trace_for(model) as trace:
        logits = model(source, target)

    title = f"“{_on_one_line(prompt)}” → “{_on_one_line(answer)}”"
    tokens = dict.fromkeys((source, target, logits), tokenizer)
    best = _likeliest("Likeliest first tokens", logits[0, 0], tokenizer)
    facts = {"tokens": list(map(tokenizer.token, read)), "translation": answer}
    overview = replace(lens.overview(trace, logits, tokenizer), opens=True)
    return Traced(trace, title, tokens, best, facts, overview)


def _trace_translator(run: str | Path, prompt: str) -> Traced:
    """The model translates first. The loss is that of writing its own translation again."""
    translator, sentence = load_translator(run), tidy(prompt)
    model = translator.model
    if unknown := translator.source.unknown(sentence):
        raise ValueError(
            f"the training sentences never had {name_characters(unknown)}; "
            "use only characters that they had"
        )
    read, most = translator.source.encode(sentence), limits.SENTENCE.most
    _check_length(len(read) - 1 if sentence else 0, most - 1)  # the last is the end's id
    (translation,) = translator.translate([sentence])
    written = translator.target.encode(translation)[:most]
    _check_room(model, len(read) + len(written), backward=True)
    source, target, targets = tensor([read]), tensor([[START, *written[:-1]]]), tensor(written)

    with _trace_for(model) as trace:
        logits = model(source, target)
        loss = F.cross_entropy(logits[0], targets)
        loss.backward()

    tokens = {source: translator.source, target: translator.target, logits: translator.target}
    best = _likeliest("Likeliest first tokens", logits[0, 0], translator.target)
    facts = {
        "tokens": list(map(translator.source.token, read)),
        "translation": translation,
        "loss": loss.item(),
    }
    return Traced(trace, f"“{sentence}” → “{translation}”", tokens, best, facts)


def _check_room(model: Module, tokens: int, backward: bool) -> None:
    """A page keeps the weights and what each of them makes of each token, with any gradients."""
    weights, remedy = count_parameters(model), "use a smaller model, or a shorter --prompt"
    outputs = sum(len(weight) for weight in model.parameters())
    a_weight, an_output = (12, 32) if backward else (6, 12)  # bytes
    memory = a_weight * weights + an_output * tokens * outputs
    limits.PAGE_PARAMETERS.check(weights, "the model of a page", "use a smaller one", memory)
    limits.require_memory(f"a page of {tokens:,} tokens", remedy, host=memory)


def _trace_for(model: Module) -> Trace:
    """A trace with room for copies of the weights and their gradients, however large the model."""
    return explain(max_steps=100_000, max_bytes=2**30 + 16 * count_parameters(model))


def _likeliest(title: str, logits: Tensor, tokenizer: Tokenizer | SentenceTokenizer) -> Ranking:
    probabilities, ids = logits.detach().softmax(-1).topk(min(_BEST, len(logits)))
    return Ranking(title, list(map(tokenizer.token, ids.tolist())), probabilities.tolist())


def _on_one_line(text: str) -> str:
    return "".join(c if c == " " else visible(c) for c in text)


def _check_length(tokens: int, most: int) -> None:
    if tokens == 0:
        raise ValueError("the prompt is empty; give some text to step through as --prompt")
    if tokens > most:
        raise ValueError(
            f"the prompt has {tokens:,} tokens, and this model's page can have {most:,}; shorten it"
        )


def _check_destination(out: Path, overwrite: bool) -> None:
    """Make sure, before any work, that the page can be written and would destroy nothing."""
    if out.is_dir():
        raise IsADirectoryError(f"{out} is a folder; give a file such as steps.html as --out")
    if out.exists() and not (overwrite or (out.is_file() and is_page(out))):
        raise FileExistsError(
            f"{out} is not a page of pyneuro's and would be lost; "
            "choose another --out, or add --overwrite"
        )
    try:
        tempfile.TemporaryFile(dir=out.parent).close()
    except OSError as error:
        raise OSError(
            f"cannot write {out}: {error.strerror}; "
            "--out must be in a folder that exists and that you can write to"
        ) from error
