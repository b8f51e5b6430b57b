"""A training that saves at every validation and says so: ``python -m tests.stored.dying``."""

import sys
from functools import partial

from pyneuro.training import RunFolder, checkpoints
from tests.stored import kinds

SEED = 1  # the stored runs have 0, so a run that replaces one can be told from it


def train(kind, out, *how):
    """Train one of the kinds. ``how`` may be --resume or --overwrite."""
    if kind == "dance":
        from pyneuro.dance import train_dancer

        flags = {flag.removeprefix("--"): True for flag in how}
        train_dancer(kinds.takes(), kinds.DANCE | {"seed": SEED}, out, **flags)
    else:
        kinds.command("train", *kinds.TRAINING[kind].split(), "--seed", SEED, "--out", out, *how)


def announce_saves():
    save, say = RunFolder.save, partial(print, file=sys.stdout, flush=True)

    def announced(folder, description, snapshot):
        say("saving")
        save(folder, description, snapshot)
        say("saved", description["task"], snapshot.step)

    RunFolder.save = announced
    checkpoints.SAVE_SECONDS_IF_VALIDATED, checkpoints.SLOW_SAVE_SECONDS = 0, float("inf")
    say("started")


if __name__ == "__main__":
    announce_saves()
    train(*sys.argv[1:])
