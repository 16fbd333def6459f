"""Attribute transfer (the paper's Fig. 6): some textures come from a reference in place of the person's own.

Coordinates are torso lengths in a part's frame. Each `_swap_*` function replaces entries of `worn` in place.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from shature.imageops import geometry
from shature.imageops.filters import apply_gaussian_blur
from shature.imageops.histograms import compute_color_likelihoods
from shature.imageops.morphology import dilate_mask, erode_mask
from shature.imageops.texture import Texture
from shature.structures.labels import ATTRIBUTES, LOWER, Label, select_labels
from shature.structures.pose import HEAD, J
from shature.structures.rig import ARM_LIMBS, HANDS, LEG_LIMBS, LIMBS, BodyPart
from shature.warping.completion import templates
from shature.warping.completion.part_texture import (
    OBSERVED,
    TILED,
    PartTexture,
    fill_texture,
    inpaint_texture,
    pad_texture,
)
from shature.warping.complexion import has_tights, measure_skin_colors, recolor_skin
from shature.warping.extraction.capsules import compute_capsule_distance
from shature.warping.extraction.model import ArticulatedModel
from shature.warping.garment_fit import Fit, compute_girth, lower_collar
from shature.warping.hair_transfer import merge_hair
from shature.warping.view_synthesis.layers import CarriedLayer, Layer
from shature.warping.waist import join_at_waist

_OUTFIT_LABELS = {"upper": (Label.UPPER,), "pants": LOWER, "shoes": (Label.SHOES,)}
_MIN_LABEL_AREA = 0.006  # squared torso lengths from which a texture counts as having a label
_MIN_SPILL_ODDS = 3  # of cloth, for a color at the edge of a hand or a head
_SPILL_WIDTH = 0.05  # torso lengths

WornLayers = dict[BodyPart, list[Layer]]  # each part's layers, back to front
type _Layers = dict[BodyPart, Layer]


@dataclass(frozen=True, eq=False)
class Outfit:
    model: ArticulatedModel  # of the wearer, whose skin has the complexion of the face
    worn: WornLayers
    carried: list[CarriedLayer]
    fits: Mapping[Layer, Fit] = field(default_factory=dict)


def make_outfit(model: ArticulatedModel) -> Outfit:
    """Return the layers of a person as photographed."""
    image = Texture(model.pixels)
    worn = {part: [Layer(part, texture, model, image)] for part, texture in model.textures.items()}
    carried = [CarriedLayer(part, region, model, image) for region, part in model.regions.carriers.items()]
    return Outfit(model, _attach_cuffs(worn), carried)


def list_outfit_attributes(model: ArticulatedModel) -> list[str]:
    """Return those of "upper", "pants" and "shoes" that the photo of `model` shows."""
    return [name for name, labels in _OUTFIT_LABELS.items() if any(map(model.materials.has_label, labels))]


def transfer_attributes(model: ArticulatedModel, own: Outfit, references: Mapping[str, ArticulatedModel]) -> Outfit:
    """Return `own` with the attributes of `references`, in the build of `model` and the complexion of the face.

    The keys are those of `ATTRIBUTES`, and "head" for another view of this person's head.
    """
    if outfit := references.get("outfit"):
        references = dict.fromkeys(list_outfit_attributes(outfit), outfit) | dict(references)
    wearer, colors = model, measure_skin_colors(model)
    if (face := references.get("face", model)) is not model:
        colors = np.tile(face.materials.estimate_color(Label.FACE), (3, 1))
        own = make_outfit(wearer := recolor_skin(model, colors))
    top, pants, shoes = (references.get(name, model) for name in _OUTFIT_LABELS)
    outfits = {model: own} | {each: make_outfit(recolor_skin(each, colors)) for each in {top, pants, shoes} - {model}}

    worn = dict(own.worn)
    _swap_head(worn, model, references)
    if top is not model:
        _swap_upper(worn, _get_layers(outfits[top].worn))
    if pants is not model or shoes is not model:
        _swap_legs(worn, wearer, _get_layers(outfits[pants].worn), _get_layers(outfits[shoes].worn))
    if old_labels := (Label.UPPER,) * (top is not model) + LOWER * (pants is not model):
        worn |= {part: [_remove_cloth_spill(worn[part][0], (Label.FACE, Label.ARMS), old_labels)] for part in HANDS}

    part_fits = dict.fromkeys(BodyPart, Fit())
    if top is not pants:
        layers, part_fits[BodyPart.TOP], part_fits[BodyPart.HIPS] = join_at_waist(_get_layers(worn), pants is model)
        worn |= {part: [layer] for part, layer in layers.items()}
    part_fits[BodyPart.TOP] = lower_collar(part_fits[BodyPart.TOP], model.rig, top.rig)
    girths = {outfits[each].model: compute_girth(model, each) for each in {top, pants} - {model}}
    worn = _attach_cuffs(worn)
    fits = {layer: part_fits[part].widen(girths.get(layer.model, 1)) for part in worn for layer in worn[part]}
    return Outfit(wearer, worn, own.carried, {layer: fit for layer, fit in fits.items() if fit != Fit()})


def _get_layers(worn: WornLayers) -> _Layers:
    return {part: layers[0] for part, layers in worn.items()}


def _attach_cuffs(worn: WornLayers) -> WornLayers:
    """Return `worn` with each hand and foot beneath the hem of the forearm or shin that it now has."""
    pairs = ((worn[limb.parts[1]][0].texture, worn[limb.parts[2]][0]) for limb in LIMBS)
    return worn | {
        extremity.part: [replace(extremity, cuff=cuff)] for cuff, extremity in pairs if extremity.cuff is not cuff
    }


def _has_labels(layer: Layer, labels: tuple[Label, ...]) -> bool:
    texture = layer.texture
    return float(texture.alpha[select_labels(texture.labels, labels)].sum()) > _MIN_LABEL_AREA * texture.resolution**2


def _mask_layer(layer: Layer, mask: np.ndarray) -> Layer:
    return replace(layer, texture=layer.texture.multiply_alpha(apply_gaussian_blur(mask, 0.6)).crop_to_alpha())


def _sample_grid(layer: Layer, texture: PartTexture, array: np.ndarray) -> np.ndarray:
    """Return `array`, a map on the grid of the model of `layer`, at the pixels of `texture`."""
    to_photo = geometry.compose_affine(layer.model.rig.frames[layer.part], texture.to_frame)
    to_grid = geometry.compose_affine(geometry.invert_affine(layer.model.to_photo), to_photo)
    return geometry.warp_affine(array, to_grid, texture.size, nearest=True)


def _swap_head(worn: WornLayers, person: ArticulatedModel, references: Mapping[str, ArticulatedModel]) -> None:
    """A head is rescaled toward the person's, because the torso length of a headshot is unreliable."""

    def make_head(model: ArticulatedModel, scale_weight: float) -> Layer:
        size, old_size = (
            geometry.get_length(rig.pose.points_3d[HEAD].std(0)) / rig.torso_length for rig in (person.rig, model.rig)
        )
        scale = float(np.clip(size / max(old_size, 1e-6), 0.7, 1.4)) ** scale_weight
        layer = Layer(BodyPart.HEAD, model.textures[BodyPart.HEAD], model, Texture(model.pixels), scale)
        return _remove_cloth_spill(layer, ATTRIBUTES["face"], (Label.UPPER,))

    if (face := references.get("face", references.get("head", person))) is not person:
        worn[BodyPart.HEAD] = [make_head(face, 0.4)]
    if (hair := references.get("hair", face)) is not face:
        worn[BodyPart.HEAD] = [merge_hair(worn[BodyPart.HEAD][0], make_head(hair, 1))]


