"""From takes to a trained, scored and saved dancer, in two stages.

Each stage is a run of the one training loop. The VQ-VAEs' run is saved in the folder's
``codebooks``. The GPT's run is the folder itself, and its checkpoint holds all three models.
"""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from pyneuro import disk
from pyneuro.dance.codebooks import Codebooks
from pyneuro.dance.dancer import Dancer
from pyneuro.dance.report import dance_report
from pyneuro.dance.scores import beat_align, joint_error, poses
from pyneuro.dance.settings import Architecture, default_settings
from pyneuro.dance.takes import Take, check_skeleton, hold_out
from pyneuro.dance.tasks import Choreography, Rebuilding, empty_loss
from pyneuro.dance.timing import FPS, STRIDE
from pyneuro.nn import Module
from pyneuro.training.memory import count_parameters
from pyneuro.training.run import Run
from pyneuro.training.settings import Settings

_SCORED_TAKES, _SCORED_CODES = 8, 450  # dances of up to a minute are made for the beat's score


@dataclass(frozen=True)
class Trained:
    """A dancer, and its scores as plain values."""

    dancer: Dancer
    results: dict[str, Any]


class _Stage(Run[Architecture]):
    """The run of one stage."""

    def reserve(self, model: Module, description: Mapping[str, Any]) -> None:
        """Save the settings before the stage's turn comes, so that ``--resume`` finds them."""
        if self.folder is not None:
            self.folder.claim(self.replace)
        if self.snapshot is None:
            self.keep(model, description, steps=0, seconds=0.0)
        elif self.snapshot.step == 0:
            self.snapshot = None

    def title(self, model: Module) -> str:
        part = model.gpt if isinstance(model, Dancer) else model
        name = "the GPT" if isinstance(model, Dancer) else "the two VQ-VAEs"
        return f"{name} ({count_parameters(part):,} parameters)"


def train_dancer(
    takes: Sequence[Take],
    options: Mapping[str, Any],
    out: str | Path | None = None,
    *,
    resume: bool = False,
    overwrite: bool = False,
    remark: str = "",
) -> Trained:
    """Train on the current backend. ``options`` are fields of ``Architecture`` and ``Recipe``.

    ``remark`` is for the top of the report.
    """
    training, _ = hold_out(takes)
    for take in takes:
        check_skeleton(take.motion.skeleton, take.name, takes[0].motion.skeleton, takes[0].name)
    defaults = default_settings(options.get("model", "laptop"), sum(map(len, training)))
    how = {"resume": resume, "overwrite": overwrite}
    with _Stage("dance", defaults, options, _fingerprint(takes), out, **how) as second:
        return _train_stages(second, takes, remark)


def _first_stage(second: _Stage) -> _Stage:
    """The VQ-VAEs' run. It goes on only from one that was begun for this very dancer."""
    sizes, seed = second.settings.architecture, second.settings.recipe.seed
    settings = Settings(sizes, sizes.codebook_recipe(seed))
    folder = None if second.out is None else Path(second.out, "codebooks")
    stage = partial(_Stage, "codebooks", settings, {}, second.data_sha256, folder)
    if folder is not None:
        disk.require_plain(folder, folder=True)
    if second.saved:
        try:
            first = stage(resume=True)
            if first.settings != settings:
                raise ValueError(f"the run in {folder} is another dancer's; restore a copy")
            return first
        except FileNotFoundError, ValueError:
            # Before its first checkpoint, the folder is empty or holds what was to be replaced.
            if second.saved["step"] > 0:
                raise
    return stage(overwrite=second.replace)


