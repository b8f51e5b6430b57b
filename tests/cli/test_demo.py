"""``pyneuro demo``, cut short. Its full length is in test_quality.py."""

import os

import pytest

from pyneuro.backends import available_backends
from pyneuro.cli import demo as command
from pyneuro.training import demo


@pytest.fixture(autouse=True)
def _short(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(command, "SAMPLE_LENGTH", 10)
    monkeypatch.setattr(command, "help_text", lambda: demo.help_text()[:3000])
    for name in ("SMALL", "TINY"):
        monkeypatch.setattr(demo, name, getattr(demo, name).changed({"steps": 3}))


def test_the_backends_agree_and_nothing_is_written(cli, backend):
    fields = cli("demo", "--json").json
    assert (fields["backend"], fields["steps"], len(fields["sample"])) == (backend, 3, 14)
    assert [step["backend"] for step in fields["backends"]] == available_backends()
    for step in fields["backends"]:
        assert step["loss"] == pytest.approx(fields["backends"][0]["loss"], abs=1e-5)
    assert os.listdir() == []


def test_out_keeps_a_run_that_generates(cli):
    printed = cli("demo", "--out", "kept").out
    assert "bigram" in printed
    assert " ms" in printed.splitlines()[-1]
    assert cli("generate", "kept", "--tokens", 2).status == 0
    assert "--overwrite" in cli("demo", "--out", "kept").mistake


def test_no_paragraph_of_the_text_occurs_twice():
    paragraphs = demo.help_text().split("\n\n")
    assert len(set(paragraphs)) == len(paragraphs) > 1000
