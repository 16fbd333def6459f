"""Retargeting of a pose to a person's proportions, position and frame."""

import numpy as np

from shature.imageops import geometry
from shature.structures import skeleton
from shature.structures.frame_fitting import fit_into_frame, shows_feet
from shature.structures.pose import ARMS, HEAD, JOINT_COUNT, LEGS, J, Pose

_MIN_UPRIGHT_COSINE = 0.5  # of the angle between the spine and the vertical
_MIN_BONE_RATIO, _MAX_BONE_RATIO = 0.8, 1.2  # over the template's length; a shorter bone counts as foreshortened
_MIN_WIDTH_RATIO, _MAX_WIDTH_RATIO = 0.7, 1.4  # source over target, relative to the ratio of torso lengths

_SHOULDERS, _HIPS = [J.R_SHOULDER, J.L_SHOULDER], [J.R_HIP, J.L_HIP]
_EARS, _ANKLES = [J.R_EAR, J.L_EAR], [J.R_ANKLE, J.L_ANKLE]


def retarget_pose(target: Pose, source: Pose) -> Pose:
    """Return the bone directions of `target` with the bone lengths, position and frame of `source`.

    Both poses must be complete, and `source` must have a size.
    """
    assert source.size is not None
    pose = align_pose(target, source)
    is_portrait = not source.find_joints_inside(source.size)[_HIPS + _ANKLES].any()
    return fit_into_frame([pose], source, arms=() if is_portrait else (0, 1), legs=shows_feet(source))[0]


def align_pose(target: Pose, source: Pose) -> Pose:
    """Return `retarget_pose` before it is fitted into the frame: on the ground of `source`, or at its hips or neck."""
    assert source.size is not None
    points = _transfer_proportions(target, source)
    pose = Pose(points[:, :2], source.size, points[:, 2], target.hands)
    offset = source.pelvis - pose.pelvis
    in_frame = source.find_joints_inside(source.size)
    if shows_feet(source):
        if min(skeleton.get_spine_direction(each)[1] for each in (source, pose)) > _MIN_UPRIGHT_COSINE:
            offset[1] = source.points[_ANKLES, 1].max() - pose.points[_ANKLES, 1].max()
        else:  # a lying or inverted body does not rest on its feet
            offset[1] = source.points[in_frame, 1].max() - pose.points[:, 1].max()
    elif not in_frame[_HIPS].any():
        offset = source.points[J.NECK] - pose.points[J.NECK]
    return pose.transform(1, offset, source.size)


def estimate_arm_lengths(pose: Pose) -> np.ndarray:
    """Return the (2,) lengths in pixels of the upper arm and the forearm, without foreshortening."""
    torso_length = skeleton.estimate_torso_length(pose)
    ratios = [_get_bone_ratio(pose, tuple((arm[i], arm[i + 1]) for arm in ARMS), torso_length) for i in (0, 1)]
    return np.linalg.norm(np.diff(skeleton.TEMPLATE[list(ARMS[0])], axis=0), axis=1) * ratios * torso_length


def _get_bone_ratio(pose: Pose, bones: tuple[tuple[J, J], ...], torso_length: float) -> float:
    """Return the longest of `bones` relative to the template's, or 1 if it is foreshortened."""
    expected_length = skeleton.get_longest_bone(skeleton.TEMPLATE, bones)
    ratio = skeleton.get_longest_bone(pose.points, bones) / torso_length / expected_length
    return min(ratio, _MAX_BONE_RATIO) if ratio > _MIN_BONE_RATIO else 1


def _transfer_proportions(target: Pose, source: Pose) -> np.ndarray:
    """Return the (18, 3) joints of `target` with the bone lengths of `source`, and the neck at the origin."""
    target_points, source_points = target.points_3d, source.points_3d
    target_length, source_length = skeleton.estimate_torso_length(target), skeleton.estimate_torso_length(source)
    scale = source_length / target_length

    def get_bone_scale(*bones: tuple[J, J]) -> float:
        return scale * _get_bone_ratio(source, bones, source_length) / _get_bone_ratio(target, bones, target_length)

    def get_width_scale(right: J, left: J) -> float:
        source_width = geometry.get_length(source_points[left] - source_points[right])
        target_width = max(geometry.get_length(target_points[left] - target_points[right]), 1e-6)
        return float(np.clip(source_width / target_width, _MIN_WIDTH_RATIO * scale, _MAX_WIDTH_RATIO * scale))

    result = np.zeros((JOINT_COUNT, 3))
    neck, pelvis, head = target_points[J.NECK], target_points[_HIPS].mean(0), target_points[_EARS].mean(0)
    result[_SHOULDERS] = (target_points[_SHOULDERS] - neck) * get_width_scale(*_SHOULDERS)
    result[_HIPS] = (pelvis - neck) * get_bone_scale((J.NECK, J.R_HIP), (J.NECK, J.L_HIP))
    result[_HIPS] += (target_points[_HIPS] - pelvis) * get_width_scale(*_HIPS)
    for right, left in (ARMS, LEGS):
        for index in (0, 1):
            bones = (right[index], right[index + 1]), (left[index], left[index + 1])
            for parent, child in bones:
                result[child] = result[parent] + (target_points[child] - target_points[parent]) * get_bone_scale(*bones)

    # The head keeps the source's height above the neck, and takes only its sideways offset from the target.
    result[HEAD] = (target_points[HEAD] - head) * get_width_scale(*_EARS) + (head - neck) * scale
    head_height = (source.points[J.NECK] - skeleton.get_head_center(source)) @ skeleton.get_spine_direction(source)
    down = skeleton.get_spine_direction(target)
    result[HEAD, :2] -= down * (head_height + result[_EARS, :2].mean(0) @ down)
    return result
