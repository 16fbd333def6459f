"""Every change to the parser's output that depends on the skeleton.

Lengths are in torso lengths, and areas in squared torso lengths. `labels` is an (h, w) uint8 map of `Label` ids.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from shature.imageops import geometry
from shature.structures import skeleton
from shature.structures.labels import LOWER, SKIN, WAISTLINE, Label, is_unworn, select_labels
from shature.structures.pose import ARMS, BONES, J, Pose

_OTHER_PERSON_MARGIN = 0.1  # by which a pixel must be closer to another skeleton to be removed
_BONE_THICKNESS = 0.3  # of the bones that a connected component must touch
_MAX_BAG_DROP, _MAX_BAG_OFFSET = 1.4, 0.3  # from a wrist down to the top of a detached bag, and sideways to its center
_CHEST_LEVEL = 0.45  # fraction of the way from the neck to the hips
_MIN_BIB_AREA = 0.03  # of lower garment above _CHEST_LEVEL that indicates a one-piece garment
_HAND_LENGTH = 0.25
_FOREARM_RADIUS = 0.17
_MAX_OUTLIER_FRACTION = 0.1  # of a hand's pixels that may lie beyond _FOREARM_RADIUS
_MAX_PRINT_DISTANCE = 0.3  # from the spine to the centroid of a hole in the upper garment
_MAX_BACKGROUND_PRINT_DISTANCE = 0.14  # the same for a hole with background; farther out, it is the gap under an arm
_DOMINANT_LABEL_FRACTION = 0.7  # of an unworn garment's pixels


def finalize_labels(labels: np.ndarray, pose: Pose, other_poses: Sequence[Pose] = ()) -> np.ndarray:
    """Return the final labels of the person at `pose`, without other people and objects. Overwrites `labels`."""
    if other_poses:
        _remove_other_people(labels, pose, other_poses)
    correct(labels, pose)
    return labels * _find_attached_components(labels, pose)


def correct(labels: np.ndarray, pose: Pose) -> None:
    """Fix the parser's systematic confusions between labels, in place."""
    _fill_print_holes(labels, pose)
    _split_one_piece(labels, pose)
    relabel_hands(labels, pose)


def merge_unworn_garment(labels: np.ndarray) -> None:
    """Give a garment that nobody wears its dominant label, in place: the parser takes its hem for a second garment."""
    counts = np.bincount(labels.ravel(), minlength=len(Label))[1:]
    if is_unworn(labels) and counts.max() > _DOMINANT_LABEL_FRACTION * counts.sum():
        labels[labels > 0] = counts.argmax() + 1


def split_at_waist(labels: np.ndarray, garment_mask: np.ndarray, pose: Pose) -> None:
    """Relabel the part of a one-piece garment above WAISTLINE as UPPER, in place. The rest keeps its label."""
    rows, columns = np.nonzero(garment_mask)
    above = skeleton.compute_torso_coordinate(pose, columns, rows) < WAISTLINE
    labels[rows[above], columns[above]] = Label.UPPER


def relabel_hands(labels: np.ndarray, pose: Pose) -> None:
    """Relabel LEGS components that lie along a forearm as ARMS, in place: they are hands in front of the hips."""
    legs, torso_length = labels == Label.LEGS, skeleton.estimate_torso_length(pose)
    component_count, components = cv2.connectedComponents(legs.view(np.uint8))
    rows, columns = np.nonzero(legs)
    distances = [
        geometry.compute_segment_distance(
            columns, rows, elbow, wrist + _HAND_LENGTH * torso_length * geometry.normalize_vector(wrist - elbow)
        )
        for _, elbow, wrist in pose.points[np.array(ARMS)]
    ]
    component_ids = components[rows, columns]
    areas = np.bincount(component_ids, minlength=component_count)
    outliers = np.bincount(component_ids, np.minimum(*distances) > _FOREARM_RADIUS * torso_length, component_count)
    is_hand = (outliers < _MAX_OUTLIER_FRACTION * areas)[component_ids]
    labels[rows[is_hand], columns[is_hand]] = Label.ARMS


