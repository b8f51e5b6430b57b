"""The clock that music and motion share."""

FPS = 60
"""Frames of motion in a second."""

STRIDE = 8
"""Frames that one code stands for, so there are 7.5 codes in a second."""
