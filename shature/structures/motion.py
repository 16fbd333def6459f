"""Retargeting of a tracked motion to a person."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import scipy  # loads its submodules, which are slow to import, on first use

from shature.structures import skeleton
from shature.structures.foot_planting import plant_feet
from shature.structures.frame_fitting import fit_into_frame, shows_feet
from shature.structures.pose import BONES, LEGS, J, Pose
from shature.structures.retargeting import align_pose

_SMOOTHING_SECONDS = 0.05  # the Gaussian's sigma
_DEADBAND = np.array([0.012, 0.012, 0.03])  # torso lengths in x, y and depth: the tracker's noise on a still person
_MAX_TRAVEL = 0.2  # of the frame's width, to either side
_LEG_JOINTS = [joint for leg in LEGS for joint in leg[1:]]
_ANKLES = [J.R_ANKLE, J.L_ANKLE]


def retarget_motion(poses: Sequence[Pose], times: np.ndarray, source: Pose, frame_count: int, fps: int) -> list[Pose]:
    """Return `frame_count` poses of `source` at `fps`, which follow the complete `poses` detected at `times` seconds.

    The joints are smoothed, and one transform fits all frames into the frame. If the video mostly lacks the feet, the
    legs of `source` stay as they are.
    """
    assert source.size is not None
    torso_length = skeleton.estimate_torso_length(source)
    tracked = np.array([pose.points for pose in poses]) / np.median([*map(skeleton.estimate_torso_length, poses)])
    tracked = _resample_track(tracked, times, frame_count, fps)
    track = _resample_bones(np.array([align_pose(pose, source).points_3d for pose in poses]), times, frame_count, fps)

    if np.mean([shows_feet(pose) for pose in poses]) < 0.5:
        hips = [J.R_HIP, J.L_HIP]
        track += (source.points_3d[hips].mean(0) - track[:, hips].mean(1))[:, None]
        track[:, hips + _LEG_JOINTS] = source.points_3d[hips + _LEG_JOINTS]
    elif shows_feet(source):
        travel = tracked[:, [J.R_HIP, J.L_HIP], 0].mean(1) * torso_length
        travel -= (travel.min() + travel.max()) / 2
        track[..., 0] += travel[:, None] * min(1, _MAX_TRAVEL * source.size[0] / max(travel.max(), 1e-6))
        plant_feet(track, tracked[:, _ANKLES], torso_length, fps)
    _apply_deadband(track, _DEADBAND * torso_length)
    result = [Pose(points[:, :2], source.size, points[:, 2]) for points in track]
    return fit_into_frame(result, source, arms=(0, 1) if shows_feet(source) else (), legs=shows_feet(source))


def _apply_deadband(track: np.ndarray, width: np.ndarray) -> None:
    """Hold each coordinate of the (n, 18, 3) `track` still, in place, until it has moved by more than `width`.

    Even a subpixel tremor makes fine textures and predicted outlines flicker.
    """
    for previous, current in pairwise(track):
        current[:] = np.clip(previous, current - width, current + width)


def _resample_track(values: np.ndarray, times: np.ndarray, frame_count: int, fps: int) -> np.ndarray:
    """Return (`frame_count`, ...) from the (n, ...) `values` at `times`, without one-sample outliers and smoothed."""
    spline = scipy.interpolate.make_interp_spline(
        times, scipy.ndimage.median_filter(values, 3, mode="nearest", axes=0), k=1
    )
    resampled = spline(np.clip(np.arange(frame_count) / fps, times[0], times[-1]))
    return scipy.ndimage.gaussian_filter1d(resampled, _SMOOTHING_SECONDS * fps, axis=0, mode="nearest")


def _resample_bones(track: np.ndarray, times: np.ndarray, frame_count: int, fps: int) -> np.ndarray:
    """Return `_resample_track` of (n, 18, 3) joints, with the bone lengths that averaging positions would shorten."""
    result = _resample_track(track, times, frame_count, fps)
    for parent, child in BONES:
        bones = track[:, child] - track[:, parent]
        lengths = _resample_track(np.linalg.norm(bones, axis=1, keepdims=True), times, frame_count, fps)
        bones = _resample_track(bones, times, frame_count, fps)
        result[:, child] = result[:, parent] + bones * lengths / (np.linalg.norm(bones, axis=1, keepdims=True) + 1e-9)
    return result
