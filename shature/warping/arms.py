"""The textures of arms and hands for a target pose: a smooth outline for an arm that moves, and each hand's shape."""

import numpy as np

from shature.structures import skeleton
from shature.structures.pose import HandShape
from shature.structures.rig import ARM_LIMBS, BodyPart, Limb, Rig
from shature.warping.attribute_transfer import Outfit
from shature.warping.completion import templates
from shature.warping.completion.part_texture import PartTexture
from shature.warping.deformation import Deformation
from shature.warping.extraction.model import ArticulatedModel
from shature.warping.view_synthesis.layers import Layer, TextureView

_MIN_HANGING_COSINE = 0.8  # between a forearm and the spine
_OPEN_FACING = 1.5  # an open palm's normal toward the camera, so that it is never seen edge-on


def synthesize_arm_views(model: ArticulatedModel, outfit: Outfit, own: Deformation) -> dict[Layer, TextureView]:
    """Return the view of each arm's three layers, for the person of `model` under the deformation `own`."""
    views: dict[Layer, TextureView] = {}
    for limb, shape in zip(ARM_LIMBS, own.target.pose.hands, strict=True):
        *arm, hand = layers = [outfit.worn[part][0] for part in limb.parts]
        views |= {layer: layer.synthesize_view(own.target) for layer in layers}
        textures = [views[layer].texture or layer.texture for layer in arm]
        weights = tuple(Deformation(layer.model.rig, own.target, model.flare).detachments[layer.part] for layer in arm)
        is_replaced = not _fits_shape(model, limb, shape, own.detachments)
        is_drawn = is_replaced or hand.is_synthesized
        if any(weights):
            textures = list(model.reshape_arm(*textures, weights, not is_drawn))
        for layer, texture, weight in zip(arm, textures, weights, strict=True):
            if weight:
                _, is_mirrored, change, replacement = views[layer]
                views[layer] = TextureView(texture, is_mirrored, max(change, weight), max(replacement, weight))
        if is_drawn:
            texture = _draw_hand(model, own, limb, shape or HandShape.RELAXED, textures[1])
            views[hand] = TextureView(texture, own.is_mirrored, max(views[hand].change, is_replaced), 1)
    return views


def _fits_shape(
    model: ArticulatedModel, limb: Limb, shape: HandShape | None, detachments: dict[BodyPart, float]
) -> bool:
    """Return whether the photo's hand can stand for `shape`. Only a hanging hand is known to be relaxed."""
    hand, detachment = limb.parts[2], detachments[limb.parts[2]]
    if model.clasps_hands and max(detachments.values()) == 1:  # its texture has pixels of the other hand
        return False
    is_hanging = (
        model.rig.frames[hand][:, 1] @ model.rig.torso_axes[:, 1] > _MIN_HANGING_COSINE * model.rig.torso_length
    )
    if shape == HandShape.ON_HIP:
        return not is_hanging and detachment < 1
    if shape not in (None, HandShape.RELAXED):
        return False
    if hand in model.regions.carriers.values():
        return True
    return (shape is None or is_hanging) and (detachment < 1 or hand in model.clean_hands)


def _draw_hand(
    model: ArticulatedModel, deformation: Deformation, limb: Limb, shape: HandShape, forearm: PartTexture
) -> PartTexture:
    rig, part = deformation.target, limb.parts[2]
    axes = rig.frames[part][:, :2] / rig.torso_length
    light = tuple((model.light_direction @ axes).round(1).tolist())
    view = templates.get_hand_view(_estimate_hand_roll(rig, limb, shape))
    return model.draw_hand(part, forearm, shape, view, light, deformation.is_mirrored)


def _estimate_hand_roll(rig: Rig, limb: Limb, shape: HandShape) -> float:
    """Return radians about the forearm: 0 if the palm faces the camera, and π/2 if it faces +x of the hand's frame."""
    frame, axes = rig.frames[limb.parts[2]] / rig.torso_length, rig.torso_axes
    across, (_, drop) = frame[:, 0] @ axes, frame[:, 1] @ axes
    medial, down, forward = {
        HandShape.OPEN: (0.15, 0, 1),
        HandShape.POINTING: (0, 0.3, 1),
        HandShape.ON_HIP: (0.4, 0.2, -1),
    }.get(shape, (1, 1, -0.9 - 1.4 * min(drop, 0)))
    normal = skeleton.rotate_yaw(np.array([medial if limb is ARM_LIMBS[0] else -medial, down, -forward]), rig.yaw)
    facing = _OPEN_FACING * np.sign(np.cos(rig.yaw) + 0.5) if shape == HandShape.OPEN else -normal[2]
    return float(np.arctan2(normal[:2] @ across, facing))