def _swap_upper(worn: WornLayers, reference: _Layers) -> None:
    """Arm parts that are bare in both photos stay."""
    worn[BodyPart.TOP] = [_add_shoulders(reference[BodyPart.TOP])]
    for part in (part for limb in ARM_LIMBS for part in limb.parts[:2]):
        if _has_labels(reference[part], (Label.UPPER,)) or _has_labels(worn[part][0], (Label.UPPER,)):
            worn[part] = [reference[part]]


def _add_shoulders(top: Layer) -> Layer:
    """Return `top` with the photo's cloth between neck and shoulder joints, which a raglan sleeve would leave open."""
    texture, model = pad_texture(top.texture, 0.1), top.model
    (x, y), to_photo = texture.coordinates, geometry.compose_affine(model.rig.frames[top.part], texture.to_frame)
    joints = model.rig.pose.points[[J.R_SHOULDER, J.L_SHOULDER]]
    reach = np.abs(geometry.transform_points(geometry.invert_affine(model.rig.frames[top.part]), joints)[:, 0]).max()
    photo_labels = _sample_grid(top, texture, model.materials.labels)
    cloth = dilate_mask(photo_labels == Label.UPPER, 1) & select_labels(photo_labels, (Label.UPPER, Label.BACKGROUND))
    mask = cloth & (np.abs(x) < reach - np.maximum(y, 0)) & (y < 0.1)
    color, source_uv = texture.color.copy(), texture.source_uv.copy()
    color[mask, :3], color[mask, 3] = _sample_grid(top, texture, model.materials.pixels)[mask], OBSERVED
    source_uv[mask, :2], source_uv[mask, 2] = geometry.transform_points(to_photo, np.argwhere(mask)[:, ::-1]), 1
    alpha, labels = np.maximum(texture.alpha, mask), np.where(mask, np.uint8(Label.UPPER), texture.labels)
    return replace(top, texture=PartTexture(color, source_uv, alpha, labels, texture.to_frame).crop_to_alpha())


