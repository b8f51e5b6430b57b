"""A small synthesiser: drums, a bass and chords, from sine waves and noise."""

from collections.abc import Iterator

import numpy as np

from pyneuro.backends import Array
from pyneuro.dance.synthetic.pieces import Piece

RATE = 22_050

_CHORDS = [(0, 4, 7), (-3, 0, 4), (-7, -3, 0), (-5, -1, 2)]  # in semitones: I, vi, IV, V
_BRASS = (1, 0.6, 0.45, 0.3, 0.2)  # the strength of each harmonic
_BELL = (1, 0, 0.15)
_BASS = (1, 0.4)


def play(piece: Piece) -> Array:
    """The piece's sound, with ``RATE`` samples a second."""
    random = np.random.default_rng(piece.seed)
    key, period = int(random.integers(-4, 5)), 60 / piece.tempo
    track = np.zeros(round(piece.seconds * RATE))
    for beat, time in enumerate(piece.beats()[1:], 1):
        chord = [key + note for note in _CHORDS[beat // 4 % 4]]
        for delay, sound in _sounds(piece.style(beat), beat, chord, random):
            room = track[round((time + delay * period) * RATE) :][: len(sound)]
            room += sound[: len(room)]
    track *= 0.9 / np.abs(track).max()
    return track.astype(np.float32)


def _sounds(
    style: str, beat: int, chord: list[int], random: np.random.Generator
) -> Iterator[tuple[float, Array]]:
    """What is played in one beat, each with its delay as a share of the beat."""
    strong = beat % 2 == 0
    tune = chord[random.integers(3)] + 12
    if style == "disco":
        yield 0, _kick()
        yield 0, (0.15 if strong else 0.5) * _noise(0.05, random)
        yield 0, 0.2 * _tone([tune], 0.12, _BRASS)
        yield 0.5, 0.35 * _tone([chord[0] - (24 if strong else 12)], 0.1, _BASS)
    elif style == "march":
        yield 0, (1 if strong else 0.4) * _kick()
        yield 0, (0.3 if strong else 0.6) * _noise(0.09, random)
        yield 0, 0.3 * _tone([chord[0] - 12, tune] if strong else chord, 0.18, _BRASS)
    else:
        yield 0, (0.7 if strong else 0.3) * _kick()
        yield 0, 0.12 * _noise(0.015, random)
        yield 0, 0.4 * _tone([chord[0] - 12, tune] if strong else [*chord, tune], 0.45, _BELL)


def _times(decay: float) -> Array:
    """The times of a sound's samples, until exp(−t / decay) has died away."""
    return np.arange(round(7 * decay * RATE)) / RATE


def _kick() -> Array:
    """A sine wave whose pitch drops from 150 Hz to 50."""
    t = _times(0.07)
    cycles = 50 * t + 3 * (1 - np.exp(-t / 0.03))
    wave: Array = np.sin(2 * np.pi * cycles) * np.exp(-t / 0.07)
    return wave


def _noise(decay: float, random: np.random.Generator) -> Array:
    t = _times(decay)
    wave: Array = random.uniform(-1, 1, len(t)) * np.exp(-t / decay)
    return wave


def _tone(notes: list[int], decay: float, harmonics: tuple[float, ...]) -> Array:
    """Notes played together, each given in semitones above middle C."""
    t = _times(decay).astype(np.float32)
    wave = np.zeros_like(t)
    for note in notes:
        for number, strength in enumerate(harmonics, 1):
            wave += strength * np.sin(2 * np.pi * 261.63 * 2 ** (note / 12) * number * t)
    envelope = (t / 0.01).clip(max=1) * np.exp(-t / decay)
    sound: Array = wave * envelope / len(notes)
    return sound
