"""An optimiser's step, parameter by parameter."""

from dataclasses import replace

import numpy as np

from pyneuro.teach.explanation import Step, Value
from pyneuro.teach.explanation.indices import largest_entry
from pyneuro.teach.stepper.labels import Labels
from pyneuro.teach.stepper.maps import HeatMap, heat_map
from pyneuro.teach.stepper.parts import Part, Scene

MOST_PARAMETERS = 64
_RUNNING_AVERAGES = {"velocities": "velocity", "means": "mean", "squares": "square"}


def by_parameter(step: Step, labels: Labels) -> Scene:
    """One part for each parameter that is stepped, or whose gradient is clipped."""
    listed = "grads" if step.kernel == "clip_norm" else "params"
    outputs = [name for name in step.outputs if name.startswith(listed)]
    outputs = [name for name in outputs if step.outputs[name].array.size]
    scene = Scene("parameter", [_part(step, name, labels) for name in outputs[:MOST_PARAMETERS]])
    if len(outputs) > MOST_PARAMETERS:
        scene.notes.append(f"An optimiser shows only its first {MOST_PARAMETERS} parameters.")
    return scene


def _part(step: Step, output: str, labels: Labels) -> Part:
    number = output[output.index("[") :]
    before, after, grad = step.inputs[output], step.outputs[output], step.inputs["grads" + number]
    index = largest_entry(grad.array)

    def show(name: str, value: Value, gradient: bool = False, result: bool = True) -> HeatMap:
        at = index if value.array.shape == grad.array.shape else ()
        made = heat_map(name, value.array, at, [], labels)
        return replace(made, gradient=gradient, result=result)

    if step.kernel == "clip_norm":
        norm = show("norm", step.outputs["norm"], gradient=True)
        maps = [show("grad", before, True, False), norm, show("clipped", after, True)]
    else:
        with np.errstate(all="ignore"):
            change = heat_map("change", after.array - before.array, index, [], labels)
        maps = [show("weight", before, result=False), show("grad", grad, True, False)]
        maps += [
            show(name, step.outputs[argument + number], gradient=True)
            for argument, name in _RUNNING_AVERAGES.items()
            if argument + number in step.outputs
        ]
        maps += [replace(change, result=True), show("new weight", after)]
    maps[-1].worked = True
    name = (before.name or output).removesuffix(".grad")
    return Part(name, maps, output, index)
