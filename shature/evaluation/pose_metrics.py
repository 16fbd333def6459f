"""Scores and masks that are computed from joints. PCKh and the mask follow PATN's evaluation code."""

import numpy as np
from skimage import draw, morphology

from shature.structures import skeleton
from shature.structures.pose import J, Pose

_PCK_THRESHOLD = 0.2  # torso lengths
_PCKH_THRESHOLD = 0.5  # fraction of the head box's width in x, and of its height in y
_HEAD_BOX_JOINTS = [J.NOSE, J.NECK, J.R_EYE, J.L_EYE, J.R_EAR, J.L_EAR]

_MASK_REFERENCE_HEIGHT = 128  # pixels: Market-1501's, for which the next two are defined
_MASK_RADIUS, _MASK_CLOSING_RADIUS = 4, 2  # pixels
_MASK_BONES = (
    *((1, 2), (1, 5), (2, 3), (3, 4), (5, 6), (6, 7), (1, 8), (8, 9), (9, 10), (1, 11), (11, 12), (12, 13)),
    *((1, 0), (0, 14), (14, 16), (0, 15), (15, 17), (1, 16), (1, 17), (8, 11), (11, 5), (8, 2), (16, 17)),
)


def match_joints(target: Pose, detected: Pose | None) -> dict[str, np.ndarray]:
    """Return `pose` and `pckh`: for each joint of `target` in its frame, whether `detected` is within the threshold.

    If nobody was detected, no joint matches. `pckh` is empty if `target` has fewer than two joints of the head.
    """
    assert target.size is not None
    errors = np.abs(detected.points - target.points) if detected else np.full(target.points.shape, np.inf)
    errors = errors[target.find_joints_inside(target.size)]
    head = target.points[_HEAD_BOX_JOINTS][target.present[_HEAD_BOX_JOINTS]]
    return {
        "pose": np.hypot(*errors.T) < _PCK_THRESHOLD * skeleton.estimate_torso_length(target),
        "pckh": (errors < _PCKH_THRESHOLD * np.ptp(head, axis=0)).all(1) if len(head) > 1 else np.zeros(0, bool),
    }


def make_pose_mask(pose: Pose) -> np.ndarray:
    """Return the (h, w) bool mask of mask-SSIM and mask-IS (Ma et al., 2017): thick bones, morphologically closed."""
    assert pose.size is not None
    shape, scale = pose.size[::-1], pose.size[1] / _MASK_REFERENCE_HEIGHT
    mask, points, radius = np.zeros(shape, bool), pose.points[:, ::-1], _MASK_RADIUS * scale
    for start, end in points[np.array(_MASK_BONES)]:
        if (length := np.hypot(*(end - start))) > 0:  # false for a missing joint
            normal = (end - start)[::-1] * (-1, 1) * radius / length
            rows, columns = np.transpose([start + normal, start - normal, end - normal, end + normal])
            mask[draw.polygon(rows, columns, shape)] = True
    for point in points[pose.present]:
        mask[draw.disk(point, radius, shape=shape)] = True
    return morphology.closing(mask, np.ones((2 * round(_MASK_CLOSING_RADIUS * scale) + 1,) * 2, bool))
