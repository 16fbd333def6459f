"""Textures of the top, and of the hips, which continue beneath it. Coordinates are torso lengths in their frame."""

from dataclasses import replace

import numpy as np

from shature.imageops import geometry
from shature.imageops.filters import apply_gaussian_blur
from shature.imageops.morphology import (
    dilate_mask,
    erode_mask,
    fill_convex_hull,
    find_nearest_indices,
    remove_fragments,
)
from shature.structures.labels import LOWER, Label, select_labels
from shature.structures.rig import ARM_LIMBS, BodyPart
from shature.warping.completion.part_texture import TILED, PartTexture, fill_from_mirror, fill_texture, inpaint_texture
from shature.warping.extraction.extractor import PartCrop, PartExtractor
from shature.warping.extraction.mask_cleanup import find_outliers
from shature.warping.extraction.regions import OFF_FRAME

WAIST_Y = 0.8  # up to which a lower garment continues beneath a top
_HOOD_Y = -0.8  # the top of the crop
_DEFAULT_HEM_Y = 0.92  # of a top that is hidden there
_SHOULDER_RADIUS = 0.14  # this much of each shoulder stays on the torso when the arm rises
_MAX_SIDE_SLOPE = 0.35
_KNEE_Y = 1.72
_MIN_HIPS_AREA = 0.04  # squared torso lengths that must be visible to inpaint the rest of the hips


def extract_trunk(extractor: PartExtractor) -> dict[BodyPart, PartTexture]:
    """Return the textures of `BodyPart.TOP` and `BodyPart.HIPS`, which have the same grid."""
    rig, resolution, crop = extractor.rig, extractor.resolution, _crop_trunk(extractor)
    x, y = crop.texture.coordinates
    torso = (rig.compute_torso_distance(x, y) < 0) & (y > rig.torso_profile[0, 0] - 0.02) & (y < 1.16)
    visible = remove_fragments(_find_visible(extractor, crop), 0.025 * resolution, keep=torso)
    shape = visible | _find_hidden(extractor, crop, visible, torso)
    shape = np.where(y > 0.3, apply_gaussian_blur(shape, 0.04 * resolution) > 0.5, shape)  # removes thin protrusions
    visible &= shape
    trunk = extractor.complete_texture(crop, visible, shape, _infer_hidden_labels(extractor, crop, visible))
    if abs(np.sin(rig.yaw)) < 0.5:
        trunk = fill_from_mirror(trunk, shape & ~visible)
    top_weight = geometry.linear_step(apply_gaussian_blur(~select_labels(trunk.labels, LOWER), 1.4), 0.25, 0.85)
    return {
        BodyPart.TOP: trunk.multiply_alpha(top_weight),
        BodyPart.HIPS: _extract_hips(extractor, trunk, visible, shape),
    }


def _crop_trunk(extractor: PartExtractor) -> PartCrop:
    rig, parts = extractor.rig, extractor.segmentation.parts
    points = np.vstack([np.argwhere((parts == BodyPart.TOP) | (parts == BodyPart.HIPS))[::7, ::-1], rig.pose.pelvis])
    extent = np.abs(geometry.transform_points(geometry.invert_affine(rig.frames[BodyPart.TOP]), points)).max(0)
    min_extent = 0.5, 1.8 if extractor.materials.has_label(Label.SKIRT) else 1.3
    half_width, bottom = np.clip(extent + 0.12, min_extent, (1.1, 3.0))
    return extractor.crop_part(BodyPart.TOP, half_width, _HOOD_Y, bottom)


def _find_visible(extractor: PartExtractor, crop: PartCrop) -> np.ndarray:
    """Return the mask of the trunk's pixels. It shares the shoulders and the seat of the pants with the limbs."""
    (x, y), labels, resolution = crop.texture.coordinates, crop.texture.labels, extractor.resolution
    shoulders = np.isin(crop.parts, (BodyPart.R_UPPER_ARM, BodyPart.L_UPPER_ARM)) & (y < 0.16)
    shoulders &= np.hypot(np.abs(x) - extractor.rig.torso_profile[2, 1], y) < _SHOULDER_RADIUS
    shoulders &= np.abs(x) > 0.17  # in a side view, an arm is in front of the chest
    shoulders &= not extractor.segmentation.has_contrasting_sleeves
    seat = np.isin(crop.parts, (BodyPart.R_THIGH, BodyPart.L_THIGH)) & (labels == Label.PANTS) & (y < 1.2)
    visible = (crop.parts == BodyPart.TOP) | (crop.parts == BodyPart.HIPS) | shoulders | seat
    near_hand = dilate_mask((labels == Label.ARMS) & ~visible & (y > 0.7), 0.03 * resolution)
    visible &= ~near_hand | (labels == Label.UPPER)
    # LEGS below or beside the waistband is not a bare waist, but a mislabeled hand or pale cloth.
    lower_rows = np.flatnonzero((visible & select_labels(labels, LOWER)).sum(1) > 0.2 * resolution)
    visible &= (labels != Label.LEGS) | (y < (y[lower_rows[0], 0] + 0.08 if lower_rows.size else 1))
    cloth = visible & select_labels(labels, (Label.UPPER, *LOWER)) & (y > 0.15)
    return visible & ~find_outliers(crop.texture, cloth, crop.occluders & ~visible)


