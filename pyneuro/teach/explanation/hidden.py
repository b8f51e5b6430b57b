"""Quantities that the fast kernels use but never store, worked out again when they are wanted."""

import numpy as np

from pyneuro.backends import Array, Kernels, available_backends, find_backend
from pyneuro.backends.contract import get_access_modes
from pyneuro.backends.python import attention
from pyneuro.teach.exercises.rebinding import Definitions
from pyneuro.teach.explanation.labels import Buffer
from pyneuro.teach.explanation.layout import Layout
from pyneuro.teach.explanation.values import Value
lazy from pyneuro.teach.explanation.steps import Step

CARRIED = ("grad_state", "grad_cell")
_SLOW_IN_PYTHON = 2_000_000  # multiplications


def attention_weights(step: Step, example: int) -> Array:
    """The weights (heads, queries, keys) for one example."""
    if not step.kernel.startswith("attention"):
        raise ValueError(f"attention_weights needs an attention step, but this is {step.kernel}")
    q, k = step.inputs["q"].array, step.inputs["k"].array
    if not -len(q) <= example < len(q):
        raise IndexError(f"attention_weights: there is no example {example} in a batch of {len(q)}")
    if q[example].size * k.shape[2] > _SLOW_IN_PYTHON and (fast := _fast_kernels(step)):
        return _weights_by_kernel(fast, step, example % len(q))
    weights = np.zeros((*q.shape[1:3], k.shape[2]))
    masks = step.inputs["mask"].array[example] if "mask" in step.inputs else np.zeros_like(weights)
    definition = Definitions(step.replacements).copy_of(attention.attention_weights)
    for head in range(len(weights) if weights.size else 0):
        queries, keys, mask = (x[head].tolist() for x in (q[example], k[example], masks))
        weights[head] = definition(
            queries, keys, mask, step.settings["diagonal"], step.settings["scale"]
        )
    return weights


def _weights_by_kernel(kernels: Kernels, step: Step, example: int) -> Array:
    """Attention gives A V, so with the identity matrix for V it gives the weights A themselves."""
    one = {name: x.array[example : example + 1] for name, x in step.inputs.items() if name != "key"}
    q, k = (np.ascontiguousarray(one[name]) for name in "qk")
    keys = k.shape[2]
    identity = np.broadcast_to(np.eye(keys, dtype=q.dtype), (*k.shape[:3], keys))
    weights, memo = (np.empty((*q.shape[:3], width), q.dtype) for width in (keys, 2))
    diagonal, scale = step.settings["diagonal"], step.settings["scale"]
    kernels.attention(q, k, identity, one.get("mask"), diagonal, scale, 0.0, None, weights, memo)
    return weights.reshape(weights.shape[1:])


def _fast_kernels(step: Step) -> Kernels | None:
    """Compiled kernels for NumPy's arrays, unless a student's function has to be used."""
    if step.replacements or "cython" not in available_backends():
        return None
    return find_backend("cython").kernels


def carried_gradients(step: Step) -> dict[str, Value]:
    """Run a backward scan again, one step in time a call, and keep what each hands on.

    Plain Python would take seconds to get back through a real sequence, so the fast kernel does
    it. ``why`` then checks any one of these steps against the definition.
    """
    if not step.kernel.endswith("_scan_backward"):
        raise ValueError(f"only a backward scan carries gradients, but this is {step.kernel}")
    kernel = getattr(_fast_kernels(step) or find_backend("python").kernels, step.kernel)
    kernel = Definitions(step.replacements).copy_of(kernel)
    steps = len(step.inputs["grad"].array)
    arrays = {name: value.array.copy() for name, value in (step.outputs | step.inputs).items()}
    histories = {
        name: np.stack([arrays[name]] * (steps + 1)) for name in CARRIED if name in step.inputs
    }
    for t in reversed(range(steps)):
        # States and cells have one more row than there are steps.
        now = {n: x[t : t + 1 + len(x) - steps] if x.ndim == 3 else x for n, x in arrays.items()}
        kernel(*((step.settings | now)[name] for name in get_access_modes(step.kernel)))
        for name, history in histories.items():
            history[t] = arrays[name]
    return {name: _as_value(name, history) for name, history in histories.items()}


def _as_value(name: str, array: Array) -> Value:
    array.flags.writeable = False
    strides = tuple(stride // array.itemsize for stride in array.strides)
    return Value(Buffer(), Layout(0, array.shape, strides), 0, None, name, array)
