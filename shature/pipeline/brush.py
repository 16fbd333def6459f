"""Brush strokes on a photo, which correct its labels or protect a region from change."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

import cv2
import numpy as np
from PIL import Image, ImageChops

from shature.errors import ShaTureError
from shature.imageops.resampling import resize_image
from shature.io.images import decode_at_size
from shature.pipeline.result import Result
from shature.structures.labels import BODY, Label, select_labels
from shature.structures.person import Person
from shature.structures.photo import Photo

_MIN_BODY_FRACTION = 0.1  # of the parser's body pixels that must remain
_FEATHER_RADIUS = 0.003  # outside a protected region, as a fraction of the photo's longer side


class Stroke(NamedTuple):
    """A polyline with round caps, in the pixels of `Photo.pixels`."""

    label: Label | None  # below `CLASS_COUNT`; None protects the region
    radius: float
    points: tuple[tuple[float, float], ...]


class LabelCorrector:
    """Keeps each person's latest correction for as long as the person lives, so that it is prepared only once."""

    def __init__(self) -> None:
        self._latest: WeakKeyDictionary[Person, tuple[list[Stroke], Person]] = WeakKeyDictionary()

    def __call__(self, person: Person, strokes: Sequence[Stroke]) -> Person:
        """Return `person` with the labels of `strokes`, painted in order. Protecting strokes are ignored."""
        strokes = [stroke for stroke in strokes if stroke.label is not None]
        if not strokes:
            return person
        latest_strokes, corrected = self._latest.get(person, (None, person))
        if latest_strokes != strokes:
            classes = _paint_labels(person.classes, strokes)
            details = None if person.details is None else person.details * (classes == person.classes)
            corrected = replace(person, classes=classes, details=details)
            self._latest[person] = strokes, corrected
        return corrected


def protect_region(result: Result, photo: Photo, strokes: Sequence[Stroke]) -> Result:
    """Return `result` with the pixels of `photo`, opaque, under the protecting `strokes`."""
    strokes = [stroke for stroke in strokes if stroke.label is None]
    if not strokes:
        return result
    assert result.photo_box is not None and result.mask is not None
    left, top, right, bottom = result.photo_box
    size, feather_radius = (right - left, bottom - top), max(1, round(_FEATHER_RADIUS * max(photo.frame)))
    weight = np.zeros(photo.frame[::-1], np.uint8)
    for stroke in strokes:
        _draw_stroke(weight, stroke._replace(radius=stroke.radius + feather_radius + 1), 255)
    alpha = Image.fromarray(resize_image(cv2.blur(weight, (2 * feather_radius + 1,) * 2), size))
    overlay, image, mask = Image.fromarray(decode_at_size(photo, size)), result.image.copy(), result.mask.copy()
    if image.mode == "RGBA":
        overlay.putalpha(alpha)
        image.alpha_composite(overlay, (left, top))
    else:
        image.paste(overlay, (left, top), alpha)
    mask.paste(ImageChops.screen(mask.crop(result.photo_box), alpha), (left, top))
    return replace(result, image=image, mask=mask)


def _paint_labels(classes: np.ndarray, strokes: Sequence[Stroke]) -> np.ndarray:
    painted = classes.copy()
    for stroke in strokes:
        _draw_stroke(painted, stroke, int(stroke.label or 0))
    if select_labels(painted, BODY).sum() < _MIN_BODY_FRACTION * select_labels(classes, BODY).sum():
        raise ShaTureError("The brush has erased the person: undo the last stroke.")
    return painted


def _draw_stroke(canvas: np.ndarray, stroke: Stroke, value: int) -> None:
    points = np.round([stroke.points[0], *stroke.points]).astype(np.int32)  # a single point becomes a segment
    cv2.polylines(canvas, [points], False, value, max(1, round(2 * stroke.radius)))
