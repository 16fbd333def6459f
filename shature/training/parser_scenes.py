"""The random geometry of one training image for the parser: the person's pose, the crop, and what surrounds them.

Affine maps are (3, 3) and go from the image's pixels to those of a stored photo.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from shature.imageops import geometry
from shature.perception.bone_maps import list_bones
from shature.structures.pose import Pose
from shature.structures.rig import ARM_LIMBS, LIMBS, Rig
from shature.training.parser_targets import SEGMENT_COUNT

_SEATED_PROBABILITIES = 0.08, 0.42  # in a tall image, and in a wider one
_MOVED_ARM_PROBABILITY = 0.1  # for each arm
_MAX_TALL_ASPECT = 0.6  # width over height
_SEGMENT_OF_BONE = [0, 0, 1, 2, 2, 3, 4, 4, 5, 6, 6, 7, 8, 8]  # in the order of `list_bones`
_BOX_MARGINS = np.array([[-0.5, -0.3], [0.5, 0.2]])  # torso lengths around the bones


@dataclass(frozen=True, eq=False)
class PhotoGeometry:
    """What is needed of a stored photo. Lengths are in its pixels."""

    size: np.ndarray  # (2,) width and height
    bones: np.ndarray  # (14, 2, 2)
    torso_length: float
    is_whole_body: bool

    @staticmethod
    def from_pose(pose: Pose, size: tuple[int, int]) -> PhotoGeometry:
        rig = Rig.from_pose(pose)
        return PhotoGeometry(np.array(size), list_bones(rig), rig.torso_length, pose.find_joints_inside(size).all())


class PersonPlacement(NamedTuple):
    to_photo: np.ndarray  # (SEGMENT_COUNT, 3, 3)
    is_moved: np.ndarray  # (SEGMENT_COUNT,) bool: against the trunk
    bones: np.ndarray  # (14, 2, 2) in the image
    torso_length: float  # in the image


def _make_rotation(angle: float) -> np.ndarray:
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def make_transform(linear: np.ndarray, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Return the (3, 3) map with the (2, 2) `linear` part that takes the point `source` to `target`."""
    matrix = np.eye(3)
    matrix[:2, :2], matrix[:2, 2] = linear, target - linear @ source
    return matrix


def _sample_articulation(photo: PhotoGeometry, is_seated: bool, rng: np.random.Generator) -> np.ndarray:
    """Return (SEGMENT_COUNT, 3, 3) maps that seat a standing person, or raise their arms."""
    matrices = np.tile(np.eye(3), (SEGMENT_COUNT, 1, 1))
    side, is_frontal, is_stretched = rng.choice([-1, 1]), rng.random() < 0.4, rng.random() < 0.25
    for index, limb in enumerate(LIMBS if photo.is_whole_body else ()):
        (root, middle), scale = photo.bones[2 + 3 * index], 1.0
        outward = np.sign(photo.bones[1, 0, 0] - root[0])
        if limb in ARM_LIMBS:
            if rng.random() > _MOVED_ARM_PROBABILITY * (1 + 2 * is_seated):
                continue
            upper_angle = outward * rng.choice([rng.uniform(-0.5, 0.6), rng.uniform(0.6, 2.8)])
            lower_angle = upper_angle + rng.uniform(-2.3, 2.3)
        elif not is_seated:
            continue
        elif is_frontal:
            upper_angle, lower_angle, scale = (
                outward * rng.uniform(-0.3, 1.2),
                rng.normal(0, 0.4),
                rng.uniform(0.35, 0.8),
            )
        else:
            upper_angle, scale = side * rng.uniform(0.9, 2.0), rng.uniform(0.7, 1.05)
            lower_angle = side * rng.normal(1.3 * is_stretched, 0.35)
        direction = geometry.normalize_vector(middle - root)
        upper = _make_rotation(upper_angle) @ (np.eye(2) + (scale - 1) * np.outer(direction, direction))
        matrices[1 + 2 * index] = make_transform(upper, root, root)
        matrices[2 + 2 * index] = make_transform(_make_rotation(lower_angle), middle, root + upper @ (middle - root))
    return matrices


def _transform_bones(matrices: np.ndarray, bones: np.ndarray) -> np.ndarray:
    matrices = matrices[_SEGMENT_OF_BONE]
    return bones @ matrices[:, :2, :2].transpose(0, 2, 1) + matrices[:, None, :2, 2]


