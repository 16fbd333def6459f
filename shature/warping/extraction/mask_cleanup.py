"""Corrections of the parser's errors that would otherwise end up in a part's texture."""

import cv2
import numpy as np

from shature.imageops import geometry
from shature.imageops.histograms import compute_color_likelihoods
from shature.imageops.morphology import dilate_mask, fill_row_spans, find_nearest_indices
from shature.structures.labels import LOWER, Label, select_labels
from shature.warping.completion.materials import Materials
from shature.warping.completion.part_texture import PartTexture

# In torso lengths.
_MAX_OUTLIER_DISTANCE = 0.13  # from an occluder
_MAX_SLEEVE_OUTLIER_DISTANCE = 0.045  # beside the chest, a wider strip in the sleeve's colors is an open jacket
_CONTACT_DISTANCE = 0.03
_MIN_SKIRT_WIDTH = 0.58  # at the hem

_MAX_HEM_GAP_FRACTION = 0.02  # of a skirt's hem that may be background or skin
_MAX_SAME_CLOTH_DISTANCE = 40  # between two RGB colors


def find_outliers(texture: PartTexture, cloth: np.ndarray, occluders: np.ndarray) -> np.ndarray:
    """Return the pixels of the mask `cloth` that touch `occluders` and have their colors: cuffs, fingers, handles."""
    if not occluders.any():
        return np.zeros_like(cloth)
    distance = cv2.distanceTransform((~occluders).view(np.uint8), cv2.DIST_L2, 3) / texture.resolution
    nearest_labels = texture.labels.ravel()[find_nearest_indices(occluders)]
    beside_sleeve = (nearest_labels == Label.UPPER) & (texture.coordinates[1] < 0.55)
    near = distance < np.where(beside_sleeve, _MAX_SLEEVE_OUTLIER_DISTANCE, _MAX_OUTLIER_DISTANCE)
    if (cloth & ~near).sum() < 0.25 * cloth.sum() or not (cloth & near).any():
        return np.zeros_like(cloth)
    cloth_likelihood, occluder_likelihood = compute_color_likelihoods(
        texture.color[..., :3], cloth & ~near, occluders & dilate_mask(cloth, 0.1 * texture.resolution)
    )
    candidates = cloth & near & (cloth_likelihood < 0.2 * occluder_likelihood + 0.004)
    count, components = cv2.connectedComponents(candidates.view(np.uint8))
    is_touching = np.bincount(components[candidates & (distance < _CONTACT_DISTANCE)], minlength=count) > 0
    return dilate_mask(is_touching[components], 1) & cloth


def resolve_lower_garment(materials: Materials) -> np.ndarray:
    """Return `materials.labels` with one label for a lower garment that is partly SKIRT and partly PANTS.

    A wide, unbroken hem makes it a skirt. Otherwise, if both labels have the same color, the hem's labels decide.
    """
    labels, resolution = materials.labels.copy(), materials.resolution
    lower, skirt = select_labels(labels, LOWER), labels == Label.SKIRT
    rows = np.flatnonzero(lower.sum(1) > 0.15 * resolution)
    rows = max(np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1), key=len)  # without specks on the legs
    if len(rows) < 0.25 * resolution or not 0.05 * lower.sum() < skirt.sum() < lower.sum():
        return labels
    hem = labels[rows[-round(0.16 * resolution) : -round(0.04 * resolution)]]
    span = fill_row_spans(select_labels(hem, LOWER))
    has_gap = select_labels(hem[span], (Label.BACKGROUND, Label.LEGS)).mean() > _MAX_HEM_GAP_FRACTION
    color_difference = materials.estimate_color(Label.SKIRT) - materials.estimate_color(Label.PANTS)
    if not has_gap and np.median(span.sum(1)) > _MIN_SKIRT_WIDTH * resolution:
        labels[lower] = Label.SKIRT
    elif geometry.get_length(color_difference) < _MAX_SAME_CLOTH_DISTANCE:
        labels[lower] = Label.PANTS if (hem == Label.PANTS).sum() > 2 * (hem == Label.SKIRT).sum() else Label.SKIRT
    return labels
