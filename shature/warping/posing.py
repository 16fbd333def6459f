"""From an outfit and a target pose to a stack of deformed layers."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from shature.imageops import geometry
from shature.structures.rig import ARM_LIMBS, FEET, HANDS, BodyPart, Rig
from shature.warping.arms import synthesize_arm_views
from shature.warping.attribute_transfer import Outfit
from shature.warping.cohesion import apply_cohesion
from shature.warping.deformation import Deformation
from shature.warping.extraction.model import ArticulatedModel
from shature.warping.extraction.regions import OFF_FRAME
from shature.warping.rasterization.layer_stack import LayerStack, PosedLayer
from shature.warping.rasterization.mesh_texture import MeshTexture
from shature.warping.view_synthesis import torso
from shature.warping.view_synthesis.layers import CarriedLayer, Layer, TextureView

# In torso lengths.
_MOTION_RANGE = 0.002, 0.012  # displacements between which a layer stops being left as photographed
_SEPARATION_RANGE = 0.11, 0.22  # relative displacements between which two layers come apart
_LIFT_RANGE = 0.02, 0.06  # upward displacements between which a truncated foot is drawn whole
_EXPOSURE_RANGE = 0.35, 0.65  # separations between which a hidden part fades in
_MIN_CONTACT = 0.08  # fraction of a template part that a neighbor must hide, for its motion to reveal that part
_ARM_PARTS = [part for limb in ARM_LIMBS for part in limb.parts]


class _DeformedLayer(NamedTuple):
    layer: Layer | CarriedLayer
    view: TextureView
    texture: MeshTexture
    vertices: np.ndarray
    is_swapped: bool


def pose_outfit(model: ArticulatedModel, outfit: Outfit, rig: Rig) -> LayerStack:
    """Deform the layers of `outfit`, which the person of `model` wears, to the pose of `rig`."""
    own = Deformation(model.rig, rig, model.flare)
    views = synthesize_arm_views(model, outfit, own)
    layers = [_deform_layer(layer, views, outfit, model, own) for layer in _order_layers(outfit, own)]
    layers = [each for each in layers if len(each.vertices)]
    motions, separations = np.zeros(256, np.float32), _compute_separations(model, own)
    for layer, view, _, _, is_swapped in layers:
        if layer.part != BodyPart.HEAD or is_swapped or view.replacement or view.is_mirrored:
            row = np.maximum(separations[layer.region], max(is_swapped, view.change))
            separations[layer.region] = separations[:, layer.region] = row
    np.fill_diagonal(separations, 0)

    posed, in_front = [], np.ones(256, bool)
    for layer, view, texture, vertices, is_swapped in layers:
        in_front[layer.region] = False
        minimum, replacement, rest = max(is_swapped, view.change), view.replacement, texture.rest_vertices
        own_motion = float(_measure_motion(model, rest, vertices).max())
        if isinstance(layer, Layer) and not is_swapped:
            vertices = apply_cohesion(model, own, separations, layer.part, rest, vertices)
        row, covering = separations[layer.region].copy(), in_front.copy()
        if _lacks_limb(model, layer) and not is_swapped:  # it does not appear merely because an arm moves off it
            minimum *= own_motion
            row[_ARM_PARTS] *= own_motion
            covering[_ARM_PARTS] &= own_motion > 0
        if replacement:
            minimum = max(minimum, replacement * _get_exposure(texture, row, layer.region))
        if layer.region in FEET and OFF_FRAME in texture.neighbor:  # the matte ends at the frame's border
            lift = float(geometry.linear_step((rest - vertices)[:, 1].mean() / model.rig.torso_length, *_LIFT_RANGE))
            minimum, replacement = max(minimum, lift), max(replacement, lift)
        motion = np.maximum(_measure_motion(model, rest, vertices), minimum)
        motions[layer.region] = max(motions[layer.region], motion.max())
        maps = texture.shade(row, covering, minimum, replacement)
        novelty = max(is_swapped and layer.part != BodyPart.HEAD, torso.get_synthesis_weight(own.turn))
        posed.append(PosedLayer(layer, texture, maps, vertices, motion, float(novelty)))
    separations[0] = separations[:, 0] = motions
    return LayerStack(rig, posed, motions, separations)


def _measure_motion(model: ArticulatedModel, rest: np.ndarray, vertices: np.ndarray) -> np.ndarray:
    """Return (V,) in 0..1: how far `vertices` differ from their positions `rest` in the photo."""
    return geometry.linear_step(np.abs(vertices - rest).max(1) / model.rig.torso_length, *_MOTION_RANGE)


def _lacks_limb(model: ArticulatedModel, layer: Layer | CarriedLayer) -> bool:
    """Return whether the photo does not show `layer`, unless it is a hand whose forearm it shows."""
    missing = model.synthesized_parts
    return layer.region in missing and (layer.region not in HANDS or layer.region - 1 in missing)


def _order_layers(outfit: Outfit, deformation: Deformation) -> list[Layer | CarriedLayer]:
    """Return the layers back to front. A carried object lies just behind the hand that holds it, or on the torso."""
    layers: list[Layer | CarriedLayer] = []
    for part in deformation.target.draw_order:
        worn = outfit.worn[part]
        carried = [layer for layer in outfit.carried if layer.part == part]
        if part != BodyPart.TOP:
            layers += carried + worn
        else:
            layers = [*carried, *layers, *worn] if deformation.is_mirrored else [*layers, *worn, *carried]
    return layers


def _deform_layer(
    layer: Layer | CarriedLayer,
    views: Mapping[Layer, TextureView],
    outfit: Outfit,
    model: ArticulatedModel,
    own: Deformation,
) -> _DeformedLayer:
    if isinstance(layer, CarriedLayer):
        vertices = own.transform_carried(layer.part, layer.mesh_texture.rest_vertices)
        return _DeformedLayer(layer, TextureView(None, own.is_mirrored), layer.mesh_texture, vertices, False)
    deformation = own if layer.model is model else Deformation(layer.model.rig, own.target, layer.model.flare)
    view = views.get(layer) or layer.synthesize_view(own.target)
    if layer.part in layer.model.crossed_parts:  # the matte's outline is that of both legs together
        view = view._replace(replacement=1)
    texture = layer.get_mesh_texture(view.texture)
    points = texture.rest_vertices
    vertices = deformation.transform_part(layer.part, points, mirrored=view.is_mirrored, scale=layer.scale)
    if not layer.is_template_shoe:
        vertices = deformation.turn_foot(layer.part, vertices, layer.pointing)
    # The person's own top, with its hem adjusted to other pants, is still their own.
    is_own = layer.texture is model.textures[layer.part] or (
        layer.model is model and outfit.worn[BodyPart.TOP] == [layer]
    )
    return _DeformedLayer(layer, view, texture, vertices, not is_own)


def _compute_separations(model: ArticulatedModel, deformation: Deformation) -> np.ndarray:
    """Return (256, 256) in 0..1: for each two regions, how differently their rigid motions move their centroids."""
    regions: Sequence[int] = [*BodyPart, *model.regions.carriers]
    parts = [model.regions.carriers.get(region) or BodyPart(region) for region in regions]
    centroids = np.array(
        [
            geometry.transform_points(model.to_photo, model.regions.centroids[region])
            if region in model.regions.centroids
            else geometry.transform_points(model.rig.frames[part], np.array([0, 0.15]))
            for region, part in zip(regions, parts, strict=True)
        ]
    )
    moved = np.array(
        [
            geometry.transform_points(deformation.get_affine(part, mirrored=deformation.is_mirrored), centroids)
            if region == part
            else deformation.transform_carried(part, centroids)
            for region, part in zip(regions, parts, strict=True)
        ]
    )
    distances = np.linalg.norm(moved - moved.diagonal().T, axis=2) / deformation.target.torso_length
    separations = np.zeros((256, 256), np.float32)
    separations[np.ix_(regions, regions)] = geometry.linear_step(np.minimum(distances, distances.T), *_SEPARATION_RANGE)
    return separations


def _get_exposure(texture: MeshTexture, separations: np.ndarray, region: int) -> float:
    """Return how far a part that the photo hides has come out, in 0..1. It appears as a whole."""
    hidden_by = texture.neighbor[texture.completed.alpha > 0.5]
    hides = np.bincount(hidden_by, minlength=256) > _MIN_CONTACT * len(hidden_by)
    hides[[region, OFF_FRAME]] = False
    return float(geometry.linear_step(separations[hides].max(initial=0), *_EXPOSURE_RANGE))
