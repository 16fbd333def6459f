"""What rendering a stack of layers gives."""

from dataclasses import dataclass

import cv2
import numpy as np

from shature.structures.labels import Label
from shature.structures.rig import BodyPart


@dataclass(frozen=True, eq=False)
class WarpedImage:
    """The person in the target pose, as far as geometry can tell. Maps are (H, W)."""

    color: np.ndarray  # (H, W, 3) uint8, meaningful where `alpha` is above 0
    alpha: np.ndarray  # float32
    regions: np.ndarray  # uint8: the `BodyPart` or carried object in front, 0 for none
    confidence: np.ndarray  # uint8: 255 for the photo's own pixels, down to 0 for synthesized ones
    labels: np.ndarray  # uint8 of `Label`
    strain: np.ndarray  # float32: |log| of the local stretch

    @property
    def parts(self) -> np.ndarray:
        """`regions` without carried objects."""
        return self.regions * (self.regions <= len(BodyPart))

    @property
    def face(self) -> np.ndarray:
        return (self.regions == BodyPart.HEAD) & (self.labels == Label.FACE)

    def cross_fade(self, other: WarpedImage, weight: float) -> WarpedImage:
        """Return the blend with `other`, which has `weight` in 0..1. Other maps are from the more opaque one."""
        first, second = self.alpha * np.float32(1 - weight), other.alpha * np.float32(weight)
        maps = (
            np.where(second > first, getattr(other, name), getattr(self, name))
            for name in ("regions", "confidence", "labels", "strain")
        )
        return WarpedImage(cv2.blendLinear(self.color, other.color, first * 100, second * 100), first + second, *maps)
