"""Converts a directory of photos into prepared data."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path

import torch
from tqdm import tqdm

from shature.data.identities import resolve_identities
from shature.data.label_maps import check_scheme, index_label_maps, read_label_map
from shature.data.names import AnnotationError
from shature.data.photos import RENDERED_MARKER, AnnotatedPhotos
from shature.data.prepared import PreparedData, Split, compute_parser_fingerprint, is_stored, store_person
from shature.data.splits import DEFAULT_TEST_FRACTION, Pair, select_test_photos
from shature.errors import NoPersonError, ShaTureError, WriteError
from shature.io.tables import read_pairs
from shature.perception.analyser import Analyser
from shature.perception.openpose import OpenPose
from shature.structures import skeleton
from shature.structures.photo import Photo
from shature.structures.pose import Pose

_SCHEME_SAMPLE_COUNT = 8  # label maps that are compared with their skeletons before the run
_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Sources:
    images: Path
    pairs: Path | None = None  # without it, all photos of one person in one outfit are paired
    test_pairs: Path | None = None  # their people are the ones held out
    annotations: Sequence[Path] = ()
    labels: Path | None = None  # a directory of label maps named like the photos
    label_ids: str = "shature"
    pose_estimator: str = "blazepose"  # for photos without an annotation


def prepare(
    sources: Sources, output_directory: Path, device: torch.device, test_fraction: float = DEFAULT_TEST_FRACTION
) -> PreparedData:
    """Store every usable photo, and write the index. Photos whose inputs are unchanged are not analysed again."""
    if output_directory.resolve().is_relative_to(sources.images.resolve()):
        raise ShaTureError(
            f"{output_directory} is inside the photos' directory, where it would be read as photos: choose another."
        )
    photos, skipped = AnnotatedPhotos(sources.images, sources.annotations), dict[str, str]()
    if not photos.names:
        raise ShaTureError(f"{sources.images} contains no photos: give a directory of photos of people.")
    identities = resolve_identities(sources.images, photos.names, has_pair_table=sources.pairs is not None)
    pairs = _resolve_pairs(sources.pairs, photos, skipped) if sources.pairs else identities.list_pairs()
    test_pairs = _resolve_pairs(sources.test_pairs, photos, skipped) if sources.test_pairs else []
    # The split is fixed before any photo is skipped, so that a skipped photo can't separate one person's others.
    known_pairs = [pair for pair in pairs + test_pairs if all(name in identities.people for name in pair)]
    required = [source for source, _ in test_pairs if source in identities.people]
    test_photos = select_test_photos(identities.people, test_fraction, known_pairs, required)

    preparer = _PhotoPreparer(sources, photos, device)
    preparer.check_annotations(set(chain(*pairs, *test_pairs)) if sources.pairs else set(photos.names))
    for name in tqdm(photos.names, "Preparing", unit="photo", mininterval=1):
        try:
            preparer.store(name, output_directory)
        except WriteError, AnnotationError:
            raise
        except ShaTureError as error:
            skipped[name] = str(error)
    stored = {name for name in photos.names if name not in skipped}
    if not stored:
        raise ShaTureError(skipped[photos.names[0]])
    if skipped_count := len(photos.names) - len(stored):
        _logger.warning("Skipped %d of %d photos.", skipped_count, len(photos.names))

    train_photos, test_photos = stored - test_photos, stored & test_photos
    data = PreparedData(
        output_directory,
        Split(sorted(train_photos), [pair for pair in pairs if train_photos.issuperset(pair)]),
        Split(sorted(test_photos), [pair for pair in test_pairs or pairs if test_photos.issuperset(pair)]),
        skipped,
        preparer.parser_fingerprint,
        (sources.images / RENDERED_MARKER).is_file(),
    )
    data.save()
    return data


def _resolve_pairs(table: Path, photos: AnnotatedPhotos, skipped: dict[str, str]) -> list[Pair]:
    """Return a table's pairs as relative paths. Names that match no photo are added to `skipped`."""
    pairs, paths = read_pairs(table), {}
    for name in dict.fromkeys(chain(*pairs)):
        try:
            paths[name] = photos.find(name)
        except AnnotationError:
            raise
        except ShaTureError as error:
            skipped[name] = str(error)
    if not paths:
        raise ShaTureError(f"{table} names none of the photos in {photos.directory}: give the table for these.")
    return [(paths[source], paths[target]) for source, target in pairs if source in paths and target in paths]