def _train_stages(second: _Stage, takes: Sequence[Take], remark: str) -> Trained:
    (training, held_out), skeleton = hold_out(takes), takes[0].motion.skeleton
    sizes, recipe = second.settings.architecture, second.settings.recipe
    if sizes.context >= len(shortest := min(training, key=len)):
        raise ValueError(
            f"a context of {sizes.context:,} does not fit in the {len(shortest):,} steps of "
            f"{shortest.name}; give a smaller --context, or longer takes"
        )
    description = {"skeleton": asdict(skeleton)}
    seconds = sum(map(len, training)) * STRIDE / FPS
    data = f"{seconds:,.0f} s of dance in {len(training):,} take{'s' * (len(training) > 1)}"

    with _first_stage(second) as first:
        rebuilding = Rebuilding(training, held_out, sizes.codebook_frames, first.settings.recipe)
        frames = rebuilding.training.length
        dancer = second.build(
            partial(Dancer, skeleton), lambda model: empty_loss(model, frames, recipe.batch_size)
        )
        second.reserve(dancer, description)
        rebuilding.prepare(dancer.codebooks)
        rows = first.settings.recipe.batch_size * frames / 4  # most layers see fewer
        rebuilt = first.train(dancer.codebooks, rebuilding, {}, data, rows)

    # The GPT's loss gives the VQ-VAEs no gradient, so from here on they stay as they are.
    choreography = Choreography(training, held_out, dancer, recipe)
    choreography.prepare(dancer.gpt)
    rows = recipe.batch_size * 3 * sizes.context
    outcome = second.train(dancer, choreography, description, data, rows)

    baselines = choreography.baselines(sizes.codes)
    results = second.results(dancer.eval(), outcome) | {
        "seconds": rebuilt.seconds + outcome.seconds,
        "baseline": baselines["bigram"],
        "baselines": baselines,
        "mask": sizes.mask,
        "codebook_steps": rebuilt.steps,
        "codebook_loss": rebuilt.val_loss,
        "codebook_baseline": rebuilding.baseline(),
        "codes": sizes.codes,
        "codes_used": choreography.codes_used(),
        **_joint_errors(dancer.codebooks, training, held_out),
        **_beat_scores(dancer, held_out, recipe.seed),
        "held_out": [take.name for take in held_out],
    }
    summary = f"Trained on {data}. {remark}".strip()
    second.finish(results, partial(dance_report, summary, results, rebuilt, outcome, sizes))
    return Trained(dancer, results)


def _fingerprint(takes: Sequence[Take]) -> str:
    """By this, resuming knows the data again. Rounding forgives another machine's last bits."""
    sha256 = hashlib.sha256()
    for take in takes:
        sha256.update(np.round(np.ptp(poses(take.motion), axis=0), 2).tobytes())
        sha256.update(repr((len(take), take.music.beats.tolist())).encode())
    return sha256.hexdigest()


def _joint_errors(
    codebooks: Codebooks, training: Sequence[Take], held_out: Sequence[Take]
) -> dict[str, float]:
    """How far the rebuilt held-out joints are from the true ones, and how far the mean pose is."""
    truth = np.concatenate([poses(take.motion) for take in held_out])
    rebuilt = np.concatenate([poses(codebooks.rebuild(take.motion)) for take in held_out])
    mean_pose = np.concatenate([poses(take.motion) for take in training]).mean(axis=0, dtype=float)
    return {
        "joint_error": joint_error(rebuilt, truth),
        "mean_pose_error": joint_error(mean_pose, truth),
    }


def _beat_scores(dancer: Dancer, held_out: Sequence[Take], seed: int) -> dict[str, float]:
    """New dances to held-out music, scored against its beats, beside the recorded dances."""
    takes = [take.part(0, min(len(take), _SCORED_CODES)) for take in held_out[:_SCORED_TAKES]]
    scores = []
    for take in takes:
        dance, beats = dancer.dance(take.music, seed=seed), take.music.beats
        # Beats at random would score this, since each frame is then as likely as another.
        chance = beat_align(dance, np.arange(len(dance.joints)))
        scores.append([beat_align(dance, beats), chance, beat_align(take.motion, beats)])
    names = ("beat_align", "beat_align_chance", "beat_align_recorded")
    return dict(zip(names, np.mean(scores, axis=0).tolist(), strict=True))
