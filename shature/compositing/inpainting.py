"""Inpainting of the background behind a person, with a plain wall or with matching patches of the surroundings.

Patches are matched in `small`, an (h, w, 3) float32 copy at a low resolution, in which `hole` is a bool mask.
"""

import cv2
import numpy as np

from shature.compositing.contact_shadows import SHADOW_RADII
from shature.compositing.wall import fit_wall
from shature.imageops.filters import apply_gaussian_blur, fill_push_pull
from shature.imageops.geometry import linear_step
from shature.imageops.morphology import dilate_mask
from shature.imageops.resampling import resize_image
from shature.structures.labels import Label

_RESOLUTION = 32  # pixels per torso length of `small`
_PATCH_SIZE, _PATCH_STRIDE = 16, 8  # pixels of `small`
_SEARCH_WIDTH, _SEARCH_HEIGHT = 64, 28  # pixels of `small` to each side
_HEIGHT_COST = 0.025  # relative cost of each pixel by which a source lies higher or lower
_OBJECT_COST = 4  # of the corners in a source, which a line has none of and a passer-by has many of
_REUSE_GAIN = 1.3  # by which each use multiplies that cost
_GUESS_WEIGHT, _FILLED_WEIGHT = 0.3, 0.5  # in a match, of an interpolated and of a copied pixel
_MIN_SALIENCE = 8  # gray levels of contrast that a flat pixel counts for, in the order of filling
# In torso lengths.
_MARGIN = 0.05  # around the labels, which may contain loose hair and blur
_BAG_MARGIN = 0.1
_MAX_MARGIN = 0.3  # bounds the hole's extent beyond the labels
_FRINGE_RANGE = 0.012, 0.03  # distances from the outline between which the photo is background again
# In gray levels.
_LEFTOVER_RANGE = 42, 24  # differences from the inpainting between which a pixel counts as background
_GRAIN_RANGE = 0.5, 1.0  # means of the fine detail between which a background counts as textured
_WALL_TOLERANCES = 12, 6, 4  # of the inliers in each iteration of the wall fit
_MAX_WALL_LAPLACIAN = 12  # at the 97th percentile

_MIN_WALL_FRACTION = 0.6  # of the background that must be inliers

type _Match = tuple[int, int, int, int]  # x and y of a patch in the hole, then of its source


def inpaint_background(pixels: np.ndarray, labels: np.ndarray, torso_length: float) -> np.ndarray:
    """Return (h, w, 3) uint8 without the person of `labels`. Beyond a margin around them, it equals `pixels`."""
    result, inner = pixels.copy(), find_content_columns(pixels, labels)
    for bar, edge in ((np.s_[:, : inner.start], 0), (np.s_[:, inner.stop :], -1)):
        np.copyto(result[bar], pixels[:, [edge]], where=labels[bar][..., None] > 0)
    result[:, inner] = _inpaint_content(pixels[:, inner], labels[:, inner], torso_length)
    return result


def restore_visible_margin(empty: np.ndarray, pixels: np.ndarray, labels: np.ndarray, torso_length: float) -> None:
    """Copy `pixels` back into the inpainted `empty` wherever the margin around the person shows only background.

    A pixel that differs much from the inpainting may be a strap or a heel that `labels` missed, and stays replaced.
    """
    left, top, width, height = cv2.boundingRect(labels)
    margin = round(_MAX_MARGIN * torso_length)
    box = np.s_[max(top - margin, 0) : top + height + margin, max(left - margin, 0) : left + width + margin]
    distance = cv2.distanceTransform(cv2.compare(labels[box], 0, cv2.CMP_EQ), cv2.DIST_L2, 3)
    size = (2 * round(0.01 * torso_length) + 1,) * 2
    difference = cv2.absdiff(cv2.blur(pixels[box], size), cv2.blur(empty[box], size))
    difference = cv2.dilate(np.maximum.reduce(cv2.split(difference)), np.ones(size, np.uint8)).astype(np.float32)
    weight = linear_step(distance, *(max(reach * torso_length, 1 + 60 * reach) for reach in _FRINGE_RANGE))
    weight *= linear_step(difference, *_LEFTOVER_RANGE)
    # A plain wall has no texture to regain, and its faint shadow would trace the old outline.
    gray = cv2.cvtColor(empty[box], cv2.COLOR_RGB2GRAY)
    grain = cv2.blur(cv2.absdiff(gray, cv2.blur(gray, (5, 5))).astype(np.float32), (2 * margin + 1,) * 2)
    weight *= linear_step(grain, *_GRAIN_RANGE)
    empty[box] = cv2.blendLinear(pixels[box], empty[box], weight, 1 - weight)


