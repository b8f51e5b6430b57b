"""From a sound file to 438 numbers for each code's frame.

The sound is analysed 60 times a second, which places its beats finely, and each eight of those
frames are then summed up in one row.
"""

import warnings
from dataclasses import dataclass
from pathlib import Path

import librosa
import numpy as np
import soundfile

from pyneuro import limits
from pyneuro.backends import Array
from pyneuro.dance.timing import FPS, STRIDE

SUFFIXES = (".wav", ".ogg", ".flac", ".mp3")
GROUPS = {
    "mfcc": slice(0, 20),  # the timbre: the outline of the spectrum
    "delta": slice(20, 40),  # how fast the timbre is changing
    "chroma": slice(40, 52),  # how strong each of the twelve notes is, in any octave
    "onset": slice(52, 53),  # how much new sound begins
    "beat": slice(53, 54),  # 1 if a beat falls here
    "tempogram": slice(54, 438),  # how well the onsets repeat after 0, 1, …, 383 frames
}
FEATURES = 438
SHORTEST_SECONDS = 2

_BLOCK = 2**22  # samples read at a time
_BYTES_A_SAMPLE, _BYTES_A_SECOND = 8, 1_000_000
_HOP = 256
_RATE = FPS * _HOP
_LAGS = 384
_SILENCE = 1e-4  # of full scale, or −80 dB: the rounding noise of 16-bit sound lies below it


@dataclass(frozen=True)
class Music:
    """``features`` is (codes, 438), and ``beats`` holds the frames on which a beat falls."""

    features: Array
    beats: Array
    seconds: float

    @property
    def frames(self) -> int:
        """How many frames of motion it takes to fill the music."""
        return round(self.seconds * FPS)


def read_music(path: str | Path) -> Music:
    """Analyse a wav, ogg, flac or mp3 file, of any sample rate and number of channels."""
    if not Path(path).is_file():
        raise FileNotFoundError(f"there is no file {path}; give a wav, ogg, flac or mp3 file")
    try:
        with open(path, "rb") as stream, soundfile.SoundFile(stream) as file:
            rate, blocks = file.samplerate, [np.zeros(0, np.float32)]
            if file.frames < 2**62:  # else not known
                _check_length(file.frames, rate, path)
            while len(block := file.read(_BLOCK // file.channels, "float32", always_2d=True)):
                blocks.append(block.mean(axis=1))
                if file.frames >= 2**62:
                    _check_length(sum(map(len, blocks)), rate, path)
    except soundfile.LibsndfileError as error:
        raise ValueError(
            f"cannot read {path} as sound ({error.error_string.rstrip('.')}); "
            "give a whole wav, ogg, flac or mp3 file"
        ) from None
    return analyze(np.concatenate(blocks), rate, str(path))


def _check_length(samples: int, rate: int, path: str | Path) -> None:
    memory = _BYTES_A_SAMPLE * samples + _BYTES_A_SECOND * samples / rate
    limits.SECONDS.check(samples // rate, str(path), "give a part of it", memory)
    limits.require_memory(f"analysing {path}", "give a part of it", host=memory)


def analyze(samples: Array, rate: int, name: str = "the music") -> Music:
    """The features and beats of one channel of sound, with ``rate`` samples a second."""
    seconds = len(samples) / rate
    _check(samples, seconds, name)
    samples = samples / np.abs(samples).max()  # a dance should not depend on the volume knob
    samples = librosa.resample(samples.astype(np.float32), orig_sr=rate, target_sr=_RATE)
    codes = -(-round(seconds * FPS) // STRIDE)
    samples = librosa.util.fix_length(samples, size=codes * STRIDE * _HOP - 1)

    power = librosa.feature.melspectrogram(y=samples, sr=_RATE, n_fft=4 * _HOP, hop_length=_HOP)
    decibels = librosa.power_to_db(power)  # (128, frames)
    mfcc = librosa.feature.mfcc(S=decibels, n_mfcc=20)  # (20, frames)
    onset = librosa.onset.onset_strength(S=decibels, n_fft=4 * _HOP, hop_length=_HOP)  # (frames,)
    tempogram = _tempogram(onset)  # (384, codes)
    beats = _beats(onset, tempogram)
    features = [
        _by_code(mfcc).mean(axis=-1),
        _by_code(librosa.feature.delta(mfcc)).mean(axis=-1),
        _chroma(samples)[:, :codes],
        _by_code(onset).max(axis=-1),
        np.isin(np.arange(codes), beats // STRIDE),
        tempogram,
    ]
    return Music(np.ascontiguousarray(np.vstack(features).T, np.float32), beats, seconds)


def _check(samples: Array, seconds: float, name: str) -> None:
    if seconds < SHORTEST_SECONDS:
        raise ValueError(
            f"{name} is too short, at {seconds:.2f} s; give at least {SHORTEST_SECONDS} s of music"
        )
    if not np.isfinite(samples).all():
        raise ValueError(f"{name} holds samples that are NaN or infinite; export it again")
    if np.ptp(samples) < 2 * _SILENCE:
        raise ValueError(f"{name} is silent, so there is nothing to dance to; give some music")


def _by_code(values: Array) -> Array:
    """(…, frames) as (…, codes, 8)."""
    return values.reshape(*values.shape[:-1], -1, STRIDE)


def _tempogram(onset: Array) -> Array:
    """The onsets' autocorrelation around the middle of each code.

    These are every eighth column of librosa's ``tempogram``, for an eighth of the memory.
    """
    padded = np.pad(onset, _LAGS // 2, mode="linear_ramp")[STRIDE // 2 :]
    windows = librosa.util.frame(padded, frame_length=_LAGS, hop_length=STRIDE)
    windows = windows * librosa.filters.get_window("hann", _LAGS)[:, None]
    return librosa.util.normalize(librosa.autocorrelate(windows, axis=0))


def _beats(onset: Array, tempogram: Array) -> Array:
    (tempo,) = librosa.feature.tempo(tg=tempogram, sr=_RATE, hop_length=_HOP)
    _, beats = librosa.beat.beat_track(
        onset_envelope=onset, sr=_RATE, hop_length=_HOP, bpm=tempo, trim=False
    )
    return np.asarray(beats)


def _chroma(samples: Array) -> Array:
    with warnings.catch_warnings():
        # The lowest octaves of a short piece are shorter than their window; zeros fill it.
        warnings.filterwarnings("ignore", "n_fft=.* is too large")
        return librosa.feature.chroma_cqt(
            y=samples[STRIDE * _HOP // 2 :], sr=_RATE, hop_length=STRIDE * _HOP, tuning=0.0
        )
