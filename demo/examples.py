"""The example photos that clients may select. Clients refer to them by name, never by path."""

import logging
from collections import Counter
from functools import cached_property
from pathlib import Path

from demo.messages import encode_thumbnail
from shature.errors import ShaTureError
from shature.io.images import SUFFIXES, load_photo

SLOT_DIRECTORIES = {
    "person": "people",
    "face": "face",
    "upper": "upper",
    "pants": "pants",
    "outfit": "people",
    "hair": "face",
    "shoes": "pants",
}
_MAX_COUNT_PER_SLOT = 12
_THUMBNAIL_SIDE_PIXELS = 144
_logger = logging.getLogger(__name__)


class ExampleRegistry:
    """The photos in `directory`'s subdirectory for each slot. Photos directly in it are used if it has no people."""

    def __init__(self, directory: Path) -> None:
        if not directory.is_dir():
            raise ShaTureError(f"--examples {directory} is not a directory: check the path.")
        self._paths = {slot: _find_photos(directory / name) for slot, name in SLOT_DIRECTORIES.items()}
        self._paths["person"] = self._paths["outfit"] = self._paths["person"] or _find_photos(directory)

    def get_path(self, slot: str, name: object) -> Path:
        if not isinstance(name, str) or name not in self._paths[slot]:
            raise ShaTureError("There is no such example on this server: choose another photo.")
        return self._paths[slot][name]

    @cached_property
    def thumbnails(self) -> dict[str, dict[str, str]]:
        """Data URLs by slot and name. Unreadable photos are logged and omitted."""
        thumbnails: dict[str, dict[str, str]] = {slot: {} for slot in self._paths}
        for slot, paths in self._paths.items():
            for name, path in paths.items():
                try:
                    thumbnails[slot][name] = encode_thumbnail(load_photo(path).pixels, _THUMBNAIL_SIDE_PIXELS)
                except ShaTureError as error:
                    _logger.warning("Skipped an example: %s", error)
        return thumbnails


def _find_photos(directory: Path) -> dict[str, Path]:
    """Return the first photos in `directory`, by stem, or by file name where the stem is ambiguous."""
    paths = sorted(path for path in directory.glob("[!.]*") if path.suffix.lower() in SUFFIXES)[:_MAX_COUNT_PER_SLOT]
    name_counts = Counter(name for path in paths for name in (path.stem, path.name))
    return {path.stem if name_counts[path.stem] == 1 else path.name: path for path in paths}
