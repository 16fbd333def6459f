"""The junction of a top and a lower garment from two photos. Coordinates are torso lengths in the torso's frame."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from shature.imageops import geometry
from shature.imageops.filters import apply_gaussian_blur
from shature.imageops.morphology import dilate_mask, erode_mask, fill_convex_hull, remove_fragments
from shature.imageops.texture import apply_gain
from shature.structures.labels import Label
from shature.structures.rig import LEG_LIMBS, BodyPart
from shature.warping.completion.part_texture import (
    OBSERVED,
    TILED,
    PartTexture,
    fill_texture,
    inpaint_texture,
    pad_texture,
)
from shature.warping.extraction.capsules import compute_capsule_distance
from shature.warping.extraction.trunk import WAIST_Y
from shature.warping.garment_fit import Fit, estimate_build, measure_half_width
from shature.warping.view_synthesis.layers import Layer

_MIDDLE = 0.17  # half-width of the columns in which a hem and a waistband are measured
_MAX_WAISTBAND_Y = 0.93  # an edge below it is the hem of a top that is not tucked in
_OVERLAP = 0.04  # of a top over the lower garment
_MAX_RISE = 0.1  # by which a waistband is raised toward a short top, which is stretched over the rest of the gap
_MAX_HIDDEN_HEIGHT = 0.12  # of a lower garment above the hem of a top
_MAX_WIDENING = 1.25
_MIN_SKIN_AREA, _MIN_TAIL_AREA = 0.006, 0.01  # squared torso lengths
_CROTCH_Y = 1.17


class Junction(NamedTuple):
    layers: dict[BodyPart, Layer]  # those that have changed
    top_fit: Fit
    hips_fit: Fit


def join_at_waist(layers: dict[BodyPart, Layer], is_own_pants: bool) -> Junction:
    """Return the changes that make the top and the hips of `layers` meet, with one waistband and no gap.

    A short top is stretched, not inpainted, and a crop top gains skin. With `is_own_pants`, the top is the new one.
    """
    top, hips = layers[BodyPart.TOP], layers[BodyPart.HIPS]
    is_cropped = _has_bare_waist(top.texture)
    texture = _remove_belt(top, _remove_hem_fragments(top.texture))
    hem = _measure_edge(texture, texture.alpha > 0.5, is_lower=True)
    waistband = _measure_edge(hips.texture, (hips.texture.alpha > 0.5) & _find_observed(hips.texture), is_lower=False)
    changed = {}
    is_tucked = max(hem, waistband) < _MAX_WAISTBAND_Y  # as both garments were in their photos
    has_tails = (texture.alpha * (texture.coordinates[1] > 1)).sum() > _MIN_TAIL_AREA * texture.resolution**2
    is_tucked &= not (has_tails or _find_label(top, Label.OUTER).any())
    if waistband > _MAX_WAISTBAND_Y or _is_under_open_coat(hips):  # the top in its own photo hid it
        if hem < max(waistband + _OVERLAP, _CROTCH_Y):
            changed = _complete_seat(layers)
        waistband = min(waistband, WAIST_Y + _OVERLAP)
    gap = max(waistband + _OVERLAP - hem, 0)
    rise = 0.0 if is_cropped else min(gap / 2, _MAX_RISE)
    top_fit = Fit(shifts=((0.1, 0), (max(hem, 0.2), gap - rise))) if gap and not is_cropped else Fit()
    if is_cropped:
        texture = _extend_skin(top, texture, waistband)
    elif is_tucked:
        y = top_fit.transform_y(texture.coordinates[1])
        texture = texture.multiply_alpha(geometry.linear_step(y - (waistband - rise), 0.03, 0.01))
    elif is_own_pants:  # the top hangs over them, and so is at least as wide
        widths = [measure_half_width([each], hem - 0.2, hem - 0.05) for each in (hips.texture, texture)]
        top_fit = replace(top_fit, girth=float(np.clip(widths[0] / (widths[1] + 1e-3), 1, _MAX_WIDENING)))
    elif waistband < hem - _MAX_HIDDEN_HEIGHT:  # what lies beneath the top would show beside it
        is_below = geometry.linear_step(hips.texture.coordinates[1] - hem, -_MAX_HIDDEN_HEIGHT, -0.08)
        changed.setdefault(BodyPart.HIPS, replace(hips, texture=hips.texture.multiply_alpha(is_below)))
    hips_fit = Fit(shifts=((waistband, -rise), (_CROTCH_Y, 0))) if rise else Fit()
    return Junction(changed | {BodyPart.TOP: replace(top, texture=texture)}, top_fit, hips_fit)


def _find_observed(texture: PartTexture) -> np.ndarray:
    return texture.color[..., 3] == OBSERVED


def _measure_edge(texture: PartTexture, mask: np.ndarray, *, is_lower: bool) -> float:
    """Return the y of the lower or the upper edge of `mask`, at a level that most of the middle columns reach."""
    x, y = texture.coordinates
    columns = mask[:, (np.abs(x[0]) < _MIDDLE + 0.06 * is_lower) & mask.any(0)]
    if not columns.size:
        return _CROTCH_Y
    if is_lower:
        return float(np.percentile(np.where(columns, y, -1).max(0), 15))
    return float(np.percentile(np.where(columns, y, 9).min(0), 70))


def _has_bare_waist(top: PartTexture) -> bool:
    """Return whether skin is observed on the midline above the hips. Skin elsewhere may be a mislabeled hand."""
    x, y = top.coordinates
    middle = (np.abs(x) < 0.1) & (y > 0.3) & (y < 0.85) & _find_observed(top)
    return float(top.alpha[middle & (top.labels == Label.LEGS)].sum()) > _MIN_SKIN_AREA * top.resolution**2


def _remove_hem_fragments(top: PartTexture) -> PartTexture:
    """Return `top` without the fragments that remain below the waist when the skirt of a dress is removed."""
    above_waist = top.coordinates[1] < 0.5
    opaque = apply_gaussian_blur(top.alpha, 0.04 * top.resolution) > 0.4
    shape = remove_fragments(opaque, 0.05 * top.resolution, keep=opaque & above_waist)
    return top.multiply_alpha(np.maximum(apply_gaussian_blur(dilate_mask(shape, 1), 0.8), above_waist))


def _find_label(layer: Layer, label: Label) -> np.ndarray:
    texture, model = layer.texture, layer.model
    to_photo = geometry.compose_affine(model.rig.frames[layer.part], texture.to_frame)
    return dilate_mask(geometry.warp_affine(model.fine_labels, to_photo, texture.size, nearest=True) == label, 2)


def _is_under_open_coat(hips: Layer) -> bool:
    x, y = hips.texture.coordinates
    seat = (np.abs(x) < 0.3) & (y > 1) & (y < _CROTCH_Y)
    return bool(((_find_label(hips, Label.UPPER) | _find_label(hips, Label.OUTER)) & seat).sum() > 0.5 * seat.sum())


def _remove_belt(top: Layer, texture: PartTexture) -> PartTexture:
    """Return `texture` cut above a belt at its lower edge, which belongs to the lower garment of its photo."""
    y, belt = texture.coordinates[1], _find_label(top, Label.BELT) & (texture.alpha > 0.5)
    start = _measure_edge(texture, belt, is_lower=False)
    if not belt.any() or start < _measure_edge(texture, texture.alpha > 0.5, is_lower=True) - 0.2:
        return texture
    return texture.multiply_alpha(apply_gaussian_blur((y < start) & ~belt, 0.6))


def _paint_shape(layer: Layer, texture: PartTexture, shape: np.ndarray, known: np.ndarray, label: Label) -> PartTexture:
    """Return `texture` with the mask `shape` opaque and inpainted from the mask `known`, without repeating it."""
    hole = dilate_mask(shape & ~known, 3) & (
        dilate_mask(shape, 2) | known
    )  # the edge of `known` has the occluder's color
    known = erode_mask(known, 2) & ~hole
    if known.sum() > 0.01 * texture.resolution**2:
        texture = inpaint_texture(texture, known, hole, textured=label != Label.LEGS, reflect=False)
    else:
        texture = fill_texture(texture, hole, layer.model.materials.tile_fabric(label, texture.size), TILED)
    alpha = np.maximum(texture.alpha, apply_gaussian_blur(shape, 0.8))
    return replace(texture, alpha=alpha, labels=np.where(hole, label, texture.labels).astype(np.uint8))


def _extend_skin(top: Layer, texture: PartTexture, waistband: float) -> PartTexture:
    """Return a crop top's `texture` with its bare waist ending at the y `waistband`."""
    texture = pad_texture(texture, 0.4)
    (x, y), opaque = texture.coordinates, texture.alpha > 0.5
    skin = opaque & (texture.labels == Label.LEGS)
    start = _measure_edge(texture, skin, is_lower=False)
    end = waistband + 0.03 - 0.4 * x**2
    distance = top.model.rig.compute_torso_distance(x, y)
    waist = (distance < -0.01) & (y > start + 0.02) & (y < end + 0.03)
    texture = _paint_shape(top, texture, waist & (skin | ~erode_mask(opaque, 2)), erode_mask(skin, 1), Label.LEGS)
    roundness = np.sqrt(np.minimum(-distance / 0.15, 1).clip(0))
    shaded = apply_gain(texture.color[..., :3], np.where(texture.labels == Label.LEGS, 0.8 + 0.25 * roundness, 1))
    texture = replace(texture, color=np.dstack([shaded, texture.color[..., 3]]))
    is_covered = (texture.labels == Label.LEGS) * geometry.linear_step(y - end, -0.01, 0.01)
    return texture.multiply_alpha(1 - is_covered).crop_to_alpha()


