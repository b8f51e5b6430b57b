"""Drawing one frame: a figure on a stage, in perspective.

Lengths are in leg lengths. The upper body is warm in colour and the lower cool, as each has a
codebook of its own.
"""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from pyneuro.backends import Array
from pyneuro.dance.motion import turn
from pyneuro.dance.skeleton import Skeleton

SIZE = (640, 540)

_FINE = 2  # drawn this much larger and then reduced, which smooths the edges
_WIDTH, _HEIGHT = _FINE * SIZE[0], _FINE * SIZE[1]
_CAMERA_HEIGHT, _CAMERA_DISTANCE, _CAMERA_ANGLE = 1.45, 5.0, 0.3
_FOCAL_LENGTH, _HORIZON = 1.95 * _HEIGHT, 0.3 * _HEIGHT
_HEAD_RADIUS = 0.105

_SKY, _FLOOR = np.array([13, 15, 33]), np.array([38, 43, 78])
_TILES, _SHADOW, _LIGHT = np.array([78, 86, 138]), (23, 26, 50), np.array([255, 226, 150])
_UPPER, _LOWER = np.array([255, 172, 110]), np.array([84, 190, 245])
_TRUNK = np.array([240, 104, 92])  # unlike the arms, which pass in front of it


class Stage:
    """Draws poses of one skeleton."""

    def __init__(self, skeleton: Skeleton, caption: str = "") -> None:
        self.skeleton = skeleton
        self.head, self.radii = _head(skeleton), _radii(skeleton)
        self.bones = [j for j, length in enumerate(skeleton.lengths) if length > 0]
        self.colors = np.tile(_UPPER, (len(skeleton.names) + 1, 1))  # the last is the head's
        self.colors[skeleton.lower] = _LOWER
        self.colors[skeleton.path(skeleton.chest)] = _TRUNK
        self.colors[np.flatnonzero(np.equal(skeleton.parents, skeleton.chest))] = _TRUNK
        self.backdrop = _backdrop(caption)

    def draw(self, joints: Array, focus: Array, pulse: float = 0.0) -> Image.Image:
        """``joints`` is (joints, 3), and the camera faces ``focus``. ``pulse`` is 1 on a beat."""
        image = self.backdrop.copy()
        pen = ImageDraw.Draw(image)
        focus = focus * [1, 0, 1] / self.skeleton.leg_length
        joints = joints / self.skeleton.leg_length - focus
        _draw_floor(pen, focus, pulse)
        self._draw_shadow(pen, joints)
        self._draw_body(pen, joints)
        return image.reduce(_FINE)

    def _draw_shadow(self, pen: ImageDraw.ImageDraw, joints: Array) -> None:
        points, scales = _project(joints * [1, 0, 1] + joints[:, 1:2] * [0.45, 0, -0.6])
        radii = 0.6 * self.radii * scales
        for joint in self.bones:
            ends = [self.skeleton.parents[joint], joint]
            _draw_bone(pen, points[ends], radii[ends], _SHADOW)

    def _draw_body(self, pen: ImageDraw.ImageDraw, joints: Array) -> None:
        joints = np.vstack([joints, joints[self.head].mean(axis=0)])  # the head is one more
        points, scales = _project(joints)
        radii = np.append(self.radii, _HEAD_RADIUS) * scales
        parts = [[self.skeleton.parents[joint], joint] for joint in self.bones] + [[-1, -1]]
        parts = [ends for ends in parts if ends[0] not in self.head]
        # Far parts go first, for near ones to cover, and they are darker.
        for ends in sorted(parts, key=lambda ends: scales[ends].sum()):
            nearness = scales[ends].mean() / scales[0] - 1
            color = _mix(_SKY, self.colors[ends[1]], 0.88 + 2 * nearness)
            _draw_bone(pen, points[ends], radii[ends], color)


