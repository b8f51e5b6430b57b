"""What the recurrent layers share: their weights, their shapes, and a scan for each direction."""

import warnings
from collections.abc import Sequence
from typing import Any, ClassVar, Unpack

from pyneuro.autograd import Tensor, ops
from pyneuro.autograd.checks import backend_of, check_probability
from pyneuro.autograd.factories import zeros
from pyneuro.nn.checks import check_choice, check_sizes
from pyneuro.nn.layer import Layer, Placement, draw_weights, new_parameter
from pyneuro.nn.packed import PackedScanner
from pyneuro.nn.utils.rnn import PackedSequence

_WEIGHTS = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
_DEFAULTS = {
    "num_layers": 1,
    "bias": True,
    "batch_first": False,
    "dropout": 0,
    "bidirectional": False,
}


class RNNBase(Layer):
    """Stacks layers and directions. A subclass says how one of them scans a sequence.

    With T steps, B rows, L layers and D directions (2 if ``bidirectional``):

        input     (T, B, input_size), or (B, T, input_size) with ``batch_first``
        output    (T, B, D · hidden_size), likewise: the last layer's state at every step
        h_0, h_n  (L · D, B, hidden_size): each layer's first and last state; h_0 defaults to zeros

    One sequence on its own may leave out the B axis everywhere. Rows of unequal length go in as a
    ``PackedSequence`` and come out as one; each row's states are then those of that row run alone.
    """

    _gates: ClassVar[int]
    # The first layer's parameters, named here for editors and type checkers.
    weight_ih_l0: Tensor
    weight_hh_l0: Tensor
    bias_ih_l0: Tensor
    bias_hh_l0: Tensor

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        **placement: Unpack[Placement],
    ) -> None:
        super().__init__(**placement)
        name = type(self).__name__
        check_sizes(name, 1, input_size=input_size, hidden_size=hidden_size, num_layers=num_layers)
        check_probability(name, "dropout", dropout)
        check_choice(name, "bias", bias, (False, True))
        check_choice(name, "batch_first", batch_first, (False, True))
        if dropout and num_layers == 1:
            warnings.warn(
                f"{name}: dropout acts between layers, so with num_layers=1 it does nothing",
                stacklevel=2,
            )
        self.input_size = input_size
        self.hidden_size = hidden_size
        self.num_layers = num_layers
        self.bias = bias
        self.batch_first = batch_first
        self.dropout = float(dropout)
        self.bidirectional = bidirectional

        rows = self._gates * hidden_size
        for layer in range(num_layers):
            width = input_size if layer == 0 else len(self._directions()) * hidden_size
            shapes = [(rows, width), (rows, hidden_size), (rows,), (rows,)]
            for reverse in self._directions():
                for key, shape in zip(_names(layer, reverse), shapes, strict=True):
                    if bias or key.startswith("weight"):
                        self.register_parameter(key, new_parameter(*shape, **placement))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw everything from U(−1/√hidden_size, 1/√hidden_size)."""
        draw_weights(self.parameters(), self.hidden_size)

    @property
    def _flat_weights_names(self) -> list[str]:
        """The parameters' names, under the private name by which textbooks initialise them."""
        return list(self._parameters)

    def flatten_parameters(self) -> None:
        """A speed hint in PyTorch's scripts. The scans take the weights where they lie."""

    def _directions(self) -> tuple[bool, ...]:
        """For each direction, whether it reads the sequence from its end."""
        return (False, True) if self.bidirectional else (False,)

    def _scan(self, tensors: list[Any], reverse: bool, ended: Tensor | None) -> Sequence[Tensor]:
        """One layer in one direction: the outputs (T, B, H), then each final state (B, H).

        ``tensors`` are x, each starting state, W_ih, W_hh, b_ih and b_hh.
        """
        raise NotImplementedError

    def _run[Steps: (Tensor, PackedSequence)](
        self, input: Steps, states: Sequence[Tensor | None]
    ) -> tuple[Steps, list[Tensor]]:
        """``states`` is [h_0], or [h_0, c_0] for an LSTM."""
        if isinstance(input, PackedSequence):
            return self._run_packed(input, states)
        x = self._time_first(input)  # (T, B, input_size)
        batched = input.ndim == 3
        starts = [self._start(state, x, x.shape[1], batched) for state in states]
        x, ends = self._stack(x, starts, None)
        if not batched:
            return x.squeeze(1), [end.squeeze(1) for end in ends]
        return x.transpose(0, 1) if self.batch_first else x, ends

    def _run_packed(
        self, input: PackedSequence, states: Sequence[Tensor | None]
    ) -> tuple[PackedSequence, list[Tensor]]:
        x = input.data  # (tokens, input_size)
        if x.shape[1:] != (self.input_size,):
            raise RuntimeError(
                f"{type(self).__name__}: expected packed data of shape (tokens, "
                f"{self.input_size}), but got {x.shape}"
            )
        scanner = PackedScanner(input)
        starts = [self._start(state, x, scanner.batch, True) for state in states]
        x, ends = self._stack(x, starts, scanner)
        return input._replace(data=x), ends

    def _stack(
        self, x: Tensor, starts: list[Sequence[Tensor]], scanner: PackedScanner | None
    ) -> tuple[Tensor, list[Tensor]]:
        """Every layer, in each direction."""
        finals: list[list[Tensor]] = []
        for layer in range(self.num_layers):
            if layer > 0 and self.training and self.dropout > 0:
                # With the batch first, processes that share a batch draw the masks that one would.
                x = ops.dropout(x.transpose(0, -2), self.dropout).transpose(0, -2)
            outputs = []
            for reverse in self._directions():
                start = [state[len(finals)] for state in starts]
                weights = [getattr(self, key, None) for key in _names(layer, reverse)]
                if scanner is None:
                    output, *final = self._scan([x, *start, *weights], reverse, None)
                else:
                    output, *final = scanner.run(self._scan, x, start, weights, reverse)
                outputs.append(output)
                finals.append(final)
            x = outputs[0] if len(outputs) == 1 else ops.cat(outputs, dim=-1)
        return x, [_stacked(rows) for rows in zip(*finals, strict=True)]

    def _time_first(self, input: Tensor) -> Tensor:
        name = type(self).__name__
        backend_of(name, input)
        if input.ndim not in (2, 3) or input.shape[-1] != self.input_size:
            axes = "batch, time" if self.batch_first else "time, batch"
            raise RuntimeError(
                f"{name}: expected an input of shape ({axes}, {self.input_size}) or "
                f"(time, {self.input_size}), but got {input.shape}"
            )
        if input.ndim == 2:
            x = input.unsqueeze(1)
        else:
            x = input.transpose(0, 1) if self.batch_first else input
        if x.shape[0] == 0:
            raise RuntimeError(f"{name}: the input {input.shape} has no time steps")
        return x

    def _start(
        self, state: Tensor | None, x: Tensor, batch: int, batched: bool
    ) -> Sequence[Tensor]:
        """A starting state, as one (B, H) tensor for each layer and direction."""
        scans = self.num_layers * len(self._directions())
        if state is None:
            return [zeros(batch, self.hidden_size, dtype=x.dtype, device=x.device)] * scans
        expected = (scans, batch, self.hidden_size) if batched else (scans, self.hidden_size)
        if not isinstance(state, Tensor) or state.shape != expected:
            got = state.shape if isinstance(state, Tensor) else type(state).__name__
            raise RuntimeError(
                f"{type(self).__name__}: expected a starting state of shape {expected}, "
                f"but got {got}"
            )
        return (state if batched else state.unsqueeze(1)).unbind(0)

    def extra_repr(self) -> str:
        settings = {key: getattr(self, key) for key in _DEFAULTS}
        changed = [f"{key}={value}" for key, value in settings.items() if value != _DEFAULTS[key]]
        return ", ".join([f"{self.input_size}, {self.hidden_size}", *changed])


def _names(layer: int, reverse: bool) -> list[str]:
    return [f"{weight}_l{layer}{'_reverse' if reverse else ''}" for weight in _WEIGHTS]


def state_pair(caller: str, hx: tuple[Tensor, Tensor] | None) -> Sequence[Tensor | None]:
    """An LSTM's h_0 and c_0, or None for each."""
    if hx is not None and not (isinstance(hx, tuple | list) and len(hx) == 2):
        raise TypeError(
            f"{caller}: the starting state is a pair (h_0, c_0), but got a {type(hx).__name__}"
        )
    return hx or (None, None)


def _stacked(rows: Sequence[Tensor]) -> Tensor:
    """``stack``, without its copy when there is only one row."""
    return rows[0].unsqueeze(0) if len(rows) == 1 else ops.stack(rows)
