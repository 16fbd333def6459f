"""`frame="expand"`: padding of a photo with synthesized background, as far as the target poses need."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

import cv2
import numpy as np

from shature.compositing.inpainting import inpaint_background
from shature.imageops import geometry
from shature.imageops.filters import apply_gaussian_blur
from shature.imageops.resampling import resize_image
from shature.io.images import PaddedPhoto
from shature.structures import skeleton
from shature.structures.frame_fitting import find_extremities, shows_feet
from shature.structures.person import Person
from shature.structures.photo import Photo
from shature.structures.pose import ARMS, LEGS, Pose

# In torso lengths
_MAX_PADDING, _PADDING_STEP = 2, 0.25
_MARGIN = 0.1  # between a fingertip and the new edge
_BLUR_SIGMA, _BLUR_DISTANCE = 0.12, 0.3  # of the mirrored background, and from the old edge to its full strength


class Padding(NamedTuple):
    """In the pixels of `Photo.pixels`."""

    left: int
    top: int
    right: int


class FrameExpander:
    """Keeps each person's latest expansion for as long as the person lives, so that it is prepared only once."""

    def __init__(self) -> None:
        self._latest: WeakKeyDictionary[Person, tuple[Padding, Person]] = WeakKeyDictionary()

    def __call__(self, person: Person, resolve: Callable[[Person], Sequence[Pose]]) -> tuple[Person, list[Pose]]:
        """Return `person` in a frame that holds the poses that `resolve` fits to them, and those poses in it."""
        targets, limit = resolve_in_largest_frame(person, resolve), _get_max_padding(person)
        padding = Padding(*np.minimum(_measure_padding(person.skeleton, targets), limit).tolist())
        if not any(padding):
            return person, targets
        latest_padding, padded = self._latest.get(person, (None, person))
        if latest_padding != padding:
            padded = _pad_person(person, padding, _outpaint_background(person, padding))
            self._latest[person] = padding, padded
        return padded, [pose.transform(1, np.array(padding[:2]), padded.photo.frame) for pose in targets]


def resolve_in_largest_frame(person: Person, resolve: Callable[[Person], Sequence[Pose]]) -> list[Pose]:
    """Return the poses that `resolve` fits to `person` with the maximum padding, in the unpadded photo's pixels."""
    limit = _get_max_padding(person)
    # Only the size of these pixels is used.
    blank = np.broadcast_to(np.uint8(0), (*_get_padded_frame(person.photo, limit)[::-1], 3))
    poses = resolve(_pad_person(person, limit, blank))
    return [pose.transform(1, -np.array(limit[:2]), person.photo.frame) for pose in poses]


def _get_max_padding(person: Person) -> Padding:
    """An edge that crops the person is not moved, because the photo lacks the body beyond it."""
    length = round(_MAX_PADDING * skeleton.estimate_torso_length(person.skeleton))
    edges = person.classes[:, :2], person.classes[:2], person.classes[:, -2:]
    return Padding(*(0 if edge.any() else length for edge in edges))


def _measure_padding(source: Pose, targets: Sequence[Pose]) -> np.ndarray:
    """Return (left, top, right) pixels, which are 0 where the frame crops no more of `targets` than of `source`."""
    assert source.size is not None
    limbs, torso_length = ARMS + LEGS if shows_feet(source) else ARMS, skeleton.estimate_torso_length(source)
    points = np.array([find_extremities(pose, limbs) for pose in targets])
    has_moved = np.abs(points - find_extremities(source, limbs)).max(2) > 0.5
    x, y = points[has_moved].T
    overflow = np.array([(-x).max(initial=0), (-y).max(initial=0), (x - source.size[0]).max(initial=0)]) / torso_length
    step_counts = np.ceil((overflow + _MARGIN) / _PADDING_STEP) * (overflow > 0)
    return np.round(step_counts * _PADDING_STEP * torso_length).astype(int)


def _get_padded_frame(photo: Photo, padding: Padding) -> tuple[int, int]:
    return photo.frame[0] + padding.left + padding.right, photo.frame[1] + padding.top


def _pad_person(person: Person, padding: Padding, pixels: np.ndarray) -> Person:
    photo, frame, corner = person.photo, _get_padded_frame(person.photo, padding), np.array(padding[:2])
    left, top, right = (round(length * photo.downscale_factor) for length in padding)
    size = photo.size[0] + left + right, photo.size[1] + top
    borders = (padding.top, 0), (padding.left, padding.right)
    return replace(
        person,
        photo=PaddedPhoto(pixels, size, photo.name, photo, (left, top)),
        skeleton=person.skeleton.transform(1, corner, frame),
        classes=np.pad(person.classes, borders),
        details=None if person.details is None else np.pad(person.details, borders),
        all_poses=tuple(pose.transform(1, corner, frame) for pose in person.all_poses),
    )


def _outpaint_background(person: Person, padding: Padding) -> np.ndarray:
    """Return the padded photo. The padding mirrors the background without the person, and is blurred outward."""
    borders = padding.top, 0, padding.left, padding.right
    torso_length = skeleton.estimate_torso_length(person.skeleton)
    empty = inpaint_background(person.photo.pixels, person.classes, torso_length)
    mirrored = cv2.copyMakeBorder(empty, *borders, cv2.BORDER_REFLECT)
    frame, scale = mirrored.shape[1::-1], min(1, 4 / (_BLUR_SIGMA * torso_length))
    small = resize_image(mirrored, (max(1, round(frame[0] * scale)), max(1, round(frame[1] * scale))))
    blurred = cv2.convertScaleAbs(cv2.resize(apply_gaussian_blur(small, _BLUR_SIGMA * torso_length * scale), frame))
    is_padding = cv2.copyMakeBorder(np.zeros_like(person.classes), *borders, cv2.BORDER_CONSTANT, value=1)
    weight = geometry.linear_step(cv2.distanceTransform(is_padding, cv2.DIST_L2, 3), 0, _BLUR_DISTANCE * torso_length)
    pixels = cv2.blendLinear(blurred, mirrored, weight, 1 - weight)
    pixels[padding.top :, padding.left : frame[0] - padding.right] = person.photo.pixels
    return pixels
