"""The opening that the reports of language models and translators share."""

from collections.abc import Mapping
from typing import Any

from pyneuro.training.loop import Outcome
lazy from pyneuro.plots import plot_losses
lazy from pyneuro.training.report import Report

_MEANINGS = {
    "unigram": "Guessing by how common each one is",
    "bigram": "Guessing from the one before",
    "pretrained": "The model before fine-tuning",
}


def start_report(
    title: str, summary: str, results: Mapping[str, Any], outcome: Outcome, remark: str = ""
) -> Report:
    """The loss beside the baselines', and the curves with any ``remark`` on them."""
    unit, baselines = f"nats a {results['unit']}", results["baselines"]
    report = Report(title, summary)
    rows = [[f"{_MEANINGS[name]} ({name})", loss] for name, loss in baselines.items()]
    rows.append([f"This {results['model']}", outcome.val_loss])
    report.table("Scores", ["Model", "Held-out loss"], rows, f"In {unit}; lower is better.")
    report.figure(
        "Training",
        plot_losses(outcome.losses, outcome.validations, baselines, "", unit=unit),
        f"{outcome.steps:,} steps in {outcome.seconds:,.0f} s on the {results['backend']} backend. "
        f"The weights of step {outcome.best_step:,} were kept. {remark}".strip(),
    )
    return report
