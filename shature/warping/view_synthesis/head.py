"""A head at another yaw: the photo is projected onto the head proxy, which is then rotated."""

from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from shature.imageops import geometry
from shature.imageops.filters import apply_gaussian_blur, fill_push_pull
from shature.imageops.geometry import linear_step
from shature.imageops.morphology import erode_mask
from shature.structures.labels import Label
from shature.warping.completion.materials import Materials
from shature.warping.completion.part_texture import OBSERVED, PLAUSIBLE, PartTexture, resample_texture
from shature.warping.view_synthesis import head_proxy
from shature.warping.view_synthesis.hair import turn_hair
from shature.warping.view_synthesis.head_proxy import ProxyPose, ProxyView

_RESOLUTION = 176  # pixels per torso length
_SLIDE_GAIN = 0.085  # torso lengths per radian, at the center of the face
_SHADOW_EXPONENTS = np.array([1.05, 1.3, 1.45], np.float32)  # for R, G and B: shadows on skin are reddish
_OCCLUSION_RANGE = 0.045, 0.02  # torso lengths behind the proxy's surface, between which a point becomes visible
_QUALITY_RANGE = 0.2, 0.42  # cosines of the viewing angle between which the photo takes over from the proxy
_MIRROR_QUALITY = 0.8  # relative to the photo's own side
_MAX_SKIN_DEVIATION = 45  # gray levels from the median; excludes eyes, lips and glasses


class TurnedHead(NamedTuple):
    """Maps cover `texture`, and are in 0..1."""

    texture: PartTexture
    pose: ProxyPose
    skin_color: np.ndarray  # (3,)
    photo_weight: np.ndarray  # how far a pixel is the photo's and not the proxy's
    hair_weight: np.ndarray  # how far it is synthesized hair


def slide_face(texture: PartTexture, angle: float) -> PartTexture:
    """Return `texture` with the face shifted within its outline, as for a turn by `angle` radians, up to about 30°."""
    x, y = texture.coordinates
    depth = np.maximum(1 - (x / 0.24) ** 2, 0) ** 2 * np.maximum(1 - ((y - 0.04) / 0.3) ** 2, 0)
    return resample_texture(texture, x - _SLIDE_GAIN * angle * depth, y, texture.to_frame)


