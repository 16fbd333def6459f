"""Generated pairs as files: unique names to write them under, and the names that other projects give them."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import Image

from shature.data import deepfashion
from shature.data.benchmark import Benchmark
from shature.data.splits import Pair
from shature.errors import ShaTureError
from shature.evaluation.generation import Failures, PairGenerator
from shature.io.images import SUFFIXES, load_photo, save_image
from shature.io.paths import normalize_name
from shature.io.tables import make_pair_name
from shature.pipeline import Pipeline

_MAX_NAME_BYTES = 255
_TRUNCATED_STEM_BYTES = 200
_PATN_PANEL_COUNT = 5  # PATN saves a strip of panels, with the result last


def generate_pairs(pipeline: Pipeline, benchmark: Benchmark, output_directory: Path) -> Failures:
    """Write one PNG for each pair, and return the reason for each pair that failed."""
    paths = {pair: output_directory / name for pair, name in assign_file_names(benchmark.pairs).items()}
    benchmark.protect_inputs(paths.values())
    generator = PairGenerator(pipeline, benchmark)
    for pair, image in generator.generate_images():
        save_image(Image.fromarray(image), paths[pair])
    return generator.failures


def assign_file_names(pairs: Sequence[Pair]) -> dict[Pair, str]:
    """Return `FROM___TO.png` for each pair, with a digest appended where that is not unique or is too long.

    Names count as equal if they would be on a file system that ignores case and Unicode normalisation.
    """
    names = {pair: make_pair_name(*pair) for pair in pairs}
    counts = Counter(map(_fold_name, names.values()))
    return {
        pair: name
        if counts[_fold_name(name)] == 1 and len(name.encode()) <= _MAX_NAME_BYTES
        else f"{_make_digest_stem(pair)}.png"
        for pair, name in names.items()
    }


def find_generated_files(directory: Path, benchmark: Benchmark) -> dict[Pair, Path]:
    """Return each pair's image under `directory`. Raise ShaTureError unless every pair has one of its own."""
    if not directory.is_dir():
        raise ShaTureError(f"{directory} is not a directory: give the one that contains the generated images.")
    paths_by_stem = defaultdict(list)
    for path in sorted(directory.rglob("*")):
        if path.suffix.lower() in SUFFIXES:
            paths_by_stem[normalize_name(path.stem)].append(path)
    pairs_by_path: dict[Path, Pair] = {}
    missing = []
    for pair in benchmark.pairs:
        stems = map(normalize_name, _list_stems(pair, benchmark))
        paths = next((paths_by_stem[stem] for stem in stems if stem in paths_by_stem), [])
        paths = [path for path in paths if path.parent == directory and path.suffix == ".png"] or paths
        if not paths:
            missing.append(pair)
        elif len(paths) > 1:
            raise ShaTureError(f"Both {paths[0]} and {paths[1]} match one pair: remove one of them.")
        elif (other := pairs_by_path.setdefault(paths[0], pair)) != pair:
            raise ShaTureError(
                f"{paths[0]} matches both {' to '.join(other)} and {' to '.join(pair)}: generate the pairs again."
            )
    if missing:
        raise ShaTureError(
            f"{directory} lacks {len(missing)} of the {len(benchmark.pairs)} pairs, such as "
            f"{make_pair_name(*missing[0])}: generate them, or remove them from the table."
        )
    return {pair: path for path, pair in pairs_by_path.items()}


def read_generated_image(path: Path, stretched: bool | None = None) -> tuple[np.ndarray, bool]:
    """Return the (h, w, 3) result in a generated file, and whether it is stretched to another aspect ratio.

    If `stretched` is None, a 256×256 image with one of GFLA's names is stretched, and no other.
    """
    pixels, is_foreign = load_photo(path).pixels, path.stem.endswith("_vis")
    if is_foreign and "___" in path.stem:
        return pixels[:, -pixels.shape[1] // _PATN_PANEL_COUNT :], bool(stretched)
    if stretched is None:
        stretched = is_foreign and pixels.shape[1::-1] == deepfashion.SQUARE_SIZE
    return pixels, stretched


def _fold_name(name: str) -> str:
    return normalize_name(name).casefold()


def _make_digest_stem(pair: Pair) -> str:
    stem = make_pair_name(*pair).removesuffix(".png").encode()[:_TRUNCATED_STEM_BYTES].decode(errors="ignore")
    return f"{stem}-{hashlib.sha256('\0'.join(pair).encode()).hexdigest()[:12]}"


def _list_stems(pair: Pair, benchmark: Benchmark) -> list[str]:
    """Return the stems that a pair's file may have, most specific first: ours, PATN's, then GFLA's and DPTN's.

    The table that the images were generated from may have used other aliases of the same photos.
    """
    sources, targets = (dict.fromkeys([name, *benchmark.aliases.get(name, ())]) for name in pair)
    stems = []
    for alias in ((source, target) for source in sources for target in targets):
        stems += [_make_digest_stem(alias), make_pair_name(*alias).removesuffix(".png")]
    for source, target in ((PurePosixPath(source), PurePosixPath(target)) for source in sources for target in targets):
        stems += [f"{source.name}___{target.name}_vis", f"{source.stem}_2_{target.stem}_vis"]
    return stems
