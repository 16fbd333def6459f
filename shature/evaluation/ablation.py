"""Trains variants at an equal budget, scores them, and writes a table and a comparison figure."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from statistics import fmean

import numpy as np
from PIL import Image

from shature.data.benchmark import Benchmark
from shature.data.splits import Pair
from shature.errors import ShaTureError
from shature.evaluation.evaluate import Evaluation
from shature.evaluation.generation import PairGenerator
from shature.evaluation.reports import Report, raise_for_failures, write_reports
from shature.io.checkpoints import find_checkpoint, record_scores
from shature.io.image_grid import make_image_grid
from shature.io.images import save_image
from shature.models.registry import VARIANTS
from shature.perception.analyser import Analyser
from shature.pipeline import Pipeline
from shature.structures.photo import Photo
from shature.training.generator import train
from shature.training.loop import TrainerOptions
from shature.training.run_config import RunConfig

_FIGURE_FILE = "figure.png"
_FIGURE_ROW_COUNT = 4
_DIFFERENCE_PAIR_COUNT = 20
_FIGURE_CELL_HEIGHT = 320  # pixels


def ablate(
    run_configs: Sequence[RunConfig], output_directory: Path, options: TrainerOptions, evaluation: Evaluation
) -> dict[str, Report] | None:
    """Train each variant in its own subdirectory, and return its report.

    Return None if `options.minutes` ran out; the same call then resumes. If a pair could not be generated, write the
    results and raise ShaTureError, since the rows may then cover different pairs.
    """
    evaluation.benchmark.protect_inputs([output_directory / _FIGURE_FILE])
    if not _train_variants(run_configs, output_directory, options):
        return None
    sample = evaluation.benchmark.sample(_DIFFERENCE_PAIR_COUNT)
    reports, images = {}, {}
    for variant in (run_config.variant for run_config in run_configs):
        checkpoint = find_checkpoint(output_directory / variant)
        pipeline = Pipeline.load(checkpoint, options.device)
        reports[variant] = report = evaluation.score_checkpoint(pipeline)
        report.budget = {name: pipeline.provenance[name] for name in ("steps", "minutes")}
        images[variant] = dict(PairGenerator(pipeline, sample).generate_images())
    for variant, difference in measure_differences(images, pipeline.analyser).items():
        reports[variant].scores["difference"] = difference
    for variant, report in reports.items():
        if not report.failures:
            record_scores(find_checkpoint(output_directory / variant), report.get_checkpoint_scores())
    write_reports(reports, output_directory)
    _write_figure(sample, images, output_directory / _FIGURE_FILE)
    raise_for_failures({pair: reason for report in reports.values() for pair, reason in report.failures.items()})
    return reports


def measure_differences(images: dict[str, dict[Pair, np.ndarray]], analyser: Analyser) -> dict[str, float]:
    """Return each variant's mean `compute_difference` from its full model, for those whose full model is in `images`.

    `images` holds each variant's results by pair. The person is where the parser finds one in the full model's result.
    """

    @cache
    def find_person(full_name: str, pair: Pair) -> np.ndarray:
        image = images[full_name][pair]
        return analyser.parse_photo(Photo(image, (image.shape[1], image.shape[0]), full_name)) > 0

    differences = {}
    for name, results in images.items():
        if name in VARIANTS and (full_name := VARIANTS[name].ablation_of) and full_name in images:
            values = [
                compute_difference(results[pair], reference, mask)
                for pair, reference in images[full_name].items()
                if pair in results and (mask := find_person(full_name, pair)).any()
            ]
            if values:
                differences[name] = round(fmean(values), 2)
    return differences


def compute_difference(image: np.ndarray, reference: np.ndarray, mask: np.ndarray) -> float:
    """Return the mean absolute difference of two (H, W, 3) uint8 images under the bool `mask`, in levels of 255."""
    return float(np.abs(image.astype(np.int16) - reference)[mask].mean())


def _train_variants(run_configs: Sequence[RunConfig], output_directory: Path, options: TrainerOptions) -> bool:
    """Return whether every run has finished. Variants with the same input share their batches."""
    groups: dict[object, dict[Path, RunConfig]] = defaultdict(dict)
    for run_config in run_configs:
        run_directory = output_directory / run_config.variant
        stored = RunConfig.load(run_directory)
        if stored and stored != run_config:
            raise ShaTureError(f"{run_directory} contains a run with another budget or data: choose another directory.")
        config = run_config.config
        groups[config.guide, config.repaint, config.size][run_directory] = run_config
    group_options = replace(options, minutes=options.minutes / len(groups))
    return all(train(group, group_options).finished for group in groups.values())


def _write_figure(benchmark: Benchmark, images: dict[str, dict[Pair, np.ndarray]], path: Path) -> None:
    """Write a row for each pair that every variant in `images` generated: source, target, then the variants."""
    cells = []
    for pair in benchmark.sample(_FIGURE_ROW_COUNT).pairs:
        if all(pair in results for results in images.values()):
            row = {"source": benchmark.load(pair[0])[0].pixels, "target": benchmark.load(pair[1])[0].pixels}
            row |= {variant: results[pair] for variant, results in images.items()}
            cells += [(title, Image.fromarray(image)) for title, image in row.items()]
    if cells:
        save_image(make_image_grid(cells, len(images) + 2, _FIGURE_CELL_HEIGHT), path)