def _swap_legs(worn: WornLayers, person: ArticulatedModel, pants: _Layers, shoes: _Layers) -> None:
    """Shins that are bare in both photos stay. A boot's shaft is a second layer on the shin, below the pants' hem."""
    worn[BodyPart.HIPS] = [pants[BodyPart.HIPS]]
    shins = [limb.parts[1] for limb in LEG_LIMBS]
    is_clothed = any(_has_labels(layer, LOWER) for shin in shins for layer in (pants[shin], worn[shin][0]))
    is_clothed |= has_tights(person) or has_tights(pants[BodyPart.HIPS].model)
    for thigh, shin, foot in (limb.parts for limb in LEG_LIMBS):
        leg = pants[shin] if is_clothed or shin in person.synthesized_parts else worn[shin][0]
        worn[thigh], worn[shin], worn[foot] = [pants[thigh]], [leg], [shoes[foot]]
        if leg.model is shoes[shin].model:
            continue
        leg, boot = _remove_boots(leg), shoes[shin].texture
        pants_widths = ((leg.texture.labels == Label.PANTS) * leg.texture.alpha).sum(1)
        hem_y = leg.texture.coordinates[1][pants_widths > 0.1 * leg.texture.resolution].max(initial=-1)
        worn[shin] = [leg, _mask_layer(shoes[shin], (boot.labels == Label.SHOES) & (boot.coordinates[1] > hem_y))]
        if gap := templates.measure_ankle_gap(shoes[foot].texture):
            worn[foot] = [_add_ankle(shoes[foot], gap, measure_skin_colors(person)[2])]


def _add_ankle(foot: Layer, gap: float, color: np.ndarray) -> Layer:
    """Return `foot` with skin of the RGB `color` in the `gap` torso lengths above the shoe that the old hem hid."""
    texture = pad_texture(foot.texture, gap + 0.1)
    (x, y), opaque = texture.coordinates, texture.alpha > 0.5
    rim = opaque & (y < gap + 0.06)
    offset = np.abs(x - (rim * x).sum() / (rim.sum() + 1) * geometry.linear_step(y, 0, gap)) / LEG_LIMBS[0].radii[2]
    ankle = (offset < 0.9) & (y < gap + 0.06) & ~np.maximum.accumulate(erode_mask(opaque, 1), 0)
    texture = fill_texture(texture, dilate_mask(ankle, 2) & ~opaque, color * (1 - 0.25 * offset[..., None]), TILED)
    alpha = np.maximum(texture.alpha, apply_gaussian_blur(ankle, 0.8))
    texture = replace(texture, alpha=alpha, labels=np.where(opaque, texture.labels, np.uint8(Label.LEGS)))
    return replace(foot, texture=templates.fade_at_joint(texture).crop_to_alpha())


def _remove_boots(shin: Layer) -> Layer:
    """Return `shin` with its shoe replaced by the skin above it, or by its pants continued down to the ankle."""
    texture = pad_texture(shin.texture, 0.1)
    y, opaque, length = texture.coordinates[1], texture.alpha > 0.5, LEG_LIMBS[0].lengths[1]
    boots = dilate_mask(opaque & (texture.labels == Label.SHOES), 2)
    above = dilate_mask(boots, 0.1 * texture.resolution) & ~boots & opaque
    label = Label.PANTS if 2 * (texture.labels[above] == Label.PANTS).sum() > above.sum() else Label.LEGS
    kept = (texture.labels == label) & opaque & ~boots
    if label == Label.PANTS:
        shape = np.maximum.accumulate(kept & above, 0) & (y < length + 0.03)
    else:
        shape = boots & (compute_capsule_distance(texture, shin.part, 1, 0) < 1)
    hole = dilate_mask(shape, 2) & ~kept
    texture = fill_texture(texture, hole, shin.model.materials.leg_color, TILED)
    texture = inpaint_texture(texture, erode_mask(kept, 2), hole, textured=label == Label.PANTS)
    alpha = np.maximum(texture.alpha * ~boots, apply_gaussian_blur(shape | dilate_mask(shape, 1) & kept, 0.8))
    texture = replace(texture, alpha=alpha, labels=np.where(hole, label, texture.labels).astype(np.uint8))
    return replace(shin, texture=texture.crop_to_alpha())


def _remove_cloth_spill(layer: Layer, labels: tuple[Label, ...], old_labels: tuple[Label, ...]) -> Layer:
    """Return `layer` without the edge pixels whose color is of `old_labels` in its photo, and not of `labels`."""
    texture, materials = layer.texture, layer.model.materials
    masks = (erode_mask(select_labels(materials.labels, each), 2) for each in (labels, old_labels))
    likelihood, old_likelihood = compute_color_likelihoods(materials.pixels, *masks)
    is_near = dilate_mask(select_labels(materials.labels, old_labels), _SPILL_WIDTH * materials.resolution)
    spill = _sample_grid(layer, texture, (is_near & (old_likelihood > _MIN_SPILL_ODDS * likelihood)).view(np.uint8)) > 0
    opaque = texture.alpha > 0.5
    if layer.is_synthesized or not 0.01 < (spill & opaque).sum() / (opaque.sum() + 1) < 0.5:  # with more, it is a glove
        return layer
    shape = apply_gaussian_blur(opaque & ~spill, 1) > 0.4
    texture = inpaint_texture(texture, opaque & ~spill, spill & dilate_mask(shape, 2), textured=False)
    return _mask_layer(replace(layer, texture=texture), shape | ~spill)
