"""The model of a plain wall: a quadratic in the image coordinates."""

import numpy as np


def fit_wall(image: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Return (h, w, c) float32: each channel's least-squares quadratic through the pixels of `image` in `mask`."""
    x, y = np.meshgrid(*(np.linspace(-1, 1, count) for count in mask.shape[::-1]))
    basis = np.stack([np.ones_like(x), x, y, x * x, x * y, y * y], -1)
    return (basis @ np.linalg.lstsq(basis[mask], image[mask])[0]).astype(np.float32)
