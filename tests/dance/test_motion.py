"""From a BVH file to joints, to two halves, and back."""

import re
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import RigidTransform, Rotation

from pyneuro.dance import Motion, beat_align, read_motion, synthetic
from pyneuro.dance.bvh import Capture, Joint, read_bvh, write_bvh
from pyneuro.dance.halves import Halves, join, split
from pyneuro.dance.motion import from_capture, turn
from pyneuro.dance.takes import check_skeleton
from tests.dance.checks import bone_lengths
from tests.dance.conftest import PIECE

CAPTURE = synthetic.perform(PIECE)
MOTION = from_capture(CAPTURE)
PLACE = ("Xposition", "Yposition", "Zposition")


def assert_close(actual, expected, atol=0.01):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=atol, equal_nan=False)


def placed(positions, joints=CAPTURE.joints, fps=60):
    """A capture whose joints move by position channels alone."""
    parents = [joint.parent for joint in joints]
    offsets = positions - np.pad(positions, [(0, 0), (0, 1), (0, 0)])[:, parents]
    joints = [joint._replace(channels=PLACE) for joint in joints]
    return Capture(joints, offsets.reshape(len(positions), -1), fps)


@pytest.fixture
def bvh(tmp_path):
    write_bvh(tmp_path / "a.bvh", CAPTURE._replace(table=CAPTURE.table[:20]))
    return tmp_path / "a.bvh"


def test_positions_match_scipy_rigid_transforms(tmp_path):
    orders = ["XYZ", "ZXY", "YZX", "ZYX"]
    joints = [
        Joint(
            f"j{i}", i - 1, (i, 2, -1), PLACE * (i % 2 == 0) + tuple(f"{a}rotation" for a in axes)
        )
        for i, axes in enumerate(orders)
    ]
    table = np.random.default_rng(0).uniform(-90, 90, (3, 18))
    write_bvh(tmp_path / "a.bvh", Capture(joints, table, 30))
    values, transform, expected = iter(table[2]), RigidTransform.identity(), []
    for joint, axes in zip(joints, orders, strict=True):
        offset = [next(values) for _ in PLACE] if PLACE[0] in joint.channels else joint.offset
        rotation = Rotation.from_euler(axes, [next(values) for _ in axes], degrees=True)
        transform = transform * RigidTransform.from_components(offset, rotation)
        expected.append(transform.translation)
    assert_close(read_bvh(tmp_path / "a.bvh").positions()[2], expected)


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace(" ", "\t").replace("End\tSite", "End site").encode(),
        lambda text: ("\n" + text.replace("\n", " \n\n")).encode(),
        lambda text: text.replace("left_", "左").encode("cp932"),
        lambda text: re.sub(r"\s+{", " {", text).encode(),
        lambda text: re.sub(r"\s+{\s+|\s+(?=})", lambda m: m[0].strip(), text).encode(),
        lambda text: text.lower().encode(),
        lambda text: text.replace("Frames: 20", "Frames:19").encode(),
    ],
)
def test_a_file_reads_alike_however_it_was_saved(save, bvh):
    expected = read_motion(bvh).joints
    bvh.write_bytes(save(bvh.read_text()))
    assert np.array_equal(read_motion(bvh).joints, expected)


@pytest.mark.parametrize("prefix", ["Rig01 L ", "mixamorig:", "左 "])
def test_joint_names_are_read_whole(prefix, bvh):
    expected = [prefix + joint.name for joint in read_bvh(bvh).joints]
    bvh.write_text(re.sub("(ROOT|JOINT) ", rf"\1 {prefix}", bvh.read_text()), "utf-8")
    assert [joint.name for joint in read_bvh(bvh).joints] == expected


def test_skeleton_matches_the_truncated_names_of_an_older_run():
    names = ["Rig01 L Thigh", "左足", "Rig01 L Foot.end", *MOTION.skeleton.names[3:]]
    stored = replace(MOTION.skeleton, names=["Rig01", r"\u5de6\u8db3", "Rig01.end", *names[3:]])
    check_skeleton(replace(MOTION.skeleton, names=names), "a", stored, "b")
    with pytest.raises(ValueError, match="different skeletons"):
        check_skeleton(MOTION.skeleton, "a", stored, "b")


