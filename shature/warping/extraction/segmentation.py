"""Assignment of each of the person's pixels to a body part, from its label and its position on the skeleton.

Lengths are in torso lengths. A *position* along a limb is 0 at the shoulder or hip, 1 at the elbow or knee, 2 at the
wrist or ankle, and 3 at the tip. Arrays of shape (N,) have one element for each pixel of a `_PixelList`.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from shature.imageops import geometry
from shature.structures.labels import LOWER, SKIN, Label, is_unworn, select_labels
from shature.structures.rig import ARM_LIMBS, LEG_LIMBS, LIMBS, BodyPart, Limb, Rig
from shature.warping.extraction.sleeves import classify_sleeve_colors, refine_sleeve_boundary

MIN_HEM = 0.12  # position up to which a limb counts as bare
_MAX_HEM_ASYMMETRY = 0.5  # between the positions of the left and the right hem
_HEM_BINS = 20  # per part
_SKIN_WEIGHT = 2.5  # against 1 for cloth, which near a bare limb is mostly behind it
_MIN_SKIN_AREA = 0.012  # squared torso lengths on a pair of limbs; with less, they count as fully clothed
_MAX_HAND_OUTLIER_DISTANCE = 0.3
_FAR = 9.0  # exceeds every distance to a limb


@dataclass(frozen=True, eq=False)
class PartSegmentation:
    parts: np.ndarray  # (h, w) uint8 of `BodyPart`; 0 for background and bags
    hems: dict[Limb, float]  # the position at which cloth ends on each limb, in 0..2
    has_contrasting_sleeves: bool  # whether the sleeves are of another cloth than the torso


@dataclass(frozen=True, eq=False)
class _LimbProjection:
    """(N,) coordinates relative to one limb."""

    part: np.ndarray  # the nearest of its parts
    distance: np.ndarray  # from that part's default outline; negative inside
    position: np.ndarray  # 0..3
    extremity_distance: np.ndarray  # from the default outline of its hand or foot


class _PixelList:
    """The person's N pixels without bags, and their coordinates relative to the body."""

    def __init__(self, image: np.ndarray, labels: np.ndarray, rig: Rig) -> None:
        self.image, self.rig = image, rig
        self.rows, self.columns = np.nonzero((labels != Label.BACKGROUND) & (labels != Label.BAG))
        self.labels = labels[self.rows, self.columns]
        self.upper, self.lower, self.skin = (select_labels(self.labels, each) for each in ((Label.UPPER,), LOWER, SKIN))
        x, y = self.columns.astype(np.float32), self.rows.astype(np.float32)
        (torso_x, self.torso_y), (self.head_x, self.head_y) = (
            geometry.transform_points(geometry.invert_affine(rig.frames[part]), np.stack([x, y], 1)).T
            for part in (BodyPart.TOP, BodyPart.HEAD)
        )
        self.torso_distance = rig.compute_torso_distance(torso_x, self.torso_y)
        self.projections = {limb: _project_onto_limb(rig, limb, x, y) for limb in LIMBS}
        self.hand_distance = np.minimum(*(self.projections[limb].extremity_distance for limb in ARM_LIMBS))


def segment_parts(image: np.ndarray, labels: np.ndarray, rig: Rig) -> PartSegmentation:
    """Return the parts of the person with (h, w) `labels` in the (h, w, 3) `image`. `rig` is in those pixels."""
    pixels = _PixelList(image, labels, rig)
    hems = _estimate_unworn_hems(pixels) if is_unworn(labels) else _estimate_hems(pixels)
    parts = np.where(pixels.lower, BodyPart.HIPS, BodyPart.TOP)
    _assign_legs(parts, pixels)
    _assign_arms(parts, pixels, hems)
    has_contrasting_sleeves = _assign_contrasting_sleeves(parts, pixels, hems)
    # Unassigned skin near a hand would be baked into the torso's texture.
    near_hand = (pixels.torso_y > 0.35) & (pixels.hand_distance < _MAX_HAND_OUTLIER_DISTANCE)
    parts[(parts == BodyPart.TOP) & (pixels.labels == Label.ARMS) & near_hand] = 0
    jaw_y = np.maximum(0.25 - 1.6 * (pixels.head_x - 0.09 * np.sin(rig.head_yaw)) ** 2, 0.1)
    parts[(pixels.labels == Label.HAIR) | (pixels.labels == Label.FACE) & (pixels.head_y < jaw_y)] = BodyPart.HEAD
    part_map = np.zeros_like(labels)
    part_map[pixels.rows, pixels.columns] = parts
    return PartSegmentation(part_map, hems, has_contrasting_sleeves)


