"""One step of a recurrent layer, for when the next input depends on the last output.

A cell is its layer's scan over a single step, so the equations are those in ``recurrent.py``.
The input is (B, input_size) and a state (B, hidden_size), zeros by default. One example on its own
may leave out the B axis.
"""

from collections.abc import Callable, Sequence
from typing import ClassVar, Unpack

from pyneuro.autograd import Tensor, ops
from pyneuro.autograd.checks import backend_of, check_shape
from pyneuro.nn.checks import check_choice, check_sizes
from pyneuro.nn.layer import Layer, Placement, draw_weights, new_parameter
from pyneuro.nn.parameter import Parameter
from pyneuro.nn.recurrent_base import state_pair


class _Cell(Layer):
    _gates: ClassVar[int]
    bias_ih: Parameter | None
    bias_hh: Parameter | None

    def __init__(
        self, input_size: int, hidden_size: int, bias: bool = True, **placement: Unpack[Placement]
    ) -> None:
        super().__init__(**placement)
        check_sizes(type(self).__name__, 1, input_size=input_size, hidden_size=hidden_size)
        self.input_size = input_size
        self.hidden_size = hidden_size
        self.bias = bias
        rows = self._gates * hidden_size
        self.weight_ih = new_parameter(rows, input_size, **placement)
        self.weight_hh = new_parameter(rows, hidden_size, **placement)
        for name in ("bias_ih", "bias_hh"):
            self.register_parameter(name, new_parameter(rows, **placement) if bias else None)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw everything from U(−1/√hidden_size, 1/√hidden_size)."""
        draw_weights(self.parameters(), self.hidden_size)

    def _step(
        self,
        scan: Callable[..., Sequence[Tensor]],
        input: Tensor,
        states: Sequence[Tensor | None],
        **options: str,
    ) -> list[Tensor]:
        name = type(self).__name__
        backend_of(name, input, *states)
        if input.ndim not in (1, 2) or input.shape[-1] != self.input_size:
            raise RuntimeError(
                f"{name}: expected an input of shape (batch, {self.input_size}) or "
                f"({self.input_size},), but got {input.shape}"
            )
        shape = (*input.shape[:-1], self.hidden_size)
        starts = [input.new_zeros(shape) if state is None else state for state in states]
        for start in starts:
            check_shape(name, "the state", start, shape)
        if input.ndim == 1:
            rows = [start.unsqueeze(0) for start in starts]
            return [end.squeeze(0) for end in self._step(scan, input.unsqueeze(0), rows, **options)]
        weights = self.weight_ih, self.weight_hh, self.bias_ih, self.bias_hh
        _, *ends = scan(input.unsqueeze(0), *starts, *weights, **options)
        return ends

    def extra_repr(self) -> str:
        return f"{self.input_size}, {self.hidden_size}{'' if self.bias else ', bias=False'}"


class RNNCell(_Cell):
    """One step of ``RNN``: ``h = cell(x, h)``."""

    _gates = 1

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        nonlinearity: str = "tanh",
        **placement: Unpack[Placement],
    ) -> None:
        check_choice("RNNCell", "nonlinearity", nonlinearity, ("tanh", "relu"))
        super().__init__(input_size, hidden_size, bias, **placement)
        self.nonlinearity = nonlinearity

    def forward(self, input: Tensor, hx: Tensor | None = None) -> Tensor:
        (h,) = self._step(ops.rnn_layer, input, [hx], nonlinearity=self.nonlinearity)
        return h

    def extra_repr(self) -> str:
        return super().extra_repr() + (", nonlinearity=relu" if self.nonlinearity == "relu" else "")


class GRUCell(_Cell):
    """One step of ``GRU``: ``h = cell(x, h)``."""

    _gates = 3

    def forward(self, input: Tensor, hx: Tensor | None = None) -> Tensor:
        (h,) = self._step(ops.gru_layer, input, [hx])
        return h


class LSTMCell(_Cell):
    """One step of ``LSTM``: ``h, c = cell(x, (h, c))``."""

    _gates = 4

    def forward(
        self, input: Tensor, hx: tuple[Tensor, Tensor] | None = None
    ) -> tuple[Tensor, Tensor]:
        h, c = self._step(ops.lstm_layer, input, state_pair("LSTMCell", hx))
        return h, c
