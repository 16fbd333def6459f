"""Matches photos with the table rows and annotation files that refer to them by a full or partial path."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path, PurePosixPath

from shature.data import deepfashion
from shature.errors import ShaTureError
from shature.io.paths import normalize_name


class AnnotationError(ShaTureError):
    """Supplied labels or poses are missing, ambiguous or invalid. This stops a run; it never just skips a photo."""


def list_aliases(name: str) -> list[str]:
    """Return the normalized names that may refer to the path `name`: itself, each tail, then PATN's flat name."""
    name = normalize_name(name)
    parts = PurePosixPath(name).parts
    aliases = ["/".join(parts[start:]) for start in range(len(parts))]
    return [*aliases, flat_name] if (flat_name := deepfashion.make_flat_name(name)) else aliases


def remove_suffix(name: str) -> str:
    return str(PurePosixPath(name).with_suffix(""))


def list_annotation_files(directory: Path, endings: Sequence[str]) -> dict[str, Path]:
    """Return the files under `directory` by their relative path without its ending. Earlier `endings` take priority."""
    paths = {path.relative_to(directory).as_posix(): path for path in directory.rglob("*", recurse_symlinks=True)}
    files: dict[str, Path] = {}
    for ending in endings:
        for name in [name for name in paths if name.endswith(ending)]:
            files.setdefault(name.removesuffix(ending), paths.pop(name))
    return files


class PhotoLookup:
    """Finds a photo by any of its aliases. `directory` names the photos in messages."""

    def __init__(self, photo_names: Sequence[str], directory: Path) -> None:
        self._directory = directory
        self._photos_by_alias: dict[str, list[str]] = defaultdict(list)
        for name in photo_names:
            for alias in list_aliases(name)[1:]:
                self._photos_by_alias[alias].append(name)
        photos_by_path = defaultdict(list)
        for name in photo_names:
            photos_by_path[normalize_name(name)].append(name)
        self._photos_by_alias |= photos_by_path

    def list_matches(self, name: str) -> list[str]:
        """Return the relative paths of the photos that `name` refers to. An identical path is the only match."""
        name = str(PurePosixPath(name))
        photos = self._photos_by_alias.get(normalize_name(name), [])
        return [name] if name in photos else photos

    def find(self, name: str) -> str:
        """Return the relative path of the one photo that `name` refers to."""
        photos = self.list_matches(name)
        if not photos:
            raise ShaTureError(f"{name} is in a pair but not in {self._directory}: check --images.")
        if len(photos) > 1:
            raise AnnotationError(f"Several photos in {self._directory} are called {name}: give its subdirectory too.")
        return photos[0]

    def list_unique_aliases(self, path: str) -> list[str]:
        """Return the aliases of the photo at `path` that refer to no other photo."""
        return [alias for alias in list_aliases(path) if self._photos_by_alias.get(alias) == [path]]


class AnnotationIndex[T]:
    """Finds the one entry that belongs to a photo.

    The keys of `entries` are photo names, or with `by_stem` photo names without their suffix. Either the key or the
    photo may have more leading directories than the other. `source` names the entries in messages.
    """

    def __init__(self, entries: Mapping[str, T], photo_names: Iterable[str], source: str, *, by_stem: bool) -> None:
        self._entries, self._source, self._by_stem = entries, source, by_stem
        self._keys_by_path: dict[str, list[str]] = defaultdict(list)
        self._keys_by_alias: dict[str, list[str]] = defaultdict(list)
        for key in entries:
            self._keys_by_path[normalize_name(key)].append(key)
            for alias in list_aliases(key)[1:]:
                self._keys_by_alias[alias].append(key)
        self._photos_by_key: dict[str, list[str]] = defaultdict(list)
        for name in photo_names:
            for key in self._find_keys(name):
                self._photos_by_key[key].append(name)

    def matches_any_photo(self) -> bool:
        return bool(self._photos_by_key)

    def find(self, photo_name: str) -> T | None:
        """Return the entry for `photo_name`, or None. Raise AnnotationError if the match is not one to one."""
        keys = self._find_keys(photo_name)
        if not keys:
            return None
        if len(keys) > 1:
            raise AnnotationError(
                f"Both {keys[0]} and {keys[1]} in {self._source} match {photo_name}: use the photos' own paths."
            )
        if len(photos := self._photos_by_key.get(keys[0], [])) > 1:
            raise AnnotationError(
                f"{keys[0]} in {self._source} matches both {photos[0]} and {photos[1]}: give each photo its own."
            )
        return self._entries[keys[0]]

    def _find_keys(self, photo_name: str) -> list[str]:
        name = remove_suffix(photo_name) if self._by_stem else photo_name
        if name in self._entries:
            return [name]
        if keys := next(filter(None, map(self._keys_by_path.get, list_aliases(name))), None):
            return keys
        return self._keys_by_alias.get(normalize_name(deepfashion.make_flat_name(name) or name), [])