def turn_head(texture: PartTexture, materials: Materials, source_pose: ProxyPose, pose: ProxyPose) -> TurnedHead:
    """Return the head of `texture`, which was photographed at `source_pose`, as seen at `pose`.

    What neither the photo nor its mirror image shows is the proxy, in the person's colors.
    """
    view = _render_proxy(texture, pose)
    hair = turn_hair(texture, materials, source_pose, view)
    photo, weight = _project_photo(texture, source_pose, view)
    x, y, z = cv2.split(view.points)
    above_jaw = linear_step(y, 0.2, 0.12)

    scalp = view.scalp
    if hair.is_long:  # it covers the proxy's ears and nape
        covered = linear_step(z, -0.07, -0.04) * linear_step(y, hair.end_y, hair.end_y - 0.04)
        scalp = np.maximum(scalp, covered * np.maximum(above_jaw, linear_step(z, -0.02, 0.02)) * hair.texture.alpha)
    neck = linear_step(np.hypot(x, np.maximum(z, 0)), 0.135, 0.115) * linear_step(y + 0.4 * z, 0.27, 0.21)
    proxy_alpha = view.alpha * np.where(y > 0.15, neck, np.where(y < -0.08, 1 - view.scalp, 1))

    # The photo is used where it agrees with the proxy on what is hair, except that bangs may cover the face.
    is_hair = photo.labels == Label.HAIR
    weight *= np.where(is_hair, above_jaw if hair.is_long else y < 0, 1 - scalp * (z > -0.12))
    if abs(source_pose.yaw) > max(abs(pose.yaw), 1.2):  # eyes and mouth are too foreshortened in a profile
        weight *= np.maximum(linear_step(z, -0.13, -0.07), is_hair * (y < -0.1))
    coverage = np.maximum(proxy_alpha, hair.texture.alpha * view.alpha)
    weight = np.minimum(weight, apply_gaussian_blur(weight, 1.2)) * coverage

    pixels = photo.color[..., :3]
    skin_color = _interpolate_skin_color(pixels, (weight > 0.6) & ~is_hair & (scalp < 0.2), materials.skin_color)
    skin = view.shading ** np.where(view.shading < 1, _SHADOW_EXPONENTS, np.float32(0.6)) * skin_color
    skin_weight = (1 - scalp) * (proxy_alpha + 1e-6) / (proxy_alpha + hair.texture.alpha * (1 - proxy_alpha) + 1e-6)
    color = _blend_colors(_blend_colors(hair.texture.color[..., :3], skin, skin_weight), pixels, weight)
    confidence = np.where(weight > 0.5, (OBSERVED + PLAUSIBLE) // 2, PLAUSIBLE)
    source_uv = photo.source_uv.copy()
    source_uv[..., 2] *= linear_step(weight, 0.8, 1)
    labels = np.where(np.where(weight > 0.5, ~is_hair, skin_weight > 0.5), Label.FACE, Label.HAIR).astype(np.uint8)
    alpha = np.maximum(proxy_alpha, hair.texture.alpha).astype(np.float32)
    alpha = cv2.morphologyEx(alpha, cv2.MORPH_CLOSE, np.ones((5, 5)))
    rgba = np.dstack([color.clip(0, 255), confidence]).astype(np.uint8)
    turned = PartTexture(rgba, source_uv, alpha, labels, view.to_frame)
    return TurnedHead(turned, pose, materials.skin_color, weight, 1 - skin_weight)


def _blend_colors(under: np.ndarray, over: np.ndarray, weight: np.ndarray) -> np.ndarray:
    return under * (1 - weight[..., None]) + over * weight[..., None]


def _render_proxy(texture: PartTexture, pose: ProxyPose) -> ProxyView:
    """Return the proxy at `pose`, on a grid that is large enough for the hair of `texture`."""
    x, y = texture.coordinates
    half_width, top, bottom = max(np.abs(x).max(), 0.3) + 0.12, min(y.min(), -0.36), max(y.max(), 0.36)
    columns, rows = geometry.make_grid((round(2 * half_width * _RESOLUTION), round((bottom - top) * _RESOLUTION)))
    return head_proxy.sample_proxy(pose, columns / _RESOLUTION - half_width, rows / _RESOLUTION + top)


def _project_photo(texture: PartTexture, source_pose: ProxyPose, view: ProxyView) -> tuple[PartTexture, np.ndarray]:
    """Return `texture` sampled at each point of `view` or at its mirror point, and an (h, w) weight in 0..1."""
    is_observed = erode_mask(texture.alpha > 0.6, 1) & (texture.color[..., 3] > PLAUSIBLE)
    observed = replace(texture, alpha=apply_gaussian_blur(is_observed, 0.7))
    candidates = []
    for sign, max_quality in ((1, 1.0), (-1, _MIRROR_QUALITY)):
        x, y, depth = cv2.split(head_proxy.project_points(source_pose, view.points * (sign, 1, 1)))
        surface = head_proxy.sample_proxy(source_pose, x, y)
        surface_depth = head_proxy.project_points(source_pose, surface.points)[..., 2]
        visibility = linear_step(depth - surface_depth, *_OCCLUSION_RANGE)
        samples = resample_texture(observed, x, y, view.to_frame)
        candidates.append((samples, max_quality * surface.facing * visibility * linear_step(samples.alpha, 0.5, 1)))
    (direct, direct_quality), (mirrored, mirrored_quality) = candidates
    blend = linear_step(cv2.GaussianBlur(mirrored_quality - direct_quality, (0, 0), 2), 0, 0.1)
    blend = np.where(direct_quality < 0.05, 1, np.where(mirrored_quality < 0.05, 0, blend)).astype(np.float32)
    source_uv = np.where(blend[..., None] > 0.5, mirrored.source_uv, direct.source_uv)
    source_uv[..., 2] *= erode_mask(blend == 0, 1) | erode_mask(blend == 1, 1)
    color = cv2.blendLinear(direct.color, mirrored.color, 1 - blend, blend)
    quality = cv2.GaussianBlur(direct_quality + blend * (mirrored_quality - direct_quality), (0, 0), 1)
    labels = np.where(blend > 0.5, mirrored.labels, direct.labels)
    weight = linear_step(quality, *_QUALITY_RANGE) * linear_step(view.alpha, 0, 0.05)
    return PartTexture(color, source_uv, direct.alpha, labels, view.to_frame), weight


def _interpolate_skin_color(pixels: np.ndarray, known: np.ndarray, default: np.ndarray) -> np.ndarray:
    """Return the color of the skin in the mask `known`, fading with distance to the (3,) color `default`."""
    if known.sum() < 30:
        return default
    inliers = known & (np.abs(pixels - np.median(pixels[known], 0)).max(2) < _MAX_SKIN_DEVIATION)
    weight = np.minimum(1.5 * apply_gaussian_blur(known, 8), 0.8)[..., None]
    local_color = cv2.GaussianBlur(fill_push_pull(pixels, inliers if inliers.any() else known), (0, 0), 3)
    return default + weight * (local_color - default)
