"""The texture of one body part in its own frame, and the inpainting of its hidden pixels from the visible ones."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import cv2
import numpy as np

from shature.imageops import geometry
from shature.imageops.filters import apply_gaussian_blur, fill_push_pull
from shature.imageops.morphology import dilate_mask, erode_mask, find_nearest_indices
from shature.warping.completion.pattern import add_folds, continue_pattern, tile_grain

# Confidences: the values of a texture's fourth color channel.
OBSERVED = 255  # the photo's own pixel
PLAUSIBLE = 200  # not observed, but with detail that the generator should keep
COPIED = 128  # reflected from nearby cloth
TILED = 64  # filled with a swatch or with the nearest color
SYNTHESIZED = 0  # interpolated

_MIN_PATTERN_HOLE_AREA = 0.02  # squared torso lengths; no pattern or grain is searched for a smaller hole
_CROP_MARGIN = 5  # pixels


@dataclass(frozen=True, eq=False)
class PartTexture:
    """A low-resolution texture with each pixel's coordinates in the photo, so that it can be rendered at any size."""

    color: np.ndarray  # (h, w, 4) uint8: RGB and confidence
    # (h, w, 3) float32: x and y in the photo, and a weight: 1 to sample it there, 0 not to, -1 for its grain only
    source_uv: np.ndarray
    alpha: np.ndarray  # (h, w) float32 in 0..1
    labels: np.ndarray  # (h, w) uint8
    to_frame: np.ndarray  # affine without rotation, from these pixels to torso lengths in the part's frame

    @property
    def size(self) -> tuple[int, int]:
        return self.alpha.shape[1], self.alpha.shape[0]

    @property
    def resolution(self) -> float:
        """Pixels per torso length."""
        return float(1 / self.to_frame[1, 1])

    @property
    def coordinates(self) -> tuple[np.ndarray, np.ndarray]:
        """x (1, w) and y (h, 1) of the pixels in the part's frame, in torso lengths."""
        x, y = geometry.make_grid(self.size)
        (scale_x, _, x0), (_, scale_y, y0) = self.to_frame.tolist()
        return x * scale_x + x0, y * scale_y + y0

    def mirror(self) -> PartTexture:
        """Return this texture mirrored across its bone."""
        return replace(self, to_frame=self.to_frame * np.array([[-1], [1]]))

    def multiply_alpha(self, weight: np.ndarray) -> PartTexture:
        return replace(self, alpha=(self.alpha * weight).astype(np.float32))

    def crop_to_alpha(self) -> PartTexture:
        """Return the bounding box of the pixels that are not transparent, with a margin."""
        x, y, width, height = cv2.boundingRect((self.alpha > 0.01).view(np.uint8))
        x, y = max(x - _CROP_MARGIN, 0), max(y - _CROP_MARGIN, 0)
        box = np.s_[y : y + height + 2 * _CROP_MARGIN, x : x + width + 2 * _CROP_MARGIN]
        color, source_uv, alpha, labels = (
            np.ascontiguousarray(array[box]) for array in (self.color, self.source_uv, self.alpha, self.labels)
        )
        to_frame = geometry.compose_affine(self.to_frame, geometry.make_scaling(1, (x, y)))
        return PartTexture(color, source_uv, alpha, labels, to_frame)


def limit_confidence(color: np.ndarray) -> np.ndarray:
    """Return a texture's (h, w, 4) `color` with a confidence of at most PLAUSIBLE."""
    return np.minimum(color, np.array([255, 255, 255, PLAUSIBLE], np.uint8))


def resample_texture(texture: PartTexture, x: np.ndarray, y: np.ndarray, to_frame: np.ndarray) -> PartTexture:
    """Return a texture on the grid `to_frame` whose pixels are `texture` sampled at (`x`, `y`) of its frame."""
    (scale_x, _, x0), (_, scale_y, y0) = texture.to_frame.tolist()
    columns, rows = (axis.astype(np.float32) for axis in np.broadcast_arrays((x - x0) / scale_x, (y - y0) / scale_y))

    def remap(array: np.ndarray, interpolation: int, border: int) -> np.ndarray:
        return cv2.remap(array, columns, rows, interpolation, borderMode=border)

    return resample_maps(texture, remap, to_frame)


def resample_maps(
    texture: PartTexture, resample: Callable[[np.ndarray, int, int], np.ndarray], to_frame: np.ndarray
) -> PartTexture:
    """Return `texture` on the grid `to_frame`. `resample` takes a map, and OpenCV's interpolation and border mode."""
    return PartTexture(
        resample(texture.color, cv2.INTER_LINEAR, cv2.BORDER_REPLICATE),
        resample(texture.source_uv, cv2.INTER_LINEAR, cv2.BORDER_REPLICATE),
        resample(texture.alpha, cv2.INTER_LINEAR, cv2.BORDER_CONSTANT),
        resample(texture.labels, cv2.INTER_NEAREST, cv2.BORDER_REPLICATE),
        to_frame,
    )


def pad_texture(texture: PartTexture, length: float) -> PartTexture:
    """Return `texture` with a transparent margin of `length` torso lengths."""
    count = round(length * texture.resolution)
    maps = texture.color, texture.source_uv, texture.labels, texture.alpha
    color, source_uv, labels, alpha = (
        cv2.copyMakeBorder(array, count, count, count, count, border)
        for array, border in zip(maps, (cv2.BORDER_REPLICATE, cv2.BORDER_CONSTANT) * 2, strict=True)
    )
    to_frame = geometry.compose_affine(texture.to_frame, geometry.make_scaling(1, (-count, -count)))
    return PartTexture(color, source_uv, alpha, labels, to_frame)


