"""The session that docs/debugging.md describes, in a real pdb."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SCRIPT = """\
import pyneuro as pn
import pyneuro.nn.functional as F

z = pn.tensor([2.0, 1.0, -1.0], backend="python")
breakpoint()
p = F.softmax(z, dim=-1)
print("finished", p.tolist())
"""
PROMPT = "(Pdb) "


class Session:
    """Types into pdb, and reads up to its next prompt."""

    def __init__(self, process):
        self.process = process
        self.read()

    def read(self):
        text = ""
        while not text.endswith(PROMPT) and (character := self.process.stdout.read(1)):
            text += character
        self.shown = text.removesuffix(PROMPT)
        return self.shown

    def type(self, command):
        print(command, file=self.process.stdin, flush=True)
        return self.read()

    def next_until(self, code):
        """Press n until the arrow points at this code. Gives the number of presses."""
        for presses in range(12):
            if code in self.shown.rpartition("-> ")[2]:
                return presses
            self.type("n")
        raise AssertionError(f"never reached {code}: {self.shown}")


@pytest.fixture
def pdb(tmp_path):
    (tmp_path / "example.py").write_text(SCRIPT)
    settings = {"PYTHONPATH": str(ROOT), "PYTHONBREAKPOINT": "pdb.set_trace", "PYTHONUTF8": "1"}
    with subprocess.Popen(
        [sys.executable, "example.py"],
        cwd=tmp_path,
        env=os.environ | settings,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        encoding="utf-8",
    ) as process:
        yield Session(process)
        process.kill()


def check_the_variables(pdb):
    pdb.next_until("return [e / total")
    assert re.search(r"python.softmax\.py\(\d+\)softmax\(\)", pdb.shown)
    assert pdb.type("p scores, peak").strip() == "([2.0, 1.0, -1.0], 2.0)"
    assert pdb.type("p [round(e, 3) for e in exps]").strip() == "[1.0, 0.368, 0.05]"
    assert pdb.type("p round(total, 3)").strip() == "1.418"
    assert "finished [0.705" in pdb.type("c")


def test_stepping_from_the_call_into_the_loop(pdb):
    presses = 0
    for line in ["F.softmax(", "ops.softmax(", "_by_rows(", "run(kernel", "kernel(*args)"]:
        presses += pdb.next_until(line) + 1
        pdb.type("s")
    while ")softmax()" not in pdb.shown and presses < 30:  # a comprehension may be a call too
        pdb.type("s")
        presses += 1
    assert presses < 30
    check_the_variables(pdb)


def test_a_breakpoint_goes_straight_there(pdb):
    assert "Breakpoint 1" in pdb.type("tbreak pn.backends.python.softmax.softmax")
    pdb.type("c")
    check_the_variables(pdb)
