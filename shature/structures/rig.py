"""The body parts, and the coordinate frame that a skeleton gives to each.

A frame is an affine map from a part's coordinates, in torso lengths, to pixels: y runs along the bone and x across it.
"""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np

from shature.imageops import geometry
from shature.structures import skeleton
from shature.structures.pose import ARMS, LEGS, J, Pose

# In torso lengths.
_HIP_HALF_WIDTH = 0.29
_BEHIND_DEPTHS = 0.17, 0.14, 0.1  # from which the torso hides an upper arm, a forearm and a hand
_MAX_CROSSED_DISTANCE = 0.35  # from each wrist to the other elbow, for crossed arms


class BodyPart(IntEnum):
    HEAD = 1
    TOP = 2  # upper clothes with their tails, and the torso's skin
    HIPS = 3  # the seat of the pants, or a skirt
    R_UPPER_ARM = 4
    R_FOREARM = 5
    R_HAND = 6
    L_UPPER_ARM = 7
    L_FOREARM = 8
    L_HAND = 9
    R_THIGH = 10
    R_SHIN = 11
    R_FOOT = 12
    L_THIGH = 13
    L_SHIN = 14
    L_FOOT = 15


@dataclass(frozen=True)
class Limb:
    """Three parts in a chain. The last, a hand or a foot, has no distal joint. Sizes are in torso lengths."""

    joints: tuple[J, J, J]
    parts: tuple[BodyPart, ...]
    lengths: tuple[float, float, float]
    radii: tuple[float, float, float, float]  # at each joint and at the tip

    @property
    def is_arm(self) -> bool:
        return self.joints in ARMS


def _make_limb(joints: tuple[J, J, J], first: BodyPart) -> Limb:
    parts = tuple(BodyPart(first + i) for i in range(3))
    if joints in ARMS:
        return Limb(joints, parts, (0.55, 0.49, 0.3), (0.105, 0.085, 0.058, 0.05))
    return Limb(joints, parts, (0.79, 0.72, 0.25), (0.165, 0.11, 0.07, 0.08))


ARM_LIMBS = _make_limb(ARMS[0], BodyPart.R_UPPER_ARM), _make_limb(ARMS[1], BodyPart.L_UPPER_ARM)
LEG_LIMBS = _make_limb(LEGS[0], BodyPart.R_THIGH), _make_limb(LEGS[1], BodyPart.L_THIGH)
LIMBS = ARM_LIMBS + LEG_LIMBS
HANDS, FEET = (BodyPart.R_HAND, BodyPart.L_HAND), (BodyPart.R_FOOT, BodyPart.L_FOOT)
LIMB_OF = {part: (limb, index) for limb in LIMBS for index, part in enumerate(limb.parts)}
TWIN_PART = {
    a: b
    for pair in (ARM_LIMBS, LEG_LIMBS)
    for x, y in (pair, pair[::-1])
    for a, b in zip(x.parts, y.parts, strict=True)
}


