"""Loads the held-out photos that `shature check` measures."""

import logging
from pathlib import Path

from tqdm import tqdm

from shature.data.identities import resolve_identities
from shature.data.names import PhotoLookup
from shature.data.photos import list_photos
from shature.data.prepared import PreparedData, get_record_path, is_prepared
from shature.data.splits import DEFAULT_TEST_FRACTION, select_test_photos
from shature.errors import NoPersonError, ShaTureError
from shature.pipeline import Pipeline
from shature.structures.person import Person

_logger = logging.getLogger(__name__)


def list_test_photos(
    images: Path, split: Path | None = None, test_fraction: float = DEFAULT_TEST_FRACTION
) -> list[Path]:
    """Return the held-out photos in `images`.

    If `images` or `split` is prepared data, they are its stored test split. Otherwise they are those that `prepare`
    would hold out with `test_fraction` and without tables; 1 selects every photo.
    """
    if is_prepared(images):
        names = PreparedData.open(split or images).test.photos
        return [get_record_path(images, name).with_suffix(".jpg") for name in names]
    names = list_photos(images)
    if split:
        lookup = PhotoLookup(names, images)
        return [images / lookup.find(name) for name in PreparedData.open(split).test.photos]
    if test_fraction != 1:
        names = sorted(select_test_photos(resolve_identities(images, names).people, test_fraction))
    return [images / name for name in names]


def analyse_photos(pipeline: Pipeline, paths: list[Path]) -> list[Person]:
    """Return the largest person of each photo that has one. Raise ShaTureError if that leaves fewer than two."""
    people = []
    for path in tqdm(paths, "Analysing", disable=None):
        try:
            people.append(pipeline.analyse(path))
        except NoPersonError:
            _logger.warning("Skipped %s: no person was found.", path)
    if len(people) < 2:
        raise ShaTureError("There are fewer than two held-out photos of people: give more photos, or --test-share 1.")
    return people
