"""The multilayer perceptron: linear layers, with a bend between each and the next."""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise

from pyneuro.autograd import Tensor
from pyneuro.nn import Dropout, Linear, Module, ReLU, Sequential


class MLP(Module):
    """h ← f(W h + b) for each of the ``hidden`` widths, then a last W h + b.

    It takes rows (N, features) to (N, outputs), which are logits or predicted numbers.
    """

    def __init__(
        self,
        features: int,
        hidden: Sequence[int],
        outputs: int,
        *,
        activation: Callable[[], Module] = ReLU,
        dropout: float = 0.0,
        backend: str | None = None,
    ) -> None:
        super().__init__()
        if not isinstance(hidden, Iterable):
            raise TypeError(f"MLP: hidden is {hidden!r}; give a list of widths, such as [64, 64]")
        widths = [features, *hidden]
        self.hidden = Sequential()
        for before, after in pairwise(widths):
            self.hidden.extend([Linear(before, after, backend=backend), activation()])
            if dropout:
                self.hidden.append(Dropout(dropout))
        self.head = Linear(widths[-1], outputs, backend=backend)

    def forward(self, x: Tensor) -> Tensor:
        outputs: Tensor = self.head(self.hidden(x))
        return outputs
