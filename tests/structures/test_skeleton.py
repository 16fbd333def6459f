from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shature import Joint, Pose, ShaTureError
from shature.imageops import geometry
from shature.structures import skeleton
from shature.structures.interpolation import interpolate_pose
from shature.structures.pose import LIMB_BONES
from shature.structures.presets import load_presets
from shature.structures.retargeting import retarget_pose
from shature.structures.rig import BodyPart, Rig

PRESETS = st.sampled_from(list(load_presets()))


def get_limb_vectors(pose):
    return np.array([pose.points[b] - pose.points[a] for a, b in LIMB_BONES])


@given(PRESETS, st.sets(st.sampled_from([j for j in Joint if "SHOULDER" not in j.name]), max_size=9))
def test_completion_fills_every_joint_and_moves_none(name, missing):
    partial = Pose(load_presets()[name].points).select_joints(~np.isin(np.arange(18), list(missing)))
    completed = skeleton.complete_pose(partial)
    assert np.isfinite(completed.points_3d).all()
    assert np.array_equal(completed.points[partial.present], partial.points[partial.present])


def test_missing_legs_are_completed_below_the_hips():
    pose = load_presets()["stand"]
    completed = skeleton.complete_pose(pose.select_joints(pose.points[:, 1] < pose.pelvis[1] + 1))
    assert np.abs(completed.points - pose.points).max() < 0.05 * skeleton.estimate_torso_length(pose)


@pytest.mark.parametrize("degrees", [0, 45, -45, 90, -90, 135, 180])
def test_the_yaw_of_a_2d_pose_is_recovered(degrees):
    pose = Pose(skeleton.rotate_yaw(skeleton.TEMPLATE, np.radians(degrees))[:, :2] * 100)
    yaw = skeleton.estimate_body_yaw(skeleton.complete_pose(pose))
    assert abs(skeleton.wrap_angle(yaw - np.radians(degrees))) < np.radians(12)


@pytest.mark.parametrize(
    ("body_degrees", "nose_offset", "expected"), [(0, 3, 7), (0, -3, -7), (0, 15, 37), (180, 0, 180)]
)
def test_a_head_without_eyes_and_ears_follows_the_nose_and_shoulders(body_degrees, nose_offset, expected):
    points = skeleton.rotate_yaw(skeleton.TEMPLATE, np.radians(body_degrees))[:, :2] * 100
    points[Joint.NOSE, 0] += nose_offset
    points[Joint.R_EYE :] = np.nan
    yaw = skeleton.estimate_head_yaw(skeleton.complete_pose(Pose(points)))
    assert abs(skeleton.wrap_angle(yaw - np.radians(expected))) < np.radians(8)


@pytest.mark.parametrize("points", [np.full((18, 2), 50.0), np.full((18, 2), np.nan), np.full((18, 2), np.inf)])
def test_coincident_absent_or_infinite_joints_are_refused(points):
    with pytest.raises(ShaTureError):
        skeleton.complete_pose(Pose(points))


@given(PRESETS, st.floats(0.2, 5))
def test_retargeting_keeps_angles_and_the_ground_and_the_frame(name, scale):
    source, pose = load_presets()["stand"], load_presets()[name]
    fitted = retarget_pose(pose.transform(scale, 77.0), source)
    ankles = [Joint.R_ANKLE, Joint.L_ANKLE]
    assert all(
        geometry.normalize_vector(a) @ geometry.normalize_vector(b) > 0.999
        for a, b in zip(get_limb_vectors(fitted), get_limb_vectors(pose), strict=True)
    )
    assert fitted.points[ankles, 1].max() == pytest.approx(source.points[ankles, 1].max())
    assert fitted.find_joints_inside(source.size).all()


def test_retargeting_keeps_the_source_leg_length():
    source = load_presets()["stand"]
    points = source.points.copy()
    points[[Joint.R_ANKLE, Joint.L_ANKLE], 1] -= 20
    short = Pose(points, source.size, source.depth)
    assert geometry.get_length(get_limb_vectors(retarget_pose(source, short))[5]) == pytest.approx(
        geometry.get_length(get_limb_vectors(short)[5])
    )


def test_interpolation_keeps_the_arm_length():
    start, end = load_presets()["stand"], load_presets()["arms-up"]
    assert np.allclose(interpolate_pose(start, end, 1).points, end.points, atol=0.01)
    assert geometry.get_length(get_limb_vectors(interpolate_pose(start, end, 0.5))[0]) == pytest.approx(
        geometry.get_length(get_limb_vectors(start)[0]), rel=0.03
    )


def test_a_foot_stays_flat_under_a_crossed_leg_and_follows_a_kick():
    pose = load_presets()["stand"]

    def tilt(degrees):
        points, angle = pose.points.copy(), np.radians(degrees)
        points[Joint.R_ANKLE] = points[Joint.R_KNEE] + 0.7 * skeleton.estimate_torso_length(pose) * np.array(
            [np.sin(angle), np.cos(angle)]
        )
        return np.degrees(np.arctan2(*Rig.from_pose(replace(pose, points=points)).frames[BodyPart.R_FOOT][:, 1]))

    assert (tilt(22), tilt(80)) == pytest.approx((0, 40), abs=3)


def test_from_behind_a_forearm_level_with_the_body_is_hidden_by_it():
    pose = load_presets()["back"]
    depth = pose.depth.copy()
    depth[[Joint.R_ELBOW, Joint.R_WRIST]] = depth[Joint.NECK] - 0.1 * skeleton.estimate_torso_length(pose)
    assert Rig.from_pose(replace(pose, depth=depth)).is_behind_torso(BodyPart.R_FOREARM)
