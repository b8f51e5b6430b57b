"""Time a convolution, forward and backward, beside PyTorch.

A case is BATCHxINxLENGTHxOUTxTAPSxSTRIDE, with a T in front for ConvTranspose1d.
"""

import argparse
import os
from importlib import import_module

import numpy as np
from machine import limit_machine, peak_rates
from turns import compare_steps, print_times_header
from workloads import initial_weight

ENGINES = ("pyneuro", "captured", "torch")
CASES = [
    "32x128x60x128x3x1",
    "32x128x240x128x4x2",
    "T32x128x60x128x4x2",
    "32x512x30x512x3x1",
    "64x64x8x64x3x1",
    "8x16x4000x32x9x1",
]


def make(name, case):
    engine = import_module("torch" if name == "torch" else "pyneuro")
    batch, channels, length, *sizes = map(int, case.removeprefix("T").split("x"))
    kind = engine.nn.ConvTranspose1d if case.startswith("T") else engine.nn.Conv1d
    layer = kind(channels, *sizes, padding=1)

    def seeded(label, shape):
        return engine.tensor(initial_weight(label, tuple(shape), "float32"))

    layer.load_state_dict({key: seeded(key, x.shape) for key, x in layer.state_dict().items()})
    x = seeded("x", (batch, channels, length))
    grad = seeded("grad", layer(x).shape)

    def step(x, grad):
        x = x.detach().requires_grad_()
        y = layer(x)
        return y.detach(), *engine.autograd.grad(y, (x, layer.weight, layer.bias), grad)

    def step_and_forget(x, grad):
        step(x, grad)

    call = engine.capture(step_and_forget) if name == "captured" else step_and_forget
    flops = 6 * batch * layer.weight.numel() * (length if case.startswith("T") else grad.shape[2])
    repeats = max(3, min(500, int(3e10 / flops)))
    sums = [np.abs(result.numpy()).sum() for result in step(x, grad)]
    return sums, lambda: [call(x, grad) for _ in range(repeats)], repeats, flops


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES)
    cases = parser.parse_args().cases
    limit_machine(os.cpu_count())
    peak, _ = peak_rates(os.cpu_count())
    print_times_header("case", ENGINES)
    for case in cases:
        compare_steps(case, ENGINES, peak, make, case)


if __name__ == "__main__":
    main()
