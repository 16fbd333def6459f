"""Corrections that keep a foot from sliding while it is on the ground."""

import numpy as np
import scipy  # loads its submodules, which are slow to import, on first use

from shature.structures.pose import LEGS

# In torso lengths
_MAX_PLANTED_SPEED = 0.5  # per second
_MAX_CORRECTION = 0.15
_MIN_PLANTED_SECONDS, _EASING_SECONDS = 0.2, 0.1


def move_ankles(points: np.ndarray, offsets: np.ndarray) -> None:
    """Add the (..., 2, 2) `offsets` to the ankles of the (..., 18, 3) `points` in place, and half to the knees."""
    for index, (_, knee, ankle) in enumerate(LEGS):
        points[..., ankle, :2] += offsets[..., index, :]
        points[..., knee, :2] += offsets[..., index, :] / 2


def plant_feet(track: np.ndarray, tracked_ankles: np.ndarray, torso_length: float, fps: float) -> None:
    """Hold each ankle of the (n, 18, 3) `track` still, in place, over the intervals in which it is still in the video.

    `tracked_ankles` is (n, 2, 2), in the video's torso lengths. `torso_length` is that of `track`, in pixels.
    """
    offsets, frames = np.zeros((len(track), 2, 2)), np.arange(len(track))
    for index, (_, _, ankle) in enumerate(LEGS):
        speed = np.linalg.norm(np.gradient(tracked_ankles[:, index], axis=0), axis=1) * fps
        is_planted = scipy.ndimage.binary_opening(
            speed < _MAX_PLANTED_SPEED, np.ones(round(_MIN_PLANTED_SECONDS * fps) + 1)
        )
        if not is_planted.any():
            continue
        for (interval,) in scipy.ndimage.find_objects(scipy.ndimage.label(is_planted)[0]):
            offsets[interval, index] = np.median(track[interval, ankle, :2], 0) - track[interval, ankle, :2]
        weight = np.maximum(1 - scipy.ndimage.distance_transform_edt(~is_planted) / (_EASING_SECONDS * fps + 1), 0)
        for axis in (0, 1):
            offsets[:, index, axis] = weight * np.interp(frames, frames[is_planted], offsets[is_planted, index, axis])
    move_ankles(track, np.clip(offsets, -_MAX_CORRECTION * torso_length, _MAX_CORRECTION * torso_length))
