"""``pyneuro dance``, as a user meets it."""

import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile

import pyneuro
from pyneuro.dance import demo, export, synthetic
from tests.dance.checks import frames_of, sound_of
from tests.dance.conftest import PIECE, write_pair

QUICK = ["--steps", 3, "--codebook-steps", 3]
pytestmark = pytest.mark.usefixtures("fast_backend")


@pytest.fixture
def tune(tmp_path):
    path = tmp_path / "-a: tune.ogg"
    soundfile.write(path, synthetic.play(replace(PIECE, seconds=2.5)), synthetic.RATE)
    return path


@pytest.fixture
def folder(pairs, tmp_path):
    return shutil.copytree(pairs, tmp_path / "pairs")


def python(code):
    root = Path(pyneuro.__file__).parents[1]
    return subprocess.run([sys.executable, "-c", code], cwd=root, capture_output=True, text=True)


def test_train_scores_against_baselines_and_guards_its_folder(cli, pairs, tmp_path):
    command = ["dance", "train", pairs, "--out", tmp_path, "--preset", "small", *QUICK]
    results = cli(*command, "--mask", "full", "--json").json
    assert (results["backend"], results["mask"], results["held_out"]) == ("cython", "full", ["c"])
    for name in ("train_loss", "val_loss", "baseline", "joint_error", "mean_pose_error"):
        assert 0 < results[name] < 10
    assert "the mean pose" in (tmp_path / "report.html").read_text("utf-8")
    assert "already holds a run" in cli(*command).mistake
    assert "for the mean pose" in cli(*command, "--overwrite").out
    assert "use it with `pyneuro dance generate`" in cli("generate", tmp_path).mistake


def test_generate_writes_a_moving_picture_with_the_music_and_the_joints(cli, run, tune, tmp_path):
    video, joints = tmp_path / "-a: dance.mp4", tmp_path / "dance.NPZ"
    results = cli("dance", "generate", run, tune, "--out", video, "--out", joints, "--json").json
    assert (results["frames"], results["out"]) == (150, [str(video), str(joints)])
    sound, frames = sound_of(video), frames_of(video)
    assert len(sound) / 8000 == pytest.approx(2.5, abs=0.05)
    assert sound.std() > 0.02
    assert len(frames) == 75
    assert frames[:, :36].max(axis=(1, 2)).min() > 100  # above the floor, only the figure is bright
    assert np.ptp(frames[:, :36], axis=0).max() > 20
    with np.load(joints) as saved:
        assert saved["joints"].shape == (150, 21, 3)
        assert (saved["names"][1], saved["parents"][1], saved["fps"]) == ("waist", 0, 60)
    assert {path.name for path in tmp_path.iterdir()} == {tune.name, video.name, joints.name}


def test_generate_replaces_a_file_only_when_told_to(cli, run, tune, tmp_path):
    out = tmp_path / "dance.npz"
    out.write_text("mine")
    assert "add --overwrite" in cli("dance", "generate", run, tune, "--out", out).mistake
    assert out.read_text() == "mine"
    assert cli("dance", "generate", run, tune, "--out", out, "--overwrite").status == 0
    assert out.read_bytes().startswith(b"PK")


def test_a_video_that_fails_leaves_the_old_one(takes, tmp_path):
    video, sound = tmp_path / "dance.mp4", tmp_path / "a.wav"
    video.write_text("mine")
    sound.write_text("not a sound")
    with pytest.raises(OSError, match="ffmpeg could not write"):
        export.write_video(video, takes[0].motion, sound, takes[0].music.beats, overwrite=True)
    assert video.read_text() == "mine"
    assert set(tmp_path.iterdir()) == {video, sound}


