from dataclasses import replace

import numpy as np
import pytest

from shature import Joint, Pose
from shature.structures.interpolation import interpolate_key_poses
from shature.structures.motion import retarget_motion
from shature.structures.presets import load_presets
from shature.structures.retargeting import retarget_pose

SOURCE = load_presets()["stand"].transform(1, np.array([400, 300]), (1500, 1500))
ANKLES = [Joint.R_ANKLE, Joint.L_ANKLE]


def stack_points(poses):
    return np.array([pose.points for pose in poses])


def test_key_poses_are_reached_and_bones_keep_their_length():
    arms_up = retarget_pose(load_presets()["arms-up"], SOURCE)
    poses = interpolate_key_poses([SOURCE, arms_up, SOURCE], 10)
    assert len(poses) == 21
    assert np.allclose(poses[10].points, arms_up.points)
    lengths = [np.linalg.norm(pose.points_3d[Joint.R_WRIST] - pose.points_3d[Joint.R_ELBOW]) for pose in poses]
    assert np.ptp(lengths) < 0.06 * lengths[0]


def test_a_foot_that_starts_and_ends_at_one_position_stays_there():
    sit = retarget_pose(load_presets()["sit"], SOURCE)
    sit = sit.transform(1, SOURCE.points[Joint.L_ANKLE] - sit.points[Joint.L_ANKLE], SOURCE.size)
    track = stack_points(interpolate_key_poses([SOURCE, sit], 10))
    assert np.ptp(track[:, Joint.L_ANKLE], axis=0).max() < 0.01


def test_tracked_joints_are_smoothed_and_planted():
    rng, stand = np.random.default_rng(0), load_presets()["stand"]
    points = stand.points + rng.normal(0, 3, (30, 18, 2))
    points[12, Joint.R_WRIST] += 150
    poses = [Pose(each, stand.size, stand.depth) for each in points]
    track = stack_points(retarget_motion(poses, np.arange(30) / 15, SOURCE, 48, 24))
    assert track.shape == (48, 18, 2)
    assert np.abs(np.diff(track[:, Joint.R_WRIST], axis=0)).max() < 5
    assert np.ptp(track[:, ANKLES], axis=0).max() < 0.5


def test_a_motion_has_one_scale_and_stays_in_the_frame():
    source = load_presets()["stand"].transform(1, np.array([-100, 0]), (500, 1024))
    poses = interpolate_key_poses([load_presets()["stand"], load_presets()["t-pose"]], 14)
    track = stack_points(retarget_motion(poses, np.arange(15) / 15, source, 15, 15))
    assert 0 < track[..., 0].min() < track[..., 0].max() < 500
    torso_heights = track[:, Joint.L_HIP, 1] - track[:, Joint.NECK, 1]
    assert torso_heights == pytest.approx(torso_heights[0], rel=0.01)


def test_a_waist_up_video_leaves_the_legs_unchanged():
    wave = load_presets()["wave"]
    poses = [Pose(wave.points, (704, 600), wave.depth)] * 3
    track = stack_points(retarget_motion(poses, np.arange(3) / 15, SOURCE, 3, 15))
    assert np.allclose(track[:, 8:14], SOURCE.points[8:14])
    assert (track[:, Joint.R_WRIST, 1] < track[:, Joint.R_ELBOW, 1]).all()


def test_a_still_person_with_tracker_noise_stays_exactly_still():
    rng, stand = np.random.default_rng(0), load_presets()["stand"]
    poses = [Pose(each, stand.size, stand.depth) for each in stand.points + rng.normal(0, 0.5, (30, 18, 2))]
    assert not np.ptp(stack_points(retarget_motion(poses, np.arange(30) / 15, SOURCE, 48, 24)), axis=0).any()


def test_hand_shapes_change_halfway_between_key_poses():
    start, end = (replace(SOURCE, hands=(shape, None)) for shape in ("fist", "open"))
    assert [pose.hands[0] for pose in interpolate_key_poses([start, end], 3)] == ["fist", "fist", "open", "open"]
