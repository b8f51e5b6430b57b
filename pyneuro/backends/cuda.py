"""PyTorch's older switch for TF32, ``matmul.allow_tf32``. The GPU's backend is in ``cupy/``."""

from pyneuro.backends.base import Backend
from pyneuro.backends.observer import prevent_replay


class _Matmul:
    __slots__ = ()

    @property
    def allow_tf32(self) -> bool:
        """The same setting as ``set_float32_matmul_precision("high")``."""
        return Backend.matmul_precision != "highest"

    @allow_tf32.setter
    def allow_tf32(self, allowed: bool) -> None:
        prevent_replay("the step sets allow_tf32; set it before the call")
        Backend.matmul_precision = "high" if allowed else "highest"


matmul = _Matmul()