class _PhotoPreparer:
    """Takes each photo's pose and labels from `sources`, and estimates the kinds that `sources` doesn't supply."""

    def __init__(self, sources: Sources, photos: AnnotatedPhotos, device: torch.device) -> None:
        self._sources, self._photos = sources, photos
        self._label_maps: dict[str, Path] = {}
        if sources.labels:
            index = index_label_maps(sources.labels, photos.names)
            self._label_maps = {name: path for name in photos.names if (path := index.find(name))}
        uses_parser = len(self._label_maps) < len(photos.names)
        self.parser_fingerprint = compute_parser_fingerprint() if uses_parser else None
        self._openpose = OpenPose(device) if sources.pose_estimator == "openpose" else None
        self._analyser = Analyser(device, pad_tight_crops=True)
        self._requires_pose = bool(sources.annotations) and self._openpose is None
        # CCP labels only about half of its photos.
        self._requires_labels = bool(sources.labels) and not (sources.label_ids == "ccp" and self._label_maps)

    def check_annotations(self, required_names: set[str]) -> None:
        """Raise AnnotationError if a photo in `required_names` lacks an annotation, or the label ids are wrong."""
        missing = {name: reason for name in self._photos.names if (reason := self._describe_missing(name))}
        if names := sorted(required_names & missing.keys()):
            raise AnnotationError(
                f"{missing[names[0]]}, and {len(names)} of {len(self._photos.names)} photos lack an annotation: "
                "add the annotations, or remove those photos."
            )
        if self._sources.labels and (count := len(self._photos.names) - len(self._label_maps) - len(missing)) > 0:
            _logger.warning("%d photos have no label map in %s, and are parsed.", count, self._sources.labels)
        samples = []
        for name in list(self._label_maps)[:: len(self._label_maps) // _SCHEME_SAMPLE_COUNT + 1]:
            try:
                photo, pose = self._load(name)
                pose = skeleton.complete_pose(pose) if pose else self._analyser.find_people(photo)[0].skeleton
            except ShaTureError:
                continue  # reported when the photo is stored
            samples.append((self._label_maps[name], pose))
        check_scheme(samples, self._sources.label_ids)

    def store(self, name: str, output_directory: Path) -> None:
        if reason := self._describe_missing(name):
            raise ShaTureError(f"{reason}.")
        fingerprint = self._compute_fingerprint(name)
        if not is_stored(output_directory, name, fingerprint):
            photo, pose = self._load(name)
            label_map = self._label_maps.get(name)
            labeller = partial(read_label_map, label_map, self._sources.label_ids) if label_map else None
            store_person(output_directory, name, fingerprint, self._analyser(photo, pose=pose, labeller=labeller))

    def _describe_missing(self, name: str) -> str | None:
        if self._photos.find_annotation(name) is None and self._requires_pose:
            return f"{self._photos.annotation_source} has no pose for {name}"
        if self._requires_labels and name not in self._label_maps:
            return f"{self._sources.labels} has no label map for {name}"
        return None

    def _load(self, name: str) -> tuple[Photo, Pose | None]:
        """Return the photo and its pose; None if BlazePose is to estimate it."""
        photo, pose = self._photos.load(name)
        if pose is None and self._requires_pose:
            raise NoPersonError(f"{self._photos.annotation_source} gives no joint for {name}: annotate it again.")
        return photo, pose or (self._openpose(photo) if self._openpose else None)

    def _compute_fingerprint(self, name: str) -> str:
        """Return a string that changes with the photo, its annotation files, the estimator or the parser."""
        sources, label_map, pose = self._sources, self._label_maps.get(name), self._photos.find_annotation(name)
        pose_files = [pose] if isinstance(pose, Path) else [path for path in sources.annotations if path.is_file()]
        paths = [path for path in (sources.images / name, label_map, *pose_files) if path and path.exists()]
        versions = [(status.st_size, status.st_mtime_ns) for status in map(Path.stat, paths)]
        return f"{sources.label_ids if label_map else self.parser_fingerprint} {sources.pose_estimator} {versions}"
