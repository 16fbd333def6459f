"""Decides which photos show the same person, and which of those show the same outfit."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import permutations
from pathlib import Path, PurePosixPath

from shature.errors import ShaTureError
from shature.io.paths import normalize_name
from shature.io.tables import read_columns

IDENTITY_FILE = "identities.csv"
_MAX_PHOTOS_PER_PERSON = 24  # a larger subdirectory may as well be a collection of many people
_SPLIT_DIRECTORIES = "train", "test"
_DEEPFASHION_PATTERN = re.compile(r"id_?(\d{8})/?(\d\d)?")  # the product, and its colour
_MARKET_PATTERN = re.compile(r"(\d{4})_c\ds\d[^/]*$")
_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Identities:
    people: dict[str, str]  # each photo's person id
    outfits: dict[str, str]  # an id of person and outfit together, for the photos where that is known

    def list_pairs(self) -> list[tuple[str, str]]:
        """Return every ordered pair of photos of one person in one outfit."""
        groups = defaultdict(list)
        for name, outfit in self.outfits.items():
            groups[outfit].append(name)
        return [pair for names in groups.values() for pair in permutations(names, 2)]


def infer_person_id(name: str) -> str:
    """Return a person id from a photo's name alone.

    It is DeepFashion's product id, or else the stem up to its first `_` or `-` if that contains a digit (a shop's
    product code), or else the whole stem.
    """
    if match := _DEEPFASHION_PATTERN.search(name):
        return f"id_{match[1]}"
    stem = PurePosixPath(name).stem
    prefix = re.split(r"[_-]", stem)[0]
    return prefix if re.search(r"\d", prefix) else stem


def resolve_identities(directory: Path, names: Sequence[str], *, has_pair_table: bool = False) -> Identities:
    """Return the identities that IDENTITY_FILE in `directory` declares, or else those that the paths `names` imply.

    Assumptions are logged. A large subdirectory is an error unless a pair table says who is who.
    """
    path = directory / IDENTITY_FILE
    if path.is_file():
        people = _read_identity_file(path, names)
        return Identities(people, people)
    parents = {name: PurePosixPath(name).parent for name in names}
    photo_counts, people, outfits = Counter(parents.values()), {}, {}
    assumed_directories, assumed_names = set(), []
    for name, parent in parents.items():
        is_subdirectory = parent.name not in ("", *_SPLIT_DIRECTORIES)
        if match := _DEEPFASHION_PATTERN.search(name):
            people[name], outfits[name] = infer_person_id(name), f"id_{match[1]}/{match[2]}"
        elif match := _MARKET_PATTERN.search(name):
            people[name] = outfits[name] = match[1]
        elif is_subdirectory and photo_counts[parent] <= _MAX_PHOTOS_PER_PERSON:
            people[name] = outfits[name] = str(parent)
            assumed_directories.add(parent)
        elif is_subdirectory and not has_pair_table:
            raise ShaTureError(
                f"The {photo_counts[parent]} photos in {directory / parent} may show one person or many: write {path} "
                "with the header `photo,person` and the row `*,{directory}` for one, or `*,` for many."
            )
        else:
            people[name] = infer_person_id(name)
            assumed_names.append(name)
    assumptions = [f"one person in each of {len(assumed_directories)} subdirectories"] if assumed_directories else []
    if assumed_names:
        person_count = len({people[name] for name in assumed_names})
        assumptions.append(f"{person_count} people in {len(assumed_names)} photos, from their file names")
    if assumptions:
        _logger.warning("Assuming %s. If that is wrong, list the people in %s.", ", and ".join(assumptions), path)
    return Identities(people, outfits)


def _read_identity_file(path: Path, names: Sequence[str]) -> dict[str, str]:
    """Return each photo's person id. A row with its exact path takes priority over the first matching glob pattern."""
    cells = (row for _, row in read_columns(path, ("photo", "person")))
    rows = {normalize_name(photo): normalize_name(person) for photo, person in cells}
    people = {}
    for name in names:
        key = normalize_name(name)
        pattern = key if key in rows else next((pattern for pattern in rows if fnmatchcase(key, pattern)), None)
        if pattern is None:
            raise ShaTureError(f"No row of {path} matches {name}: add one.")
        people[name] = rows[pattern].replace("{directory}", str(PurePosixPath(key).parent)) or name
    return people
