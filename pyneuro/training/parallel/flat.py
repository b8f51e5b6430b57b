"""All of a model's gradients in one vector, so that one message carries them."""

from collections.abc import Sequence

from pyneuro.autograd import Tensor
from pyneuro.autograd.factories import tensor, zeros
from pyneuro.training.parallel.job import Job


class FlatGradients:
    """Each parameter has a slot: a view of the vector, in the parameter's shape."""

    def __init__(self, parameters: Sequence[Tensor]) -> None:
        kinds = {f"{p.dtype} on {p.backend}" for p in parameters}
        if len(kinds) != 1:
            raise ValueError(
                "DataParallel: expected parameters to train, all of one dtype and backend, "
                f"but got {' and '.join(sorted(kinds)) or 'none'}"
            )
        self._parameters, self._layout = parameters, _layout(parameters)
        sizes, first = [p.numel() for p in parameters], parameters[0]
        self._vector = zeros(sum(sizes), dtype=first.dtype, backend=first.backend)
        pieces = zip(self._vector.split(sizes), parameters, strict=True)
        self._slots = [piece.view(p.shape).detach() for piece, p in pieces]

    def serves(self, parameters: Sequence[Tensor]) -> bool:
        """Whether the slots were laid out for just these parameters, as they now are."""
        return self._layout == _layout(parameters)

    def pack(self) -> list[bool]:
        """Move the gradients into the slots, and say which parameters had one."""
        exist = [p.grad is not None for p in self._parameters]
        for p, slot in zip(self._parameters, self._slots, strict=True):
            if p.grad is None:
                slot.zero_()
            else:
                slot.copy_(p.grad)
            p.grad = None
        return exist

    def add_up(self, job: Job, fraction: float) -> None:
        """Replace the vector by Σ_r fraction_r · vector_r over the ranks."""
        values = self._vector.mul_(fraction).numpy()
        job.add_up(values)
        if self._vector.is_cuda:  # where .numpy() is a copy
            self._vector.copy_(tensor(values, backend=self._vector.backend))

    def unpack(self, exist: Sequence[bool]) -> None:
        """Make the slots the gradients. A parameter that no rank used has none, and no decay."""
        for p, slot, exists in zip(self._parameters, self._slots, exist, strict=True):
            p.grad = slot if exists else None


def _layout(parameters: Sequence[Tensor]) -> list[object]:
    return [(id(p), p.shape, p.dtype, p.backend) for p in parameters]
