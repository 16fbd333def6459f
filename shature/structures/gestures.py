"""Application of presets to a person. A stance replaces the whole pose, and a gesture only the arms that make it."""

from collections.abc import Iterator, Mapping
from itertools import product

import numpy as np

from shature.imageops import geometry
from shature.structures import skeleton
from shature.structures.frame_fitting import find_limb_extremities, fit_into_frame, shows_feet
from shature.structures.labels import Label
from shature.structures.person import Person
from shature.structures.pose import ARMS, HEAD, HandShape, Pose
from shature.structures.presets import Gesture, load_gestures, load_presets, split_preset
from shature.structures.retargeting import estimate_arm_lengths, retarget_pose

_TUCK_FRACTIONS = np.linspace(0, 1, 6)
_SWING_ANGLES = np.radians([0, 35, 70])  # about the spine; in a side view they move the hand off the face
_HEAD_CLEARANCE = 0.45  # torso lengths
# A candidate's cost is its tuck fraction (0..1) plus these.
_OVERFLOW_COST = 50  # per torso length by which a fingertip is outside the frame
_ELBOW_OVERFLOW_COST, _HEAD_OVERLAP_COST = 3, 4  # per torso length
_SWING_COST = 0.25  # per radian
_FORESHORTENING_COST, _FAR_ARM_COST = 1.5, 0.4
_OTHER_ARM_COST, _OCCLUDED_ARM_COST, _OCCUPIED_ARM_COST = 0.3, 0.8, 0.8
_GRIP_RADIUS = 0.3  # torso lengths around a wrist
_MIN_BAG_FRACTION = 0.05  # of the pixels within `_GRIP_RADIUS`


def apply_preset(name: str, person: Person) -> Pose:
    """Return the complete pose of `person` in the stance, gesture or "stance+gesture" `name`, in their frame."""
    stance, gesture_name = split_preset(name)
    source = person.skeleton
    if gesture_name is None:
        return retarget_pose(load_presets()[name.strip()], source)
    gesture = load_gestures()[gesture_name]
    if stance == "stand":  # each gesture has its own standing pose
        pose = retarget_pose(load_presets()[gesture_name], source)
        if max(_measure_overflow(pose, index)[0] for index in gesture.directions) < 1e-3:
            return pose
    pose = retarget_pose(load_presets()[stance], source) if stance else source
    return apply_gesture(pose, gesture, (_compute_arm_cost(person, 0), _compute_arm_cost(person, 1)))


def build_preset(name: str) -> Pose:
    """Return the preset `name` with the template's proportions, in the presets' own frame."""
    stance, gesture = split_preset(name)
    if stance and gesture and stance != "stand":
        return apply_gesture(load_presets()[stance], load_gestures()[gesture])
    return load_presets()[gesture or stance or name]


def apply_gesture(pose: Pose, gesture: Gesture, arm_costs: tuple[float, float] = (0, 0)) -> Pose:
    """Return the complete `pose` with the elbows and wrists of `gesture`, and its fingertips inside the frame.

    In order of preference, it uses the other arm, tucks the elbow, shifts the body, and scales it. Only the last two
    move any other joint. `arm_costs` penalizes the right and the left arm, for a gesture that needs one.
    """
    candidates = []
    for cost, arms in _list_variants(gesture):
        candidate = _set_arms(pose, arms, gesture.hand)
        for index in arms:
            cost += arm_costs[index] + _measure_overflow(candidate, index) @ (_OVERFLOW_COST, _ELBOW_OVERFLOW_COST)
            cost += _HEAD_OVERLAP_COST * _measure_head_overlap(candidate, index)
            cost += _FORESHORTENING_COST * _measure_foreshortening(candidate, index)
            cost += _FAR_ARM_COST * np.sin(skeleton.estimate_body_yaw(pose)) * (index - 0.5)
        candidates.append((cost, candidate, list(arms)))
    _, best, indices = min(candidates, key=lambda candidate: candidate[0])
    return fit_into_frame([best], pose, arms=indices, legs=shows_feet(pose), fingertips_only=True)[0]


