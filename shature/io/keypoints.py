"""Conversion of other tools' keypoint arrays to OpenPose-18 poses."""

from dataclasses import replace
from typing import Any

import numpy as np

from shature.imageops import geometry
from shature.structures import skeleton
from shature.structures.pose import BONES, JOINT_COUNT, MAX_COORDINATE, HandShape, J, Pose

# The index of each OpenPose-18 joint in another layout. COCO has no neck: that entry is overwritten.
_FROM_BODY_25 = [*range(8), *range(9, 19)]
_FROM_COCO = [0, 0, 6, 8, 10, 5, 7, 9, 12, 14, 16, 11, 13, 15, 2, 1, 4, 3]
_COCO_COUNTS = (17, 26, 133, 136)  # COCO, and Halpe-26, COCO-WholeBody and Halpe-136, which start with its joints
_JOINT_COUNTS = sorted((JOINT_COUNT, 25, *_COCO_COUNTS))
_HAND_JOINT_COUNT = 21  # the wrist, then four joints for each finger from the thumb on
_WHOLE_BODY_COUNTS = (133, 136)  # these layouts end with the left hand and the right hand

# The distance from the wrist to a fingertip, over the length of the four bones between them
_MAX_CURLED_REACH, _MIN_STRAIGHT_REACH = 0.7, 0.95
_MAX_NORMALIZED_COORDINATE = 3  # coordinates in [0, 1] exceed 1 for joints outside the canvas
_DEFAULT_CANVAS = (512, 512)  # for normalized coordinates without a canvas
_MAX_MID_HIP_OFFSET = 0.15  # torso lengths between BODY_25's joint 8 and the midpoint of its hips
_MAX_CLAMPED_LENGTH = 0.85  # of the template's bone; a longer bone that ends on the border is taken as it is


def parse_keypoints(values: Any, scores: Any = None) -> np.ndarray:
    """Return (n, 3) rows of x, y and confidence, from a flat list of triples or from rows of two or three numbers.

    Raises `ValueError` unless n is the joint count of a known layout.
    """
    try:
        rows = np.array(values, float)
    except ValueError as error:
        raise ValueError("its keypoints are not numbers in rows of one length") from error
    if rows.ndim == 1 and len(rows) % 3 == 0:
        rows = rows.reshape(-1, 3)
    if rows.ndim != 2 or rows.shape[1] not in (2, 3) or len(rows) not in _JOINT_COUNTS:
        raise ValueError(
            f"its keypoints have shape {rows.shape}, and a body has {', '.join(map(str, _JOINT_COUNTS))} joints"
        )
    if scores is None:
        return rows if rows.shape[1] == 3 else np.column_stack([rows, np.ones(len(rows))])
    if np.shape(scores) != (len(rows),):
        raise ValueError(f"it has {len(rows)} keypoints but not as many keypoint_scores")
    return np.column_stack([rows[:, :2], np.array(scores, float)])


def convert_keypoints(rows: np.ndarray, size: tuple[int, int] | None, min_confidence: float) -> Pose:
    """Return the 2D pose, in pixels, of the `rows` from `parse_keypoints` on a canvas of `size`.

    A joint is missing if it is at (0, 0) or (-1, -1), or if its confidence does not exceed `min_confidence`.
    """
    points = _mask_missing(rows, min_confidence)
    if len(points) in _COCO_COUNTS:
        points = points[_FROM_COCO]
        points[J.NECK] = (points[J.R_SHOULDER] + points[J.L_SHOULDER]) / 2
    elif len(points) == 25:
        points = points[:JOINT_COUNT] if _is_padded_openpose_18(points) else points[_FROM_BODY_25]
    if not (np.abs(points) > _MAX_NORMALIZED_COORDINATE).any():
        size = size or _DEFAULT_CANVAS
        points = points * size
    if len(rows) not in _WHOLE_BODY_COUNTS:
        return Pose(points, size)
    left, right = (classify_hand(hand, min_confidence) for hand in np.split(rows[-2 * _HAND_JOINT_COUNT :], 2))
    return Pose(points, size, hands=(right, left))


def classify_hand(values: Any, min_confidence: float = 0) -> HandShape | None:
    """Return the shape of 21 hand keypoints (x, y, confidence), or None if they are absent or incomplete."""
    rows = np.array(values if values is not None else [], float)
    if rows.size != 3 * _HAND_JOINT_COUNT:
        return None
    points = _mask_missing(rows.reshape(-1, 3), min_confidence)
    fingers = np.insert(points[5:].reshape(4, 4, 2), 0, points[0], axis=1)  # from the index finger on
    lengths = np.linalg.norm(np.diff(fingers, axis=1), axis=2).sum(1)
    if not (lengths > 0).all():
        return None
    reaches = np.linalg.norm(fingers[:, -1] - points[0], axis=1) / lengths
    if reaches[1:].mean() < _MAX_CURLED_REACH:
        return HandShape.FIST if reaches[0] < (_MAX_CURLED_REACH + _MIN_STRAIGHT_REACH) / 2 else HandShape.POINTING
    return HandShape.OPEN if reaches.mean() > _MIN_STRAIGHT_REACH else HandShape.RELAXED


def _mask_missing(rows: np.ndarray, min_confidence: float) -> np.ndarray:
    """Return the (n, 2) points of `rows`, with NaN for the missing ones."""
    missing = ~(rows[:, 2] > min_confidence) | (rows[:, :2] == 0).all(1) | (rows[:, :2] == -1).all(1)
    points = np.where(missing[:, None], np.nan, rows[:, :2])
    if (np.abs(points) > MAX_COORDINATE).any():
        raise ValueError(f"a keypoint is more than {MAX_COORDINATE:.0f} pixels away")
    return points


def _is_padded_openpose_18(points: np.ndarray) -> bool:
    """Return whether (25, 2) `points` are OpenPose-18 padded with missing joints, as opposed to BODY_25."""
    present = ~np.isnan(points).any(1)
    if present[JOINT_COUNT:].any():
        return False
    neck = points[J.NECK]
    if present[[J.NECK, 8, 9, 12]].all():  # in BODY_25: the mid-hip and both hips
        offset = geometry.get_length(points[8] - (points[9] + points[12]) / 2)
        return offset > _MAX_MID_HIP_OFFSET * geometry.get_length(points[8] - neck)
    # In BODY_25, 14 is the left ankle and needs the knee 13; 11 is the right ankle and needs the knee 10.
    return bool((present[14] and not present[13]) or (present[11] and not present[10]))


def unclamp_pose(pose: Pose) -> Pose:
    """Return `pose` with the bones that end on the canvas border extended to their expected length.

    Some tools clamp joints outside the canvas onto its border, which keeps a bone's direction but not its length.
    A clamped joint whose parent is clamped too has neither, and becomes missing.
    """
    if pose.size is None:
        return pose
    limits = np.array(pose.size)
    clamped = np.any([np.abs(pose.points - border) < 1e-3 for border in (0, limits - 1, limits)], (0, 2))
    if not clamped.any():
        return pose
    torso_length = skeleton.estimate_torso_length(pose.select_joints(~clamped))
    points = pose.points.copy()
    for parent, child in BONES:
        if clamped[child] and not clamped[parent]:
            bone = points[child] - points[parent]
            expected_length = torso_length * skeleton.get_longest_bone(skeleton.TEMPLATE, ((parent, child),))
            if geometry.get_length(bone) < _MAX_CLAMPED_LENGTH * expected_length:
                points[child] = points[parent] + geometry.normalize_vector(bone) * expected_length
        elif clamped[child]:
            points[child] = np.nan
    return replace(pose, points=points)
