"""Measuring what was generated, without the code that generated it."""

import subprocess

import numpy as np
from imageio_ffmpeg import get_ffmpeg_exe


def decode(video, *options):
    command = [get_ffmpeg_exe(), "-v", "error", "-i", video, *options, "-"]
    return subprocess.run(command, capture_output=True, check=True).stdout


def sound_of(video):
    """One channel, with 8,000 samples a second."""
    return np.frombuffer(decode(video, "-ac", "1", "-ar", "8000", "-f", "f32le"), np.float32)


def frames_of(video):
    raw = decode(video, "-s", "64x54", "-pix_fmt", "gray", "-f", "rawvideo")
    return np.frombuffer(raw, np.uint8).reshape(-1, 54, 64).astype(float)


def bone_lengths(joints, parents):
    return np.linalg.norm(joints[:, 1:] - joints[:, parents[1:]], axis=-1)


def slowest_second(joints):
    """The least mean speed of the joints about the root, in any one second."""
    steps = np.linalg.norm(np.diff(joints - joints[:, :1], axis=0), axis=-1).mean(axis=1)
    return np.convolve(steps, np.ones(60), "valid").min()
