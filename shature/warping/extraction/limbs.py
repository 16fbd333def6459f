"""Textures of arms and legs: rounded at each joint, and complete where the photo hides them.

Coordinates are torso lengths in a part's frame. `distance` is a map from `compute_capsule_distance`, and a `hem` is a
position along a limb, as in `PartSegmentation.hems`.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from shature.imageops import geometry
from shature.imageops.filters import apply_gaussian_blur
from shature.imageops.histograms import compute_color_likelihoods
from shature.imageops.morphology import dilate_mask, erode_mask, find_nearest_indices, remove_fragments
from shature.structures.labels import Label, select_labels
from shature.structures.rig import FEET, LEG_LIMBS, LIMB_OF, TWIN_PART, BodyPart, Limb
from shature.warping.completion import templates
from shature.warping.completion.part_texture import PartTexture, limit_confidence
from shature.warping.extraction.capsules import compute_capsule_distance, estimate_girth
from shature.warping.extraction.extractor import PartCrop, PartExtractor
from shature.warping.extraction.mask_cleanup import find_outliers
from shature.warping.extraction.regions import OFF_FRAME
from shature.warping.extraction.segmentation import MIN_HEM

_CROSSING_RANGE = 0.24, 0.14  # torso lengths between the bones of two legs, over which they come to overlap
_MAX_CROSSED_GIRTH = 1.1  # of a leg there, relative to the rest of it
_MIN_SHOE_CONTACT = 0.1  # torso lengths of boundary between two shoes that overlap
_MAX_OCCLUDED_SHOE_AREA = 0.85  # of its twin's
_MIN_BORDER_LENGTH = 0.04  # torso lengths along the frame's border, for a hand or a foot to count as truncated
_TOE_Y = 0.27  # torso lengths below the ankle, down to which a foot continues beyond the frame

# Visible fractions of a part's default area.
_MIN_VISIBILITY = 0.4  # below it, a part is synthesized
_MAX_MIRRORED_VISIBILITY = 0.55  # below it, a part mirrors its twin, if the next two hold
_MIN_TWIN_VISIBILITY, _MIN_TWIN_ADVANTAGE = 0.5, 0.25

_EXTREMITY_AREA = 0.04  # squared torso lengths of a fully visible hand or foot
_ARM_HALF_WIDTHS, _LEG_HALF_WIDTHS = (0.3, 0.26, 0.22), (0.38, 0.34, 0.4)  # torso lengths, of each part's crop


class LimbTextures(NamedTuple):
    textures: dict[BodyPart, PartTexture]
    synthesized_parts: frozenset[BodyPart]
    mirrored_parts: frozenset[BodyPart]
    crossed_parts: frozenset[BodyPart]


def extract_limbs(extractor: PartExtractor) -> LimbTextures:
    """Return the textures of all twelve limb parts. A hidden part mirrors its twin if that is visible."""
    crops = {part: _crop_limb_part(extractor, part) for part in LIMB_OF}
    visibility = {part: _estimate_visibility(extractor, part, crop) for part, crop in crops.items()}
    synthesized = frozenset(part for part in LIMB_OF if visibility[part] < _MIN_VISIBILITY)
    mirrored = [
        part
        for part in LIMB_OF
        if visibility[part] < _MAX_MIRRORED_VISIBILITY
        and visibility[TWIN_PART[part]] > max(visibility[part] + _MIN_TWIN_ADVANTAGE, _MIN_TWIN_VISIBILITY)
    ]
    textures = {
        part: _extract_extremity(extractor, part, crops[part], part in synthesized)
        if index == 2
        else _extract_long_part(extractor, part, crops, part in synthesized)
        for part, (_, index) in LIMB_OF.items()
        if part not in mirrored
    }
    for part in mirrored:
        twin = textures[TWIN_PART[part]]
        twin = twin if part in FEET and _points_inward(extractor, TWIN_PART[part], twin) else twin.mirror()
        textures[part] = replace(twin, color=limit_confidence(twin.color))
    shins = (limb.parts[1] for limb in LEG_LIMBS)
    crossed = (
        part for part in shins if _measure_crossing(extractor, part, crops[part].texture.coordinates[1]).max() == 1
    )
    return LimbTextures(textures, synthesized, frozenset(mirrored), frozenset(crossed))


def _points_inward(extractor: PartExtractor, foot: BodyPart, texture: PartTexture) -> bool:
    """Return whether the toes of `foot` point toward the other leg's side, so that both shoes point the same way."""
    (x, y), inward = texture.coordinates, np.cos(extractor.rig.yaw) * (1 if foot == BodyPart.R_FOOT else -1)
    return bool((texture.alpha * x * (y > 0.08)).sum() * inward > 0)