def test_generate_goes_on_from_an_opening_of_the_same_skeleton(cli, run, tune, tmp_path):
    write_pair(tmp_path, "start", replace(PIECE, seconds=1))
    start = tmp_path / "start.bvh"
    command = ["dance", "generate", run, tune, "--out", tmp_path / "a.npz", "--opening", start]
    assert cli(*command, "--json").json["frames"] == 150
    start.write_text(start.read_text().replace("waist", "belly"))
    assert "have different skeletons" in cli(*command, "--overwrite").err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--out", "a.gif"], "name an .mp4 or an .npz file"),
        (["--out", "nowhere/a.mp4"], "there is no folder nowhere"),
        (["--out", "a.mp4", "--fps", 60], "--fps is the frame rate of --opening"),
        (["--out", "a.mp4", "--temperature", "nan"], "temperature is nan"),
    ],
)
def test_generate_refuses_bad_options(options, message, cli, run, tune, monkeypatch):
    monkeypatch.chdir(tune.parent)
    result = cli("dance", "generate", run, tune, *options)
    assert result.status == 2
    assert message in result.err.splitlines()[-1]


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("b.wav", Path.unlink, "b.bvh has no music"),
        ("b.bvh", Path.unlink, "b.wav has no motion"),
        ("b.ogg", Path.touch, "b.bvh, b.ogg, b.wav share one name"),
        ("b.wav", lambda path: path.write_text("words"), "b.wav as sound"),
        ("b.wav", lambda path: soundfile.write(path, np.zeros(48_000), 8000), "b.wav is silent"),
        ("b.wav", lambda path: soundfile.write(path, [0, 1.0] * 99, 8000), "b.wav is too short"),
        ("b.bvh", lambda path: path.write_bytes(path.read_bytes()[:9000]), "it is cut short"),
        (
            "b.bvh",
            lambda path: path.write_text(path.read_text().replace("waist", "belly")),
            "different skeletons, of 21 and 21 joints: only one of them has 'belly'",
        ),
        (
            "b.bvh",
            lambda path: write_pair(path.parent, "b", replace(PIECE, seconds=3)),
            "a take needs at least 5 s",
        ),
    ],
)
def test_train_names_the_file_that_is_wrong(name, spoil, message, cli, folder, tmp_path):
    spoil(folder / name)
    assert message in cli("dance", "train", folder, "--out", tmp_path / "run").mistake
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--preset", "huge"], "the presets are laptop, small, paper"),
        (["--mask", "causal"], "the masks are ordered and full"),
        (["--codes", 4], "at least 8"),
        (["--width", 30], "multiple of the heads"),
        (["--resume"], "there is no run"),
    ],
)
def test_train_refuses_bad_options(options, message, cli, pairs, tmp_path):
    assert message in cli("dance", "train", pairs, "--out", tmp_path, *options).mistake


def test_train_needs_a_folder_with_pairs(cli, tmp_path):
    assert "holds no motion" in cli("dance", "train", tmp_path, "--out", tmp_path).mistake
    assert "not a folder" in cli("dance", "train", tmp_path / "x", "--out", tmp_path).mistake


def test_the_demo_says_that_it_is_synthetic_and_guards_its_files(cli, tmp_path, monkeypatch):
    for name, value in {"TAKES": 2, "TESTS": 2, "SECONDS": 5, "VIDEO_SECONDS": 2}.items():
        monkeypatch.setattr(demo, name, value)
    command = ["dance", "demo", "--out", tmp_path, *QUICK]
    (tmp_path / "dance.mp4").write_text("mine")
    assert "dance.mp4 exists" in cli(*command).mistake
    assert "on the python backend" in cli(*command, "--backend", "python").mistake
    assert "are synthetic" in cli(*command, "--overwrite").out
    assert "are synthetic" in (tmp_path / "report.html").read_text("utf-8")
    assert len(frames_of(tmp_path / "dance.mp4")) == 60
    results = cli(*command, "--overwrite", "--json").json
    assert results["synthetic"]
    assert 0 < results["beat_align"] < 1
    assert 0 < results["beat_align_control"] < 1


@pytest.mark.parametrize("command", ["dance generate run a.ogg --out a.mp4", "lesson dance"])
def test_help_needs_none_of_the_extra_and_a_command_says_what_to_install(command):
    result = python(
        "import sys\n"
        "sys.modules.update(librosa=None, PIL=None)\n"
        "from pyneuro.cli.main import main\n"
        "assert main(['--help']) == main(['dance', 'train', '--help']) == 0\n"
        "assert not {'pyneuro.dance', 'scipy', 'soundfile', 'imageio_ffmpeg'} & set(sys.modules)\n"
        f"sys.exit(main({command.split()}))\n"
    )
    assert result.returncode == 2, result.stderr
    assert "dance needs librosa, PIL" in result.stderr
    assert 'pip install "pyneuro[dance]"' in result.stderr
