"""Geometric and photometric augmentation of analyzed photos."""

from dataclasses import replace

import cv2
import numpy as np

from shature.imageops.resampling import resize_image, resize_labels
from shature.structures.labels import LOWER, Label, select_labels
from shature.structures.person import Person
from shature.structures.photo import Photo
from shature.structures.pose import MIRRORED_JOINTS
from shature.structures.viewport import Viewport
from shature.training.degradation import Random

_WIDTH_SCALE_RANGE = 0.94, 1.12
_GAMMA_RANGE, _GAIN_RANGE = (0.75, 1.25), (0.95, 1.12)
_RECOLOR_PROBABILITY = 0.2


def augment_people(people: list[Person], rng: Random) -> list[Person]:
    """Return `people` under one random flip, horizontal scale, tone curve, and permutation of the clothes' channels."""
    flip, width_scale = rng.random() < 0.5, rng.uniform(*_WIDTH_SCALE_RANGE)
    gamma = rng.uniform(*_GAMMA_RANGE) * rng.uniform(0.96, 1.04, 3)
    gain = rng.uniform(*_GAIN_RANGE)
    curve = np.minimum(255 * gain * np.linspace(0, 1, 256)[:, None] ** gamma, 255).astype(np.uint8)
    permutation = np.eye(3)[rng.permutation(3)] if rng.random() < _RECOLOR_PROBABILITY else None
    augmented = []
    for person in people:
        size = round(person.photo.frame[0] * width_scale), person.photo.frame[1]
        pixels = cv2.LUT(cv2.resize(person.photo.pixels, size, interpolation=cv2.INTER_CUBIC), curve[None])
        classes, visibility = resize_labels(person.classes, size), person.visibility
        points = (person.skeleton.points + 0.5) * np.divide(size, person.photo.frame) - 0.5
        pose = replace(person.skeleton, points=points, size=size)
        if permutation is not None:
            clothes = select_labels(classes, (Label.UPPER, *LOWER))
            cv2.copyTo(cv2.transform(pixels, permutation), clothes.view(np.uint8), pixels)
        if flip:
            pose = pose.mirror().transform(1, np.array([-1, 0]), size)
            pixels, classes, visibility = cv2.flip(pixels, 1), cv2.flip(classes, 1), visibility[MIRRORED_JOINTS]
        augmented.append(Person(Photo(pixels, size, person.photo.name), pose, visibility, classes))
    return augmented


def scale_person(person: Person, scale: float) -> Person:
    """Return `person` with the photo, labels and skeleton resized by about `scale`."""
    viewport = Viewport.from_scale(person.photo.frame, scale)
    photo = Photo(resize_image(person.photo.pixels, viewport.size), viewport.size, person.photo.name)
    labels = resize_labels(person.classes, viewport.size)
    return Person(photo, viewport.transform_pose(person.skeleton), person.visibility, labels)
