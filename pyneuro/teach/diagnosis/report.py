"""A diagnosis: the measurements, and how they are printed."""

import math
import textwrap
from collections.abc import Mapping, Sequence

from pyneuro.backends import Activation, Array
from pyneuro.teach.diagnosis.findings import FEWEST_EXAMPLES, Finding, find_problems, layer_label
from pyneuro.teach.diagnosis.norms import Average
from pyneuro.teach.diagnosis.units import Units

_STEPS_SHOWN = 8


class Diagnosis:
    """What ``diagnose`` saw. Print it, or read the numbers from its attributes."""

    def __init__(self, layer_of: Mapping[str, str]) -> None:
        self.layer_of = layer_of
        """The layer of each parameter that is being trained."""
        self.layers: list[str] = []
        """The layers, in the order in which the forward pass first used them."""
        self.units: dict[str, Units] = {}
        """Each activation function and gate, neuron by neuron."""
        self.gates: dict[str, dict[str, Units]] = {}
        """Those of the recurrent layers again, by layer and gate."""
        self.by_parameter: dict[str, Average] = {}
        self._by_step: dict[str, Average] = {}
        self.reversed_scans: set[str] = set()

    def add_time_steps(self, scan: str, norms: Array, reverse: bool) -> None:
        """Count one backward pass through time. Another length starts the average afresh."""
        if scan not in self._by_step or len(self._by_step[scan].values) != len(norms):
            self._by_step[scan] = Average()
        self._by_step[scan].add(norms[::-1] if reverse else norms)
        if reverse:
            self.reversed_scans.add(scan)

    @property
    def dead(self) -> dict[str, float]:
        """For each ReLU, the share of its neurons that never fired."""
        return {name: u.share for name, u in self.units.items() if u.kind == Activation.RELU}

    @property
    def saturated(self) -> dict[str, float]:
        """For each sigmoid, tanh and gate, the share of its values that lie where it is flat."""
        return {name: u.share for name, u in self.units.items() if u.kind != Activation.RELU}

    @property
    def parameter_norms(self) -> dict[str, float]:
        """‖∂L/∂θ‖ of each parameter that got a gradient."""
        seen = filter(self.by_parameter.__contains__, self.layer_of)
        return {name: self.by_parameter[name].values[0] for name in seen}

    @property
    def gradient_norms(self) -> dict[str, float]:
        """‖∂L/∂θ‖ over each layer's parameters, from the input's end to the output's."""
        totals: dict[str, float] = {}
        for name, norm in self.parameter_norms.items():
            layer = self.layer_of[name]
            totals[layer] = math.hypot(totals.get(layer, 0), norm)
        return {layer: totals[layer] for layer in (*self.layers, *totals) if layer in totals}

    @property
    def time_norms(self) -> dict[str, list[float]]:
        """‖∂L/∂h_t‖ over the batch, at each step of each recurrent layer, in the input's order."""
        return {scan: self._by_step[scan].values for scan in sorted(self._by_step)}

    @property
    def findings(self) -> list[Finding]:
        """The problems, each with advice."""
        return find_problems(self)

    @property
    def healthy(self) -> bool:
        """Whether there are no findings."""
        return not self.findings

    def __repr__(self) -> str:
        if not (self.units or self.layers or self.by_parameter):
            return "Nothing was seen. Run the model, and loss.backward(), inside the with block."
        dead = {name: _share_of(self.units[name]) for name in self.dead}
        saturated = {name: f"{share:4.0%}" for name, share in self.saturated.items()}
        by_layer = {layer_label(name): f"{norm:.2e}" for name, norm in self.gradient_norms.items()}
        lines = [
            *_table("ReLUs that never fired", dead),
            *_table("Values on the flat ends of a sigmoid or tanh", saturated),
            *_table("Gradient norm by layer", by_layer),
        ]
        for scan, norms in self.time_norms.items():
            rows = {f"t = {t}": f"{norms[t]:.2e}" for t in _spread(len(norms))}
            lines += _table(f"Gradient norm by time step, ‖∂L/∂h_t‖, in {scan}", rows)
        notes = [finding.text for finding in self.findings] or ["No problem was found."]
        if not (self.by_parameter or self._by_step):
            notes.append("To check the gradients too, call loss.backward() inside the with block.")
        return "\n".join([*lines, *(textwrap.fill(n, 88, subsequent_indent="  ") for n in notes)])


def _share_of(units: Units) -> str:
    text = f"{units.share:4.0%}  ({len(units.dead)} of {len(units.counts)})"
    return text if units.examples >= FEWEST_EXAMPLES else f"{text}, on too few examples to be sure"


def _spread(steps: int) -> Sequence[int]:
    """A few evenly spaced steps, with the first and the last among them."""
    return sorted({round(i * (steps - 1) / (_STEPS_SHOWN - 1)) for i in range(_STEPS_SHOWN)})


def _table(heading: str, rows: Mapping[str, str]) -> list[str]:
    if not rows:
        return []
    width = max(map(len, rows))
    return [heading, *(f"  {name:<{width}}  {text}" for name, text in rows.items()), ""]
