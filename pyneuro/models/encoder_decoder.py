"""What the encoder-decoders share: how they are called, trained and decoded.

In the shapes, B is the batch, S the tokens of a source row, T those of a target row, C the width
and V the target vocabulary. Rows are padded on the right with id 0.
"""

import math

from pyneuro.autograd import Tensor
from pyneuro.autograd.checks import backend_of
from pyneuro.data import END, PAD, START
from pyneuro.nn import Embedding, Linear, Module, init


class ScaledEmbedding(Embedding):
    """√C · W[id], where W starts with variance 1 / C.

    The vectors then have entries of about 1, while W is small enough to be the output layer too.
    """

    def reset_parameters(self) -> None:
        init.normal_(self.weight, std=1 / math.sqrt(self.embedding_dim))

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input) * math.sqrt(self.embedding_dim)


def embeddings_and_head(
    source_vocab: int, target_vocab: int, width: int, backend: str | None
) -> tuple[Embedding, Embedding, Linear]:
    """A translator's way in from each language, and its way out."""
    source = ScaledEmbedding(source_vocab, width, backend=backend)
    target = ScaledEmbedding(target_vocab, width, backend=backend)
    head = Linear(width, target_vocab, backend=backend)
    head.weight = target.weight  # one vector to read a word and to write it
    return source, target, head


class EncoderDecoder[State](Module):
    """Source ids (B, S) and the target so far (B, T) to the logits (B, T, V) of each next token.

    A subclass encodes the source into a state, and decodes target tokens from that state.
    """

    pad_token_id = PAD
    decoder_start_token_id = START
    eos_token_id = END

    def __init__(self, source: Embedding, target: Embedding, head: Linear) -> None:
        super().__init__()
        self.source_embedding = source
        self.target_embedding = target
        self.head = head

    def read_source(self, source: Tensor) -> State:
        """Encode: the state from which the decoder starts."""
        raise NotImplementedError

    def read_target(self, ids: Tensor, state: State) -> Tensor:
        """Decode: the features (B, T, C) of further target ids. ``state`` moves on past them."""
        raise NotImplementedError

    def forward(self, source: Tensor, target_in: Tensor) -> Tensor:
        logits: Tensor = self.head(self.features(source, target_in))  # (B, T, V)
        return logits

    def features(self, source: Tensor, target_in: Tensor) -> Tensor:
        """What the model has made of each target position, (B, T, C), before it scores tokens."""
        self._check_pair(source, target_in)
        return self.read_target(target_in, self.read_source(source))

    def predict_next(self, ids: Tensor, state: State) -> tuple[Tensor, State]:
        """The logits (B, V) of the token after ``ids``, and the state from which to go on."""
        return self.head(self.read_target(ids, state)[:, -1]), state

    def _check_pair(self, source: Tensor, target_in: Tensor) -> None:
        backend_of(type(self).__name__, source, target_in)
        are_rows = all(ids.ndim == 2 and ids.shape[1] > 0 for ids in (source, target_in))
        if not are_rows or len(source) != len(target_in):
            raise ValueError(
                f"{type(self).__name__}: got a source of shape {source.shape} and a target of "
                f"shape {target_in.shape}; give (batch, time) for both, with time at least 1"
            )
