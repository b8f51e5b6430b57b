"""Whenever a training dies, its folder holds a whole run, which resumes to the same bytes."""

import math
import os
import random
import shutil
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import pytest

import pyneuro as pn
from pyneuro.training import RunFolder, checkpoints, train_language_model
from pyneuro.training.run import Run
from tests.stored import dying, kinds, make

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX")


def fingerprint(run):
    """The SHA-256 of the checkpoint, which loading has compared with the file."""
    return RunFolder(run).load()[0]["checkpoint_sha256"]


def check_remains(kind, run, old, unbroken):
    """What a dead training left, having checked that it leads to the unbroken run's bytes."""
    copy = Path("remains")
    shutil.rmtree(copy, ignore_errors=True)
    if run.exists():
        shutil.copytree(run, copy)
    if not (copy / "run.json").exists():
        assert old is None
        left, how = "nothing", []
    elif fingerprint(copy) == old:
        left, how = "the old run", ["--overwrite"]
    else:
        left, how = "a checkpoint", ["--resume"]
    dying.train(kind, copy, *how)
    assert fingerprint(copy) == unbroken
    names = [path.name[:11] for path in copy.iterdir() if path.name != "codebooks"]
    assert sorted(names) == ["checkpoint-", "run.json"]  # and nothing that was half written
    return left


def states_of(run, work):
    """A copy of the folder as it is before each of ``work``'s operations on files."""
    states = []

    def look():
        now = {path: path.is_file() and path.read_bytes() for path in run.rglob("*")}
        if now not in states:
            states.append(now)

    with pytest.MonkeyPatch.context() as patch:
        for name in ("mkdir", "rmdir", "unlink", "replace", "fsync"):
            real = getattr(os, name)
            patch.setattr(os, name, lambda *a, real=real, **k: (look(), real(*a, **k))[1])
        work()
    look()
    return states


def put_back(run, state):
    shutil.rmtree(run, ignore_errors=True)
    run.mkdir()
    for path, contents in sorted(state.items()):
        path.mkdir() if contents is False else path.write_bytes(contents)


@pytest.mark.parametrize("replacing", [False, True])
def test_dying_at_each_operation_on_a_file(copy_of, fast_backend, monkeypatch, replacing):
    monkeypatch.setitem(kinds.TRAINING, "gpt-char", kinds.TRAINING["gpt-char"] + " --steps 20")
    run = copy_of("gpt-char") if replacing else Path("run")
    old = fingerprint(run) if replacing else None
    with monkeypatch.context() as patch:
        patch.setattr(checkpoints, "SAVE_SECONDS_IF_VALIDATED", 0)
        patch.setattr(checkpoints, "SLOW_SAVE_SECONDS", math.inf)
        states = states_of(run, lambda: dying.train("gpt-char", run, *["--overwrite"] * replacing))
    unbroken, left = fingerprint(run), []
    for state in states:
        put_back(run, state)
        left.append(check_remains("gpt-char", run, old, unbroken))
    switch = left.index("a checkpoint")
    assert set(left[:switch]) == {"the old run" if replacing else "nothing"}
    assert set(left[switch:]) == {"a checkpoint"}
    assert len(left) > 15


def test_a_dance_that_dies_between_its_stages(copy_of, fast_backend, monkeypatch):
    """Just after the switch to the new run, the old one's VQ-VAEs are still there."""
    monkeypatch.setitem(kinds.DANCE, "codebook_steps", 3)
    monkeypatch.setitem(kinds.DANCE, "steps", 3)
    run = copy_of("dance")
    old = fingerprint(run)
    states = states_of(run, lambda: dying.train("dance", run, "--overwrite"))
    records = run / "run.json", run / "codebooks" / "run.json"
    stages = {tuple(state[path] for path in records): state for state in reversed(states)}
    unbroken = fingerprint(run)
    assert len(stages) >= 4
    for state in stages.values():
        put_back(run, state)
        check_remains("dance", run, old, unbroken)


def test_no_report_outlives_its_run(copy_of, fast_backend):
    run = copy_of("ridge")
    (run / "report.html").write_text("old")
    before = (run / "run.json").read_bytes()
    for state in states_of(run, lambda: dying.train("lasso", run, "--overwrite")):
        assert state[run / "run.json"] == before or run / "report.html" not in state


@posix_only
def test_a_power_cut_cannot_keep_the_switch_and_lose_the_checkpoint(copy_of, monkeypatch):
    folder, events = RunFolder(copy_of("ridge")), []
    record, snapshot = folder.load()
    del record["checkpoint_sha256"]

    def spy(name, describe):
        real = getattr(os, name)
        monkeypatch.setattr(os, name, lambda *a: (events.append(describe(*a)), real(*a))[1])

    spy("fsync", lambda file: os.fstat(file).st_ino)
    spy("replace", lambda old, new: Path(new).parent.name + "/" + Path(new).name[:11])
    spy("unlink", lambda path: "remove " + Path(path).name[:11])
    folder.save(record, snapshot._replace(contents={"model": {}}))
    (checkpoint,) = folder.path.glob("checkpoint-*")
    files = [path.stat().st_ino for path in (checkpoint, folder.record_path)]
    names = folder.path.stat().st_ino
    order = [*files, "run/checkpoint-", names, "run/run.json", names, "remove checkpoint-"]
    assert [event for event in events if event in order] == order


