"""A partition of the photo into the visible regions of body parts and of carried objects."""

from dataclasses import dataclass

import cv2
import numpy as np

from shature.imageops import geometry
from shature.imageops.morphology import find_nearest_indices
from shature.structures.rig import ARM_LIMBS, BodyPart, Rig

FIRST_CARRIED = len(BodyPart) + 1  # region ids below this are `BodyPart` values
OFF_FRAME = 255  # in place of a region id or a label

# In torso lengths, or their squares.
_MIN_CARRIED_AREA = 0.006
_GRIP_DISTANCE = 0.09  # between a hand's bone and an object that it holds
_STRAP_LENGTH, _STRAP_OFFSET = 1.0, 0.2  # how far below a hand, and to its side, an object may hang
_MAX_CARRIED_COUNT = 6


@dataclass(frozen=True, eq=False)
class Regions:
    """Maps are (h, w), on the grid of `ArticulatedModel.to_photo`."""

    ids: np.ndarray  # uint8; a background pixel has the id of the nearest region
    distance: np.ndarray  # float32: pixels from the person's outline, positive inside
    carriers: dict[int, BodyPart]  # for each carried object's id, the hand that holds it, or the torso
    centroids: dict[int, np.ndarray]  # of each region that is not empty, in this grid's pixels


def find_regions(parts: np.ndarray, bags: np.ndarray, person: np.ndarray, rig: Rig, hidden: set[BodyPart]) -> Regions:
    """Give every pixel of the mask `person` to its part in `parts` or to a component of the mask `bags`.

    A hand that is `hidden` holds nothing.
    """
    ids = parts.copy() if parts.any() else np.full_like(parts, BodyPart.TOP)
    _, components, statistics, _ = cv2.connectedComponentsWithStats(bags.view(np.uint8))
    areas, carriers = statistics[1:, cv2.CC_STAT_AREA], {}
    for region, index in enumerate(np.argsort(-areas)[:_MAX_CARRIED_COUNT], FIRST_CARRIED):
        if areas[index] > _MIN_CARRIED_AREA * rig.torso_length**2:
            ids[components == index + 1] = region
            carriers[region] = _find_carrier(ids == region, rig, hidden)
    # Unassigned pixels of the person, such as the rim of cloth around a bag, belong to the body.
    body = (ids > 0) & (ids < FIRST_CARRIED)
    if body.any():
        ids = np.where(person & ~bags & (ids == 0), ids.ravel()[find_nearest_indices(body)], ids)
    ids = ids.ravel()[find_nearest_indices(ids > 0)]

    inside, outside = (cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 3) for mask in (person, ~person))
    rows, columns = np.nonzero(person)
    counts, *sums = (np.bincount(ids[rows, columns], weights) for weights in (None, columns, rows))
    centroids = {int(region): np.array(sums)[:, region] / counts[region] for region in np.flatnonzero(counts)}
    return Regions(ids, np.minimum(inside, 1e4) - np.minimum(outside, 1e4), carriers, centroids)


def _find_carrier(mask: np.ndarray, rig: Rig, hidden: set[BodyPart]) -> BodyPart:
    """Return the hand that touches the object in `mask` or that it hangs from, or else `BodyPart.TOP`."""
    rows, columns = np.nonzero(mask)
    distances = {BodyPart.TOP: _GRIP_DISTANCE}
    for hand in {limb.parts[2] for limb in ARM_LIMBS} - hidden:
        wrist, tip = rig.get_bone(hand)
        distance = geometry.compute_segment_distance(columns, rows, wrist, tip).min() / rig.torso_length
        offset, drop = (np.array([columns.mean(), rows.min()]) - (wrist + tip) / 2) / rig.torso_length
        hangs = 0 < drop < _STRAP_LENGTH and abs(offset) < _STRAP_OFFSET
        if drop > -0.45:  # an object that reaches far above the hand hangs from a shoulder
            distances[hand] = min(distance, 0.9 * _GRIP_DISTANCE) if hangs else distance
    return min(distances, key=distances.__getitem__)
