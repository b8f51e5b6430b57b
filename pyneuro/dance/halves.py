"""The two halves of a body as rows of numbers, one row a frame, and the way back to joints.

A pose should look the same wherever the dancer stands and whichever way they face. So each joint
is measured from the root, in leg lengths, with the hips turned to the front. The legs carry the
dancer about, and so the lower half has five more numbers: the root's step along x and z since the
last frame, its height, and the cosine and sine of the heading.
"""

from typing import NamedTuple

import numpy as np

from pyneuro.backends import Array
from pyneuro.dance.motion import Motion, turn
from pyneuro.dance.skeleton import Skeleton
from pyneuro.dance.timing import STRIDE

ROOT_CHANNELS = 5


class Halves(NamedTuple):
    """One array for each half of the body, with time along its first axis."""

    upper: Array
    lower: Array


def channels(skeleton: Skeleton) -> tuple[int, int]:
    """How many numbers a row has, in the upper half and in the lower."""
    return 3 * len(skeleton.upper), ROOT_CHANNELS + 3 * len(skeleton.lower)


def split(motion: Motion) -> Halves:
    """Rows (frames, channels) for each half."""
    skeleton, frames = motion.skeleton, len(motion.joints)
    joints = motion.joints / skeleton.leg_length
    root, headings = joints[:, 0], motion.headings()
    poses = turn(joints - root[:, None], -headings)
    # One frame's step is tiny beside a pose; times 8, the loss takes notice of it.
    steps = STRIDE * turn(np.diff(root, axis=0, prepend=root[:1]), -headings)
    carriage = [steps[:, 0], steps[:, 2], root[:, 1], np.cos(headings), np.sin(headings)]
    upper = poses[:, skeleton.upper].reshape(frames, -1)
    lower = np.column_stack([*carriage, poses[:, skeleton.lower].reshape(frames, -1)])
    return Halves(upper.astype(np.float32), lower.astype(np.float32))


def join(halves: Halves, skeleton: Skeleton) -> Motion:
    """The reverse of ``split``, starting above the origin.

    A decoder knows nothing of bones, and shortens an arm that it is unsure of. Each gets its
    length back here.
    """
    frames = len(halves.upper)
    step_x, step_z, height, cos, sin = halves.lower[:, :ROOT_CHANNELS].T
    headings = np.arctan2(sin, cos)
    steps = turn(np.column_stack([step_x, np.zeros(frames), step_z]), headings) / STRIDE
    root = steps.cumsum(axis=0)
    root[:, 1] = height

    poses = np.zeros((frames, len(skeleton.names), 3))
    poses[:, skeleton.upper] = halves.upper.reshape(frames, -1, 3)
    poses[:, skeleton.lower] = halves.lower[:, ROOT_CHANNELS:].reshape(frames, -1, 3)
    joints = (turn(poses, headings) + root[:, None]) * skeleton.leg_length
    return Motion(skeleton, skeleton.restore_bones(joints))
