"""Cuts a kernel call down to the part that one entry of its result depends on.

There is no arithmetic here. The table says which axes are independent, and the rest is about the
few arguments that count positions: a causal offset, a random key, a step in time.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pyneuro.backends import splitmix
from pyneuro.backends.contract import get_access_modes
from pyneuro.backends.python import lists, losses, optimizers, reductions
from pyneuro.teach.explanation.hidden import CARRIED
from pyneuro.teach.explanation.jobs import Cut, Job, Setting, Share, Slice, Split
from pyneuro.teach.explanation.layout import Index
from pyneuro.teach.explanation.values import Entry, Value
lazy from pyneuro.teach.explanation.steps import Step

# A letter for each axis of each argument. Along a small letter, the asked entry needs only its
# own position; a capital is an axis that it needs whole. "u" is time, with a state on either side
# of step t. A kernel that is not listed works entry by entry.
_ROWS = "scores:rN probs:rN log_probs:rN grad:rN out:rN"
_NORM = "x:rN weight:N bias:N out:rN grad:rN grad_x:rN grad_weight:N grad_bias:N"
_HEADS = "q:bhtD k:bhSD mask:bhtS"
_SCAN = (
    "inputs:tbG gates:tbG weight:GH bias:G states:ubH cells:ubH recalled:tbH grad:tbH "
    "grad_state:bH grad_cell:bH grad_inputs:tbG grad_hidden:tbG"
)
_AXES = {
    "reduce": "x:oNi out:oi",
    "arg_reduce": "x:oNi out:oi",
    "nonzero": "mask:N out:K",
    "top_k": "x:rN out:rK",
    "cumsum": "x:rN out:rN",
    "search_sorted": "edges:rN values:rj out:rj",
    "linear": "x:mk weight:nk bias:n out:mn residual:mn activated:mn",
    "linear_backward": "x:mk weight:nk grad:mn grad_x:mk grad_weight:nk grad_bias:n saved:mk",
    **dict.fromkeys(["softmax", "softmax_backward", "log_softmax", "log_softmax_backward"], _ROWS),
    "cross_entropy": "logits:rC targets:r losses:r count:",
    "cross_entropy_backward": "logits:rC targets:r grad:r out:rC",
    **dict.fromkeys(["layer_norm", "layer_norm_backward", "rms_norm", "rms_norm_backward"], _NORM),
    "embedding": "table:Tc ids:n out:nc",
    "embedding_backward": "ids:n grad:nc out:Tc",
    "attention": f"{_HEADS} v:bhSe out:bhte",
    "attention_backward": f"{_HEADS} v:bhSE out:bhtE grad:bhtE grad_q:bhtD grad_k:bhSD grad_v:bhSE",
    **{f"{cell}_scan{end}": _SCAN for cell in ("rnn", "lstm", "gru") for end in ("", "_backward")},
}
_ANY_AXES = "acdefghijlop"

# These kernels add up a share from each row, and a whole row's work goes into each share. So the
# shares are worked out on plain numbers, and only the one that is asked about is recorded.
_SHARED_OVER = {
    "attention_backward": ("t", "query"),
    "layer_norm_backward": ("r", "row"),
    "rms_norm_backward": ("r", "row"),
}
_OPTIONAL_OUTPUTS = ("grad_weight", "grad_bias")
_NAMED_SETTINGS = ("eps", "scale", "limit")
_LONG = 20_000  # a longer line of numbers is explained in parts


def job_for(entry: Entry) -> Job:
    """The least work that reproduces an entry of a step's output."""
    step, index = entry.step, entry.index
    assert step is not None
    output = entry.value.argument
    if step.kernel == "clip_norm" and output == "norm":
        return _norm(list(step.inputs.values()))
    if "activated" in step.outputs and _same(entry.value, step.outputs["activated"]):
        output = "activated"
    axes = _axes(step, output)
    letters = axes[output.partition("[")[0]]
    fixed = {}
    if output in CARRIED:  # without a time, it is what leaves the scan, after step 0
        fixed["t"], index = _at(index[0] if len(index) == 3 else 0), index[-2:]
    elif letters.startswith("u"):  # state t + 1 is the result of step t
        fixed["t"], index = _at(max(index[0] - 1, 0)), (min(index[0], 1), *index[1:])
    pairs = list(zip(letters, index, strict=True))
    fixed |= {letter: _at(i) for letter, i in pairs if letter.islower() and letter != "u"}
    if (step.kernel, output) == ("linear_backward", "grad_bias"):
        fixed["k"] = range(0)  # it depends on no input and no weight
    within = tuple(0 if letter in fixed else i for letter, i in pairs)

    def narrowed(**more: range) -> Slice:
        return _slice(step, axes, fixed | more, output, within)

    letter, noun = _SHARED_OVER.get(step.kernel, ("", ""))
    if letter and letter not in fixed:
        grad = step.inputs["grad"].array
        rows = range(grad.shape[axes["grad"].index(letter)])
        shares = [
            Share(f"share of {noun} {i}", partial(narrowed, **{letter: _at(i)})) for i in rows
        ]
        return Split(reductions.total, shares, sum(s.job().size for s in shares[:1]) * len(rows))
    if step.kernel == "reduce" and (n := step.inputs["x"].array.shape[1]) > _LONG:
        runs = [range(start, min(start + _LONG, n)) for start in range(0, n, _LONG)]
        parts = [Share(f"entries {r[0]} to {r[-1]}", partial(narrowed, N=r)) for r in runs]
        return Split(reductions.REDUCTIONS[step.settings["op"]], parts, n)
    return narrowed()


