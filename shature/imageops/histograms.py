"""RGB histograms, and their back-projection onto an image."""

import cv2
import numpy as np

_LEVELS = 16  # per channel
_DENOISING_SIGMA = 0.8  # pixels
BINS = _LEVELS**3


def quantize_colors(pixels: np.ndarray) -> np.ndarray:
    """Return the (h, w) int16 histogram bin, below `BINS`, of each of the (h, w, 3) uint8 `pixels`."""
    denoised = cv2.GaussianBlur(pixels, (0, 0), _DENOISING_SIGMA)
    red, green, blue = cv2.split((denoised // (256 // _LEVELS)).astype(np.int16))
    return (red * _LEVELS + green) * _LEVELS + blue


def compute_histogram(bins: np.ndarray) -> np.ndarray:
    """Return, with shape (`BINS`,), the fraction of the 1-D `bins` in each bin and its 26 neighbors."""
    fractions = np.bincount(bins, minlength=BINS).reshape((_LEVELS,) * 3) / max(len(bins), 1)
    for _ in range(3):  # a separable 3×3×3 box filter
        summed = fractions.copy()
        summed[1:] += fractions[:-1]
        summed[:-1] += fractions[1:]
        fractions = summed.transpose(1, 2, 0)
    return fractions.ravel()


def compute_color_likelihoods(pixels: np.ndarray, *masks: np.ndarray) -> list[np.ndarray]:
    """Return for each bool mask an (h, w) map in [0, 1]: the fraction of its pixels with about each pixel's color."""
    bins = quantize_colors(pixels)
    return [compute_histogram(bins[mask]).take(bins) for mask in masks]
