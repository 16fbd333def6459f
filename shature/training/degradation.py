"""Synthetic source photos: a person rendered in another pose, with the errors that perception would add."""

from dataclasses import replace

import cv2
import numpy as np

from shature.imageops import geometry
from shature.pipeline.scene import Scene
from shature.structures import skeleton
from shature.structures.labels import Label
from shature.structures.person import Person
from shature.structures.photo import Photo
from shature.structures.pose import HEAD, JOINT_COUNT, J, Pose
from shature.structures.presets import load_presets
from shature.structures.retargeting import retarget_pose
from shature.structures.rig import FEET, HANDS
from shature.structures.viewport import Viewport

type Random = np.random.Generator

_PRESET_PROBABILITY = 0.3  # else the pose is another photo's
_TURN_PROBABILITY = 0.25  # of adding a large turn to that pose
_TURNED_YAW = 0.6  # radians from which a photo counts as turned
_HIDDEN_HAND_PROBABILITY, _HIDDEN_FOOT_PROBABILITY = 0.25, 0.04
_LABEL_ERROR_RANGE = 0.001, 0.011  # standard deviation of a label map's displacement, in torso lengths


def sample_pose(body: Pose, other: Pose, rng: Random) -> Pose:
    """Return a random pose for the person with the skeleton `body`. `other` is the skeleton of another photo."""
    if rng.random() < _PRESET_PROBABILITY:
        presets = list(load_presets().values())
        other = presets[rng.integers(len(presets))]
    other = other.mirror() if rng.random() < 0.5 else other
    yaw, turn = skeleton.estimate_body_yaw(body), 0.0
    if abs(yaw) > _TURNED_YAW and rng.random() < 0.7:  # people mostly bring a photo from the front
        turn = rng.normal(0, 0.15) - skeleton.estimate_body_yaw(other)
    elif rng.random() < _TURN_PROBABILITY:
        turn = np.radians(rng.choice([-70, 70, 180]) + rng.uniform(-25, 25))
    points = skeleton.rotate_yaw(other.points_3d, turn)
    pose = retarget_pose(Pose(points[:, :2], other.size, points[:, 2]), body)
    return pose.transform(1, rng.normal(0, (0.12, 0.01)) * skeleton.estimate_torso_length(body), body.size)


def render_source(scene: Scene, name: str, rng: Random) -> Person | None:
    """Return `scene` as if it were an analysed photo, or None if too little of the person is in its frame.

    At random, hands and feet are hidden, and the label map's boundaries are displaced.
    """
    probabilities: dict[int, float] = dict.fromkeys(HANDS, _HIDDEN_HAND_PROBABILITY)
    probabilities |= dict.fromkeys(FEET, _HIDDEN_FOOT_PROBABILITY)
    layers = [posed for posed in scene.stack.layers if rng.random() >= probabilities.get(posed.layer.region, 0)]
    scene, rig = replace(scene, stack=replace(scene.stack, layers=layers)), scene.stack.rig
    composite = scene.composite(Viewport.from_frame(scene.frame, scene.frame), maps=True)
    x, y = geometry.make_grid(scene.frame)
    error = rig.torso_length * rng.uniform(*_LABEL_ERROR_RANGE)
    dx, dy = (make_noise(scene.frame, rig.torso_length * rng.uniform(0.06, 0.2), rng) * error for _ in range(2))
    labels = cv2.remap(composite.warped.labels, x + dx, y + dy, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)
    if np.count_nonzero(labels * (labels != Label.BAG)) < 0.1 * rig.torso_length**2:
        return None
    return Person(Photo(composite.image, scene.frame, name), rig.pose, rig.pose.find_joints_inside(scene.frame), labels)


def jitter_keypoints(person: Person, rng: Random) -> Person:
    """Return `person` with joints that are as far off as a pose estimator puts them."""
    shifts = rng.normal(0, 0.02, (JOINT_COUNT, 2))
    shifts[[J.R_HIP, J.L_HIP]] += rng.normal(0, 0.025, 2)
    shifts[HEAD] = 0.3 * shifts[HEAD] + rng.normal(0, 0.012, 2)
    shifts[J.NECK] = shifts[[J.R_SHOULDER, J.L_SHOULDER]].mean(0)
    points = person.skeleton.points + shifts * skeleton.estimate_torso_length(person.skeleton) * rng.uniform(0, 1.1)
    return replace(person, skeleton=replace(person.skeleton, points=points))


def make_noise(size: tuple[int, int], cell_size: float, rng: Random) -> np.ndarray:
    """Return smooth noise of `size` with a standard deviation of about 1."""
    coarse = rng.standard_normal((int(size[1] / cell_size) + 2, int(size[0] / cell_size) + 2), np.float32)
    return cv2.resize(coarse, size, interpolation=cv2.INTER_CUBIC)
