"""Translation and scaling of poses, so that the frame does not crop their heads and limbs."""

from collections.abc import Collection, Sequence

import numpy as np

from shature.imageops import geometry
from shature.structures import skeleton
from shature.structures.pose import ARMS, LEGS, J, Pose

_MIN_SCALE = 0.5
# The extent of the body beyond its joints, in torso lengths
_CROWN_HEIGHT, _HAND_LENGTH, _FOOT_LENGTH, _LIMB_RADIUS = 0.27, 0.36, 0.2, 0.12
_ANKLES = [J.R_ANKLE, J.L_ANKLE]


def shows_feet(pose: Pose) -> bool:
    """Return whether an ankle of `pose` is inside its frame."""
    assert pose.size is not None
    return bool(pose.find_joints_inside(pose.size)[_ANKLES].any())


def find_limb_extremities(pose: Pose, limb: tuple[J, J, J]) -> np.ndarray:
    """Return (2, 2) pixels: the fingertips or toes of `limb`, and the outer edge of its elbow or knee."""
    points, torso_length = pose.points, skeleton.estimate_torso_length(pose)
    _, middle, end = limb
    extension = geometry.normalize_vector(points[end] - points[middle]) * (
        _HAND_LENGTH if limb in ARMS else _FOOT_LENGTH
    )
    outward = np.array([np.sign(points[middle, 0] - points[J.NECK, 0]) * _LIMB_RADIUS, 0])
    return np.array([points[end] + extension * torso_length, points[middle] + outward * torso_length])


def find_extremities(pose: Pose, limbs: Sequence[tuple[J, J, J]]) -> np.ndarray:
    """Return (n, 2) pixels: the top and both sides of the head, then the extremities of `limbs`."""
    down, torso_length = skeleton.get_spine_direction(pose), skeleton.estimate_torso_length(pose)
    side = geometry.get_perpendicular(down) * _LIMB_RADIUS
    head = skeleton.get_head_center(pose) + np.array([-_CROWN_HEIGHT * down, side, -side]) * torso_length
    return np.vstack([head, *(find_limb_extremities(pose, limb) for limb in limbs)])


def fit_into_frame(
    poses: Sequence[Pose], source: Pose, *, arms: Collection[int], legs: bool, fingertips_only: bool = False
) -> list[Pose]:
    """Return `poses` under one similarity transform, with which the frame crops no more of them than of `source`.

    The head, the `arms` (indices into `ARMS`) and, if set, the `legs` count. A horizontal shift is preferred to
    scaling, which is about the ground. With `fingertips_only`, elbows may be cropped, but fingertips never are.
    """
    assert source.size is not None
    width, height = source.size
    arm_limbs, leg_limbs = [ARMS[index] for index in arms], list(LEGS if legs else ())
    allowed = find_extremities(source, leg_limbs if fingertips_only else leg_limbs + arm_limbs)
    per_pose = np.array([find_extremities(pose, leg_limbs + arm_limbs) for pose in poses])
    low = np.tile([min(0, allowed[:, 0].min()), min(0, allowed[:3, 1].min())], (per_pose.shape[1], 1)).astype(float)
    right = np.full(per_pose.shape[1], max(width, allowed[:, 0].max()), float)
    if fingertips_only:
        first = len(allowed)
        low[first::2], right[first::2] = 0, width
        low[first + 1 :: 2], right[first + 1 :: 2] = -np.inf, np.inf

    ground = max(pose.points[_ANKLES, 1].max() for pose in poses) if legs else height
    anchor = np.array([np.mean([pose.pelvis[0] for pose in poses]), ground])
    # A body that lay on the ground may be moved down to the frame's lower edge, and one that stood stays on it.
    is_upright = skeleton.get_spine_direction(source)[1] > 0.5
    max_drop = 0 if is_upright else max(height - per_pose[..., 1].max(), 0)
    for scale in np.linspace(1, _MIN_SCALE, 101):
        points = (per_pose - anchor) * scale + anchor
        (min_x, min_y), max_x = (low - points).max((0, 1)), (right - points[..., 0]).min()
        if min_x <= max_x + 1e-6 and min_y <= max_drop + 1e-6:
            break
    shift = np.array([np.clip(0, min_x, max_x) if min_x <= max_x else (min_x + max_x) / 2, max(min_y, 0)])
    return [pose.transform(float(scale), anchor * (1 - scale) + shift, source.size) for pose in poses]
