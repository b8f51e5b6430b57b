"""Running commands, in this process or in one of their own."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

import pyneuro
from pyneuro.cli.main import main

TEXT = "the [red]cat[/b] sat.\n猫が座った。\n" * 30
SIZES = ["--context", 4, "--layers", 1, "--width", 8, "--batch-size", 2]


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def mistake(self):
        """The message, having checked that it came as a user's mistake should."""
        assert (self.status, self.out) == (2, "")
        (line,) = self.err.splitlines()
        assert line.startswith("pyneuro: error: ")
        return line


@pytest.fixture
def cli(capsys):
    pyneuro.get_backend()  # any notice about the default backend is not the command's

    def run(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        return Result(status, *capsys.readouterr())

    return run


@pytest.fixture
def spawn():
    """Start ``python -m pyneuro`` or a script, with pipes. It does not outlive the test."""
    started = []

    def start(*arguments, script=None, **variables):
        program = ["-m", "pyneuro"] if script is None else ["-c", script]
        root = str(Path(pyneuro.__file__).parents[1])
        process = subprocess.Popen(
            [sys.executable, *program, *map(str, arguments)],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={**os.environ, "PYTHONPATH": root, **variables},
        )
        started.append(process)
        return process

    # A shell's background job ignores Ctrl-C, and its children would inherit that.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield start
    signal.signal(signal.SIGINT, handler)
    for process in started:
        with process:
            process.kill()


@pytest.fixture
def text_file(tmp_path):
    path = tmp_path / "text.txt"
    path.write_text(TEXT, "utf-8")
    return path


@pytest.fixture
def training(text_file, tmp_path):
    """The start of a command that trains a tiny model into ``tmp_path / "run"``."""
    return ["train", text_file, "--out", tmp_path / "run", *SIZES]
