"""One person's hair around another's face, merged into one texture so that the head still turns as a whole."""

from dataclasses import replace

import cv2
import numpy as np

from shature.imageops import geometry
from shature.imageops.filters import apply_gaussian_blur, fill_push_pull
from shature.imageops.morphology import erode_mask
from shature.imageops.texture import Texture
from shature.structures.labels import Label
from shature.structures.pose import J
from shature.structures.rig import BodyPart, Rig
from shature.warping.completion.part_texture import OBSERVED, PLAUSIBLE, PartTexture, resample_texture
from shature.warping.view_synthesis.layers import Layer

# In torso lengths.
_LEFT, _TOP, _WIDTH, _HEIGHT = -0.7, -0.7, 1.4, 2.1  # of the merged texture in the head's frame
_FEATHER = 0.008
_BROW_HEIGHT = 0.045  # above the eyes


def merge_hair(head: Layer, reference: Layer) -> Layer:
    """Return `head` with the hair of `reference` in place of its own."""
    model, resolution = head.model, max(round(head.model.rig.torso_length), 96)
    to_frame = geometry.make_scaling(1 / resolution, (_LEFT, _TOP))
    columns, rows = geometry.make_grid((round(_WIDTH * resolution), round(_HEIGHT * resolution)))
    x, y, sigma = columns / resolution + _LEFT, rows / resolution + _TOP, _FEATHER * resolution

    view, scale = reference.synthesize_view(model.rig), reference.scale / head.scale
    assert view.texture is not None
    eyes = _locate_eyes(model.rig)
    reference_x, reference_y = (
        x / scale * (-1 if view.is_mirrored else 1),
        (y - eyes[1]) / scale + _locate_eyes(reference.model.rig)[1],
    )
    own, new = (
        _sample_layer(layer, resample_texture(texture, *point, to_frame), resolution)
        for layer, texture, point in (
            (head, head.texture, (x, y)),
            (reference, view.texture, (reference_x, reference_y)),
        )
    )
    own_skin, new_skin = ((each.labels == Label.FACE) & (each.alpha > 0.5) for each in (own, new))
    new_hair = (new.labels == Label.HAIR) & (new.alpha > 0.5)

    if own_skin.any() and new_skin.any():
        gain = np.percentile(own.color[own_skin], 60, 0) / (np.percentile(new.color[new_skin], 60, 0) + 1)
        new = replace(new, color=new.color * (1 + apply_gaussian_blur(new_skin, sigma / 2)[..., None] * (gain - 1)))

    # The forehead and the hairline are the reference's. Below the brows, this face lies in front of the hair.
    below_brows = geometry.linear_step(y - eyes[1], -_BROW_HEIGHT - 0.04, -_BROW_HEIGHT)
    features = geometry.linear_step(np.abs(x - eyes[0]), 0.13, 0.09) * below_brows * (y < 0.25)
    own_hair = apply_gaussian_blur((own.labels == Label.HAIR) & (own.alpha > 0.1), sigma)
    face = apply_gaussian_blur(own_skin, sigma / 2) * np.clip(1 - 2 * own_hair, 0, 1) * below_brows
    face *= 1 - apply_gaussian_blur(new_hair, sigma) * (1 - features)

    # The reference's face is erased, or its jaw and ears would show around a narrower one.
    erased = apply_gaussian_blur(new_skin, sigma).clip(0, 0.5) * 2 * geometry.linear_step(y - eyes[1], -0.08, -0.05)
    known = erode_mask(own_skin, sigma) | erode_mask(new_hair, sigma) | new_skin & (erased == 0)
    both = np.where((own_skin & ~new_hair)[..., None], own.color, new.color)
    fill = fill_push_pull(both[..., :3].clip(0, 255).astype(np.uint8), known)
    enclosed = np.maximum.accumulate(new_hair, 1) & np.maximum.accumulate(new_hair[:, ::-1], 1)[:, ::-1]
    behind = new.alpha * np.maximum(1 - erased, apply_gaussian_blur(enclosed & (y < 0.25) | own_skin, sigma))
    color = new.color[..., :3] + erased[..., None] * (fill - new.color[..., :3])
    alpha = face + behind * (1 - face)
    color += (face / (alpha + 1e-6))[..., None] * (own.color[..., :3] - color)

    pixels = color.clip(0, 255).astype(np.uint8)
    confidence = np.where((face > 0.9) | (face < 0.1) & (erased < 0.1), OBSERVED, PLAUSIBLE).astype(np.uint8)
    labels = np.where((face > 0.5) | (new.labels == Label.FACE), Label.FACE, Label.HAIR).astype(np.uint8)
    source_uv = np.dstack(np.broadcast_arrays(columns, rows, np.float32(1)))
    texture = PartTexture(np.dstack([pixels, confidence]), source_uv, alpha.astype(np.float32), labels, to_frame)
    # The photo's matte has the outline of the old hair.
    regions = replace(model.regions, distance=np.full_like(model.regions.distance, -1e4))
    uncut = replace(model, matte=Texture(np.full_like(model.matte.pixels, 255)), regions=regions)
    return Layer(BodyPart.HEAD, texture.crop_to_alpha(), uncut, Texture(pixels), head.scale)


def _locate_eyes(rig: Rig) -> np.ndarray:
    """Return the (2,) midpoint of the eyes in the head's frame."""
    eyes = rig.pose.points[[J.R_EYE, J.L_EYE]].mean(0)
    return geometry.transform_points(geometry.invert_affine(rig.frames[BodyPart.HEAD]), eyes)


def _sample_layer(layer: Layer, texture: PartTexture, resolution: int) -> PartTexture:
    """Return `texture`, a resampled one of `layer`, with the detail and the matte of the photo."""
    x, y, weight = cv2.split(texture.source_uv)
    scale, weight = resolution / layer.model.rig.torso_length, np.maximum(weight, 0)
    sharp = cv2.blendLinear(layer.image.sample(x, y, scale), texture.color[..., :3].copy(), weight, 1 - weight)
    matte = 1 - weight * (1 - layer.model.matte.sample(x, y, scale) / np.float32(255))
    return replace(texture, color=np.dstack([sharp, texture.color[..., 3]])).multiply_alpha(matte)
