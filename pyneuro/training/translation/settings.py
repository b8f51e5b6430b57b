"""The translation models that can be trained by name, and their default settings."""

import math
from dataclasses import dataclass

from pyneuro.data.tokenizers import check_tokenizer
from pyneuro.models import Seq2Seq, TransformerTranslator
from pyneuro.training.recipe import Recipe
from pyneuro.training.settings import Settings, check_counts, check_model

MODELS = ("transformer", "seq2seq")


@dataclass(frozen=True)
class Architecture:
    """Which model, and how large. No ``tokenizer`` means the one that suits each language."""

    model: str
    layers: int
    width: int = 256
    heads: int | None = None
    attention: bool = True
    dropout: float = 0.1
    label_smoothing: float = 0.1
    tokenizer: str | None = None
    vocabulary: int | None = None

    def __post_init__(self) -> None:
        check_model(self.model, MODELS)
        check_tokenizer(self.tokenizer or "word", self.vocabulary, self.width)
        check_counts(self, "layers", "width", "heads")
        if not 0 <= self.label_smoothing <= 1:
            raise ValueError(f"label_smoothing is {self.label_smoothing}; give 0 to 1")
        if self.model == "seq2seq" and self.heads is not None:
            raise ValueError("seq2seq has one attention head; leave --heads out")
        if self.model == "transformer" and not self.attention:
            raise ValueError("a transformer is made of attention; --no-attention is for seq2seq")
        if not 0 <= self.dropout < 1:
            raise ValueError(f"dropout is {self.dropout}; give at least 0 and less than 1")

    def build(self, source_vocab: int, target_vocab: int) -> Seq2Seq | TransformerTranslator:
        """A new model on the current backend."""
        vocabularies, layers, width = (source_vocab, target_vocab), self.layers, self.width
        if self.heads is None:
            return Seq2Seq(
                *vocabularies, "gru", layers, width, attention=self.attention, dropout=self.dropout
            )
        return TransformerTranslator(*vocabularies, layers, self.heads, width, dropout=self.dropout)


def default_settings(model: str, pairs: int) -> Settings[Architecture]:
    """Twelve passes over a large corpus. A small one gets smaller batches and more passes."""
    check_model(model, MODELS)
    batch_size = min(128, max(16, pairs // 64))
    steps = max(1000, 12 * math.ceil(pairs / batch_size))
    if model == "transformer":
        architecture, lr = Architecture(model, layers=3, heads=4), 1e-3
    else:
        architecture, lr = Architecture(model, layers=1, dropout=0.2), 3e-3
    lr *= math.sqrt(batch_size / 128)  # a smaller batch gives a noisier gradient
    recipe = Recipe(steps, None, batch_size, round(lr, 5), warmup=400, floor=0.0, beta2=0.98)
    return Settings(architecture, recipe)
