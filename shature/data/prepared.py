"""Prepared data: a directory with `index.json`, and for each photo a reduced copy, its labels and its skeleton."""

import hashlib
import json
import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from shature.data.splits import Pair
from shature.errors import ShaTureError
from shature.imageops.resampling import fit_size, resize_image, resize_labels
from shature.io.files import atomic_write, read_text
from shature.io.images import load_photo, save_image
from shature.perception.parser import PARSER_FILE
from shature.perception.pedestrian_crops import is_pedestrian_crop
from shature.structures.person import Person
from shature.structures.photo import Photo
from shature.structures.pose import Pose

FORMAT_VERSION = 2
_MAX_SIDE = 1024  # pixels; a full-body photo then exceeds the largest scale that a generator works at
_logger = logging.getLogger(__name__)


def is_prepared(root: Path) -> bool:
    return (root / "index.json").is_file() and (root / "people").is_dir()


def compute_parser_fingerprint() -> str:
    """Return a digest of the parser's current weights."""
    return hashlib.sha256(PARSER_FILE.read_bytes()).hexdigest()[:16]


def get_record_path(root: Path, name: str) -> Path:
    """Return the JSON record of the photo `name`. Its image and labels have the same stem, with .jpg and .png."""
    digest = hashlib.sha1(name.encode()).hexdigest()
    return root / "people" / digest[:2] / f"{digest[2:18]}.json"


def is_stored(root: Path, name: str, source_fingerprint: str) -> bool:
    """Return whether `name` has an intact record that was made from the inputs that `source_fingerprint` identifies."""
    try:
        return _read_record(get_record_path(root, name))["source_fingerprint"] == source_fingerprint
    except ShaTureError:
        return False


def store_person(root: Path, name: str, source_fingerprint: str, person: Person) -> None:
    """Write the image, the labels and the record. The record comes last, so it implies that the others are complete."""
    path, size = get_record_path(root, name), fit_size(person.photo.frame, _MAX_SIDE)
    save_image(Image.fromarray(resize_image(person.photo.pixels, size)), path.with_suffix(".jpg"), edited=False)
    save_image(Image.fromarray(resize_labels(person.classes, size)), path.with_suffix(".png"), edited=False)
    pose = person.skeleton.transform(size[1] / person.photo.frame[1])
    assert pose.depth is not None
    record = {
        "format_version": FORMAT_VERSION,
        "name": name,
        "source_fingerprint": source_fingerprint,
        "points": pose.points.round(2).tolist(),
        "depth": pose.depth.round(2).tolist(),
        "visibility": person.visibility.tolist(),
    }
    with atomic_write(path) as temporary_path:
        temporary_path.write_text(json.dumps(record))


def _read_record(path: Path) -> dict[str, Any]:
    """Return a record in the current format. Version 1 is migrated in memory, since the data may be read-only."""
    try:
        record = json.loads(read_text(path))
        if "format_version" not in record:
            record["source_fingerprint"], record["visibility"] = record.pop("origin"), record.pop("seen")
    except (ValueError, KeyError, TypeError) as error:
        raise ShaTureError(f"{path} is damaged: run `shature prepare` again.") from error
    return record


@dataclass(frozen=True)
class Split:
    photos: list[str]
    pairs: list[Pair]


@dataclass(frozen=True)
class PreparedData:
    root: Path
    train: Split
    test: Split
    skipped: dict[str, str]  # the reason for each photo that was left out
    parser_fingerprint: str | None = None  # None if all labels were supplied, or the parser was not recorded
    is_rendered: bool = False  # whether the people are synthetic, and so no example of a real photo

    def __reduce__(self) -> tuple[Callable[[Path], PreparedData], tuple[Path]]:
        """Pickle the path only. Sending the index through a pipe would make data loader workers start serially."""
        return _read_index, (self.root,)

    def save(self) -> None:
        index = {
            "format_version": FORMAT_VERSION,
            "train": vars(self.train),
            "test": vars(self.test),
            "skipped": self.skipped,
            "parser_fingerprint": self.parser_fingerprint,
            "is_rendered": self.is_rendered,
        }
        with atomic_write(self.root / "index.json") as temporary_path:
            temporary_path.write_text(json.dumps(index))

    @staticmethod
    def open(root: Path) -> PreparedData:
        """Return the data in `root`, and log a warning if another parser than the current one labelled it."""
        data = _read_index(root)
        if data._has_outdated_labels():
            _logger.warning("%s was labelled by another parser: run `shature prepare` again to update it.", root)
        return data

    def _has_outdated_labels(self) -> bool:
        if self.parser_fingerprint:
            return self.parser_fingerprint != compute_parser_fingerprint()
        # Version 1 names no parser. A fingerprint lists the input files, and a single one excludes a label map.
        paths = [get_record_path(self.root, name) for name in (self.train.photos + self.test.photos)[:1]]
        return any(_read_record(path)["source_fingerprint"].count("(") == 1 for path in paths)

    def has_pedestrian_crops(self) -> bool:
        """Return whether the photos are low-resolution crops like Market-1501's, judged by the first one."""
        return is_pedestrian_crop(self.load_person((self.train.photos + self.test.photos)[0]).photo.frame)

    def load_person(self, name: str) -> Person:
        """Return the photo `name` as analysed, at its stored size."""
        path = get_record_path(self.root, name)
        photo, (pose, visibility) = load_photo(path.with_suffix(".jpg"), name), self.load_skeleton(name)
        return Person(photo, pose.fit_to_frame(photo.frame), visibility, np.array(Image.open(path.with_suffix(".png"))))

    def load_skeleton(self, name: str) -> tuple[Pose, np.ndarray]:
        """Return the complete skeleton and its (18,) bool visibility. The image is not read, so `size` is None."""
        record = _read_record(get_record_path(self.root, name))
        return Pose(np.array(record["points"]), None, np.array(record["depth"])), np.array(record["visibility"])

    def load_annotated(self, name: str) -> tuple[Photo, Pose]:
        """Return the photo and its visible joints, as `AnnotatedPhotos.load` does."""
        person = self.load_person(name)
        return person.photo, person.pose


def _read_index(root: Path) -> PreparedData:
    if not is_prepared(root):
        raise ShaTureError(f"{root} is not prepared data: run `shature prepare` on your photos first.")
    try:
        index = json.loads(read_text(root / "index.json"))
        if index["format_version"] > FORMAT_VERSION:
            raise ShaTureError(f"{root} was prepared by a newer ShaTure: upgrade, or prepare it again.")
        train, test = (
            Split(index[split]["photos"], [(source, target) for source, target in index[split]["pairs"]])
            for split in ("train", "test")
        )
        return PreparedData(
            root, train, test, index["skipped"], index.get("parser_fingerprint"), index.get("is_rendered", False)
        )
    except (ValueError, KeyError, TypeError) as error:
        raise ShaTureError(f"{root / 'index.json'} is damaged: run `shature prepare` again.") from error