def place_person(photo: PhotoGeometry, size: tuple[int, int], rng: np.random.Generator) -> PersonPlacement:
    """Return a random pose, build, rotation and framing of the person in an image of `size` (width, height)."""
    aspect = size[0] / size[1]
    matrices = _sample_articulation(photo, rng.random() < _SEATED_PROBABILITIES[aspect > _MAX_TALL_ASPECT], rng)
    is_moved = (matrices != np.eye(3)).any((1, 2))
    angle = rng.normal(0, rng.choice([0.06, 0.45, 1.6], p=[0.78, 0.18, 0.04] if photo.is_whole_body else [0.9, 0.1, 0]))
    widening = rng.uniform(1.1, 1.55) if rng.random() < 0.25 else rng.uniform(0.92, 1.1)
    view = make_transform(_make_rotation(angle) * (widening, 1), np.zeros(2), np.zeros(2))
    matrices = view @ matrices
    bones = _transform_bones(matrices, photo.bones)
    low, high = np.array([bones.min((0, 1)), bones.max((0, 1))]) + _BOX_MARGINS * photo.torso_length
    low[1] = min(low[1], bones[0, 1, 1] - 0.35 * photo.torso_length)
    if not is_moved.any():
        corners = (photo.size * np.array([[0, 0], [0, 1], [1, 0], [1, 1]])) @ view[:2, :2].T
        low, high = np.maximum(low, corners.min(0)), np.minimum(high, corners.max(0))
    extent, center = np.maximum(high - low, 0.3 * photo.torso_length), (low + high) / 2

    framing = rng.random()
    if framing < 0.1 and photo.is_whole_body:  # a close-up
        height = photo.torso_length * rng.uniform(0.9, 1.9)
        center = bones[0, 1] + (0, height * rng.uniform(0, 0.25))
    elif framing < (0.9 if aspect < _MAX_TALL_ASPECT or is_moved[5:].any() else 0.25):  # all of the box
        height = max(extent[1], 0.85 * extent[0] / aspect) * rng.uniform(0.95, 1.12)
        center[1] -= (not photo.is_whole_body) * max(height - extent[1], 0) / 2
    else:  # its top, or its bottom
        height = min(extent[0] / aspect * rng.uniform(0.7, 1.25), extent[1])
        center[1] += (extent[1] - height) / 2 * (1 if rng.random() < 0.15 else -1)
    scale = size[1] / height
    center += rng.normal(0, (0.03, 0.012)) * height
    matrices = make_transform(scale * np.eye(2), center, np.array(size) / 2) @ matrices
    bones = _transform_bones(matrices, photo.bones)
    return PersonPlacement(np.linalg.inv(matrices), is_moved, bones, scale * photo.torso_length * widening**0.3)


def place_neighbor(photo: PhotoGeometry, person: PersonPlacement, rng: np.random.Generator) -> np.ndarray:
    """Return the map to `photo` that puts its person beside `person`, mostly overlapping."""
    scale = photo.torso_length / person.torso_length * rng.uniform(0.85, 1.35)
    offset = np.array([rng.choice([-1, 1]) * rng.uniform(0.4, 1.1), rng.normal(0.05, 0.3)]) * person.torso_length
    linear = scale * _make_rotation(rng.normal(0, 0.15)) * (rng.choice([-1, 1]), 1)
    return make_transform(linear, person.bones[1, 0] + offset, photo.bones[1, 0])


def place_background(photo: PhotoGeometry, size: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    """Return a random map to `photo`, at about the scale at which it fills an image of `size`."""
    angle = rng.choice([0, np.pi / 2, rng.uniform(0, np.pi)], p=[0.6, 0.2, 0.2])
    linear = _make_rotation(angle) * photo.size[1] / size[1] * rng.uniform(0.45, 1.2, 2)
    return make_transform(linear, np.array(size) / 2, photo.size * rng.uniform((0, 0.3), (1, 0.7)))


def place_object(person: PersonPlacement, rng: np.random.Generator) -> np.ndarray:
    """Return a map that takes a table, a pole or a small object at the person's hips, hands or legs to -1..1."""
    kind = rng.choice(3, p=[0.35, 0.2, 0.45])
    half_size = rng.uniform(*[((0.7, 0.2), (2.5, 0.9)), ((0.02, 1), (0.09, 3)), ((0.1, 0.1), (0.45, 0.45))][kind])
    bone = person.bones[rng.choice([3, 4, 6, 7, 8, 9, 11, 12])]
    center = bone[rng.integers(2)] + rng.normal((0, (kind != 1) * half_size[1]), 0.2) * person.torso_length
    linear = _make_rotation(rng.normal(0, (0.2, 1.2, 0.6)[kind])) / (half_size[:, None] * person.torso_length)
    return make_transform(linear, center, np.zeros(2))


def perturb_bones(person: PersonPlacement, rng: np.random.Generator) -> np.ndarray:
    """Return the (14, 2, 2) bones with a pose estimator's errors: small ones, and at times a misplaced limb."""
    joint_errors = rng.normal(0, rng.uniform(0, 0.05), (len(LIMBS), 4, 2))
    for errors in joint_errors:
        if rng.random() < 0.04:
            errors[rng.integers(1, 3) :] += rng.normal(0, 0.25, 2)
    limb_errors = np.stack([joint_errors[:, :-1], joint_errors[:, 1:]], 2).reshape(-1, 2, 2)
    return person.bones + np.concatenate([rng.normal(0, 0.03, (2, 2, 2)), limb_errors]) * person.torso_length
