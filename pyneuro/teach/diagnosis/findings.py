"""What a diagnosis's measurements mean, and what to try."""

import math
from collections.abc import Iterator
from typing import NamedTuple

lazy from pyneuro.teach.diagnosis.report import Diagnosis

# Where ordinary ends. A network that trains well may start with over half of a deep layer's ReLUs
# just below zero.
DEAD = 0.8
BURIED = 0.25
SATURATED = 0.5
FEWEST_EXAMPLES = 16  # a live ReLU is off for half of all inputs, so a few prove nothing
STUCK = 0.2
LAYER_RATIO = 1e3
TIME_RATIO = 1e5
HUGE_NORM = 1e4


class Finding(NamedTuple):
    kind: str
    """One of "dead", "saturated", "vanishing", "exploding" and "no gradient"."""
    where: str
    text: str


def find_problems(seen: Diagnosis) -> list[Finding]:
    """Those of the neurons first, and then those of the gradients."""
    return [*_dead(seen), *_saturated(seen), *_across_layers(seen), *_across_time(seen)]


def layer_label(layer: str) -> str:
    """A layer's name in a sentence. Those of a Sequential are bare numbers."""
    return f"layer {layer}" if layer.isdigit() else layer


def _dead(seen: Diagnosis) -> Iterator[Finding]:
    for name, share in seen.dead.items():
        units = seen.units[name]
        dead, width = len(units.dead), len(units.counts)
        all_off = dead == width and units.examples * width >= FEWEST_EXAMPLES
        too_many = share >= DEAD or units.buried >= BURIED
        if all_off or (too_many and units.examples >= FEWEST_EXAMPLES):
            yield Finding(
                "dead",
                name,
                f"Dead ReLUs: {dead} of the {width} neurons of {name} gave 0 every time. "
                "Their slope is 0, so they cannot learn. Lower the learning rate, start from "
                "nn.init.kaiming_normal_ weights and zero biases, or use nn.LeakyReLU.",
            )


def _saturated(seen: Diagnosis) -> Iterator[Finding]:
    shares = {}
    for name, share in seen.saturated.items():
        units = seen.units[name]
        if units.layer in seen.gates and units in seen.gates[units.layer].values():
            # One gate that stays open is how a memory lasts, so the gates are judged together.
            gates = seen.gates[units.layer].values()
            shares[units.layer] = sum(gate.share for gate in gates) / len(gates)
        elif units.layer not in seen.layers[-1:] or units.stuck > STUCK:
            shares[name] = share  # the last layer may be flat because it is sure, and right
    for name, share in shares.items():
        if share > SATURATED:
            yield Finding(
                "saturated",
                name,
                f"Saturated: {share:.0%} of the values of {name} lie on the flat ends of the "
                "curve, where almost no gradient passes. The weighted sums are too large: "
                "scale the inputs to about ±1, start from smaller weights such as those of "
                "nn.init.xavier_uniform_, or lower the learning rate. If the loss is already "
                "low, it does no harm.",
            )


def _across_layers(seen: Diagnosis) -> Iterator[Finding]:
    norms = seen.gradient_norms
    if not norms:
        return
    if missing := [name for name in seen.layer_of if name not in seen.by_parameter]:
        yield Finding(
            "no gradient",
            missing[0],
            f"No gradient reached {', '.join(missing)}. Check that forward uses each, and that "
            "no detach() or no_grad cuts it off from the loss.",
        )
    first, last = next(iter(norms)), next(reversed(norms))
    largest = max(norms, key=lambda layer: math.inf if math.isnan(norms[layer]) else norms[layer])
    ends = (
        f"its norm is {norms[last]:.2g} at {layer_label(last)}, "
        f"but {norms[first]:.2g} back at {layer_label(first)}"
    )
    remedy = (
        "Scale the inputs and targets to about ±1, start from smaller weights, lower the "
        "learning rate, or limit the gradient with nn.utils.clip_grad_norm_."
    )
    if math.isnan(norms[largest]):
        yield Finding(
            "exploding",
            largest,
            f"The gradient is NaN (not a number) at {layer_label(largest)}. Either it exploded, "
            "or the data hold a NaN. pn.autograd.detect_anomaly() will find where it began.",
        )
    elif norms[largest] > HUGE_NORM:
        size = f"its norm is {norms[largest]:.2g} at {layer_label(largest)}"
        yield Finding("exploding", largest, f"Exploding gradient: {size}. {remedy}")
    elif norms[first] > LAYER_RATIO * norms[last] > 0:
        yield Finding("exploding", first, f"Exploding gradient: {ends}. {remedy}")
    elif norms[first] == 0:
        yield Finding(
            "no gradient",
            first,
            f"The gradient is exactly 0 at {layer_label(first)}, so a step would not change it. "
            "Unless the loss is 0, look for dead ReLUs or all-zero weights in or after it.",
        )
    elif norms[first] < norms[last] / LAYER_RATIO:
        yield Finding(
            "vanishing",
            first,
            f"Vanishing gradient: {ends}, so the early layers hardly learn. Use ReLU in place "
            "of sigmoid, start from nn.init.kaiming_normal_ weights, or add residual "
            "connections and nn.LayerNorm.",
        )


def _across_time(seen: Diagnosis) -> Iterator[Finding]:
    for scan, norms in seen.time_norms.items():
        in_order = norms[::-1] if scan in seen.reversed_scans else norms
        reached = [t for t, norm in enumerate(in_order) if norm != 0]
        if not reached:
            continue
        earliest, latest = in_order[0], in_order[reached[-1]]
        change = f"from {latest:.2g} to {earliest:.2g} on its way back over {reached[-1]} steps"
        if not earliest <= LAYER_RATIO * latest:
            yield Finding(
                "exploding",
                scan,
                f"Exploding gradient through time: in {scan} it grows {change}. Limit it with "
                "nn.utils.clip_grad_norm_, or start from smaller recurrent weights.",
            )
        elif earliest < latest / TIME_RATIO:
            yield Finding(
                "vanishing",
                scan,
                f"Vanishing gradient through time: in {scan} it shrinks {change}, so what came "
                "first is hardly learned from. Use shorter sequences, attention, or an LSTM or "
                "GRU whose forget or update gate starts with a bias of 1 or more.",
            )
