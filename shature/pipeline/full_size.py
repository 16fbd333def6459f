"""Results above `MAX_SIDE`: the edit is upsampled, and the photo's own detail is kept wherever it did not change."""

import math
from collections.abc import Iterator
from numbers import Real

import cv2
import numpy as np

from shature.compositing.blend import render_replacement
from shature.errors import ShaTureError
from shature.imageops import geometry
from shature.io.images import MAX_SIDE, MIN_SIDE, decode_at_size
from shature.pipeline.backgrounds import BackgroundSpec
from shature.structures.photo import Photo

MAX_RESULT_PIXELS = 50_400_000  # "50 megapixel" cameras write up to 8192×6144
_CHANGE_RANGE = 6, 20  # local differences, of 255, between which the photo's detail no longer applies
_STRIP_HEIGHT = 128  # rows that are converted to float32 at a time
_FILTER_RADIUS = 4  # pixels of `Photo.pixels` that a change reaches through the weights and the cubic kernel


def get_max_render_height(photo: Photo) -> int:
    """Return the largest height that is rendered directly, which puts the longer side at `MAX_SIDE`."""
    return min(MAX_SIDE, round(MAX_SIDE * photo.size[1] / photo.size[0]))


def compute_result_size(photo: Photo, height: int | None, max_height: int | None = None) -> tuple[int, int]:
    """Return (width, height) in the aspect ratio of `photo`. None is its own size, within `MAX_RESULT_PIXELS`."""
    own_height = int(photo.size[1] * min(1, math.sqrt(MAX_RESULT_PIXELS / math.prod(photo.size))))
    max_height = max_height or max(own_height, get_max_render_height(photo))
    if not isinstance(height, Real | None):
        raise ShaTureError(f"The height {height!r} is not a number: give it in pixels.")
    if height is not None and not MIN_SIDE <= height <= max_height:
        raise ShaTureError(
            f"A height of {height} is out of range for {photo.name}: choose from {MIN_SIDE} to {max_height}."
        )
    height = own_height if height is None else int(height)
    return max(1, round(height * photo.size[0] / photo.size[1])), height


def upsample_result(
    image: np.ndarray, matte: np.ndarray, photo: Photo, background: BackgroundSpec, size: tuple[int, int]
) -> np.ndarray:
    """Return `image`, an edit of `photo.pixels` with the person's float32 `matte`, as (h, w, 3) uint8 of `size`.

    A layer's detail is its full-size pixels minus its upsampled small ones. That of the photo is added where `image`
    still shows it, which restores unchanged pixels exactly, and that of a replacement background around the person.
    """
    difference = _compute_difference(image, photo.pixels)
    is_unchanged = geometry.linear_step(
        cv2.blur(cv2.dilate(difference, None).astype(np.float32), (3, 3)), *_CHANGE_RANGE[::-1]
    )
    weight = is_unchanged if background.is_kept else is_unchanged * (cv2.erode(matte, None) > 0.99)
    layers = [(photo.pixels, decode_at_size(photo, size), weight)]
    if background.is_kept:
        result, is_edited = layers[0][1].copy(), difference > 0
    elif background.replacement:
        small, result = (render_replacement(background.replacement, each) for each in (photo.frame, size))
        is_edited = (matte > 0) | (_compute_difference(image, small) > 0)
        if background.replacement.size != (1, 1):
            layers.append((small, result.copy(), 1 - matte))
    else:
        result, is_edited = np.zeros((size[1], size[0], 3), np.uint8), matte > 0

    scale = np.divide(photo.frame, size)
    for rows, columns in _find_edited_strips(is_edited, size):
        to_source = np.column_stack([np.diag(scale), scale * (columns.start + 0.5, rows.start + 0.5) - 0.5])
        strip_size = result[rows, columns].shape[1::-1]
        strip = _upsample_strip(image, to_source, strip_size).astype(np.float32)
        for small, large, weight in layers:
            detail = cv2.subtract(large[rows, columns], _upsample_strip(small, to_source, strip_size), dtype=cv2.CV_32F)
            strip += detail * geometry.warp_affine(weight, to_source, strip_size, border_value=None)[..., None]
        result[rows, columns] = np.clip(strip + 0.5, 0, 255)
    return result


def _compute_difference(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the (h, w) uint8 largest absolute difference over the channels."""
    return np.maximum.reduce(cv2.split(cv2.absdiff(first, second)))


def _find_edited_strips(is_edited: np.ndarray, size: tuple[int, int]) -> Iterator[tuple[slice, slice]]:
    """Yield the rows and columns, in an image of `size`, of strips that cover the smaller mask `is_edited`."""
    mask = cv2.dilate(is_edited.view(np.uint8), np.ones((2 * _FILTER_RADIUS + 1,) * 2, np.uint8))
    scale_x, scale_y = np.divide(mask.shape[::-1], size)
    for top in range(0, size[1], _STRIP_HEIGHT):
        left, _, width, _ = cv2.boundingRect(mask[int(top * scale_y) : math.ceil((top + _STRIP_HEIGHT) * scale_y)])
        if width:
            yield slice(top, top + _STRIP_HEIGHT), slice(int(left / scale_x), math.ceil((left + width) / scale_x))


def _upsample_strip(image: np.ndarray, to_source: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    flags = cv2.WARP_INVERSE_MAP | cv2.INTER_CUBIC
    return cv2.warpAffine(image, to_source, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