def _crop_limb_part(extractor: PartExtractor, part: BodyPart) -> PartCrop:
    limb, index = LIMB_OF[part]
    half_width = (_ARM_HALF_WIDTHS if limb.is_arm else _LEG_HALF_WIDTHS)[index]
    return extractor.crop_part(part, half_width, -limb.radii[index] - 0.08, limb.lengths[index] + 0.2)


def _estimate_visibility(extractor: PartExtractor, part: BodyPart, crop: PartCrop) -> float:
    """Return the visible fraction of the default area of `part`, in 0..1. Foreshortening reduces it."""
    limb, index = LIMB_OF[part]
    visible = crop.parts == part
    if index == 2:
        fraction = min(1.0, visible.sum() / extractor.resolution**2 / _EXTREMITY_AREA)
        border_length = (dilate_mask(visible, 1) & (crop.texture.labels == OFF_FRAME)).sum() / extractor.resolution
        is_truncated = border_length > _MIN_BORDER_LENGTH
        if not limb.is_arm:  # `_complete_shoe` extends a truncated shoe, but not one that lies behind its twin
            fraction = min(fraction * (2 if is_truncated else 1), 1)
            twin = crop.parts == TWIN_PART[part]
            overlaps = (dilate_mask(visible, 1) & twin).sum() > _MIN_SHOE_CONTACT * extractor.resolution
            return fraction * (
                0.3 if visible.sum() < (_MAX_OCCLUDED_SHOE_AREA if overlaps else 0.4) * twin.sum() else 1
            )
        # Of a hand in a pocket, only the part near the wrist is visible.
        wrist_distances = np.hypot(*crop.texture.coordinates)[visible]
        fraction *= float(geometry.linear_step(wrist_distances.max(initial=0), 0.13, 0.24))
        is_detached = wrist_distances.min(initial=1) > 0.12
        return fraction * (0.3 if is_detached or is_truncated else 1)
    core = compute_capsule_distance(crop.texture, part, 0.8, 0.0) < 1
    return float((visible & core).sum() / core.sum()) * min(1.0, extractor.rig.get_length_ratio(part) / 0.7) ** 2


def _extract_long_part(
    extractor: PartExtractor, part: BodyPart, crops: dict[BodyPart, PartCrop], is_synthesized: bool
) -> PartTexture:
    """Return the texture of an upper arm, a forearm, a thigh or a shin."""
    (limb, index), crop, resolution = LIMB_OF[part], crops[part], extractor.resolution
    (x, y), length = crop.texture.coordinates, limb.lengths[index]
    visible = (crop.parts == part) & (not is_synthesized or extractor.rig.get_length_ratio(part) >= 0.5)
    crossing = _measure_crossing(extractor, part, y)
    girth, center = estimate_girth(visible & (crossing < 0.5), crop.texture, part)
    garment, hem = _get_garment(extractor, limb)
    if is_synthesized and not limb.is_arm:  # pants are wider than the leg, and a shin continues its thigh
        thigh = crops[limb.parts[0]]
        thigh_girth = estimate_girth(thigh.parts == limb.parts[0], thigh.texture, limb.parts[0])[0]
        girth = max(girth, max(thigh_girth, 1.1) + 0.08 * index if hem > index + 0.5 else 1.0)
    distance = compute_capsule_distance(crop.texture, part, girth, center)
    visible, bodice = _refine_visible_mask(extractor, part, crop, visible, distance)
    visible &= distance * crossing < _MAX_CROSSED_GIRTH  # legs that overlap are often segmented as one

    occluded = crop.non_background & (distance < 1) & ~(bodice & (y < 0.02))
    shape = apply_gaussian_blur(visible | occluded, 0.022 * resolution) > 0.5
    if index == 0:  # pixels above the joint would protrude when the limb rotates
        shape &= (y > 0.12) | (np.hypot(x - center, y - 0.12) < limb.radii[0] * girth + 0.085) & (distance < 1.5)
    visible &= shape
    if is_synthesized or extractor.is_unworn:
        shape |= distance < 0.9
    elif index:  # even if a joint was detected beside the limb, the part must reach the hand or the foot
        shape |= (distance < 0.8) & ((shape & (distance < 1.5)).sum(1, keepdims=True) < 0.04 * resolution)
    if index == 0 and not limb.is_arm:
        shape &= visible | _taper_thigh(crop, distance)

    position = index + y / length
    clothed = (position < hem) & (hem > MIN_HEM) | (hem >= 2)
    if limb.is_arm and hem < 1.7 and not (is_synthesized or extractor.is_unworn):
        clothed, visible = _fit_cuff(crop, crop.parts == part, visible, clothed, np.abs(position - hem) < 0.45)
    if garment == Label.SKIRT:  # a thigh that leaves a skirt's outline extends the skirt, as a shin does a long one
        clothed &= position < np.clip(hem - 0.2, 0.35, 0.9 if hem < 1.6 else 2)
        shape &= visible | (distance < np.where(position < hem - 0.2, 0.7, 0.9))
    shading, template_mask = templates.sample_limb_shading(part, (x - center) / max(girth - 0.1, 0.95), y, clothed)
    if index:  # a hidden hem is nearly straight, and a hidden bare part has the template's outline
        end = length + (0.02 if limb.is_arm else 0.09) - (x - center) ** 2
        shape &= visible | np.where(clothed, y < end, template_mask | (y < 0.05) | (not is_synthesized))
    hidden_labels = np.where(clothed, garment, Label.ARMS if limb.is_arm else Label.LEGS)
    fade = geometry.linear_step(y, -0.07, 0.01) if index else geometry.linear_step(y, -0.16, -0.04)
    return extractor.complete_texture(crop, visible, shape, hidden_labels, shading).multiply_alpha(fade)


