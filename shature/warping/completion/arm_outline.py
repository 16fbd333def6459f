"""The outline of an arm that has left the torso.

The photo's outline is partly a segmentation boundary against the torso: ragged, too narrow, and off the bones. Each row
of the texture is stretched to a smooth outline that is centered on the bones, so that the elbow and the wrist align.
Coordinates are torso lengths in a part's frame. A position is 0 at the shoulder, 1 at the elbow and 2 at the wrist.
"""

from dataclasses import replace

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from shature.imageops import geometry
from shature.structures.labels import Label
from shature.structures.rig import ARM_LIMBS
from shature.warping.completion.part_texture import PartTexture, resample_texture

_LENGTHS = ARM_LIMBS[0].lengths[:2]
_HALF_EXTENT = 0.26  # of the grid, beside the bone and beyond its ends
_MEDIAN_RADIUS, _SMOOTHING_SIGMA = 0.12, 0.03
_EDGE_INSET = 0.01  # pixels this near the photo's outline are mixed with what adjoins it
_MIN_ROW_FRACTION = 0.6  # of a row that must be sleeve above the hem, or skin below it
_PROFILE = (0, 0.4, 0.95, 1.25, 1.9, 2), (0.106, 0.098, 0.076, 0.079, 0.052, 0.05)  # positions, and a bare half-width
_GIRTH_RANGE = 0.92, 1.6  # multiples of that profile
_SLEEVE_EASE_RANGE = 0.012, 0.04  # added to it
_MAX_CUFF_RADIUS, _SLEEVE_TAPER = 0.072, 0.06  # the limit of a sleeve's half-width, and its growth per position
_WRIST_BLEND = 1.5, 1.95  # positions between which a bare forearm's girth returns to 1
_SHOULDER_BLEND = -0.02, 0.25  # above which the photo's outline stays, since it continues the torso's


def reshape_arm(
    upper_arm: PartTexture, forearm: PartTexture, weights: tuple[float, float], keeps_wrist: bool
) -> tuple[PartTexture, PartTexture]:
    """Return both textures, morphed by their `weights` in 0..1 to the smooth outline with a round elbow.

    With `keeps_wrist`, the wrist keeps its outline, so that it still meets the photo's hand.
    """
    step = 1 / upper_arm.resolution
    x = np.arange(-round(_HALF_EXTENT / step), round(_HALF_EXTENT / step) + 1)[None] * step
    rows = [np.arange(0, length, step) for length in _LENGTHS]
    positions = np.concatenate([index + y / _LENGTHS[index] for index, y in enumerate(rows)])
    parts = [
        resample_texture(texture, x, y[:, None], texture.to_frame)
        for texture, y in zip((upper_arm, forearm), rows, strict=True)
    ]
    opaque, cloth = (
        np.vstack([part.alpha > 0.5 for part in parts]),
        np.vstack([part.labels == Label.UPPER for part in parts]),
    )
    scores = np.r_[0, np.cumsum((opaque & cloth).sum(1) - (opaque & ~cloth).sum(1))]
    clothed = np.arange(len(positions)) < scores.argmax()
    segments = np.split(np.arange(len(positions)), sorted({len(rows[0]), int(scores.argmax())} - {0, len(positions)}))
    spans = np.hstack([_measure_spans(opaque[each], cloth[each] == clothed[each, None], x) for each in segments])
    half_widths = _fit_half_widths(positions, spans[2], clothed, step)

    def reshape_part(index: int, texture: PartTexture) -> PartTexture:
        length, weight = _LENGTHS[index], weights[index]
        y = np.arange(-_HALF_EXTENT, length + _HALF_EXTENT, step)[:, None]
        reflected = np.abs(y) if index else length - np.abs(length - y)  # the end at the elbow is the part's own pixels
        drop, center, half_width = (
            np.interp(reflected, rows[index], np.split(row, [len(rows[0])])[index]) for row in spans
        )
        target = np.interp(index + y.clip(0, length) / length, positions, half_widths)
        row_weight = weight * (
            1 - keeps_wrist * geometry.linear_step(y, 0.5 * length, length)
            if index
            else geometry.linear_step(y, *_SHOULDER_BLEND)
        )
        texture = resample_texture(
            texture,
            x + row_weight * (center + (x / target).clip(-1, 1) * half_width - x),
            y + row_weight * (reflected + drop - y),
            geometry.make_scaling(step, (x[0, 0], y[0, 0])),
        )
        original = texture.alpha * (y.clip(-0.12, length + 0.12) == y)  # farther out, it is a reflection
        outline = np.clip((target - np.hypot(x, y - y.clip(0, length))) / (1.5 * step) + 0.5, 0, 1)
        if index:  # it fades in over the upper arm, and a cuff is slightly convex
            outline *= geometry.linear_step(y, -0.06, 0.02) * geometry.linear_step(length - y - 3 * x**2, -0.035, -0.02)
        else:
            outline = texture.alpha + (outline - texture.alpha) * geometry.linear_step(y, -0.06, 0.06)
        alpha = original + (row_weight if index else weight) * (outline - original)
        return replace(texture, alpha=alpha.astype(np.float32)).crop_to_alpha()

    return reshape_part(0, upper_arm), reshape_part(1, forearm)


