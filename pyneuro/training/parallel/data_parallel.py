"""Each rank finds the gradient of its own rows, and all step by the average.

A batch's loss is a mean. If rank r's loss L_r is the mean of w_r of its terms, then

    L = Σ_r w_r L_r / Σ_r w_r,    and so    ∂L/∂θ = Σ_r w_r ∂L_r/∂θ / Σ_r w_r.
"""

import math

import numpy as np

from pyneuro.autograd import Tensor
from pyneuro.autograd.factories import tensor
from pyneuro.autograd.generator import default_generator
from pyneuro.nn import Module, Parameter
from pyneuro.training.parallel.flat import FlatGradients
from pyneuro.training.parallel.job import join


class DataParallel:
    """Keeps a model the same on every rank of an ``mpiexec`` job, starting from rank 0's weights.

    In each step, pass the batch through ``share``, and call ``average_gradients`` between
    ``backward`` and the optimiser's step. Without ``mpiexec`` there is one rank, and these calls
    change nothing.
    """

    def __init__(self, model: Module) -> None:
        self.model = model
        self._job = join()
        self.rank = self._job.rank
        """This process's number, from 0. Let rank 0 alone print and save."""
        self.size = self._job.size
        """How many processes there are."""
        self._rows = 1  # that this rank had of the last batch
        if self.size > 1:
            state = model.state_dict(keep_vars=True)
            self._job.require_same({name: (tuple(x.shape), x.dtype) for name, x in state.items()})
            self._follow_rank_0(list(state.values()))
            self._gradients = FlatGradients(self._trained())
            self._has_buffers = bool(self._buffers())
            default_generator.place_in_batch = self.rank, 1

    def share(self, *batch: Tensor) -> tuple[Tensor, ...]:
        """This rank's rows of a batch that every rank holds, cut along the first axis."""
        lengths = {len(part) for part in batch}
        if len(lengths) != 1 or 0 in lengths:
            shapes = [tuple(part.shape) for part in batch]
            raise ValueError(f"share: expected tensors with the same rows, 1 or more; got {shapes}")
        (rows,) = lengths
        first, stop = (rows * rank // self.size for rank in (self.rank, self.rank + 1))
        self._rows = stop - first
        # With fewer rows than ranks, one that gets none still takes a step, which counts for 0.
        count = max(self._rows, 1)
        default_generator.place_in_batch = first, count
        return tuple(part[first : first + count] for part in batch)

    def average_gradients(self, loss: Tensor, terms: float | None = None) -> float:
        """Give every rank the gradients of the whole batch, and return the whole batch's loss.

        ``terms`` is how many terms this rank's loss is the mean of, such as its tokens that are
        not padding. By default the ranks count by their rows from ``share``, or else equally.
        """
        return self.average_packed(loss.item(), self.pack_gradients(), terms)

    def pack_gradients(self) -> list[bool]:
        """The half of ``average_gradients`` that can be captured. Says which gradients exist."""
        if self.size == 1:
            return []
        if not self._gradients.serves(trained := self._trained()):  # some were frozen or moved
            self._gradients = FlatGradients(trained)
        return self._gradients.pack()

    def average_packed(self, loss: float, exist: list[bool], terms: float | None) -> float:
        """The other half."""
        if terms is not None and not 0 <= terms < math.inf:
            raise ValueError(f"average_gradients: terms must be 0 or more, got {terms}")
        if self.size == 1:
            return loss
        weight = float(self._rows if terms is None or self._rows == 0 else terms)
        losses, weights, each_exist = zip(*self._job.gather((loss, weight, exist)), strict=True)
        if len({len(flags) for flags in each_exist}) > 1:
            raise ValueError("DataParallel: every rank must freeze the same parameters")
        total = sum(weights) or 1.0
        self._gradients.add_up(self._job, weight / total)
        self._gradients.unpack([any(flags) for flags in zip(*each_exist, strict=True)])
        if self._has_buffers:  # such as batch norm's running mean, which learns with no gradient
            self._follow_rank_0(self._buffers())
        return float(np.dot(losses, weights) / total)

    def _trained(self) -> list[Tensor]:
        return [p for p in self.model.parameters() if p.requires_grad]

    def _buffers(self) -> list[Tensor]:
        state = self.model.state_dict(keep_vars=True)
        return [x for x in state.values() if not isinstance(x, Parameter)]

    def _follow_rank_0(self, tensors: list[Tensor]) -> None:
        arrays = [np.array(x.detach().numpy(), order="C") for x in tensors]
        self._job.follow_rank_0(arrays)
        if self.rank > 0:
            for x, values in zip(tensors, arrays, strict=True):
                x.detach().copy_(tensor(values, dtype=x.dtype, backend=x.backend))
