"""The photo at the textures' resolution, segmented into parts, and the steps that all parts' extraction shares."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from shature.imageops import geometry
from shature.imageops.filters import apply_gaussian_blur
from shature.imageops.morphology import dilate_mask, erode_mask, find_nearest_indices
from shature.structures.labels import LOWER, SKIN, Label, is_unworn, select_labels
from shature.structures.person import Person
from shature.structures.rig import BodyPart, Rig
from shature.warping.completion.materials import Materials
from shature.warping.completion.part_texture import OBSERVED, TILED, PartTexture, fill_texture, inpaint_texture
from shature.warping.extraction.mask_cleanup import resolve_lower_garment
from shature.warping.extraction.regions import OFF_FRAME
from shature.warping.extraction.segmentation import segment_parts

# In torso lengths.
_CROP_MARGIN, _MAX_CROP_SIDE = 0.4, 8
_BAG_MARGIN = 0.04  # cloth this near a bag may be its mislabeled rim
_EDGE_MARGIN = 0.012  # pixels this near a part's edge are mixed with what adjoins it
_SHADOW_MARGIN = 0.025  # and this near an occluder, they lie in its shadow
_SHADING_RANGE = 0.03, 0.2  # distances from known pixels between which template shading fades in

_MIN_SLEEVE_AREA = 0.04  # squared torso lengths, for the sleeves to supply their own fabric
_MIN_KNOWN_FRACTION = 0.12  # of a label's area that must be visible to inpaint the rest from it


@dataclass(frozen=True, eq=False)
class PartCrop:
    """The photo, resampled into one part's frame."""

    texture: PartTexture  # with alpha 0
    parts: np.ndarray  # (h, w) uint8 of `BodyPart`, 0 for none

    @property
    def non_background(self) -> np.ndarray:
        """(h, w) bool: the person and what is off the frame, which is where the part could be hidden."""
        return self.texture.labels != Label.BACKGROUND

    @property
    def occluders(self) -> np.ndarray:
        """(h, w) bool: arms and bags."""
        return _select_arms(self.parts) | (self.texture.labels == Label.BAG)


