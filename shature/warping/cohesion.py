"""Layers that touch in the photo stay joined while they move little relative to each other.

Cloth stretches after an arm that rests on it, and two legs that touch meet half-way. As the separation grows, the
stretch relaxes and the layers come apart, so the result is continuous in the pose.
"""

import cv2
import numpy as np

from shature.imageops import geometry
from shature.structures.rig import ARM_LIMBS, LEG_LIMBS, BodyPart
from shature.warping.deformation import Deformation
from shature.warping.extraction.model import ArticulatedModel

# In torso lengths: how far from a limb the cloth that follows it reaches.
_ARM_REACH, _LEG_REACH = 0.3, 0.2
_STRETCH_RANGE = 0.3, 0.1  # cloth follows a limb fully up to the second distance, and not at all from the first
_CLOTH_PARTS = (BodyPart.TOP, BodyPart.HIPS, BodyPart.R_THIGH, BodyPart.L_THIGH)


def apply_cohesion(
    model: ArticulatedModel,
    deformation: Deformation,
    separations: np.ndarray,
    part: BodyPart,
    rest: np.ndarray,
    vertices: np.ndarray,
) -> np.ndarray:
    """Return `vertices`, the deformed (N, 2) points `rest` of `part`, pulled toward the limbs that they touch."""
    constraints = []  # (limb part, strength, reach)
    if part in _CLOTH_PARTS:
        constraints += [
            (other, 1 - separations[other, BodyPart.TOP], _ARM_REACH) for arm in ARM_LIMBS for other in arm.parts
        ]
    for leg, other_leg in (LEG_LIMBS, LEG_LIMBS[::-1]):
        if part in leg.parts[:2]:
            pairs = zip(leg.parts[:2], other_leg.parts[:2], strict=True)
            constraints += [(other, 0.5 * (1 - separations[own, other]), _LEG_REACH) for own, other in pairs]

    on_grid = geometry.transform_points(geometry.invert_affine(model.to_photo), rest).astype(np.float32)[None]
    displacement, total_weight = np.zeros_like(vertices), np.zeros(len(rest))
    for other, strength, reach in constraints:
        if strength and (distances := model.limb_distances.get(other)) is not None:
            distance = cv2.remap(distances, on_grid, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)[0]
            weight = geometry.linear_step(distance, reach, 0) ** 2
            affine = deformation.get_affine(other, mirrored=deformation.is_mirrored)
            offset = geometry.transform_points(affine, rest) - vertices
            attenuation = geometry.linear_step(np.hypot(*offset.T) / deformation.target.torso_length, *_STRETCH_RANGE)
            displacement += (strength * weight * attenuation)[:, None] * offset
            total_weight += weight * min(2 * strength, 1)
    return vertices + displacement / np.maximum(total_weight, 1)[:, None]
