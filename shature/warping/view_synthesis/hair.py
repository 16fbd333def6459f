"""The hair of a turned head: the photo's outline, fitted to the turned skull, with the face replaced by hair.

Coordinates are torso lengths in the head's frame.
"""

from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from shature.imageops.filters import apply_gaussian_blur, fill_push_pull
from shature.imageops.geometry import linear_step
from shature.imageops.morphology import dilate_mask, erode_mask, fill_row_spans
from shature.structures.labels import Label
from shature.warping.completion.materials import Materials
from shature.warping.completion.part_texture import PartTexture, resample_texture
from shature.warping.view_synthesis.head_proxy import ProxyPose, ProxyView

# In a profile: y from the crown down, and how far in front of the ears the hair extends there.
_HAIRLINE = (-0.36, -0.25, -0.14, -0.06, 0.05, 0.4), (0.12, 0.2, 0.19, 0.06, 0.03, -0.07)
_MIN_ROW_WIDTH = 0.045  # hair ends at the first narrower row below the ears
_LONG_HAIR_Y, _NAPE_LENGTH = 0.12, 0.09  # hair is long if it ends below the first; from behind, below their sum
_MIN_CORE_AREA = 0.04  # squared torso lengths of hair away from its edges, to interpolate its color


class Hair(NamedTuple):
    texture: PartTexture
    end_y: float
    is_long: bool  # whether it covers the ears


def turn_hair(head: PartTexture, materials: Materials, source_pose: ProxyPose, view: ProxyView) -> Hair:
    """Return the hair of `head`, which was photographed at `source_pose`, on the pixels of `view`."""
    pose, (x, y) = view.pose, view.coordinates
    (old_center, old_half_width), (center, half_width) = (_compute_row_extents(p, y) for p in (source_pose, pose))
    sign = -1 if abs(np.sin((pose.yaw - source_pose.yaw) / 2)) > 0.8 or source_pose.view * pose.view < 0 else 1
    dx, dy = x - center, y - pose.offset[1]
    source_x = old_center + sign * dx * old_half_width / half_width
    texture = resample_texture(head, source_x, dy + source_pose.offset[1], view.to_frame)
    opaque = texture.alpha > 0.5
    visible = opaque & (texture.labels == Label.HAIR)
    narrow_rows = y[(visible.sum(1) < _MIN_ROW_WIDTH * texture.resolution) & (y[:, 0] > 0)]
    end_y = float(narrow_rows.min() if narrow_rows.size else y.max())
    is_long = end_y > _LONG_HAIR_Y + _NAPE_LENGTH * max(-np.cos(source_pose.yaw), 0)

    shape = opaque & (dy < -0.08)
    if is_long:  # it spans the back even if it hangs on only one side
        on_back = (dx / half_width) ** 2 + (np.maximum(y, 0) / end_y) ** 4 < 1
        shape |= visible | (fill_row_spans(visible) | on_back) & (dy > -0.1)
        if np.cos(source_pose.yaw) < 0 < np.cos(pose.yaw):  # from a back view to a front view, it surrounds the face
            shape |= (dx / (half_width + 0.045)) ** 2 + (dy / np.where(dy < 0, 0.27, end_y + 0.1)) ** 2 < 1
        shading = _make_strand_shading(dx, dy)
    else:
        shape |= visible & (dy < 0) | (view.scalp * view.alpha > 0.5) & (dy > -0.1)
        strength = np.clip(visible.sum() / texture.resolution**2 / 0.035, 0.35, 1)
        shading = 1 + strength * (view.shading.mean(2) - 1) * view.scalp
    sin = np.sin(pose.yaw)
    hairline = pose.scale * np.interp(dy, *_HAIRLINE) + np.interp(abs(sin), (0.3, 0.95), (0.45, 0))
    shape &= (x - pose.offset[0]) * np.sign(sin) < hairline
    if np.cos(pose.yaw) > 0.3:  # the body hides the middle
        shape &= (dy < 0.15) | (np.abs(dx) > 0.09 + 0.1 * np.maximum(dy - 0.28, 0))
    color, alpha = _fill_hair(texture, visible, shading, materials), apply_gaussian_blur(shape, 2)
    return Hair(replace(texture, color=color, alpha=linear_step(alpha, 0.38, 0.62)), end_y, is_long)


def _compute_row_extents(pose: ProxyPose, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the hair's center and half-width at each `y`. A skull is deeper than wide, and hair hangs behind it."""
    sin, below_skull = np.sin(pose.yaw), linear_step(y, 0.05, 0.4)
    half_width = pose.scale * np.hypot(0.15, 0.11 * sin) * (1 - 0.5 * below_skull * sin**2)
    return pose.offset[0] - 0.13 * below_skull * sin, half_width


def _fill_hair(texture: PartTexture, visible: np.ndarray, shading: np.ndarray, materials: Materials) -> np.ndarray:
    """Return `texture.color` with synthesized hair everywhere but in the interior of the mask `visible`."""
    pixels, non_hair, resolution = texture.color[..., :3], (texture.alpha > 0.5) & ~visible, texture.resolution
    core = erode_mask(visible, 0.015 * resolution) & ~dilate_mask(non_hair, 0.025 * resolution)
    if core.sum() > _MIN_CORE_AREA * resolution**2:
        # Hair beside the face is shadowed or tinted by it, so the local color is averaged with the median.
        base = (cv2.GaussianBlur(fill_push_pull(pixels, core), (0, 0), 2) + np.median(pixels[core], 0)) / 2
    elif visible.sum() > 20:  # short hair is mostly edge pixels, which skin and background lighten
        base = np.percentile(pixels[visible], 10, axis=0)
    else:
        base = materials.estimate_color(Label.HAIR)
    weight, color = linear_step(apply_gaussian_blur(core, 2), 0.4, 0.9)[..., None], texture.color.copy()
    color[..., :3] = np.clip(weight * pixels + (1 - weight) * ((base + 12) * shading[..., None] - 12), 0, 255)
    return color


def _make_strand_shading(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return an (h, w) gain of about 1: a specular band, and wavy strands that start at the crown."""
    strand = x / np.sqrt(np.clip((y + 0.3) / 0.35, 0.05, 1)) + 0.01 * np.sin(9 * y + 30 * x)
    points = np.dstack(np.broadcast_arrays(strand, y))
    noise = np.random.default_rng(0).standard_normal((32, 256), np.float32)
    coarse, fine = (
        cv2.remap(noise, (points * frequencies + (128, 8)).astype(np.float32), None, cv2.INTER_LINEAR)
        for frequencies in ((30, 3), (85, 7))
    )
    return (0.92 + 0.22 * np.exp(-(((y + 0.1) / 0.09) ** 2) - (x / 0.13) ** 2)) * (1 + 0.13 * coarse + 0.14 * fine)