def _project_onto_limb(rig: Rig, limb: Limb, x: np.ndarray, y: np.ndarray) -> _LimbProjection:
    distances, positions = [], []
    for index, part in enumerate(limb.parts):
        start, end = rig.get_bone(part)
        (x0, y0), (dx, dy) = start.tolist(), ((end - start) / ((end - start) @ (end - start))).tolist()
        fraction = np.clip((x - x0) * dx + (y - y0) * dy, 0, 1)
        radius = limb.radii[index] + fraction * (limb.radii[index + 1] - limb.radii[index])
        distances.append(geometry.compute_segment_distance(x, y, start, end) / rig.torso_length - radius)
        positions.append(index + fraction)
    nearest = np.argmin(distances, 0)
    part_ids = nearest + limb.parts[0]
    return _LimbProjection(part_ids, np.choose(nearest, distances), np.choose(nearest, positions), distances[2])


def _estimate_hem(projection: _LimbProjection, cloth: np.ndarray, skin: np.ndarray) -> float:
    """Return the position with the most `cloth` above it and `skin` below it; NaN if too little is visible."""
    core, bin_count = (projection.distance < -0.01) & (projection.position < 2), 2 * _HEM_BINS
    cloth_counts, skin_counts = (
        np.bincount((projection.position[core & mask] * _HEM_BINS).astype(int), minlength=bin_count)
        for mask in (cloth, skin)
    )
    if cloth_counts.sum() + skin_counts.sum() < 8:
        return np.nan
    scores = np.concatenate([[0], np.cumsum(cloth_counts - _SKIN_WEIGHT * skin_counts)])
    return float(bin_count - np.argmax(scores[::-1])) / _HEM_BINS  # a tie goes to the longer hem


def _is_folded(rig: Rig, limb: Limb) -> bool:
    """Return whether the elbow or knee is bent by more than 120°."""
    proximal, distal = (geometry.normalize_vector(rig.frames[part][:, 1]) for part in limb.parts[:2])
    return bool(proximal @ distal < -0.5)


def _estimate_hems(pixels: _PixelList) -> dict[Limb, float]:
    rig, projections, labels = pixels.rig, pixels.projections, pixels.labels
    # A hand may lie in front of any limb, so its skin is excluded.
    arm_skin = (labels == Label.ARMS) & (pixels.hand_distance > 0.05)
    leg_skin = (labels == Label.LEGS) & (pixels.hand_distance > 0.08)
    shoulder_skin = (labels == Label.FACE) & (pixels.torso_y > 0) & (pixels.head_y > 0.4)
    hems = {
        limb: _estimate_hem(
            projections[limb], pixels.upper, arm_skin | shoulder_skin & (not rig.is_behind_torso(limb.parts[0]))
        )
        for limb in ARM_LIMBS
    }
    for limb, other in (ARM_LIMBS, ARM_LIMBS[::-1]):
        if _is_folded(rig, limb) and not _is_folded(rig, other) and hems[limb] < 1:  # the forearm hides its own sleeve
            hems[limb] = max(hems[limb], min(hems[other], 1.3))
        elif rig.is_behind_torso(limb.parts[0]) and not rig.is_behind_torso(other.parts[0]):
            hems[limb] = min(hems[limb], hems[other])
    hems |= {limb: _estimate_hem(projections[limb], pixels.lower, leg_skin) for limb in LEG_LIMBS}
    limb_skin = pixels.skin & (pixels.hand_distance > 0.08) & (labels != Label.FACE)
    for pair in (ARM_LIMBS, LEG_LIMBS):
        # Garments are symmetric, and an occlusion can only make a hem appear longer.
        skin_area = (limb_skin & (np.minimum(*(projections[limb].distance for limb in pair)) < 0)).sum()
        has_skin = skin_area > _MIN_SKIN_AREA * rig.torso_length**2
        shortest = min(np.nan_to_num([hems[limb] for limb in pair], nan=2.0)) if has_skin else 2.0
        hems |= {limb: hems[limb] if abs(hems[limb] - shortest) < _MAX_HEM_ASYMMETRY else shortest for limb in pair}
    return hems


