"""The pairs to generate and to score."""

import logging
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

from shature.data.names import AnnotationError, PhotoLookup
from shature.data.photos import AnnotatedPhotos
from shature.data.prepared import PreparedData, get_record_path, is_prepared
from shature.data.splits import Pair
from shature.errors import ShaTureError
from shature.io.tables import read_pairs
from shature.structures.person import Person
from shature.structures.photo import Photo
from shature.structures.pose import Pose

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Benchmark:
    pairs: list[Pair]  # sorted, so that pairs with one source are adjacent
    load: Callable[[str], tuple[Photo, Pose | None]]  # returns a photo, and its pose if that is annotated
    aliases: dict[str, list[str]] = field(default_factory=dict)  # for a name in `pairs`, all that mean only its photo
    input_files: Sequence[Path] = ()  # every file that the pairs are read from
    load_person: Callable[[str], Person] | None = None  # of prepared data: a photo with the labels that training sees

    @staticmethod
    def open(
        images: Path, table: Path | None, annotations: Sequence[Path] = (), max_count: int | None = None
    ) -> Benchmark:
        """Return the pairs in `table`, or else the test pairs of prepared data, sampled down to `max_count`.

        `images` is a directory of photos, or prepared data.
        """
        pairs = sorted(set(read_pairs(table))) if table else []
        benchmark = _open_prepared(images, pairs) if is_prepared(images) else _open_photos(images, pairs, annotations)
        if not benchmark.pairs:
            raise ShaTureError(f"{images} has no held-out pairs: give a table of pairs with --pairs.")
        input_files = [*benchmark.input_files, *annotations, *filter(None, [table])]
        return replace(benchmark, input_files=input_files).sample(max_count or len(benchmark.pairs))

    def sample(self, max_count: int) -> Benchmark:
        """Return a benchmark of up to `max_count` evenly spaced pairs."""
        count = min(max_count, len(self.pairs))
        return replace(self, pairs=[self.pairs[index * len(self.pairs) // count] for index in range(count)])

    def protect_inputs(self, output_paths: Iterable[Path]) -> None:
        """Raise ShaTureError if one of `output_paths` is an input file, also through a symbolic or hard link."""
        input_ids = set(map(_get_file_id, self.input_files)) - {None}
        for path in output_paths:
            if _get_file_id(path) in input_ids:
                raise ShaTureError(f"{path} is also an input, and would be overwritten: choose another output.")


def _get_file_id(path: Path) -> tuple[int, int] | None:
    """Return the device and inode of an existing file. `missing/../a.png` is resolved as writing it would be."""
    try:
        status = path.resolve().stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _open_prepared(root: Path, pairs: list[Pair]) -> Benchmark:
    data = PreparedData.open(root)
    pairs, lookup = pairs or sorted(set(data.test.pairs)), PhotoLookup(data.train.photos + data.test.photos, root)
    paths = _resolve_names(pairs, lookup.find)
    aliases = {name: lookup.list_unique_aliases(path) for name, path in paths.items()}
    records = [get_record_path(root, path) for path in paths.values()]
    files = [record.with_suffix(suffix) for record in records for suffix in (".json", ".jpg", ".png")]
    return Benchmark(
        pairs,
        lambda name: data.load_annotated(lookup.find(name)),
        aliases,
        [root / "index.json", *files],
        lambda name: data.load_person(lookup.find(name)),
    )


def _open_photos(directory: Path, pairs: list[Pair], annotations: Sequence[Path]) -> Benchmark:
    photos = AnnotatedPhotos(directory, annotations)
    paths = _resolve_names(pairs, photos.find)
    poses = {name: photos.find_annotation(path) for name, path in paths.items()}
    if annotations:
        missing = {
            name for name, pose in poses.items() if pose is None or (isinstance(pose, Pose) and not pose.present.any())
        }
        if targets := sorted(missing & {target for _, target in pairs}):
            raise AnnotationError(
                f"{photos.annotation_source} has no pose for {len(targets)} of the targets, such as {targets[0]}: "
                "add them, or remove their pairs."
            )
        if missing:
            _logger.warning("%s has no pose for %d sources: estimating them.", photos.annotation_source, len(missing))
    files = [directory / path for path in paths.values()] + [pose for pose in poses.values() if isinstance(pose, Path)]
    aliases = {name: photos.lookup.list_unique_aliases(path) for name, path in paths.items()}
    return Benchmark(pairs, photos.load, aliases, files)


def _resolve_names(pairs: list[Pair], find_path: Callable[[str], str]) -> dict[str, str]:
    """Return the relative path for each name in `pairs` that has one. The others fail when they are loaded."""
    paths = {}
    for name in dict.fromkeys(chain(*pairs)):
        with suppress(ShaTureError):
            paths[name] = find_path(name)
    return paths