def _complete_seat(layers: dict[BodyPart, Layer]) -> dict[BodyPart, Layer]:
    """Return the hips and the thighs with the outline that a long top hid in their photo."""
    hips = layers[BodyPart.HIPS]
    model, texture = hips.model, pad_texture(hips.texture, 0.3)
    (x, y), label, build = texture.coordinates, model.materials.lower_garment, estimate_build(model)
    center, half_width = (np.interp(y, model.rig.torso_profile[0, :4], row[:4]) for row in model.rig.torso_profile[1:])
    half_width = half_width * build * np.interp(y, (WAIST_Y, 1.1), (0.95, 1.08))
    seat = (np.abs(x - center) < half_width) & (y > WAIST_Y - 0.02) & (y < _CROTCH_Y - 0.3 * np.abs(x - center))
    observed = (
        (texture.alpha > 0.5) & _find_observed(texture) & ~_find_label(replace(hips, texture=texture), Label.BELT)
    )
    shape = fill_convex_hull(seat | observed & (y < 1.6)) & (y < 1.5) if label == Label.SKIRT else seat
    changed = {
        BodyPart.HIPS: replace(hips, texture=_paint_shape(hips, texture, shape, observed, label).crop_to_alpha())
    }
    for part in (limb.parts[0] for limb in LEG_LIMBS if label == Label.PANTS):
        thigh = layers[part]
        texture = pad_texture(thigh.texture, 0.1)
        y, cloth = texture.coordinates[1], (texture.alpha > 0.5) & (texture.labels == label)
        shape = (compute_capsule_distance(texture, part, build, 0) < 1) & (y > 0)
        shape &= y < np.where(cloth, y, 0).max(initial=0) - 0.03
        observed = cloth & _find_observed(texture)
        changed[part] = replace(thigh, texture=_paint_shape(thigh, texture, shape, observed, label).crop_to_alpha())
    return changed