@dataclass(frozen=True, eq=False)
class Rig:
    """A complete pose, as a frame for each body part. Angles are in radians."""

    pose: Pose
    torso_length: float  # pixels

    @staticmethod
    def from_pose(pose: Pose) -> Rig:
        return Rig(pose, skeleton.estimate_torso_length(pose))

    def with_pose(self, pose: Pose) -> Rig:
        """Return the same body in `pose`, which may have another scale."""
        return Rig(pose, self.torso_length * skeleton.estimate_size_ratio(pose.points, self.pose.points))

    @cached_property
    def yaw(self) -> float:
        return skeleton.estimate_body_yaw(self.pose)

    @cached_property
    def head_yaw(self) -> float:
        return skeleton.estimate_head_yaw(self.pose)

    @cached_property
    def torso_axes(self) -> np.ndarray:
        """(2, 2) with the unit vectors across and along the spine as columns."""
        down = skeleton.get_spine_direction(self.pose)
        return np.column_stack([geometry.get_perpendicular(down), down])

    @cached_property
    def frames(self) -> dict[BodyPart, np.ndarray]:
        points, down = self.pose.points, skeleton.get_spine_direction(self.pose)
        trunk = self._make_frame(points[J.NECK], down, geometry.get_length(self.pose.pelvis - points[J.NECK]))
        # The line through eyes and ears shows the head's tilt, but only as far as the head faces the camera.
        line = points[J.L_EYE] - points[J.R_EYE] + points[J.L_EAR] - points[J.R_EAR]
        facing = np.cos(self.head_yaw) ** 3
        tilt = geometry.normalize_vector(
            -geometry.get_perpendicular(geometry.normalize_vector(line)) * facing + down * (1.1 - abs(facing))
        )
        frames = {
            BodyPart.HEAD: self._make_frame(skeleton.get_head_center(self.pose), tilt, self.torso_length),
            BodyPart.TOP: trunk,
            BodyPart.HIPS: trunk,
        }
        for limb in LIMBS:
            joints = points[list(limb.joints)]
            for index, bone in enumerate(np.diff(joints, axis=0)):
                y_scale = geometry.get_length(bone) / limb.lengths[index]
                frames[limb.parts[index]] = self._make_frame(joints[index], geometry.normalize_vector(bone), y_scale)
            heading = geometry.normalize_vector(joints[2] - joints[1])
            if not limb.is_arm:  # a foot stays flat on the ground until its shin swings far out
                heading = geometry.normalize_vector(heading * geometry.linear_step(heading @ down, 0.9, 0.5) + down)
            frames[limb.parts[2]] = self._make_frame(joints[2], heading, self.torso_length)
        return frames

    def _make_frame(self, origin: np.ndarray, down: np.ndarray, y_scale: float) -> np.ndarray:
        return geometry.make_affine(
            origin, geometry.get_perpendicular(down) * self.torso_length, down * max(y_scale, 0.2 * self.torso_length)
        )

    def get_bone(self, part: BodyPart) -> tuple[np.ndarray, np.ndarray]:
        """Return the two (2,) ends of a limb part's bone, in pixels."""
        limb, index = LIMB_OF[part]
        start, end = geometry.transform_points(self.frames[part], np.array([[0, 0], [0, limb.lengths[index]]]))
        return start, end

    def get_length_ratio(self, part: BodyPart) -> float:
        """Return the length of `part` over its default length: well below 1 if it is foreshortened."""
        return geometry.get_length(self.frames[part][:, 1]) / self.torso_length

    def get_depth(self, part: BodyPart) -> float:
        """Return how far a limb part lies behind the neck, in torso lengths."""
        limb, index = LIMB_OF[part]
        depth = self.pose.depth
        assert depth is not None
        return float(depth[list(limb.joints[index : index + 2])].mean() - depth[J.NECK]) / self.torso_length

    def is_behind_torso(self, part: BodyPart) -> bool:
        """Return whether the arm part `part` is drawn behind the torso."""
        index = LIMB_OF[part][1]
        # In a back view, hands are seldom on the camera's side, whatever their estimated depth.
        return self.get_depth(part) + 0.5 * index * max(-np.cos(self.yaw) - 0.3, 0) > _BEHIND_DEPTHS[index]

    @property
    def _has_crossed_arms(self) -> bool:
        """Whether the arms are crossed, so that one hand is drawn under the other arm."""
        right, left = self.pose.points[np.array(ARMS)] / self.torso_length
        return all(
            geometry.get_length(one[2] - other[1])
            < min(_MAX_CROSSED_DISTANCE, 0.8 * geometry.get_length(one[2] - one[1]))
            for one, other in ((right, left), (left, right))
        )

    @cached_property
    def draw_order(self) -> list[BodyPart]:
        """All parts in drawing order, back to front."""
        legs, arms = (
            sorted(limbs, key=lambda limb: -self.get_depth(limb.parts[1])) for limbs in (LEG_LIMBS, ARM_LIMBS)
        )
        arm_parts = [limb.parts[0] for limb in arms] + [part for limb in arms for part in limb.parts[1:]]
        far = [part for part in arm_parts if self.is_behind_torso(part)]
        under_arm = [part for part in arms[0].parts[1:] if part not in far and self._has_crossed_arms]
        near = [part for part in arm_parts if part not in far + under_arm]
        under_hair = [part for part in near if LIMB_OF[part][1] == 0]
        trunk = [part for limb in legs for part in limb.parts] + [BodyPart.HIPS, BodyPart.TOP]
        return (
            far + trunk + under_arm + under_hair + [BodyPart.HEAD] + [part for part in near if part not in under_hair]
        )

    @cached_property
    def torso_profile(self) -> np.ndarray:
        """(3, 6) in the torso's frame: y, center and half-width at jaw, shoulders, chest, hips, knees and ankles."""
        local = geometry.transform_points(geometry.invert_affine(self.frames[BodyPart.TOP]), self.pose.points)
        # The projected half-width of an elliptic cylinder, at any yaw.
        width = float(np.hypot(0.25 * (local[J.L_SHOULDER, 0] - local[J.R_SHOULDER, 0]), 0.245))
        head_x, head_y = (local[J.R_EAR] + local[J.L_EAR]) / 2
        # The neck leans toward the head. It and the hips are rounder than the chest.
        rows = [
            (min(head_y + 0.1, -0.16), 0.9 * head_x, _HIP_HALF_WIDTH),
            (-0.06, 0.25 * head_x, width),
            (0.3, 0.0, width),
        ]
        rows.append((1.0, 0.0, 0.85 * width + 0.15 * _HIP_HALF_WIDTH))
        for level in (1, 2):
            pair = local[[leg[level] for leg in LEGS]]
            spread = abs(pair[0, 0] - pair[1, 0]) / 2 + 0.14
            rows.append((max(pair[:, 1].mean(), rows[-1][0] + 0.3), pair[:, 0].mean(), spread))
        return np.array(rows).T

    @cached_property
    def shoulder_slope(self) -> float:
        """dy/dx of the shoulder line in the torso's frame, fading to 0 in a side view."""
        dx, dy = geometry.invert_affine(self.frames[BodyPart.TOP])[:, :2] @ (
            self.pose.points[J.L_SHOULDER] - self.pose.points[J.R_SHOULDER]
        )
        return float(np.clip(dx * dy / (dx * dx + 0.05), -0.5, 0.5))

    def compute_torso_distance(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Return the signed x distance of points in the torso's frame from a slim torso and neck; negative inside."""
        profile = np.interp(
            y, (-0.3, -0.15, -0.07, 0.02, 0.3, 0.65, 1.0, 1.2), (0.28, 0.3, 0.68, 1.03, 0.97, 0.86, 1.0, 1.03)
        )
        center, width = (np.interp(y, self.torso_profile[0, :4], row[:4]) for row in self.torso_profile[1:])
        return (np.abs(x - center) - profile * width).astype(np.float32)