def _estimate_unworn_hems(pixels: _PixelList) -> dict[Limb, float]:
    """Return the positions at which the cloth ends, for a garment without skin beside it."""
    hems: dict[Limb, float] = {}
    for pair, cloth in ((ARM_LIMBS, pixels.upper & (pixels.torso_distance > 0.07)), (LEG_LIMBS, pixels.lower)):
        projections = (pixels.projections[limb] for limb in pair)
        positions = np.concatenate([each.position[cloth & (each.distance < -0.01)] for each in projections])
        end = float(np.percentile(positions, 97)) if len(positions) > 0.015 * pixels.rig.torso_length**2 else 0.0
        hems |= dict.fromkeys(pair, 2.0 if end > 1.5 else end)
    return hems


def _assign_legs(parts: np.ndarray, pixels: _PixelList) -> None:
    """Assign pants, skin and shoes below the hips in `parts`, in place. Where legs overlap, the front one wins."""
    legs = sorted(LEG_LIMBS, key=lambda limb: pixels.rig.get_depth(limb.parts[1]))
    front, back = (pixels.projections[limb] for limb in legs)
    uncovered, pants = select_labels(pixels.labels, (Label.LEGS, Label.SHOES)), pixels.labels == Label.PANTS
    is_front = (front.distance < back.distance) | (front.distance < -0.03)
    is_front = _refine_leg_boundary(pixels, uncovered, front, back, is_front)
    part, distance, position = (
        np.where(is_front, getattr(front, name), getattr(back, name)) for name in ("part", "distance", "position")
    )
    part -= pants & (position >= 2)  # cloth that covers a shoe belongs to the shin
    np.copyto(parts, part, where=(uncovered | pants) & ((pixels.torso_y > 1) | (position > 0.3) & (distance < 0.1)))


def _refine_leg_boundary(
    pixels: _PixelList, mask: np.ndarray, front: _LimbProjection, back: _LimbProjection, is_front: np.ndarray
) -> np.ndarray:
    """Return `is_front`, with the pixels in `mask` divided by a watershed: a shoe may extend below the other ankle."""
    if not mask.any():
        return is_front
    rows, columns = pixels.rows[mask], pixels.columns[mask]
    top, left = max(rows.min() - 2, 0), max(columns.min() - 2, 0)
    crop, indices = pixels.image[top : rows.max() + 3, left : columns.max() + 3], (rows - top, columns - left)
    seeds = [(a.distance < -0.045) & (b.distance > 0) & (a.position < 2.4) for a, b in ((front, back), (back, front))]
    markers, inside = np.zeros(crop.shape[:2], np.int32), np.zeros(crop.shape[:2], bool)
    markers[indices], inside[indices] = (seeds[0] + 2 * seeds[1])[mask], True
    # A checkerboard has the largest gradient, so the watershed reaches the outside last.
    checkerboard = (np.add(*geometry.make_grid(crop.shape[1::-1])) % 2 * 255).astype(np.uint8)[..., None]
    basins = cv2.watershed(np.where(inside[..., None], cv2.GaussianBlur(crop, (0, 0), 0.8), checkerboard), markers)
    is_ambiguous = np.abs(front.distance - back.distance) < np.where(front.position < 2, 0.08, 0.22)
    refined = is_front.copy()
    refined[mask] = np.where((basins[indices] > 0) & is_ambiguous[mask], basins[indices] == 1, is_front[mask])
    # Reject a result in which one basin has taken both shoes.
    feet = mask & (front.position >= 2)
    old_imbalance, imbalance = (abs(2 * split[feet].sum() - feet.sum()) for split in (is_front, refined))
    return is_front if imbalance > old_imbalance + 0.2 * feet.sum() else refined


