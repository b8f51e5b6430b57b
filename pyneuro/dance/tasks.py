"""What the training loop is asked to do in each of the two stages."""

from collections.abc import Sequence

import numpy as np

from pyneuro.autograd import Tensor
from pyneuro.autograd.dtypes import int64
from pyneuro.autograd.factories import empty, tensor
from pyneuro.backends import Array, host_step
from pyneuro.dance.codebooks import Codebooks
from pyneuro.dance.dancer import Dancer
from pyneuro.dance.gpt import DanceGPT
from pyneuro.dance.halves import Halves, channels, split
from pyneuro.dance.music import FEATURES, GROUPS
from pyneuro.dance.settings import CODEBOOK_BATCH
from pyneuro.dance.takes import Take
from pyneuro.dance.vqvae import motion_loss
from pyneuro.data.baselines import counting_losses
from pyneuro.nn import Module
from pyneuro.nn import functional as F
from pyneuro.training.loop import Task
from pyneuro.training.recipe import Recipe

_QUICK_WINDOWS = 64
_HIDDEN = 0.4  # the share of the codes that the GPT reads in training


class Windows:
    """Stretches of ``length`` rows, or of the shortest take, that never run from take to take."""

    def __init__(self, takes: Sequence[Array], length: int) -> None:
        sizes = [len(take) for take in takes]
        self.rows, self.length = np.concatenate(takes), min(length, *sizes)
        self._spans = [
            np.arange(end - size, end - self.length + 1)
            for end, size in zip(np.cumsum(sizes), sizes, strict=True)
        ]
        self._starts = np.concatenate(self._spans)

    def drawn(self, recipe: Recipe, step: int) -> Array:
        """The row numbers (B, length) of a batch. They depend only on the seed and ``step``."""
        host_step("fetching a batch")
        random = np.random.default_rng([recipe.seed, step])
        return self._from(random.choice(self._starts, recipe.batch_size))

    def in_turn(self, quick: bool) -> list[Array]:
        """Batches that cover the takes or, if ``quick``, one batch spread over them."""
        starts = np.concatenate([span[:: self.length - 1] for span in self._spans])
        batches = -(-len(starts) // _QUICK_WINDOWS)
        return [self._from(starts[first::batches]) for first in range(1 if quick else batches)]

    def _from(self, starts: Array) -> Array:
        return starts[:, None] + np.arange(self.length)


class Rebuilding(Task):
    """Stage one: pass motion through the codebooks, and get it back. No music is involved."""

    def __init__(
        self, training: Sequence[Take], held_out: Sequence[Take], frames: int, recipe: Recipe
    ) -> None:
        self.recipe = recipe
        self.upper_channels = 3 * len(training[0].motion.skeleton.upper)
        self.training, self.held_out = (
            Windows([np.hstack(split(take.motion)) for take in takes], frames)
            for takes in (training, held_out)
        )
        self.mean_pose = self._halves(self.training.rows.mean(axis=0, dtype=float).astype("f"))

    def prepare(self, codebooks: Codebooks) -> None:
        """Tell each VQ-VAE the mean of its training rows."""
        codebooks.upper.mean.copy_(self.mean_pose[0])
        codebooks.lower.mean.copy_(self.mean_pose[1])

    def batch(self, step: int) -> tuple[Tensor, Tensor]:
        """The upper and the lower half. Each is both an input and its own target."""
        return self._halves(self.training.rows[self.training.drawn(self.recipe, step)])

    def loss(self, model: Module, x: Tensor, y: Tensor) -> Tensor:
        loss: Tensor = model(x, y)
        return loss

    def validation_loss(self, model: Module, quick: bool) -> float:
        batches = self.held_out.in_turn(quick)
        losses = [model(*self._halves(self.held_out.rows[rows])).item() for rows in batches]
        return float(np.average(losses, weights=[len(rows) for rows in batches]))

    def baseline(self) -> float:
        """The held-out loss of answering with the mean pose."""
        halves = self._halves(self.held_out.rows[np.vstack(self.held_out.in_turn(quick=False))])
        return sum(motion_loss(*two).item() for two in zip(self.mean_pose, halves, strict=True))

    def _halves(self, rows: Array) -> tuple[Tensor, Tensor]:
        return tensor(rows[..., : self.upper_channels]), tensor(rows[..., self.upper_channels :])


class Choreography(Task):
    """Stage two: predict each step's two codes from its music and from the steps before it."""

    def __init__(
        self, training: Sequence[Take], held_out: Sequence[Take], dancer: Dancer, recipe: Recipe
    ) -> None:
        self.recipe, self.unknown = recipe, dancer.gpt.unknown
        encode, length = dancer.codebooks.encode, dancer.gpt.context + 1
        self.training, self.held_out = (
            Windows([np.column_stack(encode(take.motion)) for take in takes], length)
            for takes in (training, held_out)
        )
        self.music = np.concatenate([take.music.features for take in training])
        self.held_out_music = np.concatenate([take.music.features for take in held_out])

    def prepare(self, gpt: DanceGPT) -> None:
        """Scale the music so that each group of features has a total variance of 1.

        Feature by feature, the tempogram's 384 would drown the one flag that marks the beat.
        """
        scale = np.ones(self.music.shape[1], np.float32)
        for group in GROUPS.values():
            scale[group] = np.sqrt(self.music[:, group].var(axis=0, dtype=float).sum()) or 1
        gpt.music_mean.copy_(tensor(self.music.mean(axis=0, dtype=float)))
        gpt.music_scale.copy_(tensor(scale))

    def batch(self, step: int) -> tuple[Tensor, Tensor]:
        """The music (B, T, 438), and the codes (2, B, T, 2) before and at each of its steps.

        A code is so easily guessed from the last that the model would hardly listen. With some
        of the earlier codes hidden, it must, and it learns to begin from the music alone.
        """
        rows = self.training.drawn(self.recipe, step)
        codes = _before_and_after(self.training.rows[rows])
        random = np.random.default_rng([self.recipe.seed, step, 1])
        codes[0][random.random(codes[0].shape) < _HIDDEN] = self.unknown
        return tensor(self.music[rows[:, 1:]]), tensor(codes)

    def loss(self, model: Module, x: Tensor, y: Tensor) -> Tensor:
        return _code_loss(model, x, y)

    def validation_loss(self, model: Module, quick: bool) -> float:
        batches, losses = self.held_out.in_turn(quick), []
        for rows in batches:
            music, codes = self.held_out_music[rows[:, 1:]], self.held_out.rows[rows]
            losses.append(self.loss(model, tensor(music), tensor(_before_and_after(codes))).item())
        return float(np.average(losses, weights=[len(rows) for rows in batches]))

    def baselines(self, codes: int) -> dict[str, float]:
        """The held-out losses of counting models, which hear no music."""
        windows = self.held_out.rows[np.vstack(self.held_out.in_turn(quick=False))]
        before, after = _before_and_after(windows).reshape(2, -1, 2)
        upper, lower = (
            counting_losses(self.training.rows[:, half], before[:, half], after[:, half], codes)
            for half in (0, 1)
        )
        return {name: (upper[name] + lower[name]) / 2 for name in upper}

    def codes_used(self) -> dict[str, dict[str, int]]:
        """How many different codes each half needs for the training and the held-out takes."""
        return {
            name: {
                half: len(np.unique(windows.rows[:, i])) for i, half in enumerate(Halves._fields)
            }
            for name, windows in (("training", self.training), ("held_out", self.held_out))
        }


def empty_loss(dancer: Dancer, frames: int, batch_size: int) -> Tensor:
    """Both stages' losses on batches that have only shapes, for a dancer in outline."""
    halves = (empty(CODEBOOK_BATCH, frames, width) for width in channels(dancer.skeleton))
    shape = batch_size, dancer.gpt.context
    music, codes = empty(*shape, FEATURES), empty(2, *shape, 2, dtype=int64)
    loss: Tensor = dancer.codebooks(*halves) + _code_loss(dancer, music, codes)
    return loss


def _code_loss(model: Module, music: Tensor, codes: Tensor) -> Tensor:
    """The mean of the two halves' cross-entropies."""
    before, after = codes.unbind(0)
    upper, lower = model(music, before[..., 0], before[..., 1])
    upper_loss = F.cross_entropy(upper.flatten(0, 1), after[..., 0].flatten())
    lower_loss = F.cross_entropy(lower.flatten(0, 1), after[..., 1].flatten())
    return (upper_loss + lower_loss) / 2


def _before_and_after(windows: Array) -> Array:
    return np.stack([windows[:, :-1], windows[:, 1:]])
