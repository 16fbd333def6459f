"""The choice, among several photos of one person, of the one that shows an attribute best for a target pose."""

from collections.abc import Sequence
from dataclasses import replace

from shature.imageops import geometry
from shature.structures.pose import HEAD
from shature.structures.rig import ARM_LIMBS, FEET, LEG_LIMBS, BodyPart, Rig
from shature.structures.skeleton import get_head_center, wrap_angle
from shature.warping.completion.part_texture import OBSERVED
from shature.warping.extraction.model import ArticulatedModel

_PARTS = dict.fromkeys(("head", "face", "hair"), (BodyPart.HEAD,)) | {
    "upper": (BodyPart.TOP, *(part for limb in ARM_LIMBS for part in limb.parts[:2])),
    "pants": (BodyPart.HIPS, *(part for limb in LEG_LIMBS for part in limb.parts[:2])),
    "shoes": FEET,
}
# Costs are in radians of turn.
_MAX_TURN_COST = 1.3  # beyond it, a texture is synthesized whatever the turn
_HIDDEN_COST = 2.5  # of parts that a photo does not show at all
_PRIMARY_BONUS = 0.3
MAX_UNTURNED_ANGLE = 0.3  # radians within which a person's own pixels are never replaced by another view's


def measure_turn(model: ArticulatedModel, attribute: str, target: Rig) -> float:
    """Return the radians, 0..π, between the parts of `attribute` in the photo of `model` and in `target`."""
    is_head = BodyPart.HEAD in _PARTS[attribute]
    return abs(wrap_angle(target.head_yaw - model.rig.head_yaw if is_head else target.yaw - model.rig.yaw))


def select_view(views: Sequence[ArticulatedModel], attribute: str, target: Rig) -> ArticulatedModel:
    """Return the view in which the least of `attribute` is hidden or turned away. The first one is preferred."""

    def compute_cost(model: ArticulatedModel) -> float:
        textures, turn = [model.textures[part] for part in _PARTS[attribute]], measure_turn(model, attribute, target)
        observed = sum(each.alpha[each.color[..., 3] == OBSERVED].sum() / each.resolution**2 for each in textures)
        hidden = 1 - observed / (sum(each.alpha.sum() / each.resolution**2 for each in textures) + 1e-6)
        return min(turn, _MAX_TURN_COST) + 0.1 * turn + _HIDDEN_COST * hidden - _PRIMARY_BONUS * (model is views[0])

    return min(views, key=compute_cost) if len(views) > 1 else views[0]


def adopt_neck_length(target: Rig, view: Rig) -> Rig:
    """Return `target` with its head as far above the neck as in `view`, whose collar would otherwise be torn off."""
    old, new = (
        geometry.transform_points(geometry.invert_affine(rig.frames[BodyPart.TOP]), get_head_center(rig.pose))[1]
        for rig in (target, view)
    )
    points = target.pose.points.copy()
    points[HEAD] += (new - old) * target.frames[BodyPart.TOP][:, 1]
    return replace(target, pose=replace(target.pose, points=points))
