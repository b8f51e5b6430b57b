"""Training and predicting on generated tables, from the file to the report or the CSV.

Each shape comes in two sizes, ten times apart, so that growth faster than the size shows.
"""

import os
import tempfile
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import numpy as np

SHAPES = {
    "100,000 rows": (100_000, 6),
    "1,000,000 rows": (1_000_000, 6),
    "1,000 columns": (200, 1_000),
    "10,000 columns": (200, 10_000),
}


def write_table(path, rows, numbers):
    """Columns of numbers with a few gaps, one of text, and a target of three classes."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, numbers)).round(3)
    cells = x.astype(np.dtypes.StringDType())
    cells[rng.random(x.shape) < 0.01] = ""
    places = rng.choice(["north", "south", "east", "west"], rows)
    signal = x[:, :3].sum(axis=1) + (places == "north") + rng.normal(size=rows)
    grades = np.array(["low", "middle", "high"])[np.digitize(signal, [-1, 1])]
    with path.open("w") as file:
        print(*(f"x{i}" for i in range(numbers)), "place", "grade", sep=",", file=file)
        for block in np.array_split(np.column_stack([cells, places, grades]), 100):
            file.writelines(",".join(row) + "\n" for row in block.tolist())


def command(*arguments):
    from pyneuro.cli.main import main

    with open(os.devnull, "w") as nowhere, redirect_stdout(nowhere), redirect_stderr(nowhere):
        assert main([str(argument) for argument in arguments]) == 0


def train(table, out):
    command("train", table, "--target", "grade", "--out", out, "--overwrite")


class Tables:
    params = (list(SHAPES),)
    param_names = ("size",)
    number, repeat, rounds, warmup_time, timeout = 1, 1, 1, 0, 300

    def setup_cache(self):
        """asv runs this once, in a folder that it removes afterwards."""
        folders = {size: Path(f"table-{index}").resolve() for index, size in enumerate(SHAPES)}
        for size, folder in folders.items():
            folder.mkdir()
            write_table(folder / "table.csv", *SHAPES[size])
            # Predicting takes as long whatever the weights are, so a few rows will do for them.
            write_table(folder / "sample.csv", 50, SHAPES[size][1])
            train(folder / "sample.csv", folder / "run")
        return folders

    def time_train(self, folders, size):
        with tempfile.TemporaryDirectory() as out:
            train(folders[size] / "table.csv", out)

    def peakmem_train(self, folders, size):
        self.time_train(folders, size)

    def time_predict(self, folders, size):
        command("predict", folders[size] / "run", folders[size] / "table.csv")

    def peakmem_predict(self, folders, size):
        self.time_predict(folders, size)


def make_many_class_data(classes, rows, signal=0.7):
    """Two standardised one-hot columns of ``classes`` categories; the first predicts the label."""
    rng = np.random.default_rng(0)
    first, second, noise = rng.integers(classes, size=(3, rows))
    labels = np.where(rng.random(rows) < signal, first, noise)
    labels[:classes] = np.arange(classes)
    x = np.hstack([np.eye(classes)[first], np.eye(classes)[second]])
    return (x - x.mean(axis=0)) / x.std(axis=0), labels


class ManyClasses:
    params = ([(100, 3_000), (300, 10_000)],)
    param_names = ("classes, rows",)
    number, repeat, rounds, warmup_time, timeout = 1, 1, 1, 0, 300

    def setup(self, size):
        import pyneuro as pn

        self.x, self.y = map(pn.from_numpy, make_many_class_data(*size))
        self.model = pn.models.SoftmaxRegression(self.x.shape[1], size[0])

    def time_fit(self, size):
        self.model.fit(self.x, self.y)

    def peakmem_fit(self, size):
        self.time_fit(size)
