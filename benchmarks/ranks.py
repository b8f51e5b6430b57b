"""Time `pyneuro train` on one and on several MPI ranks, for the same whole batch.

Usage: python benchmarks/ranks.py RANKS FILE [OPTIONS OF TRAIN]
"""

import json
import os
import subprocess
import sys
import tempfile

ROUNDS = 3


def train(ranks, threads, arguments):
    launcher = ["mpiexec", "-n", str(ranks)] if ranks > 1 else []
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "pyneuro", "train", *arguments, "--out", out, "--json"]
        environment = os.environ | {"OMP_NUM_THREADS": str(threads)}
        done = subprocess.run(
            [*launcher, *command], env=environment, capture_output=True, check=True
        )
    return json.loads(done.stdout)


def main(ranks, arguments):
    layouts = [(1, 1), (ranks, 1), (1, ranks)]
    rounds = [[train(*layout, arguments) for layout in layouts] for _ in range(ROUNDS)]
    best = [min(runs, key=lambda run: run["seconds"]) for runs in zip(*rounds, strict=True)]
    for (processes, threads), run in zip(layouts, best, strict=True):
        print(
            f"{processes} rank(s) of {threads} thread(s): "
            f"{1000 * run['seconds'] / run['steps']:.1f} ms a step, "
            f"{best[0]['seconds'] / run['seconds']:.2f} times as fast, "
            f"validation loss {run['val_loss']:.6f}"
        )


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(int(sys.argv[1]), sys.argv[2:])
