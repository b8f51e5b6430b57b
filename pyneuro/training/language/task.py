"""The task of predicting each token of a text from those before it."""

from pyneuro.autograd import Tensor
from pyneuro.autograd.dtypes import int64
from pyneuro.autograd.factories import empty
from pyneuro.data import Tokenizer, Windows
from pyneuro.data.baselines import counting_losses
from pyneuro.data.tokenizers import make_tokenizer
from pyneuro.nn import Module
from pyneuro.nn import functional as F
from pyneuro.training.language.settings import Architecture
from pyneuro.training.loop import Task
from pyneuro.training.settings import Settings


class NextToken(Task):
    """A text as ids, in windows, with its last tenth held out.

    A quick validation scores about ``quick_size`` held-out tokens, and the final one all of them,
    up to about ``final_size``.
    """

    def __init__(
        self,
        text: str,
        settings: Settings[Architecture],
        tokenizer: Tokenizer | None = None,
        quick_size: int = 6144,
        final_size: int = 500_000,
    ) -> None:
        architecture, recipe = settings.architecture, settings.recipe
        self.tokenizer = tokenizer or _learn_tokenizer(text, architecture)
        ids = self.tokenizer.encode_array(text)
        self.windows = Windows(ids, architecture.context, recipe.batch_size, recipe.seed)
        self.tokens_a_step = recipe.batch_size * architecture.context
        self.summary = f"{len(ids):,} {self.tokenizer.unit}s of {self.tokenizer.vocab_size:,} kinds"
        self.quick_size = quick_size
        self.final_size = final_size

    def batch(self, step: int) -> tuple[Tensor, Tensor]:
        return self.windows.training_batch(step)

    def loss(self, model: Module, x: Tensor, y: Tensor) -> Tensor:
        logits = model(x)  # (B, T, V)
        return F.cross_entropy(logits.flatten(0, 1), y.flatten())

    def empty_loss(self, model: Module) -> Tensor:
        """The loss of a batch that has only its shape, for a model in outline."""
        ids = empty(self.windows.batch_size, self.windows.context, dtype=int64)
        return self.loss(model, ids, ids)

    def validation_loss(self, model: Module, quick: bool) -> float:
        total, count = 0.0, 0
        for x, y in self.windows.held_out_batches(self.quick_size if quick else self.final_size):
            total += self.loss(model, x, y).item() * y.numel()
            count += y.numel()
        return total / count

    def baselines(self) -> dict[str, float]:
        """The losses of counting models, on the very tokens of the final validation."""
        previous, targets = self.windows.held_out_pairs(self.final_size)
        training = self.windows.training_ids
        return counting_losses(training, previous, targets, self.tokenizer.vocab_size)


def _learn_tokenizer(text: str, architecture: Architecture) -> Tokenizer:
    """Words come from the training part alone, but every character must have a token."""
    known = text[: len(text) * 9 // 10] + "".join(sorted(set(text)))
    return make_tokenizer(architecture.tokenizer, known, architecture.vocabulary)
