"""A recurrent language model: it reads one token at a time, and remembers in a state.

In the shapes, B is the batch, T the tokens in a row, C the width and V the vocabulary.
"""

from collections.abc import Callable
from functools import partial

from pyneuro.autograd import Tensor, ops
from pyneuro.autograd.checks import backend_of
from pyneuro.nn import GRU, LSTM, RNN, Dropout, Embedding, Linear, Module
from pyneuro.nn.checks import check_choice

LAYERS = {"rnn": RNN, "lstm": LSTM, "gru": GRU}

type State = Tensor | tuple[Tensor, Tensor]
"""h, or (h, c) for an LSTM; each is (layers, B, C)."""


def each_part(state: State, change: Callable[[Tensor], Tensor]) -> State:
    """Apply ``change`` to h, and to c if there is one."""
    return change(state) if isinstance(state, Tensor) else (change(state[0]), change(state[1]))


class RecurrentLM(Module):
    """Token ids (B, T) to the logits (B, T, V) of the token after each."""

    context = None  # the state can carry a text of any length

    def __init__(
        self,
        vocab_size: int,
        kind: str = "lstm",
        layers: int = 1,
        width: int = 256,
        *,
        dropout: float = 0.0,
        backend: str | None = None,
    ) -> None:
        super().__init__()
        check_choice("RecurrentLM", "kind", kind, tuple(LAYERS))
        self.embedding = Embedding(vocab_size, width, backend=backend)
        self.dropout = Dropout(dropout)
        between_layers = dropout if layers > 1 else 0.0
        self.recurrent = LAYERS[kind](
            width, width, layers, batch_first=True, dropout=between_layers, backend=backend
        )
        self.head = Linear(width, vocab_size, backend=backend)

    def forward(self, ids: Tensor) -> Tensor:
        features, _ = self.features(ids, None)
        logits: Tensor = self.head(features)  # (B, T, V)
        return logits

    def features(self, ids: Tensor, state: State | None) -> tuple[Tensor, State]:
        """Read on from ``state``, or from zeros: the outputs (B, T, C), and the state reached."""
        backend_of("RecurrentLM", ids)
        if ids.ndim != 2:
            raise ValueError(f"RecurrentLM: got ids of shape {ids.shape}; give (batch, time)")
        x = self.dropout(self.embedding(ids))  # (B, T, C)
        outputs, reached = self.recurrent(x, state)  # (B, T, C)
        return self.dropout(outputs), reached

    def predict_next(self, ids: Tensor, state: State | None) -> tuple[Tensor, State]:
        """The logits (B, V) of the token after ``ids``, and the state from which to go on."""
        features, reached = self.features(ids, state)
        return self.head(features[:, -1]), reached

    def read_padded(self, ids: Tensor, is_token: Tensor) -> tuple[Tensor, State]:
        """The first ``predict_next``, for rows that are padded on the left."""
        state, start = None, 0
        for stop in sorted(set((~is_token).sum(dim=1).tolist()) - {0}):
            # Up to here some rows had only padding, so their states go back to zeros.
            _, reached = self.features(ids[:, start:stop], state)
            state = each_part(reached, partial(ops.mul, other=is_token[:, stop - 1 : stop]))
            start = stop
        return self.predict_next(ids[:, start:], state)

    def select_rows(self, state: State, rows: list[int]) -> State:
        """The state of these rows of the batch."""
        return each_part(state, lambda part: part[:, rows])
