"""Decoding of a generator's output into an image of the scene's output size."""

from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from shature.compositing.background import Silhouette
from shature.compositing.blend import Composite, render_replacement
from shature.imageops import geometry
from shature.imageops.filters import apply_gaussian_blur
from shature.imageops.morphology import dilate_mask, erode_mask
from shature.imageops.tensors import to_pixels, to_tensor
from shature.models.signals import Blend, Output, apply_flow
from shature.perception.analyser import Analyser
from shature.pipeline.encoding import GeneratorInput, crop_to_window
from shature.pipeline.scene import Scene
from shature.structures.photo import Photo
from shature.structures.viewport import Viewport
from shature.warping.completion.part_texture import OBSERVED

_INTERIOR_RANGE = 0.04, 0.07  # torso lengths from the outline


class RenderedImage(NamedTuple):
    """A scene at the size of `Scene.output`."""

    image: np.ndarray  # (H, W, 3) uint8
    matte: np.ndarray  # (H, W) float32 in 0..1: the person's opacity
    foreground: np.ndarray  # (H, W, 3) uint8: the person's colors without the background's, where `matte` is above 0

    @staticmethod
    def from_composite(composite: Composite) -> RenderedImage:
        return RenderedImage(composite.image, composite.warped.alpha, composite.warped.color)

    def make_cut_out(self, torso_length: float) -> np.ndarray:
        """Return (H, W, 3) uint8 colors for straight alpha. `torso_length` is in the pixels of `image`.

        Near the outline they are `foreground`, because the generator may have painted background there.
        """
        distance = cv2.distanceTransform((self.matte > 0.95).view(np.uint8), cv2.DIST_L2, 3) / torso_length
        interior = geometry.linear_step(distance, *_INTERIOR_RANGE)
        return cv2.blendLinear(self.image, self.foreground, interior, 1 - interior)


def apply_blend(scene: Scene, request: GeneratorInput, output: Output, full: Composite) -> RenderedImage:
    """Return `full`, the composite at the result's size, with the generator's `Blend` applied in its window.

    Only the composite carries fine detail, so what the generator keeps stays sharp at any size.
    """
    assert request.composite is not None and output.blend is not None
    blend = output.blend if output.blend.matte is None else _flatten_matte(request, request.composite, output)
    to_output = request.window.get_affine_to(scene.output)
    corners = geometry.transform_points(to_output, np.array([(0, 0), request.window.size]) - 0.5)
    low, high = np.clip(np.round(corners + 0.5), 0, scene.output.size).astype(int)
    if (high <= low).any():
        return RenderedImage.from_composite(full)
    window = scene.output.crop(low, (int(high[0] - low[0]), int(high[1] - low[1])))
    box = np.s_[low[1] : high[1], low[0] : high[0]]

    def resample(maps: Tensor) -> np.ndarray:
        array = np.ascontiguousarray(maps[0].permute(1, 2, 0).float().cpu().numpy())
        matrix, flags = window.get_affine_to(request.window), cv2.WARP_INVERSE_MAP | cv2.INTER_CUBIC
        if window.scale < request.window.scale:
            return geometry.warp_affine(array, matrix, window.size, border_value=None)
        return cv2.warpAffine(array, matrix, window.size, flags=flags, borderMode=cv2.BORDER_REPLICATE)

    color = full.image[box]
    if blend.flow is not None:
        flow = resample(blend.flow) * np.float32(window.scale / request.window.scale)
        x, y = geometry.make_grid(window.size)
        color = cv2.remap(color, x + flow[..., 0], y + flow[..., 1], cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    # As a change to the composite, which is exactly 0 where nothing is editable. Colors go from -1..1 to 0..255.
    offset, gain = resample((blend.residual + 1 - blend.detail_gate) * 127.5), resample(blend.detail_gate - 1)
    change = cv2.multiply(color, cv2.merge([gain] * 3), dtype=cv2.CV_32F) + offset
    image = full.image.copy()
    image[box] = cv2.add(color, change, dtype=cv2.CV_8U)
    return RenderedImage.from_composite(full)._replace(image=image)


def _flatten_matte(request: GeneratorInput, composite: Composite, output: Output) -> Blend:
    """Return the blend of a generator that sees the person alone as one that applies to the whole composite."""
    blend = output.blend
    assert blend is not None and blend.matte is not None and blend.flow is not None
    # Such a generator would smear a synthesized face.
    face = dilate_mask(erode_mask(composite.warped.face & (composite.warped.confidence < OBSERVED), 3), 5)
    editable = composite.change * (1 - apply_gaussian_blur(face, 1.5))
    image, background, change = (
        crop_to_window(array, composite.viewport, request.window)
        for array in (composite.image, composite.background, editable)
    )
    weight, matte = torch.from_numpy(change)[None, None], blend.matte.cpu().sigmoid()
    flow = blend.flow.cpu() * weight * matte
    moved, alpha = (apply_flow(maps, flow) for maps in (to_tensor(image[None]), request.inputs.conditioning[:, :1]))
    painted = torch.lerp(to_tensor(background[None]), output.image.float().cpu(), matte)
    keep = 1 + weight * (blend.detail_gate.cpu() * matte * alpha + (1 - matte) * (1 - alpha) - 1)
    return Blend(torch.lerp(moved, painted, weight) - keep * moved, keep, flow)


def paste_painted(scene: Scene, request: GeneratorInput, output: Output, analyser: Analyser) -> RenderedImage:
    """Return the image of a generator that paints every pixel of the person, over the background."""
    if output.matte is not None:
        alpha = output.matte[0, 0].sigmoid().cpu().numpy()
    else:  # the person is on white. A blur that the parser cannot read still differs from that.
        painted = to_pixels(output.image[0])
        mask = (analyser.parse_photo(Photo(painted, request.window.size, "the result")) > 0) | (painted.min(2) < 200)
        alpha = apply_gaussian_blur(mask, 0.7)
    matte = geometry.warp_affine(alpha, scene.output.get_affine_to(request.window), scene.output.size)
    return paste_person(scene, resample_output(output, request.window, scene.output), matte)


def paste_person(scene: Scene, person: np.ndarray, matte: np.ndarray) -> RenderedImage:
    """Return the uint8 `person` under the float32 `matte`, both of `scene.output`, on the background with shadows."""
    if scene.background:
        silhouette = Silhouette(matte, scene.output, scene.stack.rig.torso_length)
        empty = scene.background.render(scene.output, silhouette)[0].copy()
        scene.background.contact_shadows.cast(empty, scene.output, scene.stack.rig, np.ones_like(scene.stack.motions))
    else:
        empty = render_replacement(scene.replacement, scene.output.size)
    return RenderedImage(cv2.blendLinear(person, empty, matte, 1 - matte), matte, person)


def resample_output(output: Output, window: Viewport, target: Viewport) -> np.ndarray:
    """Return what a generator painted in `window` as the pixels of `target`."""
    return geometry.warp_affine(
        to_pixels(output.image[0]), target.get_affine_to(window), target.size, border_value=None
    )