def _find_arm_skin(pixels: _PixelList, arm: _LimbProjection, in_front: np.ndarray, legs_clothed: bool) -> np.ndarray:
    """Return the (N,) mask of the skin of `arm`, including a shoulder or a hand that has another skin label."""
    upper_arm, beside_torso = arm.position < 1, pixels.torso_distance > 0
    over_chest = np.sin(pixels.rig.yaw) ** 2 * (pixels.torso_y > 0.25)
    near = arm.distance < np.where(upper_arm, 0.03 + 0.08 * over_chest, 0.15)
    labeled = (pixels.labels == Label.ARMS) & (near | beside_torso | (pixels.torso_y > 0.9))
    shoulder = (arm.distance < 0) & beside_torso | near & in_front & (over_chest > 0.5)
    shoulder &= upper_arm & (pixels.torso_y > 0)
    hand = in_front & (arm.distance < 0.04) & (arm.position > 1.7) & (pixels.head_y > 0.4)
    return labeled | pixels.skin & (shoulder | hand & ((pixels.labels != Label.LEGS) | legs_clothed))


def _assign_arms(parts: np.ndarray, pixels: _PixelList, hems: dict[Limb, float]) -> None:
    """Assign skin and sleeves in `parts`, in place. An arm behind the torso gets only the cloth beside the torso."""
    legs_clothed, min_distance = min(hems[limb] for limb in LEG_LIMBS) > 0.8, np.full(len(parts), _FAR)
    for limb in ARM_LIMBS:
        arm = pixels.projections[limb]
        in_front = np.isin(arm.part, [part for part in limb.parts if not pixels.rig.is_behind_torso(part)])
        beside_torso = pixels.torso_distance * np.where(arm.position < 1.5, 1.0, 0.35)
        max_distance = np.maximum(np.where(in_front, 0.005, -_FAR), beside_torso)
        sleeve = pixels.upper & (arm.position < hems[limb] + 0.2) & (hems[limb] > MIN_HEM)
        sleeve &= arm.distance < np.where(arm.position > 0, 0.2, 0.06)
        inset = np.where(sleeve, max_distance - arm.distance, -_FAR)
        sleeve &= refine_sleeve_boundary(
            pixels.image, pixels.rows, pixels.columns, inset, pixels.upper, pixels.rig.torso_length
        )
        mask = (sleeve | _find_arm_skin(pixels, arm, in_front, legs_clothed)) & (arm.distance < min_distance)
        parts[mask], min_distance[mask] = (arm.part - (sleeve & (arm.position >= 2)))[mask], arm.distance[mask]


def _assign_contrasting_sleeves(parts: np.ndarray, pixels: _PixelList, hems: dict[Limb, float]) -> bool:
    """Return whether sleeves and torso differ in color. If so, reassign their cloth by color in `parts`, in place."""
    scores = classify_sleeve_colors(pixels.image, pixels.rows, pixels.columns, parts * pixels.upper, pixels.rig)
    if scores is None:
        return False
    candidates = pixels.upper & (parts == BodyPart.TOP) & (scores > 0.3)
    min_distance = np.where(pixels.torso_y > 0.1, 0.07, 0.03)
    parts[pixels.upper & (scores < -0.3) & (pixels.torso_distance < 0.12)] = BodyPart.TOP
    for limb in ARM_LIMBS:
        arm, visible = (
            pixels.projections[limb],
            (pixels.torso_distance > -0.03) | (not pixels.rig.is_behind_torso(limb.parts[0])),
        )
        mask = candidates & visible & (arm.position < min(hems[limb] + 0.2, 2)) & (arm.distance < min_distance)
        parts[mask], min_distance[mask] = arm.part[mask], arm.distance[mask]
    return True
