"""One entry of a result that is NaN or infinite: the inputs that it came from, put into words."""

from typing import Any

import numpy as np

from pyneuro.autograd.graph import Node
from pyneuro.autograd.inspection import KernelCall
from pyneuro.autograd.origins import Origin
from pyneuro.backends import Array, Binary, Unary

type Position = tuple[int, ...]

_ENTRY_BY_ENTRY = (
    *("copy", "unary", "binary", "where", "clamp"),
    *("activation", "activation_backward", "dropout"),
)
_ROW_BY_ROW = ("softmax", "log_softmax", "cross_entropy", "layer_norm", "rms_norm", "cumsum")
_OPTIMISER = ("sgd_step", "adam_step", "clip_norm")
_SYMBOLS = {Binary.ADD: "+", Binary.SUB: "-", Binary.MUL: "*", Binary.DIV: "/", Binary.POW: "**"}
_MOST_SHOWN = 8


class AnomalyError(RuntimeError):
    """``detect_anomaly`` met a NaN."""

    origin: Origin
    """The operation and the user's line. For a backward pass, the forward ones."""
    phase: str
    """Which it was in: "forward", "backward" or "optimiser"."""
    inputs: dict[str, Any]
    """The inputs on which the offending entry depends, as numbers or NumPy arrays."""
    from_data: bool
    """Whether the NaN was in an input already."""


def first_position(mask: Array) -> Position | None:
    """Where the first true entry is."""
    return tuple(map(int, np.unravel_index(mask.argmax(), mask.shape))) if mask.any() else None


class Offence:
    """Entry ``position`` of a kernel's output ``name``, with the inputs that bear on it."""

    def __init__(
        self, call: KernelCall, inputs: dict[str, Array], name: str, out: Array, position: Position
    ) -> None:
        self.call = call
        self.value = float(out[position])
        self.entry = f"entry {list(position)} of a result of shape {out.shape}" if position else ""
        self.inputs = _bearing_on(call, inputs, name, out.shape, position)

    def infinite_inputs(self) -> list[str]:
        """The input arrays that have an infinity where it matters. A mask's are tried last."""
        arrays = self.call.arrays("read")
        names = [name for name, x in self.inputs.items() if name in arrays and np.isinf(x).any()]
        return sorted(names, key=lambda name: name == "mask")

    def as_source(self, origin: Origin, node: Node | None) -> str:
        """How this infinity came about, in case it later leads to a NaN."""
        during = "the backward pass of " if node else ""
        sum_ = f"\n  where {formula} = {self.value}" if (formula := self._formula()) else ""
        return f"{during}{origin}{sum_}"

    def as_error(self, origin: Origin, node: Node | None, infinity: str | None) -> AnomalyError:
        """The error for a NaN. ``infinity`` is where one among its inputs came from."""
        carriers = [name for name, x in self.inputs.items() if np.isnan(x).any()]
        if self.call.name in _OPTIMISER:
            phase, subject = "optimiser", f"The optimiser's {origin.operation}"
        elif node is not None:
            phase, subject = "backward", f"The backward pass of {origin.operation} ({node.name()})"
        elif origin.operation in ("backward", "grad"):
            phase, subject = "backward", "Adding up gradients in the backward pass"
        else:
            phase, subject = "forward", origin.operation or self.call.name

        lines = [f"{subject} {'was given' if carriers else 'made'} a NaN (not a number)."]
        if origin.file:
            called = "Its forward pass was" if node else "It was called"
            lines += [f"{called} at {origin.file}, line {origin.line}:", f"  {origin.code}"]
        elif node is not None:
            lines.append("To see its line, run the forward pass under detect_anomaly as well.")
        lines.append(f"The inputs of {self.entry or 'the result'}:")
        if formula := self._formula():
            lines.append(f"  {formula} = nan")
        else:
            lines += [f"  {name} = {_show(x)}" for name, x in self.inputs.items()]
        if infinity is not None and not carriers:
            lines.append(f"The infinity came from {infinity}")
        lines.append(_ALREADY_THERE if carriers else self._advice(phase, origin.operation))

        error = AnomalyError("\n".join(line for line in lines if line.strip()))
        error.origin, error.phase, error.from_data = origin, phase, bool(carriers)
        error.inputs = {name: x.copy() if x.ndim else x.item() for name, x in self.inputs.items()}
        return error

    def _formula(self) -> str | None:
        op = self.call.args.get("op", self.call.args.get("kind"))
        if op is None or self.call.name not in ("unary", "binary", "activation"):
            return None
        operands = [_show(x) for x in self.inputs.values()]
        if isinstance(op, Binary) and op in _SYMBOLS:
            return f" {_SYMBOLS[op]} ".join(f"({x})" if x[0] == "-" else x for x in operands)
        return f"{op.name.lower()}({', '.join(operands)})"

    def _advice(self, phase: str, operation: str) -> str:
        op = self.call.args.get("op")
        if phase == "backward" and operation in ("sqrt", "rsqrt", "pow", "log", "log2", "log10"):
            return (
                f"The slope of {operation} can be infinite at 0, and 0 * inf has no value. "
                "Keep its input away from 0, as in (x + 1e-8), even where a mask hides the result."
            )
        if any(np.isinf(x).any() for x in self.inputs.values()):
            return (
                "inf - inf, 0 * inf and inf / inf have no value, so prevent the infinity. If the "
                "numbers grow from step to step, lower the learning rate or clip the gradients."
            )
        if op is Unary.LOG or op is Unary.LOG1P or op is Unary.SQRT or op is Binary.POW:
            return (
                "A negative number has no logarithm, square root or other fractional power. Find "
                "out why it is negative, or keep it positive with .clamp(min=1e-8)."
            )
        if op is Binary.DIV:
            return "0 / 0 has no value. Add a small number, such as 1e-8, to what you divide by."
        return (
            "A number overflowed on the way, or 0 was divided by 0. Lower the learning rate, "
            "scale the data to about ±1, and keep any eps above 0."
        )


