"""Repeats an ablation with several seeds, and reports each score's mean and standard deviation."""

import statistics
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from shature.evaluation.ablation import ablate
from shature.evaluation.evaluate import Evaluation
from shature.evaluation.reports import Report, write_reports
from shature.training.loop import TrainerOptions
from shature.training.run_config import RunConfig

_DECIMALS = 4


def ablate_with_seeds(
    run_configs: Sequence[RunConfig],
    seeds: Sequence[int],
    output_directory: Path,
    options: TrainerOptions,
    evaluation: Evaluation,
) -> dict[str, Report] | None:
    """Run `ablate` in `seed-N` for each seed, and write the summary. Return None if `options.minutes` ran out."""
    deadline, results = options.compute_deadline(), []
    for seed in seeds:
        configs = [replace(each, training_config=replace(each.training_config, seed=seed)) for each in run_configs]
        remaining = replace(options, minutes=max(0.0, deadline - time.monotonic()) / 60)
        if (reports := ablate(configs, output_directory / f"seed-{seed}", remaining, evaluation)) is None:
            return None
        results.append(reports)
    summary = {name: summarize_reports([reports[name] for reports in results]) for name in results[0]}
    write_reports(summary, output_directory)
    return summary


def summarize_reports(reports: Sequence[Report]) -> Report:
    """Return the means of two or more reports on the same pairs, with the sample standard deviation of each score."""
    first, means = reports[0], _average([report.scores for report in reports])
    deviations = {
        name: round(statistics.stdev(report.scores[name] for report in reports), _DECIMALS)
        for name in means
        if name != "pairs"
    }
    return Report(
        first.protocol,
        means,
        {pair: _average([report.pair_scores[pair] for report in reports]) for pair in first.pair_scores},
        budget=_average([report.budget for report in reports]) | {"seeds": len(reports)},
        deviations=deviations,
    )


def _average(rows: Sequence[dict[str, float]]) -> dict[str, float]:
    """Return each column's mean, without those that some row lacks. The mean of equal integers is an integer."""
    names = [name for name in rows[0] if all(name in row for row in rows)]
    return {name: round(statistics.mean(row[name] for row in rows), _DECIMALS) for name in names}
