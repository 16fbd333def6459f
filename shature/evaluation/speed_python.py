"""Times the generators and each feature of the Python API."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle
from pathlib import Path

import torch

from shature.data.benchmark import Benchmark
from shature.evaluation.pair_files import generate_pairs
from shature.evaluation.speed import (
    FEATURE_HEIGHTS,
    POSES,
    Row,
    load_resized,
    measure_median_seconds,
    write_large_photo,
)
from shature.models.example_inputs import make_example_inputs
from shature.models.registry import VARIANTS, build_generator
from shature.pipeline import Pipeline
from shature.pipeline.runtime import GeneratorRuntime
from shature.resources import ASSETS, BUILTIN_DATA
from shature.structures.person import Person

# Quality, and height in pixels
_NEW_POSE_CASES = ("fast", 256), ("fast", 768), ("fast", 2048), ("best", 256), ("best", 1024)
_NEW_PHOTO_CASES = ("fast", 256), ("fast", 1024), ("best", 1024)
_VIDEO_HEIGHTS = 512, 1280  # pixels
# For each attribute, the directory of its bundled references
_SWAPS = {"face": "face", "hair": "face", "upper": "upper", "pants": "pants", "shoes": "people", "outfit": "people"}


def time_python_api(pipeline: Pipeline, path: Path, directory: Path, *, full: bool) -> Iterator[Row]:
    """Yield the rows for the photo at `path`. Files are written to `directory`. `full` adds the slow rows."""
    for name in ("default", "paper-patn") if full else ("default",):
        yield _time_generator(name, pipeline.device)
    poses = cycle(POSES)  # no pose is requested twice in a row, so no result can be reused

    def time_poses(subject: object, quality: str, repeat_count: int, warmup_count: int) -> float:
        transfer: Callable[..., object] = partial(pipeline.transfer, quality=quality)
        return measure_median_seconds(lambda: transfer(subject, next(poses)), repeat_count, warmup_count)

    for quality, height in _NEW_POSE_CASES:
        seconds = time_poses(pipeline.analyse(load_resized(path, height)), quality, 2 * len(POSES), len(POSES))
        yield Row(f"Python: a new pose, {quality}, {height} px", seconds)
    for quality, height in _NEW_PHOTO_CASES:
        seconds = time_poses(load_resized(path, height), quality, len(POSES), 0)
        yield Row(f"Python: a new photo to a result, {quality}, {height} px", seconds)
    for megapixels in (12, 48) if full else (12,):
        seconds = time_poses(write_large_photo(path, megapixels, directory), "best", 2, 0)
        yield Row(f"Python: a {megapixels}-megapixel JPEG to a result", seconds)

    people = {height: pipeline.analyse(load_resized(path, height)) for height in FEATURE_HEIGHTS}
    yield from _time_swaps(pipeline, people)
    for height, person in people.items():
        yield from _time_options(pipeline, person, height)
    for height in _VIDEO_HEIGHTS:
        animation = pipeline.animate(people[max(people)], ["walk+wave"], height=height)
        seconds = measure_median_seconds(partial(animation.save, directory / "video.mp4"), 1, 0)
        yield Row(f"Python: a video frame, fast, {height} px, encoded as MP4", seconds / len(animation))
    if full:
        pairs = Benchmark.open(BUILTIN_DATA, None, max_count=30)
        seconds = measure_median_seconds(partial(generate_pairs, pipeline, pairs, directory / "pairs"), 1, 0)
        yield Row("Python: `generate`, a pair of 512 px, from files to files", seconds / len(pairs.pairs))


def _time_generator(name: str, device: torch.device) -> Row:
    """Time a generator with random weights, which are as fast as trained ones."""
    config = VARIANTS[name].config
    runtime, inputs = GeneratorRuntime(build_generator(config), device), make_example_inputs(config, (176, 256), 1)
    return Row(f"The `{name}` generator alone, 256×176", measure_median_seconds(partial(runtime, [inputs]), 7, 2))


def _time_swaps(pipeline: Pipeline, people: dict[int, Person]) -> Iterator[Row]:
    """Two analysed references alternate, so that every call fits one to the person. `people` is keyed by height."""
    references = {
        name: [pipeline.analyse_view(file) for file in sorted((ASSETS / "examples" / name).glob("*.jpg"))[:2]]
        for name in set(_SWAPS.values())
    }

    def swap_next(person: Person, attribute: str, candidates: Iterator[Person]) -> None:
        pipeline.transfer(person, **{attribute: next(candidates)})  # type: ignore[arg-type]

    for attribute, name in _SWAPS.items():
        for height, person in people.items():
            seconds = measure_median_seconds(partial(swap_next, person, attribute, cycle(references[name])), 2, 2)
            yield Row(f"Python: a swap of `{attribute}`, {height} px", seconds)


def _time_options(pipeline: Pipeline, person: Person, height: int) -> Iterator[Row]:
    """The second view is a rendered back, so that any photo has one."""
    with_view = pipeline.analyse(person, views=[pipeline.transfer(person, "back", quality="fast").image])
    calls = {
        "a turn with a second view": partial(pipeline.transfer, with_view, "back"),
        "a new pose as a cut-out": partial(pipeline.transfer, person, "walk", background="transparent"),
        "a new pose in an expanded frame": partial(pipeline.transfer, person, "t-pose", frame="expand"),
    }
    for description, call in calls.items():
        yield Row(f"Python: {description}, {height} px", measure_median_seconds(call, 2))
