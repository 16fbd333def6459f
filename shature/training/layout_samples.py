"""Training samples of the layout network: the labels of a warp, and the true labels in the same pose."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from shature.data.prepared import PreparedData, Split
from shature.imageops import geometry
from shature.pipeline.prepared_source import PreparedSource
from shature.pipeline.scene import build_scene
from shature.structures import skeleton
from shature.structures.labels import SKIN, Label, select_labels
from shature.structures.person import Person
from shature.structures.rig import BodyPart, Rig
from shature.training.augmentation import scale_person
from shature.training.degradation import Random, jitter_keypoints, render_source, sample_pose
from shature.warping.attribute_transfer import make_outfit
from shature.warping.extraction.model import extract_parts
from shature.warping.layout import encode_yaws, render_layout_input
from shature.warping.posing import pose_outfit

_RESOLUTION = 56  # pixels per torso length of the textures: slightly finer than the network's input
_MAX_PHOTO_COUNT = 4000  # of each data set
_MIN_TURN = 0.85  # radians between the two people of a cross-identity sample
_FLATTEN_PROBABILITY = 0.2  # that a target pose loses its depth, as one from OpenPose has none


class LayoutSample(NamedTuple):
    maps: np.ndarray  # an encoded PNG of the warp's labels, its parts, and the true labels with BAG where unknown
    points: np.ndarray  # (18, 2) in its pixels
    turns: np.ndarray  # (8,) from `encode_yaws`


def _generate_samples(source: Person, targets: Iterable[Person], rng: Random) -> Iterator[LayoutSample]:
    model = extract_parts(source, _RESOLUTION)
    outfit = make_outfit(model)
    for target in targets:
        pose = target.skeleton
        if rng.random() < _FLATTEN_PROBABILITY:
            pose = skeleton.complete_pose(skeleton.flatten_pose(pose, target.visibility))
        stack = pose_outfit(model, outfit, model.rig.with_pose(pose))
        warped, viewport = render_layout_input(stack, target.photo.frame)
        truth = geometry.warp_affine(
            target.classes, viewport.to_photo, viewport.size, nearest=True, border_value=Label.BAG
        )
        maps = cv2.imencode(".png", np.dstack([warped.labels, warped.parts, truth]))[1]
        yield LayoutSample(maps, viewport.transform_pose(pose).points, encode_yaws(stack))


def generate_paired_samples(data: PreparedData, split: Split, rng: Random) -> Iterator[LayoutSample]:
    """Yield samples from each source photo of `split.pairs` to at most three of its targets."""
    targets, load_person = defaultdict(list), lru_cache(32)(data.load_person)
    for source, target in split.pairs:
        targets[source].append(target)
    for source in list(targets)[:_MAX_PHOTO_COUNT]:
        yield from _generate_samples(
            load_person(source), map(load_person, rng.permutation(targets[source])[:3].tolist()), rng
        )


def list_unpaired_photos(data: Sequence[PreparedData]) -> list[tuple[PreparedData, str]]:
    """Return (data set, name) of the training photos of each data set with fewer pairs than photos."""
    unpaired = [each for each in data if len(each.train.pairs) < len(each.train.photos)]
    return [(each, name) for each in unpaired for name in each.train.photos[:_MAX_PHOTO_COUNT]]


def generate_reconstruction_samples(photos: Sequence[tuple[PreparedData, str]], rng: Random) -> Iterator[LayoutSample]:
    """Yield reconstruction samples: each photo from itself with jittered joints, and from a round trip."""
    for data, name in photos:
        person = data.load_person(name)
        yield from _generate_samples(jitter_keypoints(person, rng), [person], rng)
        small = scale_person(person, min(1.0, 80 / Rig.from_pose(person.skeleton).torso_length))
        pose = sample_pose(small.skeleton, small.skeleton, rng)
        scene = build_scene(PreparedSource(small, with_background=False), pose, {}, None)
        if (rendered := render_source(scene, name, rng)) is not None:
            yield from _generate_samples(jitter_keypoints(rendered, rng), [person], rng)


def generate_cross_identity_samples(photos: Sequence[tuple[PreparedData, str]], rng: Random) -> Iterator[LayoutSample]:
    """Yield cross-identity samples, whose source is a similar person at another yaw: real pairs of turns are rare."""
    people = (data.load_person(name) for data, name in photos)
    described = [(_compute_descriptor(person), skeleton.estimate_body_yaw(person.skeleton)) for person in people]
    descriptors, yaws = (np.array([each[index] for each in described]) for index in (0, 1))
    targets = defaultdict(list)
    for index, (descriptor, yaw) in enumerate(described):
        others = np.flatnonzero(np.cos(yaws - yaw) < np.cos(_MIN_TURN))
        nearest = others[np.argsort(((descriptors[others] - descriptor) ** 2).sum(1))]
        for source in nearest[:8] if abs(yaw) > _MIN_TURN else rng.permutation(nearest[:3])[:1]:
            targets[source].append(index)
    for source, indices in targets.items():
        data, name = photos[source]
        yield from _generate_samples(
            data.load_person(name), (photos[i][0].load_person(photos[i][1]) for i in indices), rng
        )


def _compute_descriptor(person: Person) -> np.ndarray:
    """Return a vector of the label fractions in 16 horizontal bands, the hair's volume and the torso's width."""
    rig = Rig.from_pose(person.skeleton)
    to_photo = geometry.compose_affine(rig.frames[BodyPart.TOP], geometry.make_scaling(1 / 20, (-0.9, -0.8)))
    labels = geometry.warp_affine(person.classes, to_photo, (36, 48), nearest=True).reshape(16, -1)
    groups = SKIN, (Label.HAIR,), (Label.UPPER,), (Label.PANTS,), (Label.SKIRT,)
    bands = np.stack([select_labels(labels, group).sum(1) for group in groups], 1)
    bands[:5, 0] = 0  # the visible area of the face depends on the yaw
    total = bands.sum(1)
    widths = total[6:13] / 60 / np.hypot(np.cos(rig.yaw), 0.75 * np.sin(rig.yaw))
    return np.concatenate([(bands / (total[:, None] + 8)).ravel(), bands[:7, 1] / 15, widths])
