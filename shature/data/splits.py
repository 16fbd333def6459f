"""Selects the people who are held out of training."""

import re
import zlib
from collections.abc import Iterable, Mapping

from shature.data.identities import infer_person_id
from shature.errors import ShaTureError

Pair = tuple[str, str]  # the names of a source photo and a target photo

DEFAULT_TEST_FRACTION = 0.1
_TEST_DIRECTORY_PATTERN = re.compile(r"(^|/)(bounding_box_)?test/")


def held_out(name: str, test_fraction: float = DEFAULT_TEST_FRACTION) -> bool:
    """Return whether the photo `name` is a test photo, judged by its name alone, so that every run agrees."""
    return _is_test_person(infer_person_id(name), test_fraction)


def _is_test_person(person_id: str, test_fraction: float) -> bool:
    return zlib.crc32(person_id.encode()) % 1000 < test_fraction * 1000


def select_test_photos(
    people: Mapping[str, str],
    test_fraction: float = DEFAULT_TEST_FRACTION,
    pairs: Iterable[Pair] = (),
    required: Iterable[str] = (),
) -> set[str]:
    """Return every photo of the held-out people. `people` maps photos to person ids, and `pairs` merge those ids.

    The held-out people are those of the `required` photos and of photos in a test directory. If there are none, they
    are `test_fraction` of all people, selected by a hash of their id.
    """
    if not 0 <= test_fraction <= 1:
        raise ShaTureError(f"A test fraction of {test_fraction} is out of range: choose from 0 to 1.")
    parents: dict[str, str] = {}  # a union-find forest over person ids

    def find_root(name: str) -> str:
        root = people[name]
        while parents.get(root, root) != root:
            root = parents[root]
        return root

    for pair in pairs:
        low, high = sorted(map(find_root, pair))
        parents[high] = low
    if test_people := {find_root(name) for name in (*required, *filter(_TEST_DIRECTORY_PATTERN.search, people))}:
        return {name for name in people if find_root(name) in test_people}
    return {name for name in people if _is_test_person(find_root(name), test_fraction)}