def _measure_crossing(extractor: PartExtractor, part: BodyPart, y: np.ndarray) -> np.ndarray:
    """Return, for each of the (h, 1) rows `y` of a leg part, how far the other leg overlaps it, in 0..1."""
    rig, (limb, _) = extractor.rig, LIMB_OF[TWIN_PART[part]]
    if limb.is_arm:
        return np.zeros_like(y)
    columns, rows = geometry.transform_points(rig.frames[part], np.column_stack([0 * y, y])).T
    distance = np.min(
        [geometry.compute_segment_distance(columns, rows, *rig.get_bone(each)) for each in limb.parts[:2]], 0
    )
    return geometry.linear_step(distance[:, None] / rig.torso_length, *_CROSSING_RANGE)


def _taper_thigh(crop: PartCrop, distance: np.ndarray) -> np.ndarray:
    """Return the mask of a thigh that narrows beneath a long top, so that it stays covered when it moves."""
    y = crop.texture.coordinates[1]
    covered_rows = ((crop.parts == BodyPart.TOP) & (distance < 0.8)).sum(1) > 0.1 * crop.texture.resolution
    hem_y = min(float(y[covered_rows].max(initial=-1)), 0.3)
    return distance < 0.45 + 2 * geometry.linear_step(y, hem_y - 0.08, hem_y + 0.24)