def _at(position: int) -> range:
    return range(position, position + 1)


def _same(a: Value, b: Value) -> bool:
    return a.buffer is b.buffer and a.layout == b.layout


def _axes(step: Step, output: str) -> dict[str, str]:
    """The letters of each array argument. A smaller array lines up with the last ones."""
    if step.kernel in _AXES:
        return dict(pair.split(":") for pair in _AXES[step.kernel].split())
    letters = _ANY_AXES[: step.outputs[output].array.ndim]
    if step.kernel == "matmul":
        batch = letters[:-2]
        return {"a": f"{batch}mk", "b": f"{batch}kn", "out": f"{batch}mn"}
    if step.kernel in ("gather", "scatter"):
        axis = step.settings["axis"] % len(letters)
        whole = f"{letters[:axis]}N{letters[axis + 1 :]}"
        if step.kernel == "gather":
            return {"x": whole, "index": letters, "out": letters}
        return {"values": whole, "index": whole, "out": whole}
    return dict.fromkeys(get_access_modes(step.kernel), letters) | {"settings": "S", "steps": ""}


def _slice(
    step: Step, axes: dict[str, str], fixed: dict[str, range], output: str, index: Index
) -> Slice:
    name, bracket, item = output.partition("[")
    if "t" in fixed:
        fixed = fixed | {"u": range(fixed["t"].start, fixed["t"].stop + 1)}
    arguments: dict[str, Any] = {}
    for argument in get_access_modes(step.kernel):
        listed = f"{argument}{bracket}{item}"  # of lists, only the asked parameter's arrays
        key = listed if listed in step.inputs else argument
        value = step.inputs.get(key) or step.outputs.get(key)
        if value is None:
            setting = step.settings.get(argument)
            if argument in _NAMED_SETTINGS:
                setting = Setting(argument, float(step.settings[argument]))
            arguments[argument] = setting
        elif argument != name and _is_optional(step.kernel, argument):
            arguments[argument] = None
        else:
            cut = _cut(value, axes.get(argument, ""), fixed, is_read=key in step.inputs)
            arguments[argument] = cut if key == argument else [cut]
    job = Slice(arguments, name, index)
    if "key" in step.inputs:
        _follow_the_stream(step, job, axes, fixed)
    if "_scan" in step.kernel:
        _one_step_in_time(step, job, fixed["t"].start)
    if adjust := _ADJUSTMENTS.get(step.kernel):
        adjust(step, job, fixed)
    return job


def _is_optional(kernel: str, argument: str) -> bool:
    return argument in _OPTIONAL_OUTPUTS or (kernel, argument) == ("linear_backward", "grad_x")


def _cut(value: Value, letters: str, fixed: dict[str, range], is_read: bool) -> Cut:
    shape = value.array.shape
    ranges = []
    for size, letter in zip(shape, letters.rjust(len(shape))[-len(shape) :], strict=False):
        wanted = fixed.get(letter, range(size))
        is_broadcast = size == 1 and letter not in "tu"
        ranges.append(range(1) if is_broadcast else range(size)[wanted.start : wanted.stop])
    return Cut(value, tuple(ranges), tuple(map(len, ranges)), is_read)


