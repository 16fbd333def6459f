"""Skeleton geometry: size, yaw, and completion of missing joints.

A torso length is the distance from the neck to the midpoint of the hips. A complete pose has all joints and depth.
Yaws are in radians: 0 faces the camera, π/2 faces the image's right, and ±π shows the back.
"""

import math

import numpy as np

from shature.errors import ShaTureError
from shature.imageops import geometry
from shature.structures.pose import ARMS, BONES, HEAD, JOINT_COUNT, LEGS, MIRRORED_JOINTS, J, Pose


def _build_template() -> np.ndarray:
    """Return the (18, 3) joints, in torso lengths, of a standing adult with the median proportions of street photos."""
    points = np.zeros((JOINT_COUNT, 3))
    points[J.NOSE] = 0, -0.39, -0.25
    for joint, position in {
        J.L_SHOULDER: (0.32, 0, 0),
        J.L_ELBOW: (0.40, 0.54, 0.02),
        J.L_WRIST: (0.43, 1.02, -0.16),
        J.L_HIP: (0.175, 1, 0),
        J.L_KNEE: (0.17, 1.79, -0.02),
        J.L_ANKLE: (0.15, 2.51, 0.05),
        J.L_EYE: (0.06, -0.455, -0.2),
        J.L_EAR: (0.13, -0.42, -0.05),
    }.items():
        points[joint] = position
        points[MIRRORED_JOINTS[joint]] = np.multiply(position, (-1, 1, 1))
    return points


TEMPLATE = _build_template()
_TORSO = [J.NECK, J.R_SHOULDER, J.L_SHOULDER, J.R_HIP, J.L_HIP]
_MIN_TORSO_LENGTH = 2  # pixels
_HEAD_JOINT_AZIMUTHS = np.radians([0, -35, 35, -90, 90])  # of each HEAD joint, on a head that faces the camera
_MIN_VISIBLE_COSINE = -0.3  # of the angle between a head joint's azimuth and the camera
# Bones whose length measures the body's size, and the weight of each measurement
_SIZE_BONES = (
    (((J.NECK, J.R_HIP), (J.NECK, J.L_HIP)), 2.5),
    (((J.R_SHOULDER, J.R_ELBOW), (J.L_SHOULDER, J.L_ELBOW)), 1.2),
    (((J.R_HIP, J.R_KNEE), (J.L_HIP, J.L_KNEE)), 1.0),
    (((J.R_KNEE, J.R_ANKLE), (J.L_KNEE, J.L_ANKLE)), 0.7),
    (((J.NECK, J.R_EYE), (J.NECK, J.L_EYE)), 0.6),
    (((J.R_SHOULDER, J.L_SHOULDER),), 0.5),
)

# The grid search for the yaws of a 2D pose. Costs are in squared torso lengths.
_YAWS = np.radians(np.arange(-175, 181, 5))
_BODY_WIDTHS = np.array([0.88, 1, 1.12])  # relative to the template
_BODY_JOINT_WEIGHTS = np.array([1, 1, 1, 0.15, 0.15, 0.15])  # neck, shoulders, hips, nose
_BODY_PROFILE_COST, _HEAD_PROFILE_COST, _BACK_VIEW_COST = 0.003, 0.001, 0.0005
_TWIST_COST, _EXCESS_TWIST_COST = 0.002, 0.05
_VISIBILITY_COST = 0.004  # for a head joint that should be visible but is missing
_OCCLUDED_JOINT_WEIGHT = 0.3  # relative to that, for one that should be occluded but is present


def rotate_yaw(points: np.ndarray, yaw: float) -> np.ndarray:
    """Rotate (..., 3) `points` by `yaw` about the vertical axis."""
    cos, sin = np.cos(yaw), np.sin(yaw)
    return points @ np.array([[cos, 0, sin], [0, 1, 0], [-sin, 0, cos]])


def wrap_angle(angle: float) -> float:
    """Return the equivalent of `angle` in [-π, π)."""
    return float((angle + np.pi) % (2 * np.pi) - np.pi)


def get_longest_bone(points: np.ndarray, bones: tuple[tuple[J, J], ...]) -> float:
    """Return the largest 2D length among `bones`, which is the least foreshortened, or 0 if all are missing."""
    xy = points[:, :2].tolist()
    return max((length for a, b in bones if (length := math.dist(xy[a], xy[b])) > 0), default=0.0)


