"""The whole system: music goes in, the GPT writes codes, and the VQ-VAEs turn them into motion."""

import math
from functools import partial
from pathlib import Path

import numpy as np

from pyneuro import limits
from pyneuro.autograd import Tensor
from pyneuro.autograd.factories import tensor
from pyneuro.autograd.random import Generator
from pyneuro.backends import Array
from pyneuro.dance.codebooks import Codebooks
from pyneuro.dance.gpt import DanceGPT
from pyneuro.dance.halves import Halves, join, split
from pyneuro.dance.motion import Motion
from pyneuro.dance.music import FEATURES, Music
from pyneuro.dance.settings import Architecture
from pyneuro.dance.skeleton import Skeleton
from pyneuro.dance.takes import check_skeleton
from pyneuro.dance.timing import STRIDE
from pyneuro.data.records import entry
from pyneuro.models.decoding.choice import sample
from pyneuro.models.evaluation import evaluating
from pyneuro.nn import Module
from pyneuro.training.opening import open_run

TEMPERATURE = 0.7
TOP_K = 5  # each unlikely code is a lurch, and together they are not so unlikely
MOST_USES, RECENT = 4, 16  # of one code, in so many steps

_BLEND_FRAMES = 16
_BYTES_A_JOINT, _BYTES_A_CHANNEL = 120, 32  # of each frame, in the several copies that are made


class Dancer(Module):
    """The two VQ-VAEs and the GPT, for one skeleton."""

    def __init__(self, skeleton: Skeleton, sizes: Architecture) -> None:
        super().__init__()
        self.skeleton, self._codebook_width = skeleton, sizes.codebook_width
        self.codebooks = Codebooks(
            skeleton, sizes.codes, sizes.codebook_width, sizes.codebook_depth
        )
        shape = (sizes.codes, sizes.context, sizes.layers, sizes.heads, sizes.width)
        self.gpt = DanceGPT(FEATURES, *shape, mask=sizes.mask, dropout=sizes.dropout)

    def forward(self, music: Tensor, upper: Tensor, lower: Tensor) -> tuple[Tensor, Tensor]:
        """The GPT's logits for the next codes."""
        logits: tuple[Tensor, Tensor] = self.gpt(music, upper, lower)
        return logits

    def dance(
        self,
        music: Music,
        opening: Motion | None = None,
        *,
        temperature: float = TEMPERATURE,
        seed: int = 0,
    ) -> Motion:
        """A dance as long as the music, which begins with ``opening`` if there is one."""
        if not 0 <= temperature < math.inf:
            raise ValueError(f"temperature is {temperature}; give a number of 0 or more")
        limits.require_memory(
            f"a dance of {music.seconds:,.0f} s",
            "give a shorter piece of music",
            host=music.frames * len(self.skeleton.names) * _BYTES_A_JOINT,
            tensors=music.frames * self._codebook_width * _BYTES_A_CHANNEL,
        )
        given = np.zeros((0, 2), np.int64)
        if opening is not None:
            self._check_opening(opening, music)
            given = np.column_stack(self.codebooks.encode(opening))

        with evaluating(self):
            codes = self._write_codes(music, given, temperature, Generator().manual_seed(seed))
        rows = self.codebooks.decode(codes)
        if opening is not None:
            rows = _blend(split(opening), rows)
        joints = join(rows, self.skeleton).joints[: music.frames]
        joints[..., 1] -= joints[..., 1].min(axis=1, keepdims=True).clip(max=0)  # not underground
        return Motion(self.skeleton, joints.astype(np.float32))

    def _write_codes(
        self, music: Music, given: Array, temperature: float, random: Generator
    ) -> Halves:
        """Each step reads only the last ``context``, so time grows in step with the music."""
        backend = self.gpt.music_mean.backend
        # Row t holds the codes that come before step t, and lies beside the music of step t.
        codes = np.full((1 + len(music.features), 2), self.gpt.unknown, np.int64)
        codes[1 : 1 + len(given)] = given
        for step in range(len(given), len(music.features)):
            window = slice(max(0, step + 1 - self.gpt.context), step + 1)
            heard = tensor(music.features[None, window], backend=backend)
            danced = tensor(codes[None, window], backend=backend)
            for half, logits in enumerate(self(heard, danced[..., 0], danced[..., 1])):
                logits = _moving_on(logits[:, -1], codes[: step + 1, half])
                choice = sample(logits, temperature, top_k=TOP_K, generator=random)
                codes[step + 1, half] = choice.item()
        return Halves(codes[1:, 0], codes[1:, 1])

    def _check_opening(self, opening: Motion, music: Music) -> None:
        check_skeleton(opening.skeleton, "the opening", self.skeleton, "the training motion")
        if not STRIDE <= len(opening.joints) < music.frames:
            raise ValueError(
                f"the opening lasts {opening.seconds:.1f} s and the music {music.seconds:.1f} s; "
                f"give an opening of at least {STRIDE} frames that ends before the music does"
            )


def load_dancer(path: str | Path) -> Dancer:
    """The dancer that ``train_dancer`` saved in a folder, on the current backend."""
    with open_run(path, "dance") as stored:
        skeleton = entry(stored.record, "skeleton", Skeleton)
        sizes = entry(stored.record, "architecture", Architecture)
        dancer = stored.model(sizes, partial(Dancer, skeleton))
    if stored.record["step"] == 0:
        raise ValueError(
            f"the run in {path} stopped before its GPT was trained; "
            "go on with `pyneuro dance train --resume`"
        )
    return dancer


def _moving_on(logits: Tensor, history: Array) -> Tensor:
    """Forbid the codes that have been used much of late.

    The likeliest sequel to standing still is standing still, so a dancer who once stopped might
    never start again.
    """
    choices = logits.shape[-1]
    uses = np.bincount(history[-RECENT:], minlength=choices)[:choices]
    return logits.masked_fill(tensor(uses >= MOST_USES, backend=logits.backend), -math.inf)


def _blend(opening: Halves, decoded: Halves) -> Halves:
    """The opening as it was given, which fades into its decoded likeness just before it ends."""
    frames = len(opening.upper)
    kept = (np.arange(frames)[::-1, None] / _BLEND_FRAMES).clip(max=1)
    return Halves(
        *(
            np.vstack([kept * given + (1 - kept) * rows[:frames], rows[frames:]])
            for given, rows in zip(opening, decoded, strict=True)
        )
    )