class PartExtractor:
    """Maps cover the person at `resolution` pixels per torso length. `rig` is in those pixels."""

    def __init__(self, person: Person, foreground: np.ndarray, resolution: int) -> None:
        self.resolution, self.photo_rig = resolution, Rig.from_pose(person.skeleton)
        self.joints_in_frame = person.skeleton.find_joints_inside(person.photo.frame)
        x, y, width, height = cv2.boundingRect(person.classes)
        scale, margin = self.photo_rig.torso_length / resolution, _CROP_MARGIN * self.photo_rig.torso_length
        low = np.maximum(np.array([x, y]) - margin, 0)
        high = np.minimum(np.array([x + width, y + height]) + margin, np.array(person.photo.frame) - 1)
        columns, rows = np.clip((high - low) / scale, 2, _MAX_CROP_SIDE * resolution).astype(int).tolist()
        self.to_photo = geometry.make_scaling(scale, low)
        pixels = geometry.warp_affine(foreground, self.to_photo, (columns, rows), border_value=None)
        labels = geometry.warp_affine(person.classes, self.to_photo, (columns, rows), nearest=True, border_value=None)
        self.bags = labels == Label.BAG
        near_bag = dilate_mask(self.bags, _BAG_MARGIN * resolution)
        labels[near_bag & select_labels(labels, (Label.UPPER, *LOWER))] = Label.BAG
        self.is_unworn = is_unworn(labels)
        labels = resolve_lower_garment(Materials(pixels, labels, resolution))
        self.materials = Materials(pixels, labels, resolution)
        self.rig = Rig(person.skeleton.transform(1 / scale, -low / scale), resolution)
        self.segmentation = segment_parts(pixels, labels, self.rig)
        self.sleeves = replace(self.materials, labels=labels * _select_arms(self.segmentation.parts))
        self._rgba = np.dstack([pixels, np.full_like(labels, OBSERVED)])

    def crop_part(self, part: BodyPart, half_width: float, top: float, bottom: float) -> PartCrop:
        """Return the box of x in ±`half_width` and y in `top`..`bottom` of the frame of `part`, in torso lengths."""
        size = round(2 * half_width * self.resolution) + 1, round((bottom - top) * self.resolution)
        to_frame = geometry.make_scaling(1 / self.resolution, (-(size[0] - 1) / 2 / self.resolution, top))
        to_grid = geometry.compose_affine(self.rig.frames[part], to_frame)
        (a, b, c), (d, e, f) = geometry.compose_affine(self.to_photo, to_grid).tolist()
        x, y = geometry.make_grid(size)
        source_uv = cv2.merge([a * x + b * y + c, d * x + e * y + f, np.ones(size[::-1], np.float32)])
        color = cv2.warpAffine(
            self._rgba, to_grid, size, flags=cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
        )
        labels = geometry.warp_affine(self.materials.labels, to_grid, size, nearest=True, border_value=OFF_FRAME)
        parts = geometry.warp_affine(self.segmentation.parts, to_grid, size, nearest=True)
        return PartCrop(PartTexture(color, source_uv, np.zeros(size[::-1], np.float32), labels, to_frame), parts)

    def complete_texture(
        self,
        crop: PartCrop,
        visible: np.ndarray,
        shape: np.ndarray,
        hidden_labels: np.ndarray,
        shading: np.ndarray | None = None,
    ) -> PartTexture:
        """Return the texture of the mask `shape`: the photo where `visible`, else synthesized for `hidden_labels`.

        `shading`, an (h, w, 3) gain of about 1 that only limbs have, multiplies the synthesized pixels.
        """
        resolution, original = self.resolution, crop.texture
        alpha = np.clip((apply_gaussian_blur(shape, 0.016 * resolution) - 0.5) * 0.034 * resolution + 0.5, 0, 1)
        occluder = crop.non_background & ~visible & (original.labels != OFF_FRAME)
        known = erode_mask(visible, _EDGE_MARGIN * resolution)
        known &= ~dilate_mask(occluder & shape, _SHADOW_MARGIN * resolution)
        labels = np.where(visible, original.labels, hidden_labels).astype(np.uint8)
        if shape.any():
            labels = labels.ravel()[find_nearest_indices(shape)]
        source_uv = original.source_uv.copy()
        source_uv[..., 2] = known
        texture = replace(original, alpha=alpha, labels=labels, source_uv=source_uv)
        texture = self._fill_unknown(texture, known, shape, is_limb=shading is not None)

        color, source_uv = texture.color.copy(), texture.source_uv.copy()
        if shading is not None:
            distance = cv2.distanceTransform((~known).view(np.uint8), cv2.DIST_L2, 3) / resolution
            weight = geometry.linear_step(distance, *_SHADING_RANGE)[..., None]
            color[..., :3] = np.minimum(color[..., :3] * (1 + weight * (shading - 1)), 255)
        # Along the person's outline, matting has removed the background's fringe and extended the colors outward.
        rim = dilate_mask(visible, 4) & (visible | ~crop.non_background & ~erode_mask(shape, 2)) & ~known
        rim &= ~dilate_mask(occluder, _SHADOW_MARGIN * resolution) & ((labels == original.labels) | ~visible)
        color[rim], source_uv[rim] = original.color[rim], original.source_uv[rim]
        return replace(texture, color=color, source_uv=source_uv)

    def _fill_unknown(
        self, texture: PartTexture, known: np.ndarray, shape: np.ndarray, *, is_limb: bool
    ) -> PartTexture:
        """Return `texture` with each label inpainted from its `known` pixels, or tiled if it has too few of them."""
        unknown = dilate_mask(shape, 3) & ~known
        for label in map(Label, np.unique(texture.labels[unknown]).tolist()):
            mask = texture.labels == label
            source, hole = known & mask, unknown & mask
            if source.sum() > max(8, _MIN_KNOWN_FRACTION * (mask & shape).sum()):
                texture = inpaint_texture(texture, source, hole, textured=label not in SKIN)
            else:
                is_sleeve = is_limb and label == Label.UPPER and self.sleeves.has_label(label, _MIN_SLEEVE_AREA)
                fabric = (self.sleeves if is_sleeve else self.materials).tile_fabric(label, texture.size)
                texture = fill_texture(texture, hole, fabric, TILED)
        return texture


def _select_arms(parts: np.ndarray) -> np.ndarray:
    return (parts >= BodyPart.R_UPPER_ARM) & (parts <= BodyPart.L_HAND)