def _measure_spans(opaque: np.ndarray, matches: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Return (3, h) for the rows of one material: the offset to the row to sample, and its center and half-width.

    The spans cover the (h, w) mask `opaque` without protrusions, and without what `matches` another material.
    """
    step, indices = x[0, 1] - x[0, 0], np.arange(len(opaque))
    valid = np.flatnonzero((opaque & matches).sum(1) > _MIN_ROW_FRACTION * opaque.sum(1))
    if not valid.size:
        return np.tile([[0], [0], [_PROFILE[1][-1]]], len(opaque))
    source_rows, radius = np.linspace(valid[0], valid[-1], len(opaque)), round(_MEDIAN_RADIUS / step)
    edges = []
    for sign in (-1, 1):
        edge = np.interp(source_rows, valid, np.where(opaque & matches, sign * x, -1).max(1)[valid])
        median = np.median(sliding_window_view(np.pad(edge, radius, "reflect"), 2 * radius + 1), 1)
        edges.append(_smooth(np.minimum(edge, median), _SMOOTHING_SIGMA / step))
    half_widths = np.maximum((edges[0] + edges[1]) / 2 - _EDGE_INSET, _EDGE_INSET)
    return np.array([(source_rows - indices) * step, (edges[1] - edges[0]) / 2, half_widths])


def _fit_half_widths(positions: np.ndarray, measured: np.ndarray, clothed: np.ndarray, step: float) -> np.ndarray:
    """Return the half-widths at `positions`: the profile for skin, and `measured` within limits for a sleeve."""
    profile, measured = np.interp(positions, *_PROFILE), measured + _EDGE_INSET

    def estimate_girth(mask: np.ndarray) -> float:
        return float(np.clip(np.percentile((measured / profile)[mask], 60), *_GIRTH_RANGE)) if mask.any() else 1.0

    girth = estimate_girth(~clothed)
    skin = profile * (girth + (1 - girth) * geometry.linear_step(positions, *_WRIST_BLEND))
    minimum = np.maximum(skin + _SLEEVE_EASE_RANGE[0], 0.9 * profile * estimate_girth(clothed))
    sleeve = _smooth(np.clip(measured, minimum, minimum + np.ptp(_SLEEVE_EASE_RANGE)), _SMOOTHING_SIGMA / step)
    sleeve = np.minimum(sleeve, _MAX_CUFF_RADIUS + _SLEEVE_TAPER * (2 - positions))
    return _smooth(np.where(clothed, sleeve, skin), 0.7)


def _smooth(values: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(values[None], (0, 0), sigma, borderType=cv2.BORDER_REPLICATE)[0]