@posix_only
@pytest.mark.parametrize("room", [0, 100, 5000])
def test_a_disk_with_no_room_keeps_the_last_checkpoint(
    cli, copy_of, fast_backend, monkeypatch, room
):
    import resource

    monkeypatch.setattr(sys, "dont_write_bytecode", True)  # which would be cut short too
    run = copy_of("gpt-char")
    before, names = fingerprint(run), set(run.iterdir())
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, usual[1]))
    try:
        result = cli(*kinds.resuming("gpt-char", run))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert result.status == 2
    assert "cannot save to run" in result.err.splitlines()[-1]
    assert (fingerprint(run), set(run.iterdir())) == (before, names)


@pytest.mark.parametrize("how", [[], ["--resume"], ["--overwrite"]], ids=str)
def test_a_second_training_on_one_folder_is_refused(cli, copy_of, fast_backend, monkeypatch, how):
    command = ["train", *kinds.TRAINING["gpt-char"].split(), "--steps", 2, "--out", "run"]
    owner, method = (Run, "finish") if how else (RunFolder, "save")  # before its first checkpoint
    real, refusals = getattr(owner, method), []

    def meanwhile(*arguments):
        monkeypatch.setattr(owner, method, real)
        refusals.append(cli(*command, *how).mistake)
        real(*arguments)

    monkeypatch.setattr(owner, method, meanwhile)
    assert cli(*command).status == 0
    assert "another training is saving to run" in refusals[0]
    assert cli(*command, "--overwrite").status == 0


def test_a_failed_training_lets_go_of_its_folder(copy_of, fast_backend):
    text, options = kinds.data_files()["text.txt"], {"width": 4, "layers": 1, "context": 4}
    with pytest.raises(FloatingPointError) as failure:  # which keeps the run's frames alive
        train_language_model(text, options | {"lr": 1e30}, "run")
    train_language_model(text, options | {"steps": 1}, "run")
    assert "nothing was saved" in str(failure.value)


def test_a_run_can_be_opened_while_it_is_saved(copy_of, monkeypatch):
    folder, read = RunFolder(copy_of("gpt-char")), RunFolder._load_snapshot
    record, snapshot = folder.load()

    def overtaken(reader, its_record):
        monkeypatch.setattr(RunFolder, "_load_snapshot", read)
        folder.save(record, snapshot._replace(contents=snapshot.contents | {"best_step": 7}))
        return read(reader, its_record)

    monkeypatch.setattr(RunFolder, "_load_snapshot", overtaken)
    assert folder.load()[1].contents["best_step"] == 7


def kill(kind, how, lines, delay):
    """Start a training, and kill it ``delay`` seconds after it has said so many lines."""
    command = [sys.executable, "-m", "tests.stored.dying", kind, "run", *how]
    root = str(Path(pn.__file__).parents[1])
    environment = {**os.environ, "PYTHONPATH": root, "PYNEURO_BACKEND": "cython"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=environment, text=True, **pipes) as process:
        said = []
        while len(said) < lines and (line := process.stdout.readline()):
            said.append(line)
        time.sleep(delay)  # which chooses the moment; every moment must pass
        process.kill()
        said += process.stdout.readlines()
    assert process.returncode in (0, -9)
    return process.returncode == -9, [line.split() for line in said]


@posix_only
@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "kills"),
    [("gpt-char", 50), ("fine-tuned", 6), ("transformer", 6), ("mlp-classes", 6), ("dance", 10)],
)
def test_kills_at_random_moments(copy_of, fast_backend, kind, kills):
    if kind == "fine-tuned":
        make.write_random_checkpoint("random-gpt2")
    run, chance, moments = Path("run"), random.Random(0), Counter()
    _, said = kill(kind, [], math.inf, 0)
    unbroken, all_lines, left = fingerprint(run), len(said), "the whole run"
    while moments.total() < kills:
        how, old, step = ["--resume"], None, 0
        if left == "a checkpoint" and chance.random() < 0.5:  # go on with the last one's remains
            step = RunFolder(run).load()[1].step
        elif chance.random() < 0.5:
            how, old = ["--overwrite"], fingerprint(copy_of(kind))
        else:
            how = []
            shutil.rmtree(run, ignore_errors=True)
        lines = chance.choice([1, 2, all_lines, *chance.choices(range(all_lines), k=3)])
        delay = chance.uniform(0, 0.3 if lines in (1, all_lines) else 0.01)
        was_killed, said = kill(kind, how, lines, delay)

        left = check_remains(kind, run, old, unbroken)
        saved = [int(line[2]) for line in said if line[0] == "saved" and line[1] != "codebooks"]
        if saved or step:
            assert left == "a checkpoint"
            assert RunFolder(run).load()[1].step >= max([step, *saved])
        if was_killed:
            is_saving, is_trained = said[-1:] == [["saving"]], len(said) == all_lines
            phase = "in a save" if is_saving else "in the report" if is_trained else "elsewhere"
            moments[" ".join(how) or "new", phase, f"left {left}"] += 1
    for moment, count in sorted(moments.items()):
        print(kind, count, *moment, sep=", ")