def _split_one_piece(labels: np.ndarray, pose: Pose) -> None:
    """Split a lower garment that reaches the chest, such as dungarees, at the waist."""
    lower = select_labels(labels, LOWER)
    rows, columns = np.nonzero(lower)
    bib_area = (skeleton.compute_torso_coordinate(pose, columns, rows) < _CHEST_LEVEL).sum()
    if bib_area > _MIN_BIB_AREA * skeleton.estimate_torso_length(pose) ** 2:
        split_at_waist(labels, lower, pose)


def _fill_print_holes(labels: np.ndarray, pose: Pose) -> None:
    """Relabel holes in the upper garment near the spine as UPPER, unless they contain skin or hair.

    The parser takes a bold print for a skirt, a bag or background.
    """
    upper = labels == Label.UPPER
    contours, _ = cv2.findContours(upper.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    enclosed = cv2.drawContours(np.zeros_like(labels), contours, -1, 1, cv2.FILLED) & ~upper
    hole_count, holes, _, centroids = cv2.connectedComponentsWithStats(enclosed)
    spine_distance = geometry.compute_segment_distance(
        centroids[:, 0], centroids[:, 1], pose.points[J.NECK], (pose.points[J.NECK] + 2 * pose.pelvis) / 3
    )

    def contains_any(*selection: Label) -> np.ndarray:
        return np.bincount(holes[select_labels(labels, selection)], minlength=hole_count) > 0

    max_distance = np.where(contains_any(Label.BACKGROUND), _MAX_BACKGROUND_PRINT_DISTANCE, _MAX_PRINT_DISTANCE)
    is_print = (spine_distance < max_distance * skeleton.estimate_torso_length(pose)) & ~contains_any(*SKIN, Label.HAIR)
    labels[is_print[holes] & (holes > 0)] = Label.UPPER


def _remove_other_people(labels: np.ndarray, pose: Pose, other_poses: Sequence[Pose]) -> None:
    y, x = np.nonzero(labels)
    other_distance = np.min([compute_bone_distance(other, x, y) for other in other_poses], 0)
    margin = _OTHER_PERSON_MARGIN * skeleton.estimate_torso_length(pose)
    is_other = other_distance + margin < compute_bone_distance(pose, x, y)
    labels[y[is_other], x[is_other]] = Label.BACKGROUND


def compute_bone_distance(pose: Pose, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return each point's distance to the nearest bone, in pixels."""
    x, y = x.astype(np.float32), y.astype(np.float32)
    return np.min([geometry.compute_segment_distance(x, y, pose.points[a], pose.points[b]) for a, b in BONES], 0)


def _find_attached_components(labels: np.ndarray, pose: Pose) -> np.ndarray:
    """Return the mask of the foreground components that touch a bone of `pose`, or are a bag that hangs from a hand."""
    bones, torso_length = np.zeros_like(labels), skeleton.estimate_torso_length(pose)
    lines = np.array([pose.points[list(bone)] for bone in BONES]).round().astype(np.int32)
    cv2.polylines(bones, list(lines), False, 1, max(1, round(_BONE_THICKNESS * torso_length)))
    component_count, components, statistics, _ = cv2.connectedComponentsWithStats(np.minimum(labels, 1))
    is_attached = np.bincount(components[bones > 0], minlength=component_count) > 0
    left, top, width, _, area = statistics.T
    is_bag = np.bincount(components[labels == Label.BAG], minlength=component_count) > area / 2
    for x, y in pose.points[[J.R_WRIST, J.L_WRIST]]:  # the parser misses thin straps
        drop, offset = (top - y) / torso_length, (left + width / 2 - x) / torso_length
        is_attached |= is_bag & (drop > 0) & (drop < _MAX_BAG_DROP) & (np.abs(offset) < _MAX_BAG_OFFSET)
    return is_attached[components]
