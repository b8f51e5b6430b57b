"""The task of predicting each token of a translation from the source and the tokens before it."""

from collections.abc import Iterator, Sequence

import numpy as np

from pyneuro import limits
from pyneuro.autograd import Tensor
from pyneuro.autograd.dtypes import int64
from pyneuro.autograd.factories import empty, full_like, tensor
from pyneuro.autograd.ops import cat
from pyneuro.autograd.random import Generator
from pyneuro.backends import Array, host_step
from pyneuro.data import END, PAD, START, SentenceTokenizer
from pyneuro.data.baselines import counting_losses
from pyneuro.data.pairs import Pair
from pyneuro.data.sentences import Sentences, round_up
from pyneuro.nn import Module
from pyneuro.nn import functional as F
from pyneuro.training.loop import Task
from pyneuro.training.recipe import Recipe
from pyneuro.utils.data import LengthBatchSampler

_USUAL_TOKENS = 32  # sentences longer than this go in batches of fewer rows


class Examples:
    """Sentence pairs as ids, in batches of like length. Those past the limit are left out."""

    def __init__(
        self,
        pairs: Sequence[Pair],
        source: SentenceTokenizer,
        target: SentenceTokenizer,
        recipe: Recipe,
    ) -> None:
        self.sources = Sentences(source.encode(sentence) for sentence, _ in pairs)
        self.targets = Sentences(target.encode(sentence) for _, sentence in pairs)
        lengths = np.stack([self.sources.lengths, self.targets.lengths], axis=1)
        self.usable = np.flatnonzero(lengths.max(axis=1) <= limits.SENTENCE.most)
        if len(self.usable) == 0:
            raise ValueError(
                f"the lines have over {limits.SENTENCE.most} tokens; put one sentence on each line"
            )
        self.sampler = LengthBatchSampler(
            lengths[self.usable],
            recipe.batch_size,
            max_tokens=max(limits.SENTENCE.most, _USUAL_TOKENS * recipe.batch_size),
            generator=Generator().manual_seed(recipe.seed),
        )
        self._epoch, self._batches = 0, self.sampler.epoch(0)

    def batch(self, step: int) -> tuple[Tensor, Tensor]:
        """Sources (B, S) and targets (B, T). They depend only on the seed and ``step``."""
        host_step("fetching a batch")
        epoch, turn = divmod(step, len(self.sampler))
        if epoch != self._epoch:
            self._epoch, self._batches = epoch, self.sampler.epoch(epoch)
        rows = self.usable[self._batches[turn]]
        return tensor(self.sources.padded(rows)), tensor(self.targets.padded(rows))

    def shapes(self) -> Iterator[tuple[int, int, int]]:
        """B, S and T of each batch in an epoch."""
        for batch in self._batches:
            rows = self.usable[batch]
            longest = (int(side.lengths[rows].max()) for side in (self.sources, self.targets))
            source, target = map(round_up, longest)
            yield len(rows), source, target

    def target_ids(self) -> Array:
        """The usable targets, one after another."""
        usable = np.isin(np.arange(len(self.targets)), self.usable)
        return self.targets.ids[np.repeat(usable, self.targets.lengths)]


class Translation(Task):
    """Training smooths the labels. Validation does not, so that it compares with the baselines."""

    def __init__(self, training: Examples, held_out: Examples, label_smoothing: float) -> None:
        self.training = training
        self.held_out = held_out
        self.label_smoothing = label_smoothing

    def batch(self, step: int) -> tuple[Tensor, Tensor]:
        return self.training.batch(step)

    def loss(self, model: Module, x: Tensor, y: Tensor) -> Tensor:
        return sequence_loss(model, x, y, self.label_smoothing)

    def empty_loss(self, model: Module) -> Tensor:
        """The loss of the largest batch, with only its shape, for a model in outline."""
        rows, source, target = max(
            self.training.shapes(), key=lambda shape: shape[0] * (shape[1] + 2 * shape[2])
        )
        return self.loss(model, empty(rows, source, dtype=int64), empty(rows, target, dtype=int64))

    def terms(self, y: Tensor) -> float:
        return float((y != PAD).sum())

    def validation_loss(self, model: Module, quick: bool) -> float:
        total, count = 0.0, 0.0
        for step in range(len(self.held_out.sampler)):
            source, target = self.held_out.batch(step)
            tokens = self.terms(target)
            total += sequence_loss(model, source, target).item() * tokens
            count += tokens
        return total / count

    def baselines(self, vocab_size: int) -> dict[str, float]:
        """The losses of counting models of the target language, which never see the source."""
        targets = self.held_out.target_ids()
        previous = np.concatenate([[END], targets[:-1]])  # one sentence's end starts the next
        return counting_losses(self.training.target_ids(), previous, targets, vocab_size)


def shifted(target: Tensor) -> Tensor:
    """What the decoder reads in training: ``START``, then the right answer, one token late."""
    return cat([full_like(target[:, :1], START), target[:, :-1]], dim=1)


def sequence_loss(model: Module, source: Tensor, target: Tensor, smoothing: float = 0.0) -> Tensor:
    """The mean of −ln p(target_t | source, target_<t) over the tokens that are not padding."""
    logits = model(source, shifted(target))  # (B, T, V)
    return F.cross_entropy(
        logits.flatten(0, 1), target.flatten(), ignore_index=PAD, label_smoothing=smoothing
    )