def _list_variants(gesture: Gesture) -> Iterator[tuple[float, dict[int, np.ndarray]]]:
    """Yield the cost and the directions of each variant: the other arm, tucked, or swung toward the body's front."""
    is_one_armed, is_fixed = len(gesture.directions) == 1, gesture.tucked is None
    mirrored = {1 - index: bones for index, bones in gesture.directions.items()}
    sides = [(0, gesture.directions), (_OTHER_ARM_COST, mirrored)][: 1 + is_one_armed]
    swings = _SWING_ANGLES if is_one_armed and not is_fixed else [0]
    for (cost, arms), tuck, swing in product(sides, [0] if is_fixed else _TUCK_FRACTIONS, swings):
        if gesture.tucked is not None:
            arms = {index: bones + tuck * (gesture.tucked - bones) for index, bones in arms.items()}
        swung = {index: skeleton.rotate_yaw(bones, swing) for index, bones in arms.items()}
        yield cost + tuck + _SWING_COST * swing, swung


def _set_arms(pose: Pose, directions: Mapping[int, np.ndarray], hand: HandShape) -> Pose:
    """Return `pose` with the arms of `directions`, as `Gesture` defines them, rotated by the body's yaw and roll."""
    points, down = pose.points_3d, skeleton.get_spine_direction(pose)
    if hand == HandShape.OPEN and down[1] > 0:  # a person who leans still raises a hand nearly vertically
        down = geometry.normalize_vector(down + np.array([0, 2 * down[1]]))
    lengths, yaw = estimate_arm_lengths(pose), skeleton.estimate_body_yaw(pose)
    for index, arm_directions in directions.items():
        bones = arm_directions * (1 if index else -1, 1, -1)
        bones = skeleton.rotate_yaw(bones * (lengths / np.linalg.norm(bones, axis=1))[:, None], yaw)
        bones[:, :2] = bones[:, :2] @ np.array([geometry.get_perpendicular(down), down])
        shoulder, *moved = ARMS[index]
        points[moved] = points[shoulder] + bones.cumsum(0)
    right, left = (hand if index in directions else shape for index, shape in enumerate(pose.hands))
    return Pose(points[:, :2], pose.size, points[:, 2], (right, left))


def _measure_overflow(pose: Pose, arm_index: int) -> np.ndarray:
    """Return (2,) torso lengths by which the fingertips and the elbow are outside the frame."""
    assert pose.size is not None
    points = find_limb_extremities(pose, ARMS[arm_index])
    overflow = np.maximum(-points, 0) + np.maximum(points - pose.size, 0)
    overflow[1, 1] = 0  # an elbow below a portrait's frame looks natural
    return overflow.sum(1) / skeleton.estimate_torso_length(pose)


def _measure_head_overlap(pose: Pose, arm_index: int) -> float:
    """Return the torso lengths by which the hand is closer to the head's center than `_HEAD_CLEARANCE`."""
    hand = pose.points[ARMS[arm_index][2]], find_limb_extremities(pose, ARMS[arm_index])[0]
    x, y = pose.points[HEAD].mean(0)
    distance = geometry.compute_segment_distance(x, y, *hand) / skeleton.estimate_torso_length(pose)
    return max(_HEAD_CLEARANCE - float(distance), 0)


def _measure_foreshortening(pose: Pose, arm_index: int) -> float:
    """Return the squared fraction, in 0..1, of the upper arm's length that lies along the depth axis."""
    bone = np.diff(pose.points_3d[list(ARMS[arm_index][:2])], axis=0)[0]
    return float(bone[2] ** 2 / (bone @ bone))


def _compute_arm_cost(person: Person, arm_index: int) -> float:
    """Return the penalty for an arm that the photo hides, or whose hand holds a bag or touches the head."""
    _, elbow, wrist = ARMS[arm_index]
    radius = _GRIP_RADIUS * skeleton.estimate_torso_length(person.skeleton)
    (left, top), (right, bottom) = np.maximum(person.skeleton.points[wrist] + [[-radius], [radius]], 0).astype(int)
    bag_fraction = np.count_nonzero(person.classes[top:bottom, left:right] == Label.BAG) / (2 * radius) ** 2
    occluded_fraction = 1 - person.visibility[[elbow, wrist]].mean()
    is_occupied = (
        bag_fraction > _MIN_BAG_FRACTION or _measure_head_overlap(person.skeleton, arm_index) > _HEAD_CLEARANCE / 3
    )
    return float(_OCCLUDED_ARM_COST * occluded_fraction + _OCCUPIED_ARM_COST * is_occupied)
