"""The `batch` subcommand."""

import sys
from argparse import Namespace
from collections import Counter
from pathlib import Path

from shature.cli.arguments import (
    REFERENCES,
    Subparsers,
    add_output,
    add_rendering_options,
    add_subcommand,
    get_rendering_arguments,
    protect_inputs,
)
from shature.errors import ShaTureError

_SOURCE_COLUMNS = ("pose", *REFERENCES)


def add_subcommands(subparsers: Subparsers) -> None:
    parser = add_subcommand(subparsers, "batch", run_batch)
    jobs = parser.add_mutually_exclusive_group(required=True)
    jobs.add_argument("table", type=Path, nargs="?", metavar="JOBS.csv", help="one row for each image")
    jobs.add_argument("--people", action="extend", nargs="+", metavar="PATH", help="photos or directories")
    add_output(parser, "a directory")
    parser.add_argument("--poses", dest="pose", action="extend", nargs="+", help="presets, files or directories")
    for name, description in REFERENCES.items():
        parser.add_argument(
            f"--{name}", action="extend", nargs="+", metavar="PATH", help=f"photos or directories of {description}"
        )
    parser.add_argument("--format", choices=("png", "jpg", "webp"), default="png", help="of unnamed outputs")
    parser.add_argument("--contact-sheet", type=Path, metavar="FILE", help="also write all results as one image")
    add_rendering_options(parser)


def run_batch(options: Namespace) -> None:
    """run the transfers of a table, or every combination of people, poses and garments"""
    from tqdm import tqdm

    from shature.io.checkpoints import find_checkpoint
    from shature.io.contact_sheet import write_contact_sheet
    from shature.io.images import get_image_format
    from shature.pipeline import Pipeline
    from shature.pipeline.batch import run_jobs
    from shature.pipeline.jobs import combine_jobs, read_jobs
    from shature.pipeline.stages import resolve_stage

    sources = {name: values for name in _SOURCE_COLUMNS if (values := getattr(options, name))}
    defaults, checkpoint = get_rendering_arguments(options), find_checkpoint(resolve_stage(options.checkpoint)[0])
    if options.table and sources:
        raise ShaTureError(f"{options.table} already lists the jobs: put poses and references in its columns.")
    if options.table:
        jobs = read_jobs(options.table, options.output, defaults, options.format)
    else:
        jobs = combine_jobs({"person": options.people} | sources, options.output, defaults, options.format)
    if sheet_path := options.contact_sheet:
        get_image_format(sheet_path)
        protect_inputs(sheet_path, options.table, *{path for job in jobs for path in job.input_paths})
        if sheet_path.resolve() in {job.output.resolve() for job in jobs if not job.error}:
            raise ShaTureError(f"{sheet_path} is also a job's output: choose another --contact-sheet.")

    counts, failed_jobs = Counter[str](), set()
    outcomes = run_jobs(Pipeline.load(options.checkpoint, options.device), jobs, options.output, checkpoint)
    for outcome in tqdm(outcomes, total=len(jobs), unit="image", leave=False, disable=None):
        counts[outcome.status] += 1
        if outcome.error:
            failed_jobs.add(outcome.job)
            tqdm.write(f"{outcome.job.label}: {outcome.error}", sys.stderr)
        elif not sys.stderr.isatty():
            print(f"[{counts.total()}/{len(jobs)}] {outcome.status} {outcome.job.output}", flush=True)
    if sheet_path and len(failed_jobs) < len(jobs):
        write_contact_sheet([job.output for job in jobs if job not in failed_jobs], sheet_path)
    print(f"{counts['written']} written, {counts['skipped']} up to date, {counts['failed']} failed")
    if failed_jobs:
        raise ShaTureError(f"{len(failed_jobs)} of {len(jobs)} jobs failed: correct them and run the command again.")