def _follow_the_stream(
    step: Step, job: Slice, axes: dict[str, str], fixed: dict[str, range]
) -> None:
    """Give the slice the random numbers that it had within the whole array."""
    if "q" in step.inputs:
        letters = "bhtS"
        shape = (*step.inputs["q"].array.shape[:3], step.inputs["k"].array.shape[2])
    else:
        letters, shape = axes["out"], step.outputs["out"].array.shape
    skipped = 0
    for letter, size in zip(letters, shape, strict=True):
        skipped = skipped * size + fixed.get(letter, range(1)).start
    key = splitmix.advanced(step.inputs["key"].array.item(), skipped)
    job.arguments["key"] = np.array([lists.to_int64(key)])


def _one_step_in_time(step: Step, job: Slice, t: int) -> None:
    """Start from what the neighbouring step in time left, and leave out other units' weights."""
    arguments = job.arguments
    weight: Cut = arguments["weight"]
    gates, width = weight.shape
    unit = job.index[-1] % width
    if step.kernel.endswith("_scan"):
        arguments["weight"] = weight.needing(0, range(unit, gates, width))
        for name in arguments.keys() & {"states", "cells"}:
            batch, rows = arguments[name].ranges[1], len(step.outputs[name].array[t : t + 2])
            value, maker = (step.outputs[name], step) if t else (step.inputs[name], None)
            arguments[name] = Cut(
                value, (_at(t), batch, range(width)), (rows, 1, width), step=maker
            )
        return
    arguments["weight"] = weight.needing(1, _at(unit) if job.output == "grad_state" else range(0))
    if t + 1 < len(step.inputs["grad"].array):
        for name, value in step.carried().items():
            cut = arguments[name]
            arguments[name] = Cut(value, (_at(t + 1), *cut.ranges), cut.shape, step=step)


def _keep_the_diagonal(step: Step, job: Slice, fixed: dict[str, range]) -> None:
    if job.arguments["diagonal"] is not None:  # the slice's only query is query t
        job.arguments["diagonal"] += fixed["t"].start


def _need_one_position(step: Step, job: Slice, fixed: dict[str, range]) -> None:
    """Of a table or a corpus, only the entry that is looked up matters."""
    table, ids = ("table", "ids") if step.kernel == "embedding" else ("x", "index")
    axis, chooser = step.settings.get("axis", 0), job.arguments[ids]
    position = chooser.value.array.item(tuple(r.start for r in chooser.ranges))
    cut = job.arguments[table]
    job.arguments[table] = cut.needing(axis, _at(position % cut.shape[axis]))


def _only_count(step: Step, job: Slice, fixed: dict[str, range]) -> None:
    if job.output == "count":
        job.arguments["logits"] = job.arguments["logits"].needing(0, range(0))
        job.shortcuts = {losses.one_hot: None, losses.cross_entropy: None}


def _known_norm(step: Step, job: Slice, fixed: dict[str, range]) -> None:
    job.shortcuts = {optimizers.length: Entry(step.outputs["norm"], (), step)}


def _count_up_to(step: Step, job: Slice, fixed: dict[str, range]) -> None:
    """``arange`` counts from 0, so the slice has to start there too."""
    (position,) = job.arguments["out"].ranges[0]
    job.arguments["out"] = replace(job.arguments["out"], shape=(position + 1,))
    job.index = (position,)
    if position < _LONG:
        job.arguments |= {name: Setting(name, step.settings[name]) for name in ("start", "step")}


_ADJUSTMENTS = {
    "attention": _keep_the_diagonal,
    "attention_backward": _keep_the_diagonal,
    "embedding": _need_one_position,
    "gather": _need_one_position,
    "cross_entropy": _only_count,
    "clip_norm": _known_norm,
    "arange": _count_up_to,
}


def _norm(grads: list[Value], row: Index = ()) -> Split:
    """The length of a long vector is the length of the lengths of its parts."""
    size = sum(grad.array[row].size for grad in grads)
    if size <= 100 or (len(grads) == 1 and grads[0].array[row].ndim < 2):
        entries = [Entry(g, row + i) for g in grads for i in np.ndindex(g.array[row].shape)]
        return Split(optimizers.length, entries, size)

    def part(grad: Value, name: str, at: Index) -> Share:
        def value() -> float:
            return optimizers.length(lists.flatten(grad.array[at]))

        return Share(f"‖{name}‖", partial(_norm, [grad], at), value)

    if len(grads) > 1:
        return Split(optimizers.length, [part(grad, grad.title, ()) for grad in grads], size)
    (grad,) = grads
    rows = [(*row, i) for i in range(len(grad.array[row]))]
    return Split(optimizers.length, [part(grad, f"{grad.title}{list(i)}", i) for i in rows], size)
