"""Smoothing and interpolation of images."""

import cv2
import numpy as np


def apply_gaussian_blur(image: np.ndarray, sigma: float) -> np.ndarray:
    """Return `image`, which may be a bool mask, as float32 and blurred with `sigma` in pixels."""
    return cv2.GaussianBlur(image.astype(np.float32), (0, 0), sigma)


def compute_local_mean(pixels: np.ndarray, mask: np.ndarray, sigma: float) -> np.ndarray:
    """Return the (h, w, c) float32 Gaussian mean of the `pixels` under the (h, w) `mask`; `sigma` is in pixels."""
    total = cv2.GaussianBlur(pixels * mask.astype(np.float32)[..., None], (0, 0), sigma)
    return total / (apply_gaussian_blur(mask, sigma)[..., None] + 1e-3)


def fill_push_pull(pixels: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Return (h, w, 3) float32: `pixels` where the bool mask `known` is set, and push-pull interpolation elsewhere."""
    rgba = cv2.cvtColor(np.ascontiguousarray(pixels), cv2.COLOR_RGB2RGBA)
    weighted = cv2.copyTo(rgba, known.view(np.uint8)).astype(np.float32)
    weighted[..., 3] = known
    levels = [weighted]
    while max(levels[-1].shape[:2]) > 4:
        levels.append(cv2.pyrDown(levels[-1]))
    total = levels[-1].sum((0, 1))
    filled = np.full_like(levels[-1], total / max(total[3], 1e-12))
    for level in reversed(levels):
        # A cell with a third of its pixels known has full weight; below that, the coarser level is blended in.
        coverage = level[..., 3] + 1e-9
        weight = np.minimum(coverage * 3, 1)
        coarser = filled if filled.shape == level.shape else cv2.pyrUp(filled, dstsize=level.shape[1::-1])
        normalized = cv2.divide(level, cv2.merge([coverage] * 4))
        filled = cv2.blendLinear(normalized, coarser, weight * 1e3, (1 - weight) * 1e3)
    return filled[..., :3]
