"""Interpolation between poses."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from shature.imageops import geometry
from shature.structures import skeleton
from shature.structures.foot_planting import move_ankles
from shature.structures.frame_fitting import shows_feet
from shature.structures.pose import BONES, JOINT_COUNT, J, Pose

_PLANTED_RANGE = 0.3, 0.1  # torso lengths between a foot's start and end, over which it comes to count as planted
_ANKLES = [J.R_ANKLE, J.L_ANKLE]


def interpolate_pose(start: Pose, end: Pose, fraction: float) -> Pose:
    """Return the pose at `fraction`, in [0, 1], from `start` to `end`, which must both be complete.

    The body's yaw and each bone's angle are interpolated, not the positions, so that limbs keep their length. Feet
    in the frame stay on the ground, and one that starts and ends at the same position stays there. Hand shapes
    change halfway.
    """
    yaws = skeleton.estimate_body_yaw(start), skeleton.estimate_body_yaw(end)
    first, last = (
        skeleton.rotate_yaw(pose.points_3d - pose.points_3d[J.NECK], -yaw)
        for pose, yaw in zip((start, end), yaws, strict=True)
    )
    points = np.zeros((JOINT_COUNT, 3))
    for parent, child in BONES:
        points[child] = points[parent] + _interpolate_bone(
            first[child] - first[parent], last[child] - last[parent], fraction
        )
    points = skeleton.rotate_yaw(points, yaws[0] + fraction * skeleton.wrap_angle(yaws[1] - yaws[0]))
    points += (1 - fraction) * start.points_3d[J.NECK] + fraction * end.points_3d[J.NECK]
    if start.size and shows_feet(start):
        first_ankles, last_ankles = start.points[_ANKLES], end.points[_ANKLES]
        travel = np.linalg.norm(last_ankles - first_ankles, axis=1) / skeleton.estimate_torso_length(start)
        ground = (1 - fraction) * first_ankles[:, 1].max() + fraction * last_ankles[:, 1].max()
        points[:, 1] += ground - points[_ANKLES, 1].max()
        errors = first_ankles + fraction * (last_ankles - first_ankles) - points[_ANKLES, :2]
        move_ankles(points, errors * geometry.linear_step(travel, *_PLANTED_RANGE)[:, None])
    return Pose(points[:, :2], start.size, points[:, 2], (start if fraction < 0.5 else end).hands)


def _interpolate_bone(first: np.ndarray, last: np.ndarray, fraction: float) -> np.ndarray:
    """Interpolate (3,) bone vectors: along the shorter arc in the body's frontal plane, and linearly in depth."""
    angles = [np.arctan2(bone[0], bone[1]) for bone in (first, last)]
    angle = angles[0] + fraction * skeleton.wrap_angle(angles[1] - angles[0])
    length = (1 - fraction) * geometry.get_length(first[:2]) + fraction * geometry.get_length(last[:2])
    return np.array([length * np.sin(angle), length * np.cos(angle), (1 - fraction) * first[2] + fraction * last[2]])


def interpolate_poses(start: Pose, end: Pose, frame_count: int) -> list[Pose]:
    """Return `frame_count` poses from `start` to `end` inclusive, with cosine easing."""
    fractions = (1 - np.cos(np.linspace(0, np.pi, frame_count))) / 2
    return [interpolate_pose(start, end, fraction) for fraction in fractions]


def interpolate_key_poses(key_poses: Sequence[Pose], step_count: int) -> list[Pose]:
    """Return the poses of an animation that takes `step_count` frames from each of `key_poses` to the next."""
    segments = (interpolate_poses(start, end, step_count + 1)[:-1] for start, end in pairwise(key_poses))
    return [*(pose for segment in segments for pose in segment), key_poses[-1]]
