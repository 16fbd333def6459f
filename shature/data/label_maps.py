"""Reads supplied label maps in the id schemes of public parsers."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from shature.data import ccp, deepfashion
from shature.data.names import AnnotationError, AnnotationIndex, list_annotation_files
from shature.imageops.resampling import resize_labels
from shature.perception.corrections import split_at_waist
from shature.structures.labels import CLASS_COUNT, LOWER, Label
from shature.structures.pose import J, Pose

_B, _F, _H, _U, _A, _P, _L, _S, _K, _G = _CLASSES = list(Label)[:CLASS_COUNT]
# Each scheme's ids, from 0, as `Label`s. A one-piece garment has the label of its part below the waist.
SCHEMES: dict[str, list[Label]] = {
    "shature": _CLASSES,
    "lip": [_B, _H, _H, _A, _F, _U, _K, _U, _S, _P, _P, _U, _K, _F, _A, _A, _L, _L, _S, _S],
    "atr": [_B, _H, _H, _F, _U, _K, _P, _K, _P, _S, _S, _F, _L, _L, _A, _A, _G, _U],
    "adgan": [_B, _P, _H, _K, _F, _U, _A, _L],
}
_ONE_PIECE_IDS = {"lip": (6, 10), "atr": (7,)}  # dresses, and LIP's jumpsuit
_FILE_ENDINGS = ".png", ".npy", ".mat"
_MAX_ASPECT_RATIO_ERROR = 0.02

# The labels that are plausible half-way between two joints.
_PROBES = {
    (J.NOSE, J.NOSE): (Label.FACE, Label.HAIR),
    (J.R_SHOULDER, J.L_HIP): (Label.UPPER,),
    (J.R_HIP, J.R_KNEE): (*LOWER, Label.LEGS),
    (J.L_HIP, J.L_KNEE): (*LOWER, Label.LEGS),
}
_MAX_AGREEMENT_DEFICIT = 0.3  # fraction of probes by which another scheme may beat the chosen one


def index_label_maps(directory: Path, photo_names: Sequence[str]) -> AnnotationIndex[Path]:
    if not directory.is_dir():
        raise AnnotationError(f"{directory} is not a directory: give the one that contains the label maps.")
    return AnnotationIndex(list_annotation_files(directory, _FILE_ENDINGS), photo_names, str(directory), by_stem=True)


def read_label_map(path: Path, scheme: str, pose: Pose) -> np.ndarray:
    """Return the map at `path`, whose ids follow `scheme`, as uint8 `Label` ids of the size `pose.size`."""
    ids = _read_ids(path, pose)
    if ids.max() >= (id_count := _count_ids(scheme)):
        raise AnnotationError(f"{path} has id {ids.max()}, but {scheme} has {id_count} ids: check --label-ids.")
    return _convert_ids(ids, scheme, pose)


def check_scheme(samples: Sequence[tuple[Path, Pose]], scheme: str) -> None:
    """Raise AnnotationError if another scheme fits the skeletons of `samples` clearly better than `scheme`.

    The schemes' id ranges overlap, so the ids alone don't identify one.
    """
    maps = [(_read_ids(path, pose), pose) for path, pose in samples]
    max_id = max((ids.max() for ids, _ in maps), default=0)
    agreement = {}
    for candidate in (name for name in (*SCHEMES, "ccp") if max_id < _count_ids(name)):
        matches = [match for ids, pose in maps for match in _probe_labels(_convert_ids(ids, candidate, pose), pose)]
        agreement[candidate] = sum(matches) / max(len(matches), 1)
    best = max(agreement, key=agreement.__getitem__, default=scheme)
    if scheme in agreement and agreement[best] > agreement[scheme] + _MAX_AGREEMENT_DEFICIT:
        raise AnnotationError(
            f"Label maps such as {samples[0][0]} fit their skeletons at {agreement[scheme]:.0%} of the probed points "
            f"as {scheme} ids, and at {agreement[best]:.0%} as {best} ids: check --label-ids."
        )


def _count_ids(scheme: str) -> int:
    return ccp.ID_COUNT if scheme == "ccp" else len(SCHEMES[scheme])


def _read_ids(path: Path, pose: Pose) -> np.ndarray:
    """Return the file's own ids as uint8, resized to `pose.size`."""
    assert pose.size is not None
    try:
        ids = np.load(path) if path.suffix == ".npy" else ccp.read_ids(path)
    except (OSError, ValueError, KeyError, EOFError, Image.DecompressionBombError) as error:
        raise AnnotationError(f"{path} is damaged or not a label map: save it again.") from error
    if ids.ndim != 2 or not ids.size or not np.array_equal(ids, ids.astype(np.uint8)):
        raise AnnotationError(f"{path} is not one channel of integer ids from 0 to 255: save it as such.")
    if pose.size == deepfashion.SQUARE_SIZE:
        ids = deepfashion.pad_margins(ids, 0)
    elif pose.size == deepfashion.CROPPED_SIZE:
        ids = deepfashion.crop_margins(ids)
    if abs(ids.shape[1] / ids.shape[0] - pose.size[0] / pose.size[1]) > _MAX_ASPECT_RATIO_ERROR:
        raise AnnotationError(
            f"{path} is {ids.shape[1]}×{ids.shape[0]}, another aspect ratio than its photo: create it again."
        )
    return resize_labels(ids.astype(np.uint8), pose.size)


def _convert_ids(ids: np.ndarray, scheme: str, pose: Pose) -> np.ndarray:
    if scheme == "ccp":
        labels = ccp.to_labels(ids, pose)
        return np.where(labels == ccp.IGNORE, Label.UPPER, labels).astype(np.uint8)
    labels = np.array(SCHEMES[scheme], np.uint8)[ids]
    split_at_waist(labels, np.isin(ids, _ONE_PIECE_IDS.get(scheme, ())), pose)
    return labels


def _probe_labels(labels: np.ndarray, pose: Pose) -> list[bool]:
    """Return whether the label is plausible, for each of _PROBES that lies inside the map."""
    points = (pose.points[list(joints)].mean(0) for joints in _PROBES)
    return [
        labels[int(y), int(x)] in plausible
        for (x, y), plausible in zip(points, _PROBES.values(), strict=True)
        if 0 <= x < labels.shape[1] and 0 <= y < labels.shape[0]
    ]
