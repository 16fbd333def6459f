"""The OpenPose-18 skeleton."""

from dataclasses import dataclass, replace
from enum import IntEnum, StrEnum
from typing import Any

import numpy as np

from shature.errors import ShaTureError


class Joint(IntEnum):
    """Right and left are the person's own."""

    NOSE = 0
    NECK = 1
    R_SHOULDER = 2
    R_ELBOW = 3
    R_WRIST = 4
    L_SHOULDER = 5
    L_ELBOW = 6
    L_WRIST = 7
    R_HIP = 8
    R_KNEE = 9
    R_ANKLE = 10
    L_HIP = 11
    L_KNEE = 12
    L_ANKLE = 13
    R_EYE = 14
    L_EYE = 15
    R_EAR = 16
    L_EAR = 17


class HandShape(StrEnum):
    RELAXED = "relaxed"
    OPEN = "open"
    FIST = "fist"
    POINTING = "pointing"
    ON_HIP = "on-hip"


type Hands = tuple[HandShape | None, HandShape | None]  # right and left, like `ARMS`

J = Joint
JOINT_COUNT = len(Joint)
MAX_COORDINATE = 1e6  # pixels

# (parent, child) in OpenPose's drawing order, in which every parent comes before its children.
BONES = (
    (J.NECK, J.R_SHOULDER),
    (J.NECK, J.L_SHOULDER),
    (J.R_SHOULDER, J.R_ELBOW),
    (J.R_ELBOW, J.R_WRIST),
    (J.L_SHOULDER, J.L_ELBOW),
    (J.L_ELBOW, J.L_WRIST),
    (J.NECK, J.R_HIP),
    (J.R_HIP, J.R_KNEE),
    (J.R_KNEE, J.R_ANKLE),
    (J.NECK, J.L_HIP),
    (J.L_HIP, J.L_KNEE),
    (J.L_KNEE, J.L_ANKLE),
    (J.NECK, J.NOSE),
    (J.NOSE, J.R_EYE),
    (J.R_EYE, J.R_EAR),
    (J.NOSE, J.L_EYE),
    (J.L_EYE, J.L_EAR),
)
ARMS = ((J.R_SHOULDER, J.R_ELBOW, J.R_WRIST), (J.L_SHOULDER, J.L_ELBOW, J.L_WRIST))
LEGS = ((J.R_HIP, J.R_KNEE, J.R_ANKLE), (J.L_HIP, J.L_KNEE, J.L_ANKLE))
LIMB_BONES = tuple((limb[i], limb[i + 1]) for limb in ARMS + LEGS for i in (0, 1))
HEAD = [J.NOSE, J.R_EYE, J.L_EYE, J.R_EAR, J.L_EAR]
# Each joint's counterpart on the other side of the body
MIRRORED_JOINTS = [
    Joint.__members__[{"R_": "L_", "L_": "R_"}.get(joint.name[:2], joint.name[:2]) + joint.name[2:]] for joint in J
]


