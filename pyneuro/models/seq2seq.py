"""A recurrent encoder-decoder, with one context vector or with attention.

The encoder reads the source in both directions, and sums it up in one vector, from which the
decoder starts. To choose a word the decoder joins its own state h with a context c:

    features = tanh(W_h h + W_c c + b)

Without attention, c is that same summary at every step (Cho et al., 2014). With it, c is a blend
of the encoder's states, weighted by their match with h (Luong et al., 2015). Since c is not fed
back into h, one scan runs the whole decoder, and attention follows for all its steps at once.

In the shapes, B is the batch, S the tokens of a source row, T those of a target row and C the
width. The recurrent layers have time as their first axis.
"""

from dataclasses import dataclass
from typing import cast

from pyneuro.autograd import Tensor, ops
from pyneuro.autograd.factories import arange, zeros_like
from pyneuro.models import recurrent
from pyneuro.models.encoder_decoder import EncoderDecoder, embeddings_and_head
from pyneuro.nn import Dropout, Linear
from pyneuro.nn.attention import attention_weights
from pyneuro.nn.cache import KeyValueCache
from pyneuro.nn.checks import check_choice, check_sizes


@dataclass
class State:
    """What the decoder remembers."""

    hidden: recurrent.State
    summary: Tensor  # (B, C)
    source: KeyValueCache  # of one head; empty without attention
    is_word: Tensor  # (B, 1, 1, S): false at the source's padding


class Seq2Seq(EncoderDecoder[State]):
    """``kind`` is "gru", "lstm" or "rnn"; each direction and the decoder have ``layers`` layers."""

    def __init__(
        self,
        source_vocab: int,
        target_vocab: int,
        kind: str = "gru",
        layers: int = 1,
        width: int = 256,
        *,
        attention: bool = True,
        dropout: float = 0.2,
        backend: str | None = None,
    ) -> None:
        check_choice("Seq2Seq", "kind", kind, tuple(recurrent.LAYERS))
        check_sizes("Seq2Seq", 1, layers=layers, width=width)
        super().__init__(*embeddings_and_head(source_vocab, target_vocab, width, backend))
        self.kind = kind
        self.dropout = Dropout(dropout)
        between_layers = dropout if layers > 1 else 0.0
        self.rightward, self.leftward, self.decoder = (
            recurrent.LAYERS[kind](width, width, layers, dropout=between_layers, backend=backend)
            for _ in range(3)
        )
        self.bridge = Linear(width, layers * width, backend=backend)
        self.key = Linear(width, width, bias=False, backend=backend) if attention else None
        self.from_state = Linear(width, width, backend=backend)
        self.from_context = Linear(width, width, bias=False, backend=backend)

    def read_source(self, source: Tensor) -> State:
        B, S = source.shape
        is_word = source != self.pad_token_id  # (B, S)
        times = arange(S, backend=source.backend).unsqueeze(1)  # (S, 1)
        last = (is_word.T * times).amax(dim=0)  # (B,): where each row's last word stands
        # Turning round only the words leaves the padding at the end, where it can change nothing.
        turned = ops.where(times <= last, last - times, times)  # (S, B)

        x = self.dropout(self.source_embedding(source)).transpose(0, 1)  # (S, B, C)
        rightward, _ = self.rightward(x)  # (S, B, C)
        leftward, _ = self.leftward(at_times(x, turned))  # (S, B, C)
        summary = at_times(rightward, last) + at_times(leftward, last)  # (B, C)

        h = self.bridge(summary).tanh().view(B, self.decoder.num_layers, summary.shape[1])
        h = h.transpose(0, 1)  # (layers, B, C)
        hidden = (h, zeros_like(h)) if self.kind == "lstm" else h
        cache = KeyValueCache()
        if self.key is not None:
            # With x in the sum, the decoder can see the word itself through attention.
            memory = x + rightward + at_times(leftward, turned)  # (S, B, C)
            cache.extend(one_head(self.key(memory)), one_head(memory))
        return State(hidden, summary, cache, is_word[:, None, None, :])

    def read_target(self, ids: Tensor, state: State) -> Tensor:
        h = self._decoder_states(ids, state)  # (T, B, C)
        context = state.summary  # (B, C)
        if self.key is not None:
            k, v = state.source.read()  # (B, 1, S, C) each
            blend = ops.scaled_dot_product_attention(one_head(h), k, v, state.is_word)
            context = blend.squeeze(1).transpose(0, 1)  # (T, B, C)
        features = (self.from_state(h) + self.from_context(context)).tanh()  # (T, B, C)
        return cast(Tensor, self.dropout(features.transpose(0, 1)))  # (B, T, C)

    def select_rows(self, state: State, rows: list[int]) -> State:
        """The state of these rows of the batch."""
        state.source.select_rows(rows)
        hidden = recurrent.each_part(state.hidden, lambda part: part[:, rows])
        return State(hidden, state.summary[rows], state.source, state.is_word[rows])

    def alignments(self, source: Tensor, target_in: Tensor) -> Tensor | None:
        """Where each target position looks, (B, T, S), or None without attention."""
        self._check_pair(source, target_in)
        if self.key is None:
            return None
        state = self.read_source(source)
        h = self._decoder_states(target_in, state)
        k, _ = state.source.read()
        return attention_weights(one_head(h), k, state.is_word).squeeze(1)

    def _decoder_states(self, ids: Tensor, state: State) -> Tensor:
        x = self.dropout(self.target_embedding(ids)).transpose(0, 1)  # (T, B, C)
        h, state.hidden = self.decoder(x, state.hidden)
        return cast(Tensor, h)


def at_times(x: Tensor, times: Tensor) -> Tensor:
    """out[…, b] = x[times[…, b], b] for x (S, B, C): a look-up in the table of all its vectors."""
    B = x.shape[1]
    return ops.embedding(times * B + arange(B, backend=x.backend), x.flatten(0, 1))


def one_head(x: Tensor) -> Tensor:
    """(time, B, C) as (B, 1, time, C), the form that attention takes."""
    return x.transpose(0, 1).unsqueeze(1)
