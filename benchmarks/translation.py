"""Time the translation models' training steps beside PyTorch, on batches of varying shape.

Set PYNEURO_TEST_DATA to use real sentences. The first losses must agree, with dropout off.
"""

import argparse
import os

from machine import limit_machine, peak_rates
from turns import compare_steps, print_times_header

ENGINES = ("pyneuro", "captured", "torch", "compiled")


def make(engine, model, batches, changes):
    from translation_steps import Steps

    losses = Steps(model, 3, **changes).make_call(engine.replace("compiled", "torch"), False)()
    steps = Steps(model, batches, **changes)
    return losses, steps.make_call(engine), batches, steps.flops()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["transformer", "seq2seq"])
    parser.add_argument("--batches", type=int, default=16)
    parser.add_argument("--width", type=int)
    parser.add_argument("--batch-size", type=int)
    parser.add_argument("--skip", nargs="+", default=[], choices=["pyneuro", "compiled"])
    options = parser.parse_args()
    changes = {name: size for name in ("width", "batch_size") if (size := getattr(options, name))}
    engines = [engine for engine in ENGINES if engine not in options.skip]

    limit_machine(os.cpu_count())
    peak, _ = peak_rates(os.cpu_count())
    print_times_header("model", engines)
    for model in options.models:
        compare_steps(model, engines, peak, make, model, options.batches, changes)


if __name__ == "__main__":
    main()
