"""Pairing takes, the two stages, resuming, and what the trained dancer does."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

import pyneuro as pn
from pyneuro.dance import load_dancer, read_takes, tasks, train_dancer
from pyneuro.dance.takes import hold_out
from pyneuro.training import Recipe, RunFolder
from tests.capture.counting import count_replays
from tests.dance.checks import bone_lengths
from tests.dance.conftest import PIECE, TINY, write_pair


def digest(folder):
    return json.loads((folder / "run.json").read_text())["checkpoint_sha256"]


def test_files_pair_up_in_any_case_and_other_files_are_passed_over(tmp_path):
    write_pair(tmp_path, "a")
    (tmp_path / "a.bvh").rename(tmp_path / "A.BVH")
    for name in ("notes.txt", "._a.bvh"):
        (tmp_path / name).write_text("x")
    (take,) = read_takes(tmp_path)
    assert (take.name, len(take), len(take.motion.joints)) == ("A", 45, 360)


def test_a_take_ends_with_its_shorter_part_and_says_so(tmp_path, capsys):
    write_pair(tmp_path, "a")
    write_pair(tmp_path, "b", replace(PIECE, seconds=9))
    (tmp_path / "b.wav").replace(tmp_path / "a.wav")
    (tmp_path / "b.bvh").unlink()
    (take,) = read_takes(tmp_path)
    assert (len(take), take.music.seconds) == (45, 6)
    assert take.music.beats.max() < 360
    assert (
        "a has 6.0 s of motion and 9.0 s of music; using the first 6.0" in capsys.readouterr().err
    )


def test_held_out_motion_is_never_trained_on(takes):
    training, held_out = hold_out(range(20))
    assert (held_out, len(training), set(training) & set(held_out)) == ([3, 11, 19], 17, set())
    (first,), (last,) = hold_out(takes[:1])
    assert (len(first), len(last)) == (36, 9)
    assert np.array_equal(
        np.vstack([first.motion.joints, last.motion.joints]), takes[0].motion.joints
    )


def test_no_window_runs_from_one_take_into_the_next():
    windows = tasks.Windows([np.zeros(7), np.ones(9)], 4)
    rows = windows.drawn(Recipe(batch_size=200), step=0)
    assert set(rows[:, 0]) == {0, 1, 2, 3, 7, 8, 9, 10, 11, 12}
    assert windows.in_turn(quick=False)[0][:, 0].tolist() == [0, 3, 7, 10]


def test_the_gpts_stage_leaves_the_vqvaes_as_they_were(run, fast_backend):
    saved = RunFolder(run / "codebooks").load()[1].contents["model"]
    final = load_dancer(run).codebooks.state_dict()
    assert list(saved) == list(final)
    assert all(pn.equal(saved[name], final[name]) for name in saved)


@pytest.mark.parametrize("step", [0, 15])
@pytest.mark.parametrize("stage", [tasks.Rebuilding, tasks.Choreography])
def test_a_run_stopped_in_either_stage_resumes_to_the_same_bits(
    stage, step, takes, run, tmp_path, fast_backend, monkeypatch
):
    def stop(task, number, batch=stage.batch):
        if number == step:
            raise KeyboardInterrupt
        return batch(task, number)

    with monkeypatch.context() as patch:
        patch.setattr(stage, "batch", stop)
        with pytest.raises(KeyboardInterrupt):
            train_dancer(takes, TINY, tmp_path)
    if stage is tasks.Rebuilding:
        with pytest.raises(ValueError, match="stopped before its GPT was trained"):
            load_dancer(tmp_path)
    train_dancer(takes, {}, tmp_path, resume=True)
    assert digest(tmp_path) == digest(run)


def test_a_run_can_be_lengthened_but_not_changed(takes, run, tmp_path, fast_backend):
    out = shutil.copytree(run, tmp_path / "run")
    with pytest.raises(ValueError, match="trained on other data"):
        train_dancer(takes[::-1], {}, out, resume=True)
    with pytest.raises(ValueError, match="started with mask ordered, not full"):
        train_dancer(takes, {"mask": "full"}, out, resume=True)
    with pytest.raises(ValueError, match="a context of 45 does not fit"):
        train_dancer(takes, {"context": 45}, out, overwrite=True)
    assert digest(out) == digest(run)
    assert train_dancer(takes, {"steps": 35}, out, resume=True).results["steps"] == 35
    assert digest(out / "codebooks") == digest(run / "codebooks")


def test_a_dance_fills_the_music_keeps_its_bones_and_depends_on_the_seed(run, takes, fast_backend):
    dancer, music = load_dancer(run), replace(takes[0].music, seconds=5.95)
    first, again, other = (dancer.dance(music, seed=seed).joints for seed in (1, 1, 2))
    assert first.shape == (357, 21, 3)
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    assert first[..., 1].min() >= 0
    lengths = bone_lengths(first, dancer.skeleton.parents)
    np.testing.assert_allclose(lengths / dancer.skeleton.lengths[1:], 1, rtol=1e-3)


def test_every_backend_dances_alike(run, takes, backend):
    music = takes[0].part(0, 6).music
    joints = load_dancer(run).dance(music, temperature=0).joints
    with pn.use_backend("cython"):
        expected = load_dancer(run).dance(music, temperature=0).joints
    np.testing.assert_allclose(joints, expected, atol=0.05, equal_nan=False)


def test_a_dance_begins_with_its_opening(run, takes, fast_backend):
    dancer, opening = load_dancer(run), takes[1].motion[:100]
    joints = dancer.dance(takes[0].music, opening).joints
    np.testing.assert_allclose(joints[:84], opening.joints[:84], atol=0.01, equal_nan=False)
    assert len(joints) == 360
    with pytest.raises(ValueError, match="ends before the music does"):
        dancer.dance(takes[0].music, takes[1].motion)


def test_a_model_that_would_stand_still_is_made_to_move(run, takes, fast_backend, monkeypatch):
    dancer, written = load_dancer(run), []
    dancer.gpt.upper_head.bias.data[3] = 100
    decode = dancer.codebooks.decode
    monkeypatch.setattr(dancer.codebooks, "decode", lambda c: written.append(c) or decode(c))
    dancer.dance(takes[0].music)
    assert np.flatnonzero(written[0].upper[:30] == 3).tolist() == [0, 1, 2, 3, 17, 18, 19, 20]


def test_every_training_step_after_the_first_is_replayed(takes, tmp_path, fast_backend):
    with count_replays() as replays:
        train_dancer(takes, TINY, tmp_path)
    assert len(replays) >= (TINY["codebook_steps"] - 1) + (TINY["steps"] - 1)
