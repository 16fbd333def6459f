"""Fits the template skeleton to a label map in which the pose estimator finds nobody: legs, a head or a garment."""

import cv2
import numpy as np

from shature.imageops import geometry
from shature.imageops.morphology import fill_row_spans
from shature.structures.labels import LOWER, Label, select_labels
from shature.structures.pose import ARMS, HEAD, LEGS, J, Pose
from shature.structures.skeleton import TEMPLATE, rotate_yaw

_MIN_AREA_FRACTION = 0.04  # of the image
_MIN_LOWER_TO_UPPER_AREA = 0.8  # ratio above which the skeleton is fitted to the lower garment
_MAX_UPPER_TO_LOWER_AREA = 0.6  # ratio below which a photo shows legs only
_MIN_SHOE_FRACTION = 0.02  # of the legs' area

# Lengths in torso lengths, and areas in squared torso lengths.
_FACE_WIDTH = 0.26
_HIP_WIDTH, _MAX_LOWER_WIDTH = 0.62, 1.2
_WAIST_TO_HIP, _WAIST_TO_SEAT, _WAIST_TO_ANKLE, _WAIST_TO_SOLE = 0.16, 0.25, 1.67, 1.88
_TROUSER_LENGTH_RANGE = 1.36, 3.2  # a lower garment of such a length is taken to end at the ankles
_FOOT_BANDS = (0.14, 0.0), (0.42, 0.28)  # heights above the ground of the toes, and of the shins
_FRONTAL_TO_PROFILE_HIP_WIDTH = 0.6, 0.44
_FRONTAL_TO_PROFILE_TOE_OFFSET = 0.01, 0.05
_MIN_LEG_WIDTH, _MIN_BOTH_LEGS_WIDTH = 0.06, 0.1
_MIN_HAND_AREA, _MIN_SLEEVE_AREA = 0.015, 0.01
_FINGERTIP_RANGE = -0.2, 0.6  # below the hips
_HAND_LENGTH, _FOREARM_LENGTH, _ARM_DEPTH = 0.27, 0.49, -0.2
_TOP_LENGTH, _TOP_WIDTH, _TOP_TO_NECK = 1.22, 0.58, 0.08  # of an upper garment
_SLEEVE_OFFSET = 0.4  # from the centre line
_SHOULDER_TO_ELBOW_AND_WRIST = 0.55, 1.04

_PROFILE_YAW = 1.4  # radians


def fit_pose_to_labels(labels: np.ndarray) -> Pose | None:
    """Return the template skeleton fitted to the largest garment or head in `labels`; None if there is none."""
    upper, lower = labels == Label.UPPER, select_labels(labels, LOWER)
    head = select_labels(labels, (Label.FACE, Label.HAIR))
    if max(upper.mean(), lower.mean(), head.mean()) < _MIN_AREA_FRACTION:
        return None
    if head.sum() > max(upper.sum(), lower.sum()):
        points = _fit_to_head(labels == Label.FACE if (labels == Label.FACE).any() else head)
    elif lower.sum() > _MIN_LOWER_TO_UPPER_AREA * upper.sum():
        points_3d = _fit_to_lower_body(labels)
        return Pose(points_3d[:, :2], labels.shape[::-1], points_3d[:, 2])
    else:
        points = _fit_to_upper_garment(upper)
    return Pose(points, labels.shape[::-1])


def shows_legs_only(labels: np.ndarray) -> bool:
    """Return whether a lower garment dominates `labels`."""
    lower = select_labels(labels, LOWER)
    return bool(
        lower.mean() > _MIN_AREA_FRACTION and (labels == Label.UPPER).sum() < _MAX_UPPER_TO_LOWER_AREA * lower.sum()
    )


def _find_row_pixels(mask: np.ndarray, y: float) -> np.ndarray:
    """Return the x coordinates of `mask` in row `y`, which is clipped to the image."""
    return np.flatnonzero(mask[int(np.clip(y, 0, len(mask) - 1))])


def _fit_to_head(face: np.ndarray) -> np.ndarray:
    """Return (18, 2) joints in pixels, scaled by the width of the `face` mask."""
    y, x = np.nonzero(face)
    torso_length = np.ptp(np.percentile(x, (2, 98))) / _FACE_WIDTH
    return (TEMPLATE[:, :2] - TEMPLATE[HEAD, :2].mean(0)) * torso_length + (np.median(x), np.percentile(y, 35))


