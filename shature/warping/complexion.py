"""Recoloring of a person's skin. Colors are (3,) RGB in 0..255."""

from dataclasses import replace

import cv2
import numpy as np

from shature.imageops import geometry
from shature.imageops.filters import apply_gaussian_blur, compute_local_mean
from shature.imageops.morphology import dilate_mask, erode_mask, find_nearest_indices
from shature.structures.labels import SKIN, Label, select_labels
from shature.structures.rig import BodyPart
from shature.warping.extraction.model import ArticulatedModel

_MIN_BARE_RATIO = 0.33  # of the legs' brightness, and of their warmth, to that of the other skin
_FULL_AREAS = np.array([[0.05], [0.2], [0.15]])  # squared torso lengths of each of SKIN, to measure its own color
_EDGE_WIDTH = 2  # pixels of the model's grid on either side of a label's edge, within which color decides


def has_tights(model: ArticulatedModel) -> bool:
    """Return whether the legs are too dark or not red enough, beside the face and the arms, to be bare."""
    legs, skin = model.materials.leg_color + 5, model.materials.skin_color + 5
    leg_warmth, skin_warmth = ((color[0] - color[2]) / color.sum() for color in (legs, skin))
    return bool(legs.sum() < _MIN_BARE_RATIO * skin.sum() or leg_warmth < _MIN_BARE_RATIO * skin_warmth - 0.01)


def measure_skin_colors(model: ArticulatedModel) -> np.ndarray:
    """Return (3, 3): the colors of throat, arms and legs. The less of one is bare, the nearer it is to the face's."""
    labels = model.materials.labels * (model.segmentation.parts != BodyPart.HEAD)
    bare = replace(model.materials, labels=labels * (labels != Label.LEGS) if has_tights(model) else labels)
    areas = np.array([[np.count_nonzero(bare.labels == label)] for label in SKIN]) / bare.resolution**2
    face_color, colors = model.materials.estimate_color(Label.FACE), np.array([*map(bare.estimate_color, SKIN)])
    face_color = face_color if model.materials.has_label(Label.FACE) else model.materials.skin_color
    return face_color + (colors - face_color) * geometry.linear_step(areas / _FULL_AREAS, 0.25, 1)


def recolor_skin(model: ArticulatedModel, colors: np.ndarray) -> ArticulatedModel:
    """Return `model` with `colors`, as from `measure_skin_colors`. Tights keep their color."""
    materials, old_colors = model.materials, measure_skin_colors(model)
    colors = np.vstack([colors[:2], old_colors[2] if has_tights(model) else colors[2]])
    curves = [_make_tone_curves(old, new) for old, new in zip(old_colors, colors, strict=True)]

    def recolor(pixels: np.ndarray, matte: np.ndarray, weights: np.ndarray) -> np.ndarray:
        face, arms, legs = (cv2.LUT(pixels, each[..., : pixels.shape[2]].copy()) for each in curves)
        for layer, weight in zip((arms, legs), cv2.split(weights), strict=True):
            face = cv2.blendLinear(layer, face, weight, 1 - weight)
        return cv2.blendLinear(face, pixels, matte, 1 - matte)

    def recolor_labeled(pixels: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return recolor(pixels, apply_gaussian_blur(select_labels(labels, SKIN), 0.6), _find_limbs(labels))

    grid_pixels = recolor_labeled(materials.pixels, materials.labels)
    return replace(
        model,
        pixels=recolor(model.pixels, _estimate_skin_matte(model), _to_photo(model, _find_limbs(materials.labels))),
        textures={
            part: replace(texture, color=recolor_labeled(texture.color, texture.labels))
            for part, texture in model.textures.items()
        },
        materials=replace(materials, pixels=grid_pixels),
        sleeves=replace(model.sleeves, pixels=grid_pixels),
    )


def _find_limbs(labels: np.ndarray) -> np.ndarray:
    """Return (h, w, 2) in 0..1: whether the nearest skin is an arm's, and whether it is a leg's."""
    skin = select_labels(labels, SKIN)
    nearest = labels.ravel()[find_nearest_indices(skin)] if skin.any() else labels
    return apply_gaussian_blur(np.dstack([nearest == Label.ARMS, nearest == Label.LEGS]), 3)


def _to_photo(model: ArticulatedModel, array: np.ndarray) -> np.ndarray:
    matrix, size = geometry.invert_affine(model.to_photo), model.pixels.shape[1::-1]
    return geometry.warp_affine(array.astype(np.float32), matrix, size, border_value=None)


def _estimate_skin_matte(model: ArticulatedModel) -> np.ndarray:
    """Return (H, W) in 0..1. Near an edge, it is a pixel's position between the nearby skin and cloth colors."""
    labels, pixels = model.materials.labels, model.materials.pixels
    skin = select_labels(labels.ravel()[find_nearest_indices(labels > 0)], SKIN) & dilate_mask(labels > 0, 8)
    inside, outside = erode_mask(skin, _EDGE_WIDTH), ~dilate_mask(skin, _EDGE_WIDTH)
    skin_mean, cloth_mean = (compute_local_mean(pixels, mask & (labels > 0), 3) for mask in (skin, outside))
    axis = skin_mean - cloth_mean
    norm = (axis * axis).sum(2) + 200  # where the two colors are alike, the label decides
    offset = (200 * apply_gaussian_blur(skin, 0.8) - (cloth_mean * axis).sum(2)) / norm
    position = (model.pixels * _to_photo(model, axis / norm[..., None])).sum(2) + _to_photo(model, offset)
    return np.clip(2 * position - 0.4, _to_photo(model, inside), _to_photo(model, ~outside))


def _make_tone_curves(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Return a (256, 1, 4) uint8 lookup table that maps `old` to `new`, and keeps the confidence.

    Shadows keep their ratio to the median. Brightening compresses the highlights, whose clipping would change the hue.
    """
    old, new, levels = np.clip(old, 1, 250), np.clip(new, 1, 250), np.arange(256)[:, None]
    shadows = new * (levels / old) ** np.minimum(old.mean() / new.mean(), 1) ** 0.5
    headroom = np.minimum(255 / old - 1, 0.8 * (255 / new - 1)) * new
    curves = np.where(levels < old, shadows, new + headroom * (levels - old) / (255 - old))
    return np.hstack([curves, levels]).round().astype(np.uint8)[:, None]
