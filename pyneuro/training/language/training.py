"""From a text to a trained, scored and saved language model."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from pyneuro.data import Tokenizer
from pyneuro.data.tokenizers import tokenizer_from_record
from pyneuro.models import GPT
from pyneuro.nn import Module
from pyneuro.pretrained import gpt2
from pyneuro.training.language import tuning
from pyneuro.training.language.report import language_report
from pyneuro.training.language.settings import Architecture, default_settings
from pyneuro.training.language.task import NextToken
from pyneuro.training.loop import Outcome
from pyneuro.training.opening import Stored
from pyneuro.training.progress import note
from pyneuro.training.run import Run, digest
from pyneuro.training.run_folder import RunFolder, reading


@dataclass(frozen=True)
class Trained:
    """A trained model, its tokenizer, and the scores as plain values."""

    model: Module
    tokenizer: Tokenizer
    results: dict[str, Any]


def train_language_model(
    text: str,
    options: Mapping[str, Any],
    out: str | Path | None = None,
    *,
    resume: bool = False,
    overwrite: bool = False,
) -> Trained:
    """Train on the current backend. ``options`` are fields of ``Architecture`` and ``Recipe``.

    With the option ``pretrained``, a hub name or a folder, that model is fine-tuned.
    """
    model, tokenizer, defaults = None, None, default_settings(options.get("model", "gpt"))
    if "pretrained" in options and not resume:
        if out is not None:
            RunFolder(out).check_free(overwrite)  # before a long download
        model, tokenizer, defaults = tuning.starting_point(text, options)
    if "pretrained" in options:
        options = {**options, "pretrained": tuning.stored_name(options["pretrained"])}
    how = {"resume": resume, "overwrite": overwrite}
    with Run("text", defaults, options, digest(text), out, **how) as run:
        if run.snapshot is not None:
            with reading(out):
                tokenizer = tokenizer_from_record(run.saved["tokenizer"])
                if run.settings.architecture.pretrained:
                    stored = Stored(run.saved, run.snapshot.contents["model"])
                    model = tuning.rebuild(stored, run.settings.architecture, tokenizer)
                    del stored  # the run alone may hold its snapshot
        if model is None:
            return fit(run, NextToken(text, run.settings, tokenizer))
        # Every validation scores the same tokens, so the kept weights cannot fall behind the first.
        size = tuning.VALIDATION_TOKENS
        return fine_tune(run, NextToken(text, run.settings, tokenizer, size, size), model)


def fit(run: Run[Architecture], task: NextToken) -> Trained:
    """Build the model, train it, and score it beside the baselines."""
    model = run.build(lambda sizes: sizes.build(task.tokenizer.vocab_size), task.empty_loss)
    baselines = task.baselines()
    description = {"tokenizer": task.tokenizer.to_record()}
    outcome = run.train(model, task, description, task.summary, task.tokens_a_step)
    return _finish(run, task, model, outcome, baselines)


def fine_tune(run: Run[Architecture], task: NextToken, model: GPT) -> Trained:
    """Go on training a pretrained model, and score it beside its former self."""
    config = gpt2.describe(model).fields
    run.check_room(partial(tuning.outline, config), task.empty_loss, is_built=True)
    description = {"tokenizer": task.tokenizer.to_record(), "config": config}
    outcome = run.train(
        model,
        task,
        description,
        task.summary,
        task.tokens_a_step,
        validations=tuning.VALIDATIONS,
        pretrained=True,
    )
    _, loss_before = outcome.validations[0]
    return _finish(run, task, model, outcome, {"pretrained": loss_before})


def _finish(
    run: Run[Architecture],
    task: NextToken,
    model: Module,
    outcome: Outcome,
    baselines: dict[str, float],
) -> Trained:
    """The last of the ``baselines`` is the one to beat."""
    *_, baseline = baselines.values()
    notes = []
    if "bigram" in baselines and outcome.val_loss >= baseline:
        notes.append(
            "The model does no better than the bigram, which guesses from one token alone. "
            "It needs more steps, or a longer text."
        )
        note(notes[-1])
    scores = {"baseline": baseline, "baselines": baselines, "unit": task.tokenizer.unit}
    results = run.results(model, outcome) | scores | {"notes": notes}
    trained = Trained(model.eval(), task.tokenizer, results)
    run.finish(trained.results, partial(language_report, run, model, results, outcome, task))
    return trained
