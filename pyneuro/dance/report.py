"""The report of a dance run."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from pyneuro.dance.settings import Architecture
from pyneuro.plots import plot_losses
from pyneuro.training.loop import Outcome
from pyneuro.training.report import Report


def score_rows(results: Mapping[str, Any]) -> list[tuple[str, float, float, str]]:
    """Each held-out score: what it is, the model's, the baseline's, and what the baseline is."""
    rows = [
        ("Joint error, in leg lengths", "joint_error", "mean_pose_error", "the mean pose"),
        ("Loss, in nats a code", "val_loss", "baseline", "guessing from the code before"),
        ("Beat alignment", "beat_align", "beat_align_chance", "beats at random times"),
    ]
    return [(what, results[ours], results[naive], name) for what, ours, naive, name in rows]


def dance_report(
    summary: str, results: Mapping[str, Any], first: Outcome, second: Outcome, sizes: Architecture
) -> Report:
    """The scores, the use of the codebooks, and both stages' curves."""
    report = Report("Dance from music", summary)
    report.table(
        "Scores",
        ["On held-out takes", "This model", "Baseline", "The baseline is"],
        score_rows(results),
        "Lower is better, but for beat alignment, on which the recorded dances themselves score "
        f"{results['beat_align_recorded']:.3f}. Held out: {', '.join(results['held_out'])}.",
    )
    used = results["codes_used"]
    report.table(
        "Codes in use",
        ["Half", "Training takes", "Held-out takes"],
        [[half, count, used["held_out"][half]] for half, count in used["training"].items()],
        f"Each half has {results['codes']:,}.",
    )
    stages = [
        ("The VQ-VAEs", first, {"mean pose": results["codebook_baseline"]}, "leg lengths"),
        ("The GPT", second, results["baselines"], "nats a code"),
    ]
    for heading, outcome, baselines, unit in stages:
        report.figure(
            heading,
            plot_losses(outcome.losses, outcome.validations, baselines, unit=unit),
            f"{outcome.steps:,} steps in {outcome.seconds:,.0f} s on the {results['backend']} "
            f"backend. The weights of step {outcome.best_step:,} were kept.",
        )
    report.facts("Settings", asdict(sizes))
    return report