def find_content_columns(pixels: np.ndarray, labels: np.ndarray) -> slice:
    """Return the columns of `pixels` without padding, which is a bar of equal columns at either side."""
    ends = []
    for side, person in ((pixels, labels), (pixels[:, ::-1], labels[:, ::-1])):
        step = max(1, len(side) // 64)
        rows, kernel = side[::step].astype(np.int16), np.ones((3, 2 * (side.shape[1] // 60) + 5), np.uint8)
        # Pixels near the person are excluded, or a white wall would count as a bar that ends at them.
        is_background = cv2.dilate(person[::step].copy(), kernel) == 0
        bar = int(np.argmax((np.abs(rows - rows[:, :1]).mean(2) * is_background).mean(0) > 1.5))
        ends.append(bar + 2 if _PATCH_SIZE < bar < 0.3 * side.shape[1] and not person[:, : bar - 4].any() else 0)
    return slice(ends[0], pixels.shape[1] - ends[1])


def _inpaint_content(pixels: np.ndarray, labels: np.ndarray, torso_length: float) -> np.ndarray:
    """Return `pixels`, which have no padding, with the person inpainted; white if no background is visible."""
    height, width = labels.shape
    factor = max(1, round(torso_length / _RESOLUTION), max(height, width) // 256)
    padding = (
        0,
        -height % (factor * _PATCH_STRIDE) + factor * _PATCH_STRIDE,
        0,
        -width % (factor * _PATCH_STRIDE) + factor * _PATCH_STRIDE,
    )
    photo, person = (
        cv2.copyMakeBorder(a, *padding, cv2.BORDER_REFLECT)
        for a in (pixels, _find_occupied(labels, torso_length).view(np.uint8))
    )
    size = photo.shape[1] // factor, photo.shape[0] // factor
    small = resize_image(photo, size).astype(np.float32)
    hole = dilate_mask(resize_image(person * 255, size) > 0, _MARGIN * torso_length / factor)
    if dilate_mask(hole, 1).all():
        return np.full_like(pixels, 255)
    if not hole.any():
        return pixels

    wall = _fill_plain_wall(small, hole)
    estimate, matches = _fill_with_patches(small, hole) if wall is None else (wall, [])

    # The same patches at full size, plus the color correction that `small` needed at the boundary.
    left, top, columns, rows = cv2.boundingRect(dilate_mask(hole, 2).view(np.uint8))
    box = np.s_[top * factor : (top + rows) * factor, left * factor : (left + columns) * factor]

    def upsample_box(array: np.ndarray) -> np.ndarray:
        return cv2.resize(array[top : top + rows, left : left + columns], None, fx=factor, fy=factor)

    under = np.zeros(photo.shape, np.float32)
    under[box] = upsample_box(estimate)
    correction = upsample_box(estimate - _paste_patches(small, estimate, matches, 1))
    filled = np.clip(_paste_patches(photo, under, matches, factor)[box] + correction + 0.5, 0, 255).astype(np.uint8)
    weight = np.clip(2 * upsample_box(apply_gaussian_blur(hole, 0.6)) - 0.5, 0, 1)
    photo[box] = cv2.blendLinear(filled, photo[box], weight, 1 - weight)
    return photo[:height, :width]


def _fill_plain_wall(small: np.ndarray, hole: np.ndarray) -> np.ndarray | None:
    """Return `small` with `hole` filled if the background is a plain wall, else None. Shadows fade into the hole."""
    inliers, background_area = ~hole, (~hole).sum()
    for tolerance in _WALL_TOLERANCES:
        if inliers.sum() < 0.5 * background_area:
            return None
        wall = fit_wall(small, inliers)
        inliers = ~hole & (np.abs(small - wall).max(2) < tolerance)
    if inliers.sum() < _MIN_WALL_FRACTION * background_area:
        return None
    if np.percentile(np.abs(cv2.Laplacian(small, -1))[~dilate_mask(hole, 1)], 97) > _MAX_WALL_LAPLACIAN:
        return None
    depth = cv2.distanceTransform(hole.view(np.uint8), cv2.DIST_L2, 3)[..., None]
    return np.where(hole[..., None], wall + fill_push_pull(small - wall, ~hole) * np.exp(-((depth / 8) ** 2)), small)


def _fill_with_patches(small: np.ndarray, hole: np.ndarray) -> tuple[np.ndarray, list[_Match]]:
    """Return `small` with `hole` filled, and the matches that fill it."""
    estimate = _interpolate_rows(small, hole)
    # Where the surroundings are smooth, the interpolation is better than any patch.
    ring = dilate_mask(hole, 5) & ~hole
    textured = hole & (fill_push_pull(np.abs(cv2.Laplacian(estimate, -1)), ring & ~dilate_mask(hole, 1)).max(2) > 1)
    matches = _match_patches(small, estimate, hole, textured)
    return _correct_boundary(_paste_patches(small, estimate, matches, 1), small, hole) if matches else estimate, matches


def _find_occupied(labels: np.ndarray, torso_length: float) -> np.ndarray:
    """Return the mask of the person, with a margin for a bag's unlabeled straps and for the shoes' shadows."""
    mask = labels > 0
    for label, radii in ((Label.BAG, (_BAG_MARGIN,) * 2), (Label.SHOES, SHADOW_RADII)):
        kernel = np.ones([2 * round(0.8 * radius * torso_length) + 1 for radius in radii[::-1]], np.uint8)
        mask |= cv2.dilate((labels == label).view(np.uint8), kernel) > 0
    return mask


def find_hole(labels: np.ndarray, torso_length: float) -> np.ndarray:
    """Return (h, w) bool: about where `inpaint_background` replaces the photo."""
    side = 2 * round(_MARGIN * torso_length) + 1
    return cv2.dilate(_find_occupied(labels, torso_length).view(np.uint8), np.ones((side, side), np.uint8)) > 0


def _interpolate_rows(small: np.ndarray, hole: np.ndarray) -> np.ndarray:
    """Return `small` with `hole` interpolated mostly along rows, since floors, curbs and horizons are horizontal."""
    estimate = fill_push_pull(small, ~hole)
    columns = np.arange(hole.shape[1])
    for y in np.flatnonzero(hole.any(1) & ~hole.all(1)):
        for channel in range(3):
            row = np.interp(columns[hole[y]], columns[~hole[y]], small[y, ~hole[y], channel])
            estimate[y, hole[y], channel] = 0.3 * estimate[y, hole[y], channel] + 0.7 * row
    return np.where(hole[..., None], estimate, small)


def _match_patches(small: np.ndarray, estimate: np.ndarray, hole: np.ndarray, textured: np.ndarray) -> list[_Match]:
    """Return for each patch that touches `textured` the most similar one outside `hole`.

    Patches are filled from the boundary inward, those on an edge first, so that a line continues in its direction
    (Criminisi et al., 2004). A source costs more the more corners it has, so that no object repeats.
    """
    overlaps_hole, needs_patch = (_sum_patches(region.astype(np.float32)) > 0.5 for region in (hole, textured))
    rows, columns = np.nonzero(needs_patch[::_PATCH_STRIDE, ::_PATCH_STRIDE]) * np.array(_PATCH_STRIDE)
    image, confidence = estimate.copy(), np.where(hole, np.float32(_GUESS_WEIGHT), np.float32(1))
    edges = np.abs(cv2.morphologyEx(small, cv2.MORPH_GRADIENT, np.ones((3, 3)))).mean(2) * ~dilate_mask(hole, 1)
    corners = _sum_patches(cv2.cornerMinEigenVal(small.mean(2), 7))
    object_cost = np.where(overlaps_hole, np.float32(np.inf), _OBJECT_COST * corners)
    salience, is_pending, matches = edges + _MIN_SALIENCE * ~hole, np.ones(len(rows), bool), []
    for _ in rows:
        index = np.argmax(_sum_patches(salience * confidence)[rows, columns] * is_pending + is_pending)
        is_pending[index], y, x = False, int(rows[index]), int(columns[index])
        top, left = max(y - _SEARCH_HEIGHT, 0), max(x - _SEARCH_WIDTH, 0)
        penalty = object_cost[top : y + _SEARCH_HEIGHT + 1, left : x + _SEARCH_WIDTH + 1]
        if np.isinf(penalty).all():
            continue
        box = np.s_[y : y + _PATCH_SIZE, x : x + _PATCH_SIZE]
        area = small[top : top + penalty.shape[0] + _PATCH_SIZE - 1, left : left + penalty.shape[1] + _PATCH_SIZE - 1]
        weight = confidence[box] / confidence[box].mean()
        cost = cv2.matchTemplate(area, image[box], cv2.TM_SQDIFF, mask=np.sqrt(weight)) + penalty + 1000
        cost *= 1 + _HEIGHT_COST * np.abs(np.arange(top, top + len(cost)) - y)[:, None]
        source_y, source_x = np.add(np.unravel_index(cost.argmin(), cost.shape), (top, left)).tolist()
        source = np.s_[source_y : source_y + _PATCH_SIZE, source_x : source_x + _PATCH_SIZE]
        is_new = confidence[box] <= _GUESS_WEIGHT
        image[box][is_new], salience[box][is_new] = small[source][is_new], edges[source][is_new] + _MIN_SALIENCE
        confidence[box][is_new] = _FILLED_WEIGHT
        near = np.s_[max(source_y - 5, 0) : source_y + 6, max(source_x - 5, 0) : source_x + 6]
        object_cost[near] *= _REUSE_GAIN
        matches.append((x, y, source_x, source_y))
    return matches


def _sum_patches(values: np.ndarray) -> np.ndarray:
    """Return the sum of `values` over the patch that has its top left corner at each pixel."""
    sums = cv2.boxFilter(values, cv2.CV_32F, (_PATCH_SIZE, _PATCH_SIZE), anchor=(0, 0), normalize=False)
    return sums[: 1 - _PATCH_SIZE, : 1 - _PATCH_SIZE]


def _paste_patches(source: np.ndarray, under: np.ndarray, matches: list[_Match], factor: int) -> np.ndarray:
    """Return `under` with the patches of `source` cross-faded over it. Both are `small` × `factor` in size."""
    side = _PATCH_SIZE * factor
    fade = np.sin(np.pi * (np.arange(side, dtype=np.float32) + 0.5) / side) ** 3
    window = np.outer(fade, fade)
    result, total = under.copy(), np.full(under.shape[:2], 0.02, np.float32)
    for x, y, source_x, source_y in np.array(matches).reshape(-1, 4) * factor:
        box = np.s_[y : y + side, x : x + side]
        patch = source[source_y : source_y + side, source_x : source_x + side].astype(np.float32)
        result[box] = cv2.blendLinear(patch, result[box], window, total[box])
        total[box] += window
    return result


def _correct_boundary(estimate: np.ndarray, small: np.ndarray, hole: np.ndarray) -> np.ndarray:
    """Return `small` with `estimate` in `hole`, plus a smooth offset that removes the mismatch at the boundary."""
    return np.where(hole[..., None], estimate + fill_push_pull(small - estimate, dilate_mask(hole, 2) & ~hole), small)