def _fit_cuff(
    crop: PartCrop, segmented: np.ndarray, visible: np.ndarray, clothed: np.ndarray, near_hem: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return `clothed` with a short sleeve's hem smoothed from the photo, and `visible` without cloth beyond it."""
    if not (near_hem.any() and segmented.any()):
        return clothed, visible
    cloth, resolution = crop.texture.labels == Label.UPPER, crop.texture.resolution
    sleeve = apply_gaussian_blur(cloth.ravel()[find_nearest_indices(segmented)], 0.045 * resolution) > 0.5
    return np.where(near_hem, sleeve, clothed), visible & ~(near_hem & cloth & ~dilate_mask(sleeve, 0.015 * resolution))


def _get_garment(extractor: PartExtractor, limb: Limb) -> tuple[Label, float]:
    """Return the label and the hem of what covers `limb`. A skirt that the frame truncates ends at the knee."""
    hem = extractor.segmentation.hems[limb]
    if limb.is_arm:
        return Label.UPPER, hem
    garment = extractor.materials.lower_garment
    max_hem = 1 if garment == Label.SKIRT and not extractor.joints_in_frame[limb.joints[2]] else 2
    return garment, float(np.clip(hem, 0.4, max_hem))


def _refine_visible_mask(
    extractor: PartExtractor, part: BodyPart, crop: PartCrop, visible: np.ndarray, distance: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return `visible` without outliers, and the mask from `_find_bodice`.

    It gains rounded ends from the adjacent parts, which keep a joint closed at any angle.
    """
    (limb, index), segmentation, resolution = LIMB_OF[part], extractor.segmentation, extractor.resolution
    labels, y = crop.texture.labels, crop.texture.coordinates[1]
    adjacent = np.isin(crop.parts, limb.parts)
    outliers = bodice = np.zeros_like(visible)
    if limb.is_arm:  # skin well above the hem is the other hand
        outliers = dilate_mask(labels == Label.ARMS, 2)
        outliers &= index + y / limb.lengths[index] < segmentation.hems[limb] - 0.4
        if index == 0:
            if not segmentation.has_contrasting_sleeves:
                adjacent |= (y < 0.1) & (crop.parts == BodyPart.TOP) & (distance < 0.8)
            bodice = _find_bodice(crop, visible & ~outliers, distance)
    elif index == 0:
        adjacent |= (y < 0.1) & (labels == Label.PANTS)
        outliers = find_outliers(crop.texture, adjacent & (labels == Label.PANTS), crop.occluders)
    near_bone = visible & (distance < np.where(labels == Label.LEGS, 1.5, 2.1)) | adjacent & (distance < 1.1)
    visible = remove_fragments(near_bone & ~outliers & ~bodice, 0.02 * resolution, keep=distance < 1)
    if limb.is_arm:  # a sleeve's inner edge is uncertain, and may contain background gaps
        inner_edge = dilate_mask(crop.parts == BodyPart.TOP, 0.035 * resolution) & (distance > 0.75)
        visible &= ~(inner_edge & (labels == Label.UPPER) & (y + index > 0.15))
    return visible, bodice


def _find_bodice(crop: PartCrop, visible: np.ndarray, distance: np.ndarray) -> np.ndarray:
    """Return the shoulder's pixels that have the torso's colors and not the upper arm's, as under a vest."""
    y, top = crop.texture.coordinates[1], crop.parts == BodyPart.TOP
    arm = visible & (y > 0.15) & (distance < 1)
    if arm.sum() <= 0.02 * crop.texture.resolution**2:
        return np.zeros_like(visible)
    arm_likelihood, top_likelihood = compute_color_likelihoods(crop.texture.color[..., :3], arm, top & (y < 0.5))
    return apply_gaussian_blur((arm_likelihood < 0.1 * top_likelihood) & (y < 0.25) & (top | visible), 1.5) > 0.4


def _extract_extremity(extractor: PartExtractor, part: BodyPart, crop: PartCrop, is_synthesized: bool) -> PartTexture:
    """Return the texture of a hand or a foot."""
    limb, _ = LIMB_OF[part]
    if is_synthesized and limb.is_arm:
        return templates.make_hand(part, extractor.materials)
    if is_synthesized:
        return templates.make_shoe(part, extractor.materials, templates.get_shoe_view(extractor.rig.yaw))
    joint = (crop.parts == limb.parts[1]) & (np.hypot(*crop.texture.coordinates) < 0.1)
    visible = (crop.parts == part) | joint & ~select_labels(crop.texture.labels, (Label.UPPER, Label.PANTS))
    visible, shape = (visible, visible) if limb.is_arm else _complete_shoe(part, crop, visible)
    labels = crop.texture.labels.ravel()[find_nearest_indices(visible)]
    texture = templates.fade_at_joint(extractor.complete_texture(crop, visible, shape, labels))
    is_below_skirt = not limb.is_arm and extractor.materials.lower_garment == Label.SKIRT
    if is_below_skirt and (gap := templates.measure_ankle_gap(texture)):
        shift = geometry.make_scaling(1, (0, 0.02 - gap))
        return replace(texture, to_frame=geometry.compose_affine(shift, texture.to_frame))
    return texture


def _complete_shoe(part: BodyPart, crop: PartCrop, visible: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return `visible` without slivers of the other shoe, and the shape: that, with a round toe beyond the frame."""
    resolution, (x, y) = crop.texture.resolution, crop.texture.coordinates
    opened = dilate_mask(erode_mask(visible, 0.03 * resolution), 0.03 * resolution + 1)
    trimmed = visible & (opened | ~dilate_mask(crop.parts == TWIN_PART[part], 0.06 * resolution))
    if (on_bone := trimmed & (np.abs(x) < 0.05) & (y < 0.2)).any():
        visible = remove_fragments(trimmed, 0, keep=on_bone)
    off_frame = crop.texture.labels == OFF_FRAME
    rows, columns = np.nonzero(dilate_mask(visible, 1) & off_frame)
    if len(rows) < 3:
        return visible, visible
    (left, right), top = x[0, [columns.min(), columns.max()]], y[rows, 0].mean()
    toe = np.hypot((2 * x - left - right) / (right - left + 0.01), (y - top) / max(_TOE_Y - top, 0.03)) < 1
    return visible, visible | toe & off_frame
