"""Refinement of a segmentation boundary by local color statistics."""

import cv2
import numpy as np

_VARIANCE_FLOOR = 150  # squared 8-bit levels, summed over the channels
_MAX_UNCERTAIN_LOGIT = 3
_COLOR_WEIGHT = 0.4  # of the color log-likelihood, relative to the logit
_MIN_SAMPLE_FRACTION = 0.02  # of the window, for each side


def refine_boundary(
    pixels: np.ndarray, logits: np.ndarray, inside: np.ndarray, outside: np.ndarray, window: float
) -> np.ndarray:
    """Return the (h, w) bool mask `logits > 0`, with uncertain pixels also classified by their color.

    The color of each side is an isotropic Gaussian, fitted to the (h, w, 3) uint8 `pixels` under the bool mask
    `inside` or `outside`, in a square of `window` pixels.
    """
    colors, kernel_size = pixels.astype(np.float32), (max(3, round(window)),) * 2
    squared_norms = cv2.transform(colors * colors, np.ones((1, 3)))
    uncertain = np.abs(logits) < _MAX_UNCERTAIN_LOGIT
    evidence, has_samples = np.zeros(np.count_nonzero(uncertain), np.float32), True
    for mask, sign in ((inside, 1), (outside, -1)):
        weight = mask.astype(np.float32)
        fraction = cv2.blur(weight, kernel_size)[uncertain] + 1e-4
        mean = cv2.blur(cv2.copyTo(colors, mask.view(np.uint8)), kernel_size)[uncertain] / fraction[:, None]
        mean_square = cv2.blur(squared_norms * weight, kernel_size)[uncertain] / fraction
        variance = np.maximum(mean_square - (mean**2).sum(1), 0) + _VARIANCE_FLOOR
        evidence -= sign * _COLOR_WEIGHT * (((colors[uncertain] - mean) ** 2).sum(1) / variance + np.log(variance))
        has_samples = has_samples & (fraction > _MIN_SAMPLE_FRACTION)
    result = logits > 0
    result[uncertain] = logits[uncertain] + evidence * has_samples > 0
    return cv2.medianBlur(result.view(np.uint8), 3).view(bool)