@dataclass(frozen=True, eq=False)
class Pose:
    """A skeleton in pixels, x to the right and y down."""

    points: np.ndarray  # (18, 2); NaN where a joint is missing
    size: tuple[int, int] | None = None  # (width, height) of the frame that the points refer to, if known
    depth: np.ndarray | None = None  # (18,) in pixels, larger is farther; None for a 2D pose
    hands: Hands = (None, None)  # shapes or their values; None keeps the hand as photographed

    def __post_init__(self) -> None:
        """Validate the fields, and store copies so that later changes to the caller's arrays have no effect."""
        object.__setattr__(self, "points", _validate_points(self.points))
        if self.size is not None:
            object.__setattr__(self, "size", _validate_size(self.size))
        if self.depth is not None:
            object.__setattr__(self, "depth", _validate_depth(self.depth))
        object.__setattr__(self, "hands", _validate_hands(self.hands))

    @property
    def present(self) -> np.ndarray:
        """(18,) bool: the joints that are not missing."""
        return ~np.isnan(self.points[:, 0])

    @property
    def pelvis(self) -> np.ndarray:
        """(2,): the midpoint of the hips."""
        return (self.points[J.R_HIP] + self.points[J.L_HIP]) / 2

    @property
    def points_3d(self) -> np.ndarray:
        """(18, 3): x, y and depth."""
        assert self.depth is not None, "points_3d needs depth: call skeleton.complete_pose first"
        return np.column_stack([self.points, self.depth])

    def find_joints_inside(self, size: tuple[int, int]) -> np.ndarray:
        """Return the (18,) bool mask of joints that are present and within a frame of `size` (width, height)."""
        return np.asarray(((self.points >= 0) & (self.points < size)).all(1))

    def select_joints(self, joints: np.ndarray) -> Pose:
        """Return a copy in which the joints outside the (18,) bool mask `joints` are missing."""
        return replace(self, points=np.where(joints[:, None], self.points, np.nan))

    def transform(self, scale: float, offset: np.ndarray | float = 0.0, size: tuple[int, int] | None = None) -> Pose:
        """Return a copy with points `scale * points + offset`, in a frame of `size`."""
        depth = None if self.depth is None else self.depth * scale
        return Pose(self.points * scale + offset, size, depth, self.hands)

    def fit_to_frame(self, size: tuple[int, int]) -> Pose:
        """Return a copy scaled to the height of `size` and centered. A pose without a size keeps its coordinates."""
        if self.size is None:
            return replace(self, size=size)
        scale = size[1] / self.size[1]
        return self.transform(scale, np.array([(size[0] - self.size[0] * scale) / 2, 0]), size)

    def mirror(self) -> Pose:
        """Return the horizontal mirror image, with left and right joints exchanged so that a front view stays one."""
        center_x = self.size[0] / 2 if self.size else np.nanmean(self.points[:, 0])
        points = self.points[MIRRORED_JOINTS] * (-1, 1) + (2 * center_x, 0)
        return Pose(points, self.size, None if self.depth is None else self.depth[MIRRORED_JOINTS], self.hands[::-1])


def _to_float_array(values: Any, field_name: str) -> np.ndarray:
    try:
        return np.array(values, np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise ShaTureError(f"Pose.{field_name} is not a rectangular array of numbers: correct its values.") from error


def _validate_points(values: Any) -> np.ndarray:
    """Return (18, 2) float64, with both coordinates NaN for a joint that is None or has a NaN."""
    if isinstance(values, list | tuple):
        values = [(np.nan, np.nan) if point is None else point for point in values]
    points = _to_float_array(values, "points")
    if points.shape != (JOINT_COUNT, 2):
        raise ShaTureError(f"Pose.points has shape {points.shape}: give x and y of 18 joints.")
    if (np.abs(points) > MAX_COORDINATE).any():
        raise ShaTureError(f"A joint is more than {MAX_COORDINATE:.0f} pixels away: use NaN for a missing joint.")
    points[np.isnan(points).any(1)] = np.nan
    return points


def _validate_size(values: Any) -> tuple[int, int]:
    size = _to_float_array(values, "size")
    if size.shape != (2,) or not ((size >= 1) & (size <= MAX_COORDINATE)).all():
        raise ShaTureError(f"Pose.size is {values}: give a positive width and height in pixels, or None.")
    return round(size[0]), round(size[1])


def _validate_depth(values: Any) -> np.ndarray:
    depth = _to_float_array(values, "depth")
    if depth.shape != (JOINT_COUNT,) or not (np.abs(depth) <= MAX_COORDINATE).all():
        raise ShaTureError("Pose.depth is not 18 finite numbers: correct or omit it.")
    return depth


def _validate_hands(values: Any) -> Hands:
    try:
        right, left = (None if value is None else HandShape(value) for value in values)
    except (TypeError, ValueError) as error:
        raise ShaTureError(
            f"Pose.hands is not a pair of hand shapes: give None or one of {', '.join(HandShape)} for each hand."
        ) from error
    return right, left
