"""A recurrent layer, time step by time step: forwards for values, and backwards for gradients."""

from dataclasses import replace

import numpy as np

from pyneuro.backends import Array
from pyneuro.teach.explanation import Step, Value
from pyneuro.teach.explanation.indices import largest_entry
from pyneuro.teach.stepper.axes import HISTORY
from pyneuro.teach.stepper.bars import Chart
from pyneuro.teach.stepper.labels import Labels
from pyneuro.teach.stepper.maps import Axis, HeatMap, heat_map
from pyneuro.teach.stepper.marks import Marks, carried_over
from pyneuro.teach.stepper.parts import Part, Scene

MOST_TIMES = 64
_GATES = {"lstm_scan": "ifgo", "gru_scan": "rzn"}


def by_time(step: Step, labels: Labels) -> Scene:
    """One part for each of the first example's last time steps, in the order of the scan."""
    scan = _Scan(step, labels)
    times = range(max(0, scan.time.size - MOST_TIMES), scan.time.size)
    scene = scan.backward(times) if step.kernel.endswith("backward") else scan.forward(times)
    if times.start:
        scene.notes.append(f"A recurrent layer shows only its last {MOST_TIMES} time steps.")
    return scene


class _Scan:
    """The arrays of a scan are (time, batch, width). Time step t turns state [t] into [t + 1]."""

    def __init__(self, step: Step, labels: Labels) -> None:
        self.step, self.labels = step, labels
        self.first = next(step.inputs[n] for n in ("grad", "inputs", "gates") if n in step.inputs)
        marked = step.outputs.get("grad_inputs", self.first)
        self.marks = [mark for mark in labels.of(marked) if mark.shape[2] == 1]
        self.time = self._map("", self.first.array, None, None).rows

    def forward(self, times: range) -> Scene:
        outputs, parts = self.step.outputs, []
        for t in times:
            (unit,) = largest_entry(outputs["states"].array[t + 1, 0])
            results = [
                self._map(name, outputs[name].array, t + 1, unit)
                for name in ("cells", "states")
                if name in outputs
            ]
            results[-1].worked = True
            if "gates" in outputs:
                results.insert(0, self._gates(outputs["gates"], t, unit))
            maps = [self._map("inputs", self.first.array, t, None)]
            maps += [replace(made, result=True) for made in results]
            parts.append(Part(self._name(t), maps, "states", (t + 1, 0, unit)))
        return Scene("time step", parts)

    def backward(self, times: range) -> Scene:
        carried, parts = self.step.carried(), []
        for t in reversed(times):
            (unit,) = largest_entry(carried["grad_state"].array[t, 0])
            results = [
                replace(self._map(name, carried[name].array, t, unit), result=True)
                for name in ("grad_cell", "grad_state")
                if name in carried
            ]
            results[-1].worked = True
            maps = [self._map("grad_outputs", self.first.array, t, None), *results]
            maps = [replace(made, gradient=True) for made in maps]
            parts.append(Part(self._name(t), maps, "grad_state", (t, 0, unit)))

        # A state's gradient comes from later steps, and from its own use as an output.
        totals = carried["grad_state"].array[1:, 0].astype(np.float64) + self.first.array[:, 0]
        with np.errstate(all="ignore"):
            sizes = np.linalg.norm(totals[times.start :], axis=1).tolist()
        chart = Chart(
            "The gradient's size through time",
            [self._token(t) or str(t) for t in times],
            sizes,
            "‖∂L/∂h‖ after each step; log scale",
            [times.stop - 1 - t for t in times],
        )
        return Scene("time step", parts, chart)

    def _map(self, name: str, array: Array, row: int | None, unit: int | None) -> HeatMap:
        marks: Marks = self.marks
        if len(array) > len(self.first.array):
            moved = (carried_over(mark, "tbh", HISTORY + "bh") for mark in marks)
            marks = [mark for mark in moved if mark is not None]
        made = heat_map(name, array, (row, 0, unit), marks, self.labels, row_axis=0)
        made.detail = "{} × {}".format(*made.matrix.shape)
        return made

    def _gates(self, gates: Value, t: int, unit: int) -> HeatMap:
        """This time step's gates, one under another."""
        names = _GATES[self.step.kernel]
        stacked = gates.array[t, 0].reshape(len(names), -1)
        made = heat_map("gates", stacked, (None, unit), [], self.labels)
        made.rows = Axis(len(names), None, np.arange(len(names)), names.__getitem__)
        made.detail = f"at time {t}"
        return made

    def _token(self, t: int) -> str:
        return "" if self.time.marks is None else self.labels.text(int(self.time.marks[t]))

    def _name(self, t: int) -> str:
        return f"{t}: {self._token(t)}" if self._token(t) else f"time {t}"
