"""A directory of photos, with the poses that were supplied for them."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from shature.data import deepfashion
from shature.data.names import AnnotationError, AnnotationIndex, PhotoLookup, list_annotation_files
from shature.errors import ShaTureError
from shature.io.images import SUFFIXES, load_photo
from shature.io.paths import normalize_name
from shature.io.pose_files import read_pose
from shature.io.tables import read_annotations
from shature.structures.photo import Photo
from shature.structures.pose import Pose

# DeepFashion's label maps, and Market-1501's distractors and duplicates.
_EXCLUDED_PATTERN = re.compile(r"_segment\.png$|(^|/)(-1|0000)_c\ds\d|(^|/)(query|gt_bbox)/\d{4}_c\ds\d")
RENDERED_MARKER = "RENDERED"  # a file of this name marks a directory of synthetic people
_POSE_FILE_ENDINGS = "_keypoints.json", ".json"  # OpenPose itself writes the first
# A keypoint table fits a photo if its joints stay within, and span, these fractions of the photo's size.
_MAX_JOINT_COORDINATE, _MIN_JOINT_SPAN = 1.15, 0.3


def list_photos(directory: Path) -> list[str]:
    """Return the sorted relative paths of the photos under `directory`, without hidden files."""
    if not directory.is_dir():
        raise ShaTureError(f"{directory} is not a directory: give the one that contains the photos.")
    paths = (path.relative_to(directory) for path in directory.rglob("*") if path.suffix.lower() in SUFFIXES)
    names = (path.as_posix() for path in paths if not any(part.startswith(".") for part in path.parts))
    return sorted(name for name in names if not _EXCLUDED_PATTERN.search(name))


class AnnotatedPhotos:
    """`annotations` are PATN-style keypoint tables, or directories of OpenPose JSON files named like the photos."""

    def __init__(self, directory: Path, annotations: Sequence[Path] = ()) -> None:
        self.directory, self.names = directory, list_photos(directory)
        self.lookup = PhotoLookup(self.names, directory)
        self.annotation_source = ", ".join(map(str, annotations))
        files: dict[str, Path] = {}
        rows: dict[str, Pose] = {}
        for path in annotations:
            if path.is_dir():
                files = list_annotation_files(path, _POSE_FILE_ENDINGS) | files
            else:
                rows |= read_annotations(path)
        self._files = AnnotationIndex(files, self.names, self.annotation_source, by_stem=True)
        self._rows = AnnotationIndex(rows, self.names, self.annotation_source, by_stem=False)
        if annotations and not (self._files.matches_any_photo() or self._rows.matches_any_photo()):
            raise AnnotationError(
                f"{self.annotation_source} names none of the photos in {directory}: give the annotations for these."
            )
        points = np.concatenate([pose.points[pose.present] for pose in rows.values()] or [np.zeros((0, 2))])
        self._table_statistics = (points.min(0), points.max(0), np.median(points[:, 0])) if len(points) else None

    def find(self, name: str) -> str:
        """Return the relative path of the photo that a table calls `name`, which `list_photos` may have excluded."""
        if (path := Path(name)).is_absolute() and path.is_relative_to(self.directory.absolute()):
            name = path.relative_to(self.directory.absolute()).as_posix()
        matches = self.lookup.list_matches(name)
        # On macOS, either normalization form opens the file, but only the listed form is in `names`.
        is_listed = any(normalize_name(match) == normalize_name(Path(name).as_posix()) for match in matches)
        return name if not is_listed and (self.directory / name).is_file() else self.lookup.find(name)

    def find_annotation(self, name: str) -> Path | Pose | None:
        """Return the pose file or the table row for the photo at the relative path `name`."""
        return self._files.find(name) or self._rows.find(name)

    def load(self, name: str) -> tuple[Photo, Pose | None]:
        """Return a photo and its pose in the pixels of `photo.size`; None if it has no annotated joint."""
        name = self.find(name)
        photo, annotation = load_photo(self.directory / name), self.find_annotation(name)
        if isinstance(annotation, Path):
            return photo, read_pose(annotation).fit_to_frame(photo.size)
        if annotation is None or not annotation.present.any():
            return photo, None
        return photo, annotation.transform(1, np.array([self._compute_table_offset(photo), 0]), photo.size)

    def _compute_table_offset(self, photo: Photo) -> int:
        """Return the pixels to add to the tables' x for `photo`. Raise AnnotationError if the sizes disagree."""
        assert self._table_statistics is not None
        low, high, median_x = self._table_statistics
        offset, (width, height) = deepfashion.compute_annotation_offset(photo.size, median_x), photo.size
        too_large = high[0] + offset > _MAX_JOINT_COORDINATE * width or high[1] > _MAX_JOINT_COORDINATE * height
        if too_large or high[1] - low[1] < _MIN_JOINT_SPAN * height:
            raise AnnotationError(
                f"The joints in {self.annotation_source} reach x = {high[0]:.0f} and y = {high[1]:.0f}, which doesn't "
                f"fit {photo.name} at {width}×{height}: use photos of the size that was annotated."
            )
        return offset
