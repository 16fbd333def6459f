"""Subcommands that generate benchmark pairs, score them, and time the product."""

import json
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from shature.cli.arguments import (
    Subparsers,
    add_checkpoint,
    add_output,
    add_photos,
    add_subcommand,
    make_integer_type,
    parse_data_directory,
)
from shature.errors import ShaTureError
from shature.resources import ASSETS

if TYPE_CHECKING:
    from shature.evaluation.evaluate import Evaluation

_RECORD_HELP = "store the scores in the checkpoint, for the app to show"


def add_subcommands(subparsers: Subparsers) -> None:
    parser = add_subcommand(subparsers, "generate", run_generate)
    add_photos(parser)
    add_output(parser, "a directory for FROM___TO.png")
    add_checkpoint(parser)

    parser = add_subcommand(subparsers, "evaluate", run_evaluate)
    add_photos(parser)
    add_output(parser, "a directory for scores.json, scores.md and pair_scores.csv")
    add_checkpoint(parser)
    parser.add_argument("--generated", type=Path, metavar="DIR", help="score these images instead of a checkpoint")
    parser.add_argument(
        "--stretched",
        action=BooleanOptionalAction,
        help="whether the --generated images are stretched (default: those of 256×256 with GFLA's names)",
    )
    parser.add_argument(
        "--drop-joints", type=make_integer_type(0), default=0, metavar="K", help="also with up to K joints missing"
    )
    parser.add_argument("--record", action="store_true", help=_RECORD_HELP)
    add_evaluation(parser)

    parser = add_subcommand(subparsers, "check", run_check)
    parser.add_argument(
        "--images", type=parse_data_directory, required=True, metavar="DIR", help="photos, or prepared data"
    )
    split = parser.add_mutually_exclusive_group()
    split.add_argument("--split", type=Path, metavar="DIR", help="the data prepared from --images, for its test split")
    split.add_argument("--test-share", type=float, default=0.1, help="or else this fraction of people (default: 0.1)")
    parser.add_argument(
        "--photos", type=make_integer_type(2), default=80, help="how many held-out photos to use (default: 80)"
    )
    parser.add_argument("--realism", action="store_true", help="also measure KID on crops around the joints")
    parser.add_argument("--record", action="store_true", help=_RECORD_HELP)
    add_checkpoint(parser)

    parser = add_subcommand(subparsers, "bench", run_bench)
    parser.add_argument("--photo", type=Path, default=ASSETS / "examples/people/plaid-shirt.jpg")
    parser.add_argument("--full", action="store_true", help="add 48 megapixels, PATN, training and the load tests")


def add_evaluation(parser: ArgumentParser) -> None:
    parser.add_argument("--protocol", choices=("padded", "unpadded", "local"), default="local", help="(default: local)")
    parser.add_argument("--training-images", type=Path, metavar="DIR", help="for the unpadded protocol's FID")
    parser.add_argument(
        "--most", type=make_integer_type(1), metavar="PAIRS", help="score an evenly spaced sample of this size"
    )


def build_evaluation(options: Namespace) -> Evaluation:
    """Return the evaluation that the options of `add_photos`, `add_evaluation` and `add_output` describe."""
    from shature.data.benchmark import Benchmark
    from shature.evaluation.evaluate import Evaluation
    from shature.evaluation.protocols import PROTOCOLS
    from shature.evaluation.reports import REPORT_FILES
    from shature.imageops.tensors import choose_device

    benchmark = Benchmark.open(options.images, options.pairs, options.annotations, options.most)
    benchmark.protect_inputs(options.output / name for name in REPORT_FILES)
    return Evaluation(benchmark, PROTOCOLS[options.protocol], choose_device(options.device), options.training_images)


def run_generate(options: Namespace) -> None:
    """generate each pair's source in its target's pose"""
    from shature.data.benchmark import Benchmark
    from shature.evaluation.pair_files import generate_pairs
    from shature.evaluation.reports import raise_for_failures
    from shature.pipeline import Pipeline

    benchmark = Benchmark.open(options.images, options.pairs, options.annotations)
    raise_for_failures(generate_pairs(Pipeline.load(options.checkpoint, options.device), benchmark, options.output))


def run_evaluate(options: Namespace) -> None:
    """score a checkpoint, or a directory of generated pairs"""
    from shature.evaluation.reports import raise_for_failures, table, write_reports
    from shature.io.checkpoints import find_checkpoint, record_scores
    from shature.pipeline import Pipeline

    if options.generated and (options.drop_joints or options.record):
        raise ShaTureError("--drop-joints and --record need a checkpoint: omit them, or omit --generated.")
    if options.stretched and not options.generated:
        raise ShaTureError("--stretched describes existing images: give --generated, or omit it.")
    evaluation = build_evaluation(options)
    if options.generated:
        report = evaluation.score_directory(options.generated, options.stretched)
    else:
        report = evaluation.score_checkpoint(Pipeline.load(options.checkpoint, options.device), options.drop_joints)
    reports = {Path(options.generated or options.checkpoint).name: report}
    write_reports(reports, options.output)
    print(table(reports))
    raise_for_failures(report.failures)
    if options.record:
        record_scores(find_checkpoint(options.checkpoint), report.get_checkpoint_scores())


def run_check(options: Namespace) -> None:
    """measure poses, colours and realism on held-out photos, without pairs"""
    from shature.evaluation.consistency import measure_consistency
    from shature.evaluation.held_out import analyse_photos, list_test_photos
    from shature.evaluation.realism import measure_realism
    from shature.io.checkpoints import find_checkpoint, record_scores
    from shature.pipeline import Pipeline

    paths = list_test_photos(options.images, options.split, options.test_share)
    pipeline = Pipeline.load(options.checkpoint, options.device)
    people = analyse_photos(pipeline, paths[: options.photos])
    results = measure_consistency(pipeline, people) | (measure_realism(pipeline, people) if options.realism else {})
    print(json.dumps(results))
    if options.record:
        record_scores(find_checkpoint(options.checkpoint), {name: result["mean"] for name, result in results.items()})


def run_bench(options: Namespace) -> None:
    """check the device against the CPU, and time each feature from Python, the command line and the app"""
    from tempfile import TemporaryDirectory

    from shature.evaluation.device_check import check_device
    from shature.evaluation.speed import load_resized, time_app, time_reference_pass
    from shature.evaluation.speed_commands import time_commands
    from shature.evaluation.speed_python import time_python_api
    from shature.pipeline import Pipeline

    pipeline, pass_seconds = Pipeline.load(device=options.device), time_reference_pass()
    print(f"| What | Measured | Passes of {1000 * pass_seconds:.0f} ms |\n|---|---|---|")
    with TemporaryDirectory() as directory:
        for row in chain(
            check_device(pipeline, Pipeline.load(device="cpu"), load_resized(options.photo, 256)),
            time_python_api(pipeline, options.photo, Path(directory), full=options.full),
            time_commands(options.photo, Path(directory), pipeline.device, full=options.full),
            time_app(options.photo, options.device, full=options.full),
        ):
            print(row.format_markdown(pass_seconds), flush=True)
