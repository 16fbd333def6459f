"""The fit of a garment to its new wearer: their build, and a length that meets the other garment.

Coordinates are torso lengths in a part's frame.
"""

from dataclasses import dataclass, replace

import numpy as np

from shature.imageops import geometry
from shature.structures.rig import LEG_LIMBS, LIMB_OF, BodyPart, Rig
from shature.warping.completion.part_texture import PartTexture, resample_texture
from shature.warping.extraction.model import ArticulatedModel

_TRUNK_HALF_WIDTHS = {(0.55, 0.8): 0.31, (0.9, 1.1): 0.35}  # of an average build, for the y ranges of waist and hips
_COAT_Y, _MIN_COAT_AREA = 1.3, 0.05  # a top with this area below this y is a long coat
_GIRTH_RANGE = 0.9, 1.5
_GIRTH_TOLERANCE = 0.06  # a smaller difference between two builds is within the error of their estimates
# Fractions of the change in girth at the ends of each part of a limb. Shoulders, hands and feet differ least.
_ARM_WEIGHTS, _LEG_WEIGHTS = (0.3, 0.8, 0, 0), (1, 0.9, 0.3, 0)
_TRUNK_WEIGHTS = (0, 0.6), (0, 1)  # y, and the fraction there


@dataclass(frozen=True)
class Fit:
    girth: float = 1.0  # multiplies the width
    shifts: tuple[tuple[float, float], ...] = ()  # of a trunk layer: ascending y values, and how far down each moves

    def widen(self, girth: float) -> Fit:
        """Return this fit with `girth`, unless it is already widened further."""
        return replace(self, girth=max(girth, self.girth) if self.girth > 1 else girth)

    def transform_y(self, y: np.ndarray) -> np.ndarray:
        return y + np.interp(y, *np.transpose(self.shifts)) if self.shifts else y

    def apply(self, part: BodyPart, points: np.ndarray, rig: Rig) -> np.ndarray:
        """Return the fitted (N, 2) `points` of `part`, which are already deformed to `rig`."""
        x, y = geometry.transform_points(geometry.invert_affine(rig.frames[BodyPart.TOP]), points).T
        widening = (x - np.interp(y, *rig.torso_profile[:2])) * np.interp(y, *_TRUNK_WEIGHTS) * (self.girth - 1)
        by_trunk = np.column_stack([widening, self.transform_y(y) - y]) @ rig.frames[BodyPart.TOP][:, :2].T
        if part not in LIMB_OF:
            return points + by_trunk
        limb, index = LIMB_OF[part]
        x, y = geometry.transform_points(geometry.invert_affine(rig.frames[part]), points).T
        position = index + np.clip(y / limb.lengths[index], 0, 1)
        weight = np.interp(position, range(4), _ARM_WEIGHTS if limb.is_arm else _LEG_WEIGHTS)
        by_limb = np.outer(x * weight * (self.girth - 1), rig.frames[part][:, 0])
        at_hip = geometry.linear_step(position, 0.8, 0.15)[:, None] * (not limb.is_arm)  # the seat is in both layers
        return points + by_limb + at_hip * (by_trunk - by_limb)


def lower_collar(fit: Fit, wearer: Rig, reference: Rig) -> Fit:
    """Return a top's `fit` such that a longer neck than the reference's stretches the throat, and not the collar."""
    (jaw_y, shoulder_y), old_jaw_y = wearer.torso_profile[0, :2], reference.torso_profile[0, 0]
    if jaw_y >= old_jaw_y:
        return fit
    return replace(fit, shifts=((jaw_y - 0.1, 0), (jaw_y, old_jaw_y - jaw_y), (shoulder_y, 0), *fit.shifts))


def measure_half_width(textures: list[PartTexture], top: float, bottom: float) -> float:
    """Return the median half-width of the union of `textures` between the y values `top` and `bottom`."""
    x, y = np.linspace(-1, 1, 201)[None], np.linspace(top, bottom, 9)[:, None]
    alpha = np.max([resample_texture(each, x, y, each.to_frame).alpha for each in textures], 0)
    return float(np.median(alpha.sum(1))) / 200


def estimate_build(model: ArticulatedModel) -> float:
    """Return the body's width over an average one. It is a low quantile of several widths, since cloth only adds."""
    trunk = [model.textures[BodyPart.TOP], model.textures[BodyPart.HIPS]]
    flatness = model.rig.torso_profile[2, 2] / 0.295  # a torso is narrower from the side
    ratios = [measure_half_width(trunk, *rows) / width / flatness for rows, width in _TRUNK_HALF_WIDTHS.items()]
    if (trunk[0].alpha * (trunk[0].coordinates[1] > _COAT_Y)).sum() > _MIN_COAT_AREA * trunk[0].resolution ** 2:
        ratios = []  # a long coat hides the build
    for index in (0, 1):
        length, radius = LEG_LIMBS[0].lengths[index], np.mean(LEG_LIMBS[0].radii[index : index + 2]) + 0.01
        parts = {limb.parts[index] for limb in LEG_LIMBS} - model.synthesized_parts
        widths = [measure_half_width([model.textures[part]], 0.35 * length, 0.7 * length) for part in parts]
        ratios += [min(widths) / radius] if widths else []
    return float(np.percentile(np.maximum(ratios or 1, 0.75), 25))


def compute_girth(wearer: ArticulatedModel, reference: ArticulatedModel) -> float:
    """Return the factor that widens the clothes of `reference` to the build of `wearer`."""
    change = estimate_build(wearer) / estimate_build(reference) - 1
    return float(np.clip(1 + change - np.clip(change, -_GIRTH_TOLERANCE, _GIRTH_TOLERANCE), *_GIRTH_RANGE))
