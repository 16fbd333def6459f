"""Priors for the low-resolution crops of re-identification data sets such as Market-1501, which one person fills.

There, BlazePose's detector often misses or misplaces the person, and the parser takes blurred clothes for background.
"""

import numpy as np

from shature.perception.corrections import compute_bone_distance
from shature.structures import skeleton
from shature.structures.pose import J, Pose

_MAX_HEIGHT = 160  # pixels
_MIN_ASPECT_RATIO = 1.8  # height to width
# Fractions of the crop's width or height:
_EXPECTED_REGIONS = [((0.5, 0.53), (0.5, -0.08)), ((0.5, 0.53), (0.5, 0.02)), ((0.5, 0.6), (0.5, 0.22))]
_MAX_SPINE_OFFSET = 0.35  # from the centre line
_MAX_NECK_Y = 0.45
_MIN_TORSO_HEIGHT, _MAX_TORSO_HEIGHT = 0.17, 0.55
# Torso lengths from the nearest bone, at which the foreground prior is 1 and 0:
_INNER_RADIUS, _OUTER_RADIUS = 0.05, 0.35


def is_pedestrian_crop(frame: tuple[int, int]) -> bool:
    """Return whether an image of the size `frame`, (width, height), has the size and shape of such a crop."""
    return _MIN_ASPECT_RATIO * frame[0] <= frame[1] <= _MAX_HEIGHT


def get_expected_regions(frame: tuple[int, int]) -> np.ndarray:
    """Return (3, 2, 2) values of `Detection.region`, for a person who fills `frame` more or less tightly."""
    return np.array(_EXPECTED_REGIONS) * frame


def fills_crop(pose: Pose, frame: tuple[int, int]) -> bool:
    """Return whether the torso of `pose` is upright, centred and of a plausible size in `frame`."""
    (neck_x, neck_y), (hip_x, hip_y) = pose.points[J.NECK] / frame, pose.pelvis / frame
    is_centered = max(abs(neck_x - 0.5), abs(hip_x - 0.5)) < _MAX_SPINE_OFFSET
    return bool(is_centered and 0 < neck_y < _MAX_NECK_Y and _MIN_TORSO_HEIGHT < hip_y - neck_y < _MAX_TORSO_HEIGHT)


def make_foreground_prior(pose: Pose, frame: tuple[int, int]) -> np.ndarray:
    """Return (h, w) weights that fall from 1 on the bones of `pose` to 0 beside the body."""
    y, x = np.indices(frame[::-1])
    distance = compute_bone_distance(pose, x, y) / skeleton.estimate_torso_length(pose)
    return np.interp(distance, (_INNER_RADIUS, _OUTER_RADIUS), (1, 0)).astype(np.float32)