def estimate_size_ratio(points: np.ndarray, other: np.ndarray) -> float:
    """Return the size of the skeleton `points` over that of `other`, or 0 if they have no bone in common.

    The estimate is a weighted median over bones, so that a single stretched bone has no effect.
    """
    pairs = [(get_longest_bone(points, bones), get_longest_bone(other, bones), weight) for bones, weight in _SIZE_BONES]
    ratios = sorted((length / reference, weight) for length, reference, weight in pairs if length > 0 and reference > 0)
    if not ratios:
        return 0.0
    weights = np.cumsum([weight for _, weight in ratios])
    return float(ratios[int(np.searchsorted(weights, weights[-1] / 2))][0])


def estimate_torso_length(pose: Pose) -> float:
    """Return the torso length in pixels, estimated from all bones that are present."""
    return estimate_size_ratio(pose.points, TEMPLATE)


def compute_torso_coordinate(pose: Pose, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return the position of each point (`x`, `y`) along the spine: 0 at the neck, 1 at the hips."""
    (x0, y0), down = pose.points[J.NECK], pose.pelvis - pose.points[J.NECK]
    return ((x - x0) * down[0] + (y - y0) * down[1]) / (down @ down + 1e-9)


def get_spine_direction(pose: Pose) -> np.ndarray:
    """Return the (2,) unit vector from the neck to the hips."""
    return geometry.normalize_vector(pose.pelvis - pose.points[J.NECK])


def _estimate_yaw(pose: Pose, right: J, left: J) -> float:
    line = pose.points_3d[left] - pose.points_3d[right]
    return float(np.arctan2(line[2], line[:2] @ geometry.get_perpendicular(get_spine_direction(pose))))


def estimate_body_yaw(pose: Pose) -> float:
    """Return the yaw of a complete pose's shoulders."""
    return _estimate_yaw(pose, J.R_SHOULDER, J.L_SHOULDER)


def estimate_head_yaw(pose: Pose) -> float:
    """Return the yaw of a complete pose's ears."""
    return _estimate_yaw(pose, J.R_EAR, J.L_EAR)


def get_head_center(pose: Pose) -> np.ndarray:
    """Return the (2,) midpoint of the ears."""
    return (pose.points[J.R_EAR] + pose.points[J.L_EAR]) / 2


def find_unoccluded_joints(pose: Pose) -> np.ndarray:
    """Return an (18,) bool mask that is False for the joints on the far side of a complete pose's head."""
    mask = np.ones(JOINT_COUNT, bool)
    mask[HEAD] = np.cos(estimate_head_yaw(pose) + _HEAD_JOINT_AZIMUTHS) > _MIN_VISIBLE_COSINE
    return mask


def flatten_pose(pose: Pose, visibility: np.ndarray) -> Pose:
    """Return a complete pose as a 2D detector reports it: no depth, and only visible joints, neck and shoulders."""
    mask = visibility & find_unoccluded_joints(pose)
    mask[_TORSO[:3]] = True
    return Pose(pose.select_joints(mask).points, pose.size, hands=pose.hands)


def _compute_projection_error(x: np.ndarray, joints: list[J], weights: np.ndarray) -> np.ndarray:
    """Return, for each of `_YAWS`, the weighted squared error between `x[joints]` and the rotated template's x."""
    weights = weights * ~np.isnan(x[joints])
    if not weights.any():
        return np.zeros(len(_YAWS))
    projected = np.cos(_YAWS)[:, None] * TEMPLATE[joints, 0] - np.sin(_YAWS)[:, None] * TEMPLATE[joints, 2]
    error = np.nan_to_num(x[joints]) - _BODY_WIDTHS[:, None, None] * projected
    error -= (error * weights).sum(2, keepdims=True) / weights.sum()
    return (error**2 * weights).sum(2).min(0)


def _compute_head_cost(x: np.ndarray) -> np.ndarray:
    """Return the cost of each of `_YAWS` as the head's yaw."""
    cost = _compute_projection_error(x, HEAD, np.ones(len(HEAD))) + _HEAD_PROFILE_COST * np.sin(_YAWS) ** 2
    missing = np.isnan(x[HEAD])
    if missing[1:].all():  # eyes and ears were not drawn, so their absence does not mean that they are occluded
        return cost + _compute_projection_error(x, [J.NECK, J.NOSE], np.ones(2))
    exposure = np.cos(_YAWS[:, None] + _HEAD_JOINT_AZIMUTHS) - _MIN_VISIBLE_COSINE
    contradiction = np.where(missing, np.maximum(exposure, 0), _OCCLUDED_JOINT_WEIGHT * np.maximum(-exposure, 0))
    return cost + _VISIBILITY_COST * contradiction.sum(1)


def _estimate_yaws_2d(x: np.ndarray) -> tuple[float, float]:
    """Return the yaws of body and head that best explain `x`, the (18,) lateral coordinates in torso lengths."""
    body_cost = _compute_projection_error(x, [*_TORSO, J.NOSE], _BODY_JOINT_WEIGHTS)
    body_cost += _BODY_PROFILE_COST * np.sin(_YAWS) ** 2 + _BACK_VIEW_COST * (1 - np.cos(_YAWS))
    twist = 1 - np.cos(_YAWS[:, None] - _YAWS)  # 1 where the neck is twisted by 90°
    twist_cost = _TWIST_COST * twist + _EXCESS_TWIST_COST * np.maximum(twist - 1, 0)
    cost = body_cost[:, None] + _compute_head_cost(x) + twist_cost
    body_index, head_index = np.unravel_index(cost.argmin(), cost.shape)
    return float(_YAWS[body_index]), float(_YAWS[head_index])


def _fill_rigid_group(points: np.ndarray, template: np.ndarray, group: list[J]) -> None:
    """Fill the missing `points` of `group` in place from `template`, translated onto the joints that are present."""
    present = ~np.isnan(points[group, 0])
    if present.any():
        offset = (points - template)[group][present].mean(0)
        points[group] = np.where(present[:, None], points[group], template[group] + offset)


def _fill_missing_joints(points: np.ndarray, template: np.ndarray) -> None:
    """Fill the NaN rows of the (18, 2) `points` in place, from a `template` of the same scale and orientation."""
    for group in (_TORSO[:3], _TORSO[3:], _TORSO, HEAD):
        _fill_rigid_group(points, template, group)
    for root, middle, end in ARMS + LEGS:
        if np.isnan(points[middle, 0]) and not np.isnan(points[end, 0]):
            _fill_rigid_group(points, template, [root, middle, end])
        elif not np.isnan(points[middle, 0]) and np.isnan(points[end, 0]):  # bisect the straight and rest directions
            rest_bone = template[end] - template[middle]
            direction = geometry.normalize_vector(points[middle] - points[root]) + geometry.normalize_vector(rest_bone)
            points[end] = points[middle] + geometry.normalize_vector(direction) * geometry.get_length(rest_bone)
    for parent, child in BONES:
        if np.isnan(points[child, 0]):
            points[child] = points[parent] + template[child] - template[parent]


def complete_pose(pose: Pose, name: str = "The pose") -> Pose:
    """Return `pose` with every joint and a depth for each, without moving the joints that are present.

    Raises `ShaTureError`, with `name` in the message, if the joints do not determine a torso.
    """
    points = pose.points.copy()
    if not pose.present[J.NECK]:
        points[J.NECK] = (points[J.R_SHOULDER] + points[J.L_SHOULDER]) / 2
    torso_length = estimate_size_ratio(points, TEMPLATE)
    if torso_length < _MIN_TORSO_LENGTH or np.isnan(points[_TORSO]).all():
        raise ShaTureError(
            f"{name} has too few separate joints to show a body: give at least both shoulders, or a hip and a knee."
        )
    if pose.depth is not None and pose.present.all():
        return pose

    spine = points[[J.R_HIP, J.L_HIP]].mean(0) - points[J.NECK]
    down = np.array([0.0, 1.0]) if np.isnan(spine).any() else geometry.normalize_vector(spine)
    right = geometry.get_perpendicular(down)
    body_yaw, head_yaw = _estimate_yaws_2d(points @ right / torso_length)
    template = rotate_yaw(TEMPLATE, body_yaw)
    head_center = TEMPLATE[[J.R_EAR, J.L_EAR]].mean(0)
    template[HEAD] = rotate_yaw(TEMPLATE[HEAD] - head_center, head_yaw) + rotate_yaw(head_center, body_yaw)
    _fill_missing_joints(points, template[:, :2] @ np.array([right, down]) * torso_length)
    depth = template[:, 2] * torso_length
    return Pose(
        points, pose.size, depth if pose.depth is None else np.where(pose.present, pose.depth, depth), pose.hands
    )
