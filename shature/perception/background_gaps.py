"""Recovers thin gaps that the parser closes, between fingers or under an arm, from a plain background's colour."""

import cv2
import numpy as np

from shature.imageops.filters import fill_push_pull
from shature.imageops.morphology import dilate_mask, erode_mask
from shature.imageops.resampling import resize_image, resize_labels
from shature.structures.labels import Label

_DOWNSCALE_FACTOR = 8
_MAX_BACKGROUND_LAPLACIAN = 3  # 8-bit levels; a background with a higher median is not plain
_MATCH_TOLERANCE = 10  # 8-bit levels from the background's colour
_LOW_CONTRAST_TOLERANCE = 40  # 8-bit levels
_MAX_LOW_CONTRAST_FRACTION = 0.03  # of a label's pixels; above it, that label is too similar to the background
_COLLAR_RADIUS = 0.07  # fraction of the geometric mean of the image's sides


def find_background_gaps(pixels: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the (h, w) mask of foreground pixels that match the background's colour and are connected to it.

    Pixels near the face, and labels whose colour resembles the background, are excluded.
    """
    foreground = labels > 0
    coarse_size = max(2, labels.shape[1] // _DOWNSCALE_FACTOR), max(2, labels.shape[0] // _DOWNSCALE_FACTOR)
    coarse, coarse_labels = resize_image(pixels, coarse_size), resize_labels(labels, coarse_size)
    known = ~dilate_mask(coarse_labels > 0, 1)
    if not known.any() or np.median(np.abs(cv2.Laplacian(coarse, cv2.CV_16S))[known]) > _MAX_BACKGROUND_LAPLACIAN:
        return np.zeros_like(foreground)
    background = cv2.resize((fill_push_pull(coarse, known) + 0.5).astype(np.uint8), labels.shape[::-1])
    difference = np.maximum.reduce(cv2.split(cv2.absdiff(pixels, background)))
    matches = foreground & (difference < _MATCH_TOLERANCE)
    low_contrast = erode_mask(foreground & (difference < _LOW_CONTRAST_TOLERANCE), 1) & ~matches
    low_contrast_areas, areas = (np.bincount(labels[mask], minlength=len(Label)) for mask in (low_contrast, foreground))
    collar = dilate_mask(coarse_labels == Label.FACE, _COLLAR_RADIUS * np.sqrt(known.size))
    matches &= (low_contrast_areas < _MAX_LOW_CONTRAST_FRACTION * areas).take(labels)
    matches &= resize_labels(collar.view(np.uint8), labels.shape[::-1]) == 0
    component_count, components = cv2.connectedComponents((matches | ~foreground).view(np.uint8))
    touches_background = np.bincount(components[erode_mask(~foreground, 1)], minlength=component_count) > 0
    return touches_background[components] & matches
