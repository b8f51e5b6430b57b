"""The sizes of gradients, by parameter and by time step."""

import numpy as np

from pyneuro.autograd.inspection import KernelCall
from pyneuro.backends import Array


def norms(x: Array) -> Array:
    """‖x[i]‖ for each i. Scaling by the largest entry keeps the squares from leaving float64."""
    rows = np.abs(x.reshape(len(x), x[:1].size), dtype=np.float64)
    peaks = rows.max(axis=1, initial=0)
    scales = np.where((peaks > 0) & (peaks < np.inf), peaks, 1)
    with np.errstate(over="ignore"):
        result: Array = scales * np.linalg.norm(rows / scales[:, None], axis=1)
    return result


def state_gradients(call: KernelCall, last: Array) -> Array:
    """∂L/∂h_t (T, B, H) of a backward scan that has just run, in the order of the forward scan.

    The kernel keeps only the gradient of the first state. The others are what the output at t
    sends, plus what step t + 1 sends back through W_hh. ``last`` stands in for that at the end.
    """
    recalled = "grad_hidden" if "grad_hidden" in call.args else "grad_inputs"
    grad, weight, grad_recalled = (
        call.values(call.args[name]).astype(np.float64) for name in ("grad", "weight", recalled)
    )
    with np.errstate(all="ignore"):  # an exploding gradient is a finding, not an error
        grad[-1] += last
        grad[:-1] += grad_recalled[1:] @ weight
        if call.name == "gru_scan_backward":  # it also keeps the share z of h as it is
            _, update, _ = np.split(call.values(call.args["gates"]), 3, axis=2)
            for t in reversed(range(len(grad) - 1)):
                grad[t] += update[t + 1] * grad[t + 1]
    return grad


class Average:
    """The root mean square of some norms over several backward passes."""

    def __init__(self) -> None:
        self._root_sum: Array = np.zeros(())
        self._passes = 0

    def add(self, values: Array) -> None:
        self._root_sum = np.hypot(self._root_sum, values)
        self._passes += 1

    @property
    def values(self) -> list[float]:
        return [float(total) / self._passes**0.5 for total in self._root_sum.flat]
