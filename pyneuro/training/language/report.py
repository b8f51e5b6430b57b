"""A language model's report: scores, curves and samples."""

from collections.abc import Mapping
from typing import Any

from pyneuro.models.decoding import continue_text
from pyneuro.nn import Module
from pyneuro.training.language.settings import Architecture
from pyneuro.training.language.task import NextToken
from pyneuro.training.loop import Outcome
from pyneuro.training.run import Run
from pyneuro.training.sequence_report import start_report
lazy from pyneuro.training.report import Report


def language_report(
    run: Run[Architecture],
    model: Module,
    results: Mapping[str, Any],
    outcome: Outcome,
    task: NextToken,
) -> Report:
    """``results`` are the scores."""
    windows, start = task.windows, run.settings.architecture.pretrained
    summary = f"Trained on {task.summary}. The last tenth was held out for the scores."
    if start:
        summary += (
            f" The weights began as {start}'s. At most {task.final_size:,} tokens are scored."
        )
    report = start_report(run.title(model), summary, results, outcome)
    report.notes("Notes", results["notes"])
    tokenizer = task.tokenizer
    opening = windows.ids[windows.split : windows.split + min(windows.context, 16) // 2 + 1]
    prompt = tokenizer.decode(opening.tolist())
    tokens = min(300, outcome.steps * windows.batch_size)  # never more work than the training
    for temperature in (0.5, 1.0):
        sample = "".join(continue_text(model, tokenizer, prompt, tokens, temperature))
        report.text(f"A sample at temperature {temperature}", prompt + sample)
    report.facts("Settings", run.settings.fields())
    return report
