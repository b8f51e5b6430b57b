"""A figure that dances by rule: it arrives at a pose on each beat, and eases on to the next."""

from typing import NamedTuple

import numpy as np

from pyneuro.backends import Array
from pyneuro.dance.bvh import Capture, Joint
from pyneuro.dance.synthetic.pieces import Piece
from pyneuro.dance.timing import FPS

_PLACE = ("Xposition", "Yposition", "Zposition")
_TURN = ("Zrotation", "Xrotation", "Yrotation")


def _arm(side: str, sign: int, first: int) -> list[Joint]:
    return [
        Joint(f"{side}_shoulder", 2, (18 * sign, 2, 0), _TURN),
        Joint(f"{side}_elbow", first, (0, -29, 0), _TURN),
        Joint(f"{side}_wrist", first + 1, (0, -25, 0), _TURN),
        Joint(f"{side}_wrist.end", first + 2, (0, -10, 0)),
    ]


def _leg(side: str, sign: int, first: int) -> list[Joint]:
    return [
        Joint(f"{side}_hip", 0, (9 * sign, -5, 0), _TURN),
        Joint(f"{side}_knee", first, (0, -43, 0), _TURN),
        Joint(f"{side}_ankle", first + 1, (0, -42, 0), _TURN),
        Joint(f"{side}_ankle.end", first + 2, (0, -5, 15)),
    ]


# In centimetres. The figure faces +z, with its arms hanging.
JOINTS = [
    Joint("pelvis", -1, (0, 0, 0), _PLACE + _TURN),
    Joint("waist", 0, (0, 16, 0), _TURN),
    Joint("chest", 1, (0, 29, 0), _TURN),
    Joint("neck", 2, (0, 14, 0), _TURN),
    Joint("neck.end", 3, (0, 20, 0)),
    *_arm("left", 1, 5),
    *_arm("right", -1, 9),
    *_leg("left", 1, 13),
    *_leg("right", -1, 17),
]


class Pose(NamedTuple):
    """Angles in degrees, each a lift to the side or to the front.

    An arm is (side, front, the elbow's side, the elbow's front), and a leg is (side, front, the
    knee's bend). The body is (twist, lean to the left, lean forwards).
    """

    left_arm: tuple[int, int, int, int]
    right_arm: tuple[int, int, int, int]
    left_leg: tuple[int, int, int]
    right_leg: tuple[int, int, int]
    body: tuple[int, int, int]

    def mirrored(self) -> Pose:
        twist, lean, bow = self.body
        return Pose(
            self.right_arm, self.left_arm, self.right_leg, self.left_leg, (-twist, -lean, bow)
        )

    def row(self) -> list[float]:
        """The pose as a row of a BVH table, with the pelvis at the origin."""
        twist, lean, bow = self.body
        row: list[float] = [0, 0, 0, 0, 0, twist]
        row += [-lean, bow, twist / 2, -lean / 2, 0, 0, lean / 2, 0, 0]  # waist, chest, neck
        for sign, (side, front, elbow_side, elbow) in ((1, self.left_arm), (-1, self.right_arm)):
            row += [sign * side, -front, 0, sign * elbow_side, -elbow, 0, 0, 0, 0]
        for sign, (side, front, knee) in ((1, self.left_leg), (-1, self.right_leg)):
            row += [sign * side, -front, sign * 12, 0, knee, 0, 0, front - knee, 0]
        return row


_ON_HIP, _STAND, _BENT = (45, -10, -95, 15), (4, 0, 0), (12, 32, 62)

# A move is two poses and then their mirror images, which fills a bar of four beats.
_MOVES = {
    "disco": [
        (  # point to the sky, then across to the floor
            Pose((145, 10, 0, 0), _ON_HIP, (22, 0, 0), (0, 12, 24), (15, -10, -4)),
            Pose((-25, 40, 0, 10), _ON_HIP, _BENT, _BENT, (-20, -8, 16)),
        ),
        (  # arms flung up, then pulled in
            Pose((135, 0, 10, 0), (135, 0, 10, 0), (30, 0, 0), _STAND, (0, -8, -6)),
            Pose((25, 15, 0, 125), (25, 15, 0, 125), _BENT, _BENT, (0, 0, 14)),
        ),
    ],
    "march": [
        (  # a knee up, against the other arm
            Pose((12, -45, 0, 25), (12, 65, 0, 75), (4, 80, 95), _STAND, (18, 0, 0)),
            Pose((10, 0, 0, 15), (10, 0, 0, 15), (5, 12, 24), (5, 12, 24), (0, 0, 4)),
        ),
        (  # a kick with the arms wide
            Pose((90, 0, 0, 0), (90, 0, 0, 0), (14, 60, 5), _STAND, (25, 0, -8)),
            Pose(_ON_HIP, _ON_HIP, (6, 20, 40), (6, 20, 40), (0, 0, 6)),
        ),
    ],
    "sway": [
        (  # both arms wave overhead
            Pose((125, 0, -10, 0), (170, 0, 40, 0), (6, 14, 28), (20, 0, 0), (10, 16, 0)),
            Pose((70, 10, 25, 0), (70, 10, 25, 0), (10, 22, 44), (10, 22, 44), (0, 0, 4)),
        ),
        (  # a lunge and a reach
            Pose((100, 10, 10, 0), (35, 0, 10, 0), (20, 28, 52), (30, 0, 0), (25, 12, 4)),
            Pose((15, 35, -35, 40), (15, 35, -35, 40), _STAND, _STAND, (0, 0, 0)),
        ),
    ],
}


def perform(piece: Piece) -> Capture:
    """The piece's dance, with a move drawn from its style for each phrase."""
    random, beats = np.random.default_rng(piece.seed), piece.beats()
    poses: list[Pose] = []
    while len(poses) < len(beats):
        first, second = _MOVES[piece.style(len(poses))][random.integers(2)]
        poses += 2 * [first, second, first.mirrored(), second.mirrored()]
    keys = np.array([pose.row() for pose in poses], float)

    times = np.arange(round(piece.seconds * FPS)) / FPS
    share, whole = np.modf(np.interp(times, beats, np.arange(len(beats))))
    eased = (1 - np.cos(np.pi * share))[:, None] / 2  # still at each beat, fastest between two
    beat = whole.astype(int)
    table = (1 - eased) * keys[beat] + eased * keys[beat + 1]
    table[:, :3] = _standing(table)
    return Capture(JOINTS, table, FPS)


def _standing(table: Array) -> Array:
    """Where the pelvis must be for the lower foot to touch the floor, with the feet centred."""
    toes = Capture(JOINTS, table, FPS).positions()[:, [16, 20]]
    return np.column_stack([-toes[..., 0].mean(1), -toes[..., 1].min(1), np.zeros(len(table))])