def fill_texture(texture: PartTexture, mask: np.ndarray, color: np.ndarray, confidence: int) -> PartTexture:
    """Return `texture` with the pixels in `mask` set to `color`, which is (3,) or (h, w, 3)."""
    pixels, source_uv = texture.color.copy(), texture.source_uv.copy()
    pixels[mask, :3] = np.clip(color if color.ndim == 1 else color[mask], 0, 255)
    pixels[mask, 3] = confidence
    source_uv[mask, 2] = 0
    return replace(texture, color=pixels, source_uv=source_uv)


def fill_from_mirror(texture: PartTexture, hidden: np.ndarray) -> PartTexture:
    """Return `texture` with the mask `hidden` copied from its mirror image, where that is observed with that label."""
    mirrored_color, mirrored_uv = texture.color[:, ::-1], texture.source_uv[:, ::-1]
    is_observed = (mirrored_uv[..., 2] > 0) & (mirrored_color[..., 3] == OBSERVED)
    mask = dilate_mask(hidden, 3) & (texture.color[..., 3] < PLAUSIBLE)
    mask &= is_observed & (texture.labels == texture.labels[:, ::-1])
    weight = geometry.linear_step(apply_gaussian_blur(mask, 1.5), 0.3, 0.9) * is_observed
    source_uv = np.where((weight == 1)[..., None], mirrored_uv, texture.source_uv)
    source_uv[..., 2] *= ~dilate_mask(weight < 1, 1) | (weight == 0)
    color = cv2.blendLinear(limit_confidence(mirrored_color), texture.color, weight, 1 - weight)
    return replace(texture, color=color, source_uv=source_uv)


def inpaint_texture(
    texture: PartTexture, known: np.ndarray, target: np.ndarray, *, textured: bool = True, reflect: bool = True
) -> PartTexture:
    """Return `texture` with the mask `target` inpainted from the mask `known`, by smooth interpolation.

    If `textured`, a pattern is continued over it. The remainder is reflected about the edge of the known pixels, or,
    for plain cloth without `reflect`, given synthetic folds.
    """
    hole = target & ~known
    if not hole.any() or not known.any():
        return texture
    x, y, width, height = cv2.boundingRect((hole | known).view(np.uint8))
    box, full_color, full_uv = np.s_[y : y + height, x : x + width], texture.color.copy(), texture.source_uv.copy()
    known, hole, color, source_uv = known[box], hole[box], full_color[box], full_uv[box]
    smooth = fill_push_pull(color[..., :3], known)
    color[hole, :3], color[hole, 3], source_uv[hole, 2] = smooth[hole], SYNTHESIZED, 0
    if textured:
        remaining, valid, min_area = hole.copy(), known | hole, _MIN_PATTERN_HOLE_AREA * texture.resolution**2
        for _ in range(2):  # the first pass's result is a source for the second
            if remaining.sum() <= min_area:
                break
            if not (filled := continue_pattern(color, source_uv, valid & ~remaining, remaining, smooth)).any():
                break
            color[filled, 3], remaining[filled], reflect = PLAUSIBLE, False, True
        if reflect:
            _fill_by_reflection(color, valid & ~remaining, remaining)
        else:
            color[remaining, :3], color[remaining, 3] = add_folds(color, known, smooth)[remaining], COPIED
        if hole.sum() > min_area:
            tile_grain(color, source_uv, known, remaining)
            _disable_uv_discontinuities(source_uv, hole)
    return replace(texture, color=full_color, source_uv=full_uv)


def _fill_by_reflection(color: np.ndarray, known: np.ndarray, hole: np.ndarray) -> None:
    """Fill, in place, the pixels of `hole` whose reflection about the edge of `known` lies within `known`."""
    (height, width), (rows, columns) = hole.shape, np.nonzero(hole)
    edge_y, edge_x = np.divmod(find_nearest_indices(known)[rows, columns], width)
    # An edge in the same row is preferred to the nearest one, since hems and most patterns are horizontal.
    indices = np.arange(width)
    left = np.maximum.accumulate(np.where(known, indices, -width), 1)[rows, columns]
    right = np.minimum.accumulate(np.where(known, indices, 2 * width)[:, ::-1], 1)[:, ::-1][rows, columns]
    row_edge = np.where(columns - left < right - columns, left, right)
    uses_row = np.abs(row_edge - columns) < 3 * np.hypot(edge_x - columns, edge_y - rows) + 2
    edge_x, edge_y = np.where(uses_row, row_edge, edge_x), np.where(uses_row, rows, edge_y)
    is_pending = np.ones(len(rows), bool)
    for scale in (1.0, 0.5, 0.25):  # a narrow strip of cloth is stretched over a wide hole
        y = np.clip(np.rint(edge_y + (edge_y - rows) * scale).astype(int), 0, height - 1)
        x = np.clip(np.rint(edge_x + (edge_x - columns) * scale).astype(int), 0, width - 1)
        is_filled = is_pending & known[y, x]
        target, source = (rows[is_filled], columns[is_filled]), (y[is_filled], x[is_filled])
        color[*target, :3], color[*target, 3] = color[*source, :3], COPIED * scale
        is_pending &= ~is_filled
    stretched = hole & (color[..., 3] < COPIED) & erode_mask(known | hole, 1)
    color[stretched, :3] = cv2.blur(color, (3, 3))[stretched, :3]  # hides the blocks of nearest-neighbor sampling


def _disable_uv_discontinuities(source_uv: np.ndarray, hole: np.ndarray) -> None:
    """Zero the weight, in place, where coordinates jump near `hole`: interpolating them would sample other pixels."""
    gradient = np.maximum(*cv2.split(cv2.morphologyEx(source_uv, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)))[:2])
    source_uv[(gradient > 2 * np.median(gradient)) & dilate_mask(hole, 2), 2] = 0
