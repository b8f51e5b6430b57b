"""Attention, head by head, with the weights that its kernel never stores."""

from dataclasses import replace

import numpy as np

from pyneuro.backends import Array
from pyneuro.teach.explanation import Step
from pyneuro.teach.explanation.indices import largest_entry
from pyneuro.teach.stepper.bars import Ranking
from pyneuro.teach.stepper.labels import Labels
from pyneuro.teach.stepper.maps import HeatMap, heat_map
from pyneuro.teach.stepper.marks import carried_over
from pyneuro.teach.stepper.parts import Part, Scene

MOST_HEADS = 16
_MOST_RANKED = 7
_MANY_KEYS = 24  # beyond this, the weights need the ranking's room


def by_head(step: Step, labels: Labels) -> Scene:
    """One part for each head of the first example."""
    weights = step.attention_weights()  # (H, T, S)
    heads = range(min(len(weights), MOST_HEADS))
    view = _forward if step.kernel == "attention" else _backward
    scene = Scene("head", [view(step, head, weights, labels) for head in heads])
    if len(weights) > MOST_HEADS:
        scene.notes.append(f"Attention shows only its first {MOST_HEADS} heads.")
    return scene


def _forward(step: Step, head: int, weights: Array, labels: Labels) -> Part:
    query = weights.shape[1] - 1  # under a causal mask, the last query sees the most
    (column,) = largest_entry(step.outputs["out"].array[0, head, query])
    attended = _weights_map(step, head, query, weights, labels)
    maps = [
        _head_map(step, "q", (head, query, None), labels),
        _head_map(step, "k", (head, None, None), labels),
        _head_map(step, "v", (head, None, column), labels),
        attended,
        _head_map(step, "out", (head, query, column), labels),
    ]
    attended.result = maps[-1].worked = True
    ranking = _most_attended(attended) if attended.columns.size <= _MANY_KEYS else None
    return Part(f"head {head}", maps, "out", (0, head, query, column), ranking)


def _backward(step: Step, head: int, weights: Array, labels: Labels) -> Part:
    query, column = largest_entry(step.outputs["grad_q"].array[0, head])
    maps = [
        _head_map(step, "grad", (head, query, None), labels),
        _weights_map(step, head, query, weights, labels),
        _head_map(step, "grad_q", (head, query, column), labels),
        _head_map(step, "grad_k", (head, None, None), labels),
        _head_map(step, "grad_v", (head, None, None), labels),
    ]
    maps[2].worked = True
    return Part(f"head {head}", maps, "grad_q", (0, head, query, column))


def _head_map(step: Step, name: str, selection: tuple[int | None, ...], labels: Labels) -> HeatMap:
    value = (step.inputs | step.outputs)[name]
    made = heat_map(name, value.array, (0, *selection), labels.of(value), labels, row_axis=2)
    made.gradient, made.result = name.startswith("grad"), name in step.outputs
    made.detail = "{} × {}".format(*made.matrix.shape)
    made.is_slice = len(value.array) > 1  # the other heads have parts of their own
    return made


def _weights_map(step: Step, head: int, query: int, weights: Array, labels: Labels) -> HeatMap:
    """Its rows take the tokens of q, and its columns those of k."""
    moved = (
        carried_over(mark[:1], letters, "bhts")
        for name, letters in (("q", "bhtd"), ("k", "bhsd"))
        for mark in labels.of(step.inputs[name])
    )
    marks = [mark for mark in moved if mark is not None]
    selection = 0, head, query, None
    made = heat_map("weights", weights[np.newaxis], selection, marks, labels, row_axis=2)
    made.detail = "{} queries × {} keys".format(*made.matrix.shape)
    made.columns = replace(made.columns, focus=int(made.matrix[query].argmax()))
    made.is_main = True
    return made


def _most_attended(weights: HeatMap) -> Ranking:
    """The keys on which the worked query puts the most weight."""
    query = weights.rows.chosen or 0
    row = weights.matrix[query]
    keys = np.argsort(-row, kind="stable")[:_MOST_RANKED].tolist()
    names = [weights.columns.name("key", key) for key in keys]
    title = f"Where {weights.rows.name('query', query)} looks"
    return Ranking(title, names, row[keys].tolist(), "the largest weights of its row")
