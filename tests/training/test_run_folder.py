"""Run folders: what they refuse, and what survives a failed save."""

import errno
import json
import os
import pickle
from pathlib import Path

import pytest

import pyneuro as pn
from pyneuro.training import RunFolder
from pyneuro.training.state import Snapshot


def save(folder, step):
    folder.save({"name": f"猫{step}"}, Snapshot(step, 1.5, {"weight": pn.full((3,), float(step))}))


def saved_step(folder):
    """The step that the folder holds, having checked that all of its parts agree."""
    record, snapshot = folder.load()
    assert record["name"] == f"猫{snapshot.step}"
    assert snapshot.contents["weight"].tolist() == [snapshot.step] * 3
    return snapshot.step


@pytest.fixture
def folder(tmp_path):
    folder = RunFolder(tmp_path / "runs" / "first")
    folder.claim(replace=False)
    save(folder, 1)
    folder.release()
    yield folder
    folder.release()


def test_saving_again_replaces_the_run_and_nothing_else(folder):
    mine = {"notes.txt", "model.safetensors", "checkpoint-best.safetensors"}
    for name in mine:
        (folder.path / name).write_text("mine")
    with pytest.raises(FileExistsError, match=r"--resume.*--overwrite"):
        folder.claim(replace=False)
    folder.claim(replace=True)
    assert saved_step(folder) == 1
    save(folder, 2)
    assert saved_step(folder) == 2
    assert len(os.listdir(folder.path)) == len(mine) + 2
    assert all((folder.path / name).read_text() == "mine" for name in mine)


@pytest.mark.parametrize("name", ["run.json", "report.html"])
def test_a_users_file_with_one_of_our_names_is_safe(tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(FileExistsError, match=f"{name} is not part of a pyneuro run"):
        RunFolder(tmp_path).claim(replace=True)


@pytest.mark.parametrize("target", [(os, "fsync"), (Path, "replace")], ids=["write", "rename"])
def test_a_save_that_fails_at_any_point_leaves_a_whole_run(folder, monkeypatch, target):
    real, failures, steps = getattr(*target), 0, []

    def fail_later(*arguments):
        if next(calls) == failures:
            raise OSError(errno.ENOSPC, "No space left on device")
        return real(*arguments)

    monkeypatch.setattr(*target, fail_later)
    while True:
        calls = iter(range(99))
        try:
            save(folder, 2)
            break
        except OSError as error:
            message = str(error)
        assert "No space left" in message
        steps.append(saved_step(folder))
        failures += 1
    assert steps[:2] == [1, 1]  # the checkpoint, then run.json
    assert steps == sorted(steps)
    assert saved_step(folder) == 2
    assert len(os.listdir(folder.path)) == 2


@pytest.mark.parametrize(
    ("pattern", "change", "cause"),
    [
        ("*.safetensors", lambda raw: raw[:-4], "cut short or altered"),
        ("*.safetensors", lambda raw: raw[:-1] + b"\0", "cut short or altered"),
        ("*.safetensors", lambda raw: pickle.dumps({}), "cut short or altered"),
        ("run.json", lambda raw: raw[:40], "not JSON"),
        ("run.json", lambda raw: b"\x80\x04", "not JSON"),
        ("run.json", lambda raw: b"{}", "no entry 'format_version'"),
        ("run.json", lambda raw: b"[]", "list"),
        ("run.json", lambda raw: raw.replace(b"1.5", b"2.5"), "run.json was altered"),
    ],
)
def test_damage_is_refused_with_its_cause(folder, pattern, change, cause):
    (path,) = folder.path.glob(pattern)
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(ValueError, match=f"is damaged: .*{cause}"):
        folder.load()
    folder.claim(replace=True)
    save(folder, 1)
    assert saved_step(folder) == 1


def test_a_missing_checkpoint_is_named(folder):
    (path,) = folder.path.glob("*.safetensors")
    path.unlink()
    with pytest.raises(ValueError, match=f"{path.name} is missing"):
        folder.load()


def test_a_newer_format_is_refused(folder):
    folder.record_path.write_text(json.dumps({"format_version": 2}))
    with pytest.raises(ValueError, match=r"format version 2.*upgrade pyneuro"):
        folder.load()