def _project(points: Array) -> tuple[Array, Array]:
    """Each point's pixel, and the pixels that one unit covers there: nearer is larger."""
    x, y, z = turn(points, _CAMERA_ANGLE).T
    scales = _FOCAL_LENGTH / (_CAMERA_DISTANCE - z).clip(min=0.5)
    pixels = np.stack([_WIDTH / 2 + scales * x, _HORIZON + scales * (_CAMERA_HEIGHT - y)])
    return pixels.T, scales.T


def _draw_bone(pen: ImageDraw.ImageDraw, ends: Array, radii: Array, color: tuple[int, ...]) -> None:
    """Two discs, and the tapering band between them."""
    (x0, y0), (x1, y1) = ends.tolist()
    r0, r1 = radii.tolist()
    length = max(((x1 - x0) ** 2 + (y1 - y0) ** 2) ** 0.5, 1e-6)
    nx, ny = (y0 - y1) / length, (x1 - x0) / length
    one_side = [(x0 + r0 * nx, y0 + r0 * ny), (x1 + r1 * nx, y1 + r1 * ny)]
    other_side = [(x1 - r1 * nx, y1 - r1 * ny), (x0 - r0 * nx, y0 - r0 * ny)]
    pen.polygon(one_side + other_side, color)
    pen.ellipse((x0 - r0, y0 - r0, x0 + r0, y0 + r0), color)
    pen.ellipse((x1 - r1, y1 - r1, x1 + r1, y1 + r1), color)


def _draw_floor(pen: ImageDraw.ImageDraw, focus: Array, pulse: float) -> None:
    """Dots that stay put as the camera follows the dancer, and a ring that flashes on the beat."""
    marks = np.arange(-8, 9) / 2
    dots = np.stack(np.meshgrid(marks, [0], marks), axis=-1).reshape(-1, 3) - focus % 0.5
    glow = 1 - np.linalg.norm(dots, axis=-1) / 3.2
    points, scales = _project(dots[glow > 0])
    for (x, y), r, share in zip(points.tolist(), 0.022 * scales, glow[glow > 0], strict=True):
        pen.ellipse((x - r, y - r / 2, x + r, y + r / 2), _mix(_FLOOR, _TILES, 2 * share))
    angles = np.linspace(0, 2 * np.pi, 97)
    ring, _ = _project(turn(np.tile([0.95 - 0.1 * pulse, 0, 0], (97, 1)), angles))
    pen.line(ring.ravel().tolist(), _mix(_TILES, _LIGHT, pulse), round(3 + 4 * pulse))


def _backdrop(caption: str) -> Image.Image:
    shares = np.interp(np.arange(_HEIGHT), [0.2 * _HEIGHT, 0.65 * _HEIGHT], [0, 1])
    column = np.array([[_mix(_SKY, _FLOOR, share)] for share in shares], np.uint8)
    image = Image.fromarray(column.repeat(_WIDTH, axis=1))
    ImageDraw.Draw(image).text((28, 22), caption, (150, 157, 200), ImageFont.load_default(28))
    return image


def _mix(start: Array, end: Array, share: float) -> tuple[int, ...]:
    return tuple((start + min(max(share, 0), 1) * (end - start)).astype(int).tolist())


def _head(skeleton: Skeleton) -> list[int]:
    """The last stretch of whatever rises from the chest and is not an arm."""
    chest = skeleton.path(skeleton.chest)
    arms = {skeleton.path(hand)[len(chest)] for hand in skeleton.hands}
    neck = [joint for joint in skeleton.upper if not arms & set(skeleton.path(joint))]
    top = max(map(skeleton.depth, neck))
    return [joint for joint in neck if skeleton.depth(joint) > top - 0.2 * skeleton.leg_length]


def _radii(skeleton: Skeleton) -> Array:
    """A joint is as thick as what hangs from it is long, so limbs taper to the fingers."""
    reach = np.zeros(len(skeleton.names))
    for joint in reversed(range(1, len(reach))):
        parent = skeleton.parents[joint]
        reach[parent] = max(reach[parent], reach[joint] + skeleton.lengths[joint])
    radii: Array = 0.016 + 0.052 * (reach / skeleton.leg_length).clip(max=1.2)
    radii[skeleton.path(skeleton.chest)] = 0.095
    return radii
