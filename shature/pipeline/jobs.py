"""The jobs of a batch, from a table or from all combinations of photos."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

from shature.errors import ShaTureError
from shature.io.images import SUFFIXES, get_image_format
from shature.io.paths import match_unicode_form
from shature.io.tables import read_records
from shature.pipeline.backgrounds import is_background_name
from shature.structures.labels import ATTRIBUTES
from shature.structures.presets import is_preset

MAX_COMBINATION_COUNT = 100_000
SOURCE_COLUMNS = ("person", "pose", *ATTRIBUTES, "background")  # arguments of `transfer` that may be files
VIEW_COLUMNS = {"views": "person"} | {f"{name}_views": name for name in ATTRIBUTES}  # and the column that each extends
COLUMNS = (*SOURCE_COLUMNS, *VIEW_COLUMNS, "frame", "height", "retarget", "quality", "output")
_VIEW_SEPARATOR = "|"
_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_MAX_STEM_BYTES = 200


@dataclass(frozen=True, eq=False)
class Job:
    label: str  # identifies the job in error messages
    arguments: Mapping[str, Any]  # of `Pipeline.transfer`, in which a file is a `Path`; and tuples of views
    output: Path
    error: str | None = None  # why the job is invalid

    @property
    def input_paths(self) -> list[Path]:
        return [value for value in _flatten_values(self.arguments) if isinstance(value, Path)]


def _flatten_values(arguments: Mapping[str, Any]) -> list[Any]:
    return [item for column, value in arguments.items() for item in (value if column in VIEW_COLUMNS else [value])]


def read_jobs(table: Path, output_directory: Path, defaults: Mapping[str, Any], suffix: str) -> list[Job]:
    """Return a job for each row of `table`, whose paths are relative to it. An empty cell is taken from `defaults`."""
    jobs, names = [], _OutputNames(suffix)
    records = read_records(table, COLUMNS)
    names.reserve(cells["output"] for _, cells in records if "output" in cells)
    for line_number, cells in records:
        arguments = _parse_sources(defaults, Path()) | _parse_sources(cells, table.parent)
        name = arguments.pop("output", "").replace("\\", "/") or names.generate(arguments)
        job = Job(f"Line {line_number} of {table}", arguments, output_directory / name)
        try:
            jobs.append(replace(job, arguments=_parse_options(arguments)))
        except ShaTureError as error:
            jobs.append(replace(job, error=str(error)))
    return _validate_outputs(jobs, output_directory, [table])


def combine_jobs(
    sources: Mapping[str, Sequence[str]], output_directory: Path, defaults: Mapping[str, Any], suffix: str
) -> list[Job]:
    """Return a job for each combination of the values of `sources`, in which a directory stands for its files."""
    columns = [
        [item for value in dict.fromkeys(values) for item in _expand_source(column, value, output_directory)]
        for column, values in sources.items()
    ]
    if (count := math.prod(map(len, columns))) > MAX_COMBINATION_COUNT:
        raise ShaTureError(f"There are {count} combinations, above the limit of {MAX_COMBINATION_COUNT}: use fewer.")
    jobs, names = [], _OutputNames(suffix)
    for values in product(*columns):
        arguments = _parse_sources(defaults, Path()) | dict(zip(sources, values, strict=True))
        name = names.generate(arguments)
        jobs.append(Job(name, arguments, output_directory / name))
    return _validate_outputs(jobs, output_directory, [])


class _OutputNames:
    """Generates file names from a job's sources, which are unique also on a case-insensitive file system."""

    def __init__(self, suffix: str) -> None:
        self._suffix, self._used = suffix, set[str]()

    def reserve(self, names: Iterable[str]) -> None:
        self._used.update(map(str.casefold, names))

    def generate(self, arguments: Mapping[str, Any]) -> str:
        stem = "__".join(Path(arguments[column]).stem for column in SOURCE_COLUMNS[:-1] if column in arguments)
        stem = os.fsencode(stem)[:_MAX_STEM_BYTES].decode(errors="ignore")
        name, number = f"{stem}.{self._suffix}", 1
        while name.casefold() in self._used:
            number += 1
            name = f"{stem}-{number}.{self._suffix}"
        self.reserve([name])
        return name