def _fit_to_lower_body(labels: np.ndarray) -> np.ndarray:
    """Return (18, 3) joints in pixels, scaled by the legs' length if that is visible, or else by the hips' width."""
    garment, legs = select_labels(labels, LOWER), select_labels(labels, (*LOWER, Label.LEGS, Label.SHOES))
    widths = garment.sum(1)
    top, bottom = int(np.argmax(widths > 0.5 * widths.max())), np.flatnonzero(legs.any(1))[-1]
    hips = _find_row_pixels(garment, top + 0.3 * widths[top : top + int(widths.max() / 3) + 1].max())
    hips = hips if hips.size else _find_row_pixels(garment, top)
    torso_length, yaw = max(len(hips) / _HIP_WIDTH, widths.max() / _MAX_LOWER_WIDTH), 0.0
    if (labels[(top + bottom) // 2 :] == Label.SHOES).sum() > _MIN_SHOE_FRACTION * legs.sum():
        torso_length = (bottom - top) / _WAIST_TO_SOLE
        toes, shins = (
            np.nonzero(legs[int(bottom - a * torso_length) : int(bottom - b * torso_length)])[1] for a, b in _FOOT_BANDS
        )
        toe_offset = (toes.mean() - shins.mean()) / torso_length if toes.size and shins.size else 0
        hips = row if (row := _find_row_pixels(legs, top + _WAIST_TO_SEAT * torso_length)).size else hips
        profile_weight = geometry.linear_step(np.array(len(hips) / torso_length), *_FRONTAL_TO_PROFILE_HIP_WIDTH)
        toe_weight = geometry.linear_step(np.abs(toe_offset), *_FRONTAL_TO_PROFILE_TOE_OFFSET)
        yaw = float(np.sign(toe_offset) * _PROFILE_YAW * profile_weight * toe_weight)
    elif _TROUSER_LENGTH_RANGE[0] < (bottom - top) / torso_length < _TROUSER_LENGTH_RANGE[1] and bottom < len(legs) - 2:
        torso_length = (bottom - top) / _WAIST_TO_ANKLE
    points = rotate_yaw(TEMPLATE - (0, 1, 0), yaw) * torso_length + (hips.mean(), top + _WAIST_TO_HIP * torso_length, 0)
    for level, offset in ((1, 0.0), (2, 0.1)):
        row = _find_row_pixels(legs, points[LEGS[0][level], 1] - offset * torso_length)
        if row.size > _MIN_BOTH_LEGS_WIDTH * torso_length:
            runs = sorted(np.split(row, np.flatnonzero(np.diff(row) > 1) + 1), key=len)[-2:]
            separated = len(runs) == 2 and len(runs[0]) > _MIN_LEG_WIDTH * torso_length
            centers = sorted(run.mean() for run in runs) if separated else np.percentile(row, (28, 72))
            points[[leg[level] for leg in LEGS], 0] = centers
    _fit_arms_to_hands(points, select_labels(labels, (Label.ARMS, Label.LEGS)), torso_length)
    return points


def _fit_arms_to_hands(points: np.ndarray, skin: np.ndarray, torso_length: float) -> None:
    """Move each forearm of (18, 3) `points` above the `skin` component that ends beside the hips, in place."""
    _, components, boxes, _ = cv2.connectedComponentsWithStats(skin.view(np.uint8))
    for index, (_, top, width, height, area) in enumerate(boxes.tolist()):
        below_hips = (top + height - points[J.R_HIP, 1]) / torso_length
        is_hand = area > _MIN_HAND_AREA * torso_length**2 and width < height
        if index and is_hand and _FINGERTIP_RANGE[0] < below_hips < _FINGERTIP_RANGE[1]:
            y = top + height - _HAND_LENGTH * torso_length
            x = _find_row_pixels(components == index, max(y, top)).mean()
            _, elbow, wrist = ARMS[int(x > points[J.NECK, 0])]
            points[[elbow, wrist], :2] = (x, y - _FOREARM_LENGTH * torso_length), (x, y)
            points[[elbow, wrist], 2] = _ARM_DEPTH * torso_length


def _fit_to_upper_garment(garment: np.ndarray) -> np.ndarray:
    """Return (18, 2) joints in pixels, with the arms along the sleeves of the `garment` mask."""
    widths = fill_row_spans(garment).sum(1)
    top = int(np.argmax(widths > 0.5 * widths.max()))  # below a hood or a collar
    height = np.flatnonzero(widths)[-1] - top + 1
    center = float(np.median(np.nonzero(garment)[1]))
    torso_length = min(height / _TOP_LENGTH, widths.max() / _TOP_WIDTH)
    points = TEMPLATE[:, :2] * torso_length + (center, top + _TOP_TO_NECK * torso_length)
    y, x = np.nonzero(garment)
    for (shoulder, elbow, wrist), side in zip(ARMS, (-1, 1), strict=True):
        sleeve = np.column_stack([x, y])[(x - center) * side > _SLEEVE_OFFSET * torso_length] - points[shoulder]
        if len(sleeve) > _MIN_SLEEVE_AREA * torso_length**2:
            direction = sleeve.mean(0) / np.linalg.norm(sleeve.mean(0))
            points[[elbow, wrist]] = points[shoulder] + np.outer(_SHOULDER_TO_ELBOW_AND_WRIST, direction) * torso_length
    return points
