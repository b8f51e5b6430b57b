"""How good a dance is, in two numbers."""

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import argrelmin

from pyneuro.backends import Array
from pyneuro.dance.motion import Motion


def joint_speed(motion: Motion) -> Array:
    """The joints' mean speed from each frame to the next, smoothed by a Gaussian of 5 frames."""
    speed = np.linalg.norm(np.diff(motion.joints, axis=0), axis=-1).mean(axis=1)
    smooth: Array = gaussian_filter1d(speed, 5)
    return smooth


def beat_align(motion: Motion, beats: Array) -> float:
    """The mean over the music's beats of exp(−d² / 18), from 0 to 1.

    A dancer marks a beat by arriving at a pose, so d is the distance in frames from the beat to
    the nearest minimum of speed.
    """
    (pauses,) = argrelmin(joint_speed(motion))
    beats = beats[beats < len(motion.joints)]
    if len(pauses) == 0 or len(beats) == 0:
        return 0.0
    distances = np.array([np.abs(pauses - beat).min() for beat in beats])
    return float(np.exp(-(distances**2) / 18).mean())


def poses(motion: Motion) -> Array:
    """The joints as seen from the root, in leg lengths: (frames, joints − 1, 3)."""
    from_root: Array = motion.joints[:, 1:] - motion.joints[:, :1]
    return from_root / motion.skeleton.leg_length


def joint_error(guess: Array, truth: Array) -> float:
    """The mean distance between two sets of ``poses``."""
    return float(np.linalg.norm(guess - truth, axis=-1).mean())
