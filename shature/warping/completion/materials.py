"""The colors and fabrics of a person's skin and clothes, for parts that have no visible pixels."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from shature.structures.labels import SKIN, Label, select_labels
from shature.warping.completion.pattern import compute_clearance, is_pattern

_DEFAULT_COLORS = {
    Label.FACE: (205, 160, 135),
    Label.HAIR: (55, 42, 35),
    Label.UPPER: (120, 125, 135),
    Label.PANTS: (48, 54, 72),
    Label.SHOES: (42, 38, 38),
}
_FALLBACK_LABELS = {Label.ARMS: Label.FACE, Label.LEGS: Label.ARMS, Label.SKIRT: Label.PANTS}
_MIN_LABEL_AREA, MIN_LEG_AREA = 0.012, 0.06  # squared torso lengths from which a label's color is measured
_SWATCH_RADIUS_RANGE = 0.05, 0.2  # torso lengths


@dataclass(frozen=True, eq=False)
class Materials:
    """A photo and its labels. Colors are (3,) float32 RGB in 0..255."""

    pixels: np.ndarray  # (h, w, 3) uint8
    labels: np.ndarray  # (h, w) uint8
    resolution: float  # pixels per torso length

    def has_label(self, label: Label, min_area: float = _MIN_LABEL_AREA) -> bool:
        """Return whether `label` covers more than `min_area` squared torso lengths."""
        return int(np.count_nonzero(self.labels == label)) > min_area * self.resolution**2

    def estimate_color(self, label: Label) -> np.ndarray:
        """Return the median color of `label`; if it is absent, that of a related label, or a default."""
        if self.has_label(label):
            return _compute_median_color(self.pixels[self.labels == label], is_skin=label in SKIN)
        if label in _FALLBACK_LABELS:
            return self.estimate_color(_FALLBACK_LABELS[label])
        return np.array(_DEFAULT_COLORS[label], np.float32)

    @cached_property
    def lower_garment(self) -> Label:
        """SKIRT or PANTS, whichever covers more."""
        skirt_area, pants_area = (np.count_nonzero(self.labels == label) for label in (Label.SKIRT, Label.PANTS))
        return Label.SKIRT if skirt_area > pants_area else Label.PANTS

    @cached_property
    def leg_color(self) -> np.ndarray:
        return self.estimate_color(Label.LEGS) if self.has_label(Label.LEGS, MIN_LEG_AREA) else self.skin_color

    @cached_property
    def skin_color(self) -> np.ndarray:
        """The color of face and arms. Legs are only a fallback, because they may be in tights."""
        skin = select_labels(self.labels, (Label.FACE, Label.ARMS))
        if skin.sum() > 20:
            return _compute_median_color(self.pixels[skin], is_skin=True)
        return self.estimate_color(Label.LEGS if self.has_label(Label.LEGS) else Label.FACE)

    def tile_fabric(self, label: Label, size: tuple[int, int]) -> np.ndarray:
        """Return (h, w, 3) float32 of `size`: the largest square of `label`, tiled by reflection.

        Skin, shoes and a label without a large enough square give a uniform color.
        """
        uniform = np.full((size[1], size[0], 3), self.estimate_color(label), np.float32)
        if label in (*SKIN, Label.SHOES):
            return uniform
        clearance = compute_clearance(self.labels == label)
        y, x = np.unravel_index(clearance.argmax(), clearance.shape)
        radius = int(min(clearance[y, x] - 2, _SWATCH_RADIUS_RANGE[1] * self.resolution))
        if radius < _SWATCH_RADIUS_RANGE[0] * self.resolution:
            return uniform
        swatch = self.pixels[y - radius : y + radius, x - radius : x + radius].astype(np.float32)
        detail = (swatch - cv2.blur(swatch, (11, 11))).reshape(-1, 3)
        sigma = radius / 2 if is_pattern(0.6 * float(np.median(np.abs(detail))), detail) else 0.8
        swatch += uniform[0, 0] - cv2.GaussianBlur(swatch, (0, 0), sigma)  # high-pass: folds and shadows would repeat
        return cv2.copyMakeBorder(swatch, 0, size[1], 0, size[0], cv2.BORDER_REFLECT)[: size[1], : size[0]]


def _compute_median_color(colors: np.ndarray, *, is_skin: bool) -> np.ndarray:
    """Return the median of (N, 3) `colors`. For skin, the darkest 30% are excluded: eyes, beards and shadows."""
    colors = colors[:: max(1, len(colors) // 500)].astype(np.float32)
    if is_skin:
        brightness = colors.sum(1)
        colors = colors[brightness >= np.percentile(brightness, 30)]
    return np.median(colors, 0)
