"""Try an installed pyneuro as a newcomer would: ``python .ci/smoke.py BACKEND``.

The demo and two lessons must run, in an empty directory, on the backend that is named.
"""

import json
import math
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from tempfile import TemporaryDirectory

COMMAND = shutil.which("pyneuro", path=sysconfig.get_path("scripts"))


def pyneuro(*arguments, directory):
    return subprocess.check_output([COMMAND, *arguments], cwd=directory, encoding="utf-8")


def try_out(backend, directory):
    info = json.loads(pyneuro("info", "--json", directory=directory))
    assert info["backend"] == backend, info

    demo = json.loads(pyneuro("demo", "--out", "run", "--json", directory=directory))
    assert demo["backend"] == backend, demo
    assert math.isfinite(demo["val_loss"]), demo
    assert (directory / "run" / "report.html").is_file()

    assert "Next: pyneuro lesson" in pyneuro("lesson", "neuron", directory=directory)
    lesson = json.loads(pyneuro("lesson", "layers", "--json", directory=directory))
    assert lesson["backend"] == backend, lesson
    assert {Path(file).suffix for file in lesson["files"]} == {".html", ".png"}, lesson["files"]

    details = info["backends"][backend]
    print(f"{backend} {details}: loss {demo['val_loss']:.2f} after {demo['steps']} steps")


if __name__ == "__main__":
    assert COMMAND, f"pyneuro is not installed for {sys.executable}"
    with TemporaryDirectory() as scratch:
        try_out(sys.argv[1], Path(scratch))
