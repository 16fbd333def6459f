"""A soft matte of the person at the photo's resolution, and their colors without the background's fringe."""

from typing import NamedTuple

import cv2
import numpy as np

from shature.imageops import geometry
from shature.imageops.filters import apply_gaussian_blur, fill_push_pull
from shature.imageops.resampling import resize_image
from shature.structures.labels import Label

# Lengths are in torso lengths, and at least a few pixels.
_EDGE_WIDTH = 0.012  # how far the true outline may lie from the labels' on either side
_HAIR_EDGE_WIDTH = 0.022
_EDGE_BLUR = 0.005
_BAND_WIDTH = 0.06  # the foreground's colors are continued this far outward, for resampling
_COLOR_RESOLUTION = 96  # pixels per torso length of the local color estimates
_CONTRAST_RANGE = 25, 70  # RGB distances between which color takes over from the labels


class Foreground(NamedTuple):
    color: np.ndarray  # (H, W, 3) uint8; the photo's own pixels where `matte` is 255
    matte: np.ndarray  # (H, W) uint8


def estimate_foreground(pixels: np.ndarray, labels: np.ndarray, torso_length: float) -> Foreground:
    """Solve `pixels` = matte·foreground + (1 − matte)·background near the outline of `labels`."""
    foreground = Foreground(pixels.copy(), cv2.compare(labels, 0, cv2.CMP_GT))
    left, top, width, height = cv2.boundingRect(labels)
    margin = round(3 * _BAND_WIDTH * torso_length) + 2
    box = np.s_[max(top - margin, 0) : top + height + margin, max(left - margin, 0) : left + width + margin]
    color, matte, labels = foreground.color[box], foreground.matte[box], labels[box]
    inside, outside = (cv2.distanceTransform(mask, cv2.DIST_L2, 3) for mask in (matte, ~matte))
    distance = np.clip(inside, 0, 1e4) - np.clip(outside, 0, 1e4)  # pixels, positive inside
    edge_width = max(_EDGE_WIDTH * torso_length, 2)
    band = (distance < 2 * edge_width) & (distance > -max(_BAND_WIDTH * torso_length, 5))
    if not band.any():
        return foreground

    scale = min(_COLOR_RESOLUTION / torso_length, 1)
    size = max(1, round(band.shape[1] * scale)), max(1, round(band.shape[0] * scale))
    small, small_distance = resize_image(color, size), cv2.resize(distance, size)
    rows, columns = np.nonzero(band)
    cells = rows * size[1] // band.shape[0], columns * size[0] // band.shape[1]
    front, back = (
        fill_push_pull(small, sign * small_distance > reach * edge_width)[cells] for sign, reach in ((1, 1), (-1, 1.5))
    )
    observed, difference = color[band].astype(np.float32), front - back
    contrast = np.sqrt((difference**2).sum(1))
    from_color = geometry.linear_step(((observed - back) * difference).sum(1) / (contrast**2 + 1), 0.05, 0.95)
    from_labels = apply_gaussian_blur(distance > 0, max(_EDGE_BLUR * torso_length, 0.8))[band]

    radius = 2 * round(_HAIR_EDGE_WIDTH * torso_length) + 1
    is_hair = cv2.dilate((labels == Label.HAIR).view(np.uint8), np.ones((radius, radius), np.uint8))[band] > 0
    width_here = np.where(is_hair, _HAIR_EDGE_WIDTH / _EDGE_WIDTH, 1) * edge_width
    weight = geometry.linear_step(contrast, *_CONTRAST_RANGE)
    weight *= geometry.linear_step(np.abs(distance[band]) / width_here, 1.6, 0.8)
    alpha = (from_labels + weight * (from_color - from_labels))[:, None]

    # The correction is exact where both color estimates are, and nearly transparent pixels take the estimate.
    unmixed = observed + (1 - alpha) * difference
    color[band] = np.clip(front + geometry.linear_step(alpha, 0.1, 0.6) * (unmixed - front) + 0.5, 0, 255)
    matte[band] = alpha[:, 0] * 255 + 0.5
    return foreground
