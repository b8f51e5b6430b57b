"""Motion as the models want it: joint positions at 60 frames a second, standing on y = 0."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.interpolate import make_interp_spline

from pyneuro import limits
from pyneuro.backends import Array
from pyneuro.dance.bvh import Capture, read_bvh
from pyneuro.dance.skeleton import Skeleton, find_skeleton
from pyneuro.dance.timing import FPS, STRIDE

_BYTES_A_POSITION = 150  # with its rotation, before and after resampling
_LEAP = 3  # times a brisk step of the same take
_LONGEST_LEAP = 8  # frames


@dataclass(frozen=True)
class Motion:
    """``joints`` is (frames, joints, 3), in the units of the skeleton's lengths, with y up."""

    skeleton: Skeleton
    joints: Array

    @property
    def seconds(self) -> float:
        return len(self.joints) / FPS

    def __getitem__(self, frames: slice) -> Motion:
        return Motion(self.skeleton, self.joints[frames])

    def headings(self) -> Array:
        """The angle about y, in each frame, of the line from one hip to the other."""
        first, second = self.skeleton.hips
        x, _, z = (self.joints[:, second] - self.joints[:, first]).T
        angles: Array = np.arctan2(-z, x)
        return angles


def read_motion(path: str | Path, fps: float | None = None) -> Motion:
    """Read a BVH file. ``fps`` is its true frame rate, if its header gives a wrong one."""
    if fps is not None and not 1 <= fps <= 10_000:
        raise ValueError(f"fps is {fps}; give a frame rate from 1 to 10,000")
    capture = read_bvh(path)
    return from_capture(capture._replace(fps=fps or capture.fps), str(path))


def from_capture(capture: Capture, name: str = "the motion") -> Motion:
    """Find the body, drop any opening rest pose, resample, and stand it on the floor."""
    frames = len(capture.table) + FPS * min(len(capture.table) / capture.fps, limits.SECONDS.most)
    memory = _BYTES_A_POSITION * frames * len(capture.joints)
    limits.require_memory(f"posing {name}", "give a part of it", host=memory)
    positions = _without_rest_pose(capture.positions())
    seconds = len(positions) / capture.fps
    if len(positions) < 2 or not STRIDE / FPS <= seconds <= limits.SECONDS.most:
        raise ValueError(
            f"{name} lasts {seconds:,.2f} s; give from {STRIDE / FPS:.2f} to "
            f"{limits.SECONDS.most:,} s of motion"
        )
    names, parents, _, _ = zip(*capture.joints, strict=True)
    try:
        skeleton, kept = find_skeleton(names, parents, positions)
    except ValueError as error:
        raise ValueError(
            f"{name} is not a humanoid: {error}; give a body with two legs, a spine and two arms"
        ) from None
    joints = _upright(_resample(positions[:, kept], capture.fps), skeleton)
    return _on_stage(Motion(skeleton, joints))


def turn(points: Array, angles: Array | float) -> Array:
    """Points (frames, …, 3) turned about the y axis, by one angle or by one for each frame."""
    x, y, z = points.T
    cos, sin = np.cos(angles), np.sin(angles)
    return np.stack([cos * x + sin * z, y, cos * z - sin * x]).T


def _without_rest_pose(positions: Array) -> Array:
    """Many files open with a T-pose, and then leap into the dance faster than a body can move."""
    if len(positions) < 2:
        return positions
    steps = np.linalg.norm(np.diff(positions, axis=0), axis=-1).mean(axis=1)
    held = int(np.argmax(steps > 0))  # the pose may be repeated
    leaps = steps[held:] > _LEAP * np.quantile(steps[held:], 0.9)
    leap = int(leaps.argmin())  # in a file that was smoothed, it takes a few frames
    return positions[held + leap :] if 0 < leap <= _LONGEST_LEAP else positions


def _resample(positions: Array, fps: float) -> Array:
    frames = round(len(positions) * FPS / fps)
    places = (np.arange(frames) * fps / FPS).clip(max=len(positions) - 1)
    joints: Array = make_interp_spline(np.arange(len(positions)), positions, k=1)(places)
    return joints


def _upright(joints: Array, skeleton: Skeleton) -> Array:
    """Up is the axis along which the chest is, on average, furthest from the feet."""
    rise = (joints[:, skeleton.chest] - joints[:, skeleton.feet].mean(axis=1)).mean(axis=0)
    axis = int(np.abs(rise).argmax())
    joints = np.roll(joints, 1 - axis, axis=-1)  # a roll of the axes never mirrors the body
    return joints * [-1, -1, 1] if rise[axis] < 0 else joints


def _on_stage(motion: Motion) -> Motion:
    """Start above the origin, with the floor at y = 0, and on average face the viewer at +z."""
    skeleton, joints = motion.skeleton, motion.joints
    floor = np.quantile(joints[..., 1].min(axis=1), 0.1)  # in most frames, something is on it
    joints = joints - [joints[0, 0, 0], floor, joints[0, 0, 2]]
    headings = motion.headings()
    # The hips' line leaves front and back open, but feet point forwards.
    soles = joints[:, skeleton.feet] - joints[:, [skeleton.parents[f] for f in skeleton.feet]]
    backwards = turn(soles, -headings)[..., 2].mean() < 0
    usual = np.arctan2(np.sin(headings).mean(), np.cos(headings).mean())
    return Motion(skeleton, turn(joints, np.pi * backwards - usual).astype(np.float32))