_ALREADY_THERE = (
    "No operation made it while detection was on: it came with your data or weights, or from an "
    "empty() that was never filled. Look for missing values with x.isnan().any()."
)


def _bearing_on(
    call: KernelCall, inputs: dict[str, Array], out: str, shape: Position, at: Position
) -> dict[str, Array]:
    """The parts of the inputs from which one entry was computed, or all where that is unclear."""
    name = call.name
    entry: Any = (*at, ...)  # with the ..., NumPy gives an array and not a scalar
    if name in _ENTRY_BY_ENTRY:
        operands = {
            key: inputs.get(key, arg)
            for key, arg in call.args.items()
            if key != "key" and (key in inputs or type(arg) in (int, float))
        }
        return {key: np.broadcast_to(x, shape)[entry] for key, x in operands.items()}
    if name in ("sgd_step", "adam_step"):
        which = out[out.index("[") :]
        own = {key: x for key, x in inputs.items() if key.endswith(which) and x.shape == shape}
        return {key: x[entry] for key, x in own.items()} | {"settings": inputs["settings"]}
    if name == "clip_norm":
        return {key: x for key, x in inputs.items() if key == out or not np.isfinite(x).all()}
    if name == "reduce":
        return {"x": inputs["x"][at[0], :, at[1]]}
    if name == "matmul":
        a, b = (np.broadcast_to(x, shape[:-2] + x.shape[-2:])[at[:-2]] for x in inputs.values())
        return {"a": a[at[-2]], "b": b[:, at[-1]]}
    if name == "linear":
        return {key: x[at[0] if key == "x" else at[1], ...] for key, x in inputs.items()}
    if name == "attention":
        inputs.pop("key", None)
        return {key: x[at[:2] if key in ("k", "v") else at[:3]] for key, x in inputs.items()}
    if name.removesuffix("_backward") in _ROW_BY_ROW and out in ("out", "losses", "grad_x"):
        return {key: x if key in ("weight", "bias") else x[at[0], ...] for key, x in inputs.items()}
    return inputs


def _show(x: Array) -> str:
    """A few numbers in full. Of many: the shape, the range, and the first that is not finite."""
    if x.ndim == 0:
        return f"{x.item():.6g}"
    if x.ndim == 1 and x.size <= _MOST_SHOWN:
        return f"[{', '.join(f'{value:.6g}' for value in x.tolist())}]"
    finite = x[np.isfinite(x)]
    text = f"{x.size} numbers of shape {x.shape}"
    if finite.size:
        text += f", from {finite.min():.4g} to {finite.max():.4g}"
    odd = first_position(np.isnan(x)) or first_position(np.isinf(x))
    return text if odd is None else f"{text}, with {x[odd]} at {list(odd)}"
