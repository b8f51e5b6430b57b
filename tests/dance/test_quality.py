"""At full size, the system learns: on synthetic pairs, and on real motion capture."""

import shutil

import numpy as np
import pytest
import soundfile

from pyneuro.dance import read_motion
from tests.dance.checks import bone_lengths, frames_of, slowest_second, sound_of

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("fast_backend")]


def paired(real_data, names, folder):
    """None of this motion was danced to this music, so it cannot teach keeping time."""
    folder.mkdir()
    for name in names:
        shutil.copyfile(real_data / "dance" / f"{name}.bvh", folder / f"{name}.bvh")
        shutil.copyfile(real_data / "dance" / "vibe_ace.ogg", folder / f"{name}.ogg")
    return folder


def test_the_demo_keeps_time_with_music_that_it_never_heard(cli, tmp_path):
    results = cli("dance", "demo", "--out", tmp_path, "--json").json
    assert results["beat_align"] > 2 * results["beat_align_control"]
    assert results["val_loss"] < results["baseline"]


def test_salsa_is_rebuilt_from_its_codes_and_danced_to_jazz(cli, real_data, tmp_path):
    folder = paired(real_data, [f"salsa_0{number}" for number in (1, 2, 3, 5)], tmp_path / "pairs")
    run, video, joints = tmp_path / "run", tmp_path / "a.mp4", tmp_path / "a.npz"
    results = cli("dance", "train", folder, "--fps", 60, "--out", run, "--json").json
    assert results["held_out"] == ["salsa_05"]
    assert results["joint_error"] < results["mean_pose_error"] / 2
    assert min(results["codes_used"]["held_out"].values()) >= results["codes"] / 4

    music = folder / "salsa_01.ogg"
    assert cli("dance", "generate", run, music, "--out", video, "--out", joints).status == 0
    seconds, sound = soundfile.info(music).duration, sound_of(video)
    assert len(sound) / 8000 == pytest.approx(seconds, abs=0.05)
    assert len(frames_of(video)) / 30 == pytest.approx(seconds, abs=0.05)
    assert sound.std() > 0.02
    real, danced = read_motion(folder / "salsa_05.bvh", 60), np.load(joints)["joints"]
    assert slowest_second(danced) > 0.05 * real.skeleton.leg_length
    ours, true = (bone_lengths(each, real.skeleton.parents) for each in (danced, real.joints))
    np.testing.assert_allclose(ours / true.mean(axis=0), 1, rtol=0.01)


def test_a_lone_take_of_another_skeleton_trains(cli, real_data, tmp_path):
    folder = paired(real_data, ["modern_05_20"], tmp_path / "pairs")
    run, joints = tmp_path / "run", tmp_path / "a.npz"
    results = cli("dance", "train", folder, "--preset", "small", "--out", run, "--json").json
    assert results["joint_error"] < results["mean_pose_error"]
    assert cli("dance", "generate", run, folder / "modern_05_20.ogg", "--out", joints).status == 0
    assert np.isfinite(np.load(joints)["joints"]).all()
