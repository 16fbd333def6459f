"""The continuous deformation that takes a photo's points from its own pose to a target pose.

Each part moves rigidly with its bone. Near a joint, the maps of both parts are blended as rotations about that joint,
so that a limb stays attached and keeps its thickness. If the target is a rigid motion of the source, every map here is
that motion.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shature.imageops import geometry
from shature.structures.pose import ARMS
from shature.structures.rig import ARM_LIMBS, FEET, LIMB_OF, BodyPart, Rig
from shature.structures.skeleton import wrap_angle
from shature.warping.view_synthesis import torso

# In torso lengths along the bone: where the blend toward the child part starts and ends, for each joint of a limb.
_ARM_BLENDS = (-0.1, 0.2), (-0.1, 0.1), (-0.07, 0.04)
_LEG_BLENDS = (-0.1, 0.3), (-0.14, 0.14), (-0.12, 0.04)
_JOINT_REACH = 0.18, 0.36  # beyond this distance from an elbow or a knee, a point follows its own part alone
_MAX_BLENDED_ANGLE = 0.9  # radians
_DETACHMENT_RANGE = 0.4, 0.52  # distances by which an elbow or a wrist moves relative to the torso
_ELBOW_RANGE = 0.02, 0.06  # and by which the elbow must move, for the upper arm to count as well
_HAIR_BLEND = 0.2, 0.55  # below the ears: long hair hangs with the torso however the head tilts
_SLIDE_GAIN = 0.75  # half-widths by which the torso's middle moves sideways, per radian of yaw


@dataclass(frozen=True, eq=False)
class Deformation:
    """Points are (N, 2), from the source photo's pixels to the target frame's."""

    source: Rig
    target: Rig
    flare: float  # see `ArticulatedModel.flare`

    @cached_property
    def turn(self) -> float:
        """The change of the body's yaw, in radians within ±π."""
        return wrap_angle(self.target.yaw - self.source.yaw)

    @property
    def is_mirrored(self) -> bool:
        """Whether the body shows its other side, so that each part is mirrored across its bone."""
        return torso.shows_other_side(self.turn)

    @cached_property
    def detachments(self) -> dict[BodyPart, float]:
        """For each arm part, how far it has left its position on the torso, in 0..1. A hand has its forearm's."""
        before, after = (
            np.diff(rig.pose.points[np.array(ARMS)], axis=1).cumsum(1) @ rig.torso_axes / rig.torso_length
            for rig in (self.source, self.target)
        )
        distances = np.linalg.norm(after - before * (-1 if self.is_mirrored else 1, 1), axis=2)
        forearm = geometry.linear_step(distances.max(1), *_DETACHMENT_RANGE)
        weights = np.column_stack([forearm * geometry.linear_step(distances[:, 0], *_ELBOW_RANGE), forearm, forearm])
        return dict(zip(ARM_LIMBS[0].parts + ARM_LIMBS[1].parts, weights.round(2).ravel().tolist(), strict=True))

    def get_affine(self, part: BodyPart, *, mirrored: bool, scale: float = 1.0) -> np.ndarray:
        """Return the map of `part` away from its joints."""
        to_target = self.target.frames[part] * (-scale if mirrored else scale, scale, 1)
        return geometry.compose_affine(to_target, geometry.invert_affine(self.source.frames[part]))

    def transform_part(self, part: BodyPart, points: np.ndarray, *, mirrored: bool, scale: float = 1.0) -> np.ndarray:
        """Return where `points` of a body part go. `mirrored` and `scale` apply to that part alone."""
        if part in (BodyPart.TOP, BodyPart.HIPS):
            return self._transform_torso(points)
        moved = geometry.transform_points(self.get_affine(part, mirrored=mirrored, scale=scale), points)
        if part == BodyPart.HEAD:
            return self._hang_hair(points, moved, mirrored)
        if mirrored != self.is_mirrored:
            return moved
        limb, index = LIMB_OF[part]
        result = self._blend_at_joint(part, points, own_weight=1)
        return result if index == 2 else result + self._blend_at_joint(limb.parts[index + 1], points, 0) - moved

    def transform_carried(self, carrier: BodyPart, points: np.ndarray) -> np.ndarray:
        """Return where a carried object's `points` go: it follows its carrier, and rotates only with the torso."""
        if carrier == BodyPart.TOP:
            grip = points.mean(0)
            moved_grip = self._transform_torso(grip[None])
        else:
            grip = np.mean(self.source.get_bone(carrier), 0)
            moved_grip = geometry.transform_points(self.get_affine(carrier, mirrored=self.is_mirrored), grip)
            # A hand that leaves the side takes the object by its nearest point, whichever way the fingers then point.
            nearest = points[np.linalg.norm(points - grip, axis=1).argmin()]
            grip = grip + self.detachments[carrier] * (nearest - grip)
        source_axes, target_axes = (rig.torso_axes * rig.torso_length for rig in (self.source, self.target))
        linear = target_axes * (-1 if self.is_mirrored else 1, 1) @ np.linalg.inv(source_axes)
        return moved_grip + (points - grip) @ linear.T

    def turn_foot(self, part: BodyPart, points: np.ndarray, pointing: float) -> np.ndarray:
        """Return a foot's deformed `points` with its toes swung toward where the body has turned.

        `pointing` is how far they point sideways in the photo, from -1 to 1.
        """
        amount = float(geometry.linear_step(np.abs(self.turn), 0.4, 1.2))
        if part not in FEET or not amount:
            return points
        direction = float(np.sin(self.target.yaw))
        change = amount * (abs(direction) - abs(pointing))
        away = float(np.clip(np.cos(self.source.yaw) - np.cos(self.target.yaw), 0, 2))
        x, y = _to_part_frame(self.target, part, points).T
        x = x * (1 + 0.45 * min(change, 0)) + 0.75 * np.sign(direction) * max(change, 0) * np.maximum(y - 0.08, 0)
        return geometry.transform_points(self.target.frames[part], np.column_stack([x, y * (1 - 0.14 * away * amount)]))

    def _transform_torso(self, points: np.ndarray) -> np.ndarray:
        """Cloth spans the shoulders, hips and legs in one piece, and its middle slides sideways in a small turn."""
        sign = -1 if self.is_mirrored else 1
        x, y = (_to_part_frame(self.source, BodyPart.TOP, points) * (sign, 1)).T
        before, after = self.source.torso_profile * np.array([[1], [sign], [1]]), self.target.torso_profile.copy()
        for profile in (before, after):  # legs widen a skirt only once they reach its sides
            profile[2, -2:] = np.maximum(profile[2, -2:], self.flare)
        drop, old_center, old_half, center, half = (
            np.interp(y, before[0], row) for row in (after[0] - before[0], *before[1:], *after[1:])
        )
        offset = (x - old_center) / old_half

        # On a cylinder, a point's depth, and with it its parallax, is greatest in the middle and 0 at the outline.
        depth = np.maximum(1 - (offset / 1.15) ** 2, 0) * geometry.linear_step(y, -0.16, 0.05)
        depth *= geometry.linear_step(y, 1.15, 0.85)
        rotation = torso.get_apparent_turn(self.source.yaw, self.turn) * (1 - torso.get_synthesis_weight(self.turn))
        offset = offset + _SLIDE_GAIN * rotation * depth

        slope = self.target.shoulder_slope - sign * self.source.shoulder_slope
        draped = center + offset * half, y + drop + slope * x * geometry.linear_step(y, 0.8, 0.1)
        return geometry.transform_points(self.target.frames[BodyPart.TOP], np.column_stack(draped))

    def _hang_hair(self, points: np.ndarray, moved: np.ndarray, mirrored: bool) -> np.ndarray:
        local = _to_part_frame(self.source, BodyPart.HEAD, points)
        if mirrored != self.is_mirrored:
            points = geometry.transform_points(self.source.frames[BodyPart.HEAD], local * (-1, 1))
        # Hair follows the torso only as long as the head and the torso are seen from about the same side as before.
        weight = _smooth_step(local[:, 1], *_HAIR_BLEND) * (1 - 0.6 * torso.get_synthesis_weight(self.turn))
        return moved + weight[:, None] * (self._transform_torso(points) - moved)

    def _blend_at_joint(self, child: BodyPart, points: np.ndarray, own_weight: int) -> np.ndarray:
        """Return `points` under a blend of the maps of `child` and its parent.

        `own_weight` is 1 if they belong to `child` and 0 if to the parent, which decides where a folded limb overlaps.
        """
        limb, index = LIMB_OF[child]
        parent = limb.parts[index - 1] if index else BodyPart.TOP
        joint, sign = self.source.frames[child][:, 2], -1 if self.is_mirrored else 1
        rest = np.vstack([points, joint])
        by_child = geometry.transform_points(self.get_affine(child, mirrored=self.is_mirrored), rest)
        if index:
            by_parent = geometry.transform_points(self.get_affine(parent, mirrored=self.is_mirrored), rest)
        else:
            by_parent = self._transform_torso(rest)

        offsets = (points - joint) / self.source.torso_length
        axis = _get_direction(self.source, child) + (_get_direction(self.source, parent) if index else 0)
        weight = _smooth_step(
            offsets @ geometry.normalize_vector(axis), *(_ARM_BLENDS if limb.is_arm else _LEG_BLENDS)[index]
        )
        if index:
            weight += (own_weight - weight) * _smooth_step(np.hypot(*offsets.T), *_JOINT_REACH)
            weight += (own_weight - weight) * self.detachments.get(child, 0)  # see `arm_outline`
        else:  # in a side view, a shoulder or a hip lies in front of the torso and not at its outline
            weight += (1 - weight) * torso.get_profile_weight(self.turn)

        # A sharper bend would fold the mesh over itself. The rest of it is a hinge, which the parts' round ends close.
        angle = _get_joint_angle(self.target, parent, child) - sign * _get_joint_angle(self.source, parent, child)
        weight = own_weight + (weight - own_weight) * (_MAX_BLENDED_ANGLE / max(abs(angle), _MAX_BLENDED_ANGLE)) ** 2

        # As complex numbers, in which a rotation is a product.
        first, second = by_parent @ (1, 1j), by_child @ (1, 1j)
        blended = (1 - weight) * (first[:-1] - first[-1]) + weight * (second[:-1] - second[-1]) * np.exp(-1j * angle)
        blended = blended * np.exp(1j * weight * angle) + first[-1] + weight * (second[-1] - first[-1])
        return np.column_stack([blended.real, blended.imag])


def _to_part_frame(rig: Rig, part: BodyPart, points: np.ndarray) -> np.ndarray:
    return geometry.transform_points(geometry.invert_affine(rig.frames[part]), points)


def _get_direction(rig: Rig, part: BodyPart) -> np.ndarray:
    return geometry.normalize_vector(rig.frames[part][:, 1])


def _get_joint_angle(rig: Rig, parent: BodyPart, child: BodyPart) -> float:
    """Return the bend in radians. It wraps around only where the joint is folded completely."""
    return float(np.angle(complex(*_get_direction(rig, child)) / complex(*_get_direction(rig, parent))))


def _smooth_step(value: np.ndarray, zero: float, one: float) -> np.ndarray:
    fraction = geometry.linear_step(value, zero, one)
    return fraction * fraction * (3 - 2 * fraction)