def _find_hidden(extractor: PartExtractor, crop: PartCrop, visible: np.ndarray, torso: np.ndarray) -> np.ndarray:
    """Return where the trunk continues behind arms and bags. A skirt that the frame truncates ends at the knee."""
    y, labels = crop.texture.coordinates[1], crop.texture.labels
    mirrored = visible[:, ::-1] & (labels == Label.BAG) & (abs(np.sin(extractor.rig.yaw)) < 0.35)
    hidden = (
        (crop.non_background | extractor.is_unworn & (y < 0.5))
        & (crop.parts < BodyPart.R_THIGH)
        & (torso | fill_convex_hull(visible & (y > 0.6) | torso & (y > 0.2)) & _limit_width(crop, torso) | mirrored)
    )
    off_frame = labels == OFF_FRAME
    truncated_skirt = visible & (labels == Label.SKIRT) & np.roll(off_frame, -2, 0)
    return hidden | np.maximum.accumulate(truncated_skirt, 0) & off_frame & (y < _KNEE_Y)


def _limit_width(crop: PartCrop, torso: np.ndarray) -> np.ndarray:
    """Return the mask within which the trunk can lie: its sides diverge only gradually from where they are visible."""
    x, y = crop.texture.coordinates
    gap = ~crop.non_background & ~torso & (y > 0.2) & (y < 1.2)
    left, right = (
        (np.where(gap & (sign * x > 0), sign * x, np.inf).min(1) + _MAX_SIDE_SLOPE * np.abs(y - y.T)).min(
            1, keepdims=True
        )
        for sign in (-1, 1)
    )
    return (x > -left) & (x < right) | (y > 1.2)


def _infer_hidden_labels(extractor: PartExtractor, crop: PartCrop, visible: np.ndarray) -> np.ndarray:
    """Return (h, w) labels: that of the nearest `visible` pixel if there is one nearby, else the default for its y."""
    (x, y), labels = crop.texture.coordinates, crop.texture.labels
    inferred = np.where(y < _DEFAULT_HEM_Y, Label.UPPER, extractor.materials.lower_garment)
    is_sleeveless = max(extractor.segmentation.hems[limb] for limb in ARM_LIMBS) < 0.15  # then hair may hide skin
    source = visible & ((y > 0.35) | (labels == Label.UPPER) | is_sleeveless)
    if source.any():
        near_source = dilate_mask(source, 0.2 * extractor.resolution)
        inferred = np.where(near_source, labels.ravel()[find_nearest_indices(source)], inferred)
        inferred = np.where((source & (y > 0.5))[:, ::-1] & (labels == Label.BAG), labels[:, ::-1], inferred)
    if extractor.is_unworn:  # the background shows through the neckline
        throat = (y < 0.5) & ~crop.non_background
    else:
        throat = (y < 0.1) & (np.abs(x) < 0.1) & dilate_mask(visible & (labels == Label.FACE), 4)
    return np.where((y < -0.12) | throat, Label.FACE, inferred)


def _extract_hips(extractor: PartExtractor, trunk: PartTexture, visible: np.ndarray, shape: np.ndarray) -> PartTexture:
    """Return the lower garment of the completed `trunk`, extended beneath the top up to WAIST_Y."""
    (x, y), label, resolution = trunk.coordinates, extractor.materials.lower_garment, extractor.resolution
    garment = select_labels(trunk.labels, LOWER) & shape
    under_top = shape & ~garment & (y > WAIST_Y) & (extractor.rig.compute_torso_distance(x, y) < 0.02) & (y < 1.2)
    under_top &= erode_mask(shape, 0.04 * resolution) | (y > 1.05)  # so that it stays within a long top's outline
    if label == Label.SKIRT:
        under_top |= shape & ~garment & fill_convex_hull(under_top | garment)
    known, hole = erode_mask(garment & visible, 0.025 * resolution), dilate_mask(garment | under_top, 2) & ~garment
    if known.sum() > _MIN_HIPS_AREA * resolution**2:
        hips = inpaint_texture(trunk, known, hole)
    else:
        hips = fill_texture(trunk, hole, extractor.materials.tile_fabric(label, trunk.size), TILED)
    alpha = trunk.alpha * apply_gaussian_blur(garment | under_top | dilate_mask(garment, 3), 0.7)
    hips = replace(hips, alpha=alpha, labels=np.where(garment, trunk.labels, label).astype(np.uint8))
    return hips.multiply_alpha(np.where(hips.labels == Label.PANTS, geometry.linear_step(y, 1.14, 1.02), 1) * (y > 0.2))
