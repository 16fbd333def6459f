"""Reads the pixel labels of Clothing Co-Parsing (Yang, Luo and Lin, CVPR 2014) as `Label` ids."""

from pathlib import Path

import numpy as np
from PIL import Image

from shature.errors import ShaTureError
from shature.imageops import geometry
from shature.perception.corrections import split_at_waist
from shature.structures import skeleton
from shature.structures.labels import Label
from shature.structures.pose import ARMS, LEGS, J, Pose

IGNORE = 255  # the id of pixels that have no single right label

_IDS = {
    Label.BACKGROUND: [0],
    Label.FACE: [15, 17, 47],  # earrings and glasses
    Label.HAIR: [19, 20],
    Label.UPPER: [4, 5, 6, 8, 10, 11, 13, 22, 23, 24, 26, 37, 38, 48, 49, 51, 52, 54, 55],
    Label.ARMS: [9, 18, 34, 57],  # gloves and what is worn on wrists
    Label.PANTS: [25, 27, 30, 31, 40],
    Label.LEGS: [45, 53],  # stockings and tights
    Label.SHOES: [7, 12, 16, 21, 28, 32, 36, 39, 43, 44, 58],
    Label.SKIRT: [42],
    Label.BAG: [2, 33, 56],
}
ID_COUNT = 59
_SKIN, _DRESS, _ROMPER, _SUIT, _BELT = 41, 14, 35, 46, 3
_DETAIL_IDS = {
    Label.DRESS: [_DRESS, _ROMPER],
    Label.OUTER: [4, 10, 11, 13, 24, 55],
    Label.BELT: [_BELT],
    Label.HEADWEAR: [20],
    IGNORE: [1, 22, 29, _SUIT],  # a hoodie may be an outer layer, and a suit has one
}
_BELT_PROBE_LENGTH = 0.1  # torso lengths below a belt, at which the garment that it is worn on is looked up
# Dresses, rompers, suits, stockings, tights, belts and bags have no one right answer among upper and pants.
AMBIGUOUS = (_DRESS, _ROMPER, _SUIT, 45, 53, 3, 2, 33, 56)
_MAX_JACKET_LENGTH = 1.3  # torso lengths; from the waist to here, a suit may be jacket or trousers


def list_labelled_photos(root: Path) -> list[tuple[Path, Path]]:
    """Return (photo, label file) paths for a clone of the repository, or a copy with `labels/NNNN.png` files."""
    files = sorted([*root.glob("labels/*.png")] or root.glob("annotations/pixel-level/*.mat"))
    if not files:
        raise ShaTureError(f"{root} has no pixel labels: give a clone of the Clothing Co-Parsing repository.")
    return [(root / "photos" / f"{file.stem}.jpg", file) for file in files]


def read_ids(path: Path) -> np.ndarray:
    """Return the (h, w) ids in a .mat file or a palette image."""
    if path.suffix == ".mat":
        from scipy.io import loadmat

        return loadmat(path)["groundtruth"].astype(np.uint8)
    return np.array(Image.open(path))


def to_labels(ids: np.ndarray, pose: Pose) -> np.ndarray:
    """Return (h, w) uint8 `Label` ids or IGNORE. `pose` splits CCP's single skin class and its one-piece garments."""
    table = np.full(256, IGNORE, np.uint8)
    for label, label_ids in _IDS.items():
        table[label_ids] = label
    table[[_DRESS, _ROMPER]] = Label.SKIRT, Label.PANTS
    ids = _remove_belt(ids, pose)
    labels = table[ids]
    y, x = np.nonzero(ids == _SUIT)
    labels[y, x] = np.where(skeleton.compute_torso_coordinate(pose, x, y) < _MAX_JACKET_LENGTH, IGNORE, Label.PANTS)
    split_at_waist(labels, np.isin(ids, (_DRESS, _ROMPER, _SUIT)), pose)
    y, x = np.nonzero(ids == _SKIN)
    labels[y, x] = _classify_skin(x, y, pose)
    return labels


def to_details(ids: np.ndarray) -> np.ndarray:
    """Return the (h, w) uint8 map of `DETAILS`, 0 and IGNORE."""
    table = np.zeros(256, np.uint8)
    for label, label_ids in _DETAIL_IDS.items():
        table[label_ids] = label
    return table[ids]


def _remove_belt(ids: np.ndarray, pose: Pose) -> np.ndarray:
    """Return `ids` with a belt replaced by the garment below it, or by pants if there is none."""
    y, x = np.nonzero(ids == _BELT)
    below = ids[np.minimum(y + round(_BELT_PROBE_LENGTH * skeleton.estimate_torso_length(pose)), len(ids) - 1), x]
    garments = [*_IDS[Label.PANTS], *_IDS[Label.SKIRT], *_IDS[Label.UPPER], _DRESS, _ROMPER]
    return np.where(ids == _BELT, np.uint8(garments[np.bincount(below, minlength=256)[garments].argmax()]), ids)


def _classify_skin(x: np.ndarray, y: np.ndarray, pose: Pose) -> np.ndarray:
    """Return FACE, ARMS or LEGS for each point: the label of the nearest capsule around a bone."""
    points, spine = pose.points, pose.pelvis - pose.points[J.NECK]
    # (label, start, end, radius in torso lengths)
    bones = [
        (Label.FACE, (points[J.R_EAR] + points[J.L_EAR]) / 2, points[J.NECK] + 0.2 * spine, 0.17),
        (Label.LEGS, points[J.NECK] + 0.65 * spine, pose.pelvis, 0.1),
    ]
    for label, limbs, radius in ((Label.ARMS, ARMS, 0.09), (Label.LEGS, LEGS, 0.1)):
        for root, middle, end in (points[list(limb)] for limb in limbs):
            bones += [(label, root, middle, radius), (label, middle, end + 0.35 * (end - middle), radius)]
    distances = [
        geometry.compute_segment_distance(x, y, start, end) - radius * geometry.get_length(spine)
        for _, start, end, radius in bones
    ]
    return np.array([bone[0] for bone in bones])[np.argmin(distances, 0)]
