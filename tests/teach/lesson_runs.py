"""Running lessons for the tests, as they are and with a student's changes."""

import ast
import io
import json
import os
import re
import socket
from contextlib import chdir, redirect_stdout
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import pytest

from pyneuro.cli.main import main
from pyneuro.teach.course.answers import solutions, starters
from pyneuro.teach.course.catalogue import find_lesson

EXPERIMENT = re.compile(r"^([A-Z_]+) = .+?  # try (.+)$", re.MULTILINE)
PATIENCE = 600  # seconds: only a hang takes so long, however busy the machine


def run(name, *options):
    """What ``pyneuro lesson --json`` reports, from an empty folder and with no network."""
    with (
        TemporaryDirectory() as folder,
        chdir(folder),
        redirect_stdout(io.StringIO()) as output,
        mock.patch.object(socket.socket, "connect", side_effect=AssertionError("no network")),
    ):
        status = main(["lesson", str(name), "--json", *options])
        written = {str(path) for path in Path().rglob("*") if path.is_file()}
    assert output.getvalue(), f"exit status {status}"
    result = json.loads(output.getvalue())
    assert result["error"] is None, result["error"]
    assert status == 0
    assert written == set(result["files"])
    return result


@cache
def first_run(name):
    """The lesson as it is shipped, on the compiled backend."""
    return run(name, "--backend", "cython")


def execute(notebook):
    """Run a notebook in a new kernel, in the current folder, and fill in its outputs."""
    nbclient = pytest.importorskip("nbclient")
    # By default, output that is four seconds late is dropped.
    client = nbclient.NotebookClient(
        notebook, startup_timeout=PATIENCE, iopub_timeout=PATIENCE, raise_on_iopub_timeout=True
    )
    if os.name == "posix":  # a TCP port may be taken between its choice and the kernel's start
        client.create_kernel_manager().transport = "ipc"
    client.execute()


def solved(name):
    """The lesson's source, with the model answers in place of the starters."""
    lesson = find_lesson(name)
    source, answers = lesson.source, solutions(lesson)
    for function, starter in starters(lesson).items():
        source = source.replace(starter, answers[function])
    return source


def experiments(name):
    """For each value that the lesson suggests trying: its line, and the line to put there."""
    return [
        (match[0], f"{match[1]} = {value!r}")
        for match in EXPERIMENT.finditer(find_lesson(name).source)
        for value in ast.literal_eval(f"[{match[2].replace(' or ', ', ')}]")
    ]
