"""Store a run of each kind in a new format: ``python -m tests.stored.make``.

Run it once, after raising a ``FORMAT_VERSION``. The older formats' folders stay as they are.
"""

import contextlib
import json
import shutil
import tempfile
from pathlib import Path

import pyneuro as pn
from pyneuro import serialization
from pyneuro.dance import train_dancer
from pyneuro.training import run_folder
from tests.stored import kinds


def make(folder):
    folder.mkdir()  # an error, if the format has been stored
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for name, text in kinds.data_files().items():
            Path(name).write_text(text, "utf-8")
        write_random_checkpoint("random-gpt2")
        recorded = {kind: store(kind, folder / kind) for kind in kinds.KINDS}
    pn.save(kinds.saved_object(), folder / "saved.safetensors")
    lines = [f"{json.dumps(kind)}: {json.dumps(each)}" for kind, each in recorded.items()]
    (folder / "outputs.json").write_text("{\n" + ",\n".join(lines) + "\n}\n", "ascii")


def write_random_checkpoint(name):
    pn.manual_seed(0)
    tokenizer = pn.data.SubwordTokenizer(kinds.data_files()["text.txt"], 264)
    model = pn.models.GPT(tokenizer.vocab_size, 16, 1, 2, 4, bias=True, gelu="tanh", dropout=0.1)
    pn.pretrained.export(model, tokenizer, name)


def store(kind, place):
    if kind == "dance":
        train_dancer(kinds.takes(), kinds.DANCE, kind)
    else:
        kinds.command("train", *kinds.TRAINING[kind].split(), "--out", kind)
    shutil.copytree(kind, place, ignore=shutil.ignore_patterns("report.html"))
    recorded = {"outputs": kinds.outputs(kind, kind)}
    if kind not in kinds.FITTED_IN_ONE_GO:
        recorded["resumed"] = kinds.resumed(kind, kind)
    return recorded


if __name__ == "__main__":
    version = max(run_folder.FORMAT_VERSION, serialization.FORMAT_VERSION)
    make(Path(__file__).resolve().parent / f"format-{version}")