def test_end_site_at_unit_y_is_kept(tmp_path):
    joints = [Joint("hips", -1, (0, 0, 0), PLACE), Joint("hips.end", 0, (0, 1, 0))]
    write_bvh(tmp_path / "a.bvh", Capture(joints, np.ones((2, 3)), 30))
    assert read_bvh(tmp_path / "a.bvh").joints == joints


def test_a_file_cut_short_anywhere_is_refused(bvh):
    text = bvh.read_text()
    ends = [match.end() for match in re.finditer("\n", text)][:-1]
    for end in [*ends[::7], *range(20, len(text) - 20, 397)]:
        bvh.write_text(text[:end])
        with pytest.raises(ValueError, match=r"cannot read .*a\.bvh as BVH: "):
            read_motion(bvh)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("HIERARCHY", "<html>", "does not begin with HIERARCHY"),
        ("Frames: 20", "Frames: 9999999999", "cut short, with 20 of its 9,999,999,999 frames"),
        ("HIERARCHY", "\0", "not plain text.*; give a BVH file"),
        ("Frames: 20", "Frames: many", "has 'many', expected the number of frames"),
        ("MOTION", "ROOT other", "has 'ROOT', expected `MOTION`"),
        ("OFFSET 0 16 0", "OFFSET 0 nan 0", "has 'nan', expected 3 finite numbers"),
        ("Time: 0.0166666667", "Time: 0", "Frame Time is 0"),
        ("Time: 0.0166666667", "Time:", "Frame Time"),
        ("Zrotation", "Wrotation", "line 5 has 'Wrotation', expected a channel such as Xrotation"),
        ("OFFSET 0 16 0", "OFFSET 0 16", "has 'CHANNELS', expected 3 finite numbers after OFFSET"),
        ("}", "", "has '}', expected|expected `JOINT`, `End Site` or `}`"),
        (" 0.000 ", " nan ", "frame 1 holds NaN"),
        (" 0.000 ", " ", "frame 1 has 50 numbers for its 51 channels"),
        (" 0.000 ", " 0,5 ", "0,5"),
    ],
)
def test_a_damaged_file_is_refused_with_the_cause(old, new, message, bvh):
    bvh.write_text(bvh.read_text().replace(old, new, 1))
    with pytest.raises(ValueError, match=message):
        read_motion(bvh)


def test_the_halves_come_from_the_tree_and_not_from_the_names():
    joints = [joint._replace(name=f"leg{i}") for i, joint in enumerate(CAPTURE.joints)]
    skeleton = from_capture(CAPTURE._replace(joints=joints)).skeleton
    assert (skeleton.upper, skeleton.lower) == ([*range(1, 13)], [*range(13, 21)])
    assert (skeleton.hands, skeleton.feet, skeleton.hips) == ([8, 12], [16, 20], [13, 17])


def test_a_marker_on_the_floor_and_a_prop_are_no_part_of_the_body():
    body = [joint._replace(parent=joint.parent + 1) for joint in CAPTURE.joints]
    joints = [Joint("floor", -1, (0, 0, 0)), *body, Joint("prop", 0, (0, 400, 0))]
    assert np.array_equal(from_capture(CAPTURE._replace(joints=joints)).joints, MOTION.joints)


def test_legs_may_hang_from_a_pelvis_of_their_own():
    joints = [*CAPTURE.joints[:13], Joint("seat", 0, (0, -4, 0))]
    joints += [j._replace(parent=j.parent + 1 if j.parent else 13) for j in CAPTURE.joints[13:]]
    skeleton = from_capture(CAPTURE._replace(joints=joints)).skeleton
    assert (skeleton.lower, skeleton.hips) == ([*range(13, 22)], [14, 18])


def test_a_body_without_legs_is_refused():
    with pytest.raises(ValueError, match="is not a humanoid"):
        from_capture(CAPTURE._replace(joints=CAPTURE.joints[:13]))


