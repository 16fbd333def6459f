"""The figure that the Compare tab exports."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, TypeGuard

from demo.messages import Message, encode_image_url
from demo.scenes import SceneParser
from demo.sessions import PhotoExpiredError
from shature.errors import ShaTureError
from shature.pipeline import Result
from shature.pipeline.comparison_figure import FigureRow, compute_max_cell_side, make_comparison_figure

MAX_FIGURE_ROW_COUNT = 8
_MAX_COLUMN_COUNT = 64


async def export_comparison(
    run_job: Callable[..., Awaitable[Any]], parse_scene: SceneParser, request: Message
) -> Message:
    """Return a PNG "file" of the scenes in "rows" through "checkpoints", and the "failures" by checkpoint.

    Each result is one job. A checkpoint without any result has no column.
    """
    names, row_requests = request.get("checkpoints"), request.get("rows")
    if not (_is_list_of(names, str) and len(names) <= _MAX_COLUMN_COUNT):
        raise ShaTureError(f"Select from 1 to {_MAX_COLUMN_COUNT} checkpoints to compare.")
    if not (_is_list_of(row_requests, dict) and len(row_requests) <= MAX_FIGURE_ROW_COUNT):
        raise ShaTureError(f"A figure has from 1 to {MAX_FIGURE_ROW_COUNT} rows: add or remove some.")
    focuses = [_decode_focus(row_request.get("focus")) for row_request in row_requests]
    max_side, failures = compute_max_cell_side(len(row_requests), len(names)), {}

    def render_result(row_request: Message, name: str) -> Result | None:
        try:
            return parse_scene(row_request | {"checkpoint": name}).limit_size(max_side).render_result()
        except PhotoExpiredError:
            raise
        except ShaTureError as error:
            failures[name] = str(error)
            return None

    people, result_rows = [], []
    for row_request in row_requests:
        people.append((await run_job(partial(parse_scene, row_request | {"checkpoint": None}))).person)
        result_rows.append({name: await run_job(partial(render_result, row_request, name)) for name in names})
        if not any(result_rows[-1].values()):
            raise ShaTureError(failures[names[0]])
    titles = [name for name in dict.fromkeys(names) if any(results[name] for results in result_rows)]
    rows = [
        FigureRow(person, [results[name] for name in titles], focus)
        for person, results, focus in zip(people, result_rows, focuses, strict=True)
    ]
    file = await run_job(lambda: encode_image_url(make_comparison_figure(titles, rows), "PNG"))
    return {"file": file, "failures": failures}


def _is_list_of(values: object, item_type: type) -> TypeGuard[list[Any]]:
    """Return whether `values` is a non-empty list of `item_type`."""
    return isinstance(values, list) and bool(values) and all(isinstance(value, item_type) for value in values)


def _decode_focus(value: object) -> tuple[float, float] | None:
    match value:
        case None:
            return None
        case [int() | float() as x, int() | float() as y] if 0 <= x <= 1 and 0 <= y <= 1:
            return x, y
    raise ShaTureError("A row's focus is not a point in the image: press Fit and try again.")
