"""Recurrent layers: a state h that is carried from each step of a sequence to the next.

``RNNBase`` gives the shapes, and stacks the layers and directions.
"""

from collections.abc import Sequence
from typing import Any, Unpack

from pyneuro.autograd import Tensor, ops
from pyneuro.nn.checks import check_choice
from pyneuro.nn.layer import Placement
from pyneuro.nn.recurrent_base import RNNBase, state_pair
from pyneuro.nn.utils.rnn import PackedSequence


class RNN(RNNBase):
    """h_t = f(W_ih x_t + b_ih + W_hh h_{t−1} + b_hh), where f is "tanh" or "relu".

    ``output, h_n = rnn(input, h_0)``, with the shapes given in ``RNNBase``.
    """

    _gates = 1

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        nonlinearity: str = "tanh",
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        **placement: Unpack[Placement],
    ) -> None:
        check_choice("RNN", "nonlinearity", nonlinearity, ("tanh", "relu"))
        sizes = input_size, hidden_size, num_layers
        super().__init__(*sizes, bias, batch_first, dropout, bidirectional, **placement)
        self.nonlinearity = nonlinearity

    def _scan(self, tensors: list[Any], reverse: bool, ended: Tensor | None) -> Sequence[Tensor]:
        x, h, w_ih, w_hh, b_ih, b_hh = tensors
        return ops.rnn_layer(x, h, w_ih, w_hh, b_ih, b_hh, reverse, self.nonlinearity, ended)

    def forward[Steps: (Tensor, PackedSequence)](
        self, input: Steps, hx: Tensor | None = None
    ) -> tuple[Steps, Tensor]:
        output, (h_n,) = self._run(input, [hx])
        return output, h_n


class GRU(RNNBase):
    """Gates choose how much of the old state to read, and how much to keep.

        r = σ(W_ir x + b_ir + W_hr h + b_hr)           reset
        z = σ(W_iz x + b_iz + W_hz h + b_hz)           update
        n = tanh(W_in x + b_in + r ⊙ (W_hn h + b_hn))  candidate
        h′ = (1 − z) ⊙ n + z ⊙ h

    Each weight stacks its rows in the order r, z, n.
    ``output, h_n = gru(input, h_0)``, with the shapes given in ``RNNBase``.
    """

    _gates = 3

    def _scan(self, tensors: list[Any], reverse: bool, ended: Tensor | None) -> Sequence[Tensor]:
        x, h, w_ih, w_hh, b_ih, b_hh = tensors
        # A GRU's state cannot grow past 1 or its start, so ended rows may simply run on.
        return ops.gru_layer(x, h, w_ih, w_hh, b_ih, b_hh, reverse)

    def forward[Steps: (Tensor, PackedSequence)](
        self, input: Steps, hx: Tensor | None = None
    ) -> tuple[Steps, Tensor]:
        output, (h_n,) = self._run(input, [hx])
        return output, h_n


class LSTM(RNNBase):
    """A second state, the cell c, is only scaled and added to, so gradients last through it.

        i, f, o = σ(W_i· x + b_i· + W_h· h + b_h·)  input, forget and output gates
        g = tanh(W_ig x + b_ig + W_hg h + b_hg)     candidate
        c′ = f ⊙ c + i ⊙ g
        h′ = o ⊙ tanh(c′)

    Each weight stacks its rows in the order i, f, g, o.
    ``output, (h_n, c_n) = lstm(input, (h_0, c_0))``, with the shapes given in ``RNNBase``.
    """

    _gates = 4

    def _scan(self, tensors: list[Any], reverse: bool, ended: Tensor | None) -> Sequence[Tensor]:
        x, h, c, w_ih, w_hh, b_ih, b_hh = tensors
        return ops.lstm_layer(x, h, c, w_ih, w_hh, b_ih, b_hh, reverse, ended)

    def forward[Steps: (Tensor, PackedSequence)](
        self, input: Steps, hx: tuple[Tensor, Tensor] | None = None
    ) -> tuple[Steps, tuple[Tensor, Tensor]]:
        output, (h_n, c_n) = self._run(input, state_pair("LSTM", hx))
        return output, (h_n, c_n)
