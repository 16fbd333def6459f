"""The posed layers over the background, and the regions of that composite that the generator may repaint."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from shature.compositing.background import Background, Silhouette
from shature.imageops import geometry
from shature.imageops.filters import apply_gaussian_blur
from shature.imageops.morphology import make_disk
from shature.imageops.resampling import resize_image, resize_labels
from shature.io.images import decode_at_size
from shature.structures.photo import Photo
from shature.structures.viewport import Viewport
from shature.warping.completion.part_texture import OBSERVED
from shature.warping.extraction.model import ArticulatedModel
from shature.warping.rasterization.layer_stack import LayerStack, WarpedImage

_MASK_RESOLUTION = 48  # pixels per torso length of the masks that say what has changed
# In torso lengths.
_DISOCCLUSION_MARGIN = 0.025  # around a part's old position, where the background replaces the photo
_CHANGE_MARGIN = 0.1  # around its old and new positions, where the layers are drawn
_VERTEX_REACH = 0.15  # of a vertex that moves or stays
_EDIT_MARGIN = 0.025  # around seams, outlines and synthesized pixels
_NOVEL_EDIT_MARGIN = 0.08  # around the outline of a part that is turned or swapped
_STRAIN_RANGE = 0.25, 0.45  # |log stretch| between which cloth needs new folds


@dataclass(frozen=True, eq=False)
class Composite:
    """Maps are (H, W) and cover `viewport`, which is the whole frame."""

    viewport: Viewport
    stack: LayerStack
    warped: WarpedImage
    image: np.ndarray  # (H, W, 3) uint8
    background: np.ndarray  # (H, W, 3) uint8: `image` without the layers that have changed
    change: np.ndarray  # float32 0..1: where the layers are drawn. Elsewhere `image` is the photo.
    inpainted: np.ndarray  # float32 0..1: where `background` is a guess

    @cached_property
    def seams(self) -> np.ndarray:
        """(H, W) in 0..1: outlines that have moved, and boundaries between layers that have moved apart."""
        regions = self.warped.regions
        return self.stack.separations[cv2.dilate(regions, None), cv2.erode(regions, None)]

    @cached_property
    def novelty(self) -> np.ndarray:
        """(H, W) in 0..1: see `PosedLayer.novelty`."""
        return self.stack.novelties.take(self.warped.regions)

    @cached_property
    def editable(self) -> np.ndarray:
        """(H, W) in 0..1: what was disoccluded or stretched, the seams, and the inpainted background."""
        warped, torso_length = self.warped, self.stack.rig.torso_length * self.viewport.scale
        synthesized = np.minimum((OBSERVED - warped.confidence) * np.float32(1 / 20), 1) * (warped.regions > 0)
        strained = geometry.linear_step(warped.strain, *_STRAIN_RANGE)
        mask = np.maximum.reduce([synthesized, strained, self.seams, self.inpainted * (1 - warped.alpha)])
        mask = cv2.dilate(mask, make_disk(_EDIT_MARGIN * torso_length))
        if self.novelty.any():
            mask = np.maximum(mask, cv2.dilate(self.novelty * self.seams, make_disk(_NOVEL_EDIT_MARGIN * torso_length)))
        return cv2.blur(mask, (2 * round(0.015 * torso_length) + 1,) * 2) * self.change


def composite_layers(
    stack: LayerStack,
    model: ArticulatedModel,
    background: Background | None,
    viewport: Viewport,
    *,
    maps: bool,
    replacement: Photo | None = None,
) -> Composite:
    """Draw `stack`, which is the person of `model` in another pose or outfit, on `background`.

    Without `background`, it is drawn on `replacement`, or else on white. `viewport` is the whole frame.
    `maps` is needed for `Composite.editable`.
    """
    frame = model.pixels.shape[1::-1]
    warped = stack.render(viewport, maps=maps)
    small = Viewport.from_scale(frame, min(_MASK_RESOLUTION / model.rig.torso_length, viewport.scale))
    torso_length = model.rig.torso_length * small.scale
    target_motion = stack.motions.take(resize_labels(warped.regions, small.size))
    to_grid = geometry.compose_affine(geometry.invert_affine(model.to_photo), small.to_photo)
    nearest_motion = stack.motions.take(geometry.warp_affine(model.regions.ids, to_grid, small.size, nearest=True))
    disoccluded = cv2.dilate(nearest_motion, make_disk(_DISOCCLUSION_MARGIN * torso_length))
    if background is None:
        disoccluded *= (
            geometry.warp_affine(model.regions.distance, to_grid, small.size, nearest=True, border_value=-1e4) > 0
        )
    else:
        disoccluded *= resize_image(background.hole.view(np.uint8) * 255, small.size) > 0
    active = 1 - _find_still_area(stack, small)
    disoccluded, target_motion = disoccluded * active, target_motion * active
    # The layers fade in before the photo beneath them fades out, or the background would show through both.
    change = cv2.dilate(
        np.minimum(2 * np.maximum(disoccluded, target_motion), 1), make_disk(_CHANGE_MARGIN * torso_length)
    )
    disoccluded = np.maximum(2 * disoccluded - 1, 0)
    disoccluded, change = (cv2.resize(apply_gaussian_blur(mask, 0.5), viewport.size) for mask in (disoccluded, change))

    if background is None:
        behind, alpha, disoccluded = (
            render_replacement(replacement, viewport.size),
            warped.alpha,
            np.zeros_like(disoccluded),
        )
    else:
        empty, photo = background.render(viewport, Silhouette(warped.alpha, viewport, stack.rig.torso_length))
        behind, alpha = cv2.blendLinear(empty, photo, disoccluded, 1 - disoccluded), warped.alpha * change
        background.contact_shadows.cast(behind, viewport, stack.rig, stack.motions)
    image = cv2.blendLinear(warped.color, behind, alpha, 1 - alpha)
    return Composite(viewport, stack, warped, image, behind, change, disoccluded)


def render_replacement(replacement: Photo | None, size: tuple[int, int]) -> np.ndarray:
    """Return (h, w, 3) uint8 of `size`: `replacement` scaled to cover it and cropped centrally, or white for None."""
    if replacement is None:
        return np.full((size[1], size[0], 3), 255, np.uint8)
    scale = max(np.divide(size, replacement.size))
    width, height = np.round(np.multiply(replacement.size, min(scale, 1))).astype(int).tolist()
    columns, rows = np.clip(np.round(np.divide(size, max(scale, 1))), 1, (width, height)).astype(int).tolist()
    left, top = (width - columns) // 2, (height - rows) // 2
    cropped = decode_at_size(replacement, (width, height))[top : top + rows, left : left + columns]
    return np.ascontiguousarray(resize_image(cropped, size))


def _find_still_area(stack: LayerStack, viewport: Viewport) -> np.ndarray:
    """Return (h, w) in 0..1: around vertices that stay, away from where any other comes from or goes."""
    masks = np.zeros((2, *viewport.size[::-1]), np.float32)
    motion = np.concatenate([posed.motion for posed in stack.layers] * 2)
    points = np.vstack(
        [posed.vertices for posed in stack.layers] + [posed.texture.rest_vertices for posed in stack.layers]
    )
    columns, rows = np.clip(np.round((points - viewport.origin) * viewport.scale), 0, np.subtract(viewport.size, 1)).T
    for mask, values in zip(masks, (1 - motion, motion), strict=True):
        np.maximum.at(mask, (rows.astype(int), columns.astype(int)), values)
    disk = make_disk(_VERTEX_REACH * stack.rig.torso_length * viewport.scale)
    return cv2.dilate(masks[0], disk) * (1 - cv2.dilate(masks[1], disk))
