"""A translator's report: scores, curves, sample translations, and where its attention went."""

from collections.abc import Mapping, Sequence
from typing import Any

from pyneuro.autograd.factories import tensor
from pyneuro.data.pairs import Pair
from pyneuro.models.evaluation import evaluating
from pyneuro.training.loop import Outcome
from pyneuro.training.run import Run
from pyneuro.training.sequence_report import start_report
from pyneuro.training.translation.settings import Architecture
from pyneuro.training.translation.task import shifted
from pyneuro.training.translation.translator import BEAMS, Translator
lazy from pyneuro.plots import plot_attention
lazy from pyneuro.training.report import Report

_SAMPLES = 12
_ALIGNMENTS = 2
_LEGIBLE = 30  # tokens along a picture's side


def translation_report(
    run: Run[Architecture],
    translator: Translator,
    outcome: Outcome,
    results: Mapping[str, Any],
    data: str,
    samples: Sequence[tuple[Pair, str]],
) -> Report:
    """``samples`` are the held-out pairs, each with the model's translation."""
    summary = f"Trained on {data}. Another {len(samples):,} were held out for the scores."
    remark = "Label smoothing raises the training loss, but not the validation loss."
    report = start_report(run.title(translator.model), summary, results, outcome, remark)
    if results["bleu"] is not None:
        rows = [
            ["Copying the source", round(results["copy_bleu"], 1)],
            [f"This {results['model']}, with {BEAMS} beams", round(results["bleu"], 1)],
        ]
        report.table("BLEU", ["Translation", "Held-out BLEU"], rows, "Higher is better.")
    report.table(
        "Translations",
        ["Source", "The model's translation", "The given translation"],
        [[source, guess, target] for (source, target), guess in samples[:_SAMPLES]],
        "The first held-out sentences, not a selection.",
    )
    _add_alignments(report, translator, [pair for pair, _ in samples])
    if results["notes"]:
        report.notes("The data", results["notes"])
    report.facts("Settings", run.settings.fields())
    return report


def _add_alignments(report: Report, translator: Translator, pairs: Sequence[Pair]) -> None:
    encoded = [(translator.source.encode(s), translator.target.encode(t)) for s, t in pairs]
    encoded.sort(key=lambda ids: max(_LEGIBLE, *map(len, ids)))  # the legible ones, in order
    for number, (source, target) in enumerate(encoded[:_ALIGNMENTS], 1):
        with evaluating(translator.model):
            weights = translator.model.alignments(tensor([source]), shifted(tensor([target])))
        if weights is None:
            return
        rows = [translator.target.token(index) for index in target]
        columns = [translator.source.token(index) for index in source]
        report.figure(
            f"Attention, example {number}",
            plot_attention(weights[0], rows, columns, xlabel="source", ylabel="translation"),
            "Each row shows where the model looked in the source as it predicted that token of "
            "the given translation.",
        )
