"""Combines pose estimation and parsing into a `Person`."""

from collections.abc import Callable

import numpy as np
import torch

from shature.errors import NoPersonError, ShaTureError
from shature.perception.contradictions import find_contradiction
from shature.perception.corrections import finalize_labels, merge_unworn_garment, relabel_hands
from shature.perception.framing import compute_person_box
from shature.perception.outline import fit_pose_to_labels, shows_legs_only
from shature.perception.parser import Parser
from shature.perception.pedestrian_crops import is_pedestrian_crop, make_foreground_prior
from shature.perception.people import DetectedPerson, PoseFinder, is_same_person, make_no_person_error
from shature.structures import skeleton
from shature.structures.labels import ATTRIBUTES, SKIN, Label, is_unworn, select_labels
from shature.structures.person import Person
from shature.structures.photo import Photo
from shature.structures.pose import HEAD, Pose

_MIN_PERSON_AREA = 0.1  # squared torso lengths
_MIN_HEAD_AREA = 0.02  # squared torso lengths
_MIN_TORSO_LENGTH = 0.15  # fraction of the photo's height; a smaller person in a reference may be a false detection
_HEAD_RADIUS = 0.3  # torso lengths
_MIN_HEAD_FRACTION = 0.03  # of the pixels within _HEAD_RADIUS of the head's centre
_MIN_SKIN_FRACTION = 0.03  # of the foreground, counting shoes


class Analyser:
    """Owns the pose estimator and the parser. `PoseFinder` describes `pad_tight_crops`."""

    def __init__(self, device: torch.device, *, pad_tight_crops: bool = False) -> None:
        self.find_people, self._parser = PoseFinder(pad_tight_crops=pad_tight_crops), Parser(device)

    def __call__(
        self,
        photo: Photo,
        *,
        index: int = 0,
        pose: Pose | None = None,
        labeller: Callable[[Pose], np.ndarray] | None = None,
    ) -> Person:
        """Return the `index`-th largest person in `photo`, or raise NoPersonError.

        `pose`, in the pixels of `photo.size`, replaces the pose estimator. `labeller` replaces the parser: it gets the
        complete skeleton and returns final labels of the size `photo.frame`.
        """
        if pose is None:
            people = self.find_people(photo)
            if not 0 <= index < len(people):
                raise ShaTureError(f"{photo.name} has no person number {index + 1}: choose from 1 to {len(people)}.")
        else:
            pose = pose.transform(1 / photo.downscale_factor, size=photo.frame)
            people = [DetectedPerson(skeleton.complete_pose(pose, f"The pose of {photo.name}"), pose.present)]
        poses = tuple(each.skeleton for each in people)
        if labeller:
            person = Person(photo, *people[index], labeller(poses[index]), poses)
        else:
            person = self._parse_person(photo, people[index], poses)
        if pose is None and not is_pedestrian_crop(photo.frame):
            if _is_false_detection(person.classes, person.skeleton):
                raise make_no_person_error(photo)
            if not labeller and (cause := find_contradiction(person)):
                person = self._detect_again(person, index, cause)
        if np.count_nonzero(person.classes) < _MIN_PERSON_AREA * skeleton.estimate_torso_length(person.skeleton) ** 2:
            raise make_no_person_error(photo)
        return person

    def _detect_again(self, person: Person, index: int, cause: str) -> Person:
        """Return the detection in the padded photo that agrees with its labels, or raise NoPersonError."""
        photo, other_poses = person.photo, [*person.all_poses[:index], *person.all_poses[index + 1 :]]
        for candidate in self.find_people.detect(photo, padded=True):
            if not any(is_same_person(candidate.skeleton, other) for other in other_poses):
                retried = self._parse_person(
                    photo, candidate, (*other_poses[:index], candidate.skeleton, *other_poses[index:])
                )
                if not find_contradiction(retried):
                    return retried
        raise NoPersonError(
            f"No reliable pose was found in {photo.name}, because {cause}: "
            "use a photo that shows the head and both shoulders."
        )

    def _parse_person(self, photo: Photo, detected: DetectedPerson, all_poses: tuple[Pose, ...]) -> Person:
        pose = detected.skeleton
        if is_pedestrian_crop(photo.frame):
            classes, details = self._parser(
                photo.pixels, (0, 0, *photo.frame), pose, make_foreground_prior(pose, photo.frame)
            )
        else:
            classes, details = self._parser(photo.pixels, compute_person_box(pose, photo.frame), pose)
        classes = finalize_labels(classes, pose, [other for other in all_poses if other is not pose])
        return Person(photo, *detected, classes, all_poses, details)

    def estimate_skeleton(self, photo: Photo, *, garment: bool = True) -> Pose:
        """Return the largest person's complete skeleton, in the pixels of `photo.size`.

        A photo of legs only is accepted, and with `garment` also one of a garment that nobody wears.
        """
        person = self.analyse_reference(photo)
        if not (garment or person.visibility.any() or shows_legs_only(person.classes)):
            raise make_no_person_error(photo)
        return person.skeleton.transform(photo.downscale_factor, size=photo.size)

    def analyse_reference(self, photo: Photo) -> Person:
        """Return the largest person. For legs only, or an unworn garment, the skeleton is fitted to the labels."""
        try:
            person = self(photo)
        except NoPersonError:
            return _make_person_from_labels(photo, self.parse_photo(photo))
        torso_length = skeleton.estimate_torso_length(person.skeleton)
        has_head = select_labels(person.classes, ATTRIBUTES["face"]).sum() > _MIN_HEAD_AREA * torso_length**2
        is_upright = skeleton.get_spine_direction(person.skeleton)[1] > 0  # else a shoe may have passed for a head
        if has_head and is_upright and torso_length > _MIN_TORSO_LENGTH * photo.frame[1]:
            return person
        labels = self.parse_photo(photo)
        return _make_person_from_labels(photo, labels) if shows_legs_only(labels) or is_unworn(labels) else person

    def parse_photo(self, photo: Photo) -> np.ndarray:
        """Return the parser's uncorrected (h, w) labels for a photo that one person or garment fills."""
        return self._parser(photo.pixels, (0, 0, *photo.frame)).classes


def _make_person_from_labels(photo: Photo, labels: np.ndarray) -> Person:
    merge_unworn_garment(labels)
    if (pose := fit_pose_to_labels(labels)) is None:
        raise make_no_person_error(photo)
    pose = skeleton.complete_pose(pose)
    relabel_hands(labels, pose)
    return Person(photo, pose, np.zeros_like(pose.present), labels)


def _is_false_detection(labels: np.ndarray, pose: Pose) -> bool:
    """Return whether `labels` has neither a head where `pose` puts it nor skin, as for a detection in cloth folds."""
    (x, y), radius = skeleton.get_head_center(pose), _HEAD_RADIUS * skeleton.estimate_torso_length(pose)
    if not (pose.find_joints_inside(labels.shape[::-1])[HEAD].all() and y > radius / 2):
        return False
    head_box = labels[max(0, int(y - radius)) : int(y + radius), max(0, int(x - radius)) : int(x + radius)]
    head_fraction = select_labels(head_box, ATTRIBUTES["face"]).mean()
    skin_fraction = select_labels(labels, (*SKIN, Label.SHOES)).sum() / max(np.count_nonzero(labels), 1)
    return bool(head_fraction < _MIN_HEAD_FRACTION and skin_fraction < _MIN_SKIN_FRACTION)
