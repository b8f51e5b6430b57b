"""From sentence pairs to a trained, scored and saved translator."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from pyneuro import limits
from pyneuro.data import SentenceTokenizer
from pyneuro.data.pairs import Corpus, Pair, hold_out
from pyneuro.data.tokenizers import make_tokenizer
from pyneuro.training.progress import note
from pyneuro.training.run import Run, digest
from pyneuro.training.run_folder import reading
from pyneuro.training.translation.report import translation_report
from pyneuro.training.translation.settings import Architecture, default_settings
from pyneuro.training.translation.task import Examples, Translation
from pyneuro.training.translation.translator import Translator, tokenizers_from_record


@dataclass(frozen=True)
class Trained:
    """A translator, and its scores as plain values."""

    translator: Translator
    results: dict[str, Any]


def train_translator(
    corpus: Corpus,
    options: Mapping[str, Any],
    out: str | Path | None = None,
    *,
    resume: bool = False,
    overwrite: bool = False,
) -> Trained:
    """Train on the current backend. ``options`` are fields of ``Architecture`` and ``Recipe``."""
    defaults = default_settings(options.get("model", "transformer"), len(corpus.pairs))
    sha256 = digest(*(sentence for pair in corpus.pairs for sentence in pair))
    with Run("pairs", defaults, options, sha256, out, resume=resume, overwrite=overwrite) as run:
        return _fit(run, corpus)


def _fit(run: Run[Architecture], corpus: Corpus) -> Trained:
    architecture, recipe = run.settings.architecture, run.settings.recipe

    training, held_out = hold_out(corpus.pairs, recipe.seed)
    if run.saved:
        with reading(run.out):
            source, target = tokenizers_from_record(run.saved)
    else:
        source, target = (_tokenizer(side, architecture) for side in zip(*training, strict=True))
    examples = Examples(training, source, target, recipe)
    scored = Examples(held_out, source, target, recipe)
    task = Translation(examples, scored, architecture.label_smoothing)
    model = run.build(
        lambda each: each.build(source.vocab_size, target.vocab_size), task.empty_loss
    )
    translator = Translator(
        model, source, target, len(examples.targets.ids) / len(examples.sources.ids)
    )

    notes = list(corpus.notes)
    if long := len(training) + len(held_out) - len(examples.usable) - len(scored.usable):
        notes.append(
            f"{long:,} of the pairs have over {limits.SENTENCE.most} tokens, and were left out."
        )
    for line in notes:
        note(line)
    data = (
        f"{len(examples.usable):,} sentence pairs, with {source.vocab_size:,} and "
        f"{target.vocab_size:,} kinds of token"
    )
    rows = len(examples.targets.ids) / len(examples.sampler)
    outcome = run.train(model, task, translator.to_record(), data, rows)

    model.eval()
    held_out = [held_out[row] for row in scored.usable]
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of unseen characters
        translations = translator.translate([sentence for sentence, _ in held_out])
    baselines = task.baselines(target.vocab_size)
    if outcome.val_loss >= baselines["bigram"]:
        notes.append(
            "The model does no better than the bigram, which never sees the source, so do not rely "
            "on its translations. It needs more steps, or more pairs: some thousands at least."
        )
        note(notes[-1])
    results = run.results(model, outcome) | {
        "baseline": baselines["bigram"],
        "baselines": baselines,
        "unit": target.pieces.unit,
        **_bleu(held_out, translations),
        "epochs": outcome.steps / len(examples.sampler),
        "held_out": len(held_out),
        "notes": notes,
    }
    samples = list(zip(held_out, translations, strict=True))
    run.finish(
        results, partial(translation_report, run, translator, outcome, results, data, samples)
    )
    return Trained(translator, results)


def _has_spaces(sentences: Sequence[str]) -> bool:
    """Whether the language marks its words: English has a space in every six characters or so."""
    return sum(sentence.count(" ") for sentence in sentences) * 20 >= sum(map(len, sentences))


def _tokenizer(sentences: Sequence[str], architecture: Architecture) -> SentenceTokenizer:
    kind, vocabulary = architecture.tokenizer, architecture.vocabulary
    if kind is None and not _has_spaces(sentences):
        kind, vocabulary = "char", None
    text = "".join(f" {sentence}\n" for sentence in sentences)
    return SentenceTokenizer(make_tokenizer(kind or "word", text, vocabulary))


def _bleu(pairs: Sequence[Pair], translations: Sequence[str]) -> dict[str, float | None]:
    """The translations' score, and that of leaving each sentence as it is."""
    try:
        from sacrebleu.metrics.bleu import BLEU
    except ImportError:
        note("For a BLEU score too, run: python -m pip install sacrebleu")
        return {"bleu": None, "copy_bleu": None}
    sources, references = zip(*pairs, strict=True)
    metric = BLEU(force=True, tokenize="13a" if _has_spaces(references) else "char")
    return {
        "bleu": metric.corpus_score(translations, [references]).score,
        "copy_bleu": metric.corpus_score(sources, [references]).score,
    }
