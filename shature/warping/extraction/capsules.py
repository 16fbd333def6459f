"""The default shape of a limb part: a tapering capsule around its bone."""

import numpy as np

from shature.structures.rig import LIMB_OF, BodyPart
from shature.warping.completion.part_texture import PartTexture

_GIRTH_RANGE = 0.85, 1.45  # multiples of the default radius
# In torso lengths.
_BULGE = 0.01  # added to the radius at the middle of the bone
_MAX_CENTER_OFFSET = 0.04
_MIN_MEASURED_LENGTH = 0.15


def compute_capsule_distance(texture: PartTexture, part: BodyPart, girth: float, center: float) -> np.ndarray:
    """Return each pixel's (h, w) distance from the bone of `part`, in capsule radii.

    `girth` multiplies the radius, and `center` shifts the capsule along x, in torso lengths.
    """
    limb, index = LIMB_OF[part]
    (x, y), length = texture.coordinates, limb.lengths[index]
    on_bone = np.clip(y, 0, length)
    start, end = limb.radii[index : index + 2]
    radius = start + (end - start) * on_bone / length + _BULGE * np.sin(np.pi * on_bone / length)
    return np.hypot(x - center, y - on_bone) / (radius * girth)


def estimate_girth(mask: np.ndarray, texture: PartTexture, part: BodyPart) -> tuple[float, float]:
    """Return the `girth` and `center` of the capsule that fits the visible `mask`; (1, 0) if too little is visible."""
    (x, y), default_widths = texture.coordinates, (compute_capsule_distance(texture, part, 1.0, 0.0) < 1).sum(1)
    widths = mask.sum(1)
    limb, index = LIMB_OF[part]
    rows = (widths > 0.5 * default_widths) & (y[:, 0] > 0.05) & (y[:, 0] < limb.lengths[index])
    if rows.sum() < _MIN_MEASURED_LENGTH * texture.resolution:
        return 1.0, 0.0
    girth = np.median(widths[rows] / default_widths[rows])
    center = np.median((mask * x)[rows].sum(1) / widths[rows])
    return float(np.clip(girth, *_GIRTH_RANGE)), float(np.clip(center, -_MAX_CENTER_OFFSET, _MAX_CENTER_OFFSET))
