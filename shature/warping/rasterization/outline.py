"""A predicted outline, which trims lumps from a rendered figure and closes its slits."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from shature.imageops import geometry
from shature.imageops.filters import apply_gaussian_blur
from shature.imageops.morphology import dilate_mask, find_nearest_indices
from shature.structures.viewport import Viewport
from shature.warping.rasterization.warped_image import WarpedImage

_PREDICTION_WEIGHT = 0.7  # against the figure's own blurred outline
_EDGE_SLOPE = 0.1  # change of opacity per unit of probability, for each pixel of a torso length


@dataclass(frozen=True, eq=False)
class PredictedOutline:
    """Maps are (h, w) float32 in 0..1 and cover `viewport`."""

    viewport: Viewport
    probability: np.ndarray  # that a pixel is the person's
    strength: np.ndarray  # of the correction

    @staticmethod
    def blend(viewport: Viewport, predicted: np.ndarray, alpha: np.ndarray, strength: np.ndarray) -> PredictedOutline:
        """Return the outline between the `predicted` probability and the figure's own `alpha`."""
        probability = _PREDICTION_WEIGHT * predicted + (1 - _PREDICTION_WEIGHT) * apply_gaussian_blur(alpha, 1)
        return PredictedOutline(viewport, probability, strength.astype(np.float32))

    def apply(self, warped: WarpedImage, viewport: Viewport, torso_length: float) -> WarpedImage:
        """Return `warped` with this outline. What it gains is a reflection, with half the confidence."""
        is_opaque = warped.alpha > 0.6
        if not is_opaque.any():
            return warped
        matrix, flags = viewport.get_affine_to(self.viewport), cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
        probability = cv2.warpAffine(self.probability, matrix, viewport.size, flags=flags)
        strength = geometry.warp_affine(self.strength, matrix, viewport.size)
        outline = np.clip((probability - 0.5) * np.float32(_EDGE_SLOPE * torso_length) + 0.5, 0, 1)
        alpha = warped.alpha + strength * (outline - warped.alpha)

        gained = np.flatnonzero(dilate_mask(alpha > warped.alpha + 0.05, 1) & ~is_opaque)
        edge = find_nearest_indices(is_opaque).ravel()[gained]
        coordinates = 2 * np.array(np.unravel_index(edge, alpha.shape)) - np.unravel_index(gained, alpha.shape)
        mirror = np.ravel_multi_index(tuple(coordinates), alpha.shape, mode="clip")
        source = np.where(warped.regions.ravel()[mirror] == warped.regions.ravel()[edge], mirror, edge)

        def extend(array: np.ndarray) -> np.ndarray:
            flat = array.reshape(alpha.size, -1).copy()
            flat[gained] = flat[source]
            return flat.reshape(array.shape)

        confidence = extend(warped.confidence)
        confidence.ravel()[gained] >>= (warped.alpha.ravel()[gained] < 0.4).view(np.uint8)
        regions, confidence, labels = (
            array * (alpha > 0.4) for array in (extend(warped.regions), confidence, extend(warped.labels))
        )
        return replace(
            warped, color=extend(warped.color), alpha=alpha, regions=regions, confidence=confidence, labels=labels
        )
