"""Input and inference of the face network, which repaints the face of a turned head."""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np
import torch

from shature.imageops import geometry
from shature.imageops.filters import apply_gaussian_blur, compute_local_mean
from shature.imageops.geometry import linear_step
from shature.io.files import PathLike
from shature.io.weights import load_weights
from shature.models.face import FaceNetwork
from shature.resources import CHECKPOINTS
from shature.structures.labels import Label
from shature.warping.completion.part_texture import PartTexture
from shature.warping.view_synthesis import head_proxy
from shature.warping.view_synthesis.head import TurnedHead
from shature.warping.view_synthesis.head_proxy import ProxyPose, ProxyView

FACE_FILE = CHECKPOINTS / "face.safetensors"
SIDE = 96  # pixels of a crop
CROP_TO_PROXY = geometry.make_scaling(0.54 / SIDE, (-0.25, -0.25))  # for a proxy that faces right
_BLACK_LEVEL = 24  # gray levels added to a color and to the skin's before their division
_MAX_RATIO = 3
_MISSING_VIEW = 7  # steps of the proxy's yaw
_DETAIL_GAIN = 0.35  # restores the contrast of eyes and lips, which a regression lowers
_YAW_RANGE = np.radians([125, 95])  # between which the face comes into view. No training photo is from behind.


class FaceCrop(NamedTuple):
    """(SIDE, SIDE) float32 maps of a head that faces right, as `FaceNetwork` reads them."""

    color: np.ndarray  # 3 channels, from `to_relative_color`
    alpha: np.ndarray
    geometry: np.ndarray  # GEOMETRY_CHANNELS channels
    mask: np.ndarray  # 0..1: the face and the ear where hair does not cover them, with a margin beyond the outline


def to_relative_color(pixels: np.ndarray, skin_color: np.ndarray) -> np.ndarray:
    """Return (h, w, 3) float32: `pixels` in multiples of the (3,) `skin_color`."""
    return np.minimum((pixels.astype(np.float32) + _BLACK_LEVEL) / (skin_color + _BLACK_LEVEL), _MAX_RATIO, dtype="f")


def snap_view(pose: ProxyPose) -> ProxyPose:
    """Return `pose` at a view that the network knows. No portrait lies between a three-quarter view and a profile."""
    return replace(pose, view=pose.view + int(np.sign(pose.view))) if abs(pose.view) == _MISSING_VIEW else pose


def get_crop_to_frame(pose: ProxyPose) -> np.ndarray:
    """Return the affine map from a crop's pixels to the frame of a head at `pose`."""
    to_frame = geometry.make_scaling(pose.scale, pose.offset) * (-1 if pose.view < 0 else 1, 1, 1)
    return geometry.compose_affine(to_frame, CROP_TO_PROXY)


@cache
def sample_crop_proxy(view_index: int) -> tuple[ProxyView, np.ndarray]:
    """Return the proxy on a crop's pixels, and the mask in 0..1 of its face with a margin. Neither may be modified."""
    x, y = (axis * CROP_TO_PROXY[0, 0] + CROP_TO_PROXY[0, 2] for axis in geometry.make_grid((SIDE, SIDE)))
    view = head_proxy.sample_proxy(ProxyPose(view_index, 1, (0, 0)), x, y)
    _, y, z = cv2.split(view.points)
    face = (view.alpha > 0.5) & (y + 0.55 * z < 0.125) & (y > -0.16) & (z < 0.04)
    margin = (cv2.dilate(face.view(np.uint8), None, iterations=7) > 0) & (view.alpha <= 0.5)
    return view, linear_step(apply_gaussian_blur(face | margin, 2.5), 0.2, 0.9)


def encode_face(head: TurnedHead) -> FaceCrop:
    to_texture = geometry.compose_affine(geometry.invert_affine(head.texture.to_frame), get_crop_to_frame(head.pose))
    color, alpha, photo_weight, scalp = (
        geometry.warp_affine(array.astype(np.float32), to_texture, (SIDE, SIDE), border_value=None)
        for array in (head.texture.color[..., :3], head.texture.alpha, head.photo_weight, head.hair_weight)
    )
    view, mask = sample_crop_proxy(abs(head.pose.view))
    maps = np.dstack([photo_weight, scalp, 4 * view.points * view.alpha[..., None], view.facing * view.alpha])
    mask = mask * (1 - apply_gaussian_blur(scalp * alpha, 1.5))
    return FaceCrop(to_relative_color(color, head.skin_color), alpha, maps.astype(np.float32), mask)


@cache
def load_face_network(path: PathLike = FACE_FILE) -> FaceNetwork:
    weights, header = load_weights(path, "face")
    network = FaceNetwork(**header.config)
    network.load_state_dict(weights)
    return network.eval()


@torch.inference_mode()
def repaint_face(head: TurnedHead, network: FaceNetwork) -> PartTexture:
    """Return the texture of `head` with the face and its outline drawn by `network`."""
    texture, strength = head.texture, float(linear_step(np.abs(head.pose.yaw), *_YAW_RANGE))
    if not strength:
        return texture.crop_to_alpha()
    crop = encode_face(head)
    color, logits = network(*(torch.from_numpy(np.atleast_3d(array)).permute(2, 0, 1)[None] for array in crop[:3]))
    to_crop = geometry.compose_affine(geometry.invert_affine(get_crop_to_frame(head.pose)), texture.to_frame)
    ratio, alpha = (
        geometry.warp_affine(maps[0].permute(1, 2, 0).numpy(), to_crop, texture.size, border_value=None)
        for maps in (color, logits.sigmoid())
    )
    ratio += _DETAIL_GAIN * (ratio - compute_local_mean(ratio, alpha > 0.5, 4))
    mask = strength * geometry.warp_affine(crop.mask, to_crop, texture.size)
    old_coverage, new_coverage = (1 - mask) * texture.alpha, mask * linear_step(alpha, 0.2, 0.8)
    pixels = np.clip(ratio * (head.skin_color + _BLACK_LEVEL) - _BLACK_LEVEL, 0, 255).astype(np.uint8)
    rgba, source_uv = texture.color.copy(), texture.source_uv.copy()
    rgba[..., :3] = cv2.blendLinear(pixels, rgba[..., :3].copy(), new_coverage + mask * 1e-2, old_coverage + 1e-3)
    source_uv[..., 2] *= mask < 0.05
    labels = np.where((mask > 0.5) & (texture.alpha < 0.5), np.uint8(Label.FACE), texture.labels)
    return replace(
        texture, color=rgba, source_uv=source_uv, alpha=old_coverage + new_coverage, labels=labels
    ).crop_to_alpha()
