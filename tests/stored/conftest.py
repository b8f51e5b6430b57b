"""Working beside the data that the stored runs were trained on."""

import shutil
from pathlib import Path

import pytest

from pyneuro.training.run import Run
from tests.cli.conftest import cli  # noqa: F401  (a fixture)
from tests.stored.kinds import data_files

FORMATS = sorted(Path(__file__).parent.glob("format-*"), key=lambda path: int(path.name[7:]))
NEEDS = {"dance": "pyneuro.dance", "gru-subword": "tokenizers", "fine-tuned": "tokenizers"}


@pytest.fixture
def copy_of(tmp_path, monkeypatch):
    """Copy a stored run into the working folder, which holds its data. No report is drawn."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Run, "finish", lambda *_: None)
    for name, text in data_files().items():
        Path(name).write_text(text, "utf-8")

    def copy(kind, stored=FORMATS[-1]):
        pytest.importorskip(NEEDS.get(kind, "pyneuro"))
        shutil.rmtree("run", ignore_errors=True)
        return Path(shutil.copytree(stored / kind, "run"))

    return copy
