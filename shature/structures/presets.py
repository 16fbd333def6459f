"""Named poses. `assets/poses.json` gives each as the directions of its bones in 3D."""

import json
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from shature.errors import ShaTureError
from shature.imageops import geometry
from shature.resources import ASSETS
from shature.structures.pose import ARMS, HEAD, LEGS, HandShape, J, Pose
from shature.structures.skeleton import TEMPLATE, rotate_yaw

SIZE = (704, 1024)  # (width, height) of every preset's frame
_TORSO_LENGTH = 232  # pixels
_GROUND_FRACTION = 0.92  # y of the lowest joint, over the frame's height
_LIMBS = dict(zip(("right_arm", "left_arm", "right_leg", "left_leg"), ARMS + LEGS, strict=True))


class Gesture(NamedTuple):
    """Directions are (2, 3): the upper arm and the forearm as (outward, down, forward) in the body's frame."""

    directions: dict[int, np.ndarray]  # by index into `ARMS`, for the arms that make the gesture
    tucked: np.ndarray | None  # the most compact directions that are still this gesture
    hand: HandShape  # of each arm that makes it


@cache
def _load_specs() -> dict[str, dict[str, Any]]:
    return json.loads((ASSETS / "poses.json").read_text())


@cache
def load_presets() -> dict[str, Pose]:
    """Return the complete pose of each preset by name, in a frame of `SIZE`. A gesture's is that of `stand+NAME`."""
    return {name: _build_preset(spec) for name, spec in _load_specs().items()}


@cache
def load_gestures() -> dict[str, Gesture]:
    """Return the presets that move only arms, by name. Every other preset is a stance."""
    return {
        name: Gesture(
            {list(_LIMBS).index(arm): np.array(spec[arm]) for arm in spec["gesture"]},
            np.array(spec["tucked"]) if "tucked" in spec else None,
            _get_hand_shape(spec, spec["gesture"][0]),
        )
        for name, spec in _load_specs().items()
        if "gesture" in spec
    }


def is_preset(name: object) -> bool:
    """Return whether `name` consists of preset names joined by "+"."""
    return isinstance(name, str) and all(part.strip() in load_presets() for part in name.split("+"))


def split_preset(name: str) -> tuple[str | None, str | None]:
    """Return the stance and the gesture of a `name` that `is_preset` accepts, with None for an absent one."""
    parts = [part.strip() for part in name.split("+")]
    stances, gestures = ([part for part in parts if (part in load_gestures()) == kind] for kind in (False, True))
    for kind, names in (("stance", stances), ("gesture", gestures)):
        if len(names) > 1:
            raise ShaTureError(f"The pose {name!r} has more than one {kind}: combine one stance with one gesture.")
    return next(iter(stances), None), next(iter(gestures), None)


def _get_hand_shape(spec: dict[str, Any], arm: str) -> HandShape:
    return HandShape(spec.get(arm.replace("arm", "hand"), HandShape.RELAXED))


def _rotate_roll(points: np.ndarray, degrees: float) -> np.ndarray:
    """Rotate (..., 3) `points` about the depth axis, clockwise in the image."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return points @ np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])


def _build_preset(spec: dict[str, Any]) -> Pose:
    """Return the pose that an entry of `poses.json` describes.

    A limb lists the directions of its two bones as (outward, down, forward). The angles are in degrees: `turn` is the
    body's yaw, `lean` the torso's roll, and `look` and `tilt` are the head's yaw and roll relative to the torso.
    `right_hand` and `left_hand` are shapes. `gesture` and `tucked` are read by `load_gestures`.
    """
    points = TEMPLATE.copy()
    head_center = TEMPLATE[[J.R_EAR, J.L_EAR]].mean(0)
    head = rotate_yaw(TEMPLATE[HEAD] - head_center, np.radians(spec.get("look", 0)))
    points[HEAD] = _rotate_roll(head, spec.get("tilt", 0)) + head_center
    upper_body = [*HEAD, J.NECK, J.R_SHOULDER, J.L_SHOULDER]
    points[upper_body] = _rotate_roll(points[upper_body] - (0, 1, 0), spec.get("lean", 0)) + np.array([0, 1, 0])
    for name, joints in _LIMBS.items():
        for index in (0, 1):
            bone = TEMPLATE[joints[index + 1]] - TEMPLATE[joints[index]]
            if name in spec:
                direction = np.multiply(spec[name][index], (-1 if name.startswith("right") else 1, 1, -1))
                bone = geometry.normalize_vector(direction) * geometry.get_length(bone)
            points[joints[index + 1]] = points[joints[index]] + bone
    points = rotate_yaw(points, np.radians(spec.get("turn", 0))) * _TORSO_LENGTH
    center_x = (points[:, 0].min() + points[:, 0].max()) / 2
    offset = SIZE[0] / 2 - center_x, _GROUND_FRACTION * SIZE[1] - points[:, 1].max()
    hands = _get_hand_shape(spec, "right_arm"), _get_hand_shape(spec, "left_arm")
    return Pose(points[:, :2] + offset, SIZE, points[:, 2], hands)
