"""A person's shadow on a plain wall, which has to move with them."""

from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np

from shature.compositing.wall import fit_wall
from shature.imageops import geometry
from shature.imageops.filters import apply_gaussian_blur
from shature.imageops.morphology import dilate_mask
from shature.imageops.resampling import resize_image

_RESOLUTION = 20  # pixels per torso length at which shadows are computed
_MAX_SIDE = 160  # pixels
_MAX_WALL_LAPLACIAN = 0.02  # the median on a plain wall, in log brightness
_DEPTH_RANGE = 0.03, 1  # of an accepted `WallShadow.depth`
_MIN_EXPLAINED_VARIANCE = 0.4  # fraction of the wall fit's residual that the shadow must explain


@dataclass(frozen=True)
class WallShadow:
    """A shadow as the person's silhouette, shifted and blurred."""

    shift: tuple[float, float]  # torso lengths
    softness: float  # the sigma of the blur, in torso lengths
    depth: float  # the negative logarithm of the gain in full shadow

    def compute_light(self, silhouette: np.ndarray, torso_length: float) -> np.ndarray:
        """Return the (h, w) gain in 0..1 for a `silhouette` in 0..1 with `torso_length` in its pixels."""
        return np.exp(-self.depth * _cast_shadow(silhouette, self.shift, self.softness, torso_length))


def _cast_shadow(
    silhouette: np.ndarray, shift: tuple[float, float], softness: float, torso_length: float
) -> np.ndarray:
    to_source = geometry.make_scaling(1, np.multiply(shift, -torso_length))
    moved = geometry.warp_affine(silhouette, to_source, silhouette.shape[::-1], border_value=None)
    return apply_gaussian_blur(moved, softness * torso_length)


def downsample_silhouette(labels: np.ndarray, torso_length: float) -> tuple[np.ndarray, float]:
    """Return the person's coverage in 0..1 at a low resolution, and the torso length in those pixels."""
    scale = min(_RESOLUTION / torso_length, _MAX_SIDE / max(labels.shape), 1)
    size = max(1, round(labels.shape[1] * scale)), max(1, round(labels.shape[0] * scale))
    return resize_image(cv2.compare(labels, 0, cv2.CMP_GT), size) / np.float32(255), torso_length * scale


def find_wall_shadow(pixels: np.ndarray, labels: np.ndarray, torso_length: float) -> WallShadow | None:
    """Return the best-fitting shadow, or None unless a plain wall and one shadow explain the person's surroundings."""
    silhouette, torso_length = downsample_silhouette(labels, torso_length)
    gray = np.log(cv2.cvtColor(resize_image(pixels, silhouette.shape[::-1]), cv2.COLOR_RGB2GRAY) + np.float32(8))
    surroundings = dilate_mask(silhouette > 0, torso_length) & ~dilate_mask(silhouette > 0, 1)
    if (
        surroundings.sum() < torso_length**2
        or np.median(np.abs(cv2.Laplacian(gray, -1))[surroundings]) > _MAX_WALL_LAPLACIAN
    ):
        return None
    candidates = list(product(product(np.arange(-0.5, 0.55, 0.1).tolist(), (0.0, 0.15, 0.35)), (0.06, 0.13)))
    maps = np.dstack([gray, *(_cast_shadow(silhouette, *candidate, torso_length) for candidate in candidates)])
    residuals = (maps - fit_wall(maps, surroundings))[surroundings].T
    observed, shadows = residuals[0], residuals[1:]
    correlations, energies = -shadows @ observed, (shadows**2).sum(1) + 1
    best = int(np.argmax(correlations * np.abs(correlations) / energies))
    depth = float(correlations[best] / energies[best])
    is_significant = depth * correlations[best] > _MIN_EXPLAINED_VARIANCE * observed @ observed
    return (
        WallShadow(*candidates[best], depth) if is_significant and _DEPTH_RANGE[0] < depth < _DEPTH_RANGE[1] else None
    )