def _parse_source(column: str, text: str, base_directory: Path) -> str | Path:
    """Return the path that `text` names, or `text` itself if it is a name, also a misspelled one."""
    path = match_unicode_form(base_directory / text.replace("\\", "/"))
    is_name = is_preset(text) if column == "pose" else column == "background" and is_background_name(text)
    is_misspelled = column in ("pose", "background") and not (path.suffix or path.exists())
    return text if is_name or is_misspelled else path


def _parse_sources(cells: Mapping[str, Any], base_directory: Path) -> dict[str, Any]:
    def parse_cell(column: str, value: Any) -> Any:
        if column in VIEW_COLUMNS:
            names = filter(None, map(str.strip, value.split(_VIEW_SEPARATOR)))
            return tuple(_parse_source(column, name, base_directory) for name in names)
        return _parse_source(column, value, base_directory) if column in SOURCE_COLUMNS else value

    return {column: parse_cell(column, value) for column, value in cells.items()}


def _expand_source(column: str, text: str, output_directory: Path) -> list[str | Path]:
    source = _parse_source(column, text, Path())
    if not (isinstance(source, Path) and source.is_dir()):
        return [source]
    if output_directory.exists() and source.samefile(output_directory):
        raise ShaTureError(f"{source} is both an input and the output directory: choose another output.")
    suffixes = (*SUFFIXES, ".json") if column == "pose" else SUFFIXES
    paths = sorted(path for path in source.iterdir() if path.suffix.lower() in suffixes and path.name[0] != ".")
    if not paths:
        raise ShaTureError(f"{source} contains no photos: choose another directory.")
    return [*paths]


def _parse_options(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return `arguments` with the text of `height` and `retarget` converted, or raise `ShaTureError`."""
    parsed = dict(arguments)
    if "" in parsed:
        raise ShaTureError(f"The cell {parsed['']!r} is in no column: quote a value that contains the separator.")
    if "person" not in parsed:
        raise ShaTureError("The person is missing: fill in that cell or delete the line.")
    for column, main_column in VIEW_COLUMNS.items():
        if column in parsed and main_column not in parsed:
            raise ShaTureError(f"There are {column} but no {main_column}: fill in that cell.")
    if any("\0" in str(value) for value in _flatten_values(parsed)):
        raise ShaTureError("A cell contains a NUL character: type it again.")
    if isinstance(height := parsed.get("height"), str):
        if not (height.isdecimal() and len(height) < 10):
            raise ShaTureError(f"The height {height!r} is not an integer: give a number of pixels.")
        parsed["height"] = int(height)
    if isinstance(retarget := parsed.get("retarget"), str):
        if retarget.lower() not in _BOOLEANS:
            raise ShaTureError(f"The value {retarget!r} of retarget is not a boolean: use true or false.")
        parsed["retarget"] = _BOOLEANS[retarget.lower()]
    return parsed


def _get_file_id(path: Path) -> object:
    """Return a key that is equal for all links to one file, and for all spellings of a missing file's path."""
    real_path = os.path.realpath(str(path).replace("\0", ""))
    try:
        status = Path(real_path).stat()
    except OSError:
        return real_path.casefold()
    return status.st_dev, status.st_ino


def _validate_outputs(jobs: Sequence[Job], output_directory: Path, other_inputs: Sequence[Path]) -> list[Job]:
    """Return `jobs`, with an error on each whose output is an input, a duplicate, or outside `output_directory`."""
    inputs = set(map(_get_file_id, {*other_inputs, *(path for job in jobs for path in job.input_paths)}))
    outputs, validated = set(), []
    for job in jobs:
        try:
            file_id = _get_file_id(job.output)
            if file_id in inputs:
                raise ShaTureError(f"{job.output} is also an input, and would be overwritten: choose another output.")
            if file_id in outputs:
                raise ShaTureError(f"{job.output} is the output of an earlier job: choose another output.")
            if "\0" in str(job.output) or not job.output.parent.resolve().is_relative_to(output_directory.resolve()):
                raise ShaTureError(f"{job.output} is not inside {output_directory}: give a path relative to it.")
            get_image_format(job.output)
        except ShaTureError as error:
            job = replace(job, error=job.error or str(error))
        if not job.error:
            outputs.add(file_id)
        validated.append(job)
    return validated
