"""What decoding asks of a model, and the ``Reader`` that asks it.

Any module that maps ids (B, T) to logits (B, T, V) can be decoded: it reads the whole text again
for every token, or the last ``model.context`` tokens if it has that attribute. A model that can
remember what it has read is a ``Predictor``.
"""

from typing import Any, NamedTuple, Protocol

from pyneuro.autograd import Tensor, ops
from pyneuro.autograd.factories import tensor
from pyneuro.nn import Module


class Predictor(Protocol):
    """A model that carries a state. Each call may use up the state that it is given.

    Only ``predict_next`` is a must: where another method is needed and missing, the text is read
    again. An encoder-decoder has ``select_rows``, ``read_source(source) -> state`` and the number
    ``decoder_start_token_id``.
    """

    def predict_next(self, ids: Tensor, state: Any) -> tuple[Tensor, Any]:
        """Read the unseen ids (B, T): the next logits (B, V), and a new state (at first None)."""

    def select_rows(self, state: Any, rows: list[int]) -> Any:
        """The state of these rows, which may repeat: for beams, and to drop finished rows."""

    def read_padded(self, ids: Tensor, is_token: Tensor) -> tuple[Tensor, Any]:
        """The first ``predict_next``, where the bool ``is_token`` is false at left padding."""


def context_of(model: Module) -> int | None:
    """How many tokens the model can see, if there is a limit."""
    context = getattr(model, "context", None)
    return context if isinstance(context, int) else None  # a layer may have that name too


class Text(NamedTuple):
    """The ids so far, (B, T), and how many at the start of each row are padding."""

    ids: Tensor
    paddings: list[int]


class Rereader:
    """Makes a ``Predictor`` of any module: the state is the text itself."""

    def __init__(self, model: Module) -> None:
        self.model = model
        self.context = context_of(model)

    def predict_next(self, ids: Tensor, state: Text | None) -> tuple[Tensor, Text]:
        if state is None:
            return self._read(Text(ids, [0] * len(ids)))
        return self._read(Text(ops.cat([state.ids, ids], dim=1), state.paddings))

    def select_rows(self, state: Text, rows: list[int]) -> Text:
        return Text(state.ids[rows], [state.paddings[row] for row in rows])

    def read_padded(self, ids: Tensor, is_token: Tensor) -> tuple[Tensor, Text]:
        return self._read(Text(ids, (~is_token).sum(dim=1).tolist()))

    def _read(self, text: Text) -> tuple[Tensor, Text]:
        if self.context is not None and (unseen := text.ids.shape[1] - self.context) > 0:
            text = Text(text.ids[:, unseen:], [max(0, n - unseen) for n in text.paddings])
        if not any(text.paddings):
            return self._last_logits(text.ids), text
        # The model knows nothing of padding, so rows of each length are a batch of their own.
        groups: dict[int, list[int]] = {}
        for row, padding in enumerate(text.paddings):
            groups.setdefault(padding, []).append(row)
        logits = [self._last_logits(text.ids[rows, padding:]) for padding, rows in groups.items()]
        order = tensor([row for rows in groups.values() for row in rows], backend=text.ids.backend)
        return ops.cat(logits)[order.argsort()], text

    def _last_logits(self, ids: Tensor) -> Tensor:
        predict_next = getattr(self.model, "predict_next", None)
        output = predict_next(ids, None) if predict_next else self.model(ids)
        logits = output[0] if isinstance(output, tuple) else output
        if not isinstance(logits, Tensor) or logits.ndim not in (2, 3) or len(logits) != len(ids):
            got = f"shape {logits.shape}" if isinstance(logits, Tensor) else type(logits).__name__
            raise TypeError(
                f"generate: for ids of shape {ids.shape}, {type(self.model).__name__} gave {got}; "
                "it must give logits (batch, time, vocabulary)"
            )
        return logits[:, -1] if logits.ndim == 3 else logits


class Reader:
    """A model part of the way through a batch of texts.

    ``opening`` is what each result begins with: the prompt, or an encoder-decoder's start token.
    """

    def __init__(self, model: Any, ids: Tensor, is_token: Tensor | None, selects: bool) -> None:
        self._ids, self._is_token, self._rows = ids, is_token, len(ids)
        self._state: Any = None
        self._read_source = getattr(model, "read_source", None)
        needed = ["predict_next"]
        needed += ["select_rows"] if selects else []
        needed += ["read_padded"] if is_token is not None else []
        missing = [method for method in needed if not hasattr(model, method)]
        if missing and self._read_source:
            raise TypeError(
                f"generate: {type(model).__name__} has read_source, so it needs {missing[0]} too"
            )
        self._model: Predictor = Rereader(model) if missing else model
        self.opening = ids
        if self._read_source:
            self.opening = ids.new_full((len(ids), 1), model.decoder_start_token_id)

    def begin(self) -> Tensor:
        """The logits (B, V) of the first new token."""
        if self._read_source:
            self._state = self._read_source(self._ids)
        if self._is_token is None:
            logits, self._state = self._model.predict_next(self.opening, self._state)
        else:  # the padding's own id need not be in the vocabulary
            ids = self.opening.masked_fill(~self._is_token, 0)
            logits, self._state = self._model.read_padded(ids, self._is_token)
        return logits

    def advance(self, rows: list[int], tokens: Tensor) -> Tensor:
        """Go on with these rows, add ``tokens`` (rows, 1) to them, and give the next logits."""
        if rows != list(range(self._rows)):
            self._state, self._rows = self._model.select_rows(self._state, rows), len(rows)
        logits, self._state = self._model.predict_next(tokens, self._state)
        return logits
