"""Measures how far rounding alone can move each entry of a program's results.

The leader runs the program again with a few units in the last place of noise on all that goes into
or comes out of a kernel that rounds. An entry that comes from a cancellation, or from the edge of
a jump, moves a long way; the others hardly move, and are allowed hardly any difference.
"""

from dataclasses import replace
from functools import cache

import numpy as np

from pyneuro.backends import Activation, Binary, Observer, Reduction, Unary, observing
from pyneuro.backends.contract import get_access_modes
from pyneuro.backends.observer import kernel_name
from tests.differential.differences import ULPS, distance
from tests.differential.trace import trace

MARGIN = 8
"""How many times the movement that was seen a difference may be."""
TRIALS = 16

_EXACT_KERNELS = {"where", "clamp", "gather", "embedding", "top_k", "arg_reduce", "search_sorted"}
_ROUNDING = {
    Unary: {"EXP", "EXPM1", "LOG", "LOG1P", "SQRT", "SIN", "COS", "ERF"},
    Binary: {"ADD", "SUB", "MUL", "DIV", "POW"},
    Reduction: {"SUM", "PROD"},
    Activation: {"SIGMOID", "TANH", "GELU", "GELU_TANH", "SILU"},
}


def _rounds(name, args):
    if type(args[0]) in _ROUNDING:
        return args[0].name in _ROUNDING[type(args[0])]
    if name == "copy":
        return args[1].dtype == np.float32 and getattr(args[0], "dtype", None) == np.float64
    if name == "scatter":
        return args[4]  # whether it adds
    return name not in _EXACT_KERNELS


def _cancelling(name, args):
    """The results that a kernel gets by cancellation, each with the size of the terms.

    Their rounding error is a share of that size, however little of it is left.
    """
    is_gelu = name.startswith("activation") and args[0] in (Activation.GELU, Activation.GELU_TANH)
    match name, args:
        case "activation", (_, z, out) if is_gelu:  # z (1 + erf z)
            return [(out, np.where(abs(z) < 40, z, 0))]
        case "activation_backward", (_, z, grad, out) if is_gelu:
            return [(out, np.where(abs(z) < 40, grad * (1 + z * z), 0))]
        case (("log_softmax" | "normal"), (_, out)):  # ln(1 + …); a cosine near its root
            return [(out, 1)]
        case (("cross_entropy" | "gru_scan"), (*_, out, _)):  # ln(1 + …); (1 − z) n
            return [(out, 1)]
        case "arange", (start, _, out):  # start + i · step
            return [(out, start)]
        case "lstm_scan", (*_, states, cells):  # f c + i g
            return [(states, 1), (cells, 1)]
        case "cross_entropy_backward", (*_, grad, out):  # p − 1
            return [(out, grad[:, None])]
        case "rms_norm_backward", (x, weight, eps, grad, out, _):  # 1 − x̂², for a lone large x
            root = np.sqrt(np.square(x, dtype=float).sum(1, keepdims=True) + eps)
            return [(out, grad * (1 if weight is None else weight) / root)]
    return []


def _is_float_array(x):
    return isinstance(x, np.ndarray) and x.dtype.kind == "f"


def _takes_noise(name, op, x, mark):
    if op is Binary.POW:  # an exponent must stay whole
        return False
    if isinstance(x, float):  # a backend may round an operand before it uses it
        return name == "binary"
    # a − a must stay 0, to keep the corners of the losses in view.
    return _is_float_array(x) and "written" not in mark and op is not Binary.SUB


class _Noise(Observer):
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.in_backward = False

    def on_backward(self, node, grads):
        self.in_backward = True

    def on_node(self, node, tensor):
        self.in_backward = False

    def shaken(self, x, dtype):
        noise = self.rng.uniform(-ULPS, ULPS, np.shape(x)) * np.finfo(dtype).eps
        return x * (1 + noise)

    def shaken_input(self, x, dtype):
        if isinstance(x, float):
            return float(self.shaken(x, dtype))
        return np.array(self.shaken(x, x.dtype), x.dtype, order="C")

    def _step_optimizer(self, kernel, params, grads, *args):
        """These kernels take lists of arrays, and update the parameters in place."""
        for param in params:
            param[...] = self.shaken(param, param.dtype)
        kernel(params, [self.shaken_input(grad, grad.dtype) for grad in grads], *args)

    def on_kernel(self, kernel, args):
        name = kernel_name(kernel)
        if name in ("sgd_step", "adam_step"):
            return self._step_optimizer(kernel, *args)
        floats = [x for x in args if _is_float_array(x)]
        if name == "copy" and self.in_backward and len({x.dtype for x in floats}) == 2:
            # Where float32 meets float64, either may be used to work a gradient out.
            return kernel(np.array(self.shaken(args[0], np.float32), float), args[1])
        if not floats or not _rounds(name, args):
            return kernel(*args)
        marks = get_access_modes(name).values()
        args = [
            self.shaken_input(x, floats[0].dtype) if _takes_noise(name, args[0], x, mark) else x
            for x, mark in zip(args, marks, strict=True)
        ]
        kernel(*args)
        for out, size in _cancelling(name, args):
            terms = np.broadcast_to(np.nan_to_num(size, posinf=0, neginf=0), out.shape)
            out += self.shaken(terms, out.dtype) - terms
        for x, mark in zip(args, marks, strict=True):
            if _is_float_array(x) and "written" in mark:
                x[...] = self.shaken(x, x.dtype)
        return None


class Trials:
    """Noisy runs of one program, each made when it is first needed."""

    def __init__(self, noisy_trace, states):
        self._noisy_trace = cache(noisy_trace)
        self._states = states

    def unexplained(self, difference):
        """Those of a difference's wrong entries that are further apart than noise moves them."""
        position, name, wrong = difference.position, difference.name, difference.wrong
        plain, gap = (
            self._states[position].values[name],
            distance(difference.ours, difference.theirs),
        )
        for trial in range(TRIALS):
            if not wrong.any():
                break
            for state in self._noisy_trace(trial)[position : position + 1]:
                noisy = state.values.get(name)
                if noisy is not None and noisy.shape == plain.shape:
                    wrong = wrong & (gap > MARGIN * distance(plain, noisy))
        return wrong


def with_noisy_kernels(leader, program, states):
    """The trials that measure how much rounding matters to the leader."""

    def noisy_trace(trial):
        with observing(_Noise(trial)):
            return trace(leader, program, states)

    return Trials(noisy_trace, states)


def with_noisy_operands(engine, program, led, states):
    """The same for an engine whose kernels are out of reach: the noise is on its variables."""

    def noisy_trace(trial):
        noise = _Noise(trial)

        def shaken(x):
            return noise.shaken_input(x, x.dtype) if _is_float_array(x) else x

        noisy = [replace(x, values={name: shaken(v) for name, v in x.values.items()}) for x in led]
        return trace(engine, program.with_values(shaken), noisy)

    return Trials(noisy_trace, states)
