"""The observer that takes a diagnosis's measurements from the kernel calls as they pass."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pyneuro.autograd import Tensor
from pyneuro.autograd.inspection import KernelCall, Labels, peek
from pyneuro.autograd.origins import operation_frame, running_node
from pyneuro.backends import Activation, Array, observing
from pyneuro.backends.observer import Relay, prevent_replay
from pyneuro.nn import Module
from pyneuro.nn.layer import Layer
from pyneuro.teach.diagnosis.findings import layer_label
from pyneuro.teach.diagnosis.norms import Average, norms, state_gradients
from pyneuro.teach.diagnosis.report import Diagnosis
from pyneuro.teach.diagnosis.units import Units

_SIGMOID, _TANH = Activation.SIGMOID, Activation.TANH
_CAN_GO_FLAT = (Activation.RELU, _SIGMOID, _TANH)
_GATES = {
    "lstm_scan": {
        "input gate": _SIGMOID,
        "forget gate": _SIGMOID,
        "candidate": _TANH,
        "output gate": _SIGMOID,
    },
    "gru_scan": {"reset gate": _SIGMOID, "update gate": _SIGMOID, "candidate": _TANH},
}


@contextmanager
def diagnose(model: Module) -> Iterator[Diagnosis]:
    """Watch the forward and backward passes in a ``with`` block, and then ``print(report)``.

    It reports dead ReLUs, saturated sigmoids and tanhs, and the size of the gradient by layer and
    by time step. The model's results are as they would have been.
    """
    if not isinstance(model, Module):
        raise TypeError(
            f"diagnose: expected a model (an nn.Module), but got a {type(model).__name__}; "
            "write `with pn.diagnose(model) as report:` around the forward and backward pass"
        )
    watcher = _Watcher(model)
    prevent_replay("diagnose must see every kernel call; enable it around the call instead")
    with ExitStack() as stack:
        stack.callback(watcher.end_pass)
        for name, parameter in model.named_parameters():
            if parameter.requires_grad:
                stack.callback(parameter.register_hook(partial(watcher.on_parameter, name)).remove)
        stack.enter_context(observing(watcher))
        yield watcher.report


class _Stretch(NamedTuple):
    """The steps that a backward pass has gone through so far, and the state before them."""

    start: Array
    norms: Array


class _Channels(NamedTuple):
    """The neurons of a result that is (batch, channels, length), or lacks the batch."""

    number: int
    ndim: int


class _Watcher(Relay):
    def __init__(self, model: Module) -> None:
        super().__init__()
        self.parameters: Labels[str] = Labels()
        self.layer_of: dict[str, str] = {}
        whole = type(model).__name__ if isinstance(model, Layer) else ""  # a layer on its own
        for name, parameter in model.named_parameters():
            self.parameters[parameter._array] = name
            self.layer_of[name] = name.rpartition(".")[0] or whole or name
        trained = (name for name, parameter in model.named_parameters() if parameter.requires_grad)
        self.report = Diagnosis({name: self.layer_of[name] for name in trained})
        self.paths = {id(module): path for path, module in model.named_modules()}
        self.latest_layer = ""
        self.channels: _Channels | None = None
        self.sites: dict[tuple[object, ...], Units] = {}
        self.makers: Labels[Units] = Labels()
        self.stretches: dict[str, _Stretch] = {}

    def on_kernel(self, kernel: Callable[..., None], args: tuple[Any, ...]) -> None:
        call = KernelCall(kernel, args)
        carry_out = partial(super().on_kernel, kernel, args)
        if all(array.size == 0 for array in call.arrays("written").values()):
            carry_out()
        elif call.name.endswith("_scan_backward"):
            self.watch_backward_scan(call, carry_out)
        elif call.name == "activation_backward":
            if units := self.makers.get(call.args["saved"]):
                units.add_gradients(call.values(call.args["saved"]), call.values(call.args["grad"]))
            carry_out()
        else:
            if running_node() is None:
                self.note_layer(call)
                self.note_channels(call)
            if call.name.endswith("_scan"):
                self.watch_scan(call, carry_out)
            else:
                carry_out()
            if call.name == "activation" and call.args["kind"] in _CAN_GO_FLAT:
                self.watch_activation(call)

    def note_layer(self, call: KernelCall) -> None:
        """Keep track of which layer's weights the forward pass used last."""
        names = filter(None, map(self.parameters.get, call.arrays("read").values()))
        name = next(names, None)
        if name is not None and not call.name.endswith("_step"):
            self.latest_layer = self.layer_of[name]
            if self.latest_layer not in self.report.layers:
                self.report.layers.append(self.latest_layer)

    def note_channels(self, call: KernelCall) -> None:
        """Keep track of whether the latest neurons are channels, in a layer or a bare function."""
        frame = operation_frame()
        operation = frame.f_code.co_name if frame else ""
        if frame and operation in ("conv1d", "conv_transpose1d", "batch_norm"):
            x, weight = frame.f_locals["input"], frame.f_locals["weight"]
            if operation == "conv1d":
                self.channels = _Channels(len(weight), x.ndim)
            elif operation == "conv_transpose1d":
                self.channels = _Channels(weight.shape[1] * frame.f_locals["groups"], x.ndim)
            else:
                self.channels = _Channels(x.shape[1], x.ndim) if x.ndim == 3 else None
        elif call.name in ("linear", "matmul", "embedding") or call.name.endswith("_scan"):
            self.channels = None

    def watch_activation(self, call: KernelCall) -> None:
        kind, out = call.args["kind"], call.args["out"]
        axis = self.neuron_axis(out.shape)
        width = out.shape[axis] if out.ndim else 1

        def by_neuron(array: Array) -> Array:
            return np.moveaxis(np.atleast_1d(call.values(array)), axis, -1).reshape(-1, width)

        operation = operation_frame()
        caller = operation and operation.f_back
        # One line in a loop, or one shared nn.ReLU, may serve many layers: the weights tell which.
        place = (caller.f_code, caller.f_lasti) if caller else None
        module = self.paths.get(id(caller.f_locals.get("self"))) if caller else None
        name = kind.name.lower()
        if module and module != self.latest_layer:
            name += f" in {layer_label(module)}"
        if self.latest_layer:
            name += f" after {layer_label(self.latest_layer)}"
        units = self.units((place, module, self.latest_layer), name, kind, width, self.latest_layer)
        units.add_outputs(by_neuron(out))
        if kind == Activation.RELU:
            units.add_inputs(by_neuron(call.args["z"]))
        else:
            self.makers[out] = units

    def neuron_axis(self, shape: tuple[int, ...]) -> int:
        """Channels come before the length, unless they have since been flattened or transposed."""
        if self.channels is None or len(shape) != self.channels.ndim:
            return -1
        return -1 if shape[-2] != shape[-1] == self.channels.number else -2

    def units(self, key: object, name: str, kind: Activation, width: int, layer: str) -> Units:
        """The record for one place in the model, under a name that no other has."""
        if (key, kind, width) not in self.sites:
            namesakes = sum(taken.split(" #")[0] == name for taken in self.report.units)
            name += f" #{namesakes + 1}" if namesakes else ""
            self.sites[key, kind, width] = self.report.units[name] = Units(name, kind, width, layer)
        return self.sites[key, kind, width]

    def scan_name(self, call: KernelCall) -> str:
        """Such as "lstm.l0_reverse", from the name of the recurrent weight."""
        weight = self.parameters.get(call.args["weight"]) or call.name.split("_")[0]
        return weight.replace("weight_hh_", "").removesuffix(".weight_hh")

    def watch_scan(self, call: KernelCall, carry_out: Callable[[], None]) -> None:
        self.end_pass()
        inputs = call.args["gates" if call.name in _GATES else "inputs"]
        real = ~np.isinf(call.values(inputs)).any(axis=2)  # at padding, gates are forced by ±∞
        carry_out()
        if call.name in _GATES:
            gates, values = _GATES[call.name], call.values(inputs)
        else:
            gates, values = {"state": call.args["kind"]}, call.values(call.args["states"])[1:]
        scan = self.scan_name(call)
        parts = np.split(values[real], len(gates), axis=1)
        for (gate, kind), part in zip(gates.items(), parts, strict=True):
            units = self.units((scan, gate), f"{scan} {gate}", kind, part.shape[1], scan)
            units.add_outputs(part)
            self.report.gates.setdefault(scan, {})[gate] = units

    def watch_backward_scan(self, call: KernelCall, carry_out: Callable[[], None]) -> None:
        last = call.values(call.args["grad_state"]).copy()  # the kernel overwrites it
        carry_out()
        scan, by_step = self.scan_name(call), norms(state_gradients(call, last))
        states = call.values(call.args["cells" if "cells" in call.args else "states"])
        # A cell in a loop, or a packed batch, goes through one sequence in several scans.
        later = self.stretches.get(scan)
        if later and (
            len(by_step) == 1 or np.array_equal(states[-1, : len(later.start)], later.start)
        ):
            by_step = np.concatenate([by_step, later.norms])
        elif later:
            self.end_stretch(scan)
        self.stretches[scan] = _Stretch(states[0].copy(), by_step)

    def on_parameter(self, name: str, grad: Tensor) -> None:
        """A parameter's gradient from one backward pass, before it is added to ``.grad``."""
        self.end_pass()
        average = self.report.by_parameter.setdefault(name, Average())
        average.add(norms(peek(grad._backend, grad._array)[None]))

    def end_stretch(self, scan: str) -> None:
        self.report.add_time_steps(scan, self.stretches.pop(scan).norms, scan.endswith("_reverse"))

    def end_pass(self) -> None:
        for scan in list(self.stretches):
            self.end_stretch(scan)
