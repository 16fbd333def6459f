"""A qualitative comparison as papers print it: a row for each input, and a column for each model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from shature.io.images import MAX_SIDE
from shature.io.pose_image import draw_pose_image
from shature.pipeline.full_size import MAX_RESULT_PIXELS
from shature.pipeline.result import Result
from shature.structures.person import Person
from shature.structures.pose import Pose
from shature.structures.skeleton import estimate_torso_length

_INPUT_TITLES = ("Source", "Target pose")
_DETAIL_COLORS = ("#d55e00", "#0072b2")  # one for each detail; distinct to color-blind readers
_DETAIL_SIDE = 0.45  # torso lengths
_MAX_DETAIL_FRACTION = 0.25  # of the image's shorter side, so that a detail is enlarged about twice or more
_ANALYSIS_SIDE = 256  # pixels: the longer side at which results are compared
_GAP, _LINE_WIDTH, _FONT_SIZE = 0.02, 0.006, 0.1  # cell widths


@dataclass(frozen=True)
class FigureRow:
    person: Person
    results: Sequence[Result | None]  # of one size and pose, for each column; None where a model has no result
    focus: tuple[float, float] | None = None  # the center of the first detail, in fractions of a result's size


def compute_max_cell_side(row_count: int, model_count: int) -> int:
    """Return the longer side in pixels up to which the figure shows a result without reducing it."""
    return min(MAX_SIDE, math.isqrt(MAX_RESULT_PIXELS // (row_count * (model_count + len(_INPUT_TITLES)))))


def make_comparison_figure(titles: Sequence[str], rows: Sequence[FigureRow]) -> Image.Image:
    """Return an RGB figure: the source, the target pose and the results of each row, above two enlarged details.

    `titles` names the results' columns. Each row needs at least one result. The cells have the width of the widest
    result, unless the figure would exceed `MAX_RESULT_PIXELS`.
    """
    titles = [*_INPUT_TITLES, *titles]
    sizes = [next(filter(None, row.results)).image.size for row in rows]
    relative_height = 2 * _FONT_SIZE + sum(height / width + 0.5 + 3 * _GAP for width, height in sizes)
    max_width = math.sqrt(MAX_RESULT_PIXELS / (len(titles) * (1 + _GAP) * relative_height))
    width = min(max(size[0] for size in sizes), int(max_width))
    gap, header_height = round(_GAP * width), round(2 * _FONT_SIZE * width)
    cell_rows = [_draw_row(row, width, gap) for row in rows]
    height = header_height + sum(cells[0].height + 2 * gap for cells in cell_rows) - 2 * gap
    figure = Image.new("RGB", (len(titles) * (width + gap) - gap, height), "white")
    longest = max(ImageFont.load_default(100).getlength(title) for title in titles) / 100  # font sizes
    draw, font = ImageDraw.Draw(figure), ImageFont.load_default(max(1, width * min(_FONT_SIZE, 0.96 / longest)))
    for column, title in enumerate(titles):
        left, top = column * (width + gap), header_height
        draw.text((left + width / 2, header_height / 2), title, "black", font, anchor="mm")
        for cells in cell_rows:
            figure.paste(cells[column], (left, top))
            top += cells[column].height + 2 * gap
    return figure


def _draw_row(row: FigureRow, width: int, gap: int) -> list[Image.Image]:
    """Return the row's cells, which have one size."""
    first = next(filter(None, row.results))
    source, source_pose = _align_source(row.person, first)
    images = [result and _flatten_on_white(result.image) for result in row.results]
    side = min(_DETAIL_SIDE * estimate_torso_length(first.pose), _MAX_DETAIL_FRACTION * min(source.size))
    centers = _find_details([image for image in images if image], source, first.mask, side, row.focus)
    # In the source, the same part of the body lies beside the same joint.
    joints = np.linalg.norm(first.pose.points - centers[:, None], axis=2).argmin(1)
    source_centers = centers + (source_pose.points - first.pose.points)[joints]
    cells = [_draw_cell(source, source_centers, side, width, gap)]
    cells.append(_draw_cell(draw_pose_image(first.pose), centers[:0], side, width, gap))
    blank = Image.new("RGB", cells[0].size, "#eee")
    font = ImageFont.load_default(max(1, _FONT_SIZE * width))
    ImageDraw.Draw(blank).text((width / 2, blank.height / 2), "No result", "#555", font, anchor="mm")
    return cells + [_draw_cell(image, centers, side, width, gap) if image else blank for image in images]


def _align_source(person: Person, result: Result) -> tuple[Image.Image, Pose]:
    """Return the photo and its skeleton in the frame of `result`, which may be expanded."""
    left, top, right, bottom = result.photo_box or (0, 0, *result.image.size)
    photo = Image.fromarray(person.photo.pixels).resize((right - left, bottom - top), Image.Resampling.LANCZOS)
    image = Image.new("RGB", result.image.size, "white")
    image.paste(photo, (left, top))
    return image, person.skeleton.transform(photo.height / person.photo.frame[1], np.array([left, top]), image.size)


def _flatten_on_white(image: Image.Image) -> Image.Image:
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert("RGB")


def _find_details(
    images: Sequence[Image.Image],
    source: Image.Image,
    mask: Image.Image | None,
    side: float,
    focus: tuple[float, float] | None,
) -> np.ndarray:
    """Return the (2, 2) centers of disjoint squares of `side` pixels in which `images` differ most under `mask`.

    A single image is compared with `source`. `focus` replaces the first center.
    """
    scale = _ANALYSIS_SIDE / max(source.size)
    size = max(1, round(source.width * scale)), max(1, round(source.height * scale))
    compared = images if len(images) > 1 else [source, *images]
    deviation = np.std([image.resize(size, Image.Resampling.BOX) for image in compared], 0, np.float32).mean(2)
    weight = np.asarray(mask.resize(size), np.float32) if mask else 1
    window = math.ceil(side * scale)
    score = cv2.GaussianBlur((deviation + 1e-3) * weight, (0, 0), window / 3)
    centers = []
    for index in range(len(_DETAIL_COLORS)):
        x, y = np.multiply(focus, size).astype(int) if focus and not index else cv2.minMaxLoc(score)[3]
        score[max(0, y - window) : y + window + 1, max(0, x - window) : x + window + 1] = -1
        centers.append((x + 0.5, y + 0.5))
    return np.array(centers) / scale


def _draw_cell(image: Image.Image, centers: np.ndarray, side: float, width: int, gap: int) -> Image.Image:
    """Return `image` at `width`, above enlargements of the squares of `side` pixels at up to two `centers`."""
    scale, detail_side, line_width = width / image.width, (width - gap) // 2, math.ceil(_LINE_WIDTH * width)
    height = round(image.height * scale)
    cell = Image.new("RGB", (width, height + gap + detail_side), "white")
    cell.paste(image.resize((width, height), Image.Resampling.LANCZOS))
    draw = ImageDraw.Draw(cell)
    for center, color, left in zip(centers, _DETAIL_COLORS, (0, width - detail_side), strict=False):
        x, y = np.clip(center - side / 2, 0, np.subtract(image.size, side + 0.01)).tolist()
        box = x, y, x + side, y + side
        cell.paste(image.resize((detail_side, detail_side), Image.Resampling.LANCZOS, box), (left, height + gap))
        draw.rectangle([value * scale for value in box], outline=color, width=line_width)
        draw.rectangle((left, height + gap, left + detail_side - 1, cell.height - 1), outline=color, width=line_width)
    return cell
