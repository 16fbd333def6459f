"""Job tables, and the pair and annotation tables of PATN and its successors, in the forms that spreadsheets save."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from pathlib import PurePosixPath

import numpy as np

from shature.errors import ShaTureError
from shature.io.files import PathLike, read_text
from shature.structures.pose import JOINT_COUNT, Pose

MAX_LINE_COUNT = 2_000_000
MAX_LINE_LENGTH = 100_000  # characters

# No list may contain a bracket, which keeps matching linear in the line's length.
_ANNOTATION = re.compile(r"(.+?):[\s\"]*+\[([^\[\]]*+)\][\s\"]*+:[\s\"]*+\[([^\[\]]*+)\]")


def _read_lines(path: PathLike) -> list[str]:
    """Return the lines of a table, each with its line ending normalized to a line feed."""
    lines = []
    for line_number, line in enumerate(io.StringIO(read_text(path), newline=None), 1):
        if line_number > MAX_LINE_COUNT:
            raise ShaTureError(f"{path} has more than {MAX_LINE_COUNT} lines: split it into smaller files.")
        if len(line) > MAX_LINE_LENGTH:
            raise ShaTureError(f"Line {line_number} of {path} has over {MAX_LINE_LENGTH} characters: give a table.")
        lines.append(line)
    return lines


def _make_quote_error(path: PathLike, line_number: int) -> ShaTureError:
    return ShaTureError(f'Line {line_number} of {path} has an unmatched `"`: close or delete that quotation mark.')


def _parse_rows(lines: list[str], delimiter: str, start: int, path: PathLike) -> Iterator[tuple[int, list[str]]]:
    """Yield the first line number and the stripped cells of each CSV record in `lines[start:]`."""
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True)
    first = start
    try:
        for row in reader:
            end = start + reader.line_num
            if end - first > 1:  # a quoted line break, or an unmatched quote that absorbs the following records
                next(csv.reader(lines[first:end], delimiter=delimiter, skipinitialspace=True, strict=True))
            yield first + 1, [cell.strip() for cell in row]
            first = end
    except csv.Error as error:
        raise _make_quote_error(path, first + 1) from error


def _find_header(lines: list[str], columns: tuple[str, ...], path: PathLike) -> tuple[int, str, list[str]]:
    """Return the line number, the delimiter and the lowercase cells of the first line with all `columns`."""
    for line_number, line in enumerate(map(str.lower, lines), 1):
        for delimiter in ",;\t" if columns[0] in line else "":
            header = [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
            if set(columns) <= set(header):
                return line_number, delimiter, header
    names = " and ".join(f"`{column}`" for column in columns)
    raise ShaTureError(f"{path} has no header with {names}: add one above the rows.")


def read_records(path: PathLike, columns: Sequence[str]) -> list[tuple[int, dict[str, str]]]:
    """Return each row's line number and its non-empty cells by column name. Only the first of `columns` is required.

    A cell beyond the header, or under an empty name, has the key "".
    """
    lines = _read_lines(path)
    header_line_number, delimiter, header = _find_header(lines, (columns[0],), path)
    for name in filter(None, header):
        if name not in columns:
            raise ShaTureError(f"{path} has an unknown column {name!r}: use only {', '.join(columns)}.")
        if header.count(name) > 1:
            raise ShaTureError(f"{path} has the column {name!r} more than once: keep one.")
    records = [
        (line_number, {name: cell for name, cell in zip_longest(header, row, fillvalue="") if cell})
        for line_number, row in _parse_rows(lines, delimiter, header_line_number, path)
        if any(row)
    ]
    if not records:
        raise ShaTureError(f"{path} has no rows: add a line for each below the header.")
    return records


def read_columns(path: PathLike, columns: tuple[str, ...]) -> Iterator[tuple[int, list[str]]]:
    """Yield each row's line number and its cells in `columns`, with forward slashes.

    Empty rows, rows above the header and other columns are skipped.
    """
    lines = _read_lines(path)
    header_line_number, delimiter, header = _find_header(lines, columns, path)
    for line_number, row in _parse_rows(lines, delimiter, header_line_number, path):
        if not any(row):
            continue
        cells = dict(zip(header, row, strict=False))
        values = [cells.get(column, "").replace("\\", "/") for column in columns]
        if "\n" in "".join(values):
            raise _make_quote_error(path, line_number)
        yield line_number, values


def read_pairs(path: PathLike) -> list[tuple[str, str]]:
    """Return the `from` and `to` cells of each row."""
    pairs = []
    for line_number, (source, target) in read_columns(path, ("from", "to")):
        if not (source and target):
            raise ShaTureError(
                f"Line {line_number} of {path} lacks its `from` or its `to`: fill it in or delete the line."
            )
        pairs.append((source, target))
    if not pairs:
        raise ShaTureError(f"{path} lists no pairs: add a line for each below the header.")
    return pairs


def read_annotations(path: PathLike) -> dict[str, Pose]:
    """Return poses without a size by image name, from lines of `name:keypoints_y:keypoints_x`; -1 is missing."""
    poses: dict[str, Pose] = {}
    has_header = False
    for line_number, raw_line in enumerate(_read_lines(path), 1):
        line = raw_line.strip(' \t\n,;"')
        match = _ANNOTATION.fullmatch(line)
        if not match and (not line or not (has_header or poses)):
            has_header = has_header or "keypoints_y" in line.lower()
            continue
        try:
            if not match:
                raise ValueError(line)
            points = np.column_stack([_parse_coordinates(match[3]), _parse_coordinates(match[2])])
            points[(points == -1).any(1)] = np.nan
            poses[match[1].strip(' "').replace("\\", "/")] = Pose(points)
        except (ValueError, ShaTureError) as error:
            raise ShaTureError(
                f"Line {line_number} of {path} is not `name:[18 y]:[18 x]`: correct or delete it."
            ) from error
    if not poses:
        raise ShaTureError(f"{path} has no lines of the form `name:[18 y]:[18 x]`: give a keypoint annotation file.")
    return poses


def _parse_coordinates(text: str) -> np.ndarray:
    return np.array(re.split(r'[\s,;"]+', text.strip()), float).reshape(JOINT_COUNT)


def make_pair_name(source: str, target: str) -> str:
    """Return the file name of the image generated for a pair, as `SOURCE___TARGET.png`."""
    return "___".join(str(PurePosixPath(name).with_suffix("")).replace("/", "_") for name in (source, target)) + ".png"
