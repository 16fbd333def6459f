"""Morphology on (h, w) bool masks. Radii are in pixels."""

import cv2
import numpy as np


def fill_convex_hull(mask: np.ndarray) -> np.ndarray:
    """Return the convex hull of `mask` as a mask."""
    filled = np.zeros(mask.shape, np.uint8)
    if mask.any():
        cv2.fillConvexPoly(filled, cv2.convexHull(cv2.findNonZero(mask.view(np.uint8))), 1)
    return filled.view(bool)


def remove_fragments(mask: np.ndarray, radius: float, keep: np.ndarray) -> np.ndarray:
    """Return `mask` opened by `radius`, without the components that are disconnected from `keep`.

    Pixels of `mask` within `keep` are never removed.
    """
    opened = dilate_mask(erode_mask(mask, radius), radius + 1) & mask
    _, components = cv2.connectedComponents((opened | keep).view(np.uint8))
    return opened & np.isin(components, np.unique(components[keep])) | mask & keep


def make_disk(radius: float) -> np.ndarray:
    """Return a uint8 structuring element whose radius is `radius` rounded, and at least 1."""
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * max(1, round(radius)) + 1,) * 2)


def dilate_mask(mask: np.ndarray, radius: float) -> np.ndarray:
    return cv2.dilate(mask.view(np.uint8), make_disk(radius)).view(bool)


def erode_mask(mask: np.ndarray, radius: float) -> np.ndarray:
    return cv2.erode(mask.view(np.uint8), make_disk(radius)).view(bool)


def fill_row_spans(mask: np.ndarray) -> np.ndarray:
    """Return `mask` with each row filled from its first set pixel to its last."""
    return np.maximum.accumulate(mask, 1) & np.maximum.accumulate(mask[:, ::-1], 1)[:, ::-1]


def find_nearest_indices(known: np.ndarray) -> np.ndarray:
    """Return, with shape (h, w), the flat index of the nearest pixel that is set in `known`."""
    _, labels = cv2.distanceTransformWithLabels((~known).view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL)
    return np.flatnonzero(known)[labels - 1]
