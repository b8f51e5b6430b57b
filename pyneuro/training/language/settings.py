"""The language models that can be trained by name, and their default settings."""

from dataclasses import dataclass, replace

from pyneuro.data.tokenizers import check_tokenizer
from pyneuro.models import GPT, RecurrentLM
from pyneuro.nn import Module
from pyneuro.training.recipe import Recipe
from pyneuro.training.settings import Settings, check_counts, check_model

MODELS = ("gpt", "lstm", "gru", "rnn")


@dataclass(frozen=True)
class Architecture:
    """Which model, and how large. A recurrent one trains on windows of ``context`` tokens."""

    model: str
    context: int = 64
    layers: int = 1
    width: int = 256
    heads: int | None = None
    dropout: float = 0.0
    tie_embeddings: bool = False
    tokenizer: str = "char"
    vocabulary: int | None = None
    pretrained: str | None = None  # the hub name or folder that the weights started from

    def __post_init__(self) -> None:
        check_model(self.model, MODELS)
        check_tokenizer(self.tokenizer, self.vocabulary, self.width)
        check_counts(self, "context", "layers", "width", "heads")
        if self.model != "gpt" and self.heads is not None:
            raise ValueError(f"only gpt has attention heads; leave --heads out for {self.model}")
        if self.model != "gpt" and self.tie_embeddings:
            raise ValueError(f"only gpt can tie its embeddings, not {self.model}")
        if not 0 <= self.dropout < 1:
            raise ValueError(f"dropout is {self.dropout}; give at least 0 and less than 1")

    def build(self, vocab_size: int) -> Module:
        """A new model on the current backend."""
        if self.heads is None:
            return RecurrentLM(
                vocab_size, self.model, self.layers, self.width, dropout=self.dropout
            )
        sizes = vocab_size, self.context, self.layers, self.heads, self.width
        return GPT(*sizes, tie_embeddings=self.tie_embeddings, dropout=self.dropout)


_RECURRENT_RECIPE = Recipe(steps=1500, batch_size=32, lr=4e-3)

DEFAULTS = {
    "gpt": Settings(
        Architecture("gpt", layers=4, width=128, heads=4, tie_embeddings=True), Recipe()
    ),
    "lstm": Settings(Architecture("lstm", dropout=0.25), _RECURRENT_RECIPE),
    "gru": Settings(Architecture("gru", dropout=0.25), _RECURRENT_RECIPE),
    "rnn": Settings(Architecture("rnn", dropout=0.15), replace(_RECURRENT_RECIPE, lr=2e-3)),
}


def default_settings(model: str) -> Settings[Architecture]:
    """Settings that do well on a text of a hundred thousand to a few million characters."""
    check_model(model, MODELS)
    return DEFAULTS[model]
