"""Execution of many jobs, with each photo analysed once and finished jobs skipped."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from shature.errors import ShaTureError, WriteError
from shature.io.images import load_photo
from shature.pipeline.backgrounds import parse_background
from shature.pipeline.jobs import SOURCE_COLUMNS, VIEW_COLUMNS, Job
from shature.pipeline.pipeline import Pipeline
from shature.pipeline.pose_sources import read_pose_source
from shature.structures.labels import ATTRIBUTES

JOURNAL_NAME = ".shature-batch"  # in the output directory: one fingerprint for each output that was written


class Outcome(NamedTuple):
    job: Job
    status: Literal["written", "skipped", "failed"]
    error: str | None = None


def run_jobs(pipeline: Pipeline, jobs: Sequence[Job], output_directory: Path, checkpoint: Path) -> Iterator[Outcome]:
    """Yield each job's outcome, in the order of execution. Only a `WriteError` stops the batch.

    A job is skipped if its output was written from the same arguments, input files and `checkpoint` file.
    """
    journal_path = output_directory / JOURNAL_NAME
    finished = set(journal_path.read_text(errors="replace").split()) if journal_path.exists() else set()
    pending = []
    for job in jobs:
        if job.error:
            yield Outcome(job, "failed", job.error)
        elif _compute_fingerprint(job, checkpoint, pipeline.stage.name) in finished:
            yield Outcome(job, "skipped")
        else:
            pending.append(job)

    cache = _SourceCache(pipeline, pending)
    for job in _sort_jobs(pending):
        try:
            pipeline.transfer(**cache.load_arguments(job)).save(job.output)
        except WriteError:
            raise
        except ShaTureError as error:
            yield Outcome(job, "failed", str(error))
        else:
            with journal_path.open("a") as journal:
                journal.write(f"\n{_compute_fingerprint(job, checkpoint, pipeline.stage.name)}")
            yield Outcome(job, "written")
        cache.release(job)


def _describe_file(path: Path) -> tuple[int, int] | None:
    """Return the size and the modification time of `path`, or None if it is missing."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def _compute_fingerprint(job: Job, checkpoint: Path, stage_name: str) -> str:
    def describe(value: object) -> object:
        if isinstance(value, tuple):
            return [*map(describe, value)]
        return (value.name, _describe_file(value)) if isinstance(value, Path) else value

    values = dict(job.arguments) | {"output": job.output, "checkpoint": checkpoint, "stage": stage_name}
    state = {name: describe(value) for name, value in values.items()}
    return hashlib.sha256(ascii(sorted(state.items())).encode()).hexdigest()[:32]


def _sort_jobs(jobs: Sequence[Job]) -> list[Job]:
    """Group `jobs` by the column with the most distinct files, so that only the smaller sets stay in memory."""
    columns = sorted(("person", *ATTRIBUTES), key=lambda column: -len({job.arguments.get(column) for job in jobs}))
    return sorted(jobs, key=lambda job: [str(job.arguments.get(column)) for column in columns])


class _SourceCache:
    """The analysis of each input file, or its error, from its first job until its last."""

    def __init__(self, pipeline: Pipeline, jobs: Sequence[Job]) -> None:
        self._pipeline, self._values = pipeline, dict[Path, dict[str, Any]]()
        self._use_counts = Counter(path.resolve() for job in jobs for path in job.input_paths)
        self._people = {job.arguments["person"].resolve() for job in jobs}

    def load_arguments(self, job: Job) -> dict[str, Any]:
        """Return the arguments of `job` with each file replaced by its analysis."""
        arguments = {
            column: self._load_source(column, value) if column in SOURCE_COLUMNS and isinstance(value, Path) else value
            for column, value in job.arguments.items()
        }
        for column, main_column in VIEW_COLUMNS.items():
            if views := [self._load_source(column, path) for path in arguments.pop(column, ())]:
                arguments[main_column] = self._pipeline.analyse(arguments[main_column], views=views)
        return arguments

    def release(self, job: Job) -> None:
        for path in map(Path.resolve, job.input_paths):
            self._use_counts[path] -= 1
            if not self._use_counts[path]:
                self._values.pop(path, None)

    def _load_source(self, column: str, path: Path) -> Any:
        pipeline = self._pipeline
        if column == "background":
            return self._get_or_compute(path, "background", lambda: parse_background(path))
        if path.resolve() in self._people:
            try:
                person = self._get_or_compute(path, "person", lambda: pipeline.analyse(path))
                return person.skeleton if column == "pose" else person
            except ShaTureError:  # a garment without a person is still a valid reference
                if column == "person":
                    raise
        if column == "pose":
            return self._get_or_compute(path, "pose", lambda: read_pose_source(path, None, pipeline.preprocessor))
        return self._get_or_compute(path, "reference", lambda: pipeline.analyser.analyse_reference(load_photo(path)))

    def _get_or_compute(self, path: Path, kind: str, compute: Callable[[], Any]) -> Any:
        values = self._values.setdefault(path.resolve(), {})
        if kind not in values:
            try:
                values[kind] = compute()
            except ShaTureError as error:
                values[kind] = str(error)
        if isinstance(values[kind], str):
            raise ShaTureError(values[kind])
        return values[kind]
