"""A humanoid's bones, and which of them are its arms and legs.

Files name their joints in any way and any language, so the parts are found from the tree's shape.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from pyneuro import limits
from pyneuro.backends import Array

_SHORTEST_LIMB = 0.05  # as a share of the longest
_LONGEST_LEG = 1e12  # in any unit


@dataclass(frozen=True)
class Skeleton:
    """Joint j hangs from ``parents[j]``, an earlier one, by a bone of ``lengths[j]``.

    Joint 0 is the root, whose parent is −1. ``hands`` and ``feet`` are the four limbs' tips.
    """

    names: list[str]
    parents: list[int]
    lengths: list[float]
    hands: list[int]
    feet: list[int]

    def __post_init__(self) -> None:
        """A run's skeleton may be a stranger's, in which a joint could be its own ancestor."""
        joints = range(len(self.names))
        limits.JOINTS.check(len(joints), "the skeleton", "use a simpler one")
        if not len(joints) == len(self.parents) == len(self.lengths) or self.parents[:1] != [-1]:
            raise ValueError("a skeleton needs a root, and a parent and a length for each joint")
        if not all(0 <= self.parents[joint] < joint for joint in joints[1:]):
            raise ValueError("each joint of a skeleton must hang from an earlier one")
        tips = [*self.hands, *self.feet]
        if (len(self.hands), len(self.feet)) != (2, 2) or not set(tips) <= set(joints[1:]):
            raise ValueError("a skeleton needs two hands and two feet among its joints")
        if min(self.lengths) < 0 or not 0 < self.leg_length < _LONGEST_LEG:
            raise ValueError("a skeleton needs legs of some length, and no bone of less than none")

    def path(self, joint: int) -> list[int]:
        """The joints from the root to this one."""
        return _path(self.parents, joint)

    def depth(self, joint: int) -> float:
        """The distance from the root to this joint, along the bones."""
        return sum(self.lengths[each] for each in self.path(joint))

    @cached_property
    def leg_length(self) -> float:
        """From the root to the tip of a foot: the unit in which the models measure."""
        return sum(map(self.depth, self.feet)) / 2

    @cached_property
    def chest(self) -> int:
        """Where the arms part."""
        return _fork(self.parents, self.hands)

    @cached_property
    def upper(self) -> list[int]:
        """The branch of the root that carries the arms."""
        spine = self.path(self.chest)[1]
        return [joint for joint in range(len(self.names)) if spine in self.path(joint)]

    @cached_property
    def lower(self) -> list[int]:
        """All else but the root."""
        return [joint for joint in range(1, len(self.names)) if joint not in self.upper]

    @cached_property
    def hips(self) -> list[int]:
        """The first joint of each leg that lies clear of the place where the two part."""
        clear = self.depth(_fork(self.parents, self.feet)) + 0.02 * self.leg_length
        return [
            next((joint for joint in self.path(foot) if self.depth(joint) > clear), foot)
            for foot in self.feet
        ]

    def restore_bones(self, joints: Array) -> Array:
        """(frames, joints, 3) with each bone pointing as it did, but of its proper length."""
        restored = joints.copy()
        for joint, parent in enumerate(self.parents[1:], 1):
            bone = joints[:, joint] - joints[:, parent]
            direction = bone / np.linalg.norm(bone, axis=-1, keepdims=True).clip(min=1e-12)
            restored[:, joint] = restored[:, parent] + self.lengths[joint] * direction
        return restored


def find_skeleton(
    names: Sequence[str], parents: Sequence[int], positions: Array
) -> tuple[Skeleton, list[int]]:
    """The body in a tree of joints, and which of the joints belong to it.

    The root is where the four limbs meet. That leaves out any marker on the floor above it in
    the tree, and whatever else hangs from such a marker.
    """
    bones = positions - positions[:, [max(parent, 0) for parent in parents]]
    lengths = np.median(np.linalg.norm(bones, axis=-1), axis=0)
    tips = _limb_tips(parents, lengths)
    root = _fork(parents, tips)
    # Legs part at the hips, and arms only at the far end of the spine.
    hands = max(combinations(tips, 2), key=lambda two: lengths[_shared(parents, two)].sum())
    feet = [tip for tip in tips if tip not in hands]
    if _fork(parents, hands) == root or any(_fork(parents, [*hands, f]) != root for f in feet):
        raise ValueError("it has no spine between its arms and its legs")

    kept = [joint for joint in range(len(names)) if root in _path(parents, joint)]
    skeleton = Skeleton(
        names=[names[joint] for joint in kept],
        parents=[-1] + [kept.index(parents[joint]) for joint in kept[1:]],
        lengths=[0.0] + [float(lengths[joint]) for joint in kept[1:]],
        hands=[kept.index(hand) for hand in hands],
        feet=[kept.index(foot) for foot in feet],
    )
    return skeleton, kept


def _limb_tips(parents: Sequence[int], lengths: Array) -> list[int]:
    """The ends of the four longest branches, where a shared bone counts for the first alone.

    A limb bends, so each branch is measured without its longest bone. A prop or a marker, which
    is one long bone, then counts for nothing.
    """
    unclaimed = lengths.copy()
    paths = [_path(parents, joint) for joint in range(len(parents)) if joint not in parents]
    tips: list[int] = []
    longest = 0.0
    while len(tips) < 4:
        reaches = [unclaimed[path].sum() - unclaimed[path].max() for path in paths]
        longest = max(longest, *reaches)
        if max(reaches) <= _SHORTEST_LIMB * longest:
            raise ValueError(f"it has {len(tips)} of the four limbs")
        path = paths[int(np.argmax(reaches))]
        unclaimed[path] = 0
        tips.append(path[-1])
    return sorted(tips)


def _path(parents: Sequence[int], joint: int) -> list[int]:
    path = [joint]
    while parents[path[-1]] >= 0:
        path.append(parents[path[-1]])
    return path[::-1]


def _shared(parents: Sequence[int], joints: Sequence[int]) -> list[int]:
    """The joints that all of these hang from, in order from the root."""
    return sorted(set.intersection(*(set(_path(parents, joint)) for joint in joints)))


def _fork(parents: Sequence[int], joints: Sequence[int]) -> int:
    return _shared(parents, joints)[-1]
