"""The runs and files of every format so far still open, give what they gave, and resume.

If one fails, mend the code: users have folders like it. To change what is stored, raise
``FORMAT_VERSION``, go on reading the old form, and run ``python -m tests.stored.make``.
"""

import json
import re

import pytest

import pyneuro as pn
from pyneuro import serialization
from pyneuro.training import RunFolder, run_folder
from tests.stored import kinds
from tests.stored.conftest import FORMATS


def recorded(stored):
    return json.loads((stored / "outputs.json").read_bytes())


def each_run(having):
    return [
        pytest.param(stored, kind, id=f"{stored.name}-{kind}")
        for stored in FORMATS
        for kind, facts in recorded(stored).items()
        if having in facts
    ]


def alike(expected):
    """Equal to what has the same shape and texts, and the same numbers but for rounding."""
    if isinstance(expected, dict):
        return {name: alike(value) for name, value in expected.items()}
    if isinstance(expected, list):
        return list(map(alike, expected))
    return pytest.approx(expected, 1e-4, 1e-4) if isinstance(expected, float) else expected


@pytest.mark.parametrize(("stored", "kind"), each_run("outputs"))
def test_a_run_gives_what_it_gave(copy_of, backend, stored, kind):
    assert kinds.outputs(kind, copy_of(kind, stored)) == alike(recorded(stored)[kind]["outputs"])


@pytest.mark.parametrize(("stored", "kind"), each_run("resumed"))
def test_a_run_goes_on_as_it_did(copy_of, fast_backend, stored, kind):
    assert kinds.resumed(kind, copy_of(kind, stored)) == alike(recorded(stored)[kind]["resumed"])


def spelled_out(value):
    if isinstance(value, pn.Tensor):
        return value.dtype, value.shape, value.requires_grad, value.tolist()
    if isinstance(value, dict):
        return [(key, spelled_out(item)) for key, item in value.items()]
    return type(value), list(map(spelled_out, value)) if isinstance(value, list | tuple) else value


@pytest.mark.parametrize("stored", FORMATS, ids=lambda path: path.name)
def test_a_saved_file_loads(backend, stored):
    loaded = pn.load(stored / "saved.safetensors")
    assert spelled_out(loaded) == spelled_out(kinds.saved_object())
    first, second = (layer["weight"].detach() for layer in loaded["layers"])
    first.zero_()
    assert not second.any()  # they are still tied


def test_every_format_is_stored_with_every_kind():
    newest = max(run_folder.FORMAT_VERSION, serialization.FORMAT_VERSION)
    assert [path.name for path in FORMATS] == [f"format-{n + 1}" for n in range(newest)]
    assert list(recorded(FORMATS[-1])) == kinds.KINDS
    for kind in kinds.KINDS:
        assert (
            RunFolder(FORMATS[-1] / kind).load()[0]["format_version"] == run_folder.FORMAT_VERSION
        )
    written = (FORMATS[-1] / "saved.safetensors").read_bytes()
    assert rb"pyneuro_format\": %d," % serialization.FORMAT_VERSION in written


@pytest.mark.parametrize("kind", ["gpt-char", "transformer", "mlp-classes"])
def test_what_is_written_today_has_the_newest_format(copy_of, fast_backend, kind):
    def layout(run):
        record, snapshot = RunFolder(run).load()
        names = {name: [*value] if isinstance(value, dict) else 0 for name, value in record.items()}
        return names | {"results": 0}, list(snapshot.contents)

    run = copy_of(kind)
    before = layout(run)
    kinds.resumed(kind, run)
    assert layout(run) == before


def test_no_run_names_a_folder_of_its_machine():
    for path in (path for stored in FORMATS for path in stored.rglob("run.json")):
        assert not re.search(r"/\w+/\w+/|[A-Z]:\\\\", path.read_text("ascii")), path
