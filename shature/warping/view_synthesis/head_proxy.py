"""A generic 3D head, stored as an atlas of views with depth. `rendering.spares` renders the atlas.

Its coordinates are torso lengths from the midpoint of its ears: x toward its left ear, y down, z backward.
"""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from PIL import Image

from shature.imageops import geometry
from shature.resources import ASSETS
from shature.structures import skeleton
from shature.structures.pose import HEAD
from shature.structures.rig import BodyPart, Rig
from shature.warping.completion.templates import NEUTRAL_GRAY

STEPS = 18  # yaw steps from the front view to the back view
SIDE, HALF = 112, 0.35  # a view's side in pixels, and half of it in torso lengths
_STEP_ANGLE = np.pi / STEPS
_TO_UNITS = geometry.make_scaling(2 * HALF / SIDE, (HALF / SIDE - HALF,) * 2)
# Nose, eyes and ears, where pose estimators put them. They agree least on the ears.
_JOINTS = np.array(
    [(0, 0.024, -0.2), (-0.062, -0.041, -0.16), (0.062, -0.041, -0.16), (-0.13, -0.005, -0.04), (0.13, -0.005, -0.04)]
)
_JOINT_WEIGHTS = np.array([2, 2, 2, 0.5, 0.5])[:, None] / 7
_SCALE_RANGE = 0.8, 1.25


@dataclass(frozen=True)
class ProxyPose:
    """The proxy's placement in a head's frame."""

    view: int  # its yaw in steps, from -STEPS to STEPS
    scale: float
    offset: tuple[float, float]  # torso lengths

    @property
    def yaw(self) -> float:
        return self.view * _STEP_ANGLE


@dataclass(frozen=True, eq=False)
class ProxyView:
    """The proxy at `pose`, sampled at (h, w) points."""

    pose: ProxyPose
    coordinates: tuple[np.ndarray, np.ndarray]  # x and y of the points in the head's frame
    shading: np.ndarray  # (h, w, 3) gain of about 1
    alpha: np.ndarray  # 0..1
    scalp: np.ndarray  # 0..1
    points: np.ndarray  # (h, w, 3) on the proxy's surface
    facing: np.ndarray  # the cosine between the surface's normal and the camera's axis

    @property
    def to_frame(self) -> np.ndarray:
        """As `PartTexture.to_frame`. It requires that `coordinates` are a regular grid."""
        x, y = self.coordinates
        return geometry.make_scaling(float(y[-1, 0] - y[0, 0]) / (len(y) - 1), (x[0, 0], y[0, 0]))


@cache
def _load_atlas() -> np.ndarray:
    """Return read-only (STEPS + 1, SIDE, SIDE, 7) float32: RGB shading, alpha, depth, scalp and facing."""
    atlas, views = np.array(Image.open(ASSETS / "spares/head.png")), []
    for column in np.hsplit(atlas, STEPS + 1):
        color, shape = column.reshape(2, SIDE, SIDE, 4).astype(np.float32)
        depth = cv2.GaussianBlur((shape[..., 0] / 127.5 - 1) * HALF, (0, 0), 0.8)
        slope = np.hypot(*np.gradient(cv2.GaussianBlur(depth, (0, 0), 1.5), 2 * HALF / SIDE))
        facing = cv2.GaussianBlur(shape[..., 3] / 255, (0, 0), 1.5) ** 3 / np.hypot(1, slope)
        views.append(
            np.dstack([color / np.array([NEUTRAL_GRAY] * 3 + [255], np.float32), depth, shape[..., 1] / 255, facing])
        )
    maps = np.array(views)
    maps.flags.writeable = False
    return maps


def sample_proxy(pose: ProxyPose, x: np.ndarray, y: np.ndarray) -> ProxyView:
    """Return the proxy at the float32 points (`x`, `y`) of the head's frame."""
    local_x, local_y = np.broadcast_arrays((x - pose.offset[0]) / pose.scale, (y - pose.offset[1]) / pose.scale)
    columns, rows = (((axis - _TO_UNITS[0, 2]) / _TO_UNITS[0, 0]).astype(np.float32) for axis in (local_x, local_y))
    maps = _load_atlas()[abs(pose.view), :, :: -1 if pose.view < 0 else 1]
    color, shape = (
        cv2.remap(np.ascontiguousarray(channels), columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        for channels in (maps[..., :4], maps[..., 4:])
    )
    points = skeleton.rotate_yaw(np.dstack([local_x, local_y, shape[..., 0]]), -pose.yaw).astype(np.float32)
    return ProxyView(pose, (x, y), color[..., :3], color[..., 3], shape[..., 1], points, shape[..., 2])


def project_points(pose: ProxyPose, points: np.ndarray) -> np.ndarray:
    """Return x, y and depth in the head's frame of (..., 3) `points` on the proxy, as float32."""
    return (skeleton.rotate_yaw(points, pose.yaw) * pose.scale + (*pose.offset, 0)).astype(np.float32)


def fit_proxy(rig: Rig, scale: float | None = None) -> ProxyPose:
    """Return the pose that best fits the 2D nose, eyes and ears of `rig`, within two steps of its `head_yaw`.

    The result is rounded, so that it can be a cache key. `scale` overrides the fitted scale.
    """
    joints = geometry.transform_points(geometry.invert_affine(rig.frames[BodyPart.HEAD]), rig.pose.points[HEAD])
    center, steps = (joints * _JOINT_WEIGHTS).sum(0), np.arange(-2, 3)
    views = (round(rig.head_yaw / _STEP_ANGLE) + steps + STEPS) % (2 * STEPS) - STEPS
    candidates = np.array([skeleton.rotate_yaw(_JOINTS, view * _STEP_ANGLE)[:, :2] for view in views])
    centers = (candidates * _JOINT_WEIGHTS).sum(1)
    predicted, detected = candidates - centers[:, None], joints - center
    scales = (predicted * detected * _JOINT_WEIGHTS).sum((1, 2)) / (predicted**2 * _JOINT_WEIGHTS).sum((1, 2))
    errors = ((predicted * scales[:, None, None] - detected) ** 2 * _JOINT_WEIGHTS).sum((1, 2))
    best = int(np.argmin(errors + 5e-5 * steps**2))
    scale_weight = 0.6 * max(np.cos(rig.head_yaw), 0)  # the scale is reliable only in a front view
    scale = scale or round(float(np.clip(1 + scale_weight * (scales[best] - 1), *_SCALE_RANGE)), 2)
    x, y = (center - scale * centers[best]).round(2).tolist()
    return ProxyPose(int(views[best]), scale, (x, y))
