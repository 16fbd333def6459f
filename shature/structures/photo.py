"""A decoded photo."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Photo:
    """An upright sRGB image."""

    pixels: np.ndarray  # (h, w, 3) uint8, at most MAX_SIDE on its longer side
    size: tuple[int, int]  # (width, height) before downscaling
    name: str  # used in error messages

    @property
    def frame(self) -> tuple[int, int]:
        """(width, height) of `pixels`."""
        return self.pixels.shape[1], self.pixels.shape[0]

    @property
    def downscale_factor(self) -> float:
        """The factor, at least 1, by which the original was downscaled to `pixels`."""
        return self.size[1] / self.frame[1]
