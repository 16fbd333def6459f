"""Turns BlazePose's detections into complete skeletons."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from shature.errors import NoPersonError
from shature.imageops import geometry
from shature.perception import pedestrian_crops
from shature.perception.blazepose import BlazePose, Detection
from shature.resources import ASSETS
from shature.structures import skeleton
from shature.structures.photo import Photo
from shature.structures.pose import ARMS, LEGS, J, Pose

_VISIBILITY_THRESHOLD = 0.5
_MIN_TORSO_LENGTH = 4  # pixels
_TIGHT_CROP_PADDING = 0.5, 0.25  # (x, y) on each side, as fractions of the photo's longer side
# In torso lengths:
_MIN_HEADROOM = 0.36  # above the neck; with less, the frame cuts off the face
_HEAD_TEMPLATE_SIZE, _HEAD_TEMPLATE_HEIGHT = 0.7, 0.77  # its side, and its top edge above the neck
_MAX_NECK_SHIFT = 0.5  # between two detections of one person


class DetectedPerson(NamedTuple):
    skeleton: Pose  # complete, in the pixels of `Photo.pixels`
    visibility: np.ndarray  # (18,) bool


class PoseFinder:
    """With `pad_tight_crops`, a photo without a detection is padded and tried again.

    BlazePose's detector often misses a person who fills the frame. Pedestrian crops are always tried with padding too.
    """

    def __init__(self, *, pad_tight_crops: bool = False) -> None:
        self._estimator, self._pad_tight_crops = BlazePose(), pad_tight_crops

    def __call__(self, photo: Photo) -> list[DetectedPerson]:
        """Return every person in `photo`, largest first, or raise NoPersonError."""
        if people := self.detect(photo):
            return people
        raise make_no_person_error(photo)

    def detect(self, photo: Photo, *, padded: bool = False) -> list[DetectedPerson]:
        """Return every person in `photo`, largest first. With `padded`, the detector sees it with a wide border."""
        people = self._detect_with_padding(photo) if padded else self._estimator.detect(photo.pixels)
        if pedestrian_crops.is_pedestrian_crop(photo.frame):
            people = self._select_pedestrian(photo, people)
        elif not people and self._pad_tight_crops:
            people = self._detect_with_padding(photo)
        people = [person for person in people if skeleton.estimate_torso_length(person.guess) > _MIN_TORSO_LENGTH]
        return [_complete_detection(self._redetect_with_head(detection, photo), photo.frame) for detection in people]

    def _select_pedestrian(self, photo: Photo, detections: list[Detection]) -> list[Detection]:
        """Return the best plausible one, if any, of `detections` and of attempts with padding and in fixed regions."""
        candidates = detections + self._detect_with_padding(photo)
        for region in pedestrian_crops.get_expected_regions(photo.frame):
            candidates += self._estimator.detect_in_regions(photo.pixels, [region])
        plausible = [candidate for candidate in candidates if pedestrian_crops.fills_crop(candidate.guess, photo.frame)]
        return sorted(plausible, key=lambda candidate: -candidate.quality)[:1]

    def _detect_with_padding(self, photo: Photo) -> list[Detection]:
        x, y = (round(fraction * max(photo.frame)) for fraction in _TIGHT_CROP_PADDING)
        detections = self._estimator.detect(cv2.copyMakeBorder(photo.pixels, y, y, x, x, cv2.BORDER_REPLICATE))
        return [replace(each, guess=each.guess.transform(1, np.array([-x, -y]), photo.frame)) for each in detections]

    def _redetect_with_head(self, detection: Detection, photo: Photo) -> Detection:
        """If the frame cuts off the face, detect again with a head template pasted above the photo.

        BlazePose tells left from right by the face.
        """
        torso_length, neck = skeleton.estimate_torso_length(detection.guess), detection.guess.points[J.NECK]
        if neck[1] > _MIN_HEADROOM * torso_length:
            return detection
        padding = round(torso_length)
        canvas = Image.fromarray(cv2.copyMakeBorder(photo.pixels, padding, 0, 0, 0, cv2.BORDER_REPLICATE))
        head = self._head_template.resize((round(_HEAD_TEMPLATE_SIZE * torso_length),) * 2)
        left = round(neck[0] - _HEAD_TEMPLATE_SIZE / 2 * torso_length)
        canvas.paste(head, (left, round(padding + neck[1] - _HEAD_TEMPLATE_HEIGHT * torso_length)), head)
        canvas.paste(Image.fromarray(photo.pixels), (0, padding))
        for candidate in self._estimator.detect(np.asarray(canvas)):
            pose = candidate.guess.transform(1, np.array([0, -padding]), photo.frame)
            if is_same_person(pose, detection.guess):
                return replace(candidate, guess=pose)
        return detection

    @cached_property
    def _head_template(self) -> Image.Image:
        """The front view of the head proxy as RGBA, in a medium skin tone."""
        with Image.open(ASSETS / "spares/head.png") as views:
            side = views.height // 2
            return Image.fromarray((np.asarray(views)[:side, :side] * (1, 0.8, 0.68, 1)).astype(np.uint8))


def _complete_detection(detection: Detection, frame: tuple[int, int]) -> DetectedPerson:
    """Replace joints far outside `frame` by inferred ones. BlazePose is reliable only for those in or near it."""
    inside, visible = detection.guess.find_joints_inside(frame), detection.visibility > _VISIBILITY_THRESHOLD
    reliable = np.ones_like(inside)
    for _, knee, ankle in LEGS:
        reliable[knee] = inside[knee] or visible[knee]
        reliable[ankle] = inside[knee] and (inside[ankle] or visible[ankle])
    for _, elbow, wrist in ARMS:
        reliable[wrist] = inside[elbow] or inside[wrist]
    return DetectedPerson(skeleton.complete_pose(detection.guess.select_joints(reliable)), inside & visible)


def is_same_person(pose: Pose, reference: Pose) -> bool:
    shift = geometry.get_length(pose.points[J.NECK] - reference.points[J.NECK])
    return shift < _MAX_NECK_SHIFT * skeleton.estimate_torso_length(reference)


def make_no_person_error(photo: Photo) -> NoPersonError:
    return NoPersonError(f"No person was found in {photo.name}: use a photo that shows someone's head and shoulders.")