@pytest.mark.parametrize(
    ("axes", "signs"), [([0, 2, 1], [1, -1, 1]), ([1, 2, 0], [1, 1, 1]), ([0, 1, 2], [1, -1, -1])]
)
def test_units_up_axis_heading_and_place_make_no_difference(axes, signs):
    positions = (turn(CAPTURE.positions(), 2.0)[..., axes] * signs + [300, -50, 70]) / 100
    motion = from_capture(placed(positions))
    assert_close(100 * motion.joints, MOTION.joints)
    assert_close(np.hstack(split(motion)), np.hstack(split(MOTION)), 1e-4)


def test_the_figure_stands_on_the_floor_facing_the_viewer():
    assert_close(MOTION.joints[..., 1].min(axis=1), 0)
    assert (MOTION.joints[:, 16, 2] > MOTION.joints[:, 15, 2]).all()


@pytest.mark.parametrize("fps", [24, 100, 120])
def test_any_frame_rate_becomes_sixty(fps):
    times = np.arange(2 * fps) / fps
    walk = CAPTURE.positions()[0] + times[:, None, None] * [0, 0, 90]
    root = from_capture(placed(walk, fps=fps)).joints[:, 0]
    assert len(root) == 120
    assert_close(np.linalg.norm(np.diff(root[:115], axis=0), axis=1), 1.5)


def test_a_wrong_header_can_be_overruled(bvh):
    assert [len(read_motion(bvh, fps).joints) for fps in (None, 30)] == [20, 40]
    with pytest.raises(ValueError, match="fps is 0"):
        read_motion(bvh, 0)


@pytest.mark.parametrize("shares", [[], [0], [0, 0, 0], [0, 0.5]])
def test_an_opening_rest_pose_is_dropped_and_nothing_else(shares):
    opening = np.outer(shares, CAPTURE.table[0])
    motion = from_capture(CAPTURE._replace(table=np.vstack([opening, CAPTURE.table])))
    assert np.array_equal(motion.joints, MOTION.joints)
    assert len(motion.joints) == len(CAPTURE.table)


def test_travel_and_turning_survive_the_halves_and_leave_the_pose_alone():
    times = np.arange(360) / 60
    path = np.column_stack([40 * times, 0 * times, 30 * np.sin(times)])
    travelling = Motion(MOTION.skeleton, turn(MOTION.joints, 3 * times) + path[:, None])
    halves = split(travelling)
    assert_close(join(halves, MOTION.skeleton).joints, travelling.joints)
    assert_close(halves.upper, split(MOTION).upper, 1e-5)


def test_bones_keep_their_lengths_whatever_a_decoder_says():
    random, skeleton = np.random.default_rng(0), MOTION.skeleton
    noise = Halves(*(random.normal(size=half.shape) for half in split(MOTION)))
    lengths = bone_lengths(join(noise, skeleton).joints, skeleton.parents)
    assert_close(lengths - bone_lengths(MOTION.joints, skeleton.parents), 0)


def test_beat_alignment_is_a_gaussian_of_the_distance_to_a_pause():
    speed = 1 - np.cos(2 * np.pi * np.arange(200) / 40)  # zero at frames 40, 80, …
    travel = np.append(0, speed.cumsum())[:, None, None] * [1, 0, 0]
    motion = Motion(MOTION.skeleton, MOTION.joints[0] + travel)
    expected = (1 + np.exp(-9 / 18) + np.exp(-36 / 18)) / 3
    assert beat_align(motion, np.array([40, 83, 114])) == pytest.approx(expected)
    assert beat_align(Motion(MOTION.skeleton, MOTION.joints[[0] * 99]), np.array([40])) == 0


@pytest.mark.parametrize(
    ("name", "frames", "legs"),
    [("salsa_01", 1119, "Buttock|Thigh|Shin|Foot"), ("modern_05_20", 547, "HipJoint|Leg|Foot|Toe")],
)
def test_real_skeletons_are_split_at_the_hips(name, frames, legs, real_data):
    motion = read_motion(real_data / "dance" / f"{name}.bvh")
    skeleton = motion.skeleton
    assert skeleton.lower == [i for i, name in enumerate(skeleton.names) if re.search(legs, name)]
    assert len(motion.joints) == frames
    steps = np.linalg.norm(np.diff(motion.joints, axis=0), axis=-1).mean(axis=1)
    assert steps[:5].max() < 0.05 * skeleton.leg_length  # no leap from a rest pose
