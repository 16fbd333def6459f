"""Mipmapped sampling of an image, and gain maps."""

import math
from dataclasses import dataclass, field

import cv2
import numpy as np

_MAX_MAGNIFICATION = 1.15  # output pixels per pixel of a reduced mipmap level
_MAX_LEVEL = 3


@dataclass(eq=False)
class Texture:
    """An image with mipmap levels that are computed on demand.

    Warps and training targets both sample through this class: blurrier targets would train the generator to blur.
    """

    pixels: np.ndarray
    _levels: dict[int, np.ndarray] = field(default_factory=dict)

    def sample(self, x: np.ndarray, y: np.ndarray, scale: float) -> np.ndarray:
        """Return bicubic samples at the float32 maps `x`, `y`, for an output with `scale` pixels per source pixel."""
        level = min(max(math.floor(math.log2(_MAX_MAGNIFICATION / scale)), 0), _MAX_LEVEL)
        if level:
            x, y = ((axis + 0.5) / 2**level - 0.5 for axis in (x, y))
        return cv2.remap(self._get_level(level), x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)

    def _get_level(self, level: int) -> np.ndarray:
        if level == 0:
            return self.pixels
        if level not in self._levels:
            self._levels[level] = cv2.resize(
                self._get_level(level - 1), None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA
            )
        return self._levels[level]


def apply_gain(pixels: np.ndarray, gain: np.ndarray) -> np.ndarray:
    """Return (h, w, 3) uint8 `pixels` times the single-channel `gain`, which is resized to (h, w)."""
    return cv2.multiply(pixels, cv2.merge([cv2.resize(gain, pixels.shape[1::-1])] * 3), dtype=cv2.CV_8U)
