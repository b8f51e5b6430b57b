"""Training on sentence pairs, and on texts of growing size."""

import tempfile
from pathlib import Path

import numpy as np


class TranslationSteps:
    """Six steps, each on a batch of another shape."""

    params = (["transformer", "seq2seq"],)
    param_names = ("model",)

    def setup(self, model):
        from translation_steps import Steps

        self.steps = Steps(model, 6).make_call("captured")
        self.steps()
        self.steps()  # a capture is planned at its first replay

    def time_steps(self, model):
        self.steps()

    def peakmem_steps(self, model):
        self.steps()


class LongText:
    """The whole of ``pyneuro train`` for twenty steps: reading, baselines, scoring, the report."""

    params = ([1, 10, 100],)
    param_names = ("megabytes",)
    timeout = 300

    def setup(self, megabytes):
        self.folder = tempfile.TemporaryDirectory()
        self.path = Path(self.folder.name) / "text.txt"
        letters = np.frombuffer(b"etaoin shrdlu\ncmfwyp", np.uint8)
        random = np.random.default_rng(0)
        with self.path.open("wb") as file:
            for _ in range(megabytes):
                file.write(random.choice(letters, 1_000_000).tobytes())

    def teardown(self, megabytes):
        self.folder.cleanup()

    def time_train(self, megabytes):
        from pyneuro.cli.main import main

        out = self.path.with_name("run")
        assert main(["train", str(self.path), "--out", str(out), "--steps=20", "--overwrite"]) == 0

    def peakmem_train(self, megabytes):
        self.time_train(megabytes)
