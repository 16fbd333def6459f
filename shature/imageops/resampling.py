"""Resizing of images and label maps."""

import cv2
import numpy as np


def fit_size(size: tuple[int, int], max_side: int) -> tuple[int, int]:
    """Return `size` (width, height), scaled down if needed so that neither side exceeds `max_side`."""
    scale = min(1.0, max_side / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def resize_image(pixels: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Return `pixels` antialiased to `size` (width, height), or the same array if it has that size."""
    if size == (pixels.shape[1], pixels.shape[0]):
        return pixels
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA if size[0] < pixels.shape[1] else cv2.INTER_CUBIC)


def resize_labels(labels: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Return the (h, w) `labels` at `size` (width, height), by nearest-neighbor sampling."""
    return cv2.resize(labels, size, interpolation=cv2.INTER_NEAREST_EXACT)
