"""The 438 features, and the files that they come from."""

import librosa
import numpy as np
import pytest
import soundfile

from pyneuro.dance import analyze, music, read_music, synthetic
from pyneuro.dance.music import GROUPS
from tests.dance.conftest import PIECE

RATE = synthetic.RATE
SOUND = synthetic.play(PIECE)


def test_the_features_are_438_at_seven_and_a_half_a_second():
    features = analyze(SOUND, RATE).features
    assert features.shape == (45, 438)
    assert np.isfinite(features).all()
    assert [features[:, group].shape[1] for group in GROUPS.values()] == [20, 20, 12, 1, 1, 384]


@pytest.mark.parametrize("tempo", [82, 105, 128])
def test_the_beats_are_where_they_were_played(tempo):
    piece = synthetic.Piece(synthetic.STYLES, tempo, 10)
    heard = analyze(synthetic.play(piece), RATE)
    played = [60 * time for time in piece.beats() if 0.2 < time < 9.8]
    assert max(np.abs(heard.beats - frame).min() for frame in played) <= 2.5
    assert np.flatnonzero(heard.features[:, GROUPS["beat"]]).tolist() == [*heard.beats // 8]


def test_a_steady_a_is_chroma_nine_and_needs_no_beat():
    tone = np.sin(2 * np.pi * 440 * np.arange(2 * RATE) / RATE)
    features = analyze(tone, RATE).features
    assert set(features[1:-1, GROUPS["chroma"]].argmax(axis=1)) == {9}
    assert np.isfinite(features).all()


def test_the_tempogram_is_librosas():
    onset = np.random.default_rng(0).random(800)
    expected = librosa.feature.tempogram(onset_envelope=onset)[:, 4::8]
    np.testing.assert_allclose(music._tempogram(onset), expected, atol=1e-9, equal_nan=False)


@pytest.mark.parametrize(
    ("suffix", "rate", "gains"),
    [
        (".wav", 96_000, [0.05]),
        (".flac", 8000, [1, 1]),
        (".ogg", 44_100, [0, 1]),
        (".MP3", 48_000, [1, 0.5]),
    ],
)
def test_format_rate_channels_and_volume_leave_the_beats_alone(suffix, rate, gains, tmp_path):
    samples = librosa.resample(SOUND, orig_sr=RATE, target_sr=rate)
    path = tmp_path / f"曲{suffix}"
    with path.open("wb") as file:
        soundfile.write(file, 0.8 * np.outer(samples, gains), rate, format=suffix[1:])
    heard, expected = read_music(path), analyze(SOUND, RATE)
    assert heard.seconds == pytest.approx(6, abs=0.01)
    assert np.abs(heard.beats - expected.beats).max() <= 1


def test_the_volume_changes_no_feature():
    loud, quiet = (analyze(gain * SOUND, RATE).features for gain in (1, 1 / 64))
    assert np.array_equal(loud, quiet)


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        (np.zeros(3 * RATE), "is silent"),
        (np.full(3 * RATE, 0.5), "is silent"),
        (SOUND[: RATE // 2], "too short, at 0.50 s; give at least 2 s"),
        (SOUND[:0], "too short"),
        (np.append(SOUND, np.nan), "NaN"),
    ],
)
def test_sound_that_cannot_be_danced_to_is_refused(samples, message, tmp_path):
    soundfile.write(tmp_path / "a.wav", samples, RATE, "FLOAT")
    with pytest.raises(ValueError, match=rf"a\.wav .*{message}"):
        read_music(tmp_path / "a.wav")


def test_a_file_that_is_missing_unreadable_or_endless_is_refused(tmp_path):
    path = tmp_path / "a.wav"
    with pytest.raises(FileNotFoundError, match="there is no file"):
        read_music(path)
    for contents in (b"", b"not a sound" * 100):
        path.write_bytes(contents)
        with pytest.raises(ValueError, match=r"cannot read .*a\.wav as sound"):
            read_music(path)
    soundfile.write(path, SOUND[:8000], samplerate=1)
    with pytest.raises(ValueError, match="8,000 seconds, over the limit of 7,200"):
        read_music(path)
