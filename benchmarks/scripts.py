"""Time a step of each program in tests/scripts on pyneuro, uncaptured, and on eager PyTorch.

    OMP_NUM_THREADS=1 python benchmarks/scripts.py [NAME ...]

The engines take turns, and each figure is the least CPU time of a step over the rounds.
"""

import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.scripts.programs import NAMES, load

ROUNDS, STEPS = 7, 10


def seconds_a_step(losses):
    start = time.process_time()
    for _ in range(STEPS):
        next(losses)
    return (time.process_time() - start) / STEPS


def main(names):
    print(f"{'program':22}{'pyneuro ms':>12}{'PyTorch ms':>12}{'ratio':>8}")
    for name in names:
        programs = [load(name, engine, DROPOUT=0.0) for engine in ("pyneuro", "torch")]
        runs = [program.train(program.make_model()) for program in programs]
        rounds = [[seconds_a_step(run) for run in runs] for _ in range(ROUNDS)]
        ours, theirs = map(min, zip(*rounds, strict=True))
        print(f"{name:22}{ours * 1e3:12.3f}{theirs * 1e3:12.3f}{ours / theirs:8.2f}")


if __name__ == "__main__":
    main(sys.argv[1:] or NAMES)
